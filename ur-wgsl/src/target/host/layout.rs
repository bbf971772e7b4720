//! Where a workgroup keeps what is not in registers.
//!
//! Scratch memory holds the exchange, the workgroup's variables, and then the frames. A frame has a
//! batch's private memories, with the lanes' cells side by side, and what lives across a barrier.

use std::collections::HashMap;

use crate::ir::{Kernel, Op, Space, Stmt, Ty, Value};
use crate::pass;

/// A row of the exchange has room for any one value of a batch.
pub(super) const ROW_BYTES: usize = 128;
/// Rows through which a loop over the lanes takes its operands and gives its result.
pub(super) const ROWS: usize = 5;

pub(super) struct Layout {
    pub(super) lanes: u32,
    pub(super) batches: u32,
    /// Each item's id along each axis, in three runs of whole batches, and then the constant memories.
    pub(super) table: Vec<u8>,
    /// Each memory's offset: in the table, in scratch memory, or in the frame.
    pub(super) memories: HashMap<usize, usize>,
    /// The offsets in the frame of the values and variables that live across a barrier.
    pub(super) values: HashMap<usize, usize>,
    pub(super) vars: HashMap<usize, usize>,
    pub(super) first_frame: usize,
    /// From one batch's frame to the next. With no barrier they all use the same.
    pub(super) frame_step: usize,
    pub(super) scratch_bytes: usize,
}

/// Takes room at the end of an area.
fn place(end: &mut usize, bytes: usize) -> usize {
    std::mem::replace(end, *end + bytes.next_multiple_of(16))
}

impl Layout {
    pub(super) fn new(kernel: &mut Kernel, lanes: u32) -> Self {
        let across = pass::prune(kernel);
        let (items, [x, y, _]) = (kernel.items(), kernel.size);
        let batches = items.div_ceil(lanes);
        // Lanes beyond the last item repeat it, so that its proofs of bounds hold for them too.
        let all = (0..batches * lanes).map(|lane| lane.min(items - 1));
        let ids = all
            .clone()
            .map(|it| it % x)
            .chain(all.clone().map(|it| it / x % y))
            .chain(all.map(|it| it / x / y));
        let mut table = Vec::from_iter(ids.flat_map(u32::to_ne_bytes));
        let (mut first_frame, mut frame) = (ROWS * ROW_BYTES, 0);
        let memories = HashMap::from_iter(kernel.own_memories().map(|(id, memory)| {
            let offset = match &memory.space {
                Space::Constant(data) => {
                    table.extend_from_slice(data);
                    table.len() - data.len()
                }
                Space::Private => place(&mut frame, (memory.bytes * lanes) as usize),
                _ => place(&mut first_frame, memory.bytes as usize),
            };
            (id, offset)
        }));
        let mut room = |ty: Ty| place(&mut frame, (ty.unsigned().bits() / 8 * lanes) as usize);
        let mut crossing =
            Crossing { defined: vec![None; kernel.counts.values], ..Crossing::default() };
        crossing.list(&kernel.body);
        let values = HashMap::from_iter(
            crossing.found.iter().filter_map(|it| Some((it.id()?, room(it.ty())))),
        );
        let vars = crate::ir::assigned(&kernel.body).into_iter().filter(|var| across[var.id]);
        let vars = HashMap::from_iter(vars.map(|var| (var.id, room(var.ty))));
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

/// Whether a register may not hold after this statement starts what it held before.
pub(super) fn starts_epoch(statement: &Stmt) -> bool {
    let is_barrier = |it: &Stmt| matches!(it, Stmt::Barrier { .. });
    matches!(statement, Stmt::Loop(_, body) if crate::ir::any(body, is_barrier))
        || is_barrier(statement)
}

/// Finds the values that are used in a later epoch than their own. Inputs are loaded anew instead.
#[derive(Default)]
struct Crossing {
    epoch: usize,
    defined: Vec<Option<usize>>,
    found: Vec<Value>,
}

impl Crossing {
    fn list(&mut self, list: &[Stmt]) {
        for statement in list {
            for value in statement.operands() {
                if value.id().is_some_and(|id| {
                    self.defined[id].take_if(|epoch| *epoch != self.epoch).is_some()
                }) {
                    self.found.push(value);
                }
            }
            self.epoch += usize::from(starts_epoch(statement));
            match statement {
                Stmt::Let(_, Op::Input(_)) => {}
                Stmt::Let(Value::Computed(_, id), _) => self.defined[*id] = Some(self.epoch),
                _ => statement.lists().into_iter().for_each(|inner| self.list(inner)),
            }
        }
    }
}
