//! What `ur run` and `ur check` read: each input is read rightly, or refused with the cause.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use super::{Folder, floats, npy, npy_with_descr};

const STRUCTS: &str = "struct Mixed { count: u32, scale: f32 } struct Point { x: f32, y: f32 }
    struct Body { position: vec3f, velocity: vec3f } struct Turn { matrix: mat3x3f }
    struct List { count: u32, items: array<Point> }";

/// A folder with `keep.wgsl`, which uses a binding of this type and leaves it as it is.
fn keeping(ty: &str) -> Folder {
    let folder = Folder::new();
    let source = format!(
        "{STRUCTS} 
        @group(0) @binding(0) var<storage, read_write> data: {ty};
        @compute @workgroup_size(1) fn main() {{ {}; }}",
        match ty {
            "List" => "_ = data.count",
            _ if ty.starts_with("array") && !ty.contains(',') => "_ = arrayLength(&data)",
            _ => "let copy = data",
        }
    );
    folder.put("keep.wgsl", source);
    folder
}

impl Folder {
    /// The bytes that the kernel is given for `contents`.
    #[track_caller]
    fn bound(&self, contents: &str) -> Vec<u8> {
        self.succeeds(&format!("run keep.wgsl --groups 1 --bind 0={contents} --save 0=out"));
        self.get("out")
    }

    #[track_caller]
    fn refuses(&self, contents: &str, cause: &str) {
        self.fails(&format!("run keep.wgsl --groups 1 --bind 0={contents}"), 1, cause);
    }
}

/// Bytes that differ from one another.
fn numbered(size: usize) -> Vec<u8> {
    (0..size).map(|index| index as u8).collect()
}

#[test]
fn an_array_is_known_under_any_name_and_through_a_pipe() {
    let (folder, data) = (keeping("array<f32>"), floats(&[1.0, 2.0]));
    let file = npy("<f4", "False", "(2,)", &data);
    folder.put("array.bin", &file);
    assert_eq!(folder.bound("array.bin"), data);
    assert_eq!(folder.bound("bytes:array.bin"), file);

    folder.succeeds("run keep.wgsl --groups 1 --bind 0=array.bin --save 0=array.bin");
    assert!(folder.get("array.bin").starts_with(b"\x93NUMPY"));

    let mut command = folder.command("run keep.wgsl --groups 1 --bind 0=/dev/stdin --save 0=piped");
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&file).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(folder.get("piped"), data);
}

#[test]
fn tables_and_archives_are_refused_unless_their_bytes_are_meant() {
    let folder = keeping("array<u32>");
    let wide: Vec<u8> = "\u{feff}1\t2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes, cause) in [
        ("table.CSV", &b"name,age"[..], ".csv"),
        ("table.txt", b"Prices\nx;y\n1,5;2\n\"3\";4e2\r\n\r\n", ".csv"),
        ("wide", &wide, ".csv"),
        ("arrays.npz", b"anything", ".npz"),
        ("arrays", b"PK\x03\x04\x14\0\0\0", ".npz"),
        ("arrays.npy", b"PK\x03\x04\x14\0\0\0", ".npz"),
        ("picture", b"\x89PNG\r\n\x1a\n", "PNG"),
    ] {
        folder.put(name, bytes);
        folder.refuses(name, cause);
        folder.refuses(name, &format!("bytes:{name}"));
        assert_eq!(folder.bound(&format!("bytes:{name}")), bytes);
    }
    let prose = b"It was 1984, and the clocks struck 13.\r\n";
    folder.put("prose.txt", prose);
    assert_eq!(folder.bound("prose.txt"), prose);

    folder.fails("run keep.wgsl --groups 1 --bind 0=u32:7 --save 0=new.csv", 1, "bytes:new.csv");
    folder.succeeds("run keep.wgsl --groups 1 --bind 0=u32:7 --save 0=bytes:new.npy");
    assert_eq!(folder.get("new.npy"), 7_u32.to_le_bytes());
}

#[test]
fn an_array_must_have_the_layout_of_its_binding() {
    let with_padding =
        "[('position', '<f4', (3,)), ('', '|V4'), ('velocity', '<f4', (3,)), ('', '|V4')]";
    let packed = "[('a', '<f4', (3,)), ('b', '<f4', (3,)), ('', '|V8')]";
    for (ty, descr, shape, size, refusal) in [
        ("array<Mixed>", "[('count', '<u4'), ('scale', '<f4')]", "(2,)", 16, None),
        ("array<Mixed>", "[('n', '<u4'), ('s', '<f4')]", "(2,)", 16, None),
        ("array<Mixed>", "[('s', '<f4'), ('n', '<u4')]", "(2,)", 16, Some("u32 at byte 0")),
        ("array<Mixed>", "'<f4'", "(2, 2)", 16, Some("[('count', '<u4'), ('scale', '<f4')]")),
        ("array<Mixed>", "'<u4'", "(4,)", 16, Some("several types")),
        ("Mixed", "[('s', '<f4'), ('n', '<u4')]", "()", 8, Some("u32 at byte 0")),
        ("array<Point>", "[('y', '<f4'), ('x', '<f4')]", "(2,)", 16, Some("Point.y is at byte 4")),
        ("array<vec2f>", "[('y', '<f4'), ('x', '<f4')]", "(2,)", 16, Some("y at byte 4")),
        ("array<Body>", with_padding, "(2,)", 64, None),
        ("array<Body>", packed, "(2,)", 64, Some("f32 at byte 24")),
        ("array<Body>", "'<f4'", "(2, 2, 4)", 64, None),
        ("array<Body>", "'<f4'", "(4, 2, 3)", 96, Some("from 3 to 4")),
        ("array<vec3f>", "'<f4'", "(3, 8)", 96, Some("(3, 8)")),
        ("array<vec4f>", "'<f4'", "(4, 3)", 48, Some("(4, 3)")),
        ("array<mat3x3f>", "'<f4'", "(2, 3, 4)", 96, None),
        ("array<mat3x3f>", "'<f4'", "(4, 3, 3)", 144, Some("from 3 to 4")),
        ("array<array<vec3f, 4>, 3>", "'<f4'", "(4, 4, 3)", 192, Some("from 3 to 4")),
        ("array<Turn>", "[('m', '<f4', (3, 3)), ('z', '<f4', (3,))]", "(1,)", 48, Some("3 to 4")),
        ("List", "[('count', '<u4'), ('items', '<f4', (3, 2))]", "(1,)", 28, None),
        ("List", "[('x', '<f4'), ('y', '<f4')]", "(3,)", 24, Some("one record")),
    ] {
        let folder = keeping(ty);
        folder.put("in.npy", npy_with_descr(descr.as_bytes(), "False", shape, &numbered(size)));
        match refusal {
            Some(cause) => folder.refuses("in.npy", cause),
            None => assert_eq!(folder.bound("in.npy"), numbered(size), "{descr} for {ty}"),
        }
    }
}

#[test]
fn fields_may_have_titles_any_letters_and_either_byte_order() {
    let folder = keeping("array<Mixed>");
    let latin1 = b"[(('How many', 'gr\xf6\xdfe'), '>u4'), ('\\u6bd4', '<f4')]";
    folder.put("in.npy", npy_with_descr(latin1, "False", "(1,)", &numbered(8)));
    folder.succeeds("run keep.wgsl --groups 1 --bind 0=in.npy --save 0=in.npy");
    let saved = String::from_utf8_lossy(&folder.get("in.npy")).into_owned();
    assert!(
        saved.contains(r"[(('How many', 'gr\xf6\xdfe'), '<u4'), ('\u6bd4', '<f4')]"),
        "{saved}"
    );
    assert_eq!(folder.bound("in.npy"), [3, 2, 1, 0, 4, 5, 6, 7]);
}

#[test]
fn mixed_scalars_are_saved_as_records_that_can_be_bound_again() {
    for (ty, descr) in [
        (
            "array<Mixed>",
            "[('count', '<u4'), ('scale', '<f4')], 'fortran_order': False, 'shape': (3,)",
        ),
        ("List", "('items', [('x', '<f4'), ('y', '<f4')], (2,))]"),
    ] {
        let (folder, size) = (keeping(ty), if ty == "List" { 20 } else { 24 });
        folder.put("raw", numbered(size));
        folder.succeeds("run keep.wgsl --groups 1 --bind 0=raw --save 0=saved.npy");
        let saved = String::from_utf8_lossy(&folder.get("saved.npy")).into_owned();
        assert!(saved.contains(descr), "{saved}");
        assert_eq!(folder.bound("saved.npy"), numbered(size));
    }
}

#[test]
fn values_must_have_the_types_of_the_binding() {
    let folder = keeping("array<Mixed>");
    folder.refuses("u32:1,2", "value 2 is u32:2, but its array<Mixed> has f32 at byte 4");
    folder.refuses("u32:1,f32:2,3,4", "value 3 is f32:3");
    folder.refuses("i32:1,f32:2", "value 1");
    assert_eq!(folder.bound("u32:0,0x3f800000"), floats(&[0.0, 1.0]));
    assert_eq!(keeping("array<vec3f>").bound("f32:1,2,3,u32:0"), floats(&[1.0, 2.0, 3.0, 0.0]));

    let source =
        "var<immediate> scale: f32; @compute @workgroup_size(1) fn main() { let copy = scale; }";
    folder.put("immediate.wgsl", source);
    folder.fails("run immediate.wgsl --groups 1 --immediate u32:2", 1, "\"scale\": value 1");
    folder.succeeds("run immediate.wgsl --groups 1 --immediate f32:2");
}

#[test]
fn data_that_the_kernel_would_not_see_the_end_of_is_refused() {
    let folder = keeping("Point");
    folder.put("three", [0; 12]);
    folder.refuses("f32:1,2,3", "holds only 8");
    folder.refuses("three", "holds only 8");

    let folder = keeping("array<vec3f>");
    folder.put("packed", [0; 36]);
    folder.put("flat.npy", npy("<f4", "False", "(9,)", &[0; 36]));
    for contents in ["packed", "flat.npy", "zeros:36", "f32:1,2,3,4,5,6,7,8,9"] {
        folder.refuses(contents, "36 bytes end 4 bytes into an element");
    }
    assert_eq!(folder.bound("bytes:packed"), [0; 36]);
}

#[test]
fn a_slot_that_the_kernel_does_not_use_cannot_be_saved() {
    let folder = keeping("u32");
    let run = "run keep.wgsl --groups 1 --bind 0=u32:1 --bind 1=u32:2";
    folder.succeeds(run);
    folder.fails(&format!("{run} --save 1=out"), 1, "\"main\" does not use it");
    assert!(!fs::exists(folder.path("out")).unwrap());
}

#[test]
fn numbers_that_would_change_their_value_are_refused() {
    let folder = keeping("array<f32>");
    for (arguments, cause) in [
        ("--groups 1,024 --bind 0=zeros:4", "\"024\" has a leading zero"),
        ("--groups 1 --bind 0=f32:1,000.5", "\"000.5\" has a leading zero"),
        ("--groups 1 --bind 0=f32:1e999", "out of range"),
        ("--groups 1 --bind 0=f32:1e-60", "does not fit"),
        ("--groups 1 --bind 0=f32:0x3f800000", "u32:0x3f800000"),
    ] {
        folder.fails(&format!("run keep.wgsl {arguments}"), 2, cause);
    }
    // Just above the midpoint of two floats, which is the nearest `f64`.
    assert_eq!(folder.bound("f32:16777217.0000000001,0.05"), floats(&[16_777_218.0, 0.05]));
}

#[test]
fn code_is_emitted_only_with_a_value_for_each_override_in_use() {
    let folder = Folder::new();
    let source = "@id(7) override width: u32; override unused: u32;
        @compute @workgroup_size(width) fn main() {}";
    folder.put("open.wgsl", source);
    folder.fails("check open.wgsl --emit ptx", 1, "\"width\" needs a value");
    folder.succeeds("check open.wgsl --emit ptx --set width=8");

    let report = folder.succeeds("check open.wgsl --json --set 7=8").json();
    assert_eq!(report["entry_points"][0]["workgroup_size"][0], 8);
    assert_eq!(report["assumed_constants"], serde_json::json!(["unused"]));
}
