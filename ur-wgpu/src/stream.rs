//! A device's batches, in order. A wgpu device has one queue, so all of the runtime's queues add to the same
//! batch, and that orders them.
//!
//! Locks are taken in this order: `submitter`, `pending`, `in_flight`, the context's turn, `spare`. A poll takes
//! the turn with no other lock, and none is held while the device is waited for but OpenGL's turn.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use std::{mem, thread};

use ur_core::Result;
use ur_core::adapter::{copy_on_cores, lock, pause_if_exiting};
use wgpu::{BufferUsages, PollError};

use crate::batch::{Batch, Queries, Results};
use crate::context::{Context, new_buffer};
use crate::error::{self, lost};
use crate::event::Failure;

/// How long one wait in wgpu lasts. Meanwhile no buffer can be destroyed, and no thread can use OpenGL.
const LONGEST_WAIT: Duration = Duration::from_millis(2);
/// The pause after such a wait, in which a thread that needs OpenGL gets its turn.
const PAUSE: Duration = Duration::from_micros(50);
const SMALLEST_READBACK: u64 = 64 << 10;
/// The readback buffers that are kept for reuse. A transfer has three pieces in flight.
const MOST_SPARE: usize = 4;

/// A buffer that takes a batch's results to the host.
struct Readback {
    buffer: wgpu::Buffer,
    /// Set by whichever thread polls the device once the batch has run.
    mapped: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
}

struct Submitted {
    serial: u64,
    queues: Vec<Arc<Failure>>,
    results: Results,
    submission: Result<(wgpu::SubmissionIndex, Option<Readback>)>,
}

pub(crate) struct Stream {
    pending: Mutex<Batch>,
    /// Held while a batch is submitted. It has the queries, once a batch has needed them.
    submitter: Mutex<Option<Queries>>,
    in_flight: Mutex<VecDeque<Submitted>>,
    spare: Mutex<Vec<wgpu::Buffer>>,
    /// The serial numbers of the last batch that was submitted, and of the last that is complete.
    submitted: AtomicU64,
    completed: AtomicU64,
    pub(crate) context: Arc<Context>,
}

impl Stream {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        let (submitter, in_flight, spare, submitted, completed) = Default::default();
        let pending = Mutex::new(Batch::new(&context, 1));
        Self { pending, submitter, in_flight, spare, submitted, completed, context }
    }

    /// Lets `add` put one command of `queue` into a batch that `suits` it. Returns that batch's serial number, and whether
    /// the command is its first.
    pub(crate) fn append(
        &self,
        queue: &Arc<Failure>,
        suits: impl Fn(&Batch) -> bool,
        add: impl FnOnce(&mut Batch) -> Result<()>,
    ) -> Result<(u64, bool)> {
        let mut batch = lock(&self.pending);
        while batch.is_full() || !suits(&batch) {
            drop(batch);
            self.submit();
            batch = lock(&self.pending);
        }
        let is_first = batch.is_empty();
        batch.add_all(add)?;
        if !batch.queues.iter().any(|other| Arc::ptr_eq(other, queue)) {
            batch.queues.push(Arc::clone(queue));
        }
        Ok((batch.serial, is_first))
    }

    /// Submits the pending batch. If that fails, so does each queue that has a command in it.
    pub(crate) fn submit(&self) {
        let queries = &mut *lock(&self.submitter);
        let mut pending = lock(&self.pending);
        if pending.is_empty() && !pending.operations.has_values() {
            return;
        }
        let next = Batch::new(&self.context, pending.serial + 1);
        let mut batch = mem::replace(&mut *pending, next);
        drop(pending);
        let submission = self.give_to_wgpu(&mut batch, queries);
        let Batch { serial, queues, results, .. } = batch;
        lock(&self.in_flight).push_back(Submitted { serial, queues, results, submission });
        self.submitted.store(serial, Release);
    }

    /// The serial number of the pending batch, if that has commands.
    pub(crate) fn pending_batch(&self) -> Option<u64> {
        let batch = lock(&self.pending);
        (!batch.is_empty()).then_some(batch.serial)
    }

    /// Has wgpu write whole words, after every command so far and before the next submission's.
    pub(crate) fn write(&self, target: &wgpu::Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        self.submit();
        let Some(size) = wgpu::BufferSize::new(bytes.len() as u64) else { return Ok(()) };
        self.context.call("write_buffer", || {
            let staging = self.context.queue.write_buffer_with(target, offset, size);
            let mut staging = staging.ok_or_else(|| lost("it takes no write"))?;
            // SAFETY: the staging memory is wgpu's own, and has that size.
            unsafe { copy_on_cores(bytes, staging.slice(..).as_raw_element_ptr().as_ptr()) };
            Ok(())
        })?
    }

    fn give_to_wgpu(
        &self,
        batch: &mut Batch,
        queries: &mut Option<Queries>,
    ) -> Result<(wgpu::SubmissionIndex, Option<Readback>)> {
        let (context, bytes) = (&self.context, batch.results.bytes());
        if batch.has_timestamps() && queries.is_none() {
            *queries = Some(context.call("create_query_set", || Queries::new(&context.device))?);
        }
        let queries = queries.as_ref().filter(|_| batch.has_timestamps());
        let buffer = (bytes > 0).then(|| self.readback_buffer(bytes)).transpose()?;
        context.call("submit", || {
            let commands = batch.encode(context, buffer.as_ref(), queries);
            let index = context.queue.submit(commands).ok_or_else(|| lost("it takes no work"))?;
            let readback = buffer.map(|buffer| {
                let mapped = Arc::<OnceLock<_>>::default();
                let outcome = Arc::clone(&mapped);
                buffer.map_async(wgpu::MapMode::Read, ..bytes, move |own| _ = outcome.set(own));
                Readback { buffer, mapped }
            });
            Ok((index, readback))
        })?
    }

    fn readback_buffer(&self, bytes: u64) -> Result<wgpu::Buffer> {
        let size = bytes.next_power_of_two().max(SMALLEST_READBACK);
        let spare = lock(&self.spare).extract_if(.., |buffer| buffer.size() == size).next();
        let (context, usage) = (&self.context, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let create = || context.call("create_buffer", || new_buffer(&context.device, size, usage));
        spare.map_or_else(create, Ok)
    }

    /// Whether the batch with this serial number is complete.
    pub(crate) fn poll(&self, serial: u64) -> bool {
        while self.completed.load(Acquire) < serial {
            if !self.retire_oldest(Duration::ZERO) {
                return false;
            }
        }
        true
    }

    /// Blocks until that batch is complete.
    pub(crate) fn wait(&self, serial: u64) {
        if self.submitted.load(Acquire) < serial {
            self.submit();
        }
        while self.completed.load(Acquire) < serial {
            if !self.retire_oldest(LONGEST_WAIT) {
                thread::sleep(PAUSE);
                pause_if_exiting();
            }
        }
    }

    /// Whether the device has run a submission within this time.
    fn has_run(&self, index: wgpu::SubmissionIndex, time: Duration) -> Result<bool> {
        let turn = if time.is_zero() { self.context.try_turn() } else { Some(self.context.turn()) };
        let Some(_turn) = turn else { return Ok(false) };
        let wait = wgpu::PollType::Wait { submission_index: Some(index), timeout: Some(time) };
        match error::catch("poll", || self.context.device.poll(wait)).map_err(lost)? {
            Ok(_) => Ok(true),
            Err(PollError::Timeout) => Ok(false),
            Err(error) => Err(lost(error)),
        }
    }

    /// Completes the oldest batch in flight if it ends within this time, and says whether it has.
    fn retire_oldest(&self, time: Duration) -> bool {
        let index_of = |batch: &Submitted| {
            (batch.serial, batch.submission.as_ref().map(|own| own.0.clone()).map_err(Clone::clone))
        };
        let Some((serial, index)) = lock(&self.in_flight).front().map(index_of) else {
            return false;
        };
        let outcome = match index.and_then(|index| self.has_run(index, time)) {
            Ok(false) => return false,
            outcome => outcome.map(drop),
        };
        let mut in_flight = lock(&self.in_flight);
        let Some(batch) = in_flight.front().filter(|batch| batch.serial == serial) else {
            return true;
        };
        let outcome = match (outcome, &batch.submission) {
            (Ok(()), Ok((_, Some(Readback { buffer, mapped })))) => match mapped.get() {
                None => return false,
                Some(Ok(())) => self.deliver(buffer, &batch.results),
                Some(Err(error)) => Err(lost(error)),
            },
            (outcome, _) => outcome,
        };
        if let Err(error) = outcome {
            batch.queues.iter().for_each(|queue| queue.set(serial, &error));
        }
        in_flight.pop_front();
        self.completed.store(serial, Release);
        true
    }

    fn deliver(&self, buffer: &wgpu::Buffer, results: &Results) -> Result<()> {
        self.context.call("reading a buffer", || {
            results.deliver(&buffer.get_mapped_range(..results.bytes()).map_err(lost)?);
            buffer.unmap();
            let mut spare = lock(&self.spare);
            if spare.len() == MOST_SPARE {
                spare.remove(0);
            }
            spare.push(buffer.clone());
            Ok(())
        })?
    }
}
