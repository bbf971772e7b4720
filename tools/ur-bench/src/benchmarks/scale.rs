//! Measures a 4-byte fill among many live objects, and on many threads. Each cell stands beside the same
//! fill with a tenth of the objects or on one thread, and should take no longer.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Barrier;
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use unified_runtime::{Access, Device, Result};

use crate::measure::Trial;
use crate::runner::{Cell, Runner, Trials, Unit};
use crate::side::{Cuda, Runtime, Side};
use crate::work::{self, Fill, Unchecked};

/// The numbers of live buffers, queues and events in the baseline.
const LIVE_OBJECTS: [usize; 3] = [500, 5, 500];
const THREADS: usize = 8;

pub(super) fn run(runner: &mut Runner<'_>, device: &Device) -> Result<()> {
    runner.plan(2, 2.0);
    let ours = Runtime::open(device)?;
    let cell = |case: String| Cell::new(case, Unit::Microseconds, 5000);
    let [buffers, queues, events] = LIVE_OBJECTS.map(|count| 10 * count);
    runner.measure(cell(format!("fill/{buffers}buffers+{queues}queues+{events}events")), || {
        let among_objects = |times| {
            Box::new(AmongObjects { ours: &ours, counts: LIVE_OBJECTS.map(|count| times * count) })
        };
        Ok(Trials {
            ours: among_objects(10),
            driver: None,
            references: vec![("a tenth of each", among_objects(1))],
        })
    });

    let (ours, id) = (&ours, device.id());
    let through_ours = |count, start: &Barrier| fills(Ok(ours), count, start);
    // Only CUDA's baselines share one context, as the threads of a program would.
    let through_cuda = |count, start: &Barrier| {
        fills(Cuda::open(id.index).as_ref().map_err(Clone::clone), count, start)
    };
    runner.measure(cell(format!("fill/{THREADS}threads")), || {
        let driver: Box<dyn Trial> = Box::new(Threads(THREADS, &through_cuda));
        Ok(Trials {
            ours: Box::new(Threads(THREADS, &through_ours)),
            driver: (id.backend == "cuda").then_some(driver),
            references: vec![("one thread", Box::new(Threads(1, &through_ours)))],
        })
    });
    Ok(())
}

/// Times 4-byte fills on a queue and a buffer of their own, once every thread is ready for that.
fn fills<S: Side>(side: Result<&S>, count: usize, start: &Barrier) -> Result<Range<Instant>> {
    let fill = Unchecked(Fill::new(4, 4));
    let trial = side.and_then(|side| work::trial(side, &fill));
    let trial = trial.and_then(|mut trial| trial.warm_up().map(|()| trial));
    start.wait();
    let mut trial = trial?;
    let begun = Instant::now();
    Ok(begun..begun + trial.batch(count)?)
}

/// Fills among live objects. Each batch makes new ones, so that the larger set is gone while the
/// smaller is measured.
struct AmongObjects<'a> {
    ours: &'a Runtime,
    counts: [usize; 3],
}

impl Trial for AmongObjects<'_> {
    fn batch(&mut self, count: usize) -> Result<Duration> {
        let (ours, [buffers, queues, events]) = (self.ours, self.counts);
        let buffers = (0..buffers).map(|_| ours.buffer(256, Access::ReadWrite));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let queues = (0..queues).map(|_| ours.queue()).collect::<Result<Vec<_>>>()?;
        let uses = queues.iter().cycle().zip(buffers.iter().cycle()).take(events);
        let events = uses.map(|(queue, buffer)| queue.with_event().fill(buffer, 1));
        let _events = events.collect::<Result<Vec<_>>>()?;
        queues.iter().try_for_each(|queue| queue.finish())?;
        fills(Ok(ours), count, &Barrier::new(1)).map(|time| time.end - time.start)
    }

    fn is_mostly_set_up(&self) -> bool {
        true
    }
}

/// A number of threads, each of which does a whole batch. The time from the first start to the last
/// end is divided among them.
struct Threads<'a>(usize, &'a (dyn Fn(usize, &Barrier) -> Result<Range<Instant>> + Sync));

impl Trial for Threads<'_> {
    fn batch(&mut self, count: usize) -> Result<Duration> {
        let (Self(threads, each), start) = (&*self, Barrier::new(self.0));
        let times = thread::scope(|scope| {
            let running: Vec<_> =
                (0..*threads).map(|_| scope.spawn(|| each(count, &start))).collect();
            let join = |thread: ScopedJoinHandle<'_, _>| {
                thread.join().unwrap_or_else(|panic| resume_unwind(panic))
            };
            running.into_iter().map(join).collect::<Result<Vec<_>>>()
        })?;
        let whole = times.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        Ok(whole.map_or(Duration::ZERO, |span| span.end - span.start) / *threads as u32)
    }

    fn is_mostly_set_up(&self) -> bool {
        true
    }
}
