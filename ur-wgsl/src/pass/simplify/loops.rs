//! Simplifies loops. One is unrolled by simplifying its body again and again, until it certainly ends
//! or has cost too much. In one that stays, a counter that only rises keeps its lower bound.

use super::counter::{self, Counter};
use super::facts::Key;
use super::range::Range;
use super::{Flow, Simplifier, Unrolling, fold};
use crate::ir::{Binary, Label, Op, Space, Stmt, StmtKind, Ty, Value, Var, any, breaks_to, walk};

/// A loop is unrolled only if it is known to end within this many iterations.
const MAX_ITERATIONS: usize = 64;
/// The same for a loop over a private array that stays in memory. Unrolling gains little there, and
/// drivers for CPUs are slow to compile each access.
const MAX_ITERATIONS_IN_MEMORY: usize = 4;
/// How many times more iterations and operations a loop may have if it indexes a small private
/// array, which unrolling can move into registers.
const REGISTER_BONUS: usize = 4;
/// The most copies of its body that partial unrolling gives a loop, and the most operations in them.
const MAX_COPIES: usize = 16;
const PARTIAL_BUDGET: usize = 400;
/// The largest step of a loop that is partly unrolled.
const MAX_STEP: u64 = 1 << 20;
/// The most operations in the copies of a body that share one count of iterations.
const COUNTED_BUDGET: usize = 100;

/// Roughly the number of instructions in a loop's body. One with an inner loop, a barrier or a call is
/// not worth repeating, and counts as more than any budget.
fn cost_of(body: &[Stmt]) -> usize {
    let mut cost = 1;
    walk(body, &mut |statement| {
        cost += match statement.kind {
            StmtKind::Loop(..) | StmtKind::Barrier { .. } | StmtKind::Call(_) => PARTIAL_BUDGET,
            StmtKind::Let(_, Op::Get(_) | Op::Extract(..) | Op::Construct(_)) => 0,
            StmtKind::Set(..) | StmtKind::Block(..) | StmtKind::Break(_) => 0,
            _ => 1,
        }
    });
    cost
}

impl Simplifier<'_> {
    pub(super) fn repeat(&mut self, old: Label, body: &[Stmt]) -> Flow {
        let counters = counter::find(body);
        let unrolled = match self.unrolls {
            Unrolling::Never => None,
            Unrolling::Fully => self.try_unroll(old, body, &counters),
            Unrolling::Partly => self
                .unroll_partly(old, body, &counters)
                .and_then(|()| self.try_unroll(old, body, &counters)),
        };
        unrolled.unwrap_or_else(|| {
            let label = self.rename(old);
            let copies = self.copies_for_counting(body, &counters);
            self.emit_loop(label, body, &counters, |this| this.copies(body, copies))
        })
    }

    /// How many times a loop's body is repeated with all its exits. A loop that may be endless later
    /// gets a count of its iterations, which would be much of a small body's work.
    fn copies_for_counting(&self, body: &[Stmt], counters: &[Counter]) -> usize {
        let is_counted = matches!(self.unrolls, Unrolling::Partly)
            && self.profile.assumes_loops_end
            && self.fuel > 0
            && !counters.iter().any(|counter| self.ends_loop(counter));
        if is_counted { (COUNTED_BUDGET / cost_of(body)).clamp(1, MAX_COPIES / 2) } else { 1 }
    }

    fn copies(&mut self, body: &[Stmt], copies: usize) -> Flow {
        self.fuel = self.fuel.saturating_sub((copies - 1) * body.len());
        let mut flows = (0..copies).map(|_| self.list(body));
        flows.find(|flow| !matches!(flow, Flow::FallsThrough)).unwrap_or(Flow::FallsThrough)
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
        let indexes = |test: &dyn Fn(usize) -> bool| {
            any(body, |statement| {
                statement.address().is_some_and(|at| !at.is_constant() && test(at.memory))
            })
        };
        let budget = self.profile.unroll_budget;
        let (most, budget) = if indexes(&|memory| self.is_promotable[memory]) {
            (REGISTER_BONUS * MAX_ITERATIONS, REGISTER_BONUS * budget)
        } else if indexes(&|memory| self.kernel.memories[memory].space == Space::Private) {
            (MAX_ITERATIONS_IN_MEMORY, budget)
        } else {
            (MAX_ITERATIONS, budget)
        };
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

    fn range_of(&self, old: Option<Value>) -> Range {
        old.map_or(Range::ALL, |old| self.facts.range(self.value(old)))
    }

    /// The most that a 32-bit counter can be after a step, if it cannot wrap.
    fn highest(&self, counter: &Counter) -> Option<u32> {
        let ty = counter.var.ty;
        let all = if ty.is_signed() { Range::NOT_NEGATIVE } else { Range::ALL };
        let bound = self.range_of(counter.bound).high.min(all.high);
        let last = bound.saturating_sub((!counter.is_inclusive).into());
        last.checked_add(self.range_of(counter.step).high)
            .filter(|&high| high <= all.high && !ty.is_wide())
    }

    /// The range of a counter in all iterations.
    fn counter_range(&self, counter: &Counter) -> Option<(Var, Range)> {
        let first = self.facts.range(self.facts.get(&Key::Content(counter.var))?);
        let high = self.highest(counter)?.max(first.high);
        first.is_unsigned(counter.var.ty).then_some((counter.var, Range { low: first.low, high }))
    }

    fn ends_loop(&self, counter: &Counter) -> bool {
        let is_one = counter.step.and_then(Value::bits) == Some(1);
        is_one && !counter.is_inclusive
            || self.highest(counter).is_some() && self.range_of(counter.step).low > 0
    }

    /// Emits a loop with this body, whose statements `fill` simplifies.
    fn emit_loop(
        &mut self,
        label: Label,
        body: &[Stmt],
        counters: &[Counter],
        fill: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        let ranges: Vec<_> =
            counters.iter().filter_map(|counter| self.counter_range(counter)).collect();
        if counters.iter().any(|counter| self.ends_loop(counter)) {
            self.finite_loops.insert(label);
        }
        self.forget_assigned(body);
        self.versions.record_all(body);
        let (body, flow) = self.nested(|this| {
            for (var, range) in ranges {
                let value = this.get(var);
                this.facts.restrict(value, range);
            }
            fill(this)
        });
        if let Flow::Exits = flow {
            // The end of the body is never reached, so it runs once.
            let (start, mark) = (self.out.len(), self.facts.mark());
            self.out.extend(body);
            return self.close(label, start, mark, flow);
        }
        let ends = breaks_to(&body, label);
        self.push(StmtKind::Loop(label, body));
        match flow {
            Flow::CannotUnroll => flow,
            _ if ends => Flow::FallsThrough,
            _ => Flow::Exits,
        }
    }

    /// If the loop is small and only its counter ends it, emits a loop that runs several of its
    /// iterations at a time for as long as that many are left.
    fn unroll_partly(&mut self, old: Label, body: &[Stmt], counters: &[Counter]) -> Option<()> {
        let ([counter], 1..) = (counters, self.fuel) else { return None };
        let (var, ty, step) = (counter.var, counter.var.ty, counter.step?.bits()?);
        let cost = Some(cost_of(body)).filter(|&cost| cost <= PARTIAL_BUDGET)?;
        let (mut exits, mut inner) = (0, Vec::new());
        walk(body, &mut |statement| match statement.kind {
            StmtKind::Block(label, _) => inner.push(label),
            StmtKind::Break(label) => exits += usize::from(!inner.contains(&label)),
            _ => {}
        });
        let (first, bound) = (self.get(var), self.value(counter.bound?));
        let known = self.iterations(counter);
        // What is left over runs one iteration at a time, so an unknown count gets fewer copies.
        let most = known.map_or(MAX_COPIES / 4, |iterations| {
            (iterations / 2).clamp(0, MAX_COPIES as i128) as usize
        });
        let copies =
            1 << (PARTIAL_BUDGET / cost).min(most).checked_ilog2().filter(|&log| log > 0)?;
        if exits != 1 || ty.is_wide() || !(1..=MAX_STEP).contains(&step) || !breaks_to(body, old) {
            return None;
        }
        // While the counter is below `limit`, it has room for all the copies, and does not wrap.
        let (lowest, highest): (i64, i64) =
            if ty.is_signed() { (i32::MIN.into(), i32::MAX.into()) } else { (0, u32::MAX.into()) };
        let (stride, constant) =
            (copies * step as i64, |number: i64| Value::number(ty, number as f64));
        let reach = stride - step as i64;
        let limit = self.binary(ty, Binary::Max, bound, constant(lowest + reach));
        let limit = self.binary(ty, Binary::Sub, limit, constant(reach));
        let limit = self.binary(ty, Binary::Min, limit, constant(highest - stride));
        let label = self.rename(old);
        self.finite_loops.insert(label);
        self.emit_loop(label, body, counters, |this| {
            let start = this.get(var);
            let goes_on = this.binary(Ty::Bool, Binary::Lt, start, limit);
            let leave = Stmt { kind: StmtKind::Break(label), span: this.span };
            if goes_on.bits().is_some() {
                this.out.push(leave);
                return Flow::Exits;
            }
            this.push(StmtKind::If(goes_on, Vec::new(), vec![leave]));
            this.facts.assume(goes_on, true);
            this.assumed = Some(counter.test);
            let flow = this.copies(body, copies as usize);
            this.assumed = None;
            flow
        });
        let number = |value: Value| value.bits().map(|bits| fold::integer(ty, bits) as i64);
        if let (Some(first), Some(limit)) = (number(first), number(limit)) {
            let rounds = (limit - first + stride - 1).max(0) / stride;
            self.facts.set(Key::Content(var), Some(constant(first + rounds * stride)));
        }
        Some(())
    }
}
