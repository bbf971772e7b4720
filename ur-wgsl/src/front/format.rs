//! The format strings of `debugPrintf`. `check` parses one and matches it with the call's arguments,
//! and `report` fills it in on the host. No format's text reaches generated code.

use std::iter::Peekable;
use std::str::Chars;

use super::types::Scalar;

/// The largest width or precision of a conversion.
const MOST_DIGITS: usize = 255;

/// A format: each conversion with the text before it, and the text after the last.
#[derive(Clone, Debug, Default)]
pub(crate) struct Format {
    pub(crate) conversions: Vec<Conversion>,
    end: String,
}

/// One conversion, such as `%8.3v2f`.
#[derive(Clone, Debug)]
pub(crate) struct Conversion {
    before: String,
    flags: String,
    width: usize,
    precision: Option<usize>,
    pub(crate) components: u32,
    pub(crate) letter: char,
    /// The type of the argument's components, which `check` fills in.
    pub(crate) scalar: Scalar,
}

impl Format {
    /// Parses the text between a string's quotes.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let (mut format, mut rest) = (Self::default(), text.chars().peekable());
        while let Some(character) = rest.next() {
            match character {
                '%' if rest.next_if_eq(&'%').is_none() => {
                    let before = std::mem::take(&mut format.end);
                    format.conversions.push(Conversion::parse(before, &mut rest)?);
                }
                '\\' => format.end.push(match rest.next() {
                    Some('n') => '\n',
                    Some('t') => '\t',
                    Some(own @ ('\\' | '"')) => own,
                    _ => return Err(r#"a string's escapes are `\n`, `\t`, `\\` and `\"`"#.into()),
                }),
                _ => format.end.push(character),
            }
        }
        Ok(format)
    }

    /// The number of 32-bit words that hold the arguments.
    pub(crate) fn words(&self) -> u32 {
        self.conversions.iter().map(|own| own.components * own.words() as u32).sum()
    }

    /// The text for the arguments in `words`, without a last line ending.
    pub(crate) fn fill(&self, mut words: &[u32]) -> String {
        let mut text = String::new();
        for conversion in &self.conversions {
            text += &conversion.before;
            for component in 0..conversion.components {
                let own = words.split_off(..conversion.words()).unwrap_or_default();
                let bits = own.iter().rfold(0, |high, &low| high << 32 | u64::from(low));
                text += if component > 0 { ", " } else { "" };
                text += &conversion.fill(bits);
            }
        }
        text + self.end.strip_suffix('\n').unwrap_or(&self.end)
    }
}

impl Conversion {
    /// Parses what follows a `%`.
    fn parse(before: String, rest: &mut Peekable<Chars<'_>>) -> Result<Self, String> {
        let flags = std::iter::from_fn(|| rest.next_if(|&flag| "-+ 0".contains(flag))).collect();
        let width = count(rest)?;
        let precision = rest.next_if_eq(&'.').map(|_| count(rest)).transpose()?;
        let components = match rest.next_if_eq(&'v').map(|_| count(rest)).transpose()? {
            None => 1,
            Some(size @ 2..=4) => size as u32,
            Some(_) => return Err("a vector's conversion has `v2`, `v3` or `v4`".into()),
        };
        // The argument's type gives its size.
        while rest.next_if(|&size| matches!(size, 'l' | 'h')).is_some() {}
        let Some(letter) = rest.next().filter(|&letter| "diuxXofFeEgG".contains(letter)) else {
            return Err("a conversion ends in one of `d i u x X o f F e E g G`, or is `%%`".into());
        };
        Ok(Self { before, flags, width, precision, components, letter, scalar: Scalar::U32 })
    }

    pub(crate) fn takes_floats(&self) -> bool {
        "fFeEgG".contains(self.letter)
    }

    /// The words of one component. An `f16` is passed as an `f32`.
    fn words(&self) -> usize {
        if matches!(self.scalar, Scalar::U64 | Scalar::I64 | Scalar::F64) { 2 } else { 1 }
    }

    /// The text of the component with these bits.
    fn fill(&self, bits: u64) -> String {
        let (is_negative, digits, takes_zeros) = if self.takes_floats() {
            let narrow = f32::from_bits(bits as u32).into();
            let number = if self.scalar == Scalar::F64 { f64::from_bits(bits) } else { narrow };
            let is_negative = number.is_sign_negative() && !number.is_nan();
            (is_negative, self.float(number.abs()), number.is_finite())
        } else {
            let (is_negative, digits) = self.integer(bits);
            let least = self.precision.unwrap_or(0);
            (is_negative, format!("{digits:0>least$}"), self.precision.is_none())
        };
        let has = |flag: &str| self.flags.contains(flag);
        let sign =
            if is_negative { Some("-") } else { ["+", " "].into_iter().find(|own| has(own)) };
        let sign = sign.unwrap_or("");
        let padding = self.width.saturating_sub(sign.len() + digits.len());
        let text = if has("-") {
            [sign, &digits, &" ".repeat(padding)].concat()
        } else if has("0") && takes_zeros {
            [sign, &"0".repeat(padding), &digits].concat()
        } else {
            [&" ".repeat(padding), sign, &digits].concat()
        };
        if self.letter.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text }
    }

    /// Whether an integer is negative, and its digits.
    fn integer(&self, bits: u64) -> (bool, String) {
        let number = match (self.letter, self.scalar) {
            ('x' | 'X', _) => return (false, format!("{bits:x}")),
            ('o', _) => return (false, format!("{bits:o}")),
            (_, Scalar::I32) => i128::from(bits as i32),
            (_, Scalar::I64) => i128::from(bits as i64),
            _ => i128::from(bits),
        };
        (number < 0, number.abs().to_string())
    }

    /// The digits of a float that is not negative, as C writes them.
    fn float(&self, number: f64) -> String {
        if !number.is_finite() {
            return if number.is_nan() { "nan" } else { "inf" }.into();
        }
        let precision = self.precision.unwrap_or(6);
        let scientific = |decimals: usize| {
            let text = format!("{number:.decimals$e}");
            let (digits, exponent) = text.split_once('e').expect("this form has an exponent");
            (digits.to_owned(), exponent.parse::<isize>().expect("an exponent is an integer"))
        };
        let trimmed = |digits: String| match digits.contains('.') {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits,
        };
        match self.letter.to_ascii_lowercase() {
            'f' => format!("{number:.precision$}"),
            'e' => {
                let (digits, exponent) = scientific(precision);
                format!("{digits}e{exponent:+03}")
            }
            _ => {
                let most = precision.max(1) - 1;
                let (digits, exponent) = scientific(most);
                match most.checked_add_signed(-exponent).filter(|_| exponent >= -4) {
                    Some(decimals) => trimmed(format!("{number:.decimals$}")),
                    None => format!("{}e{exponent:+03}", trimmed(digits)),
                }
            }
        }
    }
}

/// Parses any digits that come next.
fn count(rest: &mut Peekable<Chars<'_>>) -> Result<usize, String> {
    let mut count = 0;
    while let Some(digit) = rest.next_if(char::is_ascii_digit) {
        count = 10 * count + usize::from(digit as u8 - b'0');
        if count > MOST_DIGITS {
            return Err(format!("a width or a precision may be at most {MOST_DIGITS}"));
        }
    }
    Ok(count)
}
