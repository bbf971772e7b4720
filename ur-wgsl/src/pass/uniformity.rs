//! Uniformity analysis: which items agree on each value and each branch. Lowering uses it to refuse
//! a divergent barrier, and the host target to keep uniform values scalar.
//!
//! A level refers to the items that reach a statement together. So a loop's counter stays uniform
//! under a branch that only some items take, and what that branch assigns is divergent once they
//! reconverge.

use std::mem;

use crate::front::Span;

use crate::ir::{Extent, Input, Kernel, Label, Level, Op, Space, Stmt, StmtKind, Value, walk};

/// The result of the analysis.
pub(crate) struct Levels {
    values: Vec<Level>,
    /// For each variable, the most divergent level at which it is read.
    pub(crate) vars: Vec<Level>,
    /// For each block and loop, the items that leave it at the same `Break` and in the same
    /// iteration.
    pub(crate) labels: Vec<Level>,
    /// The first statement that requires uniform control flow and may not have it.
    pub(crate) divergence: Option<(Level, Span)>,
}

/// The execution model for which uniformity is analysed.
#[derive(Clone, Copy)]
pub(crate) enum View<'a> {
    /// The rules of the WGSL specification.
    Language,
    /// This many items run in lockstep, and each variable is a scalar throughout or a vector
    /// throughout. A branch that is uniform by WGSL's rules, whose results are given, stays
    /// uniform.
    Lanes(u32, &'a Levels),
}

/// The level of each variable, followed by that of each memory. `None` stands for unreachable code.
type State = Option<Vec<Level>>;

/// A branch, block or loop that the analysis is inside.
struct Scope {
    label: Option<Label>,
    /// For a branch, the level of its condition. Otherwise the level of the breaks to it so far.
    level: Level,
    exit: State,
}

struct Analysis<'a> {
    kernel: &'a Kernel,
    view: View<'a>,
    found: Levels,
    scopes: Vec<Scope>,
    /// For each loop, the state at the end of its body and the scopes' levels there, as known so
    /// far.
    back_edges: Vec<(State, Vec<Level>)>,
    changed: bool,
}

impl Levels {
    pub(crate) fn of(&self, value: Value) -> Level {
        value.id().map_or(Level::Group, |id| self.values[id])
    }
}

pub(crate) fn analyse(kernel: &Kernel, view: View<'_>) -> Levels {
    let (counts, lowest) = (kernel.counts, |count| vec![Level::Group; count]);
    let (values, vars, labels) =
        (lowest(counts.values), lowest(counts.vars), lowest(counts.labels));
    let mut analysis = Analysis {
        kernel,
        view,
        found: Levels { values, vars, labels, divergence: None },
        scopes: Vec::new(),
        back_edges: vec![Default::default(); counts.labels],
        changed: true,
    };
    while mem::take(&mut analysis.changed) {
        analysis.list(&kernel.body, Some(lowest(counts.vars + kernel.memories.len())));
    }
    analysis.found
}

/// Raises each level in `into` to the one in `from`, and returns whether any has changed.
fn raise(into: &mut [Level], from: &[Level]) -> bool {
    into.iter_mut().zip(from).fold(false, |changed, (own, &other)| {
        changed | (other > mem::replace(own, other.max(*own)))
    })
}

fn join(into: &mut State, from: State) -> bool {
    match (into.as_mut(), from) {
        (Some(into), Some(from)) => raise(into, &from),
        (None, from @ Some(_)) => mem::replace(into, from).is_none(),
        (_, None) => false,
    }
}

impl Analysis<'_> {
    fn levels(&self) -> Vec<Level> {
        self.scopes.iter().map(|scope| scope.level).collect()
    }

    fn raise_levels(&mut self, levels: &[Level]) {
        self.scopes
            .iter_mut()
            .zip(levels)
            .for_each(|(scope, &level)| scope.level = scope.level.max(level));
    }

    /// Raises everything that `list` writes to `level`, as it differs between the items that ran
    /// the list and those that did not.
    fn raise_writes(&self, state: &mut State, list: &[Stmt], level: Level) {
        let (Some(state), true) = (state, level > Level::Group) else { return };
        walk(list, &mut |statement| {
            let cell = match &statement.kind {
                StmtKind::Set(var, _) => var.id,
                StmtKind::Store(at, _) => self.kernel.counts.vars + at.memory,
                _ => return,
            };
            state[cell] = state[cell].max(level);
        });
    }

    fn list(&mut self, list: &[Stmt], state: State) -> State {
        list.iter().try_fold(state?, |state, statement| self.statement(statement, state))
    }

    fn statement(&mut self, statement: &Stmt, mut state: Vec<Level>) -> State {
        let operands = statement
            .operands()
            .iter()
            .map(|operand| self.found.of(*operand))
            .max()
            .unwrap_or_default();
        let memories = self.kernel.counts.vars;
        match &statement.kind {
            StmtKind::Let(value, op) => {
                let level = self.level(op, operands, &state);
                value.id().into_iter().for_each(|id| self.found.values[id] = level);
            }
            StmtKind::Set(var, _) => {
                state[var.id] = operands;
                self.record_level(var.id, operands);
            }
            StmtKind::Store(at, _) => {
                state[memories + at.memory] = state[memories + at.memory].max(operands)
            }
            StmtKind::If(condition, then, otherwise) => {
                let level = match self.view {
                    View::Lanes(_, language) => operands.min(language.of(*condition)),
                    View::Language => operands,
                };
                return self.branch(level, then, otherwise, state);
            }
            StmtKind::Block(label, body) | StmtKind::Loop(label, body) => {
                self.scopes.push(Scope { label: Some(*label), level: Level::Group, exit: None });
                let mut end = match &statement.kind {
                    StmtKind::Loop(..) => self.iteration(*label, body, state),
                    _ => self.list(body, Some(state)),
                };
                let Scope { level, exit, .. } = self.scopes.pop()?;
                join(&mut end, exit);
                self.raise_writes(&mut end, body, level);
                self.found.labels[*label] = level;
                return end;
            }
            StmtKind::Break(label) => {
                let at = self.scopes.iter().rposition(|scope| scope.label == Some(*label))?;
                let level = self.scopes[at..].iter().map(|scope| scope.level).max()?;
                self.scopes[at].level = level;
                join(&mut self.scopes[at].exit, Some(state));
                return None;
            }
            &StmtKind::Converged(level) => self.require(level, statement.span),
            StmtKind::Barrier { .. } => self.require(Level::Group, statement.span),
            StmtKind::SubgroupBarrier | StmtKind::StoreMatrix(..) => {}
            // A function writes only private memory, and what it writes may be divergent.
            StmtKind::Call(_) => state[memories..].fill(Level::Item),
        }
        Some(state)
    }

    fn require(&mut self, level: Level, span: Span) {
        // In lockstep, it only matters that no lane is masked.
        let level = if let View::Lanes(..) = self.view { Level::Subgroup } else { level };
        if self.scopes.iter().any(|scope| scope.level > level) {
            self.found.divergence.get_or_insert((level, span));
        }
    }

    fn branch(
        &mut self,
        level: Level,
        then: &[Stmt],
        otherwise: &[Stmt],
        state: Vec<Level>,
    ) -> State {
        self.scopes.push(Scope { label: None, level, exit: None });
        let (before, mut other) = (self.levels(), Some(state.clone()));
        let mut end = self.list(then, Some(state));
        let after = self.levels();
        // Under a uniform condition, the breaks in the first arm do not affect the second.
        if level == Level::Group {
            self.scopes.iter_mut().zip(before).for_each(|(scope, level)| scope.level = level);
        }
        // In lockstep the first arm has run by now.
        self.raise_writes(&mut other, then, level);
        let other = self.list(otherwise, other);
        join(&mut end, other);
        [then, otherwise].into_iter().for_each(|arm| self.raise_writes(&mut end, arm, level));
        self.raise_levels(&after);
        self.scopes.pop();
        end
    }

    /// Analyses one iteration of a loop, from every state that is known to reach its top.
    fn iteration(&mut self, label: Label, body: &[Stmt], state: Vec<Level>) -> State {
        let (mut back, mut levels) = mem::take(&mut self.back_edges[label]);
        let mut top = Some(state);
        join(&mut top, back.clone());
        self.raise_levels(&levels);
        levels = self.levels();
        let end = self.list(body, top);
        self.changed |= join(&mut back, end) | raise(&mut levels, &self.levels());
        self.back_edges[label] = (back, levels);
        None
    }

    /// Records that a variable holds a value of this level, and returns the level at which it is
    /// read.
    fn record_level(&mut self, var: usize, level: Level) -> Level {
        let View::Lanes(..) = self.view else { return level };
        self.changed |= raise(&mut self.found.vars[var..=var], &[level]);
        self.found.vars[var]
    }

    fn level(&mut self, op: &Op, operands: Level, state: &[Level]) -> Level {
        match (op, self.view) {
            (Op::Get(var), _) => self.record_level(var.id, state[var.id]),
            (Op::Load(at), View::Language) if at.is_uniform => Level::Group,
            (Op::Input(Input::Item(1..)), View::Lanes(lanes, _))
                if self.kernel.size[0].is_multiple_of(lanes) =>
            {
                Level::Subgroup
            }
            (Op::Input(Input::Item(_) | Input::Lane) | Op::Atomic(..), _) => Level::Item,
            (Op::Input(Input::Subgroup | Input::Lanes), _) => Level::Subgroup,
            (Op::Ballot(..) | Op::Collective(_, Extent::Reduce, _), _) => Level::Subgroup,
            (Op::Collective(..), _) => Level::Item,
            (&Op::Shuffle(value, lane), _) => {
                self.found.of(value).min(self.found.of(lane).max(Level::Subgroup))
            }
            (Op::Load(at), view) => match (&self.kernel.memories[at.memory], view) {
                (memory, View::Language) if memory.space == Space::Private => {
                    operands.max(state[self.kernel.counts.vars + at.memory])
                }
                (memory, View::Language) if memory.is_shared() => Level::Item,
                (memory, _) if memory.space == Space::Private => Level::Item,
                _ => operands,
            },
            _ => operands,
        }
    }
}
