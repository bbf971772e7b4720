//! Checks the bounds of the loads and stores of Vulkan's matrix types, for `matrix`.
//!
//! Only the driver knows which elements a lane holds. To access them one by one, the lane first loads a
//! constant matrix of the same type in which each element is its own position.

use std::collections::HashMap;

use super::matrix_of;
use crate::ir::{
    Address, Builder, Kernel, Matrix, MatrixAccess, MatrixOp, Memory, Op, Space, StmtKind, Term,
    Ty, Value,
};

struct Expander<'a> {
    builder: &'a Builder,
    memories: &'a mut Vec<Memory>,
    /// For each type of element, the constant memory that holds 0, 1, 2 and so on.
    counting: HashMap<Ty, usize>,
}

pub(super) fn expand(kernel: &mut Kernel) {
    let builder = &Builder::after(kernel.counts);
    let mut expander =
        Expander { builder, memories: &mut kernel.memories, counting: HashMap::new() };
    builder.rewrite(&mut kernel.body, &mut |kind| match kind {
        StmtKind::Let(value, Op::Matrix(MatrixOp::Load(access)))
            if let Some(matrix) = matrix_of(value) =>
        {
            let result = builder.var(builder.term(Value::Constant(value.ty(), 0)));
            let matrix_op = |op| builder.emit(value.ty(), Op::Matrix(op));
            expander.checked(
                &access,
                matrix,
                |whole| builder.set(result, matrix_op(MatrixOp::Load(whole.into()))),
                |index, at| {
                    let (old, element) = (builder.get(result), builder.load(matrix.element(), at));
                    builder
                        .set(result, matrix_op(MatrixOp::Replace(old.value, index, element.value)));
                },
            );
            builder.push(StmtKind::Let(value, Op::Get(result)));
        }
        StmtKind::StoreMatrix(access, value) if let Some(matrix) = matrix_of(value) => {
            expander.checked(
                &access,
                matrix,
                |whole| builder.push(StmtKind::StoreMatrix(whole.into(), value)),
                |index, at| builder.store(at, element(builder, value, matrix, index)),
            );
        }
        kind => builder.push(kind),
    });
    kernel.counts = builder.counts();
}

fn element(builder: &Builder, value: Value, matrix: Matrix, index: Value) -> Term<'_> {
    builder.emit(matrix.element(), Op::Matrix(MatrixOp::Element(value, index)))
}

impl Expander<'_> {
    /// Runs `whole` if the access suits the instruction, and otherwise `each` for every element of this
    /// lane, with its index and its address.
    fn checked(
        &mut self,
        access: &MatrixAccess,
        matrix: Matrix,
        whole: impl FnOnce(MatrixAccess),
        each: impl FnOnce(Value, &Address),
    ) {
        let (builder, size) = (self.builder, u32::from(matrix.size));
        let positions = self.positions(matrix);
        let one_by_one = || {
            let positions =
                builder.emit(Ty::Matrix(matrix), Op::Matrix(MatrixOp::Load(positions.into())));
            builder.repeat(builder.emit(Ty::U32, Op::Matrix(MatrixOp::Length(matrix))), |index| {
                let position =
                    element(builder, positions.value, matrix, index.value).convert(Ty::U32);
                each(index.value, &access.element(position / size, position % size));
            });
        };
        let alignment = self.memories[access.array.memory].alignment;
        let suits = access.suits_instruction(builder, size, alignment);
        builder.branch(suits, || whole(access.unchecked()), one_by_one);
    }

    /// Where the matrix of positions is.
    fn positions(&mut self, matrix: Matrix) -> MatrixAccess {
        let ty = matrix.element();
        let memory = *self.counting.entry(ty).or_insert_with(|| {
            let bits = (0..16 * 16).filter_map(|number| Value::number(ty, number.into()).bits());
            let bytes =
                bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.bytes() as usize));
            self.memories.push(Memory::new(Space::Constant(bytes.collect()), 16 * 16 * ty.bytes()));
            self.memories.len() - 1
        });
        MatrixAccess {
            array: Address { bytes: ty.bytes(), ..Address::of(memory) },
            first: Value::word(0),
            stride: Value::word(matrix.size.into()),
            length: None,
            is_row_major: true,
        }
    }
}
