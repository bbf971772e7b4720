//! Reflection: the bindings, layouts and features that a shader reports, and its override
//! constants.

use ur_core::{Access, ErrorKind, Features};
use ur_wgsl::{Module, Parts, Slot};

use crate::{compile, refused, source};

#[test]
fn access_comes_from_use_and_unused_bindings_are_absent() {
    let declared = ["read", "written", "both", "counted", "unused"].iter().enumerate();
    let declared = declared.map(|(at, name)| {
        format!("@group(2) @binding({at}) var<storage, read_write> {name}: array<u32>;")
    });
    let body = "written[i] = read[i] + arrayLength(&counted); both[i]++;";
    let shader = compile(&source(&declared.collect::<String>(), body)).unwrap();
    let found = shader
        .interface()
        .bindings
        .iter()
        .map(|binding| (&*binding.name, binding.slot, binding.access));
    let wanted = [
        ("read", 0, Access::ReadOnly),
        ("written", 1, Access::WriteOnly),
        ("both", 2, Access::ReadWrite),
        ("counted", 3, Access::ReadOnly),
    ];
    let wanted = wanted.map(|(name, binding, access)| (name, Slot { group: 2, binding }, access));
    assert_eq!(found.collect::<Vec<_>>(), wanted);
}

#[test]
fn members_have_the_offsets_of_the_specification() {
    let declarations = "struct S { a: f32, b: vec3f, c: u32, @align(32) @size(12) d: u32, \
        e: mat3x3f, f: array<vec3u> } @group(0) @binding(1) var<storage> s: S;";
    let shader = compile(&source(declarations, "out[0] = s.c;")).unwrap();
    let ty = &shader.interface().bindings[1].ty;
    let Parts::Members(members) = &ty.parts else { panic!("{ty:?}") };
    assert_eq!(
        members.iter().map(|member| member.offset).collect::<Vec<_>>(),
        [0, 16, 28, 32, 48, 96]
    );
    let array = ty.runtime_array().unwrap();
    assert_eq!((ty.alignment, array.offset, array.stride), (32, 96, 16));
}

#[test]
fn a_struct_is_as_aligned_as_its_members_attributes_say() {
    let declarations = "struct Outer { a: array<u32, 3>, /* } */ pair: array<Middle, 2>, z: u32 }
        const K = 4; struct Inner { @size(4) @align((K + 4) * 4,) a: u32 } alias Again = Inner;
        struct Middle { a: u32, @size(40) inner: Again, z: u32 }
        @group(0) @binding(1) var<storage> s: Outer;";
    let shader = compile(&source(declarations, "out[0] = s.z;")).unwrap();
    let ty = &shader.interface().bindings[1].ty;
    let Parts::Members(members) = &ty.parts else { panic!("{ty:?}") };
    assert_eq!(members.iter().map(|member| member.offset).collect::<Vec<_>>(), [0, 32, 224]);
    assert_eq!((ty.alignment, ty.size), (32, 256));

    refused(&source(declarations, "out[0] = u32(sin(s));"), &["a.wgsl:7:"]);
    let weaker = declarations.replace("@size(40)", "@align(8)");
    refused(&source(&weaker, ""), &["a.wgsl:3:", "32 bytes"]);
}

#[test]
fn combining_marks_and_unusual_blanks_leave_a_layout_as_it_is() {
    let declarations = "struct Inne\u{301}r {\u{200e}@align(32) x\u{301}: f32 }
        struct Outer { a: u32, b: Inne\u{301}r } @group(0) @binding(1) var<storage> s: Outer;";
    let shader = compile(&source(declarations, "out[0] = s.a;")).unwrap();
    assert_eq!(shader.interface().bindings[1].ty.size, 64);
}

#[test]
fn a_shader_needs_only_the_features_that_its_entry_point_uses() {
    let unused = "enable f16, wgpu_f64; fn other() -> f16 { return 1h; }";
    for (body, features) in [
        ("out[0] = i;", Features::empty()),
        ("out[0] = u32(f16(i) * other());", Features::F16),
        ("out[0] = u32(f64(i) * 1.5lf);", Features::F64),
        ("out[0] = u32(exp(f64(i)));", Features::F64 | Features::INT64),
        ("out[0] = u32(exp(1.5lf) * f64(2lu));", Features::empty()),
        ("out[0] = subgroupAdd(i);", Features::SUBGROUPS),
    ] {
        assert_eq!(
            compile(&source(unused, body)).unwrap().interface().features,
            features,
            "{body}"
        );
    }
}

#[test]
fn overrides_are_set_by_name_and_checked() {
    let text = "@id(7) override width: u32; override on = false; override rows = 2 * width;
        var<workgroup> w: array<u32, rows>;
        @compute @workgroup_size(width) fn main() { if on { w[0] = 1; } w[1] = 2; }";
    let module = Module::new(text).unwrap();
    let shader = module.compile("main", &[("width", 6.0), ("on", 1.0)]).unwrap();
    assert_eq!(
        (shader.interface().workgroup_size, shader.interface().workgroup_bytes),
        ([6, 1, 1], 48)
    );
    for (constants, cause) in [
        (&[][..], "\"width\" needs a value"),
        (&[("8", 1.0)], "width, on, rows"),
        (&[("7", 1.0), ("width", 1.0)], "twice"),
        (&[("width", -1.0)], "cannot hold -1"),
        (&[("width", 1.5)], "cannot hold 1.5"),
        (&[("width", 1.0), ("on", 2.0)], "cannot hold 2"),
        (&[("width", 1.0), ("width", 2.0)], "twice"),
        (&[("width", 0.0)], "override"),
    ] {
        let error = module.compile("main", constants).unwrap_err();
        assert!(error.message().contains(cause), "{constants:?}: {error}");
    }
    let error = module.compile("mian", &[]).unwrap_err();
    assert_eq!(
        (error.kind(), error.message().contains("main")),
        (ErrorKind::InvalidKernelName, true)
    );
}
