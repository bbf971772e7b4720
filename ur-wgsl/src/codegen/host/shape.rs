//! What is known, when a kernel is compiled, of how a value differs between the lanes of a batch.
//! `uniformity` finds each value's shape with these rules. A result is affine only if the operation,
//! applied to the operands' first lanes, gives its first lane.

use std::array;

use super::MAX_LANES;
use crate::ir::{Binary, Ty};

/// The items that agree on a value, or on the path through the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    #[default]
    Group,
    Batch,
    Item,
}

/// What each lane's value exceeds the first lane's by, with wrapping. Unused lanes have 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Offsets(pub(super) [u32; MAX_LANES as usize]);

impl Offsets {
    /// Each lane's index times `step`.
    pub(super) fn steps(lanes: u32, step: u32) -> Self {
        Self(array::from_fn(|lane| if (lane as u32) < lanes { lane as u32 * step } else { 0 }))
    }

    pub(super) fn are_zero(self) -> bool {
        self == Self::default()
    }

    fn map(self, each: impl Fn(u32) -> u32) -> Self {
        Self(self.0.map(each))
    }

    fn zip(self, other: Self, each: impl Fn(u32, u32) -> u32) -> Self {
        Self(array::from_fn(|lane| each(self.0[lane], other.0[lane])))
    }

    /// The number of low bits that the offsets have.
    fn width(self) -> u32 {
        u32::BITS - self.0.iter().fold(0, |all, offset| all | offset).leading_zeros()
    }

    /// The least offset as a signed number, and the distance from it to the greatest.
    pub(super) fn range(self) -> (i32, u32) {
        let signed = self.0.map(u32::cast_signed);
        let (least, most) = signed.iter().fold((0, 0), |(a, b), &lane| (lane.min(a), lane.max(b)));
        (least, most.abs_diff(least))
    }
}

/// A value that is one scalar, plus a constant in each lane. Only a 32-bit integer has offsets that
/// are not zero, and a value with none is uniform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Affine {
    /// The items that agree on the scalar: `Group` or `Batch`.
    pub(super) level: Level,
    /// How many low bits of the scalar are known to be zero.
    pub(super) zeros: u32,
    pub(super) offsets: Offsets,
}

impl Affine {
    /// Whether the offsets lie within the scalar's zero bits, so that adding them carries nothing.
    pub(super) fn is_aligned(self) -> bool {
        self.offsets.width() <= self.zeros
    }
}

/// A shape holds for the active lanes. An inactive lane may have any value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Affine(Affine),
    Varying,
}

impl Shape {
    pub(super) fn uniform(level: Level) -> Self {
        Self::Affine(Affine { level, zeros: 0, offsets: Offsets::default() })
    }

    pub(super) fn constant(bits: u64) -> Self {
        let zeros = (bits as u32).trailing_zeros();
        Self::Affine(Affine { level: Level::Group, zeros, offsets: Offsets::default() })
    }

    pub(super) fn level(self) -> Level {
        match self {
            Self::Affine(affine) if affine.offsets.are_zero() => affine.level,
            _ => Level::Item,
        }
    }

    /// The shape of a value that is either of two, by a choice that is made at `level`.
    pub(super) fn join(self, other: Self, level: Level) -> Self {
        match (self, other) {
            (Self::Affine(a), Self::Affine(b)) if a.offsets == b.offsets && level < Level::Item => {
                let level = level.max(a.level).max(b.level);
                Self::Affine(Affine { level, zeros: a.zeros.min(b.zeros), ..a })
            }
            _ => Self::Varying,
        }
    }

    /// The shape of an operation on 32-bit integers of type `ty`, if a rule knows more of it than
    /// that it is uniform when its operands are. Each operand comes with its bits, if it is a constant.
    pub(super) fn binary(op: Binary, ty: Ty, operands: [(Self, Option<u32>); 2]) -> Option<Self> {
        use Binary::{Add, And, Div, Lt, Mul, Shl, Shr, Sub};
        let [(Self::Affine(a), left), (Self::Affine(b), right)] = operands else { return None };
        let (offsets, zeros) = match (op, left, right) {
            (Mul | And, Some(_), None) => return Self::binary(op, ty, [operands[1], operands[0]]),
            (Add, ..) => (a.offsets.zip(b.offsets, u32::wrapping_add), a.zeros.min(b.zeros)),
            (Sub, ..) => (a.offsets.zip(b.offsets, u32::wrapping_sub), a.zeros.min(b.zeros)),
            _ if !b.offsets.are_zero() => return None,
            (Mul, _, Some(factor)) => {
                (a.offsets.map(|offset| offset.wrapping_mul(factor)), a.zeros + b.zeros)
            }
            (Mul, ..) if a.offsets.are_zero() => (a.offsets, a.zeros + b.zeros),
            (Shl, _, Some(amount)) => (a.offsets.map(|offset| offset << amount), a.zeros + amount),
            _ if !a.is_aligned() || a.offsets.width() == u32::BITS => return None,
            (And, _, Some(mask)) => {
                let kept = u64::from(mask) >> a.zeros << a.zeros;
                (a.offsets.map(|offset| offset & mask), (kept as u32).trailing_zeros())
            }
            (Shr, _, Some(amount)) => {
                (a.offsets.map(|offset| offset >> amount), a.zeros.saturating_sub(amount))
            }
            // No multiple of the right operand lies between two lanes.
            (Lt, ..) if a.offsets.width() <= b.zeros => (Offsets::default(), 0),
            (Div, ..) if a.offsets.width() <= b.zeros && ty == Ty::U32 => (Offsets::default(), 0),
            _ => return None,
        };
        let (level, zeros) = (a.level.max(b.level), zeros.min(u32::BITS));
        Some(Self::Affine(Affine { level, zeros, offsets }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(op: Binary, ty: Ty, a: u32, b: u32) -> u32 {
        match (op, ty.is_signed()) {
            (Binary::Add, _) => a.wrapping_add(b),
            (Binary::Sub, _) => a.wrapping_sub(b),
            (Binary::Mul, _) => a.wrapping_mul(b),
            (Binary::And, _) => a & b,
            (Binary::Shl, _) => a << b,
            (Binary::Shr, false) => a >> b,
            (Binary::Shr, true) => (a.cast_signed() >> b).cast_unsigned(),
            (Binary::Lt, false) => u32::from(a < b),
            (Binary::Lt, true) => u32::from(a.cast_signed() < b.cast_signed()),
            (_, false) => a / b,
            (_, true) => a.cast_signed().wrapping_div(b.cast_signed()).cast_unsigned(),
        }
    }

    /// Checks one operation, and returns whether a rule applies to it.
    fn check(op: Binary, ty: Ty, (first, step): (u32, u32), right: u32, is_constant: bool) -> bool {
        let offsets = Offsets::steps(16, 1).map(|lane| lane.wrapping_mul(step));
        let left = Affine { level: Level::Batch, zeros: first.trailing_zeros(), offsets };
        let operands = [
            (Shape::Affine(left), None),
            (Shape::constant(right.into()), is_constant.then_some(right)),
        ];
        let Some(Shape::Affine(result)) = Shape::binary(op, ty, operands) else { return false };
        let scalar = apply(op, ty, first, right);
        let expected = offsets.map(|offset| apply(op, ty, first.wrapping_add(offset), right));
        let found = result.offsets.map(|offset| scalar.wrapping_add(offset));
        assert!(
            found == expected && scalar.trailing_zeros() >= result.zeros,
            "{op:?} of {ty:?}: {first} in steps of {step}, and {right}, give {result:?}"
        );
        true
    }

    #[test]
    fn an_affine_result_holds_in_every_lane() {
        use Binary::*;
        let numbers = [0, 1, 3, 4, 8, 15, 16, 24, 31, 48, 64, 96, 1 << 31, !0 >> 1, !63, !15, !0];
        let lefts = numbers.map(|first| [0, 1, 2, 3, 1 << 28, !0].map(|step| (first, step)));
        for op in [Add, Sub, Mul, And, Shl, Shr, Lt, Div] {
            let is_defined = |&right: &u32| match op {
                Shl | Shr => right < 32,
                _ => op != Div || right > 0,
            };
            let mut applied = 0;
            for &left in lefts.as_flattened() {
                for right in numbers.into_iter().filter(is_defined) {
                    for (ty, is_constant) in [(Ty::U32, true), (Ty::U32, false), (Ty::I32, true)] {
                        applied +=
                            usize::from(check(op, ty, left, right, is_constant) && left.1 > 0);
                    }
                }
            }
            assert!(applied > 0, "no rule keeps {op:?} affine");
        }
    }
}
