//! A queue's batches, on their way from recording to the device and back.
//!
//! Many lanes share one of the device's queues. That cannot deadlock, because a batch only ever
//! waits for one that has been submitted already.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use ash::vk;
use ur_core::adapter::lock;
use ur_core::{DeviceKind, Error, Result};

use crate::batch::{Batch, CommandPool, Record};
use crate::context::Context;
use crate::error::Failed;
use crate::event::Semaphore;

pub(crate) struct Lane {
    pub(crate) context: Arc<Context>,
    pub(crate) semaphore: Arc<Semaphore>,
    pub(crate) queue: Arc<Mutex<vk::Queue>>,
    /// Used under the lock of `state`.
    pool: CommandPool,
    state: Mutex<State>,
    /// The batches that are being submitted. Recording goes on meanwhile.
    submitting: Mutex<Vec<Batch>>,
    /// The last batch that has ended and been cleared up.
    retired: AtomicU64,
    /// Set only while a run of `flush_when_due` is yet to begin, which then submits all that has been
    /// recorded. That run takes the lock after it has cleared this, so no command is missed.
    pub(crate) is_due: AtomicBool,
}

#[derive(Default)]
struct State {
    open: Option<Batch>,
    closed: Vec<Batch>,
    in_flight: VecDeque<Batch>,
    spare: Vec<Batch>,
    /// The last batch that was closed, and the last whose submit has returned, well or not.
    last: u64,
    submitted: u64,
    /// The last batch of the submit before the latest, and of the latest, that the device took.
    signals: [u64; 2],
    /// The first batch that failed since the last recovery, and why.
    failure: Option<(u64, Error)>,
}

/// Lets commands that the device runs faster than it can be given them gather for a submit.
const LINGER: Duration = Duration::from_micros(30);

/// A thread that sleeps in NVIDIA's driver learns of the end 30 to 150 µs late, which beyond this
/// time is a small share.
const ALERT_TIME: Duration = Duration::from_millis(1);

/// Stands for all that has been recorded so far.
pub(crate) const EVERYTHING: u64 = u64::MAX;

impl Lane {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let semaphore = Arc::new(Semaphore::new(context)?);
        Ok(Self {
            context: Arc::clone(context),
            semaphore,
            queue: context.share_queue(),
            pool: CommandPool::new(context)?,
            state: Mutex::default(),
            submitting: Mutex::default(),
            retired: AtomicU64::new(0),
            is_due: AtomicBool::new(false),
        })
    }

    /// Closes the open batch if `worth_it` says so, and returns the number of the last one.
    pub(crate) fn close_if(&self, worth_it: impl FnOnce(&Batch) -> bool) -> u64 {
        let mut state = lock(&self.state);
        if state.open.as_ref().is_some_and(worth_it) {
            self.close(&mut state);
        }
        state.last
    }

    fn close(&self, state: &mut State) {
        if let Some(mut batch) = state.open.take() {
            state.last += 1;
            batch.end(&self.context.native, state.last);
            state.closed.push(batch);
        }
    }

    pub(crate) fn has_unsubmitted(&self) -> bool {
        let state = lock(&self.state);
        state.open.is_some() || !state.closed.is_empty()
    }

    /// Whether all that the device was given is known to have ended.
    pub(crate) fn is_idle(&self) -> bool {
        let state = lock(&self.state);
        state.in_flight.is_empty() && state.submitted + state.closed.len() as u64 == state.last
    }

    /// Makes sure that the batches up to this one have been submitted. Returns the value that the
    /// semaphore has once they have ended.
    pub(crate) fn submit(&self, batch: u64) -> u64 {
        let signal = |state: MutexGuard<'_, State>| batch.min(state.signals[1]);
        let state = lock(&self.state);
        if state.submitted >= batch {
            return signal(state);
        }
        drop(state);
        let mut batches = lock(&self.submitting);
        let mut state = lock(&self.state);
        if batch > state.last {
            self.close(&mut state);
        }
        if state.submitted >= batch.min(state.last) {
            return signal(state);
        }
        std::mem::swap(&mut *batches, &mut state.closed);
        let (first, last) = (state.submitted + 1, state.last);
        drop(state);
        // The next command may find the device idle, and then must not wait for the pacer.
        self.is_due.store(false, Relaxed);

        let outcome = self.hand_over(&batches);
        if outcome.is_err() {
            // Later work counts on coming after what these waited for.
            let waits = batches.iter().flat_map(|batch| &batch.waits);
            waits.for_each(|(semaphore, value)| _ = semaphore.wait(*value));
        }
        state = lock(&self.state);
        state.submitted = last;
        match outcome {
            Ok(()) => state.signals = [state.signals[1], last],
            Err(error) => _ = state.failure.get_or_insert((first, error)),
        }
        state.in_flight.extend(batches.drain(..));
        signal(state)
    }

    /// One `vkQueueSubmit`, in which each batch has its own waits and signal.
    fn hand_over(&self, batches: &[Batch]) -> Result<()> {
        batches.iter().try_for_each(|batch| batch.recorded.clone())?;
        let waits = || batches.iter().flat_map(|batch| &batch.waits);
        let semaphores = Vec::from_iter(waits().map(|(semaphore, _)| semaphore.handle));
        let values = Vec::from_iter(waits().map(|&(_, value)| value));
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; values.len()];
        let ranges = batches.iter().scan(0, |end, batch| {
            *end += batch.waits.len();
            Some((batch, *end - batch.waits.len()..*end))
        });
        let mut timelines = Vec::from_iter(ranges.clone().map(|(batch, waits)| {
            vk::TimelineSemaphoreSubmitInfo::default()
                .wait_semaphore_values(&values[waits])
                .signal_semaphore_values(std::slice::from_ref(&batch.number))
        }));
        let own = [self.semaphore.handle];
        let infos = Vec::from_iter(ranges.zip(&mut timelines).map(|((batch, waits), timeline)| {
            vk::SubmitInfo::default()
                .wait_semaphores(&semaphores[waits.clone()])
                .wait_dst_stage_mask(&stages[waits])
                .command_buffers(std::slice::from_ref(&batch.commands))
                .signal_semaphores(&own)
                .push_next(timeline)
        }));
        // SAFETY: the queue is locked, the buffers are ended, and they stay until they have run.
        unsafe { self.context.native.queue_submit(*lock(&self.queue), &infos, vk::Fence::null()) }
            .failed("vkQueueSubmit")
    }

    pub(crate) fn wait(&self, batch: u64) -> Result<()> {
        if self.retired.load(Acquire) < batch {
            let value = self.submit(batch);
            if !self.is_soon_at(value)? {
                self.semaphore.wait(value)?;
            }
        }
        self.retire(batch)
    }

    /// Watches the semaphore for a while, unless the device needs this core to get there.
    fn is_soon_at(&self, value: u64) -> Result<bool> {
        let start = Instant::now();
        while self.context.hardware.info.kind != DeviceKind::Cpu && start.elapsed() < ALERT_TIME {
            if self.semaphore.has_reached(value)? {
                return Ok(true);
            }
            std::hint::spin_loop();
        }
        Ok(false)
    }

    pub(crate) fn poll(&self, batch: u64) -> Result<bool> {
        if self.retired.load(Acquire) < batch {
            let state = lock(&self.state);
            let (submitted, signal) = (state.submitted >= batch, batch.min(state.signals[1]));
            drop(state);
            if !submitted || !self.semaphore.has_reached(signal)? {
                return Ok(false);
            }
        }
        self.retire(batch).map(|()| true)
    }

    /// Clears up the batches up to this one, which have ended, and says whether one failed.
    fn retire(&self, ended: u64) -> Result<()> {
        let state = &mut *lock(&self.state);
        while let Some(mut batch) = state.in_flight.pop_front_if(|batch| batch.number <= ended) {
            for atoms in batch.written.drain(..) {
                // SAFETY: the core keeps the memory until it learns from here that the batch ended.
                if let Err(error) = unsafe { atoms.invalidate(&self.context.native) } {
                    state.failure.get_or_insert((batch.number, error));
                }
            }
            batch.waits.clear();
            self.retired.store(batch.number, Release);
            state.spare.push(batch);
        }
        match &state.failure {
            Some((first, error)) if *first <= ended => Err(error.clone()),
            _ => Ok(()),
        }
    }

    pub(crate) fn recover(&self) {
        lock(&self.state).failure = None;
    }

    /// Two submits in flight keep the device from running dry.
    pub(crate) fn flush_when_due(&self) {
        self.is_due.store(false, Relaxed);
        let [earlier, _] = lock(&self.state).signals;
        if self.has_unsubmitted() {
            // Whoever waits for these batches gets the error. Retiring them here would make the lane
            // look idle, and the producer pay for submits itself.
            let _ = self.semaphore.wait(earlier);
            self.submit(EVERYTHING);
            std::thread::sleep(LINGER);
        }
    }
}

impl Record for Lane {
    fn context(&self) -> &Arc<Context> {
        &self.context
    }

    fn abandon(&self) {
        let _ = self.wait(self.close_if(|_| true));
    }

    fn record(&self, body: &mut dyn FnMut(&mut Batch) -> Result<()>) -> Result<()> {
        let state = &mut *lock(&self.state);
        if let Some(batch) = &mut state.open {
            return body(batch);
        }
        let device = &self.context.native;
        // SAFETY: the lock is held.
        let mut batch = state.spare.pop().map_or_else(
            || unsafe { Batch::new(&self.pool, vk::CommandBufferLevel::PRIMARY) },
            Ok,
        )?;
        match batch.begin(device, vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT) {
            Ok(()) => body(state.open.insert(batch)),
            Err(error) => {
                state.spare.push(batch);
                Err(error)
            }
        }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        let _ = self.semaphore.wait(self.submit(EVERYTHING));
    }
}
