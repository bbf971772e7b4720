//! Float results that are the same bit for bit on every device: each operation rounds once and in the order
//! written, and zeros, infinities and NaN behave as IEEE 754 says. A device may fuse a product with a sum, and
//! flush subnormal numbers, so no formula here depends on either.

use half::f16;

use super::{aliases, columns, run, table};
use crate::case::{Checked, named};
use crate::expect::{ensure, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    let tables = [("f16", F16), ("f32", F32), ("f64", F64)].map(|(name, ty)| {
        Case::new(format!("wgsl/rounding_zeros_and_nan_of_{name}"), move |subject| {
            // Devices compute `f16` in pairs, so an odd width leaves one over.
            let widths = if ty.size == 2 { &[1, 2, 4][..] } else { &[1] };
            widths.iter().try_for_each(|&width| check(subject, ty, ANY_TYPE, width))
        })
    });
    let others = named!["wgsl": choices_that_wgsl_leaves_open, fma_rounds_once, a_kahan_sum_keeps_its_error_term];
    [tables.to_vec(), others].concat()
}

#[derive(Clone, Copy)]
struct Float {
    /// The WGSL type, and the directive that it needs.
    names: [&'static str; 2],
    size: usize,
    least_normal: f64,
    /// The largest finite number, and the first whole number whose successor is no number of the type.
    large: [f64; 2],
    encode: fn(f64) -> u64,
    decode: fn(u64) -> f64,
}

const F16: Float = Float {
    names: ["f16", "enable f16;"],
    size: 2,
    least_normal: f16::MIN_POSITIVE.to_f64_const(),
    large: [65504.0, 2048.0],
    encode: |number| f16::from_f64(number).to_bits().into(),
    decode: |bits| f16::from_bits(bits as u16).into(),
};
const F32: Float = Float {
    names: ["f32", ""],
    size: 4,
    least_normal: f32::MIN_POSITIVE as f64,
    large: [f32::MAX as f64, 16_777_216.0],
    encode: |number| (number as f32).to_bits().into(),
    decode: |bits| f32::from_bits(bits as u32).into(),
};
const F64: Float = Float {
    names: ["f64", "enable wgpu_f64;"],
    size: 8,
    least_normal: f64::MIN_POSITIVE,
    large: [f64::MAX, 9_007_199_254_740_992.0],
    encode: f64::to_bits,
    decode: f64::from_bits,
};

/// A formula, and its value from a function that rounds to the type and from the operands. The model has
/// `None` where the result is open.
type Row = (&'static str, fn(&dyn Fn(f64) -> f64, [f64; 4]) -> Option<f64>);

const ANY_TYPE: &[Row] = &[
    ("a + b", |_, [a, b, ..]| Some(a + b)),
    ("a - b", |_, [a, b, ..]| Some(a - b)),
    ("a * b", |_, [a, b, ..]| Some(a * b)),
    ("(a + b) - a", |round, [a, b, ..]| Some(round(a + b) - a)),
    ("(a + b) + c", |round, [a, b, c, _]| Some(round(a + b) + c)),
    ("a + (b + c)", |round, [a, b, c, _]| Some(a + round(b + c))),
    ("(a * b) * c", |round, [a, b, c, _]| Some(round(a * b) * c)),
    ("(a + 1) + 1", |round, [a, ..]| Some(round(a + 1.0) + 1.0)),
    ("(a * 3) * 5", |round, [a, ..]| Some(round(a * 3.0) * 5.0)),
    ("a - a", |_, [a, ..]| Some(if a.is_finite() { 0.0 } else { f64::NAN })),
    ("a * 0", |_, [a, ..]| Some(a * 0.0)),
    ("a + 0", |_, [a, ..]| Some(a + 0.0)),
    ("0 - a", |_, [a, ..]| Some(0.0 - a)),
    ("-a", |_, [a, ..]| Some(-a)),
    ("-(a - b)", |_, [a, b, ..]| Some(-(a - b))),
    ("abs(a)", |_, [a, ..]| Some(a.abs())),
    ("a / b", |_, [a, b, ..]| (!a.is_normal() && b.abs() < 4.0 || !b.is_normal()).then_some(a / b)),
    ("sqrt(a)", |_, [a, ..]| (!a.is_normal() || a < 0.0).then_some(a.sqrt())),
    ("trunc(a)", |_, [a, ..]| Some(a.trunc())),
    ("ceil(a)", |_, [a, ..]| Some(a.ceil())),
    ("a == a", |_, [a, ..]| Some((!a.is_nan()).into())),
    ("a != b", |_, [a, b, ..]| Some((a != b).into())),
    ("!(a < b)", |_, [a, b, ..]| Some(1.0 - f64::from(a < b))),
    ("select(a, b, a >= b)", |_, [a, b, ..]| Some(if a >= b { b } else { a })),
    ("min(a, b)", |_, [a, b, ..]| (a != b).then_some(a.min(b))),
    ("max(a, b)", |_, [a, b, ..]| (a != b).then_some(a.max(b))),
];

/// Tries each formula on every three of the type's special numbers.
fn check(subject: &Subject, ty: Float, rows: &[Row], width: usize) -> Checked {
    let round = |number| (ty.decode)((ty.encode)(number));
    let ([most, whole], infinity) = (ty.large, f64::INFINITY);
    let numbers = [
        0.0,
        -0.0,
        1.0,
        -1.0,
        0.3,
        -0.7,
        3.0,
        -2.0,
        0.75,
        1.1,
        whole,
        -whole,
        most,
        infinity,
        -infinity,
        f64::NAN,
    ];
    let operands: Vec<_> = (0..4096)
        .map(|at| [at % 16, at / 16 % 16, at / 256, 0].map(|at| round(numbers[at])))
        .collect();
    let head = format!("{} {}", ty.names[1], aliases(ty.names[0], width));
    let formulas: Vec<_> = rows.iter().map(|row| row.0).collect();
    let source = table(&formulas, operands.len() / width, ["T", "T"], &head);
    let input = columns(&vec![operands.clone(); rows.len()]).into_iter();
    let input: Vec<_> = input
        .flat_map(|number| (ty.encode)(number).to_le_bytes().into_iter().take(ty.size))
        .collect();
    let [_, output] =
        run(subject, &source, operands.len() / width / 32, [&input, &input[..input.len() / 4]])?;
    let mut faults = Vec::new();
    for ((formula, model), results) in rows.iter().zip(output.chunks(ty.size * operands.len())) {
        faults.extend(operands.iter().zip(results.chunks(ty.size)).find_map(
            |(&operands, bytes)| {
                let found =
                    (ty.decode)(bytes.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)));
                let expected = round(model(&round, operands)?);
                let is_right = found.to_bits() == expected.to_bits()
                    || found.is_nan() && expected.is_nan()
                    || expected != 0.0 && expected.abs() < ty.least_normal;
                (!is_right).then(|| {
                    format!(
                        "`{formula}` of {:?}, {width} wide, is {found:?}, not {expected:?}",
                        &operands[..3]
                    )
                })
            },
        ));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn choices_that_wgsl_leaves_open(subject: &Subject) -> Checked {
    let rows = [
        (
            "clamp(a, b, c)",
            [[5.0, 9.0, 2.0], [1.0, 9.0, 2.0], [12.0, 9.0, 2.0], [f32::NAN, 1.0, 2.0]],
            [2.0, 2.0, 2.0, 1.0],
        ),
        (
            "clamp(i32(a), i32(b), i32(c))",
            [[5.0, 9.0, 2.0], [1.0, 9.0, 2.0], [12.0, 9.0, 2.0], [0.0, 3.0, -3.0]],
            [2.0, 2.0, 2.0, -3.0],
        ),
        (
            "smoothstep(a, b, c)",
            [[4.0, 0.0, 1.0], [4.0, 0.0, -1.0], [4.0, 0.0, 5.0], [1.0, -1.0, 0.0]],
            [0.84375, 1.0, 0.0, 0.5],
        ),
        (
            "pow(a, b)",
            [[-3.0, 2.0, 0.0], [-2.0, 3.0, 0.0], [-2.0, -3.0, 0.0], [-7.0, 0.0, 0.0]],
            [9.0, -8.0, -0.125, 1.0],
        ),
        (
            "pow(a, b)",
            [[0.0, 2.0, 0.0], [0.0, 0.0, 0.0], [-1.0, 101.0, 0.0], [-2.0, 0.5, 0.0]],
            [0.0, 1.0, -1.0, f32::NAN],
        ),
        ("pow(a, 3)", [[-3.0; 3], [2.0; 3], [0.0; 3], [-0.5; 3]], [-27.0, 8.0, 0.0, -0.125]),
    ];
    let operands = rows.map(|(_, sets, _)| sets.map(|[a, b, c]| [a, b, c, 0.0]).repeat(8));
    let source = table(&rows.map(|row| row.0), 32, ["f32"; 2], "");
    let [_, output] =
        run(subject, &source, 1, [&columns(&operands), &vec![77.0; 32 * rows.len()]])?;
    for ((formula, sets, expected), found) in rows.iter().zip(output.chunks(32)) {
        for ((set, expected), found) in sets.iter().zip(expected).zip(found) {
            let is_near = (found - expected).abs() <= 1e-4 * expected.abs()
                || found.is_nan() && expected.is_nan();
            ensure!(is_near, "`{formula}` of {set:?} is {found}, not {expected}");
        }
    }
    Ok(())
}

/// The addend is near the negated product, so a product that was rounded first gives another result.
fn fma_rounds_once(subject: &Subject) -> Checked {
    let mut random = fastrand::Rng::with_seed(5);
    let operands = (0..512).map(|at| {
        let [a, b] = [(); 2].map(|()| 200.0 * random.f32() - 100.0);
        [a, b, if at % 2 == 0 { -(a * b) } else { random.f32() }, 0.0]
    });
    let operands: Vec<_> = operands.collect();
    let formulas = ["fma(a, b, c)", "fma(vec3(a), vec3(b), vec3(c)).z"];
    let input = columns(&[operands.clone(), operands.clone()]);
    let [_, found] =
        run(subject, &table(&formulas, 512, ["f32"; 2], ""), 16, [&input, &[0.0; 1024]])?;
    // With MinGW, `mul_add` rounds more than once.
    let expected: Vec<_> = operands.iter().map(|&[a, b, c, _]| libm::fmaf(a, b, c)).collect();
    same("the results", &found, &expected.repeat(2))
}

fn a_kahan_sum_keeps_its_error_term(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var<storage> terms: array<f32>;
        @group(0) @binding(1) var<storage, read_write> out: array<array<f32, 3>>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
            var plain = 0.0;
            var sum = 0.0;
            var lost = 0.0;
            for (var k = i; k < arrayLength(&terms); k++) {
                plain += terms[k];
                let term = terms[k] - lost;
                let next = sum + term;
                lost = (next - sum) - term;
                sum = next;
            }
            out[i] = array(plain, sum, lost);
        }";
    let mut random = fastrand::Rng::with_seed(6);
    let terms: Vec<_> = (0..500).map(|at| random.f32() + if at == 9 { 1e6 } else { 0.0 }).collect();
    let expected = (0..8).flat_map(|first| {
        terms[first..].iter().fold([0.0; 3], |[plain, sum, lost], term| {
            let next = sum + (term - lost);
            [plain + term, next, (next - sum) - (term - lost)]
        })
    });
    let [_, found] = run(subject, source, 1, [&terms, &[0.0; 24]])?;
    same("the sums", &found, &expected.collect::<Vec<_>>())
}
