//! Vulkan's subgroup and cooperative matrix instructions.

use spirv::{
    Capability, CooperativeMatrixLayout, GroupOperation, Op as Code, Scope, StorageClass, Word,
};

use super::Vulkan;
use crate::codegen::spirv::arithmetic::by_kind;
use crate::codegen::spirv::writer::Writer;
use crate::ir::{Binary, Extent, MatrixAccess, MatrixOp, Op, StmtKind, Ty, Value};

pub(super) fn operation(out: &mut Writer, ty: Ty, op: &Op) -> Word {
    let scope = out.word(Scope::Subgroup as u32);
    match *op {
        Op::Ballot(vote, word) => out.ballot(vote, word),
        Op::Shuffle(value, lane) => {
            out.require(Capability::GroupNonUniformShuffle);
            let operands = [scope, out.value(value), out.value(lane)];
            out.emit(Code::GroupNonUniformShuffle, ty, &operands)
        }
        Op::Collective(op, _, vote) if ty == Ty::Bool => {
            out.require(Capability::GroupNonUniformVote);
            let operands = [scope, out.value(vote)];
            out.emit(
                if op == Binary::And { Code::GroupNonUniformAll } else { Code::GroupNonUniformAny },
                ty,
                &operands,
            )
        }
        Op::Collective(op, extent, value) => {
            out.require(Capability::GroupNonUniformArithmetic);
            let codes = match op {
                Binary::Add => [
                    Code::GroupNonUniformFAdd,
                    Code::GroupNonUniformIAdd,
                    Code::GroupNonUniformIAdd,
                ],
                Binary::Mul => [
                    Code::GroupNonUniformFMul,
                    Code::GroupNonUniformIMul,
                    Code::GroupNonUniformIMul,
                ],
                Binary::Min => [
                    Code::GroupNonUniformFMin,
                    Code::GroupNonUniformSMin,
                    Code::GroupNonUniformUMin,
                ],
                Binary::Max => [
                    Code::GroupNonUniformFMax,
                    Code::GroupNonUniformSMax,
                    Code::GroupNonUniformUMax,
                ],
                Binary::And => [Code::GroupNonUniformBitwiseAnd; 3],
                Binary::Or => [Code::GroupNonUniformBitwiseOr; 3],
                _ => [Code::GroupNonUniformBitwiseXor; 3],
            };
            let extent = match extent {
                Extent::Reduce => GroupOperation::Reduce,
                Extent::Inclusive => GroupOperation::InclusiveScan,
                Extent::Exclusive => GroupOperation::ExclusiveScan,
            };
            let operands = [scope, extent as Word, out.value(value)];
            out.emit(by_kind(ty, codes), ty, &operands)
        }
        _ => unreachable!("{op} is no subgroup operation"),
    }
}

impl Vulkan<'_> {
    /// SPIR-V reaches a matrix's element by an index that is not constant only through a variable.
    pub(super) fn declare_matrix_variables(&mut self, out: &mut Writer) {
        self.kernel.walk(|statement| {
            if let StmtKind::Let(
                _,
                Op::Matrix(MatrixOp::Element(matrix, _) | MatrixOp::Replace(matrix, ..)),
            ) = statement.kind
            {
                let ty = out.ty(matrix.ty());
                let variables = self.matrix_variables.entry(matrix.ty());
                variables.or_insert_with(|| out.variable(StorageClass::Function, ty));
            }
        });
    }

    /// Stores a matrix in its variable, and returns a pointer to an element, which is a `ty`.
    fn element(&self, out: &mut Writer, matrix: Value, index: Value, ty: Ty) -> Word {
        let (variable, [whole, index]) = (
            self.matrix_variables[&matrix.ty()],
            [matrix, index].map(|operand| out.value(operand)),
        );
        out.statement(Code::Store, &[variable, whole]);
        let ty = out.ty(ty);
        let pointer = out.pointer_type(StorageClass::Function, ty);
        out.typed(Code::AccessChain, pointer, &[variable, index])
    }

    /// The pointer of a matrix's load or store, and its operands from the layout on.
    fn matrix_operands(&mut self, out: &mut Writer, access: &MatrixAccess) -> (Word, Vec<Word>) {
        let at = access.array.indexed(access.first, access.array.bytes);
        let cell = self.memories.cell(out, &at, at.bytes == 4);
        let layout = match access.is_row_major {
            true => CooperativeMatrixLayout::RowMajorKHR,
            false => CooperativeMatrixLayout::ColumnMajorKHR,
        };
        (
            cell.pointer,
            [vec![out.word(layout as u32), out.value(access.stride)], cell.operands].concat(),
        )
    }

    pub(super) fn store_matrix(&mut self, out: &mut Writer, access: &MatrixAccess, matrix: Value) {
        let ((pointer, rest), matrix) = (self.matrix_operands(out, access), out.value(matrix));
        out.statement(Code::CooperativeMatrixStoreKHR, &[vec![pointer, matrix], rest].concat());
    }

    pub(super) fn matrix_operation(&mut self, out: &mut Writer, ty: Ty, op: &MatrixOp) -> Word {
        let (code, operands) = match *op {
            MatrixOp::Splat(value) => (Code::CompositeConstruct, vec![out.value(value)]),
            MatrixOp::Load(ref access) => {
                let (pointer, rest) = self.matrix_operands(out, access);
                (Code::CooperativeMatrixLoadKHR, [vec![pointer], rest].concat())
            }
            MatrixOp::MultiplyAdd(a, b, c) => (
                Code::CooperativeMatrixMulAddKHR,
                [a, b, c].map(|operand| out.value(operand)).into(),
            ),
            MatrixOp::Length(matrix) => {
                (Code::CooperativeMatrixLengthKHR, vec![out.ty(Ty::Matrix(matrix))])
            }
            MatrixOp::Element(matrix, index) => {
                (Code::Load, vec![self.element(out, matrix, index, ty)])
            }
            MatrixOp::Replace(matrix, index, value) => {
                let operands = [self.element(out, matrix, index, value.ty()), out.value(value)];
                out.statement(Code::Store, &operands);
                (Code::Load, vec![self.matrix_variables[&ty]])
            }
            MatrixOp::Mma(..) | MatrixOp::LoadTiles(..) => unreachable!("{op} is for PTX"),
        };
        out.emit(code, ty, &operands)
    }
}
