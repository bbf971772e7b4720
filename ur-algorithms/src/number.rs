//! The element types that algorithms compute with, and what a kernel's source must know of each.

use std::any::TypeId;
use std::fmt;

use half::f16;
use ur_core::Pod;

/// A type that algorithms compute with: `u32`, `i32`, `f32` and, where the device has them, `f16`, `u64`, `i64`
/// and `f64`.
///
/// ```
/// fn zero<T: ur_algorithms::Number>() -> T::Wide {
///     ur_core::Zeroable::zeroed()
/// }
/// assert_eq!(zero::<ur_algorithms::f16>(), 0.0_f32);
/// ```
pub trait Number: Sealed {
    /// The type of its sums and other results: `f32` for `f16`, and otherwise itself.
    type Wide: Number<Wide = Self::Wide>;
}

/// Other crates cannot name this, and so cannot implement [`Number`].
pub trait Sealed: Pod {
    const TYPE: NumberType;
    const ONE: Self;

    fn value(self) -> Value;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberType {
    name: &'static str,
    pub(crate) bytes: usize,
    pub(crate) class: Class,
    /// The WGSL extension that it needs.
    pub(crate) directive: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Unsigned,
    Signed,
    Float,
}

/// A number of any of the types, exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Integer(i128),
    Float(f64),
}

macro_rules! numbers {
    ($($ty:ident => $wide:ty, $class:ident, $value:ident, $one:expr, $directive:expr;)+) => {
        $(
            impl Number for $ty {
                type Wide = $wide;
            }

            impl Sealed for $ty {
                const TYPE: NumberType = NumberType {
                    name: stringify!($ty),
                    bytes: size_of::<$ty>(),
                    class: Class::$class,
                    directive: $directive,
                };
                const ONE: Self = $one;

                fn value(self) -> Value {
                    Value::$value(self.into())
                }
            }
        )+

        impl NumberType {
            /// The type of `T`, if that is a number.
            pub(crate) fn of<T: Pod>() -> Option<Self> {
                let all = [$((TypeId::of::<$ty>(), $ty::TYPE)),+];
                all.into_iter().find_map(|(id, ty)| (id == TypeId::of::<T>()).then_some(ty))
            }
        }
    };
}

numbers! {
    u32 => u32, Unsigned, Integer, 1, None;
    i32 => i32, Signed, Integer, 1, None;
    u64 => u64, Unsigned, Integer, 1, None;
    i64 => i64, Signed, Integer, 1, None;
    f16 => f32, Float, Float, f16::ONE, Some("f16");
    f32 => f32, Float, Float, 1.0, None;
    f64 => f64, Float, Float, 1.0, Some("wgpu_f64");
}

impl NumberType {
    /// The least and the greatest value, which for floats are infinite.
    pub(crate) fn bounds(self) -> [Value; 2] {
        let count = 1_i128 << (8 * self.bytes);
        match self.class {
            Class::Unsigned => [0, count - 1].map(Value::Integer),
            Class::Signed => [-count / 2, count / 2 - 1].map(Value::Integer),
            Class::Float => [f64::NEG_INFINITY, f64::INFINITY].map(Value::Float),
        }
    }

    /// The low and the high word of a value of this type, which is a wide one.
    pub(crate) fn words(self, value: Value) -> [u32; 2] {
        let bits = match value {
            Value::Integer(integer) => integer as u64,
            Value::Float(float) if self.bytes == 8 => float.to_bits(),
            Value::Float(float) => (float as f32).to_bits().into(),
        };
        [bits as u32, (bits >> 32) as u32]
    }
}

impl fmt::Display for NumberType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
