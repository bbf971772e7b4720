//! Times the sides of one cell in interleaved batches, and takes each side's median. `runner` calls it for
//! every cell. The sides take turns, so a change in the machine's speed affects them alike.

use std::time::{Duration, Instant};

use unified_runtime::Result;

/// Sides whose batches would differ by no more than this factor all get the shortest, so that
/// they wait equally often.
const COMPARABLE: usize = 4;
/// The fewest rounds whose median discards an outlier.
const FEWEST_ROUNDS: usize = 3;
/// The rounds of a cell whose batches are short enough for its time. A shared machine's speed changes from one
/// batch to the next by more than the smallest commands differ, and it takes many rounds to even that out.
const MOST_ROUNDS: usize = 51;
/// Untimed repetitions before each batch of brief work. Sides have contexts of their own, and a GPU
/// takes as long to switch between those as a whole batch may last.
const WARM_UP_REPETITIONS: usize = 3;
/// Work that takes less than this for each repetition counts as brief.
const BRIEF: Duration = Duration::from_millis(1);

/// One side of one cell, ready to run.
pub(crate) trait Trial {
    /// Pays the costs that come only once, such as page faults and kernel builds.
    fn warm_up(&mut self) -> Result<()> {
        Ok(())
    }

    /// Does the work `count` times and waits for it. Returns the part of the time that counts.
    fn batch(&mut self, count: usize) -> Result<Duration>;

    /// Whether a batch spends its time on what is not timed, so that a short one would save none.
    fn is_mostly_set_up(&self) -> bool {
        false
    }

    /// Fails unless the work left the right bytes. `scratch` is a buffer to read them into.
    fn check(&mut self, _scratch: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

/// How long one cell may take.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub(crate) time: Duration,
    pub(crate) quick: bool,
}

impl Budget {
    /// The rounds for which the batches are sized.
    fn rounds(self) -> usize {
        if self.quick { 5 } else { 11 }
    }

    /// A quick run has a deadline to keep, so very slow work gets fewer than the fewest rounds.
    fn is_spent(self, rounds: usize, elapsed: Duration) -> bool {
        rounds >= if self.quick { self.rounds() } else { MOST_ROUNDS }
            || rounds >= FEWEST_ROUNDS && elapsed > self.time
            || rounds >= 1 && self.quick && elapsed > self.time * FEWEST_ROUNDS as u32
    }
}

/// The median seconds that each trial takes to do its work once, in batches of up to `most`.
pub(crate) fn medians(
    trials: &mut [&mut dyn Trial],
    most: usize,
    budget: Budget,
) -> Result<Vec<f64>> {
    trials.iter_mut().try_for_each(|trial| trial.warm_up())?;
    let start = Instant::now();
    let slot = budget.time / (budget.rounds() * trials.len()) as u32;
    let probes = trials.iter_mut().map(|trial| probe(*trial, most, slot));
    let probes = probes.collect::<Result<Vec<_>>>()?;
    let shortest = probes.iter().map(|probe| probe.count).min().unwrap_or(most);
    let mut sides: Vec<_> = probes.into_iter().map(|probe| probe.matched(shortest)).collect();

    for round in 0.. {
        let fewest = sides.iter().map(|side| side.samples.len()).min().unwrap_or(usize::MAX);
        if budget.is_spent(fewest, start.elapsed()) {
            break;
        }
        // Each side leads in turn, so that none always inherits the same caches and clocks.
        let count = sides.len();
        for index in (0..count).map(|turn| (turn + round) % count) {
            let side = &mut sides[index];
            if side.brief {
                trials[index].batch(WARM_UP_REPETITIONS)?;
            }
            side.samples.push(trials[index].batch(side.count)?.as_secs_f64() / side.count as f64);
        }
    }
    Ok(sides.into_iter().map(|side| median(side.samples)).collect())
}

/// One side's batch length, and its seconds for each repetition in the batches of that length.
struct Batches {
    count: usize,
    brief: bool,
    samples: Vec<f64>,
}

impl Batches {
    /// Shortens the batch to `shortest` repetitions, if its own length is comparable to that.
    fn matched(self, shortest: usize) -> Self {
        if self.count > shortest && self.count <= shortest * COMPARABLE {
            Self { count: shortest, samples: Vec::new(), ..self }
        } else {
            self
        }
    }
}

/// Lengthens a trial's batch until it has `most` repetitions or about fills `slot`.
fn probe(trial: &mut dyn Trial, most: usize, slot: Duration) -> Result<Batches> {
    if trial.is_mostly_set_up() {
        return Ok(Batches { count: most, brief: false, samples: Vec::new() });
    }
    let mut count = 1;
    loop {
        let start = Instant::now();
        let timed = trial.batch(count)?;
        let growth = slot.div_duration_f64(start.elapsed());
        let longer = ((count as f64 * growth.min(10.0)) as usize).min(most);
        if longer <= count || longer < most && growth < 2.0 {
            let brief = timed.max(start.elapsed()) < BRIEF * count as u32;
            return Ok(Batches { count, brief, samples: vec![timed.as_secs_f64() / count as f64] });
        }
        count = longer;
    }
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) / 2].midpoint(samples[samples.len() / 2])
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// Claims a fixed time for each repetition, and a hundred times that in its fifth batch.
    struct Scripted<'a> {
        each: Duration,
        batches: usize,
        log: &'a RefCell<Vec<(Duration, usize)>>,
    }

    impl Trial for Scripted<'_> {
        fn batch(&mut self, count: usize) -> Result<Duration> {
            self.batches += 1;
            self.log.borrow_mut().push((self.each, count));
            Ok(self.each * count as u32 * if self.batches == 5 { 100 } else { 1 })
        }
    }

    fn run(time: Duration, quick: bool) -> (Vec<f64>, Vec<(Duration, usize)>) {
        let log = RefCell::default();
        let [mut fast, mut slow] =
            [1, 4].map(|each| Scripted { each: Duration::from_secs(each), batches: 0, log: &log });
        let seconds = medians(&mut [&mut fast, &mut slow], 100, Budget { time, quick }).unwrap();
        (seconds, log.take())
    }

    #[test]
    fn sides_take_turns_at_full_batches_and_an_outlier_is_ignored() {
        let (seconds, log) = run(Duration::from_secs(1 << 20), false);
        assert_eq!(seconds, [1.0, 4.0]);
        let last: Vec<_> =
            log[log.len() - 4..].iter().map(|(each, count)| (each.as_secs(), *count)).collect();
        assert_eq!(last, [(1, 100), (4, 100), (4, 100), (1, 100)]);
        assert_eq!(log.iter().filter(|(_, count)| *count == 100).count(), 2 * MOST_ROUNDS);
    }

    #[test]
    fn a_spent_budget_shortens_batches_but_still_measures_every_side() {
        for (quick, rounds) in [(false, FEWEST_ROUNDS), (true, 1)] {
            let (seconds, log) = run(Duration::ZERO, quick);
            assert_eq!(seconds, [1.0, 4.0]);
            assert_eq!(
                log.iter().map(|(_, count)| *count).collect::<Vec<_>>(),
                vec![1; 2 * rounds]
            );
        }
    }
}
