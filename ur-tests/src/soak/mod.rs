//! Long loads that show leaks, races and busy waiting, which short cases do not. `ur soak` runs them.
//! `usage` measures the process, and `actor` makes the random commands of the threads.

mod actor;
mod usage;

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use ur_core::{Context, Device, Queue};

use self::actor::{Actor, SHARE, Trouble};
use self::usage::Growth;
use crate::case::{Checked, Stop};
use crate::expect::{During, ensure, same};
use crate::{Subject, Verdict};

const COMMANDS: usize = 1_000_000;
const OBJECTS: usize = 100_000;
const THREADS: usize = 16;
const STEPS_PER_THREAD: usize = 1000;
/// The runtime's own threads end within a second of their last work.
const SETTLING_TIME: Duration = Duration::from_millis(1200);
const IDLE_TIME: Duration = Duration::from_millis(500);
/// The CPU time that the measurement itself may use during the idle time.
const IDLE_CPU_TIME: Duration = Duration::from_millis(5);

/// One kind of load. Each measures the whole process, so nothing else may run beside it.
///
/// ```
/// let names: Vec<_> = ur_tests::Load::ALL.iter().map(|load| load.name()).collect();
/// assert!(names.contains(&"queues"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Load {
    /// A million tiny commands with no wait.
    Commands,
    /// 100,000 buffers, each dropped while it is in use.
    Buffers,
    /// 100,000 events, each dropped unfinished.
    Events,
    /// 100,000 queues, each dropped with work pending.
    Queues,
    /// Sixteen threads that share a context of several devices, its queues and its buffers.
    Threads,
    /// A context that has worked and now has nothing to do, which must use no CPU.
    Idle,
}

/// The result of one run of a [`Load`].
///
/// ```
/// use ur_tests::{Load, Subject};
///
/// let subject = Subject::new(&unified_runtime::default_device()?, &[]);
/// let result = Load::Events.run(&subject, 1);
/// println!("{:?}, and the process grew by {} bytes", result.verdict, result.growth_bytes);
/// # Ok::<(), unified_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoadResult {
    /// A load fails on an error, on wrong bytes, and where the process grows by over 64 MiB.
    pub verdict: Verdict,
    /// The most by which the process's resident memory was seen to grow, in bytes.
    pub growth_bytes: u64,
}

impl Load {
    /// Every load.
    pub const ALL: &[Self] =
        &[Self::Commands, Self::Buffers, Self::Events, Self::Queues, Self::Threads, Self::Idle];

    /// The bytes by which a load may make the process grow.
    const MAX_GROWTH: u64 = 64 << 20;

    /// The load's name, such as `commands`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Commands => "commands",
            Self::Buffers => "buffers",
            Self::Events => "events",
            Self::Queues => "queues",
            Self::Threads => "threads",
            Self::Idle => "idle",
        }
    }

    /// Runs the load once. `seed` decides sizes and commands, but not how threads interleave.
    pub fn run(self, subject: &Subject, seed: u64) -> LoadResult {
        let mut growth = Growth::default();
        let verdict = match self.apply(subject, &mut Rng::with_seed(seed), &mut growth) {
            Ok(()) => Verdict::Pass,
            Err(stop) => stop.into(),
        };
        LoadResult { verdict, growth_bytes: growth.peak_bytes() }
    }

    fn apply(self, subject: &Subject, rng: &mut Rng, growth: &mut Growth) -> Checked {
        let queue = subject.queue()?;
        let (context, results) = (queue.context(), queue.context().buffer::<u32>(256)?);
        let mut model = vec![0; results.len()];
        // The element that a step is to write, and its value, which the model now has.
        let mut planned = |step: usize| {
            let (at, value) = (step % model.len(), step as u32);
            model[at] = value;
            results.slice(at..=at).map(|slot| (slot, value))
        };
        let fill = |queue: &Queue, (slot, value)| Ok(queue.fill(slot, value)?);
        let fill_with_event = |(slot, value)| Ok(queue.with_event().fill(slot, value).map(drop)?);
        match self {
            Self::Commands => growth.watch(COMMANDS, |step| fill(&queue, planned(step)?))?,
            Self::Events => growth.watch(OBJECTS, |step| fill_with_event(planned(step)?))?,
            Self::Queues => {
                growth.watch(OBJECTS, |step| fill(&context.queue()?, planned(step)?))?
            }
            Self::Buffers => growth.watch(OBJECTS, |step| {
                let scale = rng.u32(..12);
                let buffer = context.buffer::<u32>(rng.usize(1..=2 << scale))?;
                let (slot, value) = planned(step)?;
                queue.fill(&buffer, value)?;
                Ok(queue.copy(buffer.slice(buffer.len() - 1..)?, slot)?)
            })?,
            Self::Threads => {
                let devices = [vec![subject.device().clone()], subject.peers()?].concat();
                growth.watch(4, |_| share_among_threads(&devices, rng))?;
            }
            Self::Idle => {
                (0..OBJECTS / 100).try_for_each(|step| fill_with_event(planned(step)?))?;
                queue.marker()?.on_complete(drop);
                queue.finish()?;
                thread::sleep(SETTLING_TIME);
                let used = usage::cpu_time_of(|| thread::sleep(IDLE_TIME))?;
                ensure!(used <= IDLE_CPU_TIME, "idle for {IDLE_TIME:?}, it used {used:?} of CPU");
            }
        }
        same("the last values", &queue.read_vec(&results)?, &model)
    }
}

/// The load [`Load::Threads`].
fn share_among_threads(devices: &[Device], rng: &mut Rng) -> Checked {
    let context = Context::new(devices)?;
    let owners = [&devices[0]; 3].into_iter().chain(devices);
    let queues = owners.map(|device| context.queue_on(device)).collect::<Result<Vec<_>, _>>()?;
    let shared = (0..4).map(|_| context.buffer(THREADS * SHARE)).collect::<Result<Vec<_>, _>>()?;
    let run_thread = |number, seed| -> Checked {
        let mut actor = Actor::new(seed, number, &queues, &shared)?;
        for step in 0..STEPS_PER_THREAD {
            let act = actor.choose();
            actor.act(act).during(format_args!("thread {number}, step {step}, {act:?}"))?;
        }
        actor.check_all().try_for_each(|outcome| outcome.during(format_args!("thread {number}")))
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS)
            .map(|number| {
                let seed = rng.u64(..);
                scope.spawn(move || run_thread(number, seed))
            })
            .collect();
        let panicked = |payload: Box<dyn std::any::Any + Send>| {
            Err(Stop::Fail(format!(
                "a thread panicked: {}",
                ur_core::adapter::panic_text(&*payload)
            )))
        };
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(panicked))
            .fold(Ok(()), Result::and)
    })
}

impl From<Trouble> for Stop {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Failed(error) => error.into(),
            Trouble::WrongBytes(message) => Self::Fail(message),
        }
    }
}
