//! Simplifies loops. One is unrolled by simplifying its body again and again, until it certainly ends
//! or has cost too much. In one that stays, a counter that only rises keeps its lower bound.

use super::facts::Key;
use super::range::Range;
use super::{Flow, Simplifier, fold};
use crate::ir::{Label, Op, Space, Stmt, StmtKind, Value, any, assigned, breaks_to};
use crate::pass::counter::{self, Counter};
use crate::pass::promote::MAX_PROMOTED_BYTES;

/// A loop is unrolled only if it is known to end within this many iterations.
const MAX_ITERATIONS: usize = 64;
/// How many times more iterations and operations a loop may have if it indexes a small private
/// array, which unrolling can move into registers.
const REGISTER_BONUS: usize = 4;

impl Simplifier<'_> {
    pub(super) fn repeat(&mut self, old: Label, body: &[Stmt]) -> Flow {
        let counters = counter::find(body);
        self.try_unroll(old, body, &counters).unwrap_or_else(|| self.keep(old, body, &counters))
    }

    /// The number of iterations after which the counter ends its loop, if that is known.
    fn iterations(&self, counter: &Counter) -> Option<i128> {
        let first = self.facts.get(&Key::Content(counter.var))?;
        let [bound, step] = [counter.bound?, counter.step?].map(|value| self.value(value));
        let number = |value: Value| value.bits().map(|bits| fold::integer(value.ty(), bits));
        (number(bound)? - number(first)?).checked_div(number(step)?)
    }

    fn try_unroll(&mut self, old: Label, body: &[Stmt], counters: &[Counter]) -> Option<Flow> {
        if self.fuel == 0 {
            return None;
        }
        let indexes_registers = any(body, |statement| {
            statement.address().is_some_and(|at| {
                let memory = &self.kernel.memories[at.memory];
                memory.space == Space::Private
                    && memory.bytes <= MAX_PROMOTED_BYTES
                    && !at.is_constant()
            })
        });
        let bonus = if indexes_registers { REGISTER_BONUS } else { 1 };
        let (most, budget) = (bonus * MAX_ITERATIONS, bonus * self.profile.unroll_budget);
        let known = counters.iter().filter_map(|counter| self.iterations(counter)).min();
        if known.is_some_and(|iterations| iterations > most as i128) {
            return None;
        }
        let (start, mark, values, cost) =
            (self.out.len(), self.facts.mark(), self.facts.count(), self.cost);
        let label = self.rename(old);
        let outer = self.unrolling.replace((label, self.depth));
        let (mut flow, mut iterations) = (Flow::FallsThrough, 0..=most);
        while let (Flow::FallsThrough, Some(_)) = (&flow, iterations.next())
            && self.fuel > 0
            && self.cost - cost <= budget
        {
            flow = self.list(body);
        }
        self.unrolling = outer;
        if let Flow::Exits = flow {
            return Some(self.close(label, start, mark, flow));
        }
        self.out.truncate(start);
        self.facts.roll_back(mark);
        self.facts.truncate(values);
        self.cost = cost;
        None
    }

    /// The range of a counter in all iterations, if it cannot wrap.
    fn counter_range(&self, counter: &Counter) -> Option<Range> {
        let ty = counter.var.ty;
        let all = if ty.is_signed() { Range::NOT_NEGATIVE } else { Range::ALL };
        let range = |value: Option<Value>| {
            value.map_or(Range::ALL, |own| self.facts.range(self.value(own)))
        };
        let first = self.facts.range(self.facts.get(&Key::Content(counter.var))?);
        let last =
            range(counter.bound).high.min(all.high).checked_sub((!counter.is_inclusive).into())?;
        let high = last.checked_add(range(counter.step).high)?.max(first.high);
        (!ty.is_wide() && high <= all.high).then_some(Range { low: first.low, high })
    }

    fn keep(&mut self, old: Label, body: &[Stmt], counters: &[Counter]) -> Flow {
        let ranges: Vec<_> = counters
            .iter()
            .filter_map(|counter| Some((counter.var, self.counter_range(counter)?)))
            .collect();
        for var in assigned(body) {
            self.facts.set(Key::Content(var), None);
        }
        self.versions.record_all(body);
        let label = self.rename(old);
        let (body, flow) = self.nested(body, |this| {
            for (var, range) in ranges {
                let value = this.reuse_or_emit(Key::Content(var), var.ty, Op::Get(var));
                this.facts.restrict(value, range);
            }
        });
        let ends = breaks_to(&body, label);
        self.push(StmtKind::Loop(label, body));
        match flow {
            Flow::CannotUnroll => flow,
            _ if ends => Flow::FallsThrough,
            _ => Flow::Exits,
        }
    }
}
