//! Lowers statements. `return`, `break` and `continue` all become a `Break` to a label, so the
//! result has structured control flow only. A chain of `else if` and a `switch` are flat, however
//! long they are.

use super::{Lowerer, Val};
use crate::front::CompileResult;
use crate::front::tree::{self, Behaviour, Block, Clause, Expr};
use crate::ir::{Label, StmtKind, Term};

impl<'a> Lowerer<'a> {
    pub(super) fn statements(&mut self, statements: &'a [tree::Stmt]) -> CompileResult {
        let mut all = statements.iter();
        all.try_for_each(|statement| {
            self.at(statement.span, |lowerer| lowerer.statement(&statement.kind))
        })
    }

    fn block(&mut self, block: &'a Block) -> CompileResult {
        self.statements(&block.statements)
    }

    /// Appends a block, whose label `body` is given.
    fn labelled(&mut self, body: impl FnOnce(&mut Self, Label) -> CompileResult) -> CompileResult {
        let label = self.builder.label();
        let list = self.list(|lowerer| body(lowerer, label))?;
        self.builder.push(StmtKind::Block(label, list));
        Ok(())
    }

    fn jump(&self, label: Option<&Label>) {
        let label = label.expect("the checker has found a statement for the jump to leave");
        self.builder.push(StmtKind::Break(*label));
    }

    fn statement(&mut self, statement: &'a tree::StmtKind) -> CompileResult {
        use tree::StmtKind::*;
        match statement {
            Let(id, value) => self.frame.locals[*id] = self.value(value)?,
            Var(id, first) => {
                let (at, value) = (self.private(&first.ty)?, self.borrow(first)?);
                self.store(&at, &first.ty, &value)?;
                self.frame.locals[*id] = Val::pointer_to(at);
            }
            Assign(target, value) => self.assign(target, value)?,
            Evaluate(value) => drop(self.borrow(value)?),
            Block(block) => self.block(block)?,
            If(arms, otherwise) => self.branches(arms, otherwise)?,
            Switch(selector, clauses) => self.switch(selector, clauses)?,
            Loop { body, continuing, .. } => self.repeat(body, continuing)?,
            Break => self.jump(self.frame.breaks.last()),
            Continue => self.jump(self.frame.continues.last()),
            Return(value) => {
                let (label, result) = self.frame.exit.clone().unzip();
                if let Some((value, at)) = value.as_ref().zip(result.flatten()) {
                    let result = self.borrow(value)?;
                    self.store(&at, &value.ty, &result)?;
                }
                self.jump(label.as_ref());
            }
        }
        Ok(())
    }

    fn assign(&mut self, target: &'a Expr, value: &'a Expr) -> CompileResult {
        let tree::ExprKind::Swizzle(vector, picks) = &target.kind else {
            // Two values of one type are in the same place or do not overlap, so none is copied first.
            let (target, result) = (self.value(target)?, self.borrow(value)?);
            return self.store(target.address(), &value.ty, &result);
        };
        let (vector, components) = (self.value(vector)?, self.scalars(value)?);
        let (ty, _, stride) = value.ty.elements().expect("a swizzle is a vector");
        let mut all = picks.iter().zip(components);
        all.try_for_each(|(pick, own)| {
            self.store(&vector.address().plus(pick * stride), &ty, &own.into())
        })
    }

    fn branches(&mut self, arms: &'a [(Expr, Block)], otherwise: &'a Block) -> CompileResult {
        if let [(condition, then)] = arms {
            let condition = self.scalar(condition)?;
            let then = self.list(|lowerer| lowerer.block(then))?;
            let otherwise = self.list(|lowerer| lowerer.block(otherwise))?;
            self.builder.push(StmtKind::If(condition.value, then, otherwise));
            return Ok(());
        }
        self.labelled(|lowerer, end| {
            for (condition, block) in arms {
                let condition = lowerer.scalar(condition)?;
                lowerer.arm(condition, block, end)?;
            }
            lowerer.block(otherwise)
        })
    }

    /// Lowers a block that runs if the condition holds, and then jumps to `end`.
    fn arm(&mut self, condition: Term<'a>, block: &'a Block, end: Label) -> CompileResult {
        let body = self.list(|lowerer| lowerer.block(block).map(|()| lowerer.jump(Some(&end))))?;
        self.builder.push(StmtKind::If(condition.value, body, Vec::new()));
        Ok(())
    }

    fn switch(&mut self, selector: &'a Expr, clauses: &'a [Clause]) -> CompileResult {
        let selector = self.scalar(selector)?;
        self.labelled(|lowerer, end| {
            lowerer.frame.breaks.push(end);
            for clause in clauses.iter().filter(|clause| !clause.is_default) {
                let mut matches = selector.eq(lowerer.scalar(&clause.values[0])?);
                for value in &clause.values[1..] {
                    matches = matches | selector.eq(lowerer.scalar(value)?);
                }
                lowerer.arm(matches, &clause.body, end)?;
            }
            let mut defaults = clauses.iter().filter(|clause| clause.is_default);
            defaults.try_for_each(|clause| lowerer.block(&clause.body))?;
            lowerer.frame.breaks.pop();
            Ok(())
        })
    }

    fn repeat(&mut self, body: &'a Block, continuing: &'a Block) -> CompileResult {
        // Values from before the first `continue` must stay in scope for the `continuing` block.
        let continues = |statement: &tree::Stmt| statement.behaviour.contains(Behaviour::CONTINUE);
        let first = body.statements.iter().position(continues).unwrap_or(body.statements.len());
        let ((before, rest), end) = (body.statements.split_at(first), self.builder.label());
        self.frame.breaks.push(end);
        let iteration = self.list(|lowerer| {
            lowerer.statements(before)?;
            if !rest.is_empty() {
                lowerer.labelled(|lowerer, next| {
                    lowerer.frame.continues.push(next);
                    lowerer.statements(rest)?;
                    lowerer.frame.continues.pop();
                    Ok(())
                })?;
            }
            lowerer.block(continuing)
        })?;
        self.frame.breaks.pop();
        self.builder.push(StmtKind::Loop(end, iteration));
        Ok(())
    }
}
