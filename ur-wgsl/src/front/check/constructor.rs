//! Checks calls of types, which construct or convert values, with or without a template list.

use super::Checker;
use super::call::types_of;
use crate::front::constant::Value;
use crate::front::tree::{Expr, ExprKind, Phase};
use crate::front::types::{Contents, Count, Scalar, Type};
use crate::front::{CompileResult, Span, fail};

impl Expr {
    pub(super) fn zero(ty: Type, span: Span) -> Self {
        // No operation on a cooperative matrix can be evaluated at compile time.
        let is_constant = !ty.contents().contains(Contents::COOPERATIVE);
        let phase = if is_constant { Phase::Const } else { Phase::Runtime };
        Self { kind: ExprKind::Constant(Value::zero(&ty)), ty, phase, span }
    }
}

/// The scalar type that all the arguments' scalars convert to, starting from `least`.
fn common_scalar(least: Option<Scalar>, arguments: &[Expr]) -> Option<Scalar> {
    let mut scalars = arguments.iter().map(|argument| argument.ty.scalar());
    let first = least.or_else(|| scalars.next()?)?;
    scalars.try_fold(first, |common, scalar| common.join(scalar?))
}

impl Checker<'_> {
    /// Constructs a vector or a matrix of this shape, whose scalar type the arguments decide.
    pub(super) fn infer_numeric(
        &mut self,
        shape: &Type,
        arguments: Vec<Expr>,
        span: Span,
    ) -> CompileResult<Expr> {
        let least = matches!(shape, Type::Matrix { .. }).then_some(Scalar::AbstractFloat);
        let scalar = match common_scalar(least, &arguments) {
            None if arguments.is_empty() => Scalar::AbstractInt,
            Some(scalar) if !arguments.is_empty() => scalar,
            _ => {
                fail!(span, "no scalar type follows from the arguments ({})", types_of(&arguments))
            }
        };
        self.construct(shape.with_scalar(scalar), arguments, span)
    }

    pub(super) fn infer_array(&mut self, arguments: Vec<Expr>, span: Span) -> CompileResult<Expr> {
        let Some(first) = arguments.first() else {
            fail!(span, "an array with no arguments needs its type and count: `array<T, count>()`");
        };
        let element = match common_scalar(None, &arguments) {
            Some(scalar) if first.ty.scalar() != Some(scalar) => first.ty.with_scalar(scalar),
            _ => first.ty.clone(),
        };
        let ty = Type::array(element, Count::Fixed(arguments.len() as u32));
        self.construct(ty.map_err(|error| error.or_span(span))?, arguments, span)
    }

    pub(super) fn construct(
        &mut self,
        ty: Type,
        mut arguments: Vec<Expr>,
        span: Span,
    ) -> CompileResult<Expr> {
        if !ty.is_constructible() {
            fail!(span, "a `{ty}` cannot be constructed");
        } else if arguments.is_empty() {
            return Ok(Expr::zero(ty, span));
        }
        if let ([only], Some(scalar), Some(_)) = (&arguments[..], ty.scalar(), ty.scalar_count())
            && only.ty.with_scalar(scalar) == ty
        {
            let converted = self.cast(arguments.remove(0), &ty)?;
            return Ok(Expr { span, ..converted });
        }
        let Some(parameters) = parameters(&ty, &arguments) else {
            fail!(span, "a `{ty}` cannot be made from the arguments ({})", types_of(&arguments));
        };
        let arguments = self.convert_all(arguments, &parameters)?;
        self.fold(ExprKind::Construct(arguments), ty, span)
    }
}

/// The types that the arguments must have to make a `ty`, if their number and shapes are right.
fn parameters(ty: &Type, arguments: &[Expr]) -> Option<Vec<Type>> {
    let count = arguments.len();
    match *ty {
        Type::Vector(size, scalar) => {
            let sizes = arguments.iter().map(|argument| Some(argument.ty.components()?.0));
            let sizes = sizes.collect::<Option<Vec<_>>>()?;
            let parts = sizes.iter().map(|&size| Type::with_components(size, scalar));
            (sizes == [1] || sizes.iter().sum::<u32>() == size).then(|| parts.collect())
        }
        Type::Matrix { columns, rows, scalar } if count == (columns * rows) as usize => {
            Some(vec![Type::Scalar(scalar); count])
        }
        _ => {
            let parts = (0..count as u32).map(|index| Some(ty.part(index)?.0));
            parts.collect::<Option<_>>().filter(|_| ty.part(count as u32).is_none())
        }
    }
}
