//! Keeps a driver's compiler from optimising a bounds check away. Such compilers assume that loops
//! end and that there is no data race, which a WGSL source need not honour. These rewrites run
//! last, on the code for every driver.

use crate::ir::{
    Binary, Builder, Kernel, Op, Stmt, StmtKind, Ty, Value, Var, any, assigned, breaks_to,
    ends_in_break, walk, walk_mut,
};

/// Whether a loop certainly ends or has a side effect, so that a compiler may safely assume as
/// much.
fn ends_or_has_effect(body: &[Stmt]) -> bool {
    body.iter().any(|statement| matches!(&statement.kind, StmtKind::Barrier { .. }))
        || assigned(body).into_iter().any(|var| counts_up(body, var))
}

/// Whether each iteration continues only while `var` is below some bound, and adds one to `var`.
fn counts_up(body: &[Stmt], var: Var) -> bool {
    let defines = |wanted: &dyn Fn(&Op) -> bool, value: Value| {
        body.iter()
            .any(|statement| matches!(&statement.kind, StmtKind::Let(own, op) if *own == value && wanted(op)))
    };
    let is_counter = |value| defines(&|op| *op == Op::Get(var), value);
    let is_test = |op: &Op| matches!(*op, Op::Binary(Binary::Lt, left, _) if is_counter(left));
    let is_step = |op: &Op| matches!(*op, Op::Binary(Binary::Add, left, Value::Constant(_, 1)) if is_counter(left));
    let sets = |statement: &Stmt| matches!(&statement.kind, StmtKind::Set(own, _) if *own == var);
    let Some(at) = body.iter().position(sets) else { return false };
    let leaves = |statement: &Stmt| {
        matches!(&statement.kind, StmtKind::If(test, _, otherwise)
            if ends_in_break(otherwise) && defines(&is_test, *test))
    };
    !var.ty.is_float()
        && matches!(body[at].kind, StmtKind::Set(_, next) if defines(&is_step, next))
        && body[..at].iter().any(leaves)
        && !any(&body[..at], sets)
        && !any(&body[at + 1..], sets)
}

pub(crate) fn loops_end(kernel: &Kernel) -> bool {
    !kernel.any(
        |statement| matches!(&statement.kind, StmtKind::Loop(_, body) if !ends_or_has_effect(body)),
    )
}

/// Ends the item after 2⁶⁴ iterations of any loop that might be endless, since compilers assume
/// that loops end.
pub(super) fn bound_loops(kernel: &mut Kernel) {
    let builder = Builder::after(kernel.counts);
    let end = builder.label();
    walk_mut(&mut kernel.body, &mut |statement| {
        let StmtKind::Loop(label, body) = &mut statement.kind else { return };
        if ends_or_has_effect(body) {
            return;
        }
        let count_iterations = || {
            let iterations = builder.var(builder.number(Ty::U64, 0));
            let (mut counted, ()) = builder.list(|| {
                let next = builder.get(iterations) + 1;
                builder.set(iterations, next);
                builder.break_if(next.eq(0), end);
            });
            counted.append(body);
            builder.push(StmtKind::Loop(*label, counted));
        };
        let (list, ()) = builder.at(statement.span, || builder.list(count_iterations));
        statement.kind = StmtKind::Block(builder.label(), list);
    });
    if breaks_to(&kernel.body, end) {
        let kind = StmtKind::Block(end, std::mem::take(&mut kernel.body));
        kernel.body = vec![Stmt { kind, span: kernel.span }];
    }
    kernel.counts = builder.counts();
}

/// Marks a load as volatile if other items can race with it and an index or a divisor depends on
/// it. Otherwise a compiler could load once for the check and again for the use.
pub(super) fn load_indices_once(kernel: &mut Kernel) {
    let Kernel { counts, memories, body, .. } = kernel;
    // A data-flow graph: values, variables and memories are numbered in that order, each with the
    // nodes that flow into it.
    let (first_var, first_memory) = (counts.values, counts.values + counts.vars);
    let mut sources = vec![Vec::new(); first_memory + memories.len()];
    let mut pending = Vec::new();
    walk(body, &mut |statement| {
        let own = |memory: usize| (!memories[memory].is_shared()).then_some(first_memory + memory);
        let (target, extra) = match &statement.kind {
            StmtKind::Let(value, Op::Get(var)) => (value.id(), Some(first_var + var.id)),
            StmtKind::Let(value, Op::Load(at)) => (value.id(), own(at.memory)),
            StmtKind::Let(value, _) => (value.id(), None),
            StmtKind::Set(var, _) => (Some(first_var + var.id), None),
            StmtKind::Store(at, _) => (own(at.memory), None),
            _ => (None, None),
        };
        if let Some(target) = target {
            sources[target].extend(
                statement.operands().iter().filter_map(|operand| operand.id()).chain(extra),
            );
        }
        pending.extend(
            statement
                .address()
                .iter()
                .flat_map(|at| &at.indices)
                .filter_map(|(index, _)| index.id()),
        );
        if let StmtKind::Let(_, Op::Binary(Binary::Div, _, divisor)) = &statement.kind {
            pending.extend(divisor.id().filter(|_| !divisor.ty().is_float()));
        }
    });
    let mut reached = vec![false; sources.len()];
    while let Some(node) = pending.pop() {
        reached[node] = true;
        pending.append(&mut sources[node]);
    }
    walk_mut(body, &mut |statement| {
        if let StmtKind::Let(Value::Computed(_, id), Op::Load(at)) = &mut statement.kind {
            at.volatile |= reached[*id] && memories[at.memory].is_shared();
        }
    });
}
