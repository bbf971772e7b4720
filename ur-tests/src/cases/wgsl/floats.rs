//! Float operators, built-ins and conversions, within the accuracy that WGSL's specification states.
//! Where it derives a function from a formula, the bound is that formula's, rounded up.

use std::f64::consts::PI;

use half::f16;

use super::{aliases, columns, run, table};
use crate::case::{Checked, named};
use crate::expect::ensure;
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    let tables = [
        ("arithmetic_of_f16", F16, ARITHMETIC),
        ("arithmetic_of_f32", F32, ARITHMETIC),
        ("arithmetic_of_f64", F64, ARITHMETIC),
        ("frexp_of_f16", F16, FREXP),
        ("frexp_of_f32", F32, FREXP),
        ("frexp_of_f64", F64, FREXP),
        ("transcendental_functions_of_f16", F16, TRANSCENDENTAL),
        ("transcendental_functions_of_f32", F32, TRANSCENDENTAL),
    ];
    let tables = tables.map(|(name, ty, rows)| {
        Case::new(format!("wgsl/{name}"), move |subject| {
            [1, 4].into_iter().try_for_each(|width| check(subject, ty, rows, width))
        })
    });
    let others = named!["wgsl": floats_saturate_as_integers, wide_floats_saturate_as_wide_integers, packed_floats, every_f16_survives_a_round_trip];
    [tables.to_vec(), others].concat()
}

#[derive(Clone, Copy)]
pub(super) struct Float {
    name: &'static str,
    directive: &'static str,
    digits: i32,
    least_normal: f64,
    encode: fn(f64) -> Vec<u8>,
    decode: fn(&[u8]) -> f64,
}

pub(super) const F16: Float = Float {
    name: "f16",
    directive: "enable f16;",
    digits: 11,
    least_normal: f16::MIN_POSITIVE.to_f64_const(),
    encode: |number| f16::from_f64(number).to_le_bytes().into(),
    decode: |bytes| f16::from_bits(bytemuck::pod_read_unaligned(bytes)).into(),
};
pub(super) const F32: Float = Float {
    name: "f32",
    directive: "",
    digits: 24,
    least_normal: f32::MIN_POSITIVE as f64,
    encode: |number| (number as f32).to_le_bytes().into(),
    decode: |bytes| bytemuck::pod_read_unaligned::<f32>(bytes).into(),
};
pub(super) const F64: Float = Float {
    name: "f64",
    directive: "enable wgpu_f64;",
    digits: 53,
    least_normal: f64::MIN_POSITIVE,
    encode: |number| number.to_le_bytes().into(),
    decode: bytemuck::pod_read_unaligned,
};

/// The error that a result may have.
#[derive(Clone, Copy)]
pub(super) enum Within {
    Exactly,
    /// This many units in the last place (ULP) of the result.
    Ulps(f64),
    /// A count of ULP of the result that depends on the operands.
    UlpsBy(fn([f64; 4]) -> f64),
    /// This many ULP of the second number, for a formula whose terms reach that size and may
    /// cancel.
    Terms(f64, f64),
    /// The bounds for f32 and for f16. Each is the larger of a count of ULP and an absolute
    /// difference.
    Either([(f64, f64); 2]),
}
use Within::*;

/// A formula, the range of its operands, a function that gives its exact value, and its accuracy.
pub(super) type Row = (&'static str, [f64; 2], fn([f64; 4]) -> f64, Within);

const WIDE: [f64; 2] = [-100.0, 100.0];
const UNIT: [f64; 2] = [-1.0, 1.0];
const POSITIVE: [f64; 2] = [0.01, 100.0];

const ARITHMETIC: &[Row] = &[
    ("a + b", WIDE, |[a, b, ..]| a + b, Ulps(1.0)),
    ("a - b", WIDE, |[a, b, ..]| a - b, Ulps(1.0)),
    ("a * b", WIDE, |[a, b, ..]| a * b, Ulps(1.0)),
    ("a / b", POSITIVE, |[a, b, ..]| a / b, Ulps(2.5)),
    (
        "(floor(a) + 0.5) % floor(abs(b) + 1)",
        WIDE,
        |[a, b, ..]| (a.floor() + 0.5) % (b.abs() + 1.0).floor(),
        Exactly,
    ),
    ("-a", WIDE, |[a, ..]| -a, Exactly),
    (
        "T(a < b) + 2 * T(a <= b) + 4 * T(a == b)",
        UNIT,
        |[a, b, ..]| f64::from(u8::from(a < b) + 2 * u8::from(a <= b) + 4 * u8::from(a == b)),
        Exactly,
    ),
    (
        "T(a > b) + 2 * T(a >= b) + 4 * T(a != b)",
        UNIT,
        |[a, b, ..]| f64::from(u8::from(a > b) + 2 * u8::from(a >= b) + 4 * u8::from(a != b)),
        Exactly,
    ),
    ("B(a)", UNIT, |[a, ..]| f64::from(a != 0.0), Exactly),
    ("I(a)", WIDE, |[a, ..]| a.trunc(), Exactly),
    ("U(a)", WIDE, |[a, ..]| a.trunc().max(0.0), Exactly),
    ("F(floor(a))", WIDE, |[a, ..]| a.floor(), Exactly),
    ("abs(a)", WIDE, |[a, ..]| a.abs(), Exactly),
    ("sign(a)", WIDE, |[a, ..]| if a == 0.0 { 0.0 } else { a.signum() }, Exactly),
    ("min(a, b)", WIDE, |[a, b, ..]| a.min(b), Exactly),
    ("max(a, b)", WIDE, |[a, b, ..]| a.max(b), Exactly),
    ("clamp(a, min(b, c), max(b, c))", WIDE, |[a, b, c, _]| a.clamp(b.min(c), b.max(c)), Exactly),
    ("saturate(a)", [-2.0, 2.0], |[a, ..]| a.clamp(0.0, 1.0), Exactly),
    ("select(a, b, c < d)", WIDE, |[a, b, c, d]| if c < d { b } else { a }, Exactly),
    ("step(a, b)", UNIT, |[a, b, ..]| f64::from(a <= b), Exactly),
    ("floor(a)", WIDE, |[a, ..]| a.floor(), Exactly),
    ("ceil(a)", WIDE, |[a, ..]| a.ceil(), Exactly),
    ("trunc(a)", WIDE, |[a, ..]| a.trunc(), Exactly),
    ("round(a)", WIDE, |[a, ..]| a.round_ties_even(), Exactly),
    ("fract(a)", WIDE, |[a, ..]| a - a.floor(), Ulps(1.0)),
    ("modf(a).fract", WIDE, |[a, ..]| a.fract(), Exactly),
    ("modf(a).whole", WIDE, |[a, ..]| a.trunc(), Exactly),
    ("ldexp(a, I(b))", [-8.0, 8.0], |[a, b, ..]| a * b.trunc().exp2(), Exactly),
    ("sqrt(a)", POSITIVE, |[a, ..]| a.sqrt(), Ulps(7.0)),
    ("inverseSqrt(a)", POSITIVE, |[a, ..]| a.sqrt().recip(), Ulps(2.0)),
    ("fma(a, b, c)", UNIT, |[a, b, c, _]| a.mul_add(b, c), Terms(2.0, 1.0)),
    ("mix(a, b, c)", UNIT, |[a, b, c, _]| a * (1.0 - c) + b * c, Terms(4.0, 2.0)),
    (
        "smoothstep(a - 2, b + 2, c * 4)",
        UNIT,
        |[a, b, c, _]| smooth((c * 4.0 - a + 2.0) / (b - a + 4.0)),
        Terms(16.0, 1.0),
    ),
];

const FREXP: &[Row] = &[
    ("frexp(a).fract", WIDE, |[a, ..]| a / exponent(a).exp2(), Exactly),
    ("frexp(a).exp", WIDE, |[a, ..]| exponent(a), Exactly),
];

const SINE: Within = Either([(0.0, 1.0 / 2048.0), (0.0, 1.0 / 128.0)]);
const ARC: Within = Either([(4096.0, 6.8e-5), (5.0, 3.91e-3)]);
const ARC_TANGENT: Within = Either([(4096.0, 0.0), (5.0, 0.0)]);
/// The absolute differences are 2⁻²¹ and 2⁻⁷.
const LOGARITHM: Within = Either([(3.0, 4.77e-7), (3.0, 7.82e-3)]);

const TRANSCENDENTAL: &[Row] = &[
    ("radians(a)", WIDE, |[a, ..]| a.to_radians(), Ulps(2.0)),
    ("degrees(a)", WIDE, |[a, ..]| a.to_degrees(), Ulps(2.0)),
    ("sin(a)", [-PI, PI], |[a, ..]| a.sin(), SINE),
    ("cos(a)", [-PI, PI], |[a, ..]| a.cos(), SINE),
    // The bound is the errors of the sine and the cosine, divided by a cosine of at least 0.54.
    ("tan(a)", UNIT, |[a, ..]| a.tan(), Either([(0.0, 2.4e-3), (0.0, 3.8e-2)])),
    ("asin(a)", UNIT, |[a, ..]| a.asin(), ARC),
    ("acos(a)", UNIT, |[a, ..]| a.acos(), ARC),
    ("atan(a)", WIDE, |[a, ..]| a.atan(), ARC_TANGENT),
    ("atan(a / 16)", WIDE, |[a, ..]| (a / 16.0).atan(), ARC_TANGENT),
    ("atan2(a, b)", POSITIVE, |[a, b, ..]| a.atan2(b), ARC_TANGENT),
    ("atan2(-a, -b)", POSITIVE, |[a, b, ..]| a.atan2(b) - PI, ARC_TANGENT),
    ("exp(a)", UNIT, |[a, ..]| a.exp(), Ulps(5.0)),
    ("exp(a)", [-8.0, 8.0], |[a, ..]| a.exp(), Ulps(19.0)),
    ("exp2(a)", UNIT, |[a, ..]| a.exp2(), Ulps(5.0)),
    ("exp2(a)", [-12.0, 12.0], |[a, ..]| a.exp2(), Ulps(27.0)),
    ("log(a)", [0.5, 2.0], |[a, ..]| a.ln(), LOGARITHM),
    ("log(a)", [2.0, 60000.0], |[a, ..]| a.ln(), Ulps(3.0)),
    ("log2(a)", [0.5, 2.0], |[a, ..]| a.log2(), LOGARITHM),
    ("log2(a)", [0.001, 0.5], |[a, ..]| a.log2(), Ulps(3.0)),
    ("pow(a, b)", [0.25, 4.0], |[a, b, ..]| a.powf(b), Ulps(64.0)),
    ("sinh(a)", [-4.0, 4.0], |[a, ..]| a.sinh(), Terms(12.0, 32.0)),
    ("cosh(a)", [-4.0, 4.0], |[a, ..]| a.cosh(), Ulps(24.0)),
    ("tanh(a)", [-4.0, 4.0], |[a, ..]| a.tanh(), Either([(0.0, 1e-5), (0.0, 2.4e-2)])),
    ("asinh(a)", [0.0, 100.0], |[a, ..]| a.asinh(), Terms(8.0, 4.0)),
    ("acosh(a)", [1.5, 100.0], |[a, ..]| a.acosh(), Terms(8.0, 4.0)),
    ("atanh(a)", [-0.9, 0.9], |[a, ..]| a.atanh(), Terms(8.0, 1.0)),
];

fn exponent(number: f64) -> f64 {
    if number == 0.0 { 0.0 } else { number.abs().log2().floor() + 1.0 }
}

fn smooth(along: f64) -> f64 {
    let along = along.clamp(0.0, 1.0);
    along * along * (3.0 - 2.0 * along)
}

impl Float {
    fn tolerance(self, within: Within, operands: [f64; 4], expected: f64) -> f64 {
        let place = |number: f64| {
            (exponent(number.abs().max(self.least_normal)) - f64::from(self.digits)).exp2()
        };
        let tolerance = match within {
            Exactly => 0.0,
            Ulps(places) => places * place(expected),
            UlpsBy(places) => places(operands) * place(expected),
            Terms(places, size) => places * place(size),
            Either(bounds) => {
                let (places, difference) = bounds[usize::from(self.digits < 24)];
                difference.max(places * place(expected))
            }
        };
        // A result below the normal numbers may be flushed to zero.
        if expected.abs() < self.least_normal {
            tolerance.max(self.least_normal)
        } else {
            tolerance
        }
    }
}

pub(super) fn check(subject: &Subject, ty: Float, rows: &[Row], width: usize) -> Checked {
    const COUNT: usize = 512;
    let mut random = fastrand::Rng::with_seed(3);
    let mut operand = |[low, high]: [f64; 2], at: usize| {
        // A positive range of many orders of magnitude is spread evenly over those.
        let any = if low > 0.0 && high > 1e6 * low {
            (low.ln() + (high.ln() - low.ln()) * random.f64()).exp()
        } else {
            low + (high - low) * random.f64()
        };
        // Multiples of 0.5 bring ties, equal operands and zeros.
        let number = if at.is_multiple_of(2) || high > 1e6 {
            any
        } else {
            ((2.0 * any).round() / 2.0).clamp(low, high)
        };
        (ty.decode)(&(ty.encode)(if number.abs() < ty.least_normal { 0.0 } else { number }))
    };
    let operands: Vec<_> = rows
        .iter()
        .map(|row| (0..COUNT).map(|at| [(); 4].map(|()| operand(row.1, at))).collect::<Vec<_>>())
        .collect();
    let head = format!("{} {}", ty.directive, aliases(ty.name, width));
    let source =
        table(&rows.iter().map(|row| row.0).collect::<Vec<_>>(), COUNT / width, ["T", "T"], &head);
    let input: Vec<_> = columns(&operands).into_iter().flat_map(ty.encode).collect();
    let [_, output] =
        run(subject, &source, COUNT / width / 32, [&input, &vec![0; input.len() / 4]])?;
    let (size, mut faults) = ((ty.encode)(0.0).len(), Vec::new());
    for ((&(formula, _, model, within), operands), results) in
        rows.iter().zip(operands).zip(output.chunks(size * COUNT))
    {
        faults.extend(operands.into_iter().zip(results.chunks(size).map(ty.decode)).find_map(|(operands, found)| {
            let (expected, tolerance) = (model(operands), ty.tolerance(within, operands, model(operands)));
            let is_near = (found - expected).abs() <= tolerance;
            (!is_near).then(|| format!("`{formula}` of {operands:?}, {width} wide, is {found}, not within {tolerance:e} of {expected}"))
        }));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// A formula on bit patterns, and a function that gives the lowest and the highest result allowed.
type Bits<T> = (&'static str, fn(T, T) -> [T; 2]);

fn check_bits<T: ur_core::Pod + Ord + std::fmt::LowerHex>(
    subject: &Subject,
    head: &str,
    rows: &[Bits<T>],
    values: &[T],
) -> Checked {
    let count = values.len().next_multiple_of(32);
    let operands: Vec<_> =
        (0..count).map(|at| [0, 1, 0, 0].map(|next| values[(at + next) % values.len()])).collect();
    let source = table(
        &rows.iter().map(|row| row.0).collect::<Vec<_>>(),
        count,
        [std::any::type_name::<T>(); 2],
        head,
    );
    let input = columns(&vec![operands.clone(); rows.len()]);
    let [_, output] = run(subject, &source, count / 32, [&input, &input[..input.len() / 4]])?;
    for ((formula, model), results) in rows.iter().zip(output.chunks(count)) {
        for (&[a, b, ..], found) in operands.iter().zip(results) {
            let [least, most] = model(a, b);
            ensure!(
                (least..=most).contains(found),
                "`{formula}` of {a:#x} and {b:#x} is {found:#x}, not {least:#x} to {most:#x}"
            );
        }
    }
    Ok(())
}

const EDGES: [f64; 12] = [
    0.0,
    0.9,
    1.5,
    65504.0,
    16777216.0,
    2147483520.0,
    2147483648.0,
    4294967296.0,
    9.3e18,
    1.9e19,
    3e38,
    f64::INFINITY,
];

fn floats_saturate_as_integers(subject: &Subject) -> Checked {
    // A conversion saturates at the last integers that an f32 can hold. A NaN gives the lower one.
    let rows: [Bits<u32>; 5] = [
        ("i32(bitcast<f32>(a))", |a, _| {
            [(f32::from_bits(a).max(f32::MIN) as i32).min(2147483520) as u32; 2]
        }),
        ("u32(bitcast<f32>(a))", |a, _| [(f32::from_bits(a) as u32).min(4294967040); 2]),
        ("bitcast<f32>(a) != bitcast<f32>(b)", |a, b| {
            [(f32::from_bits(a) != f32::from_bits(b)).into(); 2]
        }),
        ("bitcast<u32>(f32(a & 0xffffff00u))", |a, _| [((a & 0xffff_ff00) as f32).to_bits(); 2]),
        ("bitcast<u32>(f32(i32(a & 0xffffff00u)))", |a, _| {
            [((a & 0xffff_ff00) as i32 as f32).to_bits(); 2]
        }),
    ];
    let values = EDGES
        .iter()
        .flat_map(|&edge| [edge as f32, -edge as f32])
        .chain([f32::NAN])
        .map(f32::to_bits);
    check_bits(subject, "", &rows, &values.collect::<Vec<_>>())
}

fn wide_floats_saturate_as_wide_integers(subject: &Subject) -> Checked {
    let rows: [Bits<u64>; 6] = [
        ("i64(bitcast<f64>(a))", |a, _| {
            [f64::from_bits(a).min(9223372036854774784.0) as i64 as u64; 2]
        }),
        ("u64(bitcast<f64>(a))", |a, _| [f64::from_bits(a).min(18446744073709549568.0) as u64; 2]),
        ("i32(bitcast<f64>(a))", |a, _| [f64::from_bits(a) as i32 as u64; 2]),
        ("u32(bitcast<f64>(a))", |a, _| [(f64::from_bits(a) as u32).into(); 2]),
        ("i64(f32(a >> 40))", |a, _| [a >> 40; 2]),
        ("bitcast<u64>(f64(i64(a) >> 12))", |a, _| [((a as i64 >> 12) as f64).to_bits(); 2]),
    ];
    check_bits(
        subject,
        "enable wgpu_f64;",
        &rows,
        &EDGES.iter().flat_map(|&edge| [edge, -edge]).map(f64::to_bits).collect::<Vec<_>>(),
    )
}

fn packed_floats(subject: &Subject) -> Checked {
    /// The range of a packed value, as a tie may round either way. It is biased, so that it orders
    /// as the numbers do.
    fn scaled(bits: u32, low: f32, scale: f64) -> [u32; 2] {
        let exact = f64::from(f32::from_bits(bits).clamp(low, 1.0)) * scale;
        [-0.01, 0.01].map(|tolerance| ((exact + tolerance).round() + 32768.0) as u32)
    }
    /// The range of three ULP around the magnitude of an unpacked value.
    fn fraction(number: f64, scale: f64) -> [u32; 2] {
        let bits = ((number / scale).abs().min(1.0) as f32).to_bits();
        [bits.saturating_sub(3), bits + 3]
    }
    /// The two nearest f16 values. The lower is zero if the value is subnormal.
    fn halves(bits: u32) -> [f16; 2] {
        let number = f32::from_bits(bits).abs();
        let near = f16::from_f32(number);
        let other = f16::from_bits(
            (i32::from(near.to_bits()) + number.total_cmp(&near.into()) as i32) as u16,
        );
        [if near.is_normal() { near.min(other) } else { f16::ZERO }, near.max(other)]
    }
    let head = "fn f(bits: u32) -> f32 { return bitcast<f32>(bits); } fn size(x: f32) -> u32 { return bitcast<u32>(abs(x)); }";
    let rows: [Bits<u32>; 12] = [
        ("(i32(pack4x8snorm(vec4(f(b), 0, 0, f(a)))) >> 24) + 32768", |a, _| {
            scaled(a, -1.0, 127.0)
        }),
        ("((pack4x8unorm(vec4(f(b), f(a), 1, 0)) >> 8) & 255) + 32768", |a, _| {
            scaled(a, 0.0, 255.0)
        }),
        ("(i32(pack2x16snorm(vec2(f(b), f(a)))) >> 16) + 32768", |a, _| scaled(a, -1.0, 32767.0)),
        ("(pack2x16unorm(vec2(f(a), f(b))) & 65535) + 32768", |a, _| scaled(a, 0.0, 65535.0)),
        ("pack2x16float(vec2(f(b), abs(f(a)))) >> 16", |a, _| {
            halves(a).map(|half| half.to_bits().into())
        }),
        ("size(quantizeToF16(f(a)))", |a, _| halves(a).map(|half| half.to_f32().to_bits())),
        ("size(unpack4x8snorm(a).y)", |a, _| fraction(((a >> 8) as i8).into(), 127.0)),
        ("unpack4x8snorm(a).x < 0", |a, _| [((a as i8) < 0).into(); 2]),
        ("size(unpack4x8unorm(a).z)", |a, _| fraction(((a >> 16) as u8).into(), 255.0)),
        ("size(unpack2x16snorm(a).x)", |a, _| fraction((a as i16).into(), 32767.0)),
        ("size(unpack2x16unorm(a).y)", |a, _| fraction((a >> 16).into(), 65535.0)),
        ("bitcast<u32>(unpack2x16float(a).y)", |a, _| {
            [f16::from_bits((a >> 16) as u16).to_f32().to_bits(); 2]
        }),
    ];
    let mut random = fastrand::Rng::with_seed(4);
    let values =
        (0..508).map(|_| 3.0 * random.f32() - 1.5).chain([0.0, 1.0, -1.0, 0.5]).map(f32::to_bits);
    check_bits(subject, head, &rows, &values.collect::<Vec<_>>())
}

fn every_f16_survives_a_round_trip(subject: &Subject) -> Checked {
    let rows: [Bits<u32>; 3] = [
        ("bitcast<u32>(f32(bitcast<vec2h>(a).x))", |a, _| {
            [f16::from_bits(a as u16).to_f32().to_bits(); 2]
        }),
        ("bitcast<u32>(vec2h(vec2f(bitcast<vec2h>(a).yx) * f32(b | 1) / f32(b | 1) ))", |a, _| {
            [a << 16; 2]
        }),
        ("i32(bitcast<vec2h>(a).x)", |a, _| [f16::from_bits(a as u16).to_f32() as i32 as u32; 2]),
    ];
    // A device may flush subnormal values to zero.
    let values = (0..=u16::MAX).filter(|&bits| f16::from_bits(bits).is_normal()).map(u32::from);
    check_bits(subject, "enable f16;", &rows, &values.collect::<Vec<_>>())
}
