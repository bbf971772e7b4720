//! Lowers expressions, for `statement`. An expression is evaluated where naga emits it, and its
//! value is kept in the call's frame for later uses.

use naga::{
    Expression, Handle, Literal, RelationalFunction, Scalar, Span, TypeInner, UnaryOperator,
};
use smallvec::smallvec;

use super::arithmetic::{self, each, each_pair};
use super::{Evaluation, Frame, Lowerer, Scalars, Val, bits, math, ty_of};
use crate::front::{CompileResult, Diagnostic, fail};
use crate::ir::{Address, Term, Ty, Value};

impl<'a> Val<'a> {
    pub(super) fn numbers(self) -> CompileResult<Scalars<'a>> {
        let Self::Scalars(numbers) = self else {
            return Err(Diagnostic::unsupported(
                Span::UNDEFINED,
                "this use of an array or struct is",
            ));
        };
        Ok(numbers)
    }

    fn address(self) -> CompileResult<Address> {
        let Self::Address(at) = self else {
            return Err(Diagnostic::unsupported(Span::UNDEFINED, "this pointer is"));
        };
        Ok(at)
    }
}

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

impl<'a> Lowerer<'a> {
    fn literal(&self, literal: Literal) -> CompileResult<Val<'a>> {
        let value = match literal {
            Literal::Bool(value) => Value::Constant(Ty::Bool, value.into()),
            Literal::U32(value) => Value::number(Ty::U32, value.into()),
            Literal::I32(value) => Value::number(Ty::I32, value.into()),
            Literal::U64(value) => Value::Constant(Ty::U64, value),
            Literal::I64(value) => Value::Constant(Ty::I64, value as u64),
            Literal::F16(value) => Value::number(Ty::F16, value.into()),
            Literal::F32(value) => Value::number(Ty::F32, value.into()),
            Literal::F64(value) => Value::number(Ty::F64, value),
            _ => {
                return Err(Diagnostic::unsupported(
                    Span::UNDEFINED,
                    &format!("the literal {literal:?} is"),
                ));
            }
        };
        Ok(Val::Scalars(smallvec![self.builder.term(value)]))
    }

    /// Lowers the kinds of expression that can be constant. `operand` evaluates an expression of
    /// the same arena.
    fn construct(
        &mut self,
        expression: &Expression,
        mut operand: impl FnMut(&mut Self, Handle<Expression>) -> CompileResult<Val<'a>>,
    ) -> CompileResult<Val<'a>> {
        match *expression {
            Expression::Literal(literal) => self.literal(literal),
            Expression::Constant(constant) => {
                self.constant(self.valid.module.constants[constant].init)
            }
            Expression::ZeroValue(ty) => self.zero(self.ty(ty)),
            Expression::Splat { size, value } => {
                Ok(Val::Scalars(operand(self, value)?.numbers()?.repeat(size as usize).into()))
            }
            Expression::Compose { ty, ref components } => {
                let parts = components
                    .iter()
                    .map(|&component| operand(self, component))
                    .collect::<CompileResult<_>>()?;
                self.compose(self.ty(ty), parts)
            }
            _ => Err(Diagnostic::unsupported_variant("expression", expression)),
        }
    }

    pub(super) fn constant(&mut self, handle: Handle<Expression>) -> CompileResult<Val<'a>> {
        if let Some(known) = self.constants.get(&handle) {
            return Ok(known.clone());
        }
        let value =
            self.construct(&self.valid.module.global_expressions[handle], Self::constant)?;
        self.constants.insert(handle, value.clone());
        Ok(value)
    }

    pub(super) fn value(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
    ) -> CompileResult<Val<'a>> {
        match &frame.values[handle.index()] {
            Evaluation::Done(value) => Ok(value.clone()),
            // naga emits no statement for constants, arguments and pointers to variables.
            Evaluation::NotYet => self.evaluate(frame, handle),
            Evaluation::Bypassed => fail!(
                frame.function.expressions.get_span(handle),
                "a `continue` skips this value, but the `continuing` block uses it"
            ),
        }
    }

    pub(super) fn numbers(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
    ) -> CompileResult<Scalars<'a>> {
        self.value(frame, handle)?.numbers()
    }

    pub(super) fn number(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
    ) -> CompileResult<Term<'a>> {
        Ok(self.numbers(frame, handle)?[0])
    }

    pub(super) fn pointer(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
    ) -> CompileResult<Address> {
        self.value(frame, handle)?.address()
    }

    pub(super) fn evaluate(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
    ) -> CompileResult<Val<'a>> {
        let span = frame.function.expressions.get_span(handle);
        let value = self
            .count_work(1)
            .and_then(|()| self.builder.at(span, || self.expression(frame, handle)));
        value.map_err(|diagnostic| diagnostic.or_span(span))
    }

    fn expression(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
    ) -> CompileResult<Val<'a>> {
        let ty = self.ty_in(frame, handle);
        let scalar_of =
            |this: &Self, operand| this.ty_in(frame, operand).scalar().unwrap_or(Scalar::BOOL);
        let numbers = match frame.function.expressions[handle] {
            Expression::FunctionArgument(index) => {
                return Ok(frame.arguments[index as usize].clone());
            }
            Expression::LocalVariable(local) => {
                return Ok(Val::Address(frame.locals[local.index()].clone()));
            }
            // A variable whose address is taken but never used has no memory.
            Expression::GlobalVariable(global) => {
                return Ok(Val::Address(
                    self.globals.get(&global).cloned().unwrap_or_else(Address::zeros),
                ));
            }
            Expression::Load { pointer } => {
                let (at, own) = (self.pointer(frame, pointer)?, self.atomic_in(frame, pointer));
                return self.load(at, own.unwrap_or(ty));
            }
            Expression::Access { base, index } => {
                let index = self.number(frame, index)?;
                if index.ty().is_wide() {
                    return Err(Diagnostic::unsupported(Span::UNDEFINED, "a 64-bit index is"));
                }
                let index = index.value.bits().map_or_else(
                    || index.bitcast(Ty::U32),
                    |bits| self.builder.number(Ty::U32, bits as u32),
                );
                return self.access(frame, base, index, ty);
            }
            Expression::AccessIndex { base, index } => {
                return self.access(frame, base, self.builder.number(Ty::U32, index), ty);
            }
            Expression::ArrayLength(array) => {
                let at = self.pointer(frame, array)?;
                smallvec![self.array_length(&at)?]
            }
            Expression::Swizzle { size, vector, pattern } => {
                let vector = self.numbers(frame, vector)?;
                pattern[..size as usize]
                    .iter()
                    .map(|&component| vector[component as usize])
                    .collect()
            }
            Expression::Unary { op, expr } => {
                each_pair([&self.numbers(frame, expr)?], |[operand]| {
                    if op == UnaryOperator::Negate { -operand } else { !operand }
                })
            }
            Expression::Binary { op, left, right } => {
                let sides = [self.numbers(frame, left)?, self.numbers(frame, right)?];
                arithmetic::binary(
                    op,
                    sides,
                    [left, right].map(|operand| self.ty_in(frame, operand)),
                )
            }
            Expression::Select { condition, accept, reject } => {
                let (condition, accept) =
                    (self.numbers(frame, condition)?, self.numbers(frame, accept)?);
                each(
                    [&condition, &accept, &self.numbers(frame, reject)?],
                    |[condition, accept, reject]| condition.select(accept, reject),
                )
            }
            Expression::Relational {
                fun: fun @ (RelationalFunction::All | RelationalFunction::Any),
                argument,
            } => {
                let both = |a, b| if fun == RelationalFunction::All { a & b } else { a | b };
                self.numbers(frame, argument)?.into_iter().reduce(both).into_iter().collect()
            }
            Expression::As { expr, target } => {
                let from = scalar_of(self, expr);
                each([&self.numbers(frame, expr)?], |[operand]| {
                    arithmetic::convert(operand, from, target)
                })
            }
            Expression::Bitcast { expr, .. } => {
                bits::reinterpret(&self.numbers(frame, expr)?, ty_of(scalar_of(self, handle)))
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments = [Some(arg), arg1, arg2, arg3].into_iter().flatten();
                let arguments = arguments
                    .map(|argument| self.numbers(frame, argument))
                    .collect::<CompileResult<Vec<_>>>()?;
                let numbers = math::call(fun, &arguments, self.ty_in(frame, arg))?;
                if let TypeInner::Struct { .. } = ty {
                    let members =
                        numbers.chunks(numbers.len() / 2).map(|member| Val::Scalars(member.into()));
                    return self.compose(ty, members.collect());
                }
                numbers
            }
            ref other => {
                return self.construct(other, |this, operand| this.value(frame, operand));
            }
        };
        Ok(Val::Scalars(numbers))
    }

    /// The type that a pointer points to, if that is an atomic.
    pub(super) fn atomic_in(
        &self,
        frame: &Frame<'a>,
        pointer: Handle<Expression>,
    ) -> Option<&'a TypeInner> {
        let &TypeInner::Pointer { base, .. } = self.ty_in(frame, pointer) else { return None };
        Some(self.ty(base)).filter(|pointee| matches!(pointee, TypeInner::Atomic(_)))
    }

    fn access(
        &mut self,
        frame: &Frame<'a>,
        base: Handle<Expression>,
        index: Term<'a>,
        ty: &'a TypeInner,
    ) -> CompileResult<Val<'a>> {
        let whole = self.ty_in(frame, base);
        match (self.value(frame, base)?, whole.pointer_base_type()) {
            (Val::Scalars(numbers), _) => {
                let width = ty.vector_size_and_scalar().and_then(|(size, _)| size);
                Ok(Val::Scalars(pick(&numbers, width.map_or(1, |size| size as usize), index)))
            }
            (Val::Address(at), Some(pointee)) => self
                .part(&at, pointee.inner_with(&self.valid.module.types), index)
                .map(Val::Address),
            (Val::Address(at), None) => self.read(self.part(&at, whole, index)?, ty),
        }
    }
}
