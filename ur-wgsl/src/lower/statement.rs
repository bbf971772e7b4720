//! Lowers statements, and inlines calls. `return`, `break` and `continue` all become a `Break` to a
//! label, so the result has structured control flow only.

use naga::valid::FunctionInfo;
use naga::{
    AtomicFunction, Barrier, Block, Expression, Function, GatherMode, Handle, Span, Statement,
    SwitchCase, SwitchValue, TypeInner,
};
use smallvec::smallvec;

use super::arithmetic::each;
use super::{Evaluation, Frame, Lowerer, Val, subgroup};
use crate::front::{CompileResult, Diagnostic, fail};
use crate::ir::{Address, Atomic, Level, Op, Stmt, StmtKind, Term, Ty, ends_in_break};

/// The deepest nesting of control flow that SPIR-V allows.
const MAX_DEPTH: usize = 1000;

/// Whether the statement contains a `continue` of the loop around it.
fn continues(statement: &Statement) -> bool {
    match statement {
        Statement::Continue => true,
        Statement::Block(block) => block.iter().any(continues),
        Statement::If { accept, reject, .. } => accept.iter().chain(reject).any(continues),
        Statement::Switch { cases, .. } => cases.iter().flat_map(|case| &case.body).any(continues),
        _ => false,
    }
}

/// The expression that holds the statement's result, if it has one.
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
    /// Inlines a call of `function`, which stores its return value at `result`.
    pub(super) fn call(
        &mut self,
        function: &'a Function,
        info: &'a FunctionInfo,
        arguments: Vec<Val<'a>>,
        result: Option<(Address, &'a TypeInner)>,
    ) -> CompileResult {
        self.count_work(function.expressions.len() + 1)?;
        let (exit, values) =
            (self.builder.label(), vec![Evaluation::NotYet; function.expressions.len()]);
        let (locals, breaks, continues) = Default::default();
        let mut frame =
            Frame { function, info, arguments, locals, values, result, exit, breaks, continues };
        for (local, variable) in function.local_variables.iter() {
            let (ty, span) = (self.ty(variable.ty), function.local_variables.get_span(local));
            let builder = self.builder;
            let declare = || {
                let at = self.private(ty)?;
                let first = match variable.init {
                    Some(first) => self.value(&frame, first)?,
                    None => self.zero(ty)?,
                };
                self.store(&at, ty, &first).map(|()| at)
            };
            let at = builder.at(span, declare).map_err(|diagnostic| diagnostic.or_span(span))?;
            frame.locals.push(at);
        }
        let body = self.nested(&mut frame, &function.body)?;
        self.builder.push(StmtKind::Block(exit, body));
        Ok(())
    }

    fn statements(
        &mut self,
        frame: &mut Frame<'a>,
        list: impl Iterator<Item = (&'a Statement, &'a Span)>,
    ) -> CompileResult {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            fail!(Span::UNDEFINED, "after inlining, statements nest more than {MAX_DEPTH} deep");
        }
        let mut list = list.peekable();
        while let Some((statement, &span)) = list.next() {
            // naga gives the load of a local variable no span, so it takes that of the statement that uses it.
            let place = list.peek().filter(|_| !span.is_defined()).map_or(span, |&(_, &next)| next);
            let value = self
                .count_work(1)
                .and_then(|()| self.builder.at(place, || self.statement(frame, statement)));
            if let (Some(value), Some(result)) =
                (value.map_err(|diagnostic| diagnostic.or_span(span))?, result_of(statement))
            {
                frame.values[result.index()] = Evaluation::Done(value);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn nested(&mut self, frame: &mut Frame<'a>, block: &'a Block) -> CompileResult<Vec<Stmt>> {
        let (list, outcome) = self.builder.list(|| self.statements(frame, block.span_iter()));
        outcome.map(|()| list)
    }

    pub(super) fn barrier(&self, storage: bool) {
        self.builder.push(StmtKind::Barrier { storage });
    }

    /// Lowers one statement, and returns its result if it has one.
    fn statement(
        &mut self,
        frame: &mut Frame<'a>,
        statement: &'a Statement,
    ) -> CompileResult<Option<Val<'a>>> {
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
                builder.push(StmtKind::If(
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
                let (iteration, outcome) = builder.list(|| {
                    self.iteration(frame, body)?;
                    self.statements(frame, continuing.span_iter())?;
                    break_if.into_iter().try_for_each(|condition| {
                        self.number(frame, condition)
                            .map(|condition| builder.break_if(condition, label))
                    })
                });
                frame.breaks.pop();
                builder.push(StmtKind::Loop(label, outcome.map(|()| iteration)?));
            }
            Statement::Break => frame
                .breaks
                .last()
                .into_iter()
                .for_each(|&label| builder.push(StmtKind::Break(label))),
            Statement::Continue => frame
                .continues
                .last()
                .into_iter()
                .for_each(|&label| builder.push(StmtKind::Break(label))),
            Statement::Return { value } => {
                if let (Some(value), Some((at, ty))) = (value, &frame.result) {
                    let value = self.value(frame, value)?;
                    self.store(at, ty, &value)?;
                }
                builder.push(StmtKind::Break(frame.exit));
            }
            Statement::ControlBarrier(kinds) => self.barrier(kinds.contains(Barrier::STORAGE)),
            Statement::Store { pointer, value } => {
                let ty = self.atomic_in(frame, pointer).unwrap_or(self.ty_in(frame, value));
                let (at, value) = (self.pointer(frame, pointer)?, self.value(frame, value)?);
                self.store(&at, ty, &value)?;
            }
            Statement::Atomic { pointer, fun, value, result } => {
                return self.atomic(frame, pointer, fun, value, result).map(Some);
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                return self.uniform_load(frame, pointer, result).map(Some);
            }
            Statement::Call { function, ref arguments, .. } => {
                let arguments = arguments
                    .iter()
                    .map(|&argument| self.value(frame, argument))
                    .collect::<CompileResult<_>>()?;
                let callee = &self.valid.module.functions[function];
                let ty = callee.result.as_ref().map(|result| self.ty(result.ty));
                let place = ty.map(|ty| Ok((self.private(ty)?, ty))).transpose()?;
                self.call(callee, &self.valid.info[function], arguments, place.clone())?;
                return place.map(|(at, ty)| self.read(at, ty)).transpose();
            }
            _ => return self.subgroup_operation(frame, statement).map(Some),
        }
        Ok(None)
    }

    /// Lowers a loop's body. Values from before its first `continue` stay in scope for the
    /// `continuing` block.
    fn iteration(&mut self, frame: &mut Frame<'a>, body: &'a Block) -> CompileResult {
        let (label, first) =
            (self.builder.label(), body.iter().position(continues).unwrap_or(body.len()));
        self.statements(frame, body.span_iter().take(first))?;
        frame.continues.push(label);
        let (rest, outcome) =
            self.builder.list(|| self.statements(frame, body.span_iter().skip(first)));
        frame.continues.pop();
        self.builder.push(StmtKind::Block(label, rest));
        for statement in &body[first..] {
            let emitted =
                if let Statement::Emit(range) = statement { Some(range.clone()) } else { None };
            let handles = emitted.into_iter().flatten().chain(result_of(statement));
            handles.for_each(|handle| frame.values[handle.index()] = Evaluation::Bypassed);
        }
        outcome
    }

    fn switch(
        &mut self,
        frame: &mut Frame<'a>,
        selector: Term<'a>,
        cases: &'a [SwitchCase],
    ) -> CompileResult {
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
                        if !ends_in_break(&body) {
                            body.push(builder.statement(StmtKind::Break(label)));
                        }
                        builder.push(StmtKind::If(matches.value, body, Vec::new()));
                    }
                }
            }
            otherwise.into_iter().for_each(|statement| builder.append(statement));
            Ok(())
        });
        frame.breaks.pop();
        builder.push(StmtKind::Block(label, list));
        outcome
    }

    fn atomic(
        &mut self,
        frame: &Frame<'a>,
        pointer: Handle<Expression>,
        function: AtomicFunction,
        value: Handle<Expression>,
        result: Option<Handle<Expression>>,
    ) -> CompileResult<Val<'a>> {
        let (at, mut operand) = (
            self.pointer(frame, pointer)?.cell(0, self.ty_in(frame, value)),
            self.number(frame, value)?,
        );
        if !matches!(operand.ty(), Ty::U32 | Ty::I32)
            || !self.memories.get(at.memory).is_some_and(|memory| memory.is_shared())
        {
            return Err(Diagnostic::unsupported(Span::UNDEFINED, "this atomic is"));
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
            AtomicFunction::Exchange { compare: Some(expected) } => {
                Atomic::Compare(self.number(frame, expected)?.value)
            }
        };
        let old = self.builder.emit(operand.ty(), Op::Atomic(kind, at, operand.value));
        let (Atomic::Compare(expected), Some(result)) = (kind, result) else {
            return Ok(Val::Scalars(smallvec![old]));
        };
        let members = [old, old.eq(self.builder.term(expected))]
            .map(|member| Val::Scalars(smallvec![member]));
        self.compose(self.ty_in(frame, result), members.into())
    }

    fn uniform_load(
        &mut self,
        frame: &Frame<'a>,
        pointer: Handle<Expression>,
        result: Handle<Expression>,
    ) -> CompileResult<Val<'a>> {
        let (builder, at) = (self.builder, self.pointer(frame, pointer)?);
        // All items must read the same cell. This branch does nothing, but passes the uniformity
        // analysis only if the index is uniform.
        for &(index, _) in &at.indices {
            let converged = vec![builder.statement(StmtKind::Converged(Level::Group))];
            builder.push(StmtKind::If(builder.term(index).eq(0).value, converged, Vec::new()));
        }
        self.barrier(false);
        let value = self.load(Address { is_uniform: true, ..at }, self.ty_in(frame, result));
        self.barrier(false);
        value
    }

    fn subgroup_operation(
        &mut self,
        frame: &Frame<'a>,
        statement: &Statement,
    ) -> CompileResult<Val<'a>> {
        let yes = self.builder.number(Ty::Bool, 1);
        self.builder.push(StmtKind::Converged(Level::Subgroup));
        Ok(Val::Scalars(match *statement {
            Statement::SubgroupBallot { predicate, .. } => subgroup::ballot(
                predicate.map_or(Ok(yes), |predicate| self.number(frame, predicate))?,
            ),
            Statement::SubgroupGather { mode, argument, .. } => {
                use GatherMode::*;
                let index = match mode {
                    BroadcastFirst | QuadSwap(_) => yes,
                    Broadcast(lane) | Shuffle(lane) | ShuffleDown(lane) | ShuffleUp(lane)
                    | ShuffleXor(lane) | QuadBroadcast(lane) => self.number(frame, lane)?,
                };
                each([&self.numbers(frame, argument)?], |[value]| {
                    subgroup::gather(value, mode, index)
                })
            }
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, .. } => {
                each([&self.numbers(frame, argument)?], |[value]| {
                    subgroup::collect(value, op, collective_op)
                })
            }
            _ => return Err(Diagnostic::unsupported_variant("statement", statement)),
        }))
    }
}
