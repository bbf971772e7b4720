//! Removes the types `F16` and `F16x2`, for a target that lacks them. Each half becomes an `F32`, which
//! is rounded to half precision after every operation. That gives the results of real `f16`
//! arithmetic, as an `F32` has more than twice the digits.

use std::collections::HashMap;

use smallvec::{SmallVec, smallvec};

use crate::ir::{Address, Binary, Builder, Kernel, Op, StmtKind, Term, Ty, Unary, Value, Var};
use crate::pass::Profile;

/// The one or two `F32` that stand for a value.
type Halves<'a> = SmallVec<[Term<'a>; 2]>;

struct Widener<'a> {
    builder: &'a Builder,
    profile: &'a Profile,
    values: HashMap<Value, Halves<'a>>,
    vars: HashMap<(Var, usize), Var>,
}

pub(in crate::pass) fn widen(kernel: &mut Kernel, profile: &Profile) {
    let builder = Builder::after(kernel.counts);
    let mut widener =
        Widener { builder: &builder, profile, values: HashMap::new(), vars: HashMap::new() };
    for body in kernel.bodies_mut() {
        builder.rewrite(body, &mut |kind| widener.statement(kind));
    }
    kernel.counts = builder.counts();
}

fn converted_twice(number: Term<'_>) -> Term<'_> {
    number.unary(Unary::ToHalf).unary(Unary::FromHalf)
}

fn count(ty: Ty) -> usize {
    ty.bytes() as usize / 2
}

/// The halves of a `ty` whose bits are in a `U32`.
fn decode(bits: Term<'_>, ty: Ty) -> Halves<'_> {
    (0..count(ty) as u32).map(|half| (bits >> (16 * half)).unary(Unary::FromHalf)).collect()
}

impl<'a> Widener<'a> {
    fn halves(&self, value: Value) -> Halves<'a> {
        match value {
            Value::Constant(ty, bits) => decode(self.builder.number(Ty::U32, bits as u32), ty),
            Value::Computed(..) => self.values[&value].clone(),
        }
    }

    fn encode(&self, value: Value) -> Term<'a> {
        let parts = self.halves(value).into_iter().zip([0, 16]);
        let parts = parts.map(|(half, shift)| half.unary(Unary::ToHalf) << shift);
        parts.reduce(|low, high| low | high).expect("a value has a half")
    }

    /// Rounds the result of an operation on halves.
    fn rounded(&self, number: Term<'a>) -> Term<'a> {
        match self.profile.has_half_conversions {
            true => converted_twice(number),
            false => super::float::round_to_half(number),
        }
    }

    fn var(&mut self, var: Var, half: usize) -> Var {
        *self.vars.entry((var, half)).or_insert_with(|| self.builder.unset_var(Ty::F32))
    }

    fn each<const N: usize>(
        &self,
        operands: [Value; N],
        formula: impl Fn([Term<'a>; N]) -> Term<'a>,
    ) -> Halves<'a> {
        let operands = operands.map(|operand| self.halves(operand));
        (0..operands[0].len()).map(|at| formula(operands.each_ref().map(|own| own[at]))).collect()
    }

    fn statement(&mut self, kind: StmtKind) {
        let builder = self.builder;
        match kind {
            StmtKind::Let(value, op) if value.ty().is_half() => {
                let halves = self.operation(value.ty(), op);
                self.values.insert(value, halves);
            }
            StmtKind::Let(value, Op::Unary(op, operand)) if operand.ty().is_half() => {
                let is_bitcast = op == Unary::Bitcast;
                builder.define(
                    value,
                    if is_bitcast { self.encode(operand) } else { self.halves(operand)[0] },
                );
            }
            StmtKind::Let(value, Op::Binary(op, left, right)) if left.ty().is_half() => {
                builder.define(value, self.each([left, right], |[a, b]| a.binary(op, b))[0]);
            }
            StmtKind::Set(var, value) if var.ty.is_half() => {
                for (half, term) in self.halves(value).into_iter().enumerate() {
                    builder.set(self.var(var, half), term);
                }
            }
            StmtKind::Store(at, value) if value.ty().is_half() => {
                builder.push(StmtKind::Store(at, self.encode(value).value));
            }
            kind => builder.push(kind),
        }
    }

    fn operation(&mut self, ty: Ty, op: Op) -> Halves<'a> {
        let builder = self.builder;
        let load = |at: Address| builder.emit(Ty::U32, Op::Load(at));
        match op {
            Op::Unary(Unary::Convert, number) => smallvec![converted_twice(builder.term(number))],
            Op::Unary(Unary::Bitcast, bits) if bits.ty() != ty => {
                decode(builder.term(bits).bitcast(Ty::U32), ty)
            }
            Op::Unary(op, operand) => self.each([operand], |[x]| x.unary(op)),
            Op::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
                self.each([a, b], |[a, b]| a.binary(op, b))
            }
            Op::Binary(op, a, b) => self.each([a, b], |[a, b]| self.rounded(a.binary(op, b))),
            // The product of two halves is exact.
            Op::Fma(a, b, c) => self.each([a, b, c], |[a, b, c]| self.rounded(a * b + c)),
            Op::Select(condition, a, b) => {
                self.each([a, b], |[a, b]| builder.term(condition).select(a, b))
            }
            Op::Construct(parts) => parts.iter().map(|&part| self.halves(part)[0]).collect(),
            Op::Extract(pair, half) => smallvec![self.halves(pair)[half as usize]],
            Op::Get(var) => (0..count(ty)).map(|half| builder.get(self.var(var, half))).collect(),
            Op::Load(at) => decode(load(at), ty),
            op => unreachable!("{op} gives no half, or matrices are expanded first"),
        }
    }
}
