//! One submission: its operations, and the bytes and timestamps that the host takes from it.

use std::mem;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ur_core::adapter::copy_on_cores;

use crate::context::{Context, new_buffer};
use crate::event::Failure;
use crate::memory::GRANULE;
use crate::operations::{MOST_OPERATIONS, Operation, Operations};

/// The bytes of reads from which a batch takes no more commands.
const MOST_READ_BYTES: u64 = 8 << 20;
const TIMESTAMP_BYTES: u64 = wgpu::QUERY_SIZE as u64;

/// Bytes of the readback buffer, and the staging memory that they are for.
struct Read {
    bytes: Range<usize>,
    target: NonNull<u8>,
}

// SAFETY: the core leaves the staging memory to the command until it is complete, on whichever thread.
unsafe impl Send for Read {}

/// What the host takes from a batch once the device has run it.
#[derive(Default)]
pub(crate) struct Results {
    reads: Vec<Read>,
    /// Where the reads end in the readback buffer. The timestamps follow.
    read_bytes: u64,
    timestamps: Vec<Arc<AtomicU64>>,
}

impl Results {
    /// The size of the readback buffer's contents.
    pub(crate) fn bytes(&self) -> u64 {
        self.read_bytes + TIMESTAMP_BYTES * self.timestamps.len() as u64
    }

    /// Hands out the readback buffer's contents.
    pub(crate) fn deliver(&self, contents: &[u8]) {
        for Read { bytes, target } in &self.reads {
            let bytes = &contents[bytes.clone()];
            // SAFETY: the caller of `Batch::read` guarantees room for the bytes until the batch is complete.
            unsafe { copy_on_cores(bytes, target.as_ptr()) };
        }
        let (times, _) = contents[self.read_bytes as usize..].as_chunks();
        for (timestamp, time) in self.timestamps.iter().zip(times) {
            timestamp.store(u64::from_ne_bytes(*time), Relaxed);
        }
    }
}

/// The queries that every batch writes its timestamps to, and the buffer that they are resolved into.
pub(crate) struct Queries(wgpu::QuerySet, wgpu::Buffer);

impl Queries {
    pub(crate) fn new(device: &wgpu::Device) -> Self {
        let (ty, count) = (wgpu::QueryType::Timestamp, MOST_OPERATIONS as u32);
        let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
        Self(
            device.create_query_set(&wgpu::QuerySetDescriptor { label: None, ty, count }),
            new_buffer(device, TIMESTAMP_BYTES * u64::from(count), usage),
        )
    }
}

pub(crate) struct Batch {
    /// Its number among the stream's batches, from 1.
    pub(crate) serial: u64,
    /// The queues that have a command in it.
    pub(crate) queues: Vec<Arc<Failure>>,
    pub(crate) results: Results,
    pub(crate) operations: Operations,
}

impl Batch {
    pub(crate) fn new(context: &Context, serial: u64) -> Self {
        let (queues, results) = Default::default();
        Self { serial, queues, results, operations: Operations::new(context) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.operations.list.is_empty()
    }

    /// Whether another command might not fit.
    pub(crate) fn is_full(&self) -> bool {
        self.operations.is_full() || self.results.read_bytes >= MOST_READ_BYTES
    }

    /// Runs `add`, and takes its operations out again if it fails.
    pub(crate) fn add_all<E>(
        &mut self,
        add: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let before = self.operations.list.len();
        add(self).inspect_err(|_| self.operations.list.truncate(before))
    }

    /// Copies bytes of a buffer to the host. The device copies the whole words that they are in.
    ///
    /// # Safety
    ///
    /// `target` has room for them, and is left to the batch until that is complete.
    pub(crate) unsafe fn read(
        &mut self,
        source: &wgpu::Buffer,
        bytes: Range<u64>,
        target: NonNull<u8>,
    ) {
        let words = bytes.start - bytes.start % 4..bytes.end.next_multiple_of(4);
        let offset = self.results.read_bytes;
        let within = |byte: u64| (offset + byte - words.start) as usize;
        self.results.reads.push(Read { bytes: within(bytes.start)..within(bytes.end), target });
        self.results.read_bytes += (words.end - words.start).next_multiple_of(GRANULE);
        self.operations.push(Operation::Copy {
            source: source.clone(),
            bytes: words,
            target: None,
            offset,
        });
    }

    /// Has the device's time stored here.
    pub(crate) fn stamp(&mut self, ticks: Arc<AtomicU64>) {
        self.operations.push(Operation::Timestamp(self.results.timestamps.len() as u32));
        self.results.timestamps.push(ticks);
    }

    pub(crate) fn has_timestamps(&self) -> bool {
        !self.results.timestamps.is_empty()
    }

    /// Turns the operations into commands, which must be the queue's next submission. There is a readback
    /// buffer if the batch has results, and there are queries if it has timestamps.
    pub(crate) fn encode(
        &mut self,
        context: &Context,
        readback: Option<&wgpu::Buffer>,
        queries: Option<&Queries>,
    ) -> Vec<wgpu::CommandBuffer> {
        let operations = mem::replace(&mut self.operations, Operations::new(context));
        let mut commands =
            operations.into_commands(context, readback, queries.map(|queries| &queries.0));
        if let (Some(Queries(set, resolved)), Some(readback)) = (queries, readback) {
            let Results { read_bytes, timestamps, .. } = &self.results;
            let mut encoder = context.device.create_command_encoder(&Default::default());
            encoder.resolve_query_set(set, 0..timestamps.len() as u32, resolved, 0);
            let size = self.results.bytes() - read_bytes;
            encoder.copy_buffer_to_buffer(resolved, 0, readback, *read_bytes, size);
            commands.push(encoder.finish());
        }
        commands
    }
}
