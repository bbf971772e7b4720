//! One fill, copy or dispatch in Vulkan's terms, ready to be recorded into any batch.
//!
//! `transfer` and `kernel` make operations from the core's commands. They borrow their data, so a
//! queue records them without allocating, and a graph keeps owned copies. Whoever makes an operation
//! guarantees that it is valid for the device, and that the objects it names outlive every run of it.

use std::borrow::Cow;

use ash::vk;
use ur_core::Result;
use ur_core::adapter::{Command, Shape};

use crate::context::Context;
use crate::hazards::BufferUse;
use crate::memory::MappedRange;
use crate::run_time::Cost;
use crate::{kernel, transfer};

pub(crate) struct Operation<'a> {
    pub(crate) action: Action<'a>,
    pub(crate) uses: Cow<'a, [BufferUse]>,
    pub(crate) cost: Cost<'a>,
}

pub(crate) enum Action<'a> {
    Fill(BufferFill),
    Copy(BufferCopy),
    Dispatch(Dispatch<'a>),
}

/// The arguments of `vkCmdFillBuffer`.
#[derive(Clone, Copy)]
pub(crate) struct BufferFill {
    pub(crate) target: vk::Buffer,
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) word: u32,
}

/// A `vkCmdCopyBuffer` with one region for each row of `shape`.
#[derive(Clone, Copy)]
pub(crate) struct BufferCopy {
    pub(crate) source: vk::Buffer,
    pub(crate) target: vk::Buffer,
    pub(crate) shape: Shape,
    /// The range to invalidate afterwards, if the target's memory is not coherent.
    pub(crate) invalidate: Option<MappedRange>,
}

pub(crate) struct Dispatch<'a> {
    pub(crate) pipeline: vk::Pipeline,
    pub(crate) layout: vk::PipelineLayout,
    pub(crate) groups: Groups,
    pub(crate) push_constants: Cow<'a, [u8]>,
    pub(crate) set_layouts: Cow<'a, [vk::DescriptorSetLayout]>,
    pub(crate) descriptors: Cow<'a, [Descriptor]>,
    /// Bytes for the shader to read from memory, which the batch uploads unless there are none.
    pub(crate) table: Cow<'a, [u8]>,
    pub(crate) table_use: TableUse,
}

/// The size of a dispatch's grid.
#[derive(Clone, Copy)]
pub(crate) enum Groups {
    Given([u32; 3]),
    /// The three `u32` at this address, or nothing if one is beyond `most`.
    At {
        counts: vk::DeviceAddress,
        most: [u32; 3],
    },
}

/// How a shader finds its table.
#[derive(Clone, Copy)]
pub(crate) enum TableUse {
    /// By an address in the push constants, at [`TABLE_ADDRESS_OFFSET`].
    Address,
    /// As the uniform buffer of this binding.
    Uniform { set: u32, binding: u32 },
}

/// The offset of a table's address in the push constants, in bytes.
pub(crate) const TABLE_ADDRESS_OFFSET: u32 = 8;

/// A range of a buffer, and the binding that it goes to.
#[derive(Clone, Copy)]
pub(crate) struct Descriptor {
    pub(crate) set: u32,
    pub(crate) binding: u32,
    pub(crate) kind: vk::DescriptorType,
    pub(crate) buffer: vk::DescriptorBufferInfo,
}

impl Operation<'_> {
    pub(crate) fn to_owned(&self) -> Operation<'static> {
        let action = match &self.action {
            Action::Fill(fill) => Action::Fill(*fill),
            Action::Copy(copy) => Action::Copy(*copy),
            Action::Dispatch(dispatch) => Action::Dispatch(Dispatch {
                pipeline: dispatch.pipeline,
                layout: dispatch.layout,
                groups: dispatch.groups,
                push_constants: dispatch.push_constants.to_vec().into(),
                set_layouts: dispatch.set_layouts.to_vec().into(),
                descriptors: dispatch.descriptors.to_vec().into(),
                table: dispatch.table.to_vec().into(),
                table_use: dispatch.table_use,
            }),
        };
        Operation { action, uses: self.uses.to_vec().into(), cost: self.cost.to_owned() }
    }
}

/// Calls `record` with each operation of a fill, a copy or a launch, in order.
///
/// # Safety
///
/// The core has validated `command`, and its memory and kernel outlive every run of the operations.
#[inline]
pub(crate) unsafe fn for_each_of(
    context: &Context,
    command: &Command<'_>,
    record: impl FnMut(&Operation<'_>) -> Result<()>,
) -> Result<()> {
    // SAFETY: the caller guarantees that the command is valid and that its objects stay alive.
    unsafe {
        match command {
            Command::Fill(fill) => transfer::fill(context, fill, record),
            Command::Copy(copy) => transfer::copy(context, copy, record),
            Command::Launch(launch) => kernel::launch(context, launch, record),
            other => Err(other.unsupported()),
        }
    }
}
