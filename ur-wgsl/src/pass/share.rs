//! Lets private memories whose lives do not overlap share one place. Lowering gives every variable of
//! every inlined call a memory of its own, and few of those hold anything at the same time.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use crate::ir::{Kernel, Space, Stmt, StmtKind};

/// The first and last statement at which a memory holds anything, numbered in the order of the text.
#[derive(Clone, Copy)]
struct Life {
    function: usize,
    first: usize,
    last: usize,
    /// Whether another function accesses it too.
    escapes: bool,
}

struct Lives {
    each: Vec<Option<Life>>,
    function: usize,
    position: usize,
    /// For each loop around the current statement, where it starts, and the memories from before it
    /// that it accesses. They live until it ends.
    loops: Vec<(usize, Vec<usize>)>,
}

impl Lives {
    fn list(&mut self, list: &[Stmt]) {
        for statement in list {
            self.position += 1;
            let (function, now) = (self.function, self.position);
            if let Some(at) = statement.address() {
                let new = Life { function, first: now, last: now, escapes: false };
                let life = self.each[at.memory].get_or_insert(new);
                life.escapes |= life.function != function;
                life.last = now;
                let outermost = self.loops.partition_point(|(start, _)| *start < life.first);
                self.loops
                    .get_mut(outermost)
                    .into_iter()
                    .for_each(|(_, used)| used.push(at.memory));
            }
            let is_loop = matches!(statement.kind, StmtKind::Loop(..));
            self.loops.extend(is_loop.then_some((now, Vec::new())));
            statement.lists().into_iter().for_each(|inner| self.list(inner));
            for memory in self.loops.pop_if(|_| is_loop).into_iter().flat_map(|(_, used)| used) {
                self.each[memory].iter_mut().for_each(|life| life.last = self.position);
            }
        }
    }
}

pub(super) fn share(kernel: &mut Kernel) {
    let each = vec![None; kernel.memories.len()];
    let mut lives = Lives { each, function: 0, position: 0, loops: Vec::new() };
    for body in kernel.bodies() {
        lives.list(body);
        lives.function += 1;
    }
    let mut private: Vec<_> = (lives.each.into_iter().enumerate())
        .filter_map(|(id, life)| Some((id, life?)))
        .filter(|(id, life)| kernel.memories[*id].space == Space::Private && !life.escapes)
        .collect();
    private.sort_unstable_by_key(|(_, life)| life.first);
    let mut places: Vec<_> = (0..kernel.memories.len()).collect();
    // A function may run while any memory of its callers is alive, so each has places of its own.
    for memories in private.chunk_by(|(_, a), (_, b)| a.function == b.function) {
        let (mut taken, mut free) = (BinaryHeap::<Reverse<(usize, usize)>>::new(), BTreeSet::new());
        for &(id, life) in memories {
            while let Some(&Reverse((_, place))) =
                taken.peek().filter(|Reverse((last, _))| *last < life.first)
            {
                taken.pop();
                free.insert((kernel.memories[place].bytes, place));
            }
            // The smallest place that is large enough, or else the largest, which grows.
            let bytes = kernel.memories[id].bytes;
            let best = free.range((bytes, 0)..).next().or(free.last()).copied();
            let (room, place) = best.and_then(|best| free.take(&best)).unwrap_or((bytes, id));
            kernel.memories[place].bytes = room.max(bytes);
            places[id] = place;
            taken.push(Reverse((life.last, place)));
        }
    }
    kernel.walk_mut(|statement| {
        statement.address_mut().into_iter().for_each(|at| at.memory = places[at.memory]);
    });
}
