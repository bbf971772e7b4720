//! Checks the bounds of the loads and stores of wgpu's matrix types, for `matrix`.
//!
//! Those types give no access to single elements. So a matrix that does not suit the instruction passes
//! through a tile of workgroup memory that its subgroup has to itself.

use std::collections::{BTreeMap, BTreeSet};

use super::{ROW_ALIGNMENT, matrix_of};
use crate::ir::{
    Address, Builder, Input, Kernel, Matrix, MatrixAccess, MatrixOp, Memory, Op, Ordering, Space,
    StmtKind, Ty, Value,
};
use crate::pass::Usage;

/// The workgroup memory that a device with such matrices has at least.
const WORKGROUP_BYTES: u64 = 32 << 10;

/// The bytes of a tile for each type of element: those of the largest matrix.
fn tile_bytes(types: &BTreeSet<Matrix>) -> BTreeMap<Ty, u32> {
    let mut tiles = BTreeMap::new();
    for matrix in types {
        let bytes = tiles.entry(matrix.element()).or_default();
        *bytes = (u32::from(matrix.size).pow(2) * matrix.element().bytes()).max(*bytes);
    }
    tiles
}

/// Whether there is room for the tiles, and each memory with matrices can be an array of their elements, as
/// wgpu requires. Its SPIR-V for a kernel with matrices is also invalid if that has to order storage.
pub(super) fn is_possible(kernel: &Kernel, types: &BTreeSet<Matrix>, lanes: u32) -> bool {
    let [mut matrices, mut atomics, mut floats, mut halves] = [const { BTreeSet::new() }; 4];
    kernel.walk(|statement| {
        let Some(at) = statement.address() else { return };
        let is_matrix =
            matches!(statement.kind, StmtKind::StoreMatrix(..) | StmtKind::Let(_, Op::Matrix(_)));
        let memory_if = |holds: bool| holds.then_some(at.memory);
        matrices.extend(memory_if(is_matrix));
        atomics.extend(memory_if(at.ordering == Ordering::Atomic));
        floats.extend(memory_if(is_matrix && at.bytes == 4));
        halves.extend(memory_if((is_matrix || statement.writes_memory()) && at.bytes == 2));
    });
    let orders_storage = atomics.iter().any(|&memory| kernel.memories[memory].is_buffer())
        || kernel.any(|statement| {
            matches!(
                statement.kind,
                StmtKind::Barrier { storage: true } | StmtKind::SubgroupBarrier
            )
        });
    let tiles = tile_bytes(types).values().sum::<u32>() * (kernel.items() / lanes);
    // The code generator rounds each array up.
    let padding = ROW_ALIGNMENT * kernel.internal_memories().count() as u32;
    !orders_storage
        && matrices.is_disjoint(&atomics)
        && floats.is_disjoint(&halves)
        && Usage::of(kernel).workgroup_bytes + u64::from(tiles + padding) <= WORKGROUP_BYTES
}

struct Expander<'a> {
    builder: &'a Builder,
    memories: &'a [Memory],
    lanes: u32,
    /// For each type of element, the memory of the tiles, and the bytes of one.
    tiles: BTreeMap<Ty, (usize, u32)>,
}

pub(super) fn expand(kernel: &mut Kernel, types: &BTreeSet<Matrix>, lanes: u32) {
    let (builder, subgroups) = (&Builder::after(kernel.counts), kernel.items() / lanes);
    let mut tiles = BTreeMap::new();
    for (ty, bytes) in tile_bytes(types) {
        tiles.insert(ty, (kernel.memories.len(), bytes));
        kernel.memories.push(Memory::new(Space::Workgroup, bytes * subgroups));
    }
    let expander = Expander { builder, memories: &kernel.memories, lanes, tiles };
    builder.rewrite(&mut kernel.body, &mut |kind| match kind {
        StmtKind::Let(value, Op::Matrix(MatrixOp::Load(access)))
            if let Some(matrix) = matrix_of(value) =>
        {
            let result = builder.var(builder.term(Value::Constant(value.ty(), 0)));
            let load = |from: MatrixAccess| {
                let load = Op::Matrix(MatrixOp::Load(from.into()));
                builder.set(result, builder.emit(value.ty(), load));
            };
            expander.checked(&access, matrix, load, |tile| {
                expander.copy(matrix, &access, tile);
                builder.push(StmtKind::SubgroupBarrier);
                load(tile.clone());
            });
            builder.push(StmtKind::Let(value, Op::Get(result)));
        }
        StmtKind::StoreMatrix(access, value) if let Some(matrix) = matrix_of(value) => {
            let store = |to: MatrixAccess| builder.push(StmtKind::StoreMatrix(to.into(), value));
            expander.checked(&access, matrix, store, |tile| {
                store(tile.clone());
                builder.push(StmtKind::SubgroupBarrier);
                expander.copy(matrix, tile, &access);
            });
        }
        kind => builder.push(kind),
    });
    kernel.counts = builder.counts();
}

impl Expander<'_> {
    /// Runs `whole` if the access suits the instruction, and otherwise `staged` with the subgroup's tile.
    fn checked(
        &self,
        access: &MatrixAccess,
        matrix: Matrix,
        whole: impl FnOnce(MatrixAccess),
        staged: impl FnOnce(&MatrixAccess),
    ) {
        let (builder, size) = (self.builder, u32::from(matrix.size));
        let through_tile = || {
            let (bytes, (memory, tile)) = (matrix.element().bytes(), self.tiles[&matrix.element()]);
            staged(&MatrixAccess {
                array: Address { bytes, ..Address::of(memory) },
                first: (builder.input(Input::Subgroup) * (tile / bytes)).value,
                stride: Value::word(size),
                length: None,
                is_row_major: true,
            });
            // No lane may start on the next matrix while another still reads this one.
            builder.push(StmtKind::SubgroupBarrier);
        };
        let alignment = self.memories[access.array.memory].alignment;
        let suits = access.suits_instruction(builder, size, alignment);
        builder.branch(suits, || whole(access.unchecked()), through_tile);
    }

    /// Has the lanes copy a matrix element by element. Where there are more lanes than elements, the
    /// spare ones repeat the work of others.
    fn copy(&self, matrix: Matrix, from: &MatrixAccess, to: &MatrixAccess) {
        let (builder, size) = (self.builder, u32::from(matrix.size));
        builder.repeat((size * size).div_ceil(self.lanes), |round| {
            let position = (round * self.lanes + builder.input(Input::Lane)) % (size * size);
            let [from, to] = [from, to].map(|side| side.element(position / size, position % size));
            builder.store(&to, builder.load(matrix.element(), &from));
        });
    }
}
