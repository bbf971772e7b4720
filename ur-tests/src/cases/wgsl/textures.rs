//! Textures and samplers: each format, each dimension, each filter and each kind of addressing. The model
//! reads a format's layout from its name, and computes in `f64`.

use fastrand::Rng;
use ur_core::{ErrorKind, Queue};
use ur_wgsl::{Addressing, Bind, Compare, Filter, Sampler, TexelFormat, Texture};

use super::{build, filled, kernel};
use crate::case::{Checked, named};
use crate::expect::{During, ensure, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["wgsl":
        textures_of_every_format_load,
        textures_of_every_storage_format_store,
        texture_sizes_and_layers,
        textures_are_sampled_in_every_dimension,
        textures_are_gathered_and_compared,
        wrong_textures_are_refused,
    ]
}

/// A format, as its name describes it.
struct Model {
    /// For each channel of a texel, its index among red, green, blue and alpha, and its width.
    channels: Vec<(usize, u32)>,
    /// The end of the name, such as `unorm-srgb`.
    kind: String,
}

impl Model {
    fn of(format: TexelFormat) -> Self {
        let name = format.to_string().replace("depth", "r");
        let (layout, kind) = name.split_at(name.rfind(char::is_numeric).unwrap() + 1);
        let (mut channels, mut rest) = (Vec::new(), layout);
        while let Some(digits) = rest.find(char::is_numeric) {
            let end =
                rest[digits..].find(char::is_alphabetic).map_or(rest.len(), |end| digits + end);
            let width = rest[digits..end].parse().unwrap();
            channels.extend(
                rest[..digits].chars().map(|letter| ("rgb".find(letter).unwrap_or(3), width)),
            );
            rest = &rest[end..];
        }
        Self { channels, kind: if layout == "rgb9e5" { "shared".into() } else { kind.into() } }
    }

    fn bytes(&self) -> usize {
        self.channels.iter().map(|(_, width)| *width as usize).sum::<usize>() / 8
    }

    fn scalar(&self) -> &str {
        match &*self.kind {
            "uint" => "u32",
            "sint" => "i32",
            _ => "f32",
        }
    }

    fn channel(&self, channel: usize, width: u32, raw: u32) -> f64 {
        let (signed, count) =
            ((raw << (32 - width)) as i32 >> (32 - width), 2_f64.powi(width as i32));
        let fraction = f64::from(raw) / (count - 1.0);
        match (&*self.kind, width) {
            ("uint" | "shared", _) => raw.into(),
            ("sint", _) => signed.into(),
            ("snorm", _) => (f64::from(signed) / (count / 2.0 - 1.0)).max(-1.0),
            ("float", 32) => f32::from_bits(raw).into(),
            ("float", _) => half::f16::from_bits(raw as u16).into(),
            ("ufloat", _) => half::f16::from_bits((raw << (15 - width)) as u16).into(),
            ("unorm-srgb", _) if channel < 3 && fraction <= 0.04045 => fraction / 12.92,
            ("unorm-srgb", _) if channel < 3 => ((fraction + 0.055) / 1.055).powf(2.4),
            _ => fraction,
        }
    }

    /// The texel at the start of `bytes`.
    fn decode(&self, bytes: &[u8]) -> [f64; 4] {
        let mut bits =
            bytes[..self.bytes()].iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        let mut texel = [0.0, 0.0, 0.0, 1.0];
        for &(channel, width) in &self.channels {
            texel[channel] = self.channel(channel, width, (bits & ((1 << width) - 1)) as u32);
            bits >>= width;
        }
        if self.kind == "shared" {
            let [red, green, blue, _] = texel.map(|channel| channel * (texel[3] - 24.0).exp2());
            return [red, green, blue, 1.0];
        }
        texel
    }

    /// The number that a shader means by these bits.
    fn number(&self, bits: u32) -> f64 {
        match self.scalar() {
            "u32" => bits.into(),
            "i32" => (bits as i32).into(),
            _ => f32::from_bits(bits).into(),
        }
    }
}

/// Whether two numbers differ by at most this much, or are the same NaN or infinity.
fn is_near(found: f64, wanted: f64, tolerance: f64) -> bool {
    found == wanted || found.is_nan() && wanted.is_nan() || (found - wanted).abs() <= tolerance
}

const WIDTH: usize = 7;
const HEIGHT: usize = 5;
/// The texels from one row to the next.
const PITCH: usize = 9;

/// Random bytes for a texture of `WIDTH` by `HEIGHT` texels and for a guard of 4 bytes before it.
fn random_texels(model: &Model, rng: &mut Rng) -> Vec<u8> {
    (0..4 + (PITCH * HEIGHT * model.bytes()).next_multiple_of(4)).map(|_| rng.u8(..)).collect()
}

fn textures_of_every_format_load(subject: &Subject) -> Checked {
    let (queue, mut rng) = (subject.queue()?, Rng::with_seed(1));
    let out = queue.context().buffer::<[u32; 4]>(64)?;
    for scalar in ["f32", "u32", "i32"] {
        // The first row and column, and the last rows, are out of bounds.
        let source = format!(
            "@group(0) @binding(0) var picture: texture_2d<{scalar}>;
            @group(0) @binding(1) var<storage, read_write> out: array<vec4u>;
            fn at(t: texture_2d<{scalar}>, place: vec2i) -> vec4<{scalar}> {{ return textureLoad(t, place, 0); }}
            @compute @workgroup_size(8, 8) fn main(@builtin(local_invocation_id) id: vec3u) {{
                out[id.y * 8 + id.x] = bitcast<vec4u>(at(picture, vec2i(id.xy) - 1) + textureLoad(picture, id.xy, 1));
            }}"
        );
        let kernel = build(subject, queue.context(), &source, "main", &[])?;
        for &format in
            TexelFormat::ALL.iter().filter(|format| Model::of(**format).scalar() == scalar)
        {
            let model = Model::of(format);
            let mut bytes = random_texels(&model, &mut rng);
            bytes[4..][..model.bytes()].fill(0xff);
            let buffer = filled(&queue, &bytes)?;
            let texture = Texture::with_pitches(
                buffer.slice(4..)?,
                format,
                [WIDTH, HEIGHT],
                [PITCH * model.bytes(), 0],
            )?;
            kernel.launch(
                &queue,
                [1],
                &[Bind::texture("picture", texture), Bind::name("out", &out)],
            )?;
            for (index, found) in queue.read_vec(&out)?.into_iter().enumerate() {
                let [x, y] = [index % 8, index / 8].map(|at| at.wrapping_sub(1));
                let wanted = match x < WIDTH && y < HEIGHT {
                    true => model.decode(&bytes[4 + (y * PITCH + x) * model.bytes()..]),
                    false => [0.0; 4],
                };
                let found = found.map(|bits| model.number(bits));
                // Whole numbers are exact, and so is the largest fraction. Subnormals may be flushed.
                let tolerance = |wanted: f64| {
                    if wanted.fract() == 0.0 { 0.0 } else { 2e-6 * wanted.abs() + 1e-37 }
                };
                let are_near =
                    (0..4).all(|at| is_near(found[at], wanted[at], tolerance(wanted[at])));
                ensure!(are_near, "{format}: item {index} loads {found:?}, not {wanted:?}");
            }
        }
    }
    Ok(())
}

/// The value that a channel holds after a store of `given`, and by how much it may be off.
fn stored(model: &Model, width: u32, given: f64) -> (f64, f64) {
    let count = 2_f64.powi(width as i32);
    match &*model.kind {
        "uint" => (given.min(count - 1.0), 0.0),
        "sint" => (given.clamp(-count / 2.0, count / 2.0 - 1.0), 0.0),
        "unorm" => (given.clamp(0.0, 1.0), 0.51 / (count - 1.0)),
        "snorm" => (given.clamp(-1.0, 1.0), 0.51 / (count / 2.0 - 1.0)),
        "ufloat" => (given.max(0.0), given.abs() * 17.0 / count + 1e-6),
        _ if width == 16 => (half::f16::from_f64(given).into(), 0.0),
        _ => (given, 0.0),
    }
}

fn store(subject: &Subject, queue: &Queue, format: TexelFormat, rng: &mut Rng) -> Checked {
    let model = Model::of(format);
    let source = format!(
        "@group(0) @binding(0) var picture: texture_storage_2d<{format}, write>;
        @group(0) @binding(1) var<storage> values: array<vec4u>;
        @compute @workgroup_size(8, 8) fn main(@builtin(local_invocation_id) id: vec3u) {{
            textureStore(picture, vec2i(id.xy) - 1, bitcast<vec4<{}>>(values[id.y * 8 + id.x]));
        }}",
        model.scalar()
    );
    let mut random = || match model.scalar() {
        "f32" => (3.0 * rng.f32() - 1.5).to_bits(),
        _ => (rng.i32(..) >> rng.u32(..32)) as u32,
    };
    let values: Vec<[u32; 4]> = (0..64).map(|_| [(); 4].map(|()| random())).collect();
    let mut expected = random_texels(&model, rng);
    let (buffer, given) = (filled(queue, &expected)?, filled(queue, &values)?);
    let texture = Texture::with_pitches(
        buffer.slice(4..)?,
        format,
        [WIDTH, HEIGHT],
        [PITCH * model.bytes(), 0],
    )?;
    let binds = [Bind::texture("picture", texture), Bind::name("values", &given)];
    build(subject, queue.context(), &source, "main", &[])?.launch(queue, [1], &binds)?;
    let after = queue.read_vec(&buffer)?;
    for (x, y) in (0..WIDTH * HEIGHT).map(|index| (index % WIDTH, index / WIDTH)) {
        let start = 4 + (y * PITCH + x) * model.bytes();
        let found = model.decode(&after[start..]);
        for &(channel, width) in &model.channels {
            let given = model.number(values[(y + 1) * 8 + x + 1][channel]);
            let (wanted, tolerance) = stored(&model, width, given);
            ensure!(
                is_near(found[channel], wanted, tolerance),
                "{given} in channel {channel} gives {found:?}"
            );
        }
        expected[start..][..model.bytes()].copy_from_slice(&after[start..][..model.bytes()]);
    }
    same("the bytes around the texels", &after, &expected)
}

fn textures_of_every_storage_format_store(subject: &Subject) -> Checked {
    let (queue, mut rng) = (subject.queue()?, Rng::with_seed(2));
    let is_storable = |format: &TexelFormat| {
        ["srgb", "e5", "depth"].iter().all(|part| !format.to_string().contains(part))
    };
    let mut formats = TexelFormat::ALL.iter().copied().filter(is_storable);
    formats
        .try_for_each(|format| store(subject, &queue, format, &mut rng).during(format.to_string()))
}

fn texture_sizes_and_layers(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var line: texture_1d<u32>;
        @group(0) @binding(1) var layers: texture_storage_2d_array<r32uint, read_write>;
        @group(0) @binding(2) var volume: texture_3d<u32>;
        @group(0) @binding(3) var<storage, read_write> out: array<u32, 8>;
        var<immediate> factor: u32;
        @compute @workgroup_size(3, 2, 4) fn main(@builtin(local_invocation_id) id: vec3u) {
            let sum = textureLoad(line, id.x, 0) + textureLoad(volume, id, 0) + textureLoad(layers, id.xy, id.z);
            textureStore(layers, id.xy, id.z, sum * factor);
            let size = textureDimensions(volume, 0);
            let area = textureDimensions(layers);
            if all(id == vec3u()) {
                out = array(textureDimensions(line), area.x, area.y, textureNumLayers(layers), size.x, size.y, size.z, textureNumLevels(line));
            }
        }";
    let (queue, kernel) = kernel(subject, source)?;
    let numbers: Vec<u32> = (0..48).collect();
    let (input, layers, out) =
        (filled(&queue, &numbers)?, filled(&queue, &numbers[..18])?, filled(&queue, &[0_u32; 8])?);
    let format = TexelFormat::R32Uint;
    let binds = [
        Bind::texture("line", Texture::new(input.slice(40..)?, format, [5])?),
        Bind::texture("layers", Texture::new(&layers, format, [3, 2, 3])?),
        Bind::texture("volume", Texture::with_pitches(&input, format, [3, 2, 4], [16, 48])?),
        Bind::name("out", &out),
        Bind::immediates(&10_u32),
    ];
    kernel.launch(&queue, [1], &binds)?;
    same("the sizes", &queue.read_vec(&out)?, &[5, 3, 2, 3, 3, 2, 4, 1])?;
    let expected =
        (0..18).map(|at| 10 * (40 + at % 3 + (at % 3 + at / 3 % 2 * 4 + at / 6 * 12) + at));
    same("the layers", &queue.read_vec(&layers)?, &expected.collect::<Vec<_>>())
}

const ADDRESSING: [Addressing; 3] =
    [Addressing::ClampToEdge, Addressing::Repeat, Addressing::MirrorRepeat];

fn address(at: i64, size: usize, addressing: Addressing) -> usize {
    let size = size as i64;
    (match addressing {
        Addressing::ClampToEdge => at.clamp(0, size - 1),
        Addressing::MirrorRepeat if at.div_euclid(size) % 2 != 0 => size - 1 - at.rem_euclid(size),
        _ => at.rem_euclid(size),
    }) as usize
}

/// The texels along one axis that a sample takes, each with its weight.
fn taps(
    at: f32,
    size: usize,
    offset: i64,
    filter: Filter,
    addressing: Addressing,
) -> [(usize, f64); 2] {
    let at = f64::from(at) * size as f64 - if filter == Filter::Linear { 0.5 } else { 0.0 };
    let second = if filter == Filter::Linear { at - at.floor() } else { 0.0 };
    [(0, 1.0 - second), (1, second)].map(|(step, weight)| {
        (address(at.floor() as i64 + offset + step, size, addressing), weight)
    })
}

/// Points in and around a texture, none of them near the edge or the centre of a texel of a small one.
fn points(rng: &mut Rng) -> Vec<[f32; 4]> {
    (0..64).map(|_| [(); 4].map(|()| (rng.i32(-300..400) as f32 + 0.5) / 120.0)).collect()
}

/// A shader that gives `formula` of each point `p` of the `texture` `t` and the `sampler` `s`.
fn sampling(texture: &str, sampler: &str, formula: &str) -> String {
    format!(
        "@group(0) @binding(0) var t: {texture};
        @group(0) @binding(1) var s: {sampler};
        @group(0) @binding(2) var<storage, read_write> points: array<vec4f>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
            let p = points[i];
            points[i] = vec4f({formula});
        }}"
    )
}

/// Runs a shader from [`sampling`], and compares each result with `model`.
fn sample(
    (queue, kernel): &(Queue, ur_wgsl::Kernel),
    texture: Texture<'_>,
    sampler: Sampler,
    points: &[[f32; 4]],
    model: impl Fn([f32; 4]) -> [f64; 4],
) -> Checked {
    let buffer = filled(queue, points)?;
    kernel.launch(
        queue,
        [1],
        &[Bind::texture("t", texture), Bind::sampler("s", sampler), Bind::name("points", &buffer)],
    )?;
    for (&point, found) in points.iter().zip(queue.read_vec(&buffer)?) {
        let wanted = model(point);
        let are_near = (0..4).all(|at| is_near(found[at].into(), wanted[at], 1e-5));
        ensure!(are_near, "{sampler:?} at {point:?} gives {found:?}, not {wanted:?}");
    }
    Ok(())
}

fn textures_are_sampled_in_every_dimension(subject: &Subject) -> Checked {
    let (mut rng, format) = (Rng::with_seed(3), TexelFormat::Rgba8Unorm);
    let (bytes, model): (Vec<u8>, _) =
        ((0..4 * 60).map(|_| rng.u8(..)).collect(), Model::of(format));
    for (ty, size, offset, formula) in [
        ("1d", [5, 1, 1], [0, 0, 0], "textureSampleLevel(t, s, p.x, 0)"),
        ("2d", [5, 3, 1], [-8, 7, 0], "textureSampleLevel(t, s, p.xy, 2.5, vec2(-8, 7))"),
        ("2d", [5, 3, 1], [0, 0, 0], "textureSampleBaseClampToEdge(t, s, p.xy)"),
        (
            "2d_array",
            [5, 3, 2],
            [1, 0, 0],
            "textureSampleGrad(t, s, p.xy, i32(p.z), p.ww, p.ww, vec2(1, 0))",
        ),
        ("3d", [5, 3, 4], [0, 0, 0], "textureSampleLevel(t, s, p.xyz, 0)"),
    ] {
        let built = kernel(subject, &sampling(&format!("texture_{ty}<f32>"), "sampler", formula))?;
        let buffer = filled(&built.0, &bytes)?;
        for (filter, first) in [Filter::Nearest, Filter::Linear]
            .into_iter()
            .flat_map(|filter| [0, 1, 2].map(|first| (filter, first)))
        {
            let modes = [0, 1, 2].map(|axis| ADDRESSING[(first + axis) % 3]);
            let used = if formula.contains("Clamp") { [Addressing::ClampToEdge; 3] } else { modes };
            let expected = |point: [f32; 4]| {
                let [across, down, mut deep] = [0, 1, 2]
                    .map(|axis| taps(point[axis], size[axis], offset[axis], filter, used[axis]));
                if ty == "2d_array" {
                    deep = [((point[2] as usize).min(1), 1.0), (0, 0.0)];
                }
                let mut sum = [0.0; 4];
                for corner in 0..8 {
                    let [(x, a), (y, b), (z, c)] =
                        [across[corner & 1], down[corner >> 1 & 1], deep[corner >> 2]];
                    let texel = model.decode(&bytes[4 * (x + size[0] * (y + size[1] * z))..]);
                    (0..4).for_each(|channel| sum[channel] += a * b * c * texel[channel]);
                }
                sum
            };
            let (texture, sampler) =
                (Texture::new(&buffer, format, size)?, Sampler::new(filter).with_addressing(modes));
            sample(&built, texture, sampler, &points(&mut rng), expected).during(formula)?;
        }
        // Any texel will do for these points, as long as it is one of the texture's.
        let white = filled(
            &built.0,
            &[&[0; 64][..], &vec![0xff_u8; 4 * size.iter().product::<usize>()], &[0; 64]].concat(),
        )?;
        let wild =
            [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 3e9, -3e9, f32::MAX].map(|at| [at; 4]);
        for mode in ADDRESSING {
            let (texture, sampler) = (
                Texture::new(white.slice(64..)?, format, size)?,
                Sampler::NEAREST.with_addressing([mode; 3]),
            );
            sample(&built, texture, sampler, &wild, |_| [1.0; 4]).during(formula)?;
        }
    }
    Ok(())
}

fn textures_are_gathered_and_compared(subject: &Subject) -> Checked {
    let mut rng = Rng::with_seed(4);
    let depths: Vec<f32> = (0..30).map(|_| rng.u8(..3).into()).collect();
    let points: Vec<_> =
        points(&mut rng).into_iter().map(|[x, y, ..]| [x, y, rng.u8(..3).into(), 0.0]).collect();
    // The four texels around a point in WGSL's order, each with its weight.
    let corners = |point: [f32; 4]| {
        let [across, down] = [(0, 5), (1, 3)]
            .map(|(axis, size)| taps(point[axis], size, 0, Filter::Linear, Addressing::Repeat));
        [(0, 1), (1, 1), (1, 0), (0, 0)]
            .map(|(x, y)| (across[x].0 + 5 * down[y].0, across[x].1 * down[y].1))
    };
    let linear = Sampler::LINEAR.with_addressing([Addressing::Repeat; 3]);
    let run = |ty,
               sampler,
               formula,
               check: &dyn Fn(&(Queue, ur_wgsl::Kernel), Texture<'_>) -> Checked| {
        let built = kernel(subject, &sampling(ty, sampler, formula))?;
        let format =
            if ty == "texture_2d<u32>" { TexelFormat::Rg32Uint } else { TexelFormat::Depth32Float };
        check(&built, Texture::new(&filled(&built.0, &depths)?, format, [5, 3])?).during(formula)
    };
    run(
        "texture_2d<u32>",
        "sampler",
        "bitcast<vec4f>(textureGather(1, t, s, p.xy))",
        &|built, texture| {
            sample(built, texture, linear, &points, |point| {
                corners(point).map(|(at, _)| depths[2 * at + 1].into())
            })
        },
    )?;
    run("texture_depth_2d", "sampler", "textureGather(t, s, p.xy)", &|built, texture| {
        sample(built, texture, linear, &points, |point| {
            corners(point).map(|(at, _)| depths[at].into())
        })
    })?;
    type Test = fn(&f32, &f32) -> bool;
    let tests: [(_, Test); 8] = [
        (Compare::Never, |_, _| false),
        (Compare::Less, f32::lt),
        (Compare::Equal, f32::eq),
        (Compare::LessEqual, f32::le),
        (Compare::Greater, f32::gt),
        (Compare::NotEqual, f32::ne),
        (Compare::GreaterEqual, f32::ge),
        (Compare::Always, |_, _| true),
    ];
    for formula in
        ["textureGatherCompare(t, s, p.xy, p.z)", "textureSampleCompareLevel(t, s, p.xy, p.z)"]
    {
        run("texture_depth_2d", "sampler_comparison", formula, &|built, texture| {
            tests.iter().try_for_each(|(compare, holds)| {
                sample(built, texture, linear.with_compare(*compare), &points, |point| {
                    let passes = corners(point)
                        .map(|(at, weight)| (f64::from(holds(&point[2], &depths[at])), weight));
                    let blend = passes.iter().map(|(passes, weight)| passes * weight).sum();
                    if formula.contains("Gather") {
                        passes.map(|(passes, _)| passes)
                    } else {
                        [blend; 4]
                    }
                })
            })
        })?;
    }
    Ok(())
}

fn wrong_textures_are_refused(subject: &Subject) -> Checked {
    use ErrorKind::{InvalidArguments, InvalidSize, Misaligned, Overlap};
    use TexelFormat::{R8Unorm, R32Float, R32Uint};
    let source = "@group(0) @binding(0) var t: texture_2d<f32>;
        @group(0) @binding(1) var s: sampler;
        @group(0) @binding(2) var out: texture_storage_1d<r32float, write>;
        @compute @workgroup_size(1) fn main() { textureStore(out, 0, textureSampleLevel(t, s, vec2f(), 0) + 1); }";
    let (queue, kernel) = kernel(subject, source)?;
    let (input, output) = (filled(&queue, &[0_u8; 63])?, filled(&queue, &[0_f32; 4])?);
    let expect = |outcome: ur_core::Result<()>, kind, part: &str| {
        let is_right = outcome
            .as_ref()
            .is_err_and(|error| error.kind() == kind && error.message().contains(part));
        ensure!(is_right, "{outcome:?} should be {kind:?}, and mention {part:?}");
        Ok(())
    };
    for (slice, format, size, pitches, kind, part) in [
        (0, R32Float, [4, 0, 1], [0, 0], InvalidSize, "a side"),
        (0, R8Unorm, [usize::MAX; 3], [0, 0], InvalidSize, "a side"),
        (0, R32Float, [4, 4, 1], [0, 0], InvalidSize, "ends at byte 64"),
        (0, R8Unorm, [61, 1, 1], [0, 0], InvalidSize, "ends at byte 64"),
        (0, R32Float, [2, 2, 1], [4, 0], InvalidSize, "row pitch"),
        (0, R32Float, [2, 2, 2], [8, 12], InvalidSize, "layer pitch"),
        (0, R32Float, [2, 2, 2], [usize::MAX - 3, 0], InvalidSize, "ends at byte"),
        (0, R32Float, [2, 2, 1], [10, 0], Misaligned, "row pitch"),
        (2, R8Unorm, [2, 2, 1], [0, 0], Misaligned, "starts at byte 2"),
    ] {
        expect(
            Texture::with_pitches(input.slice(slice..)?, format, size, pitches).map(drop),
            kind,
            part,
        )?;
    }
    let texture = |name, slice, format, size: [usize; 3]| {
        Texture::new::<u8, 3>(slice, format, size).map(|own| Bind::texture(name, own))
    };
    let (input, written) = (input.bytes(), output.bytes());
    let right = [
        texture("t", input, R8Unorm, [2, 2, 1])?,
        Bind::sampler("s", Sampler::LINEAR),
        texture("out", written, R32Float, [4, 1, 1])?,
    ];
    for (index, wrong, kind, part) in [
        (0, texture("t", input, R32Uint, [2, 2, 1])?, InvalidArguments, "texels of r32uint"),
        (0, texture("t", input, R8Unorm, [2, 2, 2])?, InvalidArguments, "2x2x2"),
        (0, texture("t", written, R8Unorm, [2, 2, 1])?, Overlap, "\"t\""),
        (0, Bind::name("t", input), InvalidArguments, "Bind::texture"),
        (1, Bind::sampler("other", Sampler::LINEAR), InvalidArguments, "Bind::sampler"),
        (
            1,
            Bind::sampler("s", Sampler::LINEAR.with_compare(Compare::Less)),
            InvalidArguments,
            "comparison",
        ),
        (2, texture("out", written, R8Unorm, [4, 1, 1])?, InvalidArguments, "texels of r8unorm"),
        (2, texture("out", written, R32Float, [2, 2, 1])?, InvalidArguments, "2x2x1"),
    ] {
        let mut binds = right;
        binds[index] = wrong;
        expect(kernel.launch(&queue, [1], &binds), kind, part)?;
    }
    same("after the refusals", &queue.read_vec(&output)?, &[0.0; 4])?;
    kernel.launch(&queue, [1], &right)?;
    same("after a right launch", &queue.read_vec(&output)?, &[1.0, 0.0, 0.0, 0.0])
}
