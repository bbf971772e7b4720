//! Statements, and calls.

use naga::valid::FunctionInfo;
use naga::{
    AtomicFunction, Barrier, Block, Expression, Function, GatherMode, Handle, Span, Statement,
    SwitchCase, SwitchValue, TypeInner,
};
use smallvec::smallvec;

use super::arithmetic::{each, rounded};
use super::{Evaluation, Frame, Lowerer, Site, Val, subgroup};
use crate::front::{Checked, Fault, fail};
use crate::ir::{Address, Atomic, Level, Op, Stmt, Term, Ty};

/// SPIR-V allows no deeper control flow.
const MOST_DEPTH: usize = 1000;

/// Whether it has a `continue` of the loop around it.
fn continues(statement: &Statement) -> bool {
    match statement {
        Statement::Continue => true,
        Statement::Block(block) => block.iter().any(continues),
        Statement::If { accept, reject, .. } => accept.iter().chain(reject).any(continues),
        Statement::Switch { cases, .. } => cases.iter().flat_map(|it| &it.body).any(continues),
        _ => false,
    }
}

/// The expression to which it gives a value.
fn result_of(statement: &Statement) -> Option<Handle<Expression>> {
    match *statement {
        Statement::Call { result, .. } | Statement::Atomic { result, .. } => result,
        Statement::WorkGroupUniformLoad { result, .. }
        | Statement::SubgroupBallot { result, .. }
        | Statement::SubgroupGather { result, .. }
        | Statement::SubgroupCollectiveOperation { result, .. } => Some(result),
        _ => None,
    }
}

impl<'a> Lowerer<'a> {
    /// Writes a function out, with its result stored at `result`.
    pub(super) fn call(
        &mut self,
        handle: Option<Handle<Function>>,
        function: &'a Function,
        info: &'a FunctionInfo,
        arguments: Vec<Val<'a>>,
        result: Option<(Address, &'a TypeInner)>,
    ) -> Checked {
        self.spend(function.expressions.len() + 1)?;
        let (exit, values) =
            (self.builder.label(), vec![Evaluation::NotYet; function.expressions.len()]);
        let (locals, breaks, continues) = Default::default();
        let mut frame = Frame {
            handle,
            function,
            info,
            arguments,
            locals,
            values,
            result,
            exit,
            breaks,
            continues,
        };
        for (local, variable) in function.local_variables.iter() {
            let ty = self.ty(variable.ty);
            let mut declare = || {
                let at = self.private(Site::Local(handle, local), ty)?;
                let first = match variable.init {
                    Some(first) => self.value(&frame, first)?,
                    None => self.zero(ty)?,
                };
                self.store(&at, ty, &first).map(|()| at)
            };
            let at =
                declare().map_err(|fault| fault.or_at(function.local_variables.get_span(local)))?;
            frame.locals.push(at);
        }
        let body = self.nested(&mut frame, &function.body)?;
        self.builder.push(Stmt::Block(exit, body));
        Ok(())
    }

    fn statements(
        &mut self,
        frame: &mut Frame<'a>,
        list: impl Iterator<Item = (&'a Statement, &'a Span)>,
    ) -> Checked {
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            fail!(
                Span::UNDEFINED,
                "with calls written out, statements nest more than {MOST_DEPTH} deep"
            );
        }
        for (statement, &span) in list {
            let value = self.spend(1).and_then(|()| self.statement(frame, statement, span));
            if let (Some(value), Some(result)) =
                (value.map_err(|fault| fault.or_at(span))?, result_of(statement))
            {
                frame.values[result.index()] = Evaluation::Done(value);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn nested(&mut self, frame: &mut Frame<'a>, block: &'a Block) -> Checked<Vec<Stmt>> {
        let (list, outcome) = self.builder.list(|| self.statements(frame, block.span_iter()));
        outcome.map(|()| list)
    }

    pub(super) fn barrier(&self, span: Span, storage: bool) {
        self.builder.push(Stmt::Barrier { storage, span });
    }

    /// Gives the value of its result, if it has one.
    fn statement(
        &mut self,
        frame: &mut Frame<'a>,
        statement: &'a Statement,
        span: Span,
    ) -> Checked<Option<Val<'a>>> {
        let builder = self.builder;
        match *statement {
            Statement::Emit(ref expressions) => {
                for handle in expressions.clone() {
                    frame.values[handle.index()] = Evaluation::Done(self.evaluate(frame, handle)?);
                }
            }
            Statement::Block(ref block) => self.statements(frame, block.span_iter())?,
            Statement::If { condition, ref accept, ref reject } => {
                let condition = self.number(frame, condition)?;
                builder.push(Stmt::If(
                    condition.value,
                    self.nested(frame, accept)?,
                    self.nested(frame, reject)?,
                ));
            }
            Statement::Switch { selector, ref cases } => {
                let selector = self.number(frame, selector)?;
                self.switch(frame, selector, cases)?;
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                let label = builder.label();
                frame.breaks.push(label);
                let (round, outcome) = builder.list(|| {
                    self.round(frame, body)?;
                    self.statements(frame, continuing.span_iter())?;
                    break_if.into_iter().try_for_each(|it| {
                        self.number(frame, it).map(|it| builder.break_if(it, label))
                    })
                });
                frame.breaks.pop();
                builder.push(Stmt::Loop(label, outcome.map(|()| round)?));
            }
            Statement::Break => {
                frame.breaks.last().into_iter().for_each(|&it| builder.push(Stmt::Break(it)))
            }
            Statement::Continue => {
                frame.continues.last().into_iter().for_each(|&it| builder.push(Stmt::Break(it)))
            }
            Statement::Return { value } => {
                if let (Some(value), Some((at, ty))) = (value, &frame.result) {
                    let value = self.value(frame, value)?;
                    self.store(at, ty, &value)?;
                }
                builder.push(Stmt::Break(frame.exit));
            }
            Statement::ControlBarrier(kinds) => {
                self.barrier(span, kinds.contains(Barrier::STORAGE))
            }
            Statement::Store { pointer, value } => {
                let ty = self.atomic_in(frame, pointer).unwrap_or(self.ty_in(frame, value));
                let (at, value) = (self.pointer(frame, pointer)?, self.value(frame, value)?);
                self.store(&at, ty, &value)?;
            }
            Statement::Atomic { pointer, fun, value, result } => {
                return self.atomic(frame, pointer, fun, value, result).map(Some);
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                return self.uniform_load(frame, pointer, result, span).map(Some);
            }
            Statement::Call { function, ref arguments, result } => {
                let arguments =
                    arguments.iter().map(|&it| self.value(frame, it)).collect::<Checked<_>>()?;
                let (callee, site) = (
                    &self.valid.module.functions[function],
                    result.map_or(Site::Discarded(function), |it| Site::Result(frame.handle, it)),
                );
                let ty = callee.result.as_ref().map(|it| self.ty(it.ty));
                let place = ty.map(|ty| Ok((self.private(site, ty)?, ty))).transpose()?;
                self.call(
                    Some(function),
                    callee,
                    &self.valid.info[function],
                    arguments,
                    place.clone(),
                )?;
                return place.map(|(at, ty)| self.read(at, ty)).transpose();
            }
            _ => return self.subgroup_operation(frame, statement, span).map(Some),
        }
        Ok(None)
    }

    /// A loop's body. What comes before its first `continue` stays in sight of the `continuing` block.
    fn round(&mut self, frame: &mut Frame<'a>, body: &'a Block) -> Checked {
        let (label, first) =
            (self.builder.label(), body.iter().position(continues).unwrap_or(body.len()));
        self.statements(frame, body.span_iter().take(first))?;
        frame.continues.push(label);
        let (rest, outcome) =
            self.builder.list(|| self.statements(frame, body.span_iter().skip(first)));
        frame.continues.pop();
        self.builder.push(Stmt::Block(label, rest));
        for statement in &body[first..] {
            let emitted =
                if let Statement::Emit(range) = statement { Some(range.clone()) } else { None };
            let handles = emitted.into_iter().flatten().chain(result_of(statement));
            handles.for_each(|it| frame.values[it.index()] = Evaluation::Bypassed);
        }
        outcome
    }

    fn switch(
        &mut self,
        frame: &mut Frame<'a>,
        selector: Term<'a>,
        cases: &'a [SwitchCase],
    ) -> Checked {
        let (builder, label) = (self.builder, self.builder.label());
        let test = |case: &SwitchCase| match case.value {
            SwitchValue::I32(value) => Some(selector.eq(f64::from(value))),
            SwitchValue::U32(value) => Some(selector.eq(value)),
            SwitchValue::Default => None,
        };
        frame.breaks.push(label);
        let (list, outcome) = builder.list(|| {
            let mut otherwise = Vec::new();
            // WGSL falls through only from the empty cases that stand for a clause's other values.
            for clause in cases.split_inclusive(|case| !case.fall_through) {
                let mut body = self.nested(frame, &clause[clause.len() - 1].body)?;
                match clause.iter().map(test).reduce(|a, b| Some(a? | b?)).flatten() {
                    None => otherwise = body,
                    Some(matches) => {
                        if !matches!(body.last(), Some(Stmt::Break(_))) {
                            body.push(Stmt::Break(label));
                        }
                        builder.push(Stmt::If(matches.value, body, Vec::new()));
                    }
                }
            }
            otherwise.into_iter().for_each(|it| builder.push(it));
            Ok(())
        });
        frame.breaks.pop();
        builder.push(Stmt::Block(label, list));
        outcome
    }

    fn atomic(
        &mut self,
        frame: &Frame<'a>,
        pointer: Handle<Expression>,
        function: AtomicFunction,
        value: Handle<Expression>,
        result: Option<Handle<Expression>>,
    ) -> Checked<Val<'a>> {
        let (at, mut operand) = (
            self.pointer(frame, pointer)?.cell(0, self.ty_in(frame, value)),
            self.number(frame, value)?,
        );
        if !matches!(operand.ty(), Ty::U32 | Ty::I32)
            || !self.memories.get(at.memory).is_some_and(|it| it.is_shared())
        {
            return Err(Fault::unsupported(Span::UNDEFINED, "this atomic is"));
        }
        let kind = match function {
            AtomicFunction::Add => Atomic::Add,
            AtomicFunction::Subtract => {
                operand = -operand;
                Atomic::Add
            }
            AtomicFunction::And => Atomic::And,
            AtomicFunction::ExclusiveOr => Atomic::Xor,
            AtomicFunction::InclusiveOr => Atomic::Or,
            AtomicFunction::Min => Atomic::Min,
            AtomicFunction::Max => Atomic::Max,
            AtomicFunction::Exchange { compare: None } => Atomic::Exchange,
            AtomicFunction::Exchange { compare: Some(it) } => {
                Atomic::Compare(self.number(frame, it)?.value)
            }
        };
        let old = self.builder.emit(operand.ty(), Op::Atomic(kind, at, operand.value));
        let (Atomic::Compare(expected), Some(result)) = (kind, result) else {
            return Ok(Val::Numbers(smallvec![old]));
        };
        let members =
            [old, old.eq(self.builder.term(expected))].map(|it| Val::Numbers(smallvec![it]));
        self.compose(
            Some(Site::Result(frame.handle, result)),
            self.ty_in(frame, result),
            members.into(),
        )
    }

    fn uniform_load(
        &mut self,
        frame: &Frame<'a>,
        pointer: Handle<Expression>,
        result: Handle<Expression>,
        span: Span,
    ) -> Checked<Val<'a>> {
        let (builder, at) = (self.builder, self.pointer(frame, pointer)?);
        // All items must read the same cell. This branch does nothing, but is uniform only if they do.
        for &(index, _) in &at.indices {
            let converged = vec![Stmt::Converged(Level::Group, span)];
            builder.push(Stmt::If(builder.term(index).eq(0).value, converged, Vec::new()));
        }
        self.barrier(span, false);
        let site = Site::Result(frame.handle, result);
        let value = self.load(site, Address { agreed: true, ..at }, self.ty_in(frame, result));
        self.barrier(span, false);
        value
    }

    fn subgroup_operation(
        &mut self,
        frame: &Frame<'a>,
        statement: &Statement,
        span: Span,
    ) -> Checked<Val<'a>> {
        let yes = self.builder.number(Ty::Bool, 1);
        self.builder.push(Stmt::Converged(Level::Subgroup, span));
        Ok(Val::Numbers(match *statement {
            Statement::SubgroupBallot { predicate, .. } => {
                subgroup::ballot(predicate.map_or(Ok(yes), |it| self.number(frame, it))?)
            }
            Statement::SubgroupGather { mode, argument, .. } => {
                use GatherMode::*;
                let index = match mode {
                    BroadcastFirst | QuadSwap(_) => yes,
                    Broadcast(it) | Shuffle(it) | ShuffleDown(it) | ShuffleUp(it)
                    | ShuffleXor(it) | QuadBroadcast(it) => self.number(frame, it)?,
                };
                each([&self.numbers(frame, argument)?], |[it]| subgroup::gather(it, mode, index))
            }
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, .. } => {
                let results = each([&self.numbers(frame, argument)?], |[it]| {
                    subgroup::collect(it, op, collective_op)
                });
                rounded(results, self.ty_in(frame, argument))
            }
            _ => return Err(Fault::left_out("statement", statement)),
        }))
    }
}
