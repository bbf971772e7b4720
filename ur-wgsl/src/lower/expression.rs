//! Expressions.

use naga::{
    Expression, Handle, Literal, RelationalFunction, Scalar, Span, TypeInner, UnaryOperator,
};
use smallvec::smallvec;

use super::arithmetic::{self, each, rounded};
use super::{Evaluation, Frame, Lowerer, Numbers, Site, Val, bits, math};
use crate::front::{Checked, Fault, fail};
use crate::ir::{Address, Term, Ty, Value};

impl<'a> Val<'a> {
    pub(super) fn numbers(self) -> Checked<Numbers<'a>> {
        let Self::Numbers(numbers) = self else {
            return Err(Fault::unsupported(Span::UNDEFINED, "this use of an array or struct is"));
        };
        Ok(numbers)
    }

    fn address(self) -> Checked<Address> {
        let Self::At(at) = self else {
            return Err(Fault::unsupported(Span::UNDEFINED, "this pointer is"));
        };
        Ok(at)
    }
}

/// The part of a vector or matrix at `index`, or else the last.
fn pick<'a>(numbers: &[Term<'a>], width: usize, index: Term<'a>) -> Numbers<'a> {
    let mut parts = numbers.chunks(width).enumerate().rev();
    let last = parts.next().map(|(_, part)| part.into()).unwrap_or_default();
    parts.fold(last, |others: Numbers<'a>, (at, part)| match index.value.bits() {
        Some(index) if index == at as u64 => part.into(),
        Some(_) => others,
        None => {
            let is_it = index.eq(at as u32);
            each([part, &others], |[own, other]| is_it.select(own, other))
        }
    })
}

impl<'a> Lowerer<'a> {
    fn literal(&self, literal: Literal) -> Checked<Val<'a>> {
        let value = match literal {
            Literal::Bool(it) => Value::Constant(Ty::Bool, it.into()),
            Literal::U32(it) => Value::number(Ty::U32, it.into()),
            Literal::I32(it) => Value::number(Ty::I32, it.into()),
            Literal::U64(it) => Value::Constant(Ty::U64, it),
            Literal::I64(it) => Value::Constant(Ty::I64, it as u64),
            Literal::F16(it) => Value::number(Ty::F32, it.into()),
            Literal::F32(it) => Value::number(Ty::F32, it.into()),
            Literal::F64(it) => Value::number(Ty::F64, it),
            _ => {
                return Err(Fault::unsupported(
                    Span::UNDEFINED,
                    &format!("the literal {literal:?} is"),
                ));
            }
        };
        Ok(Val::Numbers(smallvec![self.builder.term(value)]))
    }

    /// The expressions that can be constant. `operand` evaluates those in the same arena.
    fn construct(
        &mut self,
        site: Option<Site>,
        expression: &Expression,
        mut operand: impl FnMut(&mut Self, Handle<Expression>) -> Checked<Val<'a>>,
    ) -> Checked<Val<'a>> {
        match *expression {
            Expression::Literal(literal) => self.literal(literal),
            Expression::Constant(constant) => {
                self.constant(self.valid.module.constants[constant].init)
            }
            Expression::ZeroValue(ty) => self.zero(self.ty(ty)),
            Expression::Splat { size, value } => {
                Ok(Val::Numbers(operand(self, value)?.numbers()?.repeat(size as usize).into()))
            }
            Expression::Compose { ty, ref components } => {
                let parts =
                    components.iter().map(|&it| operand(self, it)).collect::<Checked<_>>()?;
                self.compose(site, self.ty(ty), parts)
            }
            _ => Err(Fault::left_out("expression", expression)),
        }
    }

    pub(super) fn constant(&mut self, handle: Handle<Expression>) -> Checked<Val<'a>> {
        if let Some(known) = self.constants.get(&handle) {
            return Ok(known.clone());
        }
        let value =
            self.construct(None, &self.valid.module.global_expressions[handle], Self::constant)?;
        self.constants.insert(handle, value.clone());
        Ok(value)
    }

    pub(super) fn value(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
    ) -> Checked<Val<'a>> {
        match &frame.values[handle.index()] {
            Evaluation::Done(value) => Ok(value.clone()),
            // Constants, arguments and pointers to variables have no place among the statements.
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
    ) -> Checked<Numbers<'a>> {
        self.value(frame, handle)?.numbers()
    }

    pub(super) fn number(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
    ) -> Checked<Term<'a>> {
        Ok(self.numbers(frame, handle)?[0])
    }

    pub(super) fn pointer(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
    ) -> Checked<Address> {
        self.value(frame, handle)?.address()
    }

    pub(super) fn evaluate(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
    ) -> Checked<Val<'a>> {
        let value = self.spend(1).and_then(|()| self.expression(frame, handle));
        value.map_err(|fault| fault.or_at(frame.function.expressions.get_span(handle)))
    }

    fn expression(&mut self, frame: &Frame<'a>, handle: Handle<Expression>) -> Checked<Val<'a>> {
        let (ty, site) = (self.ty_in(frame, handle), Site::Result(frame.handle, handle));
        let scalar_of = |this: &Self, it| this.ty_in(frame, it).scalar().unwrap_or(Scalar::BOOL);
        let numbers = match frame.function.expressions[handle] {
            Expression::FunctionArgument(index) => {
                return Ok(frame.arguments[index as usize].clone());
            }
            Expression::LocalVariable(local) => {
                return Ok(Val::At(frame.locals[local.index()].clone()));
            }
            // A variable that is only pointed at has no memory.
            Expression::GlobalVariable(global) => {
                return Ok(Val::At(
                    self.globals.get(&global).cloned().unwrap_or_else(Address::nowhere),
                ));
            }
            Expression::Load { pointer } => {
                let (at, own) = (self.pointer(frame, pointer)?, self.atomic_in(frame, pointer));
                return self.load(site, at, own.unwrap_or(ty));
            }
            Expression::Access { base, index } => {
                let index = self.number(frame, index)?;
                if index.ty().is_wide() {
                    return Err(Fault::unsupported(Span::UNDEFINED, "a 64-bit index is"));
                }
                let index = index.value.bits().map_or_else(
                    || index.bitcast(Ty::U32),
                    |it| self.builder.number(Ty::U32, it as u32),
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
                pattern[..size as usize].iter().map(|&it| vector[it as usize]).collect()
            }
            Expression::Unary { op, expr } => each([&self.numbers(frame, expr)?], |[it]| {
                if op == UnaryOperator::Negate { -it } else { !it }
            }),
            Expression::Binary { op, left, right } => {
                let sides = [self.numbers(frame, left)?, self.numbers(frame, right)?];
                rounded(
                    arithmetic::binary(op, sides, [left, right].map(|it| self.ty_in(frame, it))),
                    ty,
                )
            }
            Expression::Select { condition, accept, reject } => {
                let (condition, accept) =
                    (self.numbers(frame, condition)?, self.numbers(frame, accept)?);
                each(
                    [&condition, &accept, &self.numbers(frame, reject)?],
                    |[it, accept, reject]| it.select(accept, reject),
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
                rounded(
                    each([&self.numbers(frame, expr)?], |[it]| {
                        arithmetic::convert(it, from, target)
                    }),
                    ty,
                )
            }
            Expression::Bitcast { expr, .. } => bits::reinterpret(
                &self.numbers(frame, expr)?,
                scalar_of(self, expr),
                scalar_of(self, handle),
            ),
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments = [Some(arg), arg1, arg2, arg3].into_iter().flatten();
                let arguments =
                    arguments.map(|it| self.numbers(frame, it)).collect::<Checked<Vec<_>>>()?;
                let numbers = math::call(fun, &arguments, self.ty_in(frame, arg))?;
                if let TypeInner::Struct { .. } = ty {
                    let members =
                        numbers.chunks(numbers.len() / 2).map(|it| Val::Numbers(it.into()));
                    return self.compose(Some(site), ty, members.collect());
                }
                rounded(numbers, ty)
            }
            ref other => {
                return self.construct(Some(site), other, |this, it| this.value(frame, it));
            }
        };
        Ok(Val::Numbers(numbers))
    }

    /// The atomic type that a pointer points at, if it is one.
    pub(super) fn atomic_in(
        &self,
        frame: &Frame<'a>,
        pointer: Handle<Expression>,
    ) -> Option<&'a TypeInner> {
        let &TypeInner::Pointer { base, .. } = self.ty_in(frame, pointer) else { return None };
        Some(self.ty(base)).filter(|it| matches!(it, TypeInner::Atomic(_)))
    }

    fn access(
        &mut self,
        frame: &Frame<'a>,
        base: Handle<Expression>,
        index: Term<'a>,
        ty: &'a TypeInner,
    ) -> Checked<Val<'a>> {
        let whole = self.ty_in(frame, base);
        match (self.value(frame, base)?, whole.pointer_base_type()) {
            (Val::Numbers(numbers), _) => {
                let width = ty.vector_size_and_scalar().and_then(|(size, _)| size);
                Ok(Val::Numbers(pick(&numbers, width.map_or(1, |it| it as usize), index)))
            }
            (Val::At(at), Some(pointee)) => {
                self.part(&at, pointee.inner_with(&self.valid.module.types), index).map(Val::At)
            }
            (Val::At(at), None) => self.read(self.part(&at, whole, index)?, ty),
        }
    }
}
