//! Numbers the statements of a program in the order in which a batch runs them, with each region and
//! piece in the place of its call. `uniformity` and `layout` read from it where a statement stands,
//! and how long a variable lives.

use std::iter;

use super::split::{Kind, Program};
use crate::ir::{Op, Stmt, StmtKind};

/// A statement, and where it stands.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub(super) statement: &'a Stmt,
    /// The first position after its nested statements.
    pub(super) next: usize,
    /// The index of the innermost list that holds it.
    pub(super) list: Option<usize>,
    /// The function that holds it, or none for the entry point.
    pub(super) function: Option<usize>,
    /// The region or shared function that runs it, or none for the entry point.
    pub(super) root: Option<usize>,
}

/// An arm of an `If`, or the body of a block, a loop, a region or a piece. The lists of the entry
/// point, which hold barriers, have none.
pub(super) struct List {
    /// The position of the statement whose list this is.
    pub(super) owner: usize,
    /// A time that is later than those of its statements and of its nested lists' ends.
    pub(super) end: usize,
}

/// The lifetime of a variable. It is set on every path to a read, so it holds nothing before its
/// first access, even in a loop.
#[derive(Clone, Copy)]
pub(super) struct Life {
    /// The position of the first access.
    pub(super) first: usize,
    /// The time of the last read, or that of the end of a loop which carries the variable to a
    /// read. It is 0 if there is no read.
    pub(super) end: usize,
}

pub(super) struct Order<'a> {
    program: &'a Program,
    /// The statements by position.
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) lists: Vec<List>,
    pub(super) lives: Vec<Life>,
    /// Counts statements and the ends of lists.
    time: usize,
    /// The position of each open loop, with the variables that it carries.
    loops: Vec<(usize, Vec<usize>)>,
}

impl<'a> Order<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        let lives = vec![Life { first: usize::MAX, end: 0 }; program.kernel.counts.vars];
        let (entries, lists, loops) = Default::default();
        let mut order = Self { program, entries, lists, lives, time: 0, loops };
        for (index, body) in program.kernel.functions.iter().enumerate() {
            if program.kinds[index] == Kind::Shared {
                order.list(body, None, Some(index), Some(index));
            }
        }
        order.list(&program.kernel.body, None, None, None);
        order
    }

    /// The lists that hold the statement at a position, from the innermost outwards, each with the
    /// statement whose list it is.
    pub(super) fn enclosing(&self, position: usize) -> impl Iterator<Item = (&List, &'a Stmt)> {
        let around = |position: usize| self.entries[position].list.map(|list| &self.lists[list]);
        iter::successors(around(position), move |list| around(list.owner))
            .map(|list| (list, self.entries[list.owner].statement))
    }

    fn list(
        &mut self,
        statements: &'a [Stmt],
        list: Option<usize>,
        function: Option<usize>,
        root: Option<usize>,
    ) {
        for statement in statements {
            let position = self.entries.len();
            self.entries.push(Entry { statement, next: 0, list, function, root });
            self.time += 1;
            match statement.kind {
                StmtKind::Set(var, _) => {
                    self.lives[var.id].first = self.lives[var.id].first.min(position);
                }
                StmtKind::Let(_, Op::Get(var)) => {
                    let first = self.lives[var.id].first.min(position);
                    self.lives[var.id] = Life { first, end: self.time };
                    let outside = self.loops.partition_point(|&(start, _)| start < first);
                    self.loops.get_mut(outside).into_iter().for_each(|(_, vars)| vars.push(var.id));
                }
                StmtKind::Call(callee) if self.program.kinds[callee] != Kind::Shared => {
                    let body = &self.program.kernel.functions[callee];
                    self.nested(body, position, Some(callee), root.or(Some(callee)));
                }
                StmtKind::If(_, ref then, ref otherwise) => {
                    self.nested(then, position, function, root);
                    self.nested(otherwise, position, function, root);
                }
                StmtKind::Block(_, ref body) => self.nested(body, position, function, root),
                StmtKind::Loop(_, ref body) => {
                    self.loops.push((position, Vec::new()));
                    self.nested(body, position, function, root);
                    for var in self.loops.pop().into_iter().flat_map(|(_, carried)| carried) {
                        self.lives[var].end = self.time;
                    }
                }
                _ => {}
            }
            self.entries[position].next = self.entries.len();
        }
    }

    fn nested(
        &mut self,
        statements: &'a [Stmt],
        owner: usize,
        function: Option<usize>,
        root: Option<usize>,
    ) {
        let index = function.map(|_| self.lists.len());
        self.lists.extend(index.map(|_| List { owner, end: 0 }));
        self.list(statements, index, function, root);
        self.time += 1;
        if let Some(index) = index {
            self.lists[index].end = self.time;
        }
    }
}
