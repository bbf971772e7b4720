//! Division, roots and transcendental functions over all the range in which WGSL bounds their error. A fast
//! instruction that is right only near 1 fails here.

use super::floats::Within::{self, Either, Ulps, UlpsBy};
use super::floats::{F16, F32, F64, Row, check};
use crate::Case;

pub(super) fn cases() -> Vec<Case> {
    let tables = [
        ("accuracy_of_f16_over_its_range", F16, OF_F16),
        ("accuracy_of_f32_over_its_range", F32, OF_F32),
        ("transcendental_functions_of_f64", F64, OF_F64),
    ];
    let case = |(name, ty, rows)| {
        Case::new(format!("wgsl/{name}"), move |subject| check(subject, ty, rows, 1))
    };
    tables.map(case).into()
}

/// From 2⁻¹²⁶ to 2¹²⁶.
const NORMAL: [f64; 2] = [1.18e-38, 8.5e37];
const POWER: Within = UlpsBy(|[a, ..]| 3.0 + 2.0 * a.abs());
const LOGARITHM: Within = Either([(3.0, 4.77e-7), (3.0, 7.82e-3)]);

const OF_F32: &[Row] = &[
    ("a / b", [1e-19, 1e19], |[a, b, ..]| a / b, Ulps(2.5)),
    ("1 / a", NORMAL, |[a, ..]| a.recip(), Ulps(2.5)),
    ("a / b", [1e31, 8.5e37], |[a, b, ..]| a / b, Ulps(2.5)),
    ("-a / b", [1.18e-38, 1e-31], |[a, b, ..]| -a / b, Ulps(2.5)),
    ("a / 3", NORMAL, |[a, ..]| a / 3.0, Ulps(2.5)),
    ("sqrt(a)", NORMAL, |[a, ..]| a.sqrt(), Ulps(7.0)),
    ("inverseSqrt(a)", NORMAL, |[a, ..]| a.sqrt().recip(), Ulps(2.0)),
    ("exp(a)", [-87.0, 88.0], |[a, ..]| a.exp(), POWER),
    ("exp(a)", [-0.1, 0.1], |[a, ..]| a.exp(), POWER),
    ("exp(a)", [-1000.0, -100.0], |[a, ..]| a.exp(), POWER),
    ("exp2(a)", [-125.0, 127.0], |[a, ..]| a.exp2(), POWER),
    ("log(a)", NORMAL, |[a, ..]| a.ln(), LOGARITHM),
    ("log2(a)", NORMAL, |[a, ..]| a.log2(), LOGARITHM),
    ("log(a)", [0.99, 1.01], |[a, ..]| a.ln(), LOGARITHM),
    // The error of `log2`, times the exponent, and then that of `exp2`.
    (
        "pow(a, 2.5)",
        [1e-14, 1e14],
        |[a, ..]| a.powf(2.5),
        UlpsBy(|[a, ..]| 20.0 + 20.0 * a.log2().abs()),
    ),
    (
        "pow(2.5, a)",
        [-90.0, 90.0],
        |[a, ..]| 2.5_f64.powf(a),
        UlpsBy(|[a, ..]| 4.0 + 10.0 * a.abs()),
    ),
    ("atan(a)", NORMAL, |[a, ..]| a.atan(), Ulps(4096.0)),
    ("atan2(a, -b)", [1e-15, 1e15], |[a, b, ..]| a.atan2(-b), Ulps(4096.0)),
    ("cosh(a)", [-87.0, 87.0], |[a, ..]| a.cosh(), UlpsBy(|[a, ..]| 8.0 + 4.0 * a.abs())),
    ("sinh(a)", [2.0, 87.0], |[a, ..]| a.sinh(), UlpsBy(|[a, ..]| 8.0 + 4.0 * a.abs())),
    // An activation function meets these, where a quotient of exponentials would be NaN.
    ("tanh(a)", [-200.0, 200.0], |[a, ..]| a.tanh(), Either([(0.0, 1e-5); 2])),
    ("tanh(-a)", NORMAL, |[a, ..]| -a.tanh(), Either([(0.0, 1e-5); 2])),
    ("asinh(a)", [2.0, 1e18], |[a, ..]| a.asinh(), Ulps(16.0)),
    ("acosh(a)", [2.0, 1e18], |[a, ..]| a.acosh(), Ulps(16.0)),
];

const OF_F16: &[Row] = &[
    ("a / b", [0.01, 200.0], |[a, b, ..]| a / b, Ulps(2.5)),
    ("1 / a", [6.2e-5, 16384.0], |[a, ..]| a.recip(), Ulps(2.5)),
    ("sqrt(a)", [6.2e-5, 65000.0], |[a, ..]| a.sqrt(), Ulps(7.0)),
    ("inverseSqrt(a)", [6.2e-5, 65000.0], |[a, ..]| a.sqrt().recip(), Ulps(2.0)),
    ("exp(a)", [-9.0, 11.0], |[a, ..]| a.exp(), UlpsBy(|[a, ..]| 1.0 + 2.0 * a.abs())),
    ("exp2(a)", [-14.0, 15.5], |[a, ..]| a.exp2(), UlpsBy(|[a, ..]| 1.0 + 2.0 * a.abs())),
    ("log(a)", [6.2e-5, 65000.0], |[a, ..]| a.ln(), LOGARITHM),
    ("tanh(a)", [-200.0, 200.0], |[a, ..]| a.tanh(), Either([(0.0, 2.4e-2); 2])),
];

/// WGSL has no bounds for `f64`. This is the manual's few units, with the model's own error.
const DOUBLE: Within = Ulps(8.0);

/// The standard library's `pow`, `sin` and `cos` are MinGW's on Windows, which miss that bound.
const OF_F64: &[Row] = &[
    ("a / b", [1e-150, 1e150], |[a, b, ..]| a / b, Ulps(2.5)),
    ("sqrt(a)", [1e-300, 1e300], |[a, ..]| a.sqrt(), Ulps(7.0)),
    ("exp(a)", [-700.0, 700.0], |[a, ..]| a.exp(), DOUBLE),
    ("exp2(a)", [-1000.0, 1000.0], |[a, ..]| a.exp2(), DOUBLE),
    ("log(a)", [1e-300, 1e300], |[a, ..]| a.ln(), DOUBLE),
    ("log2(a)", [0.5, 2.0], |[a, ..]| a.log2(), DOUBLE),
    ("pow(a, b)", [0.1, 10.0], |[a, b, ..]| libm::pow(a, b), DOUBLE),
    ("sin(a)", [-100.0, 100.0], |[a, ..]| libm::sin(a), DOUBLE),
    ("cos(a)", [-100.0, 100.0], |[a, ..]| libm::cos(a), DOUBLE),
    ("sin(a)", [1e3, 1e15], |[a, ..]| libm::sin(a), DOUBLE),
    ("cos(-a)", [1e3, 1e15], |[a, ..]| libm::cos(a), DOUBLE),
    ("round(a)", [1e3, 1e17], |[a, ..]| a.round_ties_even(), Ulps(0.0)),
    ("floor(-a)", [1e3, 1e17], |[a, ..]| (-a).floor(), Ulps(0.0)),
    ("tan(a)", [-1.5, 1.5], |[a, ..]| a.tan(), DOUBLE),
    ("asin(a)", [-1.0, 1.0], |[a, ..]| a.asin(), DOUBLE),
    ("acos(a)", [-1.0, 1.0], |[a, ..]| a.acos(), DOUBLE),
    ("atan(a)", [-20.0, 20.0], |[a, ..]| a.atan(), DOUBLE),
    ("atan2(a, -b)", [0.01, 100.0], |[a, b, ..]| a.atan2(-b), DOUBLE),
    ("sinh(a)", [1.0, 20.0], |[a, ..]| a.sinh(), DOUBLE),
    ("cosh(a)", [-20.0, 20.0], |[a, ..]| a.cosh(), DOUBLE),
    ("tanh(a)", [-20.0, 20.0], |[a, ..]| a.tanh(), DOUBLE),
    ("asinh(a)", [1.0, 100.0], |[a, ..]| a.asinh(), DOUBLE),
    ("acosh(a)", [1.5, 100.0], |[a, ..]| a.acosh(), DOUBLE),
    ("atanh(a)", [-0.9, 0.9], |[a, ..]| a.atanh(), DOUBLE),
];
