//! Finds the shape of each value and variable, and where the lanes of a batch take different paths.
//! The translation to Cranelift's IR keeps affine values in scalar registers, and masks the rest.
//!
//! A shape refers to the lanes that reach a statement together. So a loop's counter stays uniform
//! under a branch that only some lanes take, and a variable that the branch sets is varying only if
//! it is read after the other lanes have come back. A statement is analysed again only when one of
//! its inputs changes, which each can do a few times at most.

use std::collections::{BTreeSet, HashSet};
use std::ptr;

use super::order::{List, Order};
use super::shape::{Affine, Level, Offsets, Shape};
use super::split::{Kind, Program};
use crate::ir::{Binary, Input, Label, Op, Space, Stmt, StmtKind, Ty, Unary, Value, Var};

/// The result of the analysis.
pub(super) struct Uniformity {
    lanes: u32,
    values: Vec<Shape>,
    vars: Vec<Option<Shape>>,
    /// Whether each value, and then each variable, may well count up from lane to lane.
    hints: Vec<bool>,
    /// The positions of the statements that read each value, and then each variable.
    readers: Vec<Vec<usize>>,
    /// For each block and loop, the items that reach its end together.
    labels: Vec<Level>,
    /// Whether each label has a `Break` in another function.
    pub(super) is_remote: Vec<bool>,
    /// Each `Set` whose variable holds a value that an inactive lane may read later.
    blends: HashSet<*const Stmt>,
    /// The statements that a `Break` to a masked label leaves, other than that label's own.
    exits: HashSet<*const Stmt>,
}

impl Uniformity {
    pub(super) fn of(&self, value: Value) -> Shape {
        match value {
            Value::Computed(_, id) => self.values[id],
            Value::Constant(_, bits) => Shape::constant(bits),
        }
    }

    pub(super) fn is_read(&self, value: Value) -> bool {
        value.id().is_some_and(|id| !self.readers[id].is_empty())
    }

    pub(super) fn of_var(&self, var: Var) -> Shape {
        self.vars[var.id].unwrap_or(Shape::constant(0))
    }

    /// Whether a test at run time is likely to find that each lane has one more than the last.
    pub(super) fn may_be_consecutive(&self, value: Value) -> bool {
        match (self.of(value), value.id()) {
            (Shape::Affine(affine), _) => affine.offsets.0[1] == 1,
            (_, id) => id.is_some_and(|id| self.hints[id]),
        }
    }

    /// Whether a `Break` to this label turns its lanes off, rather than jumps.
    pub(super) fn is_masked(&self, label: Label) -> bool {
        self.labels[label] == Level::Item || self.is_remote[label]
    }

    pub(super) fn blends(&self, set: &Stmt) -> bool {
        self.blends.contains(&ptr::from_ref(set))
    }

    /// Whether fewer lanes may be active after the statement than before it.
    pub(super) fn has_masked_exit(&self, statement: &Stmt) -> bool {
        self.exits.contains(&ptr::from_ref(statement))
    }

    /// The shape of a value that may differ in every item.
    fn varying(&self) -> Shape {
        if self.lanes == 1 { Shape::uniform(Level::Batch) } else { Shape::Varying }
    }

    /// The items that enter a statement's list together, and reach its end together.
    fn level_of_list(&self, owner: &Stmt) -> Level {
        match owner.kind {
            StmtKind::If(condition, ..) => self.of(condition).level(),
            StmtKind::Block(label, _) | StmtKind::Loop(label, _) => self.labels[label],
            _ => Level::Group,
        }
    }
}

struct Analysis<'a> {
    program: &'a Program,
    order: &'a Order<'a>,
    found: Uniformity,
    /// The positions of the statements that are to be analysed again.
    pending: BTreeSet<usize>,
    /// The first position that has never been analysed.
    next: usize,
}

pub(super) fn analyse(program: &Program, order: &Order<'_>, lanes: u32) -> Uniformity {
    let counts = program.kernel.counts;
    let mut found = Uniformity {
        lanes,
        readers: vec![Vec::new(); counts.values + counts.vars],
        values: vec![Shape::constant(0); counts.values],
        vars: vec![None; counts.vars],
        hints: vec![false; counts.values + counts.vars],
        labels: vec![Level::Group; counts.labels],
        is_remote: vec![false; counts.labels],
        blends: HashSet::new(),
        exits: HashSet::new(),
    };
    let readers = &mut found.readers;
    for (position, entry) in order.entries.iter().enumerate() {
        match entry.statement.kind {
            StmtKind::Let(_, Op::Get(var)) => readers[counts.values + var.id].push(position),
            ref kind => kind.each_operand(&mut |operand| {
                operand.id().into_iter().for_each(|id| readers[id].push(position));
            }),
        }
    }
    let mut analysis = Analysis { program, order, found, pending: BTreeSet::new(), next: 0 };
    while analysis.next < order.entries.len() {
        analysis.next += 1;
        analysis.statement(analysis.next - 1);
        while let Some(position) = analysis.pending.pop_first() {
            analysis.statement(position);
        }
    }
    analysis.mark_exits();
    analysis.found
}

fn is_label(statement: &Stmt, label: Label) -> bool {
    matches!(statement.kind, StmtKind::Block(own, _) | StmtKind::Loop(own, _) if own == label)
}

impl<'a> Analysis<'a> {
    /// The lists that a `Break` leaves, of which the last is its label's. One of the entry point
    /// has none.
    fn left_by(&self, position: usize, label: Label) -> Vec<(&'a List, &'a Stmt)> {
        let mut is_inside = true;
        let within =
            |&(_, owner): &(_, &Stmt)| std::mem::replace(&mut is_inside, !is_label(owner, label));
        self.order.enclosing(position).take_while(within).collect()
    }

    fn revisit_readers(&mut self, id: usize) {
        self.pending
            .extend(self.found.readers[id].iter().take_while(|&&reader| reader < self.next));
    }

    /// Queues the statements of a list that depend on its level.
    fn revisit_list(&mut self, positions: std::ops::Range<usize>) {
        let depends = |&position: &usize| {
            matches!(
                self.order.entries[position].statement.kind,
                StmtKind::Set(..) | StmtKind::Break(_)
            )
        };
        self.pending.extend((positions.start..positions.end.min(self.next)).filter(depends));
    }

    fn statement(&mut self, position: usize) {
        let statement = self.order.entries[position].statement;
        match statement.kind {
            StmtKind::Let(Value::Computed(ty, id), ref op) => {
                if let Op::Get(var) = *op {
                    self.widen(var, self.found.of_var(var), self.least_level(position));
                }
                let new = (self.shape(ty, op), self.hint(op) || self.found.hints[id]);
                if new != (self.found.values[id], self.found.hints[id]) {
                    (self.found.values[id], self.found.hints[id]) = new;
                    self.revisit_readers(id);
                }
            }
            StmtKind::Set(var, value) => self.set(position, var, value),
            StmtKind::If(..) => self.revisit_list(position + 1..self.order.entries[position].next),
            StmtKind::Break(label) => {
                let lists = self.left_by(position, label);
                let level = lists.iter().map(|(_, owner)| self.found.level_of_list(owner)).max();
                if let (Some(level), Some((body, _))) = (level, lists.last())
                    && level > self.found.labels[label]
                {
                    self.found.labels[label] = level;
                    self.revisit_list(body.owner + 1..self.order.entries[body.owner].next);
                }
            }
            _ => {}
        }
    }

    fn set(&mut self, position: usize, var: Var, value: Value) {
        let (entry, life) = (self.order.entries[position], self.order.lives[var.id]);
        // The items that skip these lists come back while the variable lives.
        let outlived = self.order.enclosing(position).take_while(|(list, _)| list.end < life.end);
        let (mut level, mut is_first) = (Level::Group, position == life.first);
        for (_, owner) in outlived {
            level = level.max(self.found.level_of_list(owner));
            is_first &= !matches!(owner.kind, StmtKind::Loop(..));
        }
        if level == Level::Item && !is_first {
            self.found.blends.insert(entry.statement);
        }
        self.widen(var, self.found.of(value), level.max(self.least_level(position)));
        let hint = self.program.kernel.counts.values + var.id;
        if self.found.may_be_consecutive(value) && !self.found.hints[hint] {
            self.found.hints[hint] = true;
            self.revisit_readers(hint);
        }
    }

    /// Only a region can keep a variable for the whole workgroup, as it starts each batch from the
    /// value that it was called with.
    fn least_level(&self, position: usize) -> Level {
        let function = self.order.entries[position].function;
        let is_region = function.is_some_and(|index| self.program.kinds[index] == Kind::Region);
        if is_region { Level::Group } else { Level::Batch }
    }

    fn widen(&mut self, var: Var, shape: Shape, level: Level) {
        let old = self.found.vars[var.id];
        let mut new = old.unwrap_or(shape).join(shape, level);
        // A variable that is halved would otherwise lose its zeros one by one.
        if let Shape::Affine(affine) = &mut new {
            affine.zeros = affine.zeros.min(super::MAX_LANES.ilog2());
        }
        if old != Some(new) {
            self.found.vars[var.id] = Some(new);
            self.revisit_readers(self.program.kernel.counts.values + var.id);
        }
    }

    fn hint(&self, op: &Op) -> bool {
        use Binary::{Add, And, Max, Min, Sub};
        let hint = |value| self.found.may_be_consecutive(value);
        match *op {
            Op::Get(var) => self.found.hints[self.program.kernel.counts.values + var.id],
            Op::Unary(Unary::Bitcast, a) | Op::Binary(Sub, a, _) => hint(a),
            Op::Binary(Add | And | Min | Max, a, b) | Op::Select(_, a, b) => hint(a) || hint(b),
            _ => false,
        }
    }

    fn shape(&self, ty: Ty, op: &Op) -> Shape {
        let (found, lanes) = (&self.found, self.found.lanes);
        let is_word = |ty| matches!(ty, Ty::U32 | Ty::I32);
        let mut level = Level::Group;
        op.each_operand(&mut |&operand| level = level.max(found.of(operand).level()));
        let at_least = |least: Level| match level.max(least) {
            Level::Item => found.varying(),
            level => Shape::uniform(level),
        };
        let counting = |level, zeros| {
            Shape::Affine(Affine { level, zeros, offsets: Offsets::steps(lanes, 1) })
        };
        match *op {
            Op::Get(var) => found.of_var(var),
            Op::Input(Input::Item(_)) => counting(Level::Batch, lanes.ilog2()),
            Op::Input(Input::Lane) => counting(Level::Group, u32::BITS),
            Op::Unary(Unary::Bitcast, a) if is_word(ty) && is_word(a.ty()) => found.of(a),
            Op::Binary(op, a, b) if is_word(a.ty()) => {
                let operands = [a, b]
                    .map(|operand| (found.of(operand), operand.bits().map(|bits| bits as u32)));
                Shape::binary(op, a.ty(), operands).unwrap_or_else(|| at_least(Level::Group))
            }
            Op::Select(condition, a, b) => {
                found.of(a).join(found.of(b), found.of(condition).level())
            }
            Op::Load(ref at) => match &self.program.kernel.memories[at.memory] {
                memory if memory.space == Space::Private => found.varying(),
                memory if memory.is_shared() && !at.is_uniform => at_least(Level::Batch),
                _ => at_least(Level::Group),
            },
            Op::Atomic(..) => found.varying(),
            Op::Shuffle(value, lane) => match found.of(value).level().min(found.of(lane).level()) {
                Level::Item => Shape::Varying,
                _ => Shape::uniform(Level::Batch),
            },
            Op::Ballot(..) => Shape::uniform(Level::Batch),
            _ => at_least(Level::Group),
        }
    }

    fn mark_exits(&mut self) {
        let breaks = self.order.entries.iter().enumerate().filter_map(|(position, entry)| {
            let StmtKind::Break(label) = entry.statement.kind else { return None };
            Some((position, label))
        });
        for (position, label) in breaks.clone() {
            let is_call = |(_, owner): &(_, &Stmt)| matches!(owner.kind, StmtKind::Call(_));
            self.found.is_remote[label] |= self.left_by(position, label).iter().any(is_call);
        }
        for (position, label) in breaks {
            if self.found.is_masked(label) {
                let left = self.left_by(position, label).into_iter().rev().skip(1);
                self.found.exits.extend(left.map(|(_, owner)| ptr::from_ref(owner)));
            }
        }
    }
}
