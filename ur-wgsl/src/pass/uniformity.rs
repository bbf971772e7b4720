//! Which items agree on each value and each branch.
//!
//! A level speaks of the items that are at a statement together. So a loop's counter stays uniform
//! under a branch that only some items take, and what that branch sets differs once they meet again.

use std::mem;

use naga::Span;

use crate::ir::{Input, Kernel, Label, Level, Op, Space, Stmt, Value, walk};

/// What is found.
pub(crate) struct Levels {
    values: Vec<Level>,
    /// The highest that each variable is read at.
    pub(crate) vars: Vec<Level>,
    /// Of each block and loop, among which items it is left at the same break and round.
    pub(crate) labels: Vec<Level>,
    /// The first statement that needs items together which may be apart.
    pub(crate) fault: Option<(Level, Span)>,
}

/// Whose view is wanted.
#[derive(Clone, Copy)]
pub(crate) enum View<'a> {
    /// WGSL's rules.
    Language,
    /// That of so many items in lockstep, where a variable is one scalar or one vector throughout. A
    /// branch that is uniform by the language's levels stays so.
    Lanes(u32, &'a Levels),
}

/// The level of each variable, and then of each memory. None where no item gets.
type State = Option<Vec<Level>>;

/// An open branch, block or loop.
struct Scope {
    label: Option<Label>,
    /// Of a branch, its condition's. Otherwise that of the breaks to it so far.
    level: Level,
    exit: State,
}

struct Analysis<'a> {
    kernel: &'a Kernel,
    view: View<'a>,
    found: Levels,
    scopes: Vec<Scope>,
    /// For each loop, the state at its end and the scopes' levels there, as far as they are known.
    back_edges: Vec<(State, Vec<Level>)>,
    rose: bool,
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
        found: Levels { values, vars, labels, fault: None },
        scopes: Vec::new(),
        back_edges: vec![Default::default(); counts.labels],
        rose: true,
    };
    while mem::take(&mut analysis.rose) {
        analysis.list(&kernel.body, Some(lowest(counts.vars + kernel.memories.len())));
    }
    analysis.found
}

/// Says whether `into` has risen.
fn raise(into: &mut [Level], from: &[Level]) -> bool {
    into.iter_mut()
        .zip(from)
        .fold(false, |rose, (own, &other)| rose | (other > mem::replace(own, other.max(*own))))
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
            .for_each(|(scope, &it)| scope.level = scope.level.max(it));
    }

    /// What `list` writes differs between those who ran it and those who did not.
    fn mark(&self, state: &mut State, list: &[Stmt], level: Level) {
        let (Some(state), true) = (state, level > Level::Group) else { return };
        walk(list, &mut |statement| {
            let cell = match statement {
                Stmt::Set(var, _) => var.id,
                Stmt::Store(at, _) => self.kernel.counts.vars + at.memory,
                _ => return,
            };
            state[cell] = state[cell].max(level);
        });
    }

    fn list(&mut self, list: &[Stmt], state: State) -> State {
        list.iter().try_fold(state?, |state, statement| self.statement(statement, state))
    }

    fn statement(&mut self, statement: &Stmt, mut state: Vec<Level>) -> State {
        let operands =
            statement.operands().iter().map(|it| self.found.of(*it)).max().unwrap_or_default();
        let memories = self.kernel.counts.vars;
        match statement {
            Stmt::Let(value, op) => {
                let level = self.level(op, operands, &state);
                value.id().into_iter().for_each(|id| self.found.values[id] = level);
            }
            Stmt::Set(var, _) => {
                state[var.id] = operands;
                self.keep(var.id, operands);
            }
            Stmt::Store(at, _) => {
                state[memories + at.memory] = state[memories + at.memory].max(operands)
            }
            Stmt::If(condition, then, otherwise) => {
                let level = match self.view {
                    View::Lanes(_, language) => operands.min(language.of(*condition)),
                    View::Language => operands,
                };
                return self.branch(level, then, otherwise, state);
            }
            Stmt::Block(label, body) | Stmt::Loop(label, body) => {
                self.scopes.push(Scope { label: Some(*label), level: Level::Group, exit: None });
                let mut end = match statement {
                    Stmt::Loop(..) => self.round(*label, body, state),
                    _ => self.list(body, Some(state)),
                };
                let Scope { level, exit, .. } = self.scopes.pop()?;
                join(&mut end, exit);
                self.mark(&mut end, body, level);
                self.found.labels[*label] = level;
                return end;
            }
            Stmt::Break(label) => {
                let at = self.scopes.iter().rposition(|scope| scope.label == Some(*label))?;
                let level = self.scopes[at..].iter().map(|scope| scope.level).max()?;
                self.scopes[at].level = level;
                join(&mut self.scopes[at].exit, Some(state));
                return None;
            }
            &Stmt::Converged(level, span) => self.require(level, span),
            &Stmt::Barrier { span, .. } => self.require(Level::Group, span),
        }
        Some(state)
    }

    fn require(&mut self, level: Level, span: Span) {
        // In lockstep, it only matters that no lane is masked.
        let level = if let View::Lanes(..) = self.view { Level::Subgroup } else { level };
        if self.scopes.iter().any(|scope| scope.level > level) {
            self.found.fault.get_or_insert((level, span));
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
        // Under a uniform condition, nobody in the second arm has seen the first one's breaks.
        if level == Level::Group {
            self.scopes.iter_mut().zip(before).for_each(|(scope, level)| scope.level = level);
        }
        // In lockstep the first arm has run by now.
        self.mark(&mut other, then, level);
        let other = self.list(otherwise, other);
        join(&mut end, other);
        [then, otherwise].into_iter().for_each(|arm| self.mark(&mut end, arm, level));
        self.raise_levels(&after);
        self.scopes.pop();
        end
    }

    /// One round of a loop, from all that is known to reach its top.
    fn round(&mut self, label: Label, body: &[Stmt], state: Vec<Level>) -> State {
        let (mut back, mut levels) = mem::take(&mut self.back_edges[label]);
        let mut top = Some(state);
        join(&mut top, back.clone());
        self.raise_levels(&levels);
        levels = self.levels();
        let end = self.list(body, top);
        self.rose |= join(&mut back, end) | raise(&mut levels, &self.levels());
        self.back_edges[label] = (back, levels);
        None
    }

    /// Notes that a variable holds something of this level, and gives the level that it is read at.
    fn keep(&mut self, var: usize, level: Level) -> Level {
        let View::Lanes(..) = self.view else { return level };
        self.rose |= raise(&mut self.found.vars[var..=var], &[level]);
        self.found.vars[var]
    }

    fn level(&mut self, op: &Op, operands: Level, state: &[Level]) -> Level {
        match (op, self.view) {
            (Op::Get(var), _) => self.keep(var.id, state[var.id]),
            (Op::Load(at), View::Language) if at.agreed => Level::Group,
            (Op::Input(Input::Item(1..)), View::Lanes(lanes, _))
                if self.kernel.size[0].is_multiple_of(lanes) =>
            {
                Level::Subgroup
            }
            (Op::Input(Input::Item(_) | Input::Lane) | Op::Atomic(..), _) => Level::Item,
            (Op::Input(Input::Subgroup | Input::Lanes), _) => Level::Subgroup,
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
