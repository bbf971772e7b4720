//! A builder that appends IR statements through Rust's operators, so that formulas read as
//! arithmetic. Lowering and the passes that expand operations use it. Nothing is appended to a list
//! after a `Break`.

use std::cell::{Cell, RefCell};
use std::ops;

use naga::Span;

use super::{
    Binary, Counts, Input, Label, Op, Stmt, StmtKind, Ty, Unary, Value, Var, ends_in_break,
};

/// Appends statements to the innermost open list.
#[derive(Default)]
pub(crate) struct Builder {
    list: RefCell<Vec<Stmt>>,
    counts: RefCell<Counts>,
    written: Cell<usize>,
    /// The span that new statements get.
    span: Cell<Span>,
}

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

impl Builder {
    /// A builder whose new ids follow those that a kernel has used.
    pub(crate) fn after(counts: Counts) -> Self {
        Self { counts: counts.into(), ..Self::default() }
    }

    pub(crate) fn counts(&self) -> Counts {
        *self.counts.borrow()
    }

    /// The number of statements appended so far.
    pub(crate) fn written(&self) -> usize {
        self.written.get()
    }

    /// Gives the statements that `body` makes this span. If it is undefined, the enclosing one stays.
    pub(crate) fn at<T>(&self, span: Span, body: impl FnOnce() -> T) -> T {
        let outer = self.span.get();
        self.span.set(if span.is_defined() { span } else { outer });
        let result = body();
        self.span.set(outer);
        result
    }

    /// Makes a statement with the current span, and does not append it.
    pub(crate) fn statement(&self, kind: StmtKind) -> Stmt {
        Stmt { kind, span: self.span.get() }
    }

    pub(crate) fn push(&self, kind: StmtKind) {
        self.append(self.statement(kind));
    }

    /// Appends a statement that has its span already.
    pub(crate) fn append(&self, statement: Stmt) {
        self.written.set(self.written() + 1);
        let mut list = self.list.borrow_mut();
        if !ends_in_break(&list) {
            list.push(statement);
        }
    }

    pub(crate) fn term(&self, value: Value) -> Term<'_> {
        Term { builder: self, value }
    }

    pub(crate) fn number(&self, ty: Ty, number: impl Operand) -> Term<'_> {
        self.term(number.value(ty))
    }

    pub(crate) fn emit(&self, ty: Ty, op: Op) -> Term<'_> {
        let value = self.counts.borrow_mut().value(ty);
        self.push(StmtKind::Let(value, op));
        self.term(value)
    }

    pub(crate) fn input(&self, input: Input) -> Term<'_> {
        self.emit(Ty::U32, Op::Input(input))
    }

    /// The item's linear index in a workgroup of this size.
    pub(crate) fn item_index(&self, [across, down, _]: [u32; 3]) -> Term<'_> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.input(Input::Item(axis)));
        x + (y + z * down) * across
    }

    pub(crate) fn label(&self) -> Label {
        self.counts.borrow_mut().label()
    }

    /// Declares a variable with the initial value `first`.
    pub(crate) fn var(&self, first: Term<'_>) -> Var {
        let var = self.counts.borrow_mut().var(first.ty());
        self.set(var, first);
        var
    }

    pub(crate) fn get(&self, var: Var) -> Term<'_> {
        self.emit(var.ty, Op::Get(var))
    }

    pub(crate) fn set(&self, var: Var, term: Term<'_>) {
        self.push(StmtKind::Set(var, term.value));
    }

    /// Collects the statements that `body` appends into a list of their own.
    pub(crate) fn list<T>(&self, body: impl FnOnce() -> T) -> (Vec<Stmt>, T) {
        let outer = self.list.take();
        let result = body();
        (self.list.replace(outer), result)
    }

    pub(crate) fn break_if(&self, condition: Term<'_>, label: Label) {
        self.push(StmtKind::If(
            condition.value,
            vec![self.statement(StmtKind::Break(label))],
            Vec::new(),
        ));
    }

    /// Appends a loop that runs `body` with each `U32` index below `count`.
    pub(crate) fn repeat<'a, T>(&'a self, count: u32, body: impl FnOnce(Term<'a>) -> T) -> T {
        let (label, counter) = (self.label(), self.var(self.number(Ty::U32, 0)));
        let (list, result) = self.list(|| {
            let index = self.get(counter);
            self.break_if(!index.lt(count), label);
            self.set(counter, index + 1);
            body(index)
        });
        self.push(StmtKind::Loop(label, list));
        result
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
            (from, to) if from.bits() == to.bits() && from.is_float() == to.is_float() => {
                self.bitcast(ty)
            }
            _ => self.builder.emit(ty, Op::Unary(Unary::Convert, self.value)),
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

    /// Multiplies a float by two to the power of an `I32`.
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

    /// Splits a finite float into a fraction whose magnitude is in [0.5, 1), and an `I32` exponent.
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
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or,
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
