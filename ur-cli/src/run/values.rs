//! Lists of typed values on the command line, such as `u32:1,2,f32:0.5`.
//!
//! `--bind` and `--immediate` take them. Each value keeps its type until the kernel is known, so that
//! an integer is never read as a float, nor the other way round.

use anyhow::{Context, Result, bail};
use unified_runtime::wgsl::{Scalar, TexelFormat, Type};

use super::{layout, texture};
use crate::number;

/// A list of 32-bit values.
#[derive(Clone)]
pub(super) struct Values(Vec<Value>);

#[derive(Clone)]
struct Value {
    text: String,
    bits: u32,
    /// `None` for a hexadecimal `u32`, which is a bit pattern and fits every type.
    scalar: Option<Scalar>,
}

impl Value {
    fn parse(type_name: &str, text: &str) -> Result<Self> {
        let scalar = match type_name {
            "u32" => Scalar::U32,
            "i32" => Scalar::I32,
            "f32" => Scalar::F32,
            _ => bail!("{type_name:?} is none of the types u32, i32 and f32"),
        };
        let (value, is_hexadecimal) = (number::real(text)?, number::is_hexadecimal(text));
        let whole = (value.fract() == 0.0).then_some(value as i64);
        let bits = match scalar {
            Scalar::U32 => whole.and_then(|whole| u32::try_from(whole).ok()),
            Scalar::I32 => {
                whole.and_then(|whole| i32::try_from(whole).ok().map(i32::cast_unsigned))
            }
            _ if is_hexadecimal => bail!("write the bit pattern of a float as u32:{text}"),
            // Narrowing `value` would round twice.
            _ => (text.parse::<f32>().ok())
                .filter(|float| float.is_finite() == value.is_finite())
                .filter(|float| (*float == 0.0) == (value == 0.0))
                .map(f32::to_bits),
        };
        Ok(Self {
            text: format!("{scalar}:{text}"),
            bits: bits.with_context(|| format!("{text:?} does not fit in {scalar}"))?,
            scalar: (scalar != Scalar::U32 || !is_hexadecimal).then_some(scalar),
        })
    }
}

impl Values {
    /// Parses a list in which a type holds until the next one.
    pub(super) fn parse(list: &str) -> Result<Self> {
        let (mut type_name, mut values) = ("", Vec::new());
        for item in list.split(',') {
            let text;
            (type_name, text) = item.split_once(':').unwrap_or((type_name, item));
            values.push(Value::parse(type_name.trim(), text.trim())?);
        }
        Ok(Self(values))
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|value| value.bits.to_le_bytes()).collect()
    }

    /// Checks that each value is a channel of a format with 32-bit channels, or else a `u32` that packs
    /// narrower ones.
    pub(super) fn check_texels(&self, format: TexelFormat) -> Result<()> {
        let wanted =
            if texture::channel_bytes(format) == Some(4) { format.scalar() } else { Scalar::U32 };
        match self.0.iter().find(|value| value.scalar.is_some_and(|given| given != wanted)) {
            Some(Value { text, .. }) => {
                bail!("a value is {text}, but {format} takes its words as {wanted}")
            }
            None => Ok(()),
        }
    }

    /// Checks that each value has the type that a variable of type `ty` has at its offset, and that
    /// there are not too many. Any value may stand in padding.
    pub(super) fn check(&self, ty: &Type) -> Result<()> {
        for (index, Value { text, scalar, .. }) in self.0.iter().enumerate() {
            let offset = 4 * index as u64;
            if let (Some(given), Some(wanted)) = (*scalar, layout::scalar_at(ty, offset))
                && given != wanted
            {
                bail!(
                    "value {} is {text}, but its {} has {wanted} at byte {offset} \
                    (a bit pattern is written as u32:0x...)",
                    index + 1,
                    ty.name
                );
            }
        }
        let size = 4 * self.0.len() as u64;
        // A list cannot end on an odd number of `f16`.
        if ty.runtime_array().is_none() && size == ty.size.next_multiple_of(4) {
            return Ok(());
        }
        layout::check_size(ty, size).with_context(|| format!("{} values are given", self.0.len()))
    }
}
