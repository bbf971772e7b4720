//! Sharpens a PNG with two WGSL kernels, on whichever device `UR_BACKEND` selects.
//!
//! Usage: `filter_png INPUT.png OUTPUT.png [AMOUNT]`

use std::error::Error;
use std::fs::{self, File};
use std::io::BufReader;

use unified_runtime::wgsl::{Bind, Module};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// An unsharp mask: each pixel moves away from a Gaussian blur of its surroundings.
const SHADER: &str = "
    override amount: f32;
    var<immediate> size: vec2u;
    @group(0) @binding(0) var<storage> picture: array<u32>;
    @group(0) @binding(1) var<storage, read_write> blurred_rows: array<vec4f>;
    @group(0) @binding(2) var<storage, read_write> sharpened: array<u32>;

    const WEIGHTS = array(1.0 / 16, 4.0 / 16, 6.0 / 16, 4.0 / 16, 1.0 / 16);

    fn near(place: vec2u, step: vec2i) -> u32 {
        let inside = vec2u(clamp(vec2i(place) + step, vec2i(), vec2i(size) - 1));
        return inside.y * size.x + inside.x;
    }

    @compute @workgroup_size(16, 16)
    fn blur_rows(@builtin(global_invocation_id) id: vec3u) {
        if any(id.xy >= size) { return; }
        var sum = vec4f();
        for (var i = 0; i < 5; i++) {
            sum += WEIGHTS[i] * unpack4x8unorm(picture[near(id.xy, vec2(i - 2, 0))]);
        }
        blurred_rows[near(id.xy, vec2())] = sum;
    }

    @compute @workgroup_size(16, 16)
    fn sharpen(@builtin(global_invocation_id) id: vec3u) {
        if any(id.xy >= size) { return; }
        var blurred = vec4f();
        for (var i = 0; i < 5; i++) {
            blurred += WEIGHTS[i] * blurred_rows[near(id.xy, vec2(0, i - 2))];
        }
        let at = near(id.xy, vec2());
        let pixel = unpack4x8unorm(picture[at]);
        sharpened[at] = pack4x8unorm(vec4(pixel.rgb + amount * (pixel - blurred).rgb, pixel.a));
    }";

struct Picture {
    size: [u32; 2],
    pixels: Vec<[u8; 4]>,
}

fn load(path: &str) -> Result<Picture> {
    let mut decoder = png::Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(png::Transformations::ALPHA | png::Transformations::STRIP_16);
    let mut reader = decoder.read_info()?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or("it is too large")?];
    let frame = reader.next_frame(&mut bytes)?;
    let bytes = &bytes[..frame.buffer_size()];
    let pixels = match frame.color_type {
        png::ColorType::Rgba => bytes.as_chunks().0.to_vec(),
        _ => bytes.as_chunks().0.iter().map(|&[grey, alpha]| [grey, grey, grey, alpha]).collect(),
    };
    Ok(Picture { size: [frame.width, frame.height], pixels })
}

fn encode(Picture { size: [width, height], pixels }: &Picture) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, *width, *height);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    writer.finish()?;
    Ok(file)
}

fn sharpen(Picture { size, pixels }: &Picture, amount: f64) -> Result<Picture> {
    let context = unified_runtime::default_context()?;
    let (queue, module) = (context.queue()?, Module::new(SHADER)?);
    let picture = context.buffer(pixels.len())?;
    let blurred_rows = context.buffer::<[f32; 4]>(pixels.len())?;
    let sharpened = context.buffer(pixels.len())?;
    let bindings = [
        Bind::immediates(size),
        Bind::name("picture", &picture),
        Bind::name("blurred_rows", &blurred_rows),
        Bind::name("sharpened", &sharpened),
    ];
    queue.write(&picture, pixels)?;
    for entry_point in ["blur_rows", "sharpen"] {
        let kernel = module.compile(entry_point, &[("amount", amount)])?.build(&context)?;
        kernel.launch(&queue, kernel.groups(size.map(|side| side as usize)), &bindings)?;
    }
    Ok(Picture { size: *size, pixels: queue.read_vec(&sharpened)? })
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (input, output, amount) = match &arguments[..] {
        [input, output] => (input, output, 1.0),
        [input, output, amount] => (input, output, amount.parse()?),
        _ => return Err("usage: filter_png INPUT.png OUTPUT.png [AMOUNT]".into()),
    };
    let picture = load(input).map_err(|error| format!("cannot read {input}: {error}"))?;
    let file = encode(&sharpen(&picture, amount)?)?;
    fs::write(output, file).map_err(|error| format!("cannot write {output}: {error}").into())
}

#[test]
fn an_edge_gains_a_dark_and_a_light_rim_through_files() {
    // Beside an edge of height 64, the blur reaches 4 and 20 across it.
    let picture = |row: [u8; 6]| row.map(|grey| [grey, grey, grey, 200]).repeat(19);
    let path = std::env::temp_dir().join(format!("filter_png-{}.png", std::process::id()));
    let edge = Picture { size: [6, 19], pixels: picture([64, 64, 64, 128, 128, 128]) };
    fs::write(&path, encode(&edge).unwrap()).unwrap();
    let loaded = load(path.to_str().unwrap()).unwrap();
    fs::remove_file(path).unwrap();
    assert_eq!(sharpen(&loaded, 1.0).unwrap().pixels, picture([64, 60, 44, 148, 132, 128]));
}
