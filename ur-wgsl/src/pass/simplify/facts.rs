//! What `simplify` knows at the current place in the kernel. Every change is logged, so that what it
//! learns inside a branch or loop is rolled back when it leaves.

use std::collections::HashMap;

use super::range::{Range, is_tracked};
use crate::ir::{Address, Binary, Op, Ty, Unary, Value, Var};
use crate::pass::alignment;

/// Something whose value may be known already.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// The result of a pure operation.
    Result(Ty, Op),
    Content(Var),
    /// The content of a cell, in this version of its memory.
    Cell(Ty, Address, usize),
    /// The greatest constant whose sum with the first `U32` is known to be below the second.
    Room(Value, Value),
}

enum Change {
    Known(Key, Option<Value>),
    Range(usize, Range),
}

/// A state of the facts, which they can be rolled back to.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

struct Definition {
    op: Op,
    range: Range,
    /// The number of low bits that are certainly zero.
    zeros: u32,
}

#[derive(Default)]
pub(super) struct Facts {
    values: Vec<Definition>,
    known: HashMap<Key, Value>,
    log: Vec<Change>,
}

impl Facts {
    /// Makes a value that `op` defines.
    pub(super) fn define(&mut self, ty: Ty, op: Op) -> Value {
        let value = Value::Computed(ty, self.values.len());
        let zeros = alignment::zeros_of_result(&op, |id| self.values[id].zeros);
        self.values.push(Definition { op, range: Range::of(value), zeros });
        value
    }

    /// The number of values that have been defined.
    pub(super) fn count(&self) -> usize {
        self.values.len()
    }

    /// Forgets the values from this id on, which no fact may mention any more.
    pub(super) fn truncate(&mut self, count: usize) {
        self.values.truncate(count);
    }

    pub(super) fn op(&self, value: Value) -> Option<&Op> {
        value.id().map(|id| &self.values[id].op)
    }

    pub(super) fn range(&self, value: Value) -> Range {
        value.id().map_or(Range::of(value), |id| self.values[id].range)
    }

    /// The number of the value's low bits that are certainly zero.
    pub(super) fn zeros(&self, value: Value) -> u32 {
        alignment::zeros_of(value, |id| self.values[id].zeros)
    }

    /// The constant that the value equals here, or else the value itself.
    pub(super) fn resolve(&self, value: Value) -> Value {
        self.range(value).single().map_or(value, |bits| Value::Constant(value.ty(), bits.into()))
    }

    pub(super) fn get(&self, key: &Key) -> Option<Value> {
        self.known.get(key).map(|&value| self.resolve(value))
    }

    pub(super) fn set(&mut self, key: Key, value: Option<Value>) {
        let old = match value {
            Some(value) => self.known.insert(key.clone(), value),
            None => self.known.remove(&key),
        };
        self.log.push(Change::Known(key, old));
    }

    /// Records that the value is within the range. A contradiction is ignored: it arises only in
    /// code that never runs.
    pub(super) fn restrict(&mut self, value: Value, range: Range) {
        let (Some(id), true) = (value.id(), is_tracked(value.ty())) else { return };
        let old = self.values[id].range;
        if let Some(new) = old.intersection(range).filter(|&new| new != old) {
            self.values[id].range = new;
            self.log.push(Change::Range(id, old));
        }
    }

    /// Records the truth of a condition, and what follows from it.
    pub(super) fn assume(&mut self, condition: Value, holds: bool) {
        let (mut pending, mut comparisons) = (vec![(condition, holds)], Vec::new());
        while let Some((condition, holds)) = pending.pop() {
            if self.range(condition).single().is_some() {
                continue;
            }
            self.restrict(condition, Range::only(holds.into()));
            match (self.op(condition), holds) {
                (Some(&Op::Unary(Unary::Not, opposite)), _) => pending.push((opposite, !holds)),
                (Some(&Op::Binary(Binary::And, left, right)), true)
                | (Some(&Op::Binary(Binary::Or, left, right)), false) => {
                    pending.extend([(left, holds), (right, holds)]);
                }
                (Some(&Op::Binary(op, left, right)), _) if left.ty().is_integer() => {
                    comparisons.push((op, left, right, holds));
                }
                _ => {}
            }
        }
        // In `i < 8 && i >= 0`, the first comparison tells nothing until the second is known.
        for &(op, left, right, holds) in comparisons.iter().chain(&comparisons) {
            match (op, holds) {
                _ if left.ty().is_wide() => {}
                (Binary::Lt, true) => {
                    self.order(left, right, 1);
                    self.record_room(left, right);
                }
                (Binary::Lt, false) => self.order(right, left, 0),
                (Binary::Eq, true) => self.restrict(left, self.range(right)),
                (Binary::Eq, false) if right.bits() == Some(0) => {
                    self.restrict(left, Range { low: 1, ..Range::ALL });
                }
                _ => {}
            }
        }
    }

    /// If the value is the sum of another and a constant, and that sum does not wrap, returns the two.
    pub(super) fn split_constant(&self, value: Value) -> Option<(Value, u32)> {
        let &Op::Binary(Binary::Add, rest, Value::Constant(Ty::U32 | Ty::I32, constant)) =
            self.op(value)?
        else {
            return None;
        };
        let constant = constant as u32;
        self.range(rest).high.checked_add(constant).map(|_| (rest, constant))
    }

    /// Records that an index is below a length, which also holds for the indices just before it.
    fn record_room(&mut self, index: Value, length: Value) {
        if let (Ty::U32, Some((first, room))) = (index.ty(), self.split_constant(index))
            && !self.is_below(index, length)
        {
            self.set(Key::Room(first, length), Some(Value::word(room)));
        }
    }

    /// Whether an index is below a length because a later one is. It may follow the first by a constant, and by a
    /// term whose range is known.
    pub(super) fn is_below(&self, index: Value, length: Value) -> bool {
        let has_room = |first: Value, distance: u32| {
            let room = self.get(&Key::Room(first, length)).and_then(Value::bits);
            room.is_some_and(|room| u64::from(distance) <= room)
        };
        let (rest, constant) = self.split_constant(index).unwrap_or((index, 0));
        let is_near = |first: Value, term: Value| {
            self.range(term).high.checked_add(constant).is_some_and(|most| has_room(first, most))
        };
        has_room(rest, constant)
            || matches!(self.op(rest), Some(&Op::Binary(Binary::Add, a, b)) if is_near(a, b) || is_near(b, a))
    }

    /// Records that `less + gap <= more`, by the signedness of their type.
    fn order(&mut self, less: Value, more: Value, gap: u32) {
        let (ty, low) = (less.ty(), self.range(less));
        if low.is_unsigned(ty) {
            let all = if ty.is_signed() { Range::NOT_NEGATIVE } else { Range::ALL };
            self.restrict(more, Range { low: low.low.saturating_add(gap), ..all });
            self.restrict(less, Range::up_to(self.range(more).high.saturating_sub(gap)));
        }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(self.log.len())
    }

    pub(super) fn roll_back(&mut self, mark: Mark) {
        for change in self.log.drain(mark.0..).rev() {
            match change {
                Change::Known(key, Some(old)) => _ = self.known.insert(key, old),
                Change::Known(key, None) => _ = self.known.remove(&key),
                Change::Range(id, old) => self.values[id].range = old,
            }
        }
    }
}
