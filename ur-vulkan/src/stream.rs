//! The batches of one queue, from recording through submission to reuse.
//!
//! A queue, its events and the submit thread share a stream. Batches are numbered in order, and each
//! signals its number on the stream's semaphore. Many streams share one `VkQueue`, which cannot
//! deadlock, because a batch only ever waits for one that has been submitted already. No lock is held
//! while a thread waits for the device.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ash::vk;
use smallvec::{SmallVec, smallvec};
use ur_core::adapter::lock;
use ur_core::{DeviceKind, Error, Result};

use crate::batch::{Batch, CommandPool};
use crate::context::Context;
use crate::error::Check;
use crate::run_time::Workload;
use crate::semaphore::TimelinePoint;

/// How long a wait polls before it sleeps. A thread that sleeps in NVIDIA's driver learns of the end
/// 30 to 150 µs late, which is a small share of any longer wait.
const SPIN_TIME: Duration = Duration::from_millis(1);

/// A batch number that stands for all that has been recorded so far.
pub(crate) const EVERYTHING: u64 = u64::MAX;

/// The points that are all reached once a batch has ended. The first is on the batch's own stream.
pub(crate) type Completion = SmallVec<[TimelinePoint; 1]>;

pub(crate) struct Stream {
    pub(crate) context: Arc<Context>,
    pub(crate) queue: Arc<Mutex<vk::Queue>>,
    semaphore: vk::Semaphore,
    /// The pool of the stream's command buffers, which is used under the lock of `state`.
    pool: CommandPool,
    state: Mutex<State>,
    /// The batches that a thread is submitting. Recording goes on meanwhile.
    submitting: Mutex<Vec<Batch>>,
    /// The number of the last batch that has ended and been recycled.
    retired: AtomicU64,
    /// Set only while the submit thread has yet to submit all that has been recorded. That thread
    /// clears the flag before it locks `state`, so no command is missed.
    is_scheduled: AtomicBool,
}

#[derive(Default)]
struct State {
    /// The batch that is being recorded.
    open: Option<Batch>,
    /// Batches that are recorded and not yet submitted.
    closed: Vec<Batch>,
    in_flight: VecDeque<Batch>,
    spare: Vec<Batch>,
    /// The number of the last batch that was closed.
    last_closed: u64,
    /// The number of the last batch whose `vkQueueSubmit` has returned, successfully or not.
    last_submitted: u64,
    /// The number of the last batch of the latest successful submission.
    latest_signal: u64,
    /// The number of the last batch of the successful submission before that one.
    previous_signal: u64,
    /// The waits of the batches that failed to be submitted since the latest successful submission.
    /// Later work counts on coming after those points, so the next submission takes them over.
    orphaned_waits: Vec<TimelinePoint>,
    /// The submissions whose run time is being measured, oldest first.
    timed: VecDeque<TimedSubmission>,
    /// The first failure since the last recovery.
    failure: Option<Failure>,
}

struct TimedSubmission {
    last_batch: u64,
    start: Instant,
    workload: Workload,
}

struct Failure {
    first_batch: u64,
    error: Error,
}

impl State {
    fn has_unsubmitted(&self) -> bool {
        self.open.is_some() || !self.closed.is_empty()
    }

    /// Ends the measurement of the submissions up to the batch `ended`.
    fn measure_through(&mut self, ended: u64) {
        while let Some(timed) = self.timed.pop_front_if(|timed| timed.last_batch <= ended) {
            timed.workload.store_measurement(timed.start.elapsed());
        }
    }
}

impl Stream {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let pool = CommandPool::new(context)?;
        // A reused semaphore has a value already, from which the batches' numbers go on.
        let TimelinePoint { semaphore, value } = context.semaphores.take(&context.native)?;
        let state = State {
            last_closed: value,
            last_submitted: value,
            latest_signal: value,
            previous_signal: value,
            ..State::default()
        };
        Ok(Self {
            context: Arc::clone(context),
            queue: context.least_used_queue(),
            semaphore,
            pool,
            state: Mutex::new(state),
            submitting: Mutex::default(),
            retired: AtomicU64::new(value),
            is_scheduled: AtomicBool::new(false),
        })
    }

    fn point(&self, value: u64) -> TimelinePoint {
        TimelinePoint { semaphore: self.semaphore, value }
    }

    /// Has `record` add to the open batch. If `should_close` says so, that is first closed and a new
    /// one opened.
    #[inline]
    pub(crate) fn record(
        &self,
        should_close: impl FnOnce(&Batch) -> bool,
        record: impl FnOnce(&mut Batch) -> Result<()>,
    ) -> Result<()> {
        let state = &mut *lock(&self.state);
        if state.open.as_ref().is_some_and(should_close) {
            self.close_open_batch(state);
            self.measure_oldest(state);
        }
        match &mut state.open {
            Some(batch) => record(batch),
            None => record(self.open_new_batch(state)?),
        }
    }

    /// Ends the oldest measurement if its submission has ended. Until a kernel is measured each of its
    /// launches takes a batch, and one that is measured late seems slow, which costs batches too.
    fn measure_oldest(&self, state: &mut State) {
        if let Some(oldest) = state.timed.front().map(|timed| timed.last_batch)
            && matches!(self.point(oldest).is_reached(&self.context.native), Ok(true))
        {
            state.measure_through(oldest);
        }
    }

    fn open_new_batch<'a>(&self, state: &'a mut State) -> Result<&'a mut Batch> {
        let mut batch = match state.spare.pop() {
            Some(batch) => batch,
            // SAFETY: the pool is only used under the lock of `state`, which is held.
            None => unsafe { Batch::new(&self.pool, vk::CommandBufferLevel::PRIMARY) }?,
        };
        match batch.begin(&self.context.native, vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT) {
            Ok(()) => Ok(state.open.insert(batch)),
            Err(error) => {
                state.spare.push(batch);
                Err(error)
            }
        }
    }

    /// Closes the open batch, if there is one, and returns the number of the last batch.
    pub(crate) fn close(&self) -> u64 {
        let mut state = lock(&self.state);
        self.close_open_batch(&mut state);
        state.last_closed
    }

    fn close_open_batch(&self, state: &mut State) {
        if let Some(mut batch) = state.open.take() {
            state.last_closed += 1;
            batch.number = state.last_closed;
            batch.end(&self.context.native);
            state.closed.push(batch);
        }
    }

    pub(crate) fn has_unsubmitted(&self) -> bool {
        lock(&self.state).has_unsubmitted()
    }

    /// Starts what has been recorded: at once if all earlier submissions are known to have ended,
    /// and otherwise through the submit thread.
    #[inline]
    pub(crate) fn start(self: &Arc<Self>) {
        if self.is_scheduled.load(Relaxed) {
            return;
        }
        let state = lock(&self.state);
        let is_submitting = state.last_submitted + (state.closed.len() as u64) < state.last_closed;
        let is_idle = state.in_flight.is_empty() && !is_submitting;
        drop(state);
        if is_idle {
            self.submit_through(EVERYTHING);
        } else {
            self.is_scheduled.store(true, Relaxed);
            self.context.submit_thread.schedule(self);
        }
    }

    /// For the submit thread: submits all that has been recorded, unless two submissions are in
    /// flight, which is enough to keep the device busy. Returns whether nothing is left to submit.
    pub(crate) fn submit_if_ready(&self) -> bool {
        let state = lock(&self.state);
        let previous = state.has_unsubmitted().then_some(state.previous_signal);
        drop(state);
        if let Some(previous) = previous {
            match self.point(previous).is_reached(&self.context.native) {
                Ok(false) => return false,
                // Retiring the batches here would make the stream look idle, and the producer would
                // then pay for each submission itself.
                Ok(true) => lock(&self.state).measure_through(previous),
                // Whoever waits for these batches gets the error.
                Err(_) => {}
            }
        }
        self.is_scheduled.store(false, Relaxed);
        if self.has_unsubmitted() {
            self.submit_through(EVERYTHING);
        }
        true
    }

    /// What to wait for in place of a batch that has been submitted, successfully or not.
    fn completion(&self, state: &State, batch: u64) -> Completion {
        let mut points: Completion = smallvec![self.point(batch.min(state.latest_signal))];
        if batch > state.latest_signal {
            points.extend_from_slice(&state.orphaned_waits);
        }
        points
    }

    /// Makes sure that the batches up to this one have been submitted. A failure is stored for those
    /// who wait for them.
    pub(crate) fn submit_through(&self, batch: u64) -> Completion {
        let state = lock(&self.state);
        if state.last_submitted >= batch {
            return self.completion(&state, batch);
        }
        drop(state);
        let mut batches = lock(&self.submitting);
        let mut state = lock(&self.state);
        if batch > state.last_closed {
            self.close_open_batch(&mut state);
        }
        if state.last_submitted >= batch.min(state.last_closed) {
            return self.completion(&state, batch);
        }
        std::mem::swap(&mut *batches, &mut state.closed);
        batches[0].waits.extend_from_slice(&state.orphaned_waits);
        let (first_batch, last_batch) = (state.last_submitted + 1, state.last_closed);
        drop(state);
        // The next command may find the device idle, and then must not wait for the submit thread.
        self.is_scheduled.store(false, Relaxed);

        let mut workload = Workload::default();
        batches.iter_mut().for_each(|batch| workload.append(&mut batch.workload));
        let start = workload.has_measured_operations().then(Instant::now);
        let outcome = self.queue_submit(&batches);

        state = lock(&self.state);
        state.last_submitted = last_batch;
        state.orphaned_waits.clear();
        match outcome {
            Ok(()) => {
                state.previous_signal = std::mem::replace(&mut state.latest_signal, last_batch);
                state.timed.extend(start.map(|start| TimedSubmission {
                    last_batch,
                    start,
                    workload,
                }));
            }
            Err(error) => {
                state.orphaned_waits.extend(batches.iter().flat_map(|batch| &batch.waits));
                state.failure.get_or_insert(Failure { first_batch, error });
            }
        }
        state.in_flight.extend(batches.drain(..));
        self.completion(&state, batch)
    }

    /// Makes one `vkQueueSubmit`. Each batch has its own waits and signal, so a driver runs it as a
    /// job of its own.
    fn queue_submit(&self, batches: &[Batch]) -> Result<()> {
        batches.iter().try_for_each(|batch| batch.recorded.clone())?;
        let waits = || batches.iter().flat_map(|batch| &batch.waits);
        let semaphores: Vec<_> = waits().map(|point| point.semaphore).collect();
        let values: Vec<_> = waits().map(|point| point.value).collect();
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; values.len()];
        let ranges = batches.iter().scan(0, |end, batch| {
            *end += batch.waits.len();
            Some((batch, *end - batch.waits.len()..*end))
        });
        let timelines = ranges.clone().map(|(batch, waits)| {
            vk::TimelineSemaphoreSubmitInfo::default()
                .wait_semaphore_values(&values[waits])
                .signal_semaphore_values(std::slice::from_ref(&batch.number))
        });
        let mut timelines: Vec<_> = timelines.collect();
        let infos = ranges.zip(&mut timelines).map(|((batch, waits), timeline)| {
            vk::SubmitInfo::default()
                .wait_semaphores(&semaphores[waits.clone()])
                .wait_dst_stage_mask(&stages[waits])
                .command_buffers(std::slice::from_ref(&batch.commands))
                .signal_semaphores(std::slice::from_ref(&self.semaphore))
                .push_next(timeline)
        });
        let infos: Vec<_> = infos.collect();
        // SAFETY: the queue is locked, and the command buffers are ended and are kept in `in_flight`
        // until they have run.
        unsafe { self.context.native.queue_submit(*lock(&self.queue), &infos, vk::Fence::null()) }
            .check("vkQueueSubmit")
    }

    /// Blocks until the batches up to this one have ended.
    pub(crate) fn wait(&self, batch: u64) -> Result<()> {
        if self.retired.load(Acquire) < batch {
            for point in self.submit_through(batch) {
                if !self.spin_until_reached(point)? {
                    point.wait(&self.context.native)?;
                }
            }
        }
        self.retire(batch)
    }

    /// Polls for [`SPIN_TIME`], unless the device is the CPU and so needs this core. Returns whether
    /// the point was reached.
    fn spin_until_reached(&self, point: TimelinePoint) -> Result<bool> {
        let start = Instant::now();
        while self.context.physical.info.kind != DeviceKind::Cpu && start.elapsed() < SPIN_TIME {
            if point.is_reached(&self.context.native)? {
                return Ok(true);
            }
            std::hint::spin_loop();
        }
        Ok(false)
    }

    /// Whether the batches up to this one have ended. This neither submits nor waits.
    pub(crate) fn poll(&self, batch: u64) -> Result<bool> {
        if self.retired.load(Acquire) < batch {
            let state = lock(&self.state);
            if state.last_submitted < batch {
                return Ok(false);
            }
            let completion = self.completion(&state, batch);
            drop(state);
            for point in completion {
                if !point.is_reached(&self.context.native)? {
                    return Ok(false);
                }
            }
        }
        self.retire(batch).map(|()| true)
    }

    /// Recycles the batches up to this one, which have ended. Fails if one of them has failed.
    fn retire(&self, ended: u64) -> Result<()> {
        let state = &mut *lock(&self.state);
        state.measure_through(ended);
        while let Some(mut batch) = state.in_flight.pop_front_if(|batch| batch.number <= ended) {
            for range in batch.to_invalidate.drain(..) {
                // SAFETY: the core keeps the memory until it learns from here that the batch ended.
                if let Err(error) = unsafe { range.invalidate(&self.context.native) } {
                    state.failure.get_or_insert(Failure { first_batch: batch.number, error });
                }
            }
            batch.waits.clear();
            self.retired.store(batch.number, Release);
            state.spare.push(batch);
        }
        match &state.failure {
            Some(failure) if failure.first_batch <= ended => Err(failure.error.clone()),
            _ => Ok(()),
        }
    }

    /// Forgets the stored failure, so that later batches can succeed.
    pub(crate) fn recover(&self) {
        lock(&self.state).failure = None;
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let last_signal = self.submit_through(EVERYTHING)[0];
        // The wait fails only if the device is lost, and then nothing is running.
        let _ = last_signal.wait(&self.context.native);
        self.context.semaphores.return_to_pool(last_signal);
    }
}
