//! The layout of scratch memory, in which a workgroup keeps what is not in registers. The closure
//! fills in its header, and the generated code addresses the rest.
//!
//! | Part | Holds |
//! |---|---|
//! | Header | zeros, the spill rows, the workgroup's id, the buffers' addresses and the words |
//! | Common area | workgroup memory, what all batches agree on, and what lives within one region |
//! | A frame for each batch | private memories, values and variables that live across a barrier |

use std::collections::HashMap;
use std::mem;

use super::order::Order;
use super::shape::{Level, Shape};
use super::split::{Kind, Program};
use super::uniformity::Uniformity;
use super::{MAX_LANES, VECTOR_LANES};
use crate::ir::{Binary, Op, Space, StmtKind, Ty, Value, Var};

/// The size of the largest cell.
const CELL_BYTES: usize = 16;
/// A cell of zeros, which a load reads if it fails its guard.
pub(super) const ZERO_CELL: usize = 0;
/// A cell that a store writes if it fails its guard.
pub(super) const UNUSED_CELL: usize = ZERO_CELL + CELL_BYTES;
/// The spill rows, each with room for one value of a whole batch. A loop over the lanes keeps its
/// operands and its result in them.
const ROWS: usize = UNUSED_CELL + CELL_BYTES;
const ROW_BYTES: usize = CELL_BYTES * MAX_LANES as usize;
const ROW_COUNT: usize = 5;
/// The workgroup's id, as three `u32`.
pub(super) const GROUP_ID: usize = ROWS + ROW_COUNT * ROW_BYTES;
/// The address of each buffer's first bound byte, as a `u64`. The words follow.
pub(super) const POINTERS: usize = GROUP_ID + 16;
/// Scratch memory extends this far before and after every memory in it. So if one lane's cell is in
/// bounds, the cells within this distance of it can be read, and written back unchanged.
pub(super) const MARGIN_BYTES: usize = ROW_BYTES;
/// A region keeps the variables of its loops in registers if together they need no more than this.
const MAX_CACHED_REGISTERS: u32 = 12;

pub(super) fn row(index: usize) -> i32 {
    assert!(index < ROW_COUNT);
    (ROWS + index * ROW_BYTES) as i32
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    /// Whether the offset is from the start of the batch's frame, or that of scratch memory.
    pub(super) is_in_frame: bool,
    pub(super) offset: usize,
}

/// Where a memory is. For a buffer, the place holds its address.
#[derive(Clone, Copy)]
pub(super) struct MemoryPlace {
    pub(super) place: Place,
    /// What offsets and strides are multiplied by: the number of lanes, if their cells alternate.
    pub(super) scale: u32,
    /// Bytes from one lane's cell to the next lane's, which is 0 unless the memory is private.
    pub(super) lane_stride: u32,
}

/// Where something is accessed from.
#[derive(Clone, Copy, Default)]
struct Users {
    /// The function and the region of the first access.
    first: Option<[Option<usize>; 2]>,
    many_functions: bool,
    many_regions: bool,
}

impl Users {
    fn add(&mut self, function: Option<usize>, region: Option<usize>) {
        let first = *self.first.get_or_insert([function, region]);
        self.many_functions |= first[0] != function;
        self.many_regions |= first[1] != region;
    }
}

pub(super) struct Layout {
    pub(super) lanes: u32,
    pub(super) words: usize,
    pub(super) memories: Vec<Option<MemoryPlace>>,
    /// The place of each value that another function reads, unless that computes it again.
    pub(super) values: Vec<Option<Place>>,
    /// The operation of each value that is quicker to compute again than to load: an input, or a
    /// comparison of inputs and constants.
    pub(super) recomputed: HashMap<usize, Op>,
    /// The place of each variable that several functions access.
    pub(super) vars: Vec<Option<Place>>,
    /// For each label with a `Break` in another function, the offset of the mask of the lanes that
    /// have left for it.
    pub(super) masks: Vec<Option<usize>>,
    /// For each region, the variables that have a place but are in registers while it runs.
    pub(super) cached: Vec<Vec<Var>>,
    pub(super) first_frame: usize,
    pub(super) frame_bytes: usize,
}

/// The number of registers that hold a value of this shape, and the size of each.
fn registers(ty: Ty, shape: Shape, lanes: u32) -> (u32, usize) {
    let one = if ty.components().is_some() { CELL_BYTES } else { ty.bytes().max(4) as usize };
    match shape {
        Shape::Affine(_) => (1, one),
        Shape::Varying if ty == Ty::F64 => (lanes / 2, CELL_BYTES),
        Shape::Varying if one > 4 => (lanes, one),
        Shape::Varying => (lanes / VECTOR_LANES, CELL_BYTES),
    }
}

impl Layout {
    pub(super) fn new(
        program: &Program,
        order: &Order<'_>,
        shapes: &Uniformity,
        lanes: u32,
    ) -> Self {
        let (kernel, counts) = (&program.kernel, program.kernel.counts);
        let words = POINTERS + 8 * kernel.buffers().count();
        let mut layout = Self {
            lanes,
            words,
            memories: vec![None; kernel.memories.len()],
            values: vec![None; counts.values],
            vars: vec![None; counts.vars],
            recomputed: HashMap::new(),
            masks: Vec::new(),
            cached: vec![Vec::new(); program.kinds.len()],
            first_frame: words + 4 * kernel.words,
            frame_bytes: 0,
        };
        layout.place_memories(program, order);
        let mut values = vec![(Users::default(), None); counts.values];
        let mut vars = vec![(Users::default(), None); counts.vars];
        for entry in &order.entries {
            let mut add = |&value: &Value| {
                if let Some(id) = value.id().filter(|id| !layout.recomputed.contains_key(id)) {
                    values[id].0.add(entry.function, entry.root);
                    values[id].1 = Some((value.ty(), shapes.of(value)));
                }
            };
            entry.statement.kind.each_operand(&mut add);
            match entry.statement.kind {
                StmtKind::Let(Value::Computed(_, id), ref op) if layout.is_cheap(op) => {
                    layout.recomputed.insert(id, op.clone());
                }
                StmtKind::Let(ref result, _) => add(result),
                StmtKind::Set(var, _) => vars[var.id].0.add(entry.function, entry.root),
                _ => {}
            }
            if let StmtKind::Let(_, Op::Get(var)) = entry.statement.kind {
                vars[var.id].0.add(entry.function, entry.root);
                vars[var.id].1 = Some((var.ty, shapes.of_var(var)));
            }
        }
        [layout.values, layout.vars] = [values, vars].map(|all| {
            let place = |(users, held): (Users, Option<(Ty, Shape)>)| {
                let (ty, shape) = held.filter(|_| users.many_functions)?;
                let (count, bytes) = registers(ty, shape, lanes);
                let is_in_frame = users.many_regions && shape.level() > Level::Group;
                Some(layout.place(is_in_frame, count as usize * bytes))
            };
            all.into_iter().map(place).collect()
        });
        let mask = |&is_remote: &bool| is_remote.then(|| layout.place(false, 4).offset);
        layout.masks = shapes.is_remote.iter().map(mask).collect();
        layout.choose_cached(program, order, shapes);
        layout.first_frame = layout.first_frame.next_multiple_of(64);
        layout.frame_bytes = layout.frame_bytes.next_multiple_of(CELL_BYTES);
        layout
    }

    pub(super) fn scratch_bytes(&self, items: u32) -> usize {
        self.first_frame + self.frame_bytes * items.div_ceil(self.lanes) as usize + MARGIN_BYTES
    }

    fn is_cheap(&self, op: &Op) -> bool {
        match *op {
            Op::Input(_) => true,
            Op::Binary(Binary::Lt | Binary::Eq, a, b) => [a, b]
                .iter()
                .flat_map(|value| value.id())
                .all(|id| self.recomputed.contains_key(&id)),
            _ => false,
        }
    }

    fn place(&mut self, is_in_frame: bool, bytes: usize) -> Place {
        let end = if is_in_frame { &mut self.frame_bytes } else { &mut self.first_frame };
        let offset = end.next_multiple_of(bytes.next_power_of_two().min(CELL_BYTES));
        *end = offset + bytes;
        Place { is_in_frame, offset }
    }

    fn place_memories(&mut self, program: &Program, order: &Order<'_>) {
        let memories = &program.kernel.memories;
        let has_barriers = program.kinds.iter().filter(|&&kind| kind == Kind::Region).count() > 1;
        // For each memory, its users and the union of the sizes of its cells.
        let mut found = vec![(Users::default(), 0); memories.len()];
        for entry in &order.entries {
            let Some(at) = entry.statement.address() else { continue };
            let (users, sizes) = &mut found[at.memory];
            users.add(entry.function, entry.root);
            let is_shared = entry.root.is_some_and(|root| program.kinds[root] == Kind::Shared);
            users.many_regions = has_barriers && (users.many_regions || is_shared);
            *sizes |= at.bytes;
        }
        let mut pointer = POINTERS;
        for (id, (memory, (users, sizes))) in memories.iter().zip(found).enumerate() {
            let (place, scale, lane_stride) = match memory.space {
                Space::Buffer { .. } => {
                    let next = pointer + 8;
                    (Place { is_in_frame: false, offset: mem::replace(&mut pointer, next) }, 1, 0)
                }
                _ if sizes == 0 => continue,
                Space::Private => {
                    let bytes = memory.bytes.next_multiple_of(CELL_BYTES as u32);
                    let place = self.place(users.many_regions, (bytes * self.lanes) as usize);
                    if sizes.is_power_of_two() {
                        (place, self.lanes, sizes)
                    } else {
                        (place, 1, bytes)
                    }
                }
                _ => (self.place(false, (memory.bytes as usize).max(CELL_BYTES)), 1, 0),
            };
            let lane_stride = if self.lanes == 1 { 0 } else { lane_stride };
            self.memories[id] = Some(MemoryPlace { place, scale, lane_stride });
        }
    }

    /// A region caches every variable that has one value for the workgroup. If it has no pieces, it
    /// also caches those of its loops, unless they are so many that they would be spilled anyway.
    fn choose_cached(&mut self, program: &Program, order: &Order<'_>, shapes: &Uniformity) {
        let mut in_loops = vec![Vec::new(); program.kinds.len()];
        let mut has_pieces = vec![false; program.kinds.len()];
        let mut loop_end = 0;
        for (position, entry) in order.entries.iter().enumerate() {
            let Some(root) = entry.root else { continue };
            has_pieces[root] |= entry.function != entry.root;
            match entry.statement.kind {
                StmtKind::Loop(..) => loop_end = loop_end.max(entry.next),
                StmtKind::Set(var, _) | StmtKind::Let(_, Op::Get(var))
                    if self.vars[var.id].is_some() =>
                {
                    if shapes.of_var(var).level() == Level::Group {
                        self.cached[root].push(var);
                    } else if position < loop_end {
                        in_loops[root].push(var);
                    }
                }
                _ => {}
            }
        }
        for ((cached, mut in_loops), has_pieces) in
            self.cached.iter_mut().zip(in_loops).zip(has_pieces)
        {
            for vars in [&mut *cached, &mut in_loops] {
                vars.sort_unstable_by_key(|var| var.id);
                vars.dedup();
            }
            let count = |var: &Var| registers(var.ty, shapes.of_var(*var), self.lanes).0;
            if !has_pieces && in_loops.iter().map(count).sum::<u32>() <= MAX_CACHED_REGISTERS {
                cached.append(&mut in_loops);
            }
        }
    }
}
