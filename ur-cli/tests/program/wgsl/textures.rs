//! Textures, samplers and pictures in `ur run` and `ur check`.

use png::{BitDepth, ColorType};

use super::{Folder, floats, npy, saved};

/// A folder with `mirror.wgsl`, which writes a mirrored copy of slot 1 to a texture of this format.
fn mirroring(format: &str) -> Folder {
    let folder = Folder::new();
    let source = format!(
        "@group(0) @binding(0) var mirror: texture_storage_2d<{format}, write>;
        @group(0) @binding(1) var picture: texture_2d<f32>;
        @group(0) @binding(2) var edges: sampler;
        @compute @workgroup_size(4, 4) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let at = (vec2f(id.xy) + 0.5) / vec2f(textureDimensions(picture));
            textureStore(mirror, id.xy, textureSampleLevel(picture, edges, vec2(-at.x, at.y), 0));
        }}"
    );
    folder.put("mirror.wgsl", source);
    folder
}

const RUN: &str = "run mirror.wgsl --groups 1 --bind 2=sampler:nearest,repeat";

/// A picture of one row.
fn encode(width: u32, colour: ColorType, depth: BitDepth, row: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, 1);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    encoder.write_header().unwrap().write_image_data(row).unwrap();
    file
}

fn decode(file: &[u8]) -> (ColorType, Vec<u8>) {
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    let mut samples = vec![0; reader.output_buffer_size().unwrap()];
    (reader.next_frame(&mut samples).unwrap().color_type, samples)
}

#[test]
fn a_picture_goes_in_and_out() {
    use BitDepth::{Eight, Sixteen};
    use ColorType::{Grayscale, Rgb, Rgba};
    for (format, input, colour, output) in [
        (
            "rgba8unorm",
            encode(2, Rgb, Eight, &[1, 2, 3, 4, 5, 6]),
            Rgba,
            &[4, 5, 6, 255, 1, 2, 3, 255][..],
        ),
        (
            "bgra8unorm",
            encode(2, Rgba, Eight, &[1, 2, 3, 4, 5, 6, 7, 8]),
            Rgba,
            &[5, 6, 7, 8, 1, 2, 3, 4],
        ),
        ("r8unorm", encode(2, Grayscale, Eight, &[1, 2]), Grayscale, &[2, 1]),
        ("r16unorm", encode(2, Grayscale, Sixteen, &[1, 2, 3, 4]), Grayscale, &[3, 4, 1, 2]),
    ] {
        let folder = mirroring(format);
        folder.put("in.png", input);
        folder.succeeds(&format!(
            "{RUN} --bind 0=texture:{format}:2x1:zeros --bind 1=in.png --save 0=out.png"
        ));
        assert_eq!(decode(&folder.get("out.png")), (colour, output.to_vec()), "{format}");
        // A picture gives a storage texture its size too.
        folder.succeeds(&format!("{RUN} --bind 0=in.png --bind 1=in.png --save 0=again.png"));
        assert_eq!(folder.get("again.png"), folder.get("out.png"), "{format}");
    }
}

#[test]
fn texels_come_from_lists_and_files_and_are_saved_tightly_packed() {
    let folder = mirroring("r32float");
    folder.put("in.npy", npy("<f4", "False", "(2, 2)", &floats(&[1.0, 2.0, 3.0, 4.0])));
    folder.succeeds(&format!("{RUN} --bind 0=texture:r32float:2x2:zeros --bind 1=texture:r32float:2x2:in.npy --save 0=out.npy"));
    assert_eq!(
        saved(&folder.get("out.npy")),
        ("'<f4'".into(), vec![2, 2], vec![2.0, 1.0, 4.0, 3.0])
    );

    let folder = mirroring("r8unorm");
    folder.succeeds(&format!("{RUN} --bind 0=texture:r8unorm:3x1:zeros --bind 1=texture:r8unorm:3x1:u32:0x030201 --save 0=out"));
    assert_eq!(folder.get("out"), [3, 2, 1]);
}

#[test]
fn what_is_no_such_texture_is_refused() {
    let folder = mirroring("r32float");
    folder.put("in.png", encode(1, ColorType::Rgb, BitDepth::Eight, &[1, 2, 3]));
    folder.put("cut.png", &folder.get("in.png")[..40]);
    folder.put("whole.npy", npy("<u4", "False", "(1,)", &[0; 4]));
    for (rest, status, cause) in [
        ("1=texture:rgb8:1x1:zeros", 2, "not a texel format"),
        ("1=texture:r32float:1x1", 2, "texture:FORMAT:WxH[xD]:DATA"),
        ("1=texture:r32float:9999999999x9999999999:zeros", 2, "too large"),
        ("1=in.png --bind 3=sampler:cubic,repeat", 2, "nearest, linear"),
        ("1=zeros:4", 1, "a texture takes a PNG file"),
        ("1=texture:r32float:0x1:zeros", 2, "a side"),
        ("1=texture:r32float:2x1:f32:1", 1, "have 8 bytes, but 4 are given"),
        ("1=texture:r32float:1x1:u32:1", 1, "takes its words as f32"),
        ("1=texture:r32float:1x1:whole.npy", 1, "r32float needs '<f4'"),
        ("1=texture:r32uint:1x1:zeros", 1, "is given texels of r32uint"),
        ("1=texture:r8unorm:1x1:in.png", 1, "in colour"),
        ("1=texture:rgba8unorm:2x2:in.png", 1, "has 1x1 pixels"),
        ("1=cut.png", 1, "cannot read cut.png"),
        ("1=in.png --save 0=out.png", 1, "a PNG cannot hold r32float"),
    ] {
        folder.fails(
            &format!("{RUN} --bind 0=texture:r32float:1x1:zeros --bind {rest}"),
            status,
            cause,
        );
    }
    let without_sampler =
        "run mirror.wgsl --groups 1 --bind 0=texture:r32float:1x1:zeros --bind 1=in.png";
    folder.fails(without_sampler, 1, "--bind 0.2=sampler:");
    assert!(!folder.path("out.png").exists());
}

#[test]
fn check_lists_textures_and_samplers() {
    let listed = mirroring("r32float").succeeds("check mirror.wgsl").stdout;
    for line in [
        "write      mirror: texture_storage_2d<r32float, write>\n",
        "0.2   sampler read       edges: sampler\n",
    ] {
        assert!(listed.contains(line), "{listed}");
    }
}
