//! Numbers on the command line of `ur run` and `ur check`.
//!
//! Several options take lists that are separated by commas, in which `1,024` would be 1 and 24. So
//! no number here may have a leading zero.

use std::str::FromStr;

use anyhow::{Result, bail};

fn refuse_leading_zero(text: &str) -> Result<()> {
    if let [b'0', b'0'..=b'9', ..] = text.trim_start_matches(['+', '-']).as_bytes() {
        bail!("{text:?} has a leading zero: write numbers without one, and without separators");
    }
    Ok(())
}

/// Parses a whole decimal number that is not negative.
pub(crate) fn count<T: FromStr>(text: &str) -> Result<T> {
    let text = text.trim();
    refuse_leading_zero(text)?;
    text.parse().or_else(|_| bail!("{text:?} is not a count"))
}

/// Whether `text` is written as a hexadecimal number.
pub(crate) fn is_hexadecimal(text: &str) -> bool {
    text.starts_with("0x") || text.starts_with("0X")
}

/// Parses a decimal number, or a whole one of 32 bits in hexadecimal.
pub(crate) fn real(text: &str) -> Result<f64> {
    refuse_leading_zero(text)?;
    let value = match is_hexadecimal(text) {
        true => u32::from_str_radix(&text[2..], 16).ok().map(f64::from),
        false => text.parse().ok(),
    };
    let Some(value) = value else { bail!("{text:?} is not a number") };
    // Parsing turns what is too large into an infinity, and what is too small into zero.
    let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
    if mantissa.contains(|digit| matches!(digit, '1'..='9'))
        && (value == 0.0 || value.is_infinite())
    {
        bail!("{text:?} is out of range");
    }
    Ok(value)
}
