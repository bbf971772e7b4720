//! Lowers the operations on cooperative matrices, for `builtin`. A matrix is one term, and a pass
//! expands it for a device that has no instructions for it.

use smallvec::smallvec;

use super::memory::Element;
use super::{Lowerer, Scalars, Val, term_type};
use crate::front::builtin::Builtin::{self, *};
use crate::front::tree::Expr;
use crate::front::types::{self, Cooperative, Scalar, Type};
use crate::ir::{Address, Builder, Matrix, MatrixAccess, MatrixOp, Op, Role, StmtKind, Term, Ty};

pub(super) fn ty_of(Cooperative { size, scalar, role }: Cooperative) -> Ty {
    let role = match role {
        types::Role::A => Role::A,
        types::Role::B => Role::B,
        types::Role::C => Role::C,
    };
    Ty::Matrix(Matrix { role, size: size as u8, is_half: scalar == Scalar::F16 })
}

/// Where a matrix of this type is, given a pointer to a `pointee` and perhaps a stride, which counts
/// such pointees. The matrix may take the rest of the array that the pointee is an element of.
fn access<'a>(
    builder: &'a Builder,
    matrix: Matrix,
    arguments: &[Val<'a>],
    pointee: &Type,
    is_row_major: bool,
) -> Box<MatrixAccess> {
    let Val::Pointer(pointer) = &arguments[0] else {
        unreachable!("the checker has found a pointer")
    };
    let number = |number: u32| builder.number(Ty::U32, number);
    let alone = || Element { array: pointer.at.clone(), index: number(0), length: number(1) };
    let Element { array, index, length } = pointer.element.clone().unwrap_or_else(alone);
    let width = pointee.scalar_count().unwrap_or(1);
    let stride = arguments.get(1).map(|stride| stride.clone().scalars()[0] * width);
    Box::new(MatrixAccess {
        array: Address { bytes: matrix.element().bytes(), ..array },
        first: (index * width).value,
        stride: stride.unwrap_or(number(matrix.size.into())).value,
        length: Some((length * width).value),
        is_row_major,
    })
}

impl<'a> Lowerer<'a> {
    /// Lowers one call whose `arguments` have these `values`.
    pub(super) fn cooperative(
        &mut self,
        function: Builtin,
        arguments: &[Expr],
        values: &[Val<'a>],
        result: &Type,
    ) -> Scalars<'a> {
        let (builder, term) = (self.builder, |index: usize| values[index].clone().scalars()[0]);
        // The memory of a matrix of the type `ty`, to which the argument with this index points.
        let mut memory = |ty: Ty, index: usize| {
            let (Ty::Matrix(matrix), pointer) = (ty, &arguments[index]) else {
                unreachable!("the checker has found a matrix")
            };
            let is_row_major = matches!(function, CoopLoadT | CoopStoreT);
            let at = access(builder, matrix, &values[index..], pointer.stored_type(), is_row_major);
            self.check_matrix(&at, matrix.size.into(), (&values[index], pointer.span));
            at
        };
        if let CoopStore | CoopStoreT = function {
            builder.push(StmtKind::StoreMatrix(memory(term(0).ty(), 1), term(0).value));
            return Scalars::new();
        }
        let ty = term_type(result);
        let emit = |op| builder.emit(ty, Op::Matrix(op));
        let matrix =
            |term: Term<'a>| if term.ty() == ty { term } else { emit(MatrixOp::Splat(term.value)) };
        smallvec![match function {
            Add => term(0) + term(1),
            Subtract => term(0) - term(1),
            Multiply => matrix(term(0)) * matrix(term(1)),
            CoopMultiplyAdd =>
                emit(MatrixOp::MultiplyAdd(term(0).value, term(1).value, term(2).value)),
            _ => emit(MatrixOp::Load(memory(ty, 0))),
        }]
    }
}
