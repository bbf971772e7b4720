//! Values with Rust's operators, so that the formulas of lowering and of the passes that expand
//! operations read as arithmetic. Each operator appends a statement to the term's builder.

use std::ops;

use super::{Binary, Builder, Op, Ty, Unary, Value};

/// A value whose operators append statements to its builder. A Rust number as the other operand
/// takes this value's type.
#[derive(Clone, Copy)]
pub(crate) struct Term<'a> {
    pub(crate) builder: &'a Builder,
    pub(crate) value: Value,
}

pub(crate) trait Operand: Copy {
    fn value(self, ty: Ty) -> Value;
}

impl Operand for Term<'_> {
    fn value(self, _: Ty) -> Value {
        self.value
    }
}

impl Operand for Value {
    fn value(self, _: Ty) -> Value {
        self
    }
}

impl Operand for f64 {
    fn value(self, ty: Ty) -> Value {
        Value::number(ty, self)
    }
}

impl Operand for u32 {
    fn value(self, ty: Ty) -> Value {
        Value::number(ty, self.into())
    }
}

impl<'a> Term<'a> {
    pub(crate) fn ty(self) -> Ty {
        self.value.ty()
    }

    /// A constant of this term's type.
    pub(crate) fn constant(self, number: impl Operand) -> Self {
        self.builder.number(self.ty(), number)
    }

    /// The constant of this term's type that has these bits.
    pub(crate) fn with_bits(self, bits: u64) -> Self {
        self.builder.term(Value::Constant(self.ty(), bits & self.ty().ones()))
    }

    pub(crate) fn unary(self, op: Unary) -> Self {
        let ty = match op {
            Unary::ToHalf => Ty::U32,
            Unary::FromHalf => Ty::F32,
            _ => self.ty(),
        };
        self.builder.emit(ty, Op::Unary(op, self.value))
    }

    pub(crate) fn binary(self, op: Binary, other: impl Operand) -> Self {
        let ty =
            if matches!(op, Binary::Eq | Binary::Lt | Binary::Le) { Ty::Bool } else { self.ty() };
        let right = if matches!(op, Binary::Shl | Binary::Shr) { Ty::U32 } else { self.ty() };
        self.builder.emit(ty, Op::Binary(op, self.value, other.value(right)))
    }

    pub(crate) fn bitcast(self, ty: Ty) -> Self {
        if ty == self.ty() {
            self
        } else {
            self.builder.emit(ty, Op::Unary(Unary::Bitcast, self.value))
        }
    }

    /// Converts the value to `ty`. A float that is converted to an integer must be in that type's
    /// range.
    pub(crate) fn convert(self, ty: Ty) -> Self {
        match (self.ty(), ty) {
            (from, to) if from == to => self,
            (Ty::Bool, _) => self.select(self.builder.number(ty, 1), 0),
            (_, Ty::Bool) => !self.eq(0),
            (Ty::F16, other) | (other, Ty::F16) if other != Ty::F32 => {
                self.convert(Ty::F32).convert(ty)
            }
            (from, to) if from.bits() == to.bits() && from.is_float() == to.is_float() => {
                self.bitcast(ty)
            }
            _ => self.builder.emit(ty, Op::Unary(Unary::Convert, self.value)),
        }
    }

    /// The number as an `F32` if it is an `F16`, for which few operations exist.
    pub(crate) fn without_half(self) -> Self {
        if self.ty() == Ty::F16 { self.convert(Ty::F32) } else { self }
    }

    /// `self * factor + addend`, with one rounding.
    pub(crate) fn fma(self, factor: impl Operand, addend: impl Operand) -> Self {
        let ty = self.ty();
        self.builder.emit(ty, Op::Fma(self.value, factor.value(ty), addend.value(ty)))
    }

    /// A vector's component.
    pub(crate) fn extract(self, index: u32) -> Self {
        let ty = self.ty().components().map_or(self.ty(), |(ty, _)| ty);
        self.builder.emit(ty, Op::Extract(self.value, index))
    }

    /// Reads this scalar from another lane of the subgroup, which must exist.
    pub(crate) fn shuffle(self, lane: Self) -> Self {
        let word = |bits: Self| {
            self.builder.emit(Ty::U32, Op::Shuffle(bits.convert(Ty::U32).value, lane.value))
        };
        match self.ty() {
            Ty::Bool => word(self).convert(Ty::Bool),
            Ty::F16 => self.builder.construct(&[self, self]).shuffle(lane).extract(0),
            ty if ty.is_wide() => {
                let bits = self.bitcast(Ty::U64);
                let [low, high] = [bits, bits >> 32].map(|half| word(half).convert(Ty::U64));
                (low | (high << 32)).bitcast(ty)
            }
            ty => word(self.bitcast(Ty::U32)).bitcast(ty),
        }
    }

    pub(crate) fn select(self, then: Self, otherwise: impl Operand) -> Self {
        let otherwise = then.constant(otherwise);
        if then.ty() == Ty::Bool {
            return (self & then) | (!self & otherwise);
        }
        self.builder.emit(then.ty(), Op::Select(self.value, then.value, otherwise.value))
    }

    pub(crate) fn eq(self, other: impl Operand) -> Self {
        if self.ty() == Ty::Bool { !(self ^ other) } else { self.binary(Binary::Eq, other) }
    }

    pub(crate) fn lt(self, other: impl Operand) -> Self {
        self.binary(Binary::Lt, other)
    }

    pub(crate) fn gt(self, other: impl Operand) -> Self {
        self.constant(other).lt(self)
    }

    pub(crate) fn le(self, other: impl Operand) -> Self {
        if self.ty().is_float() { self.binary(Binary::Le, other) } else { !self.gt(other) }
    }

    pub(crate) fn min(self, other: impl Operand) -> Self {
        self.binary(Binary::Min, other)
    }

    pub(crate) fn max(self, other: impl Operand) -> Self {
        self.binary(Binary::Max, other)
    }

    pub(crate) fn clamp(self, low: impl Operand, high: impl Operand) -> Self {
        self.max(low).min(high)
    }

    pub(crate) fn abs(self) -> Self {
        match self.ty() {
            ty if ty.is_float() => self.unary(Unary::Abs),
            ty if ty.is_signed() => self.max(-self),
            _ => self,
        }
    }

    /// The number of fraction bits of this float's type, and the bias of its exponent.
    fn format(self) -> (u32, u32) {
        if self.ty().is_wide() { (52, 1023) } else { (23, 127) }
    }

    /// Multiplies an `F32` or `F64` by two to the power of an `I32`.
    pub(crate) fn ldexp(self, exponent: Self) -> Self {
        let (fraction, bias) = self.format();
        let reach = f64::from(3 * (bias - 1));
        // Three factors that are normal floats can scale the smallest float to the largest, and
        // back.
        let all = exponent.clamp(-reach, reach);
        let third = (all * 21845) >> 16;
        let half = (all - third) >> 1;
        [third, half, all - third - half].into_iter().fold(self, |product, part| {
            let biased = (part + bias).bitcast(Ty::U32).convert(self.ty().unsigned());
            product * (biased << fraction).bitcast(self.ty())
        })
    }

    /// Splits a finite `F32` or `F64` into a fraction whose magnitude is in [0.5, 1), and an `I32` exponent.
    pub(crate) fn frexp(self) -> (Self, Self) {
        let (fraction, bias) = self.format();
        let tiny = self.abs().lt(2_f64.powi(1 - bias as i32));
        let bits = tiny.select(self * 2_f64.powi(64), self).bitcast(self.ty().unsigned());
        let field = bits.with_bits(u64::from(2 * bias + 1) << fraction);
        let half = bits.with_bits(u64::from(bias - 1) << fraction);
        let biased = ((bits & field) >> fraction).convert(Ty::I32);
        let exponent = biased - tiny.select(biased.constant(bias + 63), bias - 1);
        let zero = self.eq(0);
        (
            zero.select(self, ((bits & !field) | half).bitcast(self.ty())),
            (!zero).select(exponent, 0),
        )
    }

    /// Evaluates the polynomial with these coefficients, of which the constant term is the first.
    pub(crate) fn polynomial(self, coefficients: &[f64]) -> Self {
        let terms = coefficients.iter().rev().map(|&coefficient| self.constant(coefficient));
        terms.reduce(|sum, coefficient| sum * self + coefficient).unwrap_or(self)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<T: Operand> ops::$name<T> for Term<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem, BitAnd bitand And, BitOr bitor Or,
    BitXor bitxor Xor, Shl shl Shl, Shr shr Shr
);

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { self.unary(Unary::Negate) } else { self.constant(0) - self }
    }
}
