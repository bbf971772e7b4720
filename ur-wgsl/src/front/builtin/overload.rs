//! Overload resolution: fits the types of a call's arguments to one row of the table of built-ins.

use crate::front::types::{Scalar, Type};

/// The exact types of a call.
pub(in crate::front) struct Signature {
    pub(in crate::front) parameters: Vec<Type>,
    pub(in crate::front) result: Type,
}

pub(super) struct Overload {
    /// The types that `T` may be.
    pub(super) scalars: &'static [Scalar],
    pub(super) parameters: &'static [Pattern],
    pub(super) result: Pattern,
}

/// The type of a parameter or a result, in terms of `T` and of size variables.
#[derive(Clone, Copy)]
pub(super) enum Pattern {
    /// This shape of `T`.
    Generic(Shape),
    Fixed(Shape, Scalar),
    /// A pointer to an `atomic<T>`.
    AtomicPointer,
    /// An `i32` or a `u32`.
    Lane,
    /// The struct that this built-in returns.
    ResultOf(&'static str),
    Nothing,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// A scalar, or a vector of exactly this size.
    Size(u32),
    /// `N` components, where `N` may be 1.
    ScalarOrVector,
    Vector(Variable),
    /// The columns and the rows.
    Matrix(Variable, Variable),
}

/// A size that is the same wherever an overload names it.
type Variable = usize;
pub(super) const N: Variable = 0;
pub(super) const C: Variable = 1;
pub(super) const R: Variable = 2;
pub(super) const K: Variable = 3;

/// The value of each size variable, or 0 while it has none.
#[derive(Default)]
struct Sizes([u32; 4]);

impl Sizes {
    fn bind(&mut self, variable: Variable, size: u32) -> bool {
        let old = std::mem::replace(&mut self.0[variable], size);
        old == 0 || old == size
    }

    fn fit(&mut self, shape: Shape, ty: &Type) -> bool {
        match (shape, ty, ty.components()) {
            (Shape::Size(wanted), _, Some((size, _))) => size == wanted,
            (Shape::ScalarOrVector, _, Some((size, _))) => self.bind(N, size),
            (Shape::Vector(variable), &Type::Vector(size, _), _) => self.bind(variable, size),
            (Shape::Matrix(across, down), &Type::Matrix { columns, rows, .. }, _) => {
                self.bind(across, columns) && self.bind(down, rows)
            }
            _ => false,
        }
    }

    fn ty(&self, shape: Shape, scalar: Scalar) -> Type {
        match shape {
            Shape::Size(size) => Type::with_components(size, scalar),
            Shape::ScalarOrVector => Type::with_components(self.0[N].max(1), scalar),
            Shape::Vector(variable) => Type::Vector(self.0[variable], scalar),
            Shape::Matrix(across, down) => {
                Type::Matrix { columns: self.0[across], rows: self.0[down], scalar }
            }
        }
    }
}

/// `i32`s or `u32`s, whichever `argument` has. An abstract integer becomes an `i32`.
pub(super) fn integers(size: u32, argument: Option<&Type>) -> Type {
    let is_unsigned = argument.and_then(Type::scalar) == Some(Scalar::U32);
    Type::with_components(size, if is_unsigned { Scalar::U32 } else { Scalar::I32 })
}

impl Overload {
    pub(super) fn fit(&self, arguments: &[&Type], is_const: bool) -> Option<Signature> {
        if arguments.len() != self.parameters.len() {
            return None;
        }
        let (mut sizes, mut common) = (Sizes::default(), None::<Scalar>);
        for (&pattern, &argument) in self.parameters.iter().zip(arguments) {
            let scalar = match (pattern, argument) {
                (Pattern::Generic(shape), _) if sizes.fit(shape, argument) => argument.scalar()?,
                (Pattern::AtomicPointer, Type::Pointer(view)) => match view.ty {
                    Type::Atomic(scalar) => scalar,
                    _ => return None,
                },
                (Pattern::Fixed(shape, _), _) if sizes.fit(shape, argument) => continue,
                (Pattern::Lane, _) => continue,
                _ => return None,
            };
            common = Some(common.map_or(Some(scalar), |common| common.join(scalar))?);
        }
        let scalar = self.scalars.iter().copied().find(|&candidate| {
            (is_const || !candidate.is_abstract())
                && common.is_none_or(|common| common.converts_to(candidate))
        })?;
        let ty = |pattern, argument: Option<&Type>| match pattern {
            Pattern::Generic(shape) => sizes.ty(shape, scalar),
            Pattern::Fixed(shape, scalar) => sizes.ty(shape, scalar),
            Pattern::Lane => integers(1, argument),
            Pattern::ResultOf(function) => {
                Type::result_of(function, &sizes.ty(Shape::ScalarOrVector, scalar))
            }
            Pattern::AtomicPointer | Pattern::Nothing => argument.cloned().unwrap_or(Type::Nothing),
        };
        let parameters = self.parameters.iter().zip(arguments);
        Some(Signature {
            parameters: parameters
                .map(|(&pattern, argument)| ty(pattern, Some(argument)))
                .collect(),
            result: ty(self.result, None),
        })
    }
}
