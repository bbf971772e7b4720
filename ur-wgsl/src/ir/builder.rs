//! Appends IR statements, for lowering and for the passes that expand operations. Nothing is
//! appended to a list after a `Break`.

use std::cell::{Cell, RefCell};
use std::mem;

use super::{
    Address, Counts, Input, Label, Op, Operand, Span, Stmt, StmtKind, Term, Ty, Value, Var,
    ends_in_break,
};
use crate::convention;

/// Appends statements to the innermost open list.
#[derive(Default)]
pub(crate) struct Builder {
    list: RefCell<Vec<Stmt>>,
    counts: RefCell<Counts>,
    written: Cell<usize>,
    /// The span that new statements get.
    span: Cell<Span>,
}

impl Builder {
    /// A builder whose new ids follow those that a kernel has used.
    pub(crate) fn after(counts: Counts) -> Self {
        Self { counts: counts.into(), ..Self::default() }
    }

    pub(crate) fn counts(&self) -> Counts {
        *self.counts.borrow()
    }

    /// The number of statements appended so far.
    pub(crate) fn written(&self) -> usize {
        self.written.get()
    }

    /// Gives the statements that `body` makes this span. If it is undefined, the enclosing one stays.
    pub(crate) fn at<T>(&self, span: Span, body: impl FnOnce() -> T) -> T {
        let outer = self.span.get();
        self.span.set(if span.is_defined() { span } else { outer });
        let result = body();
        self.span.set(outer);
        result
    }

    /// The span that new statements get.
    pub(crate) fn span(&self) -> Span {
        self.span.get()
    }

    /// Makes a statement with the current span, and does not append it.
    pub(crate) fn statement(&self, kind: StmtKind) -> Stmt {
        Stmt { kind, span: self.span.get() }
    }

    pub(crate) fn push(&self, kind: StmtKind) {
        self.append(self.statement(kind));
    }

    /// Appends a statement that has its span already.
    pub(crate) fn append(&self, statement: Stmt) {
        self.written.set(self.written() + 1);
        let mut list = self.list.borrow_mut();
        if !ends_in_break(&list) {
            list.push(statement);
        }
    }

    pub(crate) fn term(&self, value: Value) -> Term<'_> {
        Term { builder: self, value }
    }

    pub(crate) fn number(&self, ty: Ty, number: impl Operand) -> Term<'_> {
        self.term(number.value(ty))
    }

    pub(crate) fn emit(&self, ty: Ty, op: Op) -> Term<'_> {
        let value = self.counts.borrow_mut().value(ty);
        self.push(StmtKind::Let(value, op));
        self.term(value)
    }

    pub(crate) fn input(&self, input: Input) -> Term<'_> {
        self.emit(Ty::U32, Op::Input(input))
    }

    /// The item's linear index in a workgroup of this size.
    pub(crate) fn item_index(&self, [across, down, _]: [u32; 3]) -> Term<'_> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.input(Input::Item(axis)));
        x + (y + z * down) * across
    }

    /// The workgroup's id along an axis of the whole grid.
    pub(crate) fn group_id(&self, axis: usize) -> Term<'_> {
        self.input(Input::Group(axis)) + self.input(Input::Word(convention::origin(axis)))
    }

    /// A vector of these components: a pair of two `F16`, or two or four `U32`.
    pub(crate) fn construct(&self, components: &[Term<'_>]) -> Term<'_> {
        let ty = match components[0].ty() {
            Ty::F16 => Ty::F16x2,
            _ => Ty::words(4 * components.len() as u32),
        };
        self.emit(ty, Op::Construct(components.iter().map(|part| part.value).collect()))
    }

    /// Loads a cell of the type's size.
    pub(crate) fn load(&self, ty: Ty, at: &Address) -> Term<'_> {
        self.emit(ty, Op::Load(Address { bytes: ty.bytes(), ..at.clone() }))
    }

    /// Stores to a cell of the value's size.
    pub(crate) fn store(&self, at: &Address, term: Term<'_>) {
        self.push(StmtKind::Store(Address { bytes: term.ty().bytes(), ..at.clone() }, term.value));
    }

    /// The address of an element in the array at `at`, with its bounds check.
    pub(crate) fn element<'a>(
        &'a self,
        at: &Address,
        index: Term<'a>,
        stride: u32,
        length: impl Operand,
    ) -> Address {
        let is_within = match (index.value.bits(), length.value(Ty::U32).bits()) {
            (Some(at_index), Some(length)) if at_index < length => {
                return at.indexed(index.value, stride);
            }
            (Some(_), Some(_)) => return Address { guard: Some(Value::FALSE), ..at.clone() },
            _ => index.lt(length),
        };
        let guard = at.guard.map_or(is_within, |outer| self.term(outer) & is_within);
        let mut element = Address { guard: Some(guard.value), ..at.clone() };
        element.indices.push((index.value, stride));
        element
    }

    pub(crate) fn label(&self) -> Label {
        self.counts.borrow_mut().label()
    }

    /// A variable that has no value yet.
    pub(crate) fn unset_var(&self, ty: Ty) -> Var {
        self.counts.borrow_mut().var(ty)
    }

    /// Declares a variable with the initial value `first`.
    pub(crate) fn var(&self, first: Term<'_>) -> Var {
        let var = self.unset_var(first.ty());
        self.set(var, first);
        var
    }

    pub(crate) fn get(&self, var: Var) -> Term<'_> {
        self.emit(var.ty, Op::Get(var))
    }

    pub(crate) fn set(&self, var: Var, term: Term<'_>) {
        self.push(StmtKind::Set(var, term.value));
    }

    /// Collects the statements that `body` appends into a list of their own.
    pub(crate) fn list<T>(&self, body: impl FnOnce() -> T) -> (Vec<Stmt>, T) {
        let outer = self.list.take();
        let result = body();
        (self.list.replace(outer), result)
    }

    /// Replaces each statement of a list by what `rewrite` appends for it, under its span. Nested
    /// lists are rewritten before the statement that holds them.
    pub(crate) fn rewrite(&self, list: &mut Vec<Stmt>, rewrite: &mut impl FnMut(StmtKind)) {
        (*list, ()) = self.list(|| {
            for mut statement in mem::take(list) {
                statement.lists_mut().for_each(|inner| self.rewrite(inner, rewrite));
                self.at(statement.span, || rewrite(statement.kind));
            }
        });
    }

    /// Defines `result`, which has its id already, as a copy of `term`. `simplify` removes copies.
    pub(crate) fn define(&self, result: Value, term: Term<'_>) {
        self.push(StmtKind::Let(result, Op::Unary(super::Unary::Bitcast, term.value)));
    }

    pub(crate) fn when(&self, condition: Term<'_>, then: impl FnOnce()) {
        self.branch(condition, then, || {});
    }

    pub(crate) fn branch(
        &self,
        condition: Term<'_>,
        then: impl FnOnce(),
        otherwise: impl FnOnce(),
    ) {
        self.push(StmtKind::If(condition.value, self.list(then).0, self.list(otherwise).0));
    }

    /// Appends a loop, whose label `body` is given.
    pub(crate) fn looping(&self, body: impl FnOnce(Label)) {
        let label = self.label();
        self.push(StmtKind::Loop(label, self.list(|| body(label)).0));
    }

    pub(crate) fn break_if(&self, condition: Term<'_>, label: Label) {
        self.push(StmtKind::If(
            condition.value,
            vec![self.statement(StmtKind::Break(label))],
            Vec::new(),
        ));
    }

    /// Appends a loop that runs `body` with each `U32` index below `count`.
    pub(crate) fn repeat<'a, T>(
        &'a self,
        count: impl Operand,
        body: impl FnOnce(Term<'a>) -> T,
    ) -> T {
        let (label, counter) = (self.label(), self.var(self.number(Ty::U32, 0)));
        let (list, result) = self.list(|| {
            let index = self.get(counter);
            self.break_if(!index.lt(count), label);
            self.set(counter, index + 1);
            body(index)
        });
        self.push(StmtKind::Loop(label, list));
        result
    }
}
