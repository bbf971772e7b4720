//! Memories, and the addresses that loads, stores and atomics name. An address carries its own
//! bounds check, so no access in the IR is ever out of bounds.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    Buffer {
        writes: bool,
    },
    /// Holds zeros when the kernel starts.
    Workgroup,
    /// Every cell is stored before it is loaded, each time that the source's declaration is reached.
    /// So a memory holds nothing from before its first access, and can share its place.
    Private,
    Constant(Arc<[u8]>),
}

#[derive(Clone, Debug)]
pub(crate) struct Memory {
    pub(crate) space: Space,
    /// Size in bytes, a multiple of 4. For a buffer it is the smallest size allowed, which need not
    /// be.
    pub(crate) bytes: u32,
    /// A power of two that the memory's address is a multiple of. It is 16 for all but bindings.
    pub(crate) alignment: u32,
}

impl Memory {
    /// A memory that is no binding.
    pub(crate) fn new(space: Space, bytes: u32) -> Self {
        Self { space, bytes: bytes.next_multiple_of(4), alignment: 16 }
    }

    pub(crate) fn is_buffer(&self) -> bool {
        matches!(self.space, Space::Buffer { .. })
    }

    /// Whether nothing writes this memory during a launch.
    pub(crate) fn is_read_only(&self) -> bool {
        matches!(self.space, Space::Buffer { writes: false } | Space::Constant(_))
    }

    /// Whether another item can write this memory.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.space, Space::Buffer { writes: true } | Space::Workgroup)
    }
}

/// What a driver's compiler may do with a load or a store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Ordering {
    /// It may merge, move or repeat the access.
    #[default]
    Plain,
    /// It must load exactly once, and on this side of any barrier.
    Volatile,
    /// The access is a relaxed atomic one.
    Atomic,
}

/// The address of a cell: one aligned value in a memory, at `offset` plus each `U32` index times
/// its stride. The sum does not wrap, and for a buffer it may need more than 32 bits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub(crate) memory: usize,
    pub(crate) offset: u32,
    pub(crate) indices: SmallVec<[(Value, u32); 2]>,
    /// The bounds check: a `Bool` that is true where the cell is in the memory. Where it is false,
    /// a load or an atomic gives zero and no memory is touched. With none, the cell is in bounds
    /// for every item that reaches the access.
    pub(crate) guard: Option<Value>,
    /// The cell's size. A `U32` may be in a cell of 2 bytes, which holds its low bits.
    pub(crate) bytes: u32,
    pub(crate) ordering: Ordering,
    /// Whether the whole workgroup loads this cell while nothing writes it, as in
    /// `workgroupUniformLoad`.
    pub(crate) is_uniform: bool,
}

impl Address {
    /// The start of a memory.
    pub(crate) fn of(memory: usize) -> Self {
        Self { memory, ..Self::default() }
    }

    pub(crate) fn plus(&self, offset: u32) -> Self {
        Self { offset: self.offset + offset, ..self.clone() }
    }

    /// The address that is `index` times `stride` bytes further on. The caller checks the bounds.
    pub(crate) fn indexed(&self, index: Value, stride: u32) -> Self {
        let mut element = self.clone();
        match index.bits().and_then(|index| i32::try_from(index * u64::from(stride)).ok()) {
            Some(offset) if element.offset <= i32::MAX as u32 - offset as u32 => {
                element.offset += offset as u32;
            }
            _ => element.indices.push((index, stride)),
        }
        element
    }

    /// Whether the place is known when the kernel is compiled.
    pub(crate) fn is_constant(&self) -> bool {
        self.indices.is_empty() && self.guard.is_none()
    }
}

/// The elements that a cooperative matrix is loaded from or stored to. In row-major order, that of
/// row `r` and column `c` has the index `first + r * stride + c`, which does not wrap.
/// Every operand is the same in all lanes of the subgroup.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MatrixAccess {
    /// The address of the scalar with index 0.
    pub(crate) array: Address,
    pub(crate) first: Value,
    pub(crate) stride: Value,
    /// The number of scalars in the array. An element beyond it loads as zero, and is not stored.
    /// With none, the array has no guard, every element is in bounds, and rows are aligned to 16
    /// bytes, as a device's own instruction requires.
    pub(crate) length: Option<Value>,
    pub(crate) is_row_major: bool,
}
