//! The layout of the memory in which a workgroup keeps what is not in registers. `control` and
//! `lanes` address it.
//!
//! Scratch memory holds the spill rows, the workgroup variables, and then the frames. A frame holds
//! one batch's private memories, interleaved by lane, and its values that are live across a
//! barrier.

use std::collections::HashMap;

use crate::ir::{Kernel, Op, Space, Stmt, StmtKind, Ty, Value};

/// The size of a spill row, which has room for any one value of a whole batch.
pub(super) const SPILL_ROW_BYTES: usize = 128;
/// The number of spill rows. A loop over the lanes reads its operands from them, and writes its
/// result to the last.
pub(super) const SPILL_ROWS: usize = 5;

pub(super) struct Layout {
    pub(super) lanes: u32,
    pub(super) batches: u32,
    /// The local id of every lane along x, then y, then z, followed by the constant memories.
    pub(super) table: Vec<u8>,
    /// Each memory's offset: in the table, in scratch memory, or in the frame.
    pub(super) memories: HashMap<usize, usize>,
    /// The offset in the frame of each value that is live across a barrier.
    pub(super) values: HashMap<usize, usize>,
    /// The offset in the frame of each variable that is live across a barrier.
    pub(super) vars: HashMap<usize, usize>,
    pub(super) first_frame: usize,
    /// Bytes from one batch's frame to the next. With no barrier it is 0, and all batches use one
    /// frame.
    pub(super) frame_step: usize,
    pub(super) scratch_bytes: usize,
}

/// Allocates `bytes` at the end of an area, and returns their offset.
fn place(end: &mut usize, bytes: usize) -> usize {
    std::mem::replace(end, *end + bytes.next_multiple_of(16))
}

impl Layout {
    pub(super) fn new(kernel: &Kernel, lanes: u32) -> Self {
        let (items, [x, y, _]) = (kernel.items(), kernel.size);
        let batches = items.div_ceil(lanes);
        // Lanes beyond the last item repeat its id, so that indices proved in bounds are in bounds
        // for them too.
        let all = (0..batches * lanes).map(|lane| lane.min(items - 1));
        let ids = all
            .clone()
            .map(|item| item % x)
            .chain(all.clone().map(|item| item / x % y))
            .chain(all.map(|item| item / x / y));
        let mut table: Vec<_> = ids.flat_map(u32::to_ne_bytes).collect();
        let (mut first_frame, mut frame) = (SPILL_ROWS * SPILL_ROW_BYTES, 0);
        let memories: HashMap<_, _> = kernel
            .internal_memories()
            .map(|(id, memory)| {
                let offset = match &memory.space {
                    Space::Constant(data) => {
                        table.extend_from_slice(data);
                        table.len() - data.len()
                    }
                    Space::Private => place(&mut frame, (memory.bytes * lanes) as usize),
                    _ => place(&mut first_frame, memory.bytes as usize),
                };
                (id, offset)
            })
            .collect();
        let mut room = |ty: Ty| place(&mut frame, (ty.unsigned().bits() / 8 * lanes) as usize);
        let mut crossing = EpochCrossings {
            defined: vec![None; kernel.counts.values],
            var_epochs: vec![None; kernel.counts.vars],
            across: vec![false; kernel.counts.vars],
            ..EpochCrossings::default()
        };
        crossing.list(&kernel.body);
        let values: HashMap<_, _> = crossing
            .found
            .iter()
            .filter_map(|value| Some((value.id()?, room(value.ty()))))
            .collect();
        let vars =
            crate::ir::assigned(&kernel.body).into_iter().filter(|var| crossing.across[var.id]);
        let vars: HashMap<_, _> = vars.map(|var| (var.id, room(var.ty))).collect();
        let frame_step = if crossing.epoch > 0 { frame } else { 0 };
        let scratch_bytes = first_frame + frame + frame_step * (batches as usize - 1);
        Self {
            lanes,
            batches,
            table,
            memories,
            values,
            vars,
            first_frame,
            frame_step,
            scratch_bytes,
        }
    }
}

/// Whether registers may lose their values at the start of this statement: it is a barrier, or a
/// loop with one. The code from one such statement to the next is an epoch.
pub(super) fn starts_epoch(statement: &Stmt) -> bool {
    let is_barrier = |statement: &Stmt| matches!(&statement.kind, StmtKind::Barrier { .. });
    matches!(&statement.kind, StmtKind::Loop(_, body) if crate::ir::any(body, is_barrier))
        || is_barrier(statement)
}

/// Finds the values that are used in a later epoch than the one that defines them. Inputs are left
/// out, as they are loaded again.
#[derive(Default)]
struct EpochCrossings {
    epoch: usize,
    defined: Vec<Option<usize>>,
    found: Vec<Value>,
    var_epochs: Vec<Option<usize>>,
    /// Whether each variable is accessed in more than one epoch.
    across: Vec<bool>,
}

impl EpochCrossings {
    fn list(&mut self, list: &[Stmt]) {
        for statement in list {
            for value in statement.operands() {
                if value.id().is_some_and(|id| {
                    self.defined[id].take_if(|epoch| *epoch != self.epoch).is_some()
                }) {
                    self.found.push(value);
                }
            }
            if let StmtKind::Set(var, _) | StmtKind::Let(_, Op::Get(var)) = statement.kind {
                self.across[var.id] |=
                    *self.var_epochs[var.id].get_or_insert(self.epoch) != self.epoch;
            }
            self.epoch += usize::from(starts_epoch(statement));
            match &statement.kind {
                StmtKind::Let(_, Op::Input(_)) => {}
                StmtKind::Let(Value::Computed(_, id), _) => self.defined[*id] = Some(self.epoch),
                _ => statement.lists().into_iter().for_each(|inner| self.list(inner)),
            }
        }
    }
}
