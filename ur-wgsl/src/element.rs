//! Whether the Rust type of a buffer or of immediate data fits the WGSL type that it is bound to.
//!
//! Every launch checks each of its arguments here, so nothing in this module allocates. `Pod` says
//! nothing of a type's insides: scalars and arrays are recognised by their type's name, and any other
//! type is known only by its size.

use std::any::type_name;
use std::{fmt, iter};

use crate::{Parts, Scalar, Type};

/// The Rust type of a slice's elements, or of immediate data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Element {
    name: &'static str,
    size: u64,
}

/// What is left of a Rust type once the arrays around it are removed.
#[derive(Clone, Copy, PartialEq)]
enum Base {
    Byte,
    /// A scalar that WGSL has too.
    Scalar(Scalar),
    /// A scalar that WGSL lacks, such as `u16`.
    OtherScalar,
    Struct,
}

/// Why a Rust type does not fit a WGSL type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mismatch {
    Scalar,
    /// The WGSL type has scalars of several types, and the Rust type of one.
    MixedScalars,
    /// Sizes in bytes of the Rust type, or of an array inside it, and of its counterpart in WGSL.
    Stride {
        rust: u64,
        wgsl: u64,
    },
    /// A run of scalars ends inside a padded element, and so was laid out without the padding.
    PartialElement {
        stride: u64,
    },
}

impl Element {
    pub(crate) fn of<T>() -> Self {
        Self { name: type_name::<T>(), size: size_of::<T>() as u64 }
    }

    /// This type, then its element if it is an array, then that one's element, and so on.
    fn levels(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), |array| {
            // The name is `[element; length]`. Plain loops over so few bytes beat the searches of `str`.
            let [b'[', inside @ .., b']'] = array.name.as_bytes() else { return None };
            let end = inside.iter().rposition(|&byte| byte == b';')?;
            let digits = inside[end..].iter().filter(|byte| byte.is_ascii_digit());
            let length = digits.fold(0, |length, digit| 10 * length + u64::from(digit - b'0'));
            Some(Self { name: array.name.get(1..=end)?, size: array.size.checked_div(length)? })
        })
    }

    fn base(self) -> Base {
        match (self.name, self.size) {
            ("u8", _) => Base::Byte,
            ("f32", _) => Base::Scalar(Scalar::F32),
            ("u32" | "usize", 4) => Base::Scalar(Scalar::U32),
            ("i32" | "isize", 4) => Base::Scalar(Scalar::I32),
            ("f64", _) => Base::Scalar(Scalar::F64),
            ("u64" | "usize", 8) => Base::Scalar(Scalar::U64),
            ("i64" | "isize", 8) => Base::Scalar(Scalar::I64),
            ("i8" | "u16" | "i16" | "u128" | "i128", _) => Base::OtherScalar,
            (name, 2) if name == "f16" || name == type_name::<half::f16>() => {
                Base::Scalar(Scalar::F16)
            }
            (name, 2) if name == type_name::<half::bf16>() => Base::OtherScalar,
            _ => Base::Struct,
        }
    }

    /// Checks that `bytes` bytes of this type can be meant for a variable of the type `ty`. Whether
    /// they are enough is the caller's check.
    pub(crate) fn check(self, ty: &Type, bytes: u64) -> Result<(), Mismatch> {
        // A plain scalar for a type with no padding is the usual case, and has no stride to check.
        if !ty.has_padding && ty.scalar.is_some_and(|scalar| self.base() == Base::Scalar(scalar)) {
            return Ok(());
        }
        // A row is the innermost array, or the type itself if that is no array.
        let (row, innermost) = self.levels().fold((self, self), |(_, outer), next| (outer, next));
        let is_array = row.name.starts_with('[');
        match innermost.base() {
            Base::Byte if is_array => self.check_byte_array(ty),
            Base::Byte => Ok(()),
            Base::Struct => self.check_struct(ty, bytes),
            Base::Scalar(scalar) if ty.scalar == Some(scalar) => self.check_scalars(ty, bytes),
            // Narrow scalars that fill a `u32` are what `unpack4xI8` and its like take.
            _ if is_array && row.size == 4 && innermost.size < 4 && is_words(ty) => Ok(()),
            _ if ty.scalar.is_none() => Err(Mismatch::MixedScalars),
            _ => Err(Mismatch::Scalar),
        }
    }

    /// Bytes have no type, but an array of them must be a whole number of WGSL's elements.
    fn check_byte_array(self, ty: &Type) -> Result<(), Mismatch> {
        match array_elements(ty).last() {
            Some((_, wgsl)) if !self.size.is_multiple_of(wgsl) => {
                Err(Mismatch::Stride { rust: self.size, wgsl })
            }
            _ => Ok(()),
        }
    }

    /// A struct must be as large as the variable or as one of its elements. Where those are scalars or
    /// vectors, it may also span several.
    fn check_struct(self, ty: &Type, bytes: u64) -> Result<(), Mismatch> {
        let is_whole_variable = |size: u64| match ty.runtime_array() {
            None => size == ty.size || size == ty.size.next_multiple_of(ty.alignment),
            Some(array) => {
                let has_header = array.offset > 0;
                let tail = size.checked_sub(array.offset);
                has_header && size == bytes && tail.is_some_and(|tail| tail % array.stride == 0)
            }
        };
        let is_element = |size: u64| {
            array_elements(ty).any(|(element, stride)| {
                size == stride || (is_scalar_or_vector(element) && size.is_multiple_of(stride))
            })
        };
        let size = self.levels().last().unwrap_or(self).size;
        // An array of structs may stand for one vector or struct, like `[Meters; 4]` for a `vec4f`.
        let is_array_for_one = |array: Self| {
            let fits = |(_, stride)| array.size == stride;
            !ty.has_padding && (is_whole_variable(array.size) || array_elements(ty).any(fits))
        };
        if is_whole_variable(size) || is_element(size) || self.levels().any(is_array_for_one) {
            return Ok(());
        }
        let wgsl = array_elements(ty).last().map_or(ty.size, |(_, stride)| stride);
        Err(Mismatch::Stride { rust: size, wgsl })
    }

    /// The scalars are of the right type. Each Rust array around them must divide, or be a multiple of,
    /// each of WGSL's strides, and must leave room for WGSL's padding.
    fn check_scalars(self, ty: &Type, bytes: u64) -> Result<(), Mismatch> {
        let arrays = self.levels().filter(|level| level.name.starts_with('['));
        for Self { size: rust, .. } in arrays {
            let divides = |wgsl: u64| rust == wgsl || rust.max(wgsl).is_multiple_of(rust.min(wgsl));
            let mut strides = array_elements(ty).map(|(_, stride)| stride);
            if let Some(wgsl) = strides.find(|&stride| !divides(stride)) {
                return Err(Mismatch::Stride { rust, wgsl });
            }
            if ty.has_padding && !rust.is_multiple_of(ty.alignment) {
                let wgsl = array_elements(ty).last().map_or(ty.size, |(_, stride)| stride);
                return Err(Mismatch::Stride { rust, wgsl });
            }
        }
        match ty.runtime_array() {
            Some(array) if ty.has_padding && bytes > array.offset => {
                let is_whole = (bytes - array.offset).is_multiple_of(array.stride);
                is_whole.then_some(()).ok_or(Mismatch::PartialElement { stride: array.stride })
            }
            _ => Ok(()),
        }
    }
}

fn is_scalar_or_vector(ty: &Type) -> bool {
    match &ty.parts {
        Parts::Scalar(_) => true,
        Parts::Elements { .. } => ty.name.starts_with("vec"),
        Parts::Members(_) => false,
    }
}

/// Whether `ty` is a `u32`, or arrays of single `u32`s.
fn is_words(ty: &Type) -> bool {
    let innermost = array_elements(ty).last().map_or(ty, |(element, _)| element);
    matches!(innermost.parts, Parts::Scalar(Scalar::U32))
}

/// The element type and stride of each array or matrix in `ty`, from the outermost inwards, until a
/// scalar, a vector or a struct. A struct that ends in a runtime-sized array stands for that array.
fn array_elements(ty: &Type) -> impl Iterator<Item = (&Type, u64)> {
    fn element_of(ty: &Type) -> Option<(&Type, u64)> {
        match &ty.parts {
            Parts::Elements { ty: element, stride, .. } if !is_scalar_or_vector(ty) => {
                Some((element, *stride))
            }
            Parts::Members(members) if ty.runtime_array().is_some() => {
                element_of(&members.last()?.ty)
            }
            _ => None,
        }
    }
    iter::successors(element_of(ty), |(element, _)| element_of(element))
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar => f.write_str("their scalars differ"),
            Self::MixedScalars => {
                f.write_str("the first has scalars of several types, and needs a struct")
            }
            Self::Stride { rust, wgsl } => {
                write!(f, "an element takes {wgsl} bytes in WGSL, and {rust} in Rust")
            }
            Self::PartialElement { stride } => {
                write!(
                    f,
                    "an element takes {stride} bytes with its padding, and the last is cut short"
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};

    use super::*;

    /// The conformance suite has the other types. These are `Pod` only if a program asks `half` for that.
    #[test]
    fn halves_fit_halves_and_packed_words_only() {
        let scalar = |scalar: Scalar| {
            Type::new(scalar.to_string(), scalar.size(), scalar.size(), Parts::Scalar(scalar))
        };
        let [half, word, float] = [Scalar::F16, Scalar::U32, Scalar::F32].map(scalar);
        for (element, ty, outcome) in [
            (Element::of::<f16>(), &half, Ok(())),
            (Element::of::<[[f16; 2]; 3]>(), &half, Ok(())),
            (Element::of::<[f16; 2]>(), &word, Ok(())),
            (Element::of::<f16>(), &word, Err(Mismatch::Scalar)),
            (Element::of::<[f16; 2]>(), &float, Err(Mismatch::Scalar)),
            (Element::of::<bf16>(), &half, Err(Mismatch::Scalar)),
            (Element::of::<u16>(), &half, Err(Mismatch::Scalar)),
            (Element::of::<f32>(), &half, Err(Mismatch::Scalar)),
        ] {
            assert_eq!(element.check(ty, 48), outcome, "{element} for {}", ty.name);
        }
    }
}
