//! Ranges of 32-bit integers and of conditions, from which `simplify` proves bounds checks needless.
//! A range is over the value's bits as an unsigned number, so a negative `I32` is a large one.

use crate::ir::{Binary, Ty, Value};

/// The numbers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub(super) low: u32,
    pub(super) high: u32,
}

/// Whether values of this type have ranges.
pub(super) fn is_tracked(ty: Ty) -> bool {
    matches!(ty, Ty::Bool | Ty::U32 | Ty::I32)
}

impl Range {
    pub(super) const ALL: Self = Self::up_to(u32::MAX);
    /// The `I32` that are not negative.
    pub(super) const NOT_NEGATIVE: Self = Self::up_to(i32::MAX as u32);

    pub(super) const fn up_to(high: u32) -> Self {
        Self { low: 0, high }
    }

    pub(super) const fn only(number: u32) -> Self {
        Self { low: number, high: number }
    }

    /// The range that a value has by its type, or by being a constant.
    pub(super) fn of(value: Value) -> Self {
        match value {
            Value::Constant(ty, bits) if is_tracked(ty) => Self::only(bits as u32),
            Value::Computed(Ty::Bool, _) => Self::up_to(1),
            _ => Self::ALL,
        }
    }

    /// The range of the low 32 bits of the numbers from `low` to `high`.
    fn wrapped(low: i128, high: i128) -> Self {
        if low >> 32 == high >> 32 {
            Self { low: low as u32, high: high as u32 }
        } else {
            Self::ALL
        }
    }

    pub(super) fn single(self) -> Option<u32> {
        (self.low == self.high).then_some(self.low)
    }

    /// Whether signed and unsigned operations agree on these values of the type.
    pub(super) fn is_unsigned(self, ty: Ty) -> bool {
        !ty.is_signed() || self.high <= Self::NOT_NEGATIVE.high
    }

    /// The numbers in both, if there are any.
    pub(super) fn intersection(self, other: Self) -> Option<Self> {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (low <= high).then_some(Self { low, high })
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The smallest number of the form 2ⁿ - 1 that has the bits of all these.
    pub(super) fn mask(self) -> u32 {
        u32::MAX.checked_shr(self.high.leading_zeros()).unwrap_or(0)
    }

    /// The range of an operation's result, where the left operand is a `ty`.
    pub(super) fn binary(op: Binary, ty: Ty, left: Self, right: Self) -> Self {
        let [[a, b], [c, d]] = [left, right].map(|range| [range.low, range.high].map(i128::from));
        let is_unsigned = left.is_unsigned(ty) && right.is_unsigned(ty);
        let decided =
            |is_true: bool, is_false: bool| Self { low: is_true.into(), high: (!is_false).into() };
        match op {
            Binary::Add => Self::wrapped(a + c, b + d),
            Binary::Sub => Self::wrapped(a - d, b - c),
            Binary::Mul => Self::wrapped(a * c, b * d),
            Binary::Shl => Self::wrapped(a << c.min(31), b << d.min(31)),
            Binary::And => Self::up_to(left.high.min(right.high)),
            Binary::Or => Self { low: left.low.max(right.low), high: left.mask() | right.mask() },
            Binary::Xor => Self::up_to(left.mask() | right.mask()),
            Binary::Eq => decided(a == d && b == c, b < c || d < a),
            Binary::Lt if is_unsigned => decided(b < c, d <= a),
            Binary::Lt | Binary::Le => Self::up_to(1),
            Binary::Shr if left.is_unsigned(ty) => Self::wrapped(a >> d.min(31), b >> c.min(31)),
            Binary::Div if is_unsigned => Self::wrapped(a / d.max(1), b / c.max(1)),
            Binary::Rem if is_unsigned => Self::wrapped(0, b.min((d - 1).max(0))),
            Binary::Min if is_unsigned => Self::wrapped(a.min(c), b.min(d)),
            Binary::Max if is_unsigned => Self::wrapped(a.max(c), b.max(d)),
            Binary::Max if left.is_unsigned(ty) || right.is_unsigned(ty) => Self::NOT_NEGATIVE,
            _ => Self::ALL,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::fold;
    use super::*;

    /// A range and a number in it. Most are near zero or near where a type wraps.
    fn member() -> impl Strategy<Value = (Range, u32)> {
        let near = (0..4_u32, -40..40).prop_map(|(at, by)| (at << 30).wrapping_add_signed(by));
        prop::array::uniform3(prop_oneof![3 => near, 2 => 0..40_u32, 1 => any::<u32>()]).prop_map(
            |mut numbers| {
                numbers.sort_unstable();
                (Range { low: numbers[0], high: numbers[2] }, numbers[1])
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, ..ProptestConfig::default() })]
        #[test]
        fn a_result_is_within_its_range((left, a) in member(), (right, b) in member()) {
            use Binary::*;
            for op in [Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max, Eq, Lt] {
                for ty in [Ty::U32, Ty::I32] {
                    if matches!(op, Shl | Shr) && b > 31 {
                        continue;
                    }
                    let [a, b] = [a, b].map(|bits| Value::Constant(ty, bits.into()));
                    let Some(result) = fold::binary(op, ty, a, b) else { continue };
                    let range = Range::binary(op, ty, left, right);
                    let is_within = range.intersection(Range::of(result)).is_some();
                    prop_assert!(is_within, "{op:?} {a}, {b} is {result}, not in {range:?}");
                }
            }
        }
    }
}
