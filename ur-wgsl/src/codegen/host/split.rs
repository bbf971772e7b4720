//! Splits a kernel into the functions that Cranelift compiles one by one. The code between two
//! barriers becomes a region, which loops over the workgroup's batches, and the entry point keeps
//! only the control flow around barriers. A long list is cut into pieces, so that no function is
//! larger than a constant and build time is linear in the kernel.

use std::mem;

use super::schedule::schedule;
use crate::ir::{
    Builder, Input, Kernel, Label, Op, Stmt, StmtKind, Term, Ty, Var, any, ends_in_break, walk_mut,
};

/// The most weight that one list may have. The time of Cranelift's register allocator grows faster
/// than a function's size.
const MAX_WEIGHT: usize = 3000;
/// The weight of a statement that may take several of Cranelift's blocks. Others weigh 1.
const BRANCH_WEIGHT: usize = 12;

/// The kind of one of a [`Program`]'s functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A function of the source, which has many callers and shares only memory with them.
    Shared,
    /// Statements between barriers, which no `Break` leaves. The entry point has its only call.
    Region,
    /// Statements of a long list, which the only call stands in for. A `Break` may leave them.
    Piece,
}

/// A kernel after splitting. Its body has only `If`, `Block`, `Loop`, `Break` and calls of regions,
/// and runs once for the workgroup. Regions and pieces use the values and variables of the code
/// around their call. `Input::Item(0)` is the item's linear index, and there is no other axis.
pub(super) struct Program {
    pub(super) kernel: Kernel,
    /// The kind of each of the kernel's functions.
    pub(super) kinds: Vec<Kind>,
}

/// A list of the entry point that encloses the statement that is being split.
struct Enclosing {
    label: Option<Label>,
    /// Whether a barrier can be reached before the end of the list's statement.
    barrier_follows: bool,
    /// For a label, a variable that is 1 in the items that have left for it after its last barrier.
    /// Those need not be all items, so the others go on while these skip each region.
    left: Option<Var>,
    /// Whether a statement so far sets `left`.
    is_left: bool,
}

struct Splitter<'a> {
    builder: &'a Builder,
    program: Program,
    enclosing: Vec<Enclosing>,
}

pub(super) fn split(mut kernel: Kernel) -> Program {
    let builder = Builder::after(kernel.counts);
    let mut body = mem::take(&mut kernel.body);
    derive_local_ids(&builder, &mut body, kernel.size);
    let kinds = vec![Kind::Shared; kernel.functions.len()];
    let program = Program { kernel, kinds };
    let mut splitter = Splitter { builder: &builder, program, enclosing: Vec::new() };
    let body = splitter.list(body, None, false);
    let mut program = splitter.program;
    (program.kernel.body, program.kernel.counts) = (body, builder.counts());
    for index in 0..program.kinds.len() {
        let mut body = mem::take(&mut program.kernel.functions[index]);
        schedule(&mut body);
        program.cut(&mut body);
        program.kernel.functions[index] = body;
    }
    program
}

/// Computes the local ids from the item's linear index.
fn derive_local_ids(builder: &Builder, body: &mut Vec<Stmt>, [across, down, deep]: [u32; 3]) {
    fn divide(number: Term<'_>, divisor: u32) -> (Term<'_>, Term<'_>) {
        if divisor.is_power_of_two() {
            return (number >> divisor.ilog2(), number & (divisor - 1));
        }
        let quotient = number.binary(crate::ir::Binary::Div, divisor);
        (quotient, number - quotient * divisor)
    }
    if down * deep == 1 {
        return walk_mut(body, &mut |statement| {
            if let StmtKind::Let(_, op @ Op::Input(Input::Item(1..))) = &mut statement.kind {
                *op = Op::Unary(crate::ir::Unary::Bitcast, crate::ir::Value::word(0));
            }
        });
    }
    builder.rewrite(body, &mut |kind| match kind {
        StmtKind::Let(result, Op::Input(Input::Item(axis))) => {
            let (row, x) = divide(builder.input(Input::Item(0)), across);
            let (z, y) = if deep == 1 { (row.constant(0), row) } else { divide(row, down) };
            builder.define(result, [x, y, z][axis]);
        }
        kind => builder.push(kind),
    });
}

fn is_barrier(statement: &Stmt) -> bool {
    matches!(statement.kind, StmtKind::Barrier { .. })
}

impl Splitter<'_> {
    /// Turns a list that the whole workgroup reaches into statements of the entry point.
    fn list(&mut self, list: Vec<Stmt>, label: Option<(Label, Var)>, repeats: bool) -> Vec<Stmt> {
        let has_barrier: Vec<_> =
            list.iter().map(|statement| any(std::slice::from_ref(statement), is_barrier)).collect();
        let last_barrier = has_barrier.iter().rposition(|&has| has);
        let (label, left) = label.unzip();
        let barrier_follows = last_barrier.is_some();
        self.enclosing.push(Enclosing { label, barrier_follows, left, is_left: false });
        let depth = self.enclosing.len() - 1;
        let (mut out, mut run) = (Vec::new(), Vec::new());
        for (index, statement) in list.into_iter().enumerate() {
            if !has_barrier[index] {
                run.push(statement);
                continue;
            }
            let left = self.builder.unset_var(Ty::U32);
            if matches!(statement.kind, StmtKind::Block(..)) {
                run.extend(self.set(left, 0));
            }
            self.region(mem::take(&mut run), &mut out);
            self.enclosing[depth].barrier_follows = repeats || Some(index) != last_barrier;
            let kind = match statement.kind {
                StmtKind::If(condition, then, otherwise) => {
                    let [then, otherwise] =
                        [then, otherwise].map(|arm| self.list(arm, None, false));
                    StmtKind::If(condition, then, otherwise)
                }
                StmtKind::Block(label, body) => {
                    StmtKind::Block(label, self.list(body, Some((label, left)), false))
                }
                StmtKind::Loop(label, body) => {
                    StmtKind::Loop(label, self.list(body, Some((label, left)), true))
                }
                _ => continue,
            };
            out.push(Stmt { kind, span: statement.span });
        }
        self.region(run, &mut out);
        self.enclosing.pop();
        out
    }

    fn set(&self, var: Var, number: u32) -> Vec<Stmt> {
        self.builder.list(|| self.builder.set(var, self.builder.number(Ty::U32, number))).0
    }

    /// Makes a region of statements with no barrier, and appends its call and its exits to `out`.
    fn region(&mut self, mut body: Vec<Stmt>, out: &mut Vec<Stmt>) {
        if body.is_empty() {
            return;
        }
        let builder = self.builder;
        let skips: Vec<_> =
            self.enclosing.iter().filter(|list| list.is_left).flat_map(|list| list.left).collect();
        let last =
            body.pop_if(|last| skips.is_empty() && ends_in_break(std::slice::from_ref(last)));
        let (end, mut exits) = (builder.label(), Vec::new());
        self.redirect_breaks(&mut body, end, &mut exits);
        body = vec![builder.statement(StmtKind::Block(end, body))];
        for left in skips {
            (body, ()) = builder.list(|| {
                builder.push(StmtKind::If(builder.get(left).eq(0).value, body, Vec::new()));
            });
        }
        let (body, tests) = builder.list(|| {
            exits.iter().for_each(|&(_, taken)| builder.set(taken, builder.number(Ty::U32, 0)));
            body.into_iter().for_each(|statement| builder.append(statement));
            exits
                .iter()
                .map(|&(label, taken)| (label, builder.get(taken).eq(1)))
                .collect::<Vec<_>>()
        });
        out.push(builder.statement(StmtKind::Call(self.program.add(Kind::Region, body))));
        for (label, is_taken) in tests {
            out.extend(builder.list(|| builder.break_if(is_taken, label)).0);
        }
        out.extend(last);
    }

    /// Turns each `Break` that leaves a region into one to `end`, which first sets a variable. If
    /// it skips a barrier then the source guarantees that every item takes it, and its label and
    /// variable are added to `exits`.
    fn redirect_breaks(&mut self, list: &mut Vec<Stmt>, end: Label, exits: &mut Vec<(Label, Var)>) {
        for statement in list.iter_mut() {
            statement.lists_mut().for_each(|inner| self.redirect_breaks(inner, end, exits));
        }
        let Some(&Stmt { kind: StmtKind::Break(label), span }) = list.last() else { return };
        let Some(at) = self.enclosing.iter().rposition(|list| list.label == Some(label)) else {
            return;
        };
        let skips_barrier = self.enclosing[at..].iter().any(|list| list.barrier_follows);
        let var = match self.enclosing[at].left {
            Some(left) if !skips_barrier => {
                self.enclosing[at].is_left = true;
                left
            }
            _ => {
                exits.iter().find(|exit| exit.0 == label).map(|exit| exit.1).unwrap_or_else(|| {
                    exits.push((label, self.builder.unset_var(Ty::U32)));
                    exits[exits.len() - 1].1
                })
            }
        };
        list.pop();
        list.extend(self.set(var, 1));
        list.push(Stmt { kind: StmtKind::Break(end), span });
    }
}

impl Program {
    fn add(&mut self, kind: Kind, body: Vec<Stmt>) -> usize {
        self.kinds.push(kind);
        self.kernel.functions.push(body);
        self.kinds.len() - 1
    }

    /// Moves statements into pieces until the list is light enough, and returns its weight.
    fn cut(&mut self, list: &mut Vec<Stmt>) -> usize {
        let mut weights: Vec<_> = list.iter_mut().map(|statement| self.weigh(statement)).collect();
        while weights.iter().sum::<usize>() > MAX_WEIGHT {
            let (mut pieces, mut room) = (Vec::<Vec<Stmt>>::new(), 0);
            for (statement, weight) in mem::take(list).into_iter().zip(weights) {
                match pieces.last_mut() {
                    Some(piece) if weight <= room => piece.push(statement),
                    _ => {
                        pieces.push(vec![statement]);
                        room = MAX_WEIGHT;
                    }
                }
                room = room.saturating_sub(weight);
            }
            weights = vec![BRANCH_WEIGHT; pieces.len()];
            list.extend(pieces.into_iter().map(|piece| Stmt {
                span: piece[0].span,
                kind: StmtKind::Call(self.add(Kind::Piece, piece)),
            }));
        }
        weights.iter().sum()
    }

    fn weigh(&mut self, statement: &mut Stmt) -> usize {
        let is_guarded = statement.address().is_some_and(|at| at.guard.is_some());
        let branches =
            is_guarded || statement.is_compound() || matches!(statement.kind, StmtKind::Call(_));
        let own = if branches { BRANCH_WEIGHT } else { 1 };
        own + statement.lists_mut().map(|inner| self.cut(inner)).sum::<usize>()
    }
}
