//! A list of operations, with their values. Adding to it is cheap and cannot fail. They become wgpu's commands when
//! their batch is submitted, with consecutive dispatches in one compute pass.

use std::ops::Range;
use std::sync::Arc;
use std::{iter, mem, slice};

use crate::context::{Context, VALUES_BYTES};
use crate::kernel::Pipeline;

/// The number of operations from which a list takes no more commands. Each timestamp is one.
pub(crate) const MOST_OPERATIONS: usize = 256;
/// The most bytes of values that one command adds, with their padding.
const COMMAND_VALUE_BYTES: usize = 128 << 10;

pub(crate) enum Operation {
    /// Only makes sure that there is a submission.
    Nothing,
    Clear {
        target: wgpu::Buffer,
        bytes: Range<u64>,
    },
    /// Copies whole words between two different buffers. No target stands for the batch's readback buffer.
    Copy {
        source: wgpu::Buffer,
        bytes: Range<u64>,
        target: Option<wgpu::Buffer>,
        offset: u64,
    },
    Dispatch(Dispatch),
    /// A part of a graph, whose values are at the start of the list's.
    Part(Arc<Operations>),
    /// The same, encoded ahead of time.
    Encoded(wgpu::CommandBuffer),
    /// Writes the timestamp with this index.
    Timestamp(u32),
}

pub(crate) struct Dispatch {
    pub(crate) pipeline: Arc<Pipeline>,
    /// None if the kernel binds nothing.
    pub(crate) bind_group: Option<wgpu::BindGroup>,
    pub(crate) values: Values,
    pub(crate) groups: Groups,
}

pub(crate) enum Groups {
    Given([u32; 3]),
    /// The numbers are at the start of this buffer.
    Indirect(wgpu::Buffer),
}

pub(crate) enum Values {
    /// These bytes of the list's immediate data.
    Immediate(Range<usize>),
    /// At this offset in the context's buffer of values.
    Uniform(u32),
}

pub(crate) struct Operations {
    pub(crate) list: Vec<Operation>,
    /// The operations in the parts of graphs among those.
    in_parts: usize,
    /// What the context's buffer of values holds while they run.
    values: Vec<u8>,
    value_alignment: usize,
    immediates: Vec<u8>,
}

impl Operations {
    pub(crate) fn new(context: &Context) -> Self {
        let (list, in_parts, values, immediates) = Default::default();
        Self { list, in_parts, values, value_alignment: context.value_alignment, immediates }
    }

    /// Whether another command might not fit.
    pub(crate) fn is_full(&self) -> bool {
        self.list.len() + self.in_parts >= MOST_OPERATIONS
            || self.values.len() + COMMAND_VALUE_BYTES > VALUES_BYTES as usize
    }

    pub(crate) fn push(&mut self, operation: Operation) {
        self.list.push(operation);
    }

    /// A command that failed may have left some, even in an empty list.
    pub(crate) fn has_values(&self) -> bool {
        !self.values.is_empty()
    }

    /// Whether the values of a graph's part would be where its operations expect them.
    pub(crate) fn can_take(&self, part: &Self) -> bool {
        self.values.is_empty() || self.values.starts_with(&part.values)
    }

    /// Adds a part that it [can take](Self::can_take), with its commands if those are ready.
    pub(crate) fn push_part(&mut self, part: &Arc<Self>, encoded: Option<wgpu::CommandBuffer>) {
        if self.values.is_empty() {
            self.values.clone_from(&part.values);
        }
        self.in_parts += part.list.len();
        self.push(encoded.map_or_else(|| Operation::Part(Arc::clone(part)), Operation::Encoded));
    }

    /// Returns the offset at which the device will find these bytes in the context's buffer of values.
    pub(crate) fn add_value(&mut self, bytes: &[u8]) -> u64 {
        let offset = self.values.len();
        self.values.extend_from_slice(bytes);
        self.values.resize(self.values.len().next_multiple_of(self.value_alignment), 0);
        offset as u64
    }

    pub(crate) fn add_immediates(&mut self, bytes: &[u8]) -> Range<usize> {
        self.immediates.extend_from_slice(bytes);
        self.immediates.len() - bytes.len()..self.immediates.len()
    }

    /// Has wgpu write the values, and returns the commands, which must be the queue's next submission. There is a
    /// readback buffer if the list has reads, and there are queries if it has timestamps.
    pub(crate) fn into_commands(
        mut self,
        context: &Context,
        readback: Option<&wgpu::Buffer>,
        queries: Option<&wgpu::QuerySet>,
    ) -> Vec<wgpu::CommandBuffer> {
        if self.has_values() {
            context.queue.write_buffer(&context.values.buffer, 0, &self.values);
        }
        let mut commands = Vec::new();
        for operation in mem::take(&mut self.list) {
            match operation {
                Operation::Nothing => {}
                Operation::Encoded(ready) => {
                    commands
                        .extend(self.encode(context, readback, queries).into_iter().chain([ready]));
                    self.list.clear();
                }
                other => self.push(other),
            }
        }
        commands.extend(self.encode(context, readback, queries));
        commands
    }

    /// The operations, with those of each part in its place, and the immediate data that goes with each.
    fn with_parts(&self) -> impl Iterator<Item = (&Operation, &[u8])> {
        self.list.iter().flat_map(move |operation| {
            let (list, immediates) = match operation {
                Operation::Part(part) => (&part.list[..], &part.immediates[..]),
                _ => (slice::from_ref(operation), &self.immediates[..]),
            };
            list.iter().map(move |operation| (operation, immediates))
        })
    }

    /// Encodes the list, unless it is empty.
    pub(crate) fn encode(
        &self,
        context: &Context,
        readback: Option<&wgpu::Buffer>,
        queries: Option<&wgpu::QuerySet>,
    ) -> Option<wgpu::CommandBuffer> {
        self.list.first()?;
        let mut encoder = context.device.create_command_encoder(&Default::default());
        let mut all = self.with_parts().peekable();
        while let Some((operation, immediates)) = all.next() {
            match operation {
                Operation::Nothing | Operation::Part(_) | Operation::Encoded(_) => {}
                Operation::Clear { target, bytes } => {
                    encoder.clear_buffer(target, bytes.start, Some(bytes.end - bytes.start));
                }
                Operation::Copy { source, bytes, target, offset } => {
                    let target = target.as_ref().or(readback).expect("a read has a buffer");
                    let size = bytes.end - bytes.start;
                    encoder.copy_buffer_to_buffer(source, bytes.start, target, *offset, size);
                }
                Operation::Dispatch(first) => {
                    let rest = iter::from_fn(|| match all.peek()? {
                        &(Operation::Dispatch(next), immediates) => {
                            all.next().map(|_| (next, immediates))
                        }
                        _ => None,
                    });
                    encode_pass(&mut encoder, iter::once((first, immediates)).chain(rest));
                }
                Operation::Timestamp(index) => {
                    encoder.write_timestamp(queries.expect("a timestamp has queries"), *index);
                }
            }
        }
        Some(encoder.finish())
    }
}

/// Sets only what differs from the dispatch before.
fn encode_pass<'a>(
    encoder: &mut wgpu::CommandEncoder,
    dispatches: impl Iterator<Item = (&'a Dispatch, &'a [u8])>,
) {
    let mut pass = encoder.begin_compute_pass(&Default::default());
    let (mut last_pipeline, mut last_group, mut last_bytes) = (None, None, &[][..]);
    for (Dispatch { pipeline, bind_group, values, groups }, immediates) in dispatches {
        if last_pipeline.replace(pipeline.id) != Some(pipeline.id) {
            pass.set_pipeline(&pipeline.native);
            (last_group, last_bytes) = (None, &[]);
        }
        match values {
            Values::Uniform(offset) => pass.set_bind_group(0, bind_group.as_ref(), &[*offset]),
            Values::Immediate(bytes) => {
                if last_group != bind_group.as_ref() {
                    last_group = bind_group.as_ref();
                    pass.set_bind_group(0, last_group, &[]);
                }
                if last_bytes != &immediates[bytes.clone()] {
                    last_bytes = &immediates[bytes.clone()];
                    pass.set_immediates(0, last_bytes);
                }
            }
        }
        match groups {
            &Groups::Given([x, y, z]) => pass.dispatch_workgroups(x, y, z),
            Groups::Indirect(buffer) => pass.dispatch_workgroups_indirect(buffer, 0),
        }
    }
}
