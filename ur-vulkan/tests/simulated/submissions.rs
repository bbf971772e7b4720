//! When work is submitted, by which thread, and how much of it goes into one job.
//!
//! The card is held busy wherever the outcome would otherwise depend on the machine's speed.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{panic, thread};

use ash::vk;
use libtest_mimic::Trial;
use ur_core::{Arg, Buffer, Commands, ErrorKind, Graph, Grid, Kernel, Queue, Result, Source};

use crate::{card, queue};

pub(crate) fn trials() -> Vec<Trial> {
    ur_tests::alone![
        commands_start_by_themselves_and_share_submits_while_the_device_is_busy,
        a_batch_is_one_submit_and_a_wait_or_a_panic_in_it_starts_its_commands,
        only_conflicts_get_barriers,
        one_thread_submits_for_all_queues,
        a_host_wait_leaves_the_driver_several_times_a_second,
        launches_share_a_job_only_once_they_are_measured_to_be_short,
        a_graph_is_one_job_only_once_it_is_measured_to_be_short,
        a_failed_submit_fails_its_work_and_the_queue_goes_on,
        a_failed_submit_ends_after_the_work_that_it_waited_for,
        a_replay_that_fails_part_of_the_way_fails_reads_of_its_target,
    ]
}

fn commands_start_by_themselves_and_share_submits_while_the_device_is_busy() -> Result<()> {
    let queue = queue()?;
    let buffer = queue.context().buffer::<u32>(500)?;
    queue.fill(&buffer, 0)?;
    assert_eq!(card::SUBMITS.swap(0, Relaxed), 1, "an idle device should be given work at once");
    queue.fill(&buffer, 1)?;
    while card::SUBMITS.swap(0, Relaxed) == 0 {
        thread::yield_now();
    }
    card::BUSY.store(true, Relaxed);
    let filled = (0..500).try_for_each(|at| queue.fill(buffer.slice(at..=at)?, at as u32));
    let while_busy = card::SUBMITS.load(Relaxed);
    card::BUSY.store(false, Relaxed);
    filled.and(queue.finish())?;
    let in_all = card::SUBMITS.load(Relaxed);
    assert!(
        while_busy <= 1 && in_all <= 2,
        "500 fills took {while_busy} and then {in_all} submits"
    );
    assert_eq!(queue.read_vec(&buffer)?, (0..500).collect::<Vec<_>>());
    Ok(())
}

fn a_batch_is_one_submit_and_a_wait_or_a_panic_in_it_starts_its_commands() -> Result<()> {
    let mut queue = &queue()?;
    let buffer = queue.context().buffer::<u32>(4)?;
    let in_batch = queue.batch(|queue| {
        (0..3)
            .try_for_each(|value| queue.fill(&buffer, value))
            .map(|()| card::SUBMITS.load(Relaxed))
    })?;
    assert_eq!([in_batch, card::SUBMITS.load(Relaxed)], [0, 1]);
    let read =
        queue.batch(|queue| queue.fill(&buffer, 3).and_then(|()| queue.read_vec(&buffer)))?;
    assert_eq!(read, [3; 4]);
    queue.finish()?;
    card::SUBMITS.store(0, Relaxed);
    let unwind = || queue.batch(|queue| panic::resume_unwind(Box::new(queue.fill(&buffer, 4))));
    assert!(panic::catch_unwind::<_, ()>(panic::AssertUnwindSafe(unwind)).is_err());
    assert_eq!(card::SUBMITS.load(Relaxed), 1);
    queue.finish()
}

fn only_conflicts_get_barriers() -> Result<()> {
    let queue = queue()?;
    let buffer = queue.context().buffer::<u32>(200)?;
    queue.fill(&buffer, 1)?;
    queue.finish()?;
    for at in 1..40 {
        queue.copy(buffer.slice(..1)?, buffer.slice(at..=at)?)?;
        queue.fill_pattern(buffer.bytes().slice(400 + 3 * at..403 + 3 * at)?, &[1, 2, 3])?;
    }
    queue.finish()?;
    assert_eq!(card::BARRIERS.load(Relaxed), 0);
    card::BUSY.store(true, Relaxed);
    let filled = (0..20).try_for_each(|value| queue.fill(&buffer, value));
    card::BUSY.store(false, Relaxed);
    // Up to three of the fills begin a batch, which follows the barrier that ended the one before.
    assert!((16..20).contains(&card::BARRIERS.load(Relaxed)));
    filled
}

fn a_failed_submit_fails_its_work_and_the_queue_goes_on() -> Result<()> {
    let queue = queue()?;
    let (buffer, other) = (queue.context().buffer::<u32>(4)?, queue.context().queue()?);
    card::SUBMIT_FAILURE.store(vk::Result::ERROR_OUT_OF_HOST_MEMORY.as_raw(), Relaxed);
    let event = queue.with_event().fill(&buffer, 1)?;
    card::SUBMIT_FAILURE.store(0, Relaxed);
    assert_eq!(other.read_vec(&buffer).unwrap_err().kind(), ErrorKind::DependencyFailed);
    assert_eq!(event.wait().unwrap_err().kind(), ErrorKind::OutOfHostMemory);
    assert_eq!(queue.finish().unwrap_err().kind(), ErrorKind::OutOfHostMemory);
    queue.fill(&buffer, 2)?;
    assert_eq!(queue.read_vec(&buffer)?, [2; 4]);
    Ok(())
}

fn a_failed_submit_ends_after_the_work_that_it_waited_for() -> Result<()> {
    let first = queue()?;
    let (second, buffer) = (first.context().queue()?, first.context().buffer::<u32>(4)?);
    card::BUSY.store(true, Relaxed);
    first.with_event().fill(&buffer, 1)?;
    card::SUBMIT_FAILURE.store(vk::Result::ERROR_OUT_OF_HOST_MEMORY.as_raw(), Relaxed);
    let failed = second.with_event().fill(&buffer, 2)?;
    card::SUBMIT_FAILURE.store(0, Relaxed);
    let while_busy = failed.is_complete();
    card::BUSY.store(false, Relaxed);
    assert!(matches!(while_busy, Ok(false)), "{while_busy:?}");
    assert_eq!(failed.wait().unwrap_err().kind(), ErrorKind::OutOfHostMemory);
    Ok(())
}

fn one_thread_submits_for_all_queues() -> Result<()> {
    const QUEUES: usize = 20;
    let context = queue()?.context().clone();
    let queues = (0..QUEUES).map(|_| context.queue()).collect::<Result<Vec<_>>>()?;
    let buffers = (0..QUEUES).map(|_| context.buffer::<u32>(4)).collect::<Result<Vec<_>>>()?;
    card::BUSY.store(true, Relaxed);
    for (queue, buffer) in queues.iter().zip(&buffers) {
        // The first fill is submitted here, and the second in the background.
        (1..=2).try_for_each(|value| queue.fill(buffer, value))?;
    }
    while card::SUBMITS.load(Relaxed) < 2 * QUEUES {
        thread::yield_now();
    }
    card::BUSY.store(false, Relaxed);
    // The thread ends when it has been idle for a second, so a stalled machine may start another.
    let threads = card::calls().submitting_threads.len();
    assert!((2..QUEUES / 2).contains(&threads), "{threads} threads submitted for {QUEUES} queues");
    Ok(())
}

fn a_host_wait_leaves_the_driver_several_times_a_second() -> Result<()> {
    let queue = queue()?;
    let buffer = queue.context().buffer::<u32>(4)?;
    card::BUSY.store(true, Relaxed);
    queue.fill(&buffer, 1)?;
    thread::scope(|scope| {
        let waiter = scope.spawn(|| queue.finish());
        while card::LONGEST_TIMEOUT.load(Relaxed) == 0 {
            thread::yield_now();
        }
        card::BUSY.store(false, Relaxed);
        waiter.join().unwrap()
    })?;
    assert!(card::LONGEST_TIMEOUT.load(Relaxed) <= 250_000_000);
    Ok(())
}

/// Launches of the suite's kernel `add`, which counts them in `sum`.
struct Launches {
    queue: Queue,
    kernel: Kernel,
    sum: Buffer<u32>,
}

impl Launches {
    const COUNT: usize = 3;

    fn new() -> Result<Self> {
        let queue = queue()?;
        let code = include_bytes!("../../../ur-tests/src/kernels/add.spv");
        // SAFETY: `scripts/make-spirv` has validated the module.
        let source = unsafe { Source::vulkan_spirv(code) };
        let kernel = queue.context().program(&[source])?.kernel("add")?;
        let sum = queue.context().buffer(1)?;
        queue.fill(&sum, 0).and(queue.finish())?;
        Ok(Self { queue, kernel, sum })
    }

    fn arguments(&self) -> [Arg<'_>; 3] {
        [Arg::read_write(&self.sum), Arg::value(&1_u32), Arg::value(&1_u32)]
    }

    fn enqueue(&self) -> Result<()> {
        for _ in 0..Self::COUNT {
            // SAFETY: the kernel adds to one number, which `sum` has.
            unsafe { self.queue.launch(&self.kernel, Grid::new([1], [1]), &self.arguments()) }?;
        }
        Ok(())
    }

    fn graph(&self) -> Result<Graph> {
        let mut builder = Graph::builder(self.queue.device());
        for _ in 0..Self::COUNT {
            // SAFETY: the kernel adds to one number, which `sum` has.
            unsafe { builder.launch(&self.kernel, Grid::new([1], [1]), &self.arguments()) }?;
        }
        builder.build()
    }

    /// Runs `enqueue` behind other work, and lets the launches seem to take `time` together. Returns
    /// the most launches that shared a job.
    fn largest_job(&self, time: Duration, enqueue: impl Fn() -> Result<()>) -> Result<usize> {
        let queue = &self.queue;
        let (before, scratch) = (queue.read_vec(&self.sum)?[0], queue.context().buffer::<u32>(1)?);
        card::calls().dispatches_per_job.clear();
        card::BUSY.store(true, Relaxed);
        // With two submissions in flight, the launches wait for the flush.
        let blocked = (0..2).try_for_each(|value| queue.fill(&scratch, value).and(queue.flush()));
        let enqueued = blocked.and_then(|()| enqueue()).and_then(|()| queue.flush());
        thread::sleep(time);
        card::BUSY.store(false, Relaxed);
        enqueued.and(queue.finish())?;
        assert_eq!(queue.read_vec(&self.sum)?, [before + Self::COUNT as u32]);
        Ok(card::calls().dispatches_per_job.iter().copied().max().unwrap_or(0))
    }

    fn check_job_sizes(&self, enqueue: impl Fn() -> Result<()>) -> Result<()> {
        let long = Duration::from_millis(110) * Self::COUNT as u32;
        assert_eq!(self.largest_job(Duration::ZERO, &enqueue)?, 1, "before any measurement");
        // On a busy machine a run may really be long, so the next one measures again.
        let mut short_runs = (0..100).map(|_| self.largest_job(Duration::ZERO, &enqueue).unwrap());
        assert!(short_runs.any(|launches| launches == Self::COUNT), "short launches never shared");
        self.largest_job(long, &enqueue)?;
        assert_eq!(self.largest_job(Duration::ZERO, &enqueue)?, 1, "after a long run");
        Ok(())
    }
}

fn launches_share_a_job_only_once_they_are_measured_to_be_short() -> Result<()> {
    let launches = Launches::new()?;
    launches.check_job_sizes(|| launches.enqueue())
}

fn a_graph_is_one_job_only_once_it_is_measured_to_be_short() -> Result<()> {
    let launches = Launches::new()?;
    let graph = launches.graph()?;
    launches.check_job_sizes(|| launches.queue.replay(&graph))?;
    for _ in 0..100 {
        if card::calls().secondary_calls > 0 {
            return Ok(());
        }
        launches.queue.replay(&graph).and(launches.queue.finish())?;
    }
    panic!("the short graph never ran as its own command buffer");
}

fn a_replay_that_fails_part_of_the_way_fails_reads_of_its_target() -> Result<()> {
    let launches = Launches::new()?;
    let (queue, graph) = (&launches.queue, launches.graph()?);
    // The first launch finds the device idle and is submitted, so the second begins a new batch.
    card::BEGINS_LEFT.store(1, Relaxed);
    assert_eq!(queue.replay(&graph).unwrap_err().kind(), ErrorKind::OutOfHostMemory);
    assert_eq!(queue.read_vec(&launches.sum).unwrap_err().kind(), ErrorKind::DependencyFailed);
    Ok(())
}
