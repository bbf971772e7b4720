//! The cost of one more live map, awaiting task, past failure or pending event, at one count and at ten
//! times that count. No such cost should grow with the count.

use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{self, Wake, Waker};
use std::time::{Duration, Instant};
use std::{panic, thread};

use unified_runtime::{
    Buffer, Context, Device, Error, ErrorKind, Event, Grid, HostKernel, Kernel, Queue, Result,
    Source,
};

use crate::measure::Trial;
use crate::runner::{Cell, Runner, Trials, Unit};
use crate::side::other_host_device;

/// The events of a wait list come from several queues, this many from each.
const EVENTS_FROM_A_QUEUE: usize = 10;
/// The commands that are timed after the failures, in each batch.
const COMMANDS_AFTER_FAILURES: usize = 500;
const LONGEST_WAKE_UP: Duration = Duration::from_secs(10);

/// Returns the time that each of `count` objects or commands has taken, and checks their results.
type Measure = fn(&mut Growth, usize) -> Result<Duration>;

/// Each cell's name, its smaller count, and its work.
const CELLS: [(&str, usize, Measure); 4] = [
    ("live_maps", 500, Growth::live_maps),
    ("awaiting_tasks", 1000, Growth::awaiting_tasks),
    ("past_failures", 500, Growth::past_failures),
    ("pending_events", 100, Growth::pending_events),
];

pub(super) fn run(runner: &mut Runner<'_>, device: &Device) {
    runner.plan(CELLS.len(), 3.0);
    for (name, count, measure) in CELLS {
        let trial = |count| Growth::new(device, count, measure).map(Box::new);
        runner.measure(Cell::new(format!("{name}/{}", 10 * count), Unit::Microseconds, 1), || {
            let references: Vec<(_, Box<dyn Trial>)> = vec![("a tenth as many", trial(count)?)];
            Ok(Trials { ours: trial(10 * count)?, driver: None, references })
        });
    }
}

fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::Driver, otherwise)) }
}

/// How a blocked kernel is to end.
enum Outcome {
    Success,
    Failure,
}

/// Makes events that stay pending until they are told how to end. Each is a kernel on a `host` device.
struct Gate {
    /// The first field: dropping it ends a blocked kernel, which the queue's drop waits for.
    outcomes: mpsc::Sender<Outcome>,
    kernel: Kernel,
    queue: Queue,
}

impl Gate {
    fn new(device: &Device) -> Result<Self> {
        let (outcomes, receiver) = mpsc::channel();
        let receiver = Mutex::new(receiver);
        let kernels = [HostKernel::new("gate", 0, move |_| {
            let outcome = receiver.lock().map(|receiver| receiver.recv());
            if let Ok(Ok(Outcome::Failure)) = outcome {
                // Unlike `panic!`, this prints nothing.
                panic::resume_unwind(Box::new("the benchmark has failed this kernel"));
            }
        })];
        let context = Context::new([&other_host_device(device)?])?;
        let kernel = context.program(&[Source::closures(&kernels)])?.kernel("gate")?;
        Ok(Self { outcomes, kernel, queue: context.queue()? })
    }

    /// Runs `body` with an event that is pending until `body` returns, and then ends with `outcome`.
    fn while_pending<T>(
        &self,
        outcome: Outcome,
        body: impl FnOnce(&Event) -> Result<T>,
    ) -> Result<T> {
        // SAFETY: the kernel has no argument, and touches no memory.
        let event =
            unsafe { self.queue.with_event().launch(&self.kernel, Grid::new([1], [1]), &[]) }?;
        let result = body(&event);
        // The kernel holds the receiver, and the finish only repeats `outcome`.
        let _ = (self.outcomes.send(outcome), self.queue.finish());
        result
    }
}

/// A task's waker, which notes that it has been woken.
#[derive(Default)]
struct Task(AtomicBool);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// One cell at one count.
struct Growth {
    count: usize,
    measure: Measure,
    gate: Gate,
    queue: Queue,
    /// It has a number for each of `count` maps.
    buffer: Buffer<u32>,
    /// The failures that `queue` has had so far.
    failures: usize,
}

impl Growth {
    fn new(device: &Device, count: usize, measure: Measure) -> Result<Self> {
        let queue = Context::new([device])?.queue()?;
        let buffer = queue.context().buffer(count)?;
        Ok(Self { count, measure, gate: Gate::new(device)?, queue, buffer, failures: 0 })
    }

    /// Maps each number of the buffer on its own, and then drops all those maps.
    fn live_maps(&mut self, count: usize) -> Result<Duration> {
        self.queue.write(&self.buffer, &(0..count as u32).collect::<Vec<_>>())?;
        let start = Instant::now();
        let maps = (0..count).map(|index| self.queue.map(self.buffer.slice(index..=index)?));
        let maps = maps.collect::<Result<Vec<_>>>()?;
        let are_right = maps.into_iter().zip(0..).all(|(map, index)| *map == [index]);
        let time = start.elapsed();
        ensure(are_right, "a map has the wrong number").map(|()| time / count as u32)
    }

    /// Polls one pending event once for each task.
    fn awaiting_tasks(&mut self, count: usize) -> Result<Duration> {
        let tasks: Vec<Arc<Task>> = (0..count).map(|_| Arc::default()).collect();
        let (time, _futures) = self.gate.while_pending(Outcome::Success, |pending| {
            let mut futures = vec![self.queue.after(&[pending]).with_event().barrier()?; count];
            let start = Instant::now();
            for (future, task) in futures.iter_mut().zip(&tasks) {
                let waker = Waker::from(Arc::clone(task));
                let answer = Pin::new(future).poll(&mut task::Context::from_waker(&waker));
                ensure(answer.is_pending(), "an event ended before its dependency")?;
            }
            Ok((start.elapsed(), futures))
        })?;
        let start = Instant::now();
        while !tasks.iter().all(|task| task.0.load(Relaxed)) {
            ensure(start.elapsed() < LONGEST_WAKE_UP, "a task was not woken")?;
            thread::sleep(Duration::from_millis(1));
        }
        Ok(time / count as u32)
    }

    /// Times small fills and the checks of their events, on a queue that has had `count` failures.
    fn past_failures(&mut self, count: usize) -> Result<Duration> {
        while self.failures < count {
            self.gate.while_pending(Outcome::Failure, |pending| {
                self.queue.after(&[pending]).barrier()
            })?;
            ensure(
                self.queue.finish().is_err(),
                "a command outlived the failure of its dependency",
            )?;
            self.failures += 1;
        }
        let (number, start) = (self.buffer.slice(..1)?, Instant::now());
        let events = (0..COMMANDS_AFTER_FAILURES).map(|_| self.queue.with_event().fill(number, 1));
        let events = events.collect::<Result<Vec<_>>>()?;
        events.iter().rev().try_for_each(Event::wait)?;
        Ok(start.elapsed() / COMMANDS_AFTER_FAILURES as u32)
    }

    /// Enqueues one command that waits for `count` pending events.
    fn pending_events(&mut self, count: usize) -> Result<Duration> {
        let queues = (0..count / EVENTS_FROM_A_QUEUE).map(|_| self.queue.context().queue());
        let queues = queues.collect::<Result<Vec<_>>>()?;
        let time = self.gate.while_pending(Outcome::Success, |pending| {
            let sources = queues.iter().cycle().take(count);
            let events = sources.map(|queue| queue.after(&[pending]).with_event().barrier());
            let events = events.collect::<Result<Vec<_>>>()?;
            let (list, start): (Vec<_>, _) = (events.iter().collect(), Instant::now());
            let waiter = self.queue.after(&list).with_event().barrier()?;
            let time = start.elapsed();
            ensure(!waiter.is_complete()?, "a command ended before its wait list").map(|()| time)
        })?;
        self.queue.finish().map(|()| time / count as u32)
    }
}

impl Trial for Growth {
    fn warm_up(&mut self) -> Result<()> {
        self.batch(1).map(drop)
    }

    fn batch(&mut self, repetitions: usize) -> Result<Duration> {
        (0..repetitions).map(|_| (self.measure)(self, self.count)).sum()
    }

    fn is_mostly_set_up(&self) -> bool {
        true
    }
}
