//! Reads numeric literals, for the parser. Beside WGSL's suffixes there are `li`, `lu` and `lf`,
//! for `i64`, `u64` and `f64`.

use crate::front::constant::{Number, scale};
use crate::front::types::Scalar;

/// Each comes before the suffixes that it ends with.
const SUFFIXES: [(&str, Scalar); 7] = [
    ("li", Scalar::I64),
    ("lu", Scalar::U64),
    ("lf", Scalar::F64),
    ("i", Scalar::I32),
    ("u", Scalar::U32),
    ("f", Scalar::F32),
    ("h", Scalar::F16),
];

/// The type and value of a number token, or what is wrong with it.
pub(super) fn number(token: &str) -> Result<(Scalar, Number), String> {
    let malformed = || "this is not a well-formed number".to_owned();
    let hexadecimal = token.strip_prefix("0x").or_else(|| token.strip_prefix("0X"));
    let text = hexadecimal.unwrap_or(token);
    let (radix, marks) = if hexadecimal.is_some() { (16, ['p', 'P']) } else { (10, ['e', 'E']) };
    // In a hexadecimal number `f` is a digit, unless it follows the exponent.
    let takes_float_suffix = radix == 10 || text.contains(marks);
    let suffixed = SUFFIXES
        .iter()
        .filter(|(_, scalar)| takes_float_suffix || scalar.is_integer())
        .find_map(|&(suffix, scalar)| Some((text.strip_suffix(suffix)?, scalar)));
    let is_whole = !text.contains('.') && !text.contains(marks);
    let plain = if is_whole { Scalar::AbstractInt } else { Scalar::AbstractFloat };
    let (text, scalar) = suffixed.unwrap_or((text, plain));

    let (mantissa, exponent) = text.split_once(marks).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let magnitude = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    let has_digits = |text: &str, radix| text.chars().all(|digit| digit.is_digit(radix));
    if !has_digits(whole, radix)
        || !has_digits(fraction, radix)
        || !has_digits(magnitude, 10)
        || whole.len() + fraction.len() == 0
        || magnitude.is_empty()
        || scalar.is_integer() && !is_whole
    {
        return Err(malformed());
    }
    if is_whole && radix == 10 && whole.len() > 1 && whole.starts_with('0') {
        return Err("a whole number cannot start with a zero".to_owned());
    }
    let number = if scalar.is_integer() {
        Number::Int(i128::from_str_radix(whole, radix).unwrap_or(i128::MAX))
    } else if radix == 16 {
        let beyond = if exponent.starts_with('-') { i32::MIN } else { i32::MAX };
        Number::Float(hexadecimal_float(whole, fraction, exponent.parse().unwrap_or(beyond)))
    } else if scalar == Scalar::F32 {
        Number::Float(text.parse::<f32>().map_err(|_| malformed())?.into())
    } else {
        Number::Float(text.parse().map_err(|_| malformed())?)
    };
    let fitted = number.fit(scalar).map_err(|_| format!("`{scalar}` cannot hold this number"))?;
    Ok((scalar, fitted))
}

fn hexadecimal_float(whole: &str, fraction: &str, exponent: i32) -> f64 {
    let (mut mantissa, mut exponent) = (0_u64, i128::from(exponent) - 4 * fraction.len() as i128);
    for digit in whole.chars().chain(fraction.chars()).filter_map(|digit| digit.to_digit(16)) {
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | u64::from(digit);
        } else {
            // A digit beyond the precision of `f64` can only break a tie in rounding.
            mantissa |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    scale(mantissa as f64, exponent)
}
