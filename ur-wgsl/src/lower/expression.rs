//! Lowers expressions, for `statement`. Operands are evaluated from left to right.

use smallvec::smallvec;

use super::arithmetic::{self, each};
use super::{Lowerer, Scalars, Val, term_type};
use crate::front::CompileResult;
use crate::front::builtin::{Builtin, Kind};
use crate::front::tree::{Expr, ExprKind};
use crate::ir::{Address, StmtKind, Term, Ty};

/// Selects the component or column at `index` from values in registers, or zero if the index is out
/// of bounds.
fn pick<'a>(numbers: &[Term<'a>], width: usize, index: Term<'a>) -> Scalars<'a> {
    let zeros = smallvec![numbers[0].constant(0); width];
    numbers.chunks(width).zip(0_u32..).fold(zeros, |others, (part, at)| match index.value.bits() {
        Some(index) if index == u64::from(at) => part.into(),
        Some(_) => others,
        None => {
            let is_match = index.eq(at);
            each([part, &others], |[own, other]| is_match.select(own, other))
        }
    })
}

/// An index of any integer type as a `U32`. One that is negative or too large stays out of bounds.
pub(super) fn as_index(index: Term<'_>) -> Term<'_> {
    match index.value.bits() {
        Some(bits) => index.builder.number(Ty::U32, u32::try_from(bits).unwrap_or(u32::MAX)),
        None if index.ty().is_wide() => index.bitcast(Ty::U64).min(u32::MAX).convert(Ty::U32),
        None => index.bitcast(Ty::U32),
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn value(&mut self, expression: &'a Expr) -> CompileResult<Val<'a>> {
        self.at(expression.span, |lowerer| lowerer.expression(expression))
    }

    /// Like `value`, but an array or a struct that is loaded is not copied. The caller must be done
    /// with it before its memory is next written.
    pub(super) fn borrow(&mut self, expression: &'a Expr) -> CompileResult<Val<'a>> {
        let ExprKind::Load(reference) = &expression.kind else { return self.value(expression) };
        self.at(expression.span, |lowerer| {
            let at = lowerer.value(reference)?.address().clone();
            Ok(lowerer.read(at, &expression.ty))
        })
    }

    pub(super) fn values(&mut self, expressions: &'a [Expr]) -> CompileResult<Vec<Val<'a>>> {
        expressions.iter().map(|expression| self.value(expression)).collect()
    }

    pub(super) fn scalars(&mut self, expression: &'a Expr) -> CompileResult<Scalars<'a>> {
        self.value(expression).map(Val::scalars)
    }

    pub(super) fn scalar(&mut self, expression: &'a Expr) -> CompileResult<Term<'a>> {
        Ok(self.scalars(expression)?[0])
    }

    fn expression(&mut self, expression: &'a Expr) -> CompileResult<Val<'a>> {
        let ty = &expression.ty;
        Ok(match &expression.kind {
            ExprKind::Constant(value) => self.constant(value, ty)?,
            ExprKind::Unknown => unreachable!("every override has a value by now"),
            ExprKind::Local(id) => self.frame.locals[*id].clone(),
            // A variable whose address is taken but never used has no memory.
            ExprKind::Global(id) => {
                self.globals.get(id).cloned().unwrap_or_else(|| Val::pointer_to(Address::zeros()))
            }
            ExprKind::Load(reference) => {
                let at = self.value(reference)?.address().clone();
                self.load(at, ty)?
            }
            ExprKind::Index(operands) => {
                let [base, index] = &**operands;
                let (whole, index) = (self.value(base)?, self.scalar(index)?);
                self.check_index(base, &whole, index);
                let index = as_index(index);
                match whole {
                    Val::Scalars(numbers) => {
                        Val::Scalars(pick(&numbers, ty.scalar_count().unwrap_or(1) as usize, index))
                    }
                    Val::Stored(at) => self.read(self.element(&at, &base.ty, index).at, ty),
                    pointer => Val::Pointer(Box::new(self.element(
                        pointer.address(),
                        base.stored_type(),
                        index,
                    ))),
                }
            }
            ExprKind::Member(base, index) => {
                let (_, offset) =
                    base.stored_type().part(*index).expect("the checker has found it");
                match self.value(base)? {
                    Val::Scalars(components) => components[*index as usize].into(),
                    Val::Stored(at) => self.read(at.plus(offset), ty),
                    pointer => Val::pointer_to(pointer.address().plus(offset)),
                }
            }
            ExprKind::Swizzle(vector, picks) => {
                let components = self.scalars(vector)?;
                Val::Scalars(picks.iter().map(|&pick| components[pick as usize]).collect())
            }
            ExprKind::Convert(operand) => {
                Val::Scalars(each([&self.scalars(operand)?], |[number]| {
                    arithmetic::convert(number, term_type(ty))
                }))
            }
            ExprKind::Construct(parts) => {
                let parts = self.values(parts)?;
                self.construct(ty, parts)?
            }
            ExprKind::Builtin {
                function: function @ (Builtin::LogicalAnd | Builtin::LogicalOr),
                arguments,
                ..
            } if arguments[1].any(&needs_branch) => {
                self.short_circuit(*function, &arguments[0], &arguments[1])?.into()
            }
            ExprKind::Builtin { function, arguments, .. } => {
                let values = self.values(arguments)?;
                self.builtin(*function, arguments, values, ty)?
            }
            ExprKind::Call(callee, arguments) => self.call(*callee, arguments)?,
        })
    }

    fn short_circuit(
        &mut self,
        operator: Builtin,
        left: &'a Expr,
        right: &'a Expr,
    ) -> CompileResult<Term<'a>> {
        let (builder, left) = (self.builder, self.scalar(left)?);
        let result = builder.var(left.convert(Ty::U32));
        let is_open = if operator == Builtin::LogicalAnd { left } else { !left };
        let rest = self.list(|lowerer| {
            lowerer.scalar(right).map(|right| builder.set(result, right.convert(Ty::U32)))
        })?;
        builder.push(StmtKind::If(is_open.value, rest, Vec::new()));
        Ok(builder.get(result).convert(Ty::Bool))
    }
}

/// Whether an operand of `&&` or `||` must really be skipped, as it has effects or may be out of
/// bounds. The rest is cheaper to evaluate than to jump over.
fn needs_branch(operand: &Expr) -> bool {
    match &operand.kind {
        ExprKind::Builtin { function, .. } => {
            !matches!(function.kind(), Kind::Operator | Kind::Pure | Kind::Query)
        }
        kind => matches!(kind, ExprKind::Call(..) | ExprKind::Index(_)),
    }
}
