//! Checks expressions other than calls. Every new node passes through `fold`, which replaces it by
//! its value as soon as its operands are known.

use std::sync::Arc;

use smallvec::SmallVec;

use super::access::Use;
use super::{Checker, Entity, type_name};
use crate::front::builtin::{Builtin, Kind};
use crate::front::constant::{Number, Value, check_arguments};
use crate::front::syntax::{self, Name, Path};
use crate::front::tree::{Expr, ExprKind, Phase};
use crate::front::types::{Scalar, Type};
use crate::front::{CompileResult, Diagnostic, Span, fail};

impl Expr {
    pub(super) fn number(scalar: Scalar, number: Number, span: Span) -> Self {
        let kind = ExprKind::Constant(Value::from(number));
        Self { kind, ty: Type::Scalar(scalar), phase: Phase::Const, span }
    }

    /// The type of a part of this: a reference, if this is one or is a pointer.
    fn type_of_part(&self, part: Type) -> Type {
        match self.ty.view() {
            Some(view) => Type::reference(view.space, part, view.is_writable),
            None => part,
        }
    }
}

impl Checker<'_> {
    /// Makes a node, and evaluates it if it is a constant or an override expression.
    pub(super) fn fold(&mut self, kind: ExprKind, ty: Type, span: Span) -> CompileResult<Expr> {
        let phase = match &kind {
            ExprKind::Call(..) => Phase::Runtime,
            ExprKind::Builtin { function, .. }
                if !matches!(function.kind(), Kind::Operator | Kind::Pure) =>
            {
                Phase::Runtime
            }
            _ => kind.operands().iter().map(|operand| operand.phase).max().unwrap_or(Phase::Const),
        };
        let outcome = check_arguments(&kind).and_then(|()| match phase {
            Phase::Runtime => Ok(kind),
            _ => (self.evaluator.evaluate(&kind, &ty))
                .map_or(Ok(ExprKind::Unknown), |value| value.map(ExprKind::Constant)),
        });
        match outcome {
            Ok(kind) => Ok(Expr { kind, ty, phase, span }),
            Err(_) if self.is_skipped => Ok(Expr { kind: ExprKind::Unknown, ty, phase, span }),
            Err(message) if self.pipeline.is_some() => {
                Err(Diagnostic::new(span, message).with_note("with these override constants"))
            }
            Err(message) => Err(Diagnostic::new(span, message)),
        }
    }

    /// Checks an expression whose value, if `is_skipped`, is never computed.
    pub(super) fn skipping_if<T>(
        &mut self,
        is_skipped: bool,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.is_skipped;
        self.is_skipped |= is_skipped;
        let result = inside(self);
        self.is_skipped = outer;
        result
    }

    /// Checks an expression that is used as a value.
    pub(super) fn value(&mut self, expression: &syntax::Expr<'_>) -> CompileResult<Expr> {
        let checked = self.expression(expression)?;
        self.load(checked)
    }

    pub(super) fn value_of(
        &mut self,
        expression: &syntax::Expr<'_>,
        ty: &Type,
    ) -> CompileResult<Expr> {
        let value = self.value(expression)?;
        self.convert(value, ty)
    }

    /// Loads from a reference. Any other expression is a value already.
    pub(super) fn load(&mut self, expression: Expr) -> CompileResult<Expr> {
        let span = expression.span;
        let ty = match &expression.ty {
            Type::Reference(view) => view.ty.clone(),
            Type::Nothing => fail!(span, "this function returns no value"),
            _ => return Ok(expression),
        };
        if let Type::Atomic(_) = ty {
            fail!(span, "an atomic is read with `atomicLoad`");
        } else if !ty.is_constructible() {
            fail!(span, "a `{ty}` cannot be used as a value: take a part of it, or its address");
        } else if let ExprKind::Swizzle(vector, picks) = expression.kind {
            let kind = ExprKind::Swizzle(Box::new(self.load(*vector)?), picks);
            return self.fold(kind, ty, span);
        }
        self.note(&expression, Use::READ);
        self.fold(ExprKind::Load(Box::new(expression)), ty, span)
    }

    /// Converts a value as WGSL does without being asked, which is only from an abstract type.
    pub(super) fn convert(&mut self, value: Expr, ty: &Type) -> CompileResult<Expr> {
        if !value.ty.converts_to(ty) {
            fail!(value.span, "expected `{ty}`, but found `{}`", value.ty);
        }
        self.cast(value, ty)
    }

    /// Converts each scalar of a value, whose type has the shape of `ty`.
    pub(super) fn cast(&mut self, value: Expr, ty: &Type) -> CompileResult<Expr> {
        let span = value.span;
        if value.ty == *ty {
            Ok(value)
        } else {
            self.fold(ExprKind::Convert(Box::new(value)), ty.clone(), span)
        }
    }

    pub(super) fn concrete(&mut self, value: Expr) -> CompileResult<Expr> {
        let ty = value.ty.concrete();
        self.cast(value, &ty)
    }

    /// Checks that `value`, which is `what`, is a constant expression.
    pub(super) fn constant(&self, value: Expr, what: &str) -> CompileResult<Expr> {
        if value.phase != Phase::Const {
            fail!(value.span, "{what} must be a constant expression");
        }
        Ok(value)
    }

    /// The value of a size or a number in an attribute, if it is known yet.
    pub(super) fn count(&self, value: &Expr, what: &str, least: u32) -> CompileResult<Option<u32>> {
        if !matches!(value.ty, Type::Scalar(Scalar::AbstractInt | Scalar::I32 | Scalar::U32)) {
            fail!(value.span, "{what} must be an `i32` or a `u32`, but this is a `{}`", value.ty);
        }
        let Some(number) = value.value().map(|value| value.numbers()[0]) else { return Ok(None) };
        let Some(count) = u32::try_from(number.int()).ok().filter(|&count| count >= least) else {
            let cause =
                if value.phase == Phase::Override { " with these override constants" } else { "" };
            fail!(
                value.span,
                "{what} is {number}{cause}, but must be from {least} to {}",
                u32::MAX
            );
        };
        Ok(Some(count))
    }

    /// Checks an expression, which may be a reference.
    pub(super) fn expression(&mut self, expression: &syntax::Expr<'_>) -> CompileResult<Expr> {
        use syntax::ExprKind as Syntax;
        let span = expression.span;
        match &expression.kind {
            Syntax::String(_) => fail!(span, "a string can only be the format of `debugPrintf`"),
            &Syntax::Literal(scalar, number) => {
                let text = if scalar == Scalar::F16 { "f16" } else { "f64" };
                self.require_scalar(Some(scalar), Name { text, span })?;
                Ok(Expr::number(scalar, number, span))
            }
            Syntax::Path(path) => Ok(Expr { span, ..self.named_value(path)? }),
            Syntax::Call(path, arguments) => self.call(path, arguments, span),
            Syntax::Operator(operator @ (Builtin::LogicalAnd | Builtin::LogicalOr), operands) => {
                self.short_circuit(*operator, &operands[0], &operands[1], span)
            }
            Syntax::Operator(operator, operands) => {
                let operands = self.values(operands)?;
                self.builtin(*operator, None, operands, span)
            }
            Syntax::AddressOf(operand) => address_of(self.expression(operand)?, span),
            Syntax::Dereference(operand) => {
                let pointer = self.value(operand)?;
                let Type::Pointer(view) = &pointer.ty else {
                    fail!(span, "`*` takes a pointer, but this is a `{}`", pointer.ty);
                };
                Ok(Expr { ty: Type::Reference(Arc::clone(view)), span, ..pointer })
            }
            Syntax::Index(operands) => {
                let (base, index) = (self.expression(&operands[0])?, self.value(&operands[1])?);
                self.index(base, index, span)
            }
            Syntax::Member(base, name) => {
                let base = self.expression(base)?;
                self.member_of(base, *name, span)
            }
        }
    }

    pub(super) fn values(&mut self, expressions: &[syntax::Expr<'_>]) -> CompileResult<Vec<Expr>> {
        expressions.iter().map(|expression| self.value(expression)).collect()
    }

    fn named_value(&self, path: &Path<'_>) -> CompileResult<Expr> {
        let Name { text, span } = path.name;
        let what = match self.look_up(path)? {
            Some(Entity::Value(value)) => return Ok(value),
            Some(Entity::Type(_)) => "type",
            Some(Entity::Function(_)) => "function",
            None if type_name::predeclared(text).is_some() => "type",
            None if Builtin::named(text).is_some() => "function",
            None => fail!(span, "`{text}` is not declared"),
        };
        fail!(span, "`{text}` is a {what}, and not a value")
    }

    fn short_circuit(
        &mut self,
        operator: Builtin,
        left: &syntax::Expr<'_>,
        right: &syntax::Expr<'_>,
        span: Span,
    ) -> CompileResult<Expr> {
        let left = self.value_of(left, &Type::BOOL)?;
        let decides =
            |value: &Value| value.numbers()[0].is_zero() == (operator == Builtin::LogicalAnd);
        let is_decided = left.value().is_some_and(decides);
        let mut right =
            self.skipping_if(is_decided, |checker| checker.value_of(right, &Type::BOOL))?;
        if is_decided {
            right.kind = left.kind.clone();
        }
        self.builtin(operator, None, vec![left, right], span)
    }

    fn index(&mut self, mut base: Expr, index: Expr, span: Span) -> CompileResult<Expr> {
        if !matches!(index.ty, Type::Scalar(scalar) if scalar.is_integer()) {
            fail!(index.span, "an index must be an integer, but this is a `{}`", index.ty);
        }
        if base.ty.view().is_some()
            && let ExprKind::Swizzle(vector, picks) = base.kind
        {
            let pick = self.pick(&picks, index, span)?;
            return self.index(*vector, pick, span);
        }
        if index.phase != Phase::Const {
            base = self.concrete(base)?;
        }
        let Some((element, ..)) = base.stored_type().elements() else {
            fail!(base.span, "a `{}` has no elements to index", base.stored_type());
        };
        let ty = base.type_of_part(element);
        let index = self.concrete(index)?;
        self.fold(ExprKind::Index(Box::new([base, index])), ty, span)
    }

    /// The component of a vector that is at `index` in a swizzle of it. The table holds one more than
    /// each component, so that the zero of an index out of bounds ends up out of bounds too.
    fn pick(&mut self, picks: &[u32], index: Expr, span: Span) -> CompileResult<Expr> {
        let number = |number: u32| Expr::number(Scalar::U32, Number::Int(number.into()), span);
        let entries = picks.iter().map(|pick| number(pick + 1)).collect();
        let table = self.construct(Type::Vector(picks.len() as u32, Scalar::U32), entries, span)?;
        let entry = self.index(table, index, span)?;
        self.builtin(Builtin::Subtract, None, vec![entry, number(1)], span)
    }

    fn member_of(&mut self, base: Expr, name: Name<'_>, span: Span) -> CompileResult<Expr> {
        let text = name.text;
        match base.stored_type() {
            Type::Struct(structure) if let Some(index) = structure.index_of(text) => {
                let ty = base.type_of_part(structure.members[index].ty.clone());
                self.fold(ExprKind::Member(Box::new(base), index as u32), ty, span)
            }
            &Type::Vector(size, _) if let Some(picks) = components(text, size) => match base.kind {
                ExprKind::Swizzle(vector, inner) if base.ty.view().is_some() => self.swizzle(
                    *vector,
                    picks.iter().map(|&pick| inner[pick as usize]).collect(),
                    span,
                ),
                _ => self.swizzle(base, picks, span),
            },
            ty => fail!(name.span, "a `{ty}` has no member `{text}`"),
        }
    }

    pub(super) fn swizzle(
        &mut self,
        mut vector: Expr,
        picks: SmallVec<[u32; 4]>,
        span: Span,
    ) -> CompileResult<Expr> {
        if let Type::Pointer(view) = vector.ty {
            vector.ty = Type::Reference(view);
        }
        let scalar = vector.stored_type().scalar().expect("a vector has scalars");
        let ty = vector.type_of_part(Type::with_components(picks.len() as u32, scalar));
        let kind = match picks[..] {
            [pick] => ExprKind::Member(Box::new(vector), pick),
            _ => ExprKind::Swizzle(Box::new(vector), picks),
        };
        self.fold(kind, ty, span)
    }
}

/// The components of a vector of this size that a name such as `zyx` picks.
fn components(name: &str, size: u32) -> Option<SmallVec<[u32; 4]>> {
    ["xyzw", "rgba"].into_iter().filter(|_| name.len() <= 4).find_map(|letters| {
        let pick = |letter| Some(letters[..size as usize].find(letter)? as u32);
        name.chars().map(pick).collect()
    })
}

fn address_of(reference: Expr, span: Span) -> CompileResult<Expr> {
    let Type::Reference(view) = &reference.ty else {
        fail!(
            span,
            "`&` takes a variable or a part of one, but this is a `{}` value",
            reference.ty
        );
    };
    // `&*p` has the kind of `p`, which is a pointer and so no part of a vector.
    let base = reference.kind.operands().first();
    if base.is_some_and(|base| matches!(base.stored_type(), Type::Vector(..))) {
        fail!(span, "a vector's components have no addresses");
    }
    Ok(Expr { ty: Type::Pointer(Arc::clone(view)), span, ..reference })
}
