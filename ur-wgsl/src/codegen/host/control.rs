//! Translates the control flow that one batch runs, for `function`. A branch that the lanes agree on
//! is a jump. Any other runs both arms, each under a mask of the lanes that take it, and a lane that
//! breaks is inactive until the others reach the end of its label.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, Block, InstBuilder, types};
use cranelift_frontend::Variable;

use super::function::Translator;
use super::lanes::{LaneValues, NO_TRAP};
use super::shape::Level;
use super::split::Kind;
use crate::ir::{Label, Op, Stmt, StmtKind, Value, any, walk};

/// An arm of up to this many simple statements costs less to run with no lane active than to skip.
const MAX_UNSKIPPED_STATEMENTS: usize = 6;

/// The most statements that one function translates a second time, for when all lanes are active.
pub(super) const COPY_BUDGET: usize = 400;

/// What a `Break` to an enclosing label of this function does.
#[derive(Clone, Copy)]
pub(super) enum Exit {
    Jump(Block),
    /// Adds the active lanes to this mask of those that wait at the label's end.
    Wait(Variable),
}

/// Whether an arm runs even if no lane takes it.
fn is_short(arm: &[Stmt]) -> bool {
    arm.len() <= MAX_UNSKIPPED_STATEMENTS
        && arm.iter().all(|statement| match &statement.kind {
            StmtKind::Let(_, op) => op.is_pure() || matches!(op, Op::Get(_)),
            kind => matches!(kind, StmtKind::Set(..) | StmtKind::Break(_)),
        })
}

impl Translator<'_> {
    /// Ends the current block with a jump to `to`, and continues in `next`.
    pub(super) fn jump(&mut self, to: Block, next: Block) {
        self.batch.out.ins().jump(to, &[]);
        self.batch.enter(next);
    }

    pub(super) fn list(&mut self, list: &[Stmt]) {
        let checkpoint = self.batch.checkpoint();
        for (index, statement) in list.iter().enumerate() {
            let was_full = self.batch.is_full;
            self.statement(statement);
            let has_masked_exit = self.plan.shapes.has_masked_exit(statement);
            self.batch.is_full = was_full && !has_masked_exit;
            if let (true, Some(&reconvergence)) = (has_masked_exit, self.reconvergences.last()) {
                let rest = &list[index + 1..];
                if was_full && self.can_copy(rest) {
                    self.full_or_masked(rest, reconvergence);
                    break;
                }
                let (mask, next) = (self.batch.active(), self.batch.block());
                self.batch.branch(mask, next, reconvergence);
            }
        }
        self.batch.forget(checkpoint);
    }

    /// Whether a list is worth a second copy, for when all lanes are active. If so, it is paid for.
    fn can_copy(&mut self, list: &[Stmt]) -> bool {
        if self.batch.lanes == 1 || self.batch.is_cold || list.len() > self.copy_budget {
            return false;
        }
        let gains = any(list, |statement| {
            statement.address().is_some() || self.plan.shapes.blends(statement)
        });
        let mut size = 0;
        walk(list, &mut |_| size += 1);
        let left = self.copy_budget.checked_sub(size).filter(|_| gains);
        left.map(|left| self.copy_budget = left).is_some()
    }

    /// Translates a list twice: with no masking for when all lanes are active, and for when some are.
    /// With none, it jumps to `skip`.
    fn full_or_masked(&mut self, list: &[Stmt], skip: Block) {
        let [full, partial, masked, end] = [(); 4].map(|()| self.batch.block());
        let (mask, all) = (self.batch.active(), self.batch.all_lanes());
        let is_full = self.batch.out.ins().icmp_imm_u(IntCC::Equal, mask, i64::from(all));
        self.batch.branch(is_full, full, partial);
        self.batch.is_full = true;
        self.list(list);
        self.jump(end, partial);
        self.batch.is_full = false;
        self.batch.branch(mask, masked, skip);
        self.list(list);
        self.jump(end, end);
    }

    /// Translates a list that goes on to `end` as soon as no lane is active, and continues there.
    pub(super) fn masked_list(&mut self, list: &[Stmt], end: Block) {
        self.reconvergences.push(end);
        self.list(list);
        self.reconvergences.pop();
        self.jump(end, end);
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement.kind {
            StmtKind::Let(value, ref op) => self.define(value, op),
            StmtKind::Set(var, value) => self.set(statement, var, value),
            StmtKind::Store(ref at, value) => {
                let (cells, value) = (self.cells(at, value.ty()), self.lane_values(value));
                if let (Some(guard), true) = (&cells.guard, self.is_stop(statement)) {
                    let passes = self.batch.active_where(guard);
                    self.stop_unless(passes);
                }
                self.batch.store(&cells, &value);
            }
            StmtKind::If(condition, ref then, ref otherwise) => {
                self.branch(statement, condition, [then, otherwise]);
            }
            StmtKind::Block(label, ref body) => self.labelled(label, |this, end| {
                this.list(body);
                this.jump(end, end);
            }),
            StmtKind::Loop(label, ref body) => {
                let shapes = &self.plan.shapes;
                let narrows = shapes.is_masked(label) || shapes.has_masked_exit(statement);
                self.labelled(label, |this, end| this.repeat(body, narrows, end));
            }
            StmtKind::Break(label) => self.leave(label),
            StmtKind::Call(callee) => {
                let arguments =
                    [self.batch.scratch, self.frame, self.first_item, self.batch.active()];
                let after = self.call(callee, &arguments);
                if self.plan.program.kinds[callee] == Kind::Piece {
                    self.batch.set_active(after[0]);
                }
            }
            // The lanes of a subgroup run in lockstep.
            StmtKind::SubgroupBarrier => {}
            StmtKind::Barrier { .. } | StmtKind::StoreMatrix(..) => {
                unreachable!("splitting leaves no barrier, and the profile has no matrices")
            }
        }
    }

    /// The mask of the lanes that wait at a label's end.
    fn waiting(&mut self, label: Label) -> clif::Value {
        match (self.plan.layout.masks[label], self.exits.get(&label)) {
            (Some(offset), _) => {
                self.batch.out.ins().load(types::I32, NO_TRAP, self.batch.scratch, offset as i32)
            }
            (None, Some(&Exit::Wait(waiting))) => self.batch.out.use_var(waiting),
            _ => unreachable!("a masked label has a mask"),
        }
    }

    fn set_waiting(&mut self, label: Label, mask: clif::Value) {
        match (self.plan.layout.masks[label], self.exits.get(&label)) {
            (Some(offset), _) => self.batch.store_parts(&[mask], self.batch.scratch, offset as i32),
            (None, Some(&Exit::Wait(waiting))) => self.batch.out.def_var(waiting, mask),
            _ => unreachable!("a masked label has a mask"),
        }
    }

    fn leave(&mut self, label: Label) {
        let to = match self.exits.get(&label) {
            Some(&Exit::Jump(end)) => end,
            _ => {
                self.wait(label);
                self.reconvergences[self.reconvergences.len() - 1]
            }
        };
        let unreachable = self.batch.block();
        self.jump(to, unreachable);
    }

    fn wait(&mut self, label: Label) {
        let (before, now, none) = (self.waiting(label), self.batch.active(), self.batch.int(0));
        let all = self.batch.out.ins().bor(before, now);
        self.set_waiting(label, all);
        self.batch.set_active(none);
    }

    fn branch(&mut self, statement: &Stmt, condition: Value, [then, otherwise]: [&[Stmt]; 2]) {
        let (lanes, was_full) = (self.lane_values(condition), self.batch.is_full);
        if self.plan.shapes.of(condition).level() < Level::Item {
            let holds = self.batch.lane(&lanes, condition.ty(), 0);
            if self.is_stop(statement) {
                self.stop_unless(holds);
            }
            let [first, second, end] = [(); 3].map(|()| self.batch.block());
            self.batch.branch(holds, first, second);
            self.list(then);
            self.jump(end, second);
            self.batch.is_full = was_full;
            self.list(otherwise);
            return self.jump(end, end);
        }
        let (before, taken) = (self.batch.active(), self.batch.active_where(&lanes));
        if self.is_stop(statement) {
            self.stop_unless(taken);
        }
        let others = self.batch.out.ins().bxor(before, taken);
        if let (LaneValues::Varying(parts), true) = (&lanes, is_short(then) && is_short(otherwise))
        {
            self.batch.remember_masks(parts, [taken, others]);
        }
        let [first, second] =
            [(then, taken), (otherwise, others)].map(|(arm, mask)| self.arm(arm, mask, was_full));
        let after = match self.plan.shapes.has_masked_exit(statement) {
            true => self.batch.out.ins().bor(first, second),
            false => before,
        };
        self.batch.set_active(after);
    }

    /// Runs an arm of a divergent branch for these lanes, and returns those that reach its end.
    fn arm(&mut self, arm: &[Stmt], mask: clif::Value, was_full: bool) -> clif::Value {
        self.batch.set_active(mask);
        self.batch.is_full = false;
        if is_short(arm) {
            for statement in arm {
                match statement.kind {
                    StmtKind::Break(label) => self.wait(label),
                    _ => self.statement(statement),
                }
            }
        } else if was_full && self.can_copy(arm) {
            let end = self.batch.block();
            self.reconvergences.push(end);
            self.full_or_masked(arm, end);
            self.reconvergences.pop();
            self.jump(end, end);
        } else {
            let [start, end] = [(); 2].map(|()| self.batch.block());
            self.batch.branch(mask, start, end);
            self.masked_list(arm, end);
        }
        self.batch.out.use_var(self.batch.mask)
    }

    /// Translates a loop, and continues in `end`. If it `narrows`, lanes leave it at different times.
    fn repeat(&mut self, body: &[Stmt], narrows: bool, end: Block) {
        let top = self.batch.block();
        if narrows && self.batch.is_full && self.can_copy(body) {
            // This copy runs until the first lane leaves.
            let full = self.batch.block();
            self.batch.out.ins().jump(full, &[]);
            self.batch.out.switch_to_block(full);
            self.list(body);
            let (mask, all) = (self.batch.out.use_var(self.batch.mask), self.batch.all_lanes());
            let is_full = self.batch.out.ins().icmp_imm_u(IntCC::Equal, mask, i64::from(all));
            self.batch.out.ins().brif(is_full, full, &[], top, &[]);
            self.batch.out.seal_block(full);
        } else {
            self.batch.out.ins().jump(top, &[]);
        }
        self.batch.out.switch_to_block(top);
        self.batch.is_full &= !narrows;
        self.list(body);
        self.jump(top, end);
        self.batch.out.seal_block(top);
    }

    /// Translates a block or a loop. `body` is given the block at its end, and must continue there.
    fn labelled(&mut self, label: Label, body: impl FnOnce(&mut Self, Block)) {
        let (end, is_masked) = (self.batch.block(), self.plan.shapes.is_masked(label));
        if is_masked {
            self.exits.insert(label, Exit::Wait(self.batch.out.declare_var(types::I32)));
            let none = self.batch.int(0);
            self.set_waiting(label, none);
            self.reconvergences.push(end);
        } else {
            self.exits.insert(label, Exit::Jump(end));
        }
        body(self, end);
        if is_masked {
            self.reconvergences.pop();
            let (left, stayed) = (self.waiting(label), self.batch.out.use_var(self.batch.mask));
            let all = self.batch.out.ins().bor(left, stayed);
            self.batch.set_active(all);
        }
    }
}
