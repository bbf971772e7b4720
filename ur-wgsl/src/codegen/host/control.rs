//! Translates the control flow that one batch runs, for `function`. A branch that the lanes agree on
//! is a jump. Any other runs both arms, each under a mask of the lanes that take it, and a lane that
//! breaks is inactive until the others reach the end of its label.

use cranelift_codegen::ir::{self as clif, Block, InstBuilder, types};
use cranelift_frontend::Variable;

use super::function::Translator;
use super::lanes::NO_TRAP;
use super::shape::Level;
use super::split::Kind;
use crate::ir::{Label, Op, Stmt, StmtKind, Value};

/// An arm of up to this many simple statements costs less to run with no lane active than to skip.
const MAX_UNSKIPPED_STATEMENTS: usize = 6;

/// What a `Break` to an enclosing label of this function does.
#[derive(Clone, Copy)]
pub(super) enum Exit {
    Jump(Block),
    /// Adds the active lanes to this mask of those that wait at the label's end.
    Wait(Variable),
}

fn is_simple(statement: &Stmt) -> bool {
    match &statement.kind {
        StmtKind::Let(_, op) => op.is_pure() || matches!(op, Op::Get(_)),
        kind => matches!(kind, StmtKind::Set(..) | StmtKind::Break(_)),
    }
}

impl Translator<'_> {
    /// Ends the current block with a jump to `to`, and continues in `next`.
    pub(super) fn jump(&mut self, to: Block, next: Block) {
        self.batch.out.ins().jump(to, &[]);
        self.batch.enter(next);
    }

    pub(super) fn list(&mut self, list: &[Stmt]) {
        let checkpoint = self.batch.checkpoint();
        for statement in list {
            let was_full = self.batch.is_full;
            self.statement(statement);
            let has_masked_exit = self.plan.shapes.has_masked_exit(statement);
            self.batch.is_full = was_full && !has_masked_exit;
            if let (true, Some(&reconvergence)) = (has_masked_exit, self.reconvergences.last()) {
                let (mask, next) = (self.batch.active(), self.batch.block());
                self.batch.branch(mask, next, reconvergence);
            }
        }
        self.batch.forget(checkpoint);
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
                self.batch.store(&cells, &value);
            }
            StmtKind::If(condition, ref then, ref otherwise) => {
                self.branch(statement, condition, [then, otherwise]);
            }
            StmtKind::Block(label, ref body) => self.labelled(label, body, false),
            StmtKind::Loop(label, ref body) => {
                let shapes = &self.plan.shapes;
                self.batch.is_full &=
                    !shapes.is_masked(label) && !shapes.has_masked_exit(statement);
                self.labelled(label, body, true);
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
            self.note_if_idle(statement, holds);
            let [first, second, end] = [(); 3].map(|()| self.batch.block());
            self.batch.branch(holds, first, second);
            self.list(then);
            self.jump(end, second);
            self.batch.is_full = was_full;
            self.list(otherwise);
            return self.jump(end, end);
        }
        let (before, taken) = (self.batch.active(), self.batch.active_where(&lanes));
        self.note_if_idle(statement, taken);
        let others = self.batch.out.ins().bxor(before, taken);
        let [first, second] =
            [(then, taken), (otherwise, others)].map(|(arm, mask)| self.arm(arm, mask));
        let after = match self.plan.shapes.has_masked_exit(statement) {
            true => self.batch.out.ins().bor(first, second),
            false => before,
        };
        self.batch.set_active(after);
    }

    /// Runs an arm of a divergent branch for these lanes, and returns those that reach its end.
    fn arm(&mut self, arm: &[Stmt], mask: clif::Value) -> clif::Value {
        self.batch.set_active(mask);
        self.batch.is_full = false;
        if arm.len() <= MAX_UNSKIPPED_STATEMENTS && arm.iter().all(is_simple) {
            for statement in arm {
                match statement.kind {
                    StmtKind::Break(label) => self.wait(label),
                    _ => self.statement(statement),
                }
            }
        } else {
            let [start, end] = [(); 2].map(|()| self.batch.block());
            self.batch.branch(mask, start, end);
            self.masked_list(arm, end);
        }
        self.batch.out.use_var(self.batch.mask)
    }

    fn labelled(&mut self, label: Label, body: &[Stmt], repeats: bool) {
        let ([top, end], is_masked) =
            ([(); 2].map(|()| self.batch.block()), self.plan.shapes.is_masked(label));
        if is_masked {
            self.exits.insert(label, Exit::Wait(self.batch.out.declare_var(types::I32)));
            let none = self.batch.int(0);
            self.set_waiting(label, none);
            self.reconvergences.push(end);
        } else {
            self.exits.insert(label, Exit::Jump(end));
        }
        if repeats {
            self.batch.out.ins().jump(top, &[]);
            self.batch.out.switch_to_block(top);
        }
        self.list(body);
        self.jump(if repeats { top } else { end }, end);
        if repeats {
            self.batch.out.seal_block(top);
        }
        if is_masked {
            self.reconvergences.pop();
            let (left, stayed) = (self.waiting(label), self.batch.out.use_var(self.batch.mask));
            let all = self.batch.out.ins().bor(left, stayed);
            self.batch.set_active(all);
        }
    }
}
