//! The types of random programs, with WGSL's layout. A value of any type is the list of its scalars, each a whole
//! number: floats hold only small whole numbers, so that no result depends on rounding.

use std::fmt;
use std::rc::Rc;

use fastrand::Rng;
use half::f16;

pub(super) type Value = Vec<i128>;

/// Every float is below this in size, so a sum of four products is exact even in `f16`.
pub(super) const FLOAT_BOUND: i128 = 23;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scalar {
    Bool,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

impl Scalar {
    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub(super) fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    pub(super) fn is_unsigned(self) -> bool {
        matches!(self, Self::U32 | Self::U64)
    }

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::F16 => 2,
            Self::Bool | Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// The value of this type that an operation with this exact result gives.
    pub(super) fn wrap(self, number: i128) -> i128 {
        match self {
            Self::Bool => (number != 0).into(),
            Self::I32 => (number as i32).into(),
            Self::U32 => (number as u32).into(),
            Self::I64 => (number as i64).into(),
            Self::U64 => (number as u64).into(),
            Self::F16 | Self::F32 | Self::F64 => number % FLOAT_BOUND,
        }
    }

    /// Likewise, but a float keeps its exact value, as the sum in an atomic does.
    pub(super) fn wrap_integer(self, number: i128) -> i128 {
        if self.is_float() { number } else { self.wrap(number) }
    }

    /// Any value, of any magnitude.
    pub(super) fn any(self, random: &mut Rng) -> i128 {
        self.wrap((random.i64(..) >> random.u32(..64)).into())
    }

    pub(super) fn encode(self, number: i128) -> Vec<u8> {
        match self {
            Self::F16 => f16::from_f32(number as f32).to_le_bytes().into(),
            Self::F32 => (number as f32).to_le_bytes().into(),
            Self::F64 => (number as f64).to_le_bytes().into(),
            _ => number.to_le_bytes()[..self.bytes()].into(),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Type {
    Scalar(Scalar),
    Vector(usize, Scalar),
    /// The columns, then the rows.
    Matrix(usize, usize, Scalar),
    Array(usize, Rc<Type>),
    /// The number in its name, and its members, which are called `m0`, `m1` and so on.
    Struct(usize, Rc<[Type]>),
}

pub(super) const U32: Type = Type::Scalar(Scalar::U32);

impl Type {
    /// The scalar itself for a width of 1, and otherwise a vector.
    pub(super) fn of(width: usize, scalar: Scalar) -> Self {
        if width == 1 { Self::Scalar(scalar) } else { Self::Vector(width, scalar) }
    }

    pub(super) fn array(self, length: usize) -> Self {
        Self::Array(length, self.into())
    }

    /// The width and the scalar, if this is a scalar or a vector.
    pub(super) fn shape(&self) -> Option<(usize, Scalar)> {
        match *self {
            Self::Scalar(scalar) => Some((1, scalar)),
            Self::Vector(width, scalar) => Some((width, scalar)),
            _ => None,
        }
    }

    /// The components, columns, elements or members.
    pub(super) fn parts(&self) -> Vec<Self> {
        match self {
            Self::Scalar(_) => Vec::new(),
            &Self::Vector(width, scalar) => vec![Self::Scalar(scalar); width],
            &Self::Matrix(columns, rows, scalar) => vec![Self::Vector(rows, scalar); columns],
            Self::Array(length, element) => vec![Self::clone(element); *length],
            Self::Struct(_, members) => members.to_vec(),
        }
    }

    pub(super) fn contains(&self, wanted: &dyn Fn(&Self) -> bool) -> bool {
        wanted(self) || self.parts().iter().any(|part| part.contains(wanted))
    }

    /// The number of scalars.
    pub(super) fn count(&self) -> usize {
        self.parts().iter().map(Self::count).sum::<usize>().max(1)
    }

    fn alignment(&self) -> usize {
        match self.shape() {
            Some((width, scalar)) => width.next_power_of_two() * scalar.bytes(),
            None => self.parts().iter().map(Self::alignment).fold(1, usize::max),
        }
    }

    /// Appends the offset and the type of each scalar of a value at `start`, and returns where the value ends.
    fn lay_out(&self, start: usize, scalars: &mut Vec<(usize, Scalar)>) -> usize {
        let start = start.next_multiple_of(self.alignment());
        if let &Self::Scalar(scalar) = self {
            scalars.push((start, scalar));
            return start + scalar.bytes();
        }
        let end = self.parts().iter().fold(start, |end, part| part.lay_out(end, scalars));
        if self.shape().is_some() { end } else { end.next_multiple_of(self.alignment()) }
    }

    /// The size in bytes, and the offset and the type of each scalar.
    pub(super) fn layout(&self) -> (usize, Vec<(usize, Scalar)>) {
        let mut scalars = Vec::new();
        (self.lay_out(0, &mut scalars), scalars)
    }

    pub(super) fn any(&self, random: &mut Rng) -> Value {
        self.layout().1.iter().map(|(_, scalar)| scalar.any(random)).collect()
    }

    /// The bytes of a value, with a pattern in its padding.
    pub(super) fn encode(&self, value: &[i128]) -> Vec<u8> {
        let (size, scalars) = self.layout();
        let mut bytes = vec![0xee; size];
        for (&(offset, scalar), &number) in scalars.iter().zip(value) {
            bytes[offset..][..scalar.bytes()].copy_from_slice(&scalar.encode(number));
        }
        bytes
    }

    /// A constant expression with this value.
    pub(super) fn literal(&self, mut value: &[i128]) -> String {
        if let Self::Scalar(_) = self {
            // The lowest 64-bit number has no literal, and the highest are beyond an abstract integer.
            return match value[0] {
                high if high > i64::MAX.into() => format!("{high}lu"),
                number => format!("{self}({number})"),
            };
        }
        let parts = self.parts().into_iter().map(|part| {
            let own;
            (own, value) = value.split_at(part.count());
            part.literal(own)
        });
        format!("{self}({})", parts.collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Vector(width, scalar) => write!(f, "vec{width}<{scalar}>"),
            Self::Matrix(columns, rows, scalar) => write!(f, "mat{columns}x{rows}<{scalar}>"),
            Self::Array(length, element) => write!(f, "array<{element}, {length}>"),
            Self::Struct(number, _) => write!(f, "S{number}"),
        }
    }
}
