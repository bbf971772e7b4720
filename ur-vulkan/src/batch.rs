//! One command buffer, with what must outlive its commands.

use std::sync::Arc;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use ur_core::Result;
use ur_core::adapter::Mem as _;

use crate::context::Context;
use crate::descriptors::Descriptors;
use crate::error::Failed;
use crate::event::Semaphore;
use crate::hazards::{Hazards, Stages, Use};
use crate::heap::Purpose;
use crate::memory::{Atoms, Mem};

const TABLE_PAGE: usize = 4096;

/// Somewhere to record commands: a lane or a graph.
pub(crate) trait Record {
    fn context(&self) -> &Arc<Context>;

    /// Has `body` add to the open batch.
    fn record(&self, body: &mut dyn FnMut(&mut Batch) -> Result<()>) -> Result<()>;

    /// Waits for the part of a failed command that was recorded, if that is going to run.
    fn abandon(&self) {}
}

pub(crate) struct CommandPool {
    pub(crate) context: Arc<Context>,
    handle: vk::CommandPool,
}

impl CommandPool {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(context.hardware.family.0);
        // SAFETY: the family is the device's.
        let handle = unsafe { context.native.create_command_pool(&info, None) };
        Ok(Self { context: Arc::clone(context), handle: handle.failed("vkCreateCommandPool")? })
    }
}

impl Drop for CommandPool {
    fn drop(&mut self) {
        // SAFETY: its owner goes only once none of its buffers is pending.
        unsafe { self.context.native.destroy_command_pool(self.handle, None) }
    }
}

/// Its methods record commands, so they need the lock of the lane that owns the command pool.
pub(crate) struct Batch {
    pub(crate) commands: vk::CommandBuffer,
    /// What its lane's semaphore is set to when it ends.
    pub(crate) number: u64,
    /// What it waits for before it starts.
    pub(crate) waits: Vec<(Arc<Semaphore>, u64)>,
    /// The incoherent memory that it writes.
    pub(crate) written: Vec<Atoms>,
    /// Whether it was recorded without an error.
    pub(crate) recorded: Result<()>,
    pub(crate) has_commands: bool,
    pub(crate) descriptors: Descriptors,
    hazards: Hazards,
    pipeline: vk::Pipeline,
    /// Pages for tables, and how many of their bytes are taken.
    tables: (Vec<Mem>, usize),
}

impl Batch {
    /// # Safety
    ///
    /// No other thread is using the pool.
    pub(crate) unsafe fn new(pool: &CommandPool, level: vk::CommandBufferLevel) -> Result<Self> {
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool.handle)
            .level(level)
            .command_buffer_count(1);
        // SAFETY: the caller has the pool.
        let commands = unsafe { pool.context.native.allocate_command_buffers(&info) };
        Ok(Self {
            commands: commands.failed("vkAllocateCommandBuffers")?[0],
            number: 0,
            waits: Vec::new(),
            written: Vec::new(),
            recorded: Ok(()),
            has_commands: false,
            descriptors: Descriptors::default(),
            hazards: Hazards::default(),
            pipeline: vk::Pipeline::null(),
            tables: (Vec::new(), 0),
        })
    }

    /// Starts afresh, once the device is done with it.
    pub(crate) fn begin(
        &mut self,
        device: &ash::Device,
        usage: vk::CommandBufferUsageFlags,
    ) -> Result<()> {
        self.hazards.clear();
        self.descriptors.reset();
        let nothing = vk::CommandBufferInheritanceInfo::default();
        (self.has_commands, self.pipeline, self.tables.1) = (false, vk::Pipeline::null(), 0);
        let info = vk::CommandBufferBeginInfo::default().flags(usage).inheritance_info(&nothing);
        // SAFETY: the buffer is not pending, and its pool lets it be reset by this call.
        unsafe { device.begin_command_buffer(self.commands, &info) }.failed("vkBeginCommandBuffer")
    }

    /// Puts the next command after the earlier ones that conflict with these uses.
    pub(crate) fn order(&mut self, device: &ash::Device, command: Stages, uses: &[Use]) {
        self.has_commands = true;
        if let Some(stages) = self.hazards.barrier_before(command, uses) {
            self.barrier(device, stages, false);
        }
    }

    /// Puts all later commands after all earlier ones.
    pub(crate) fn order_all(&mut self, device: &ash::Device) {
        if self.hazards.clear() {
            self.barrier(device, Stages::All, false);
        }
    }

    /// Runs another batch within this one. That ends with a barrier of its own.
    ///
    /// # Safety
    ///
    /// `commands` is a finished secondary buffer, which is kept until this batch completes.
    pub(crate) unsafe fn execute(&mut self, device: &ash::Device, commands: vk::CommandBuffer) {
        self.order_all(device);
        (self.has_commands, self.pipeline) = (true, vk::Pipeline::null());
        // SAFETY: the caller's promise is the same.
        unsafe { device.cmd_execute_commands(self.commands, &[commands]) }
    }

    /// Ends it with a barrier, so that the host and later batches need to know nothing of it.
    pub(crate) fn end(&mut self, device: &ash::Device, number: u64) {
        if self.has_commands {
            self.barrier(device, Stages::All, true);
        }
        self.number = number;
        // SAFETY: the buffer is recording.
        self.recorded =
            unsafe { device.end_command_buffer(self.commands) }.failed("vkEndCommandBuffer");
    }

    fn barrier(&self, device: &ash::Device, between: Stages, and_host: bool) {
        let (mut stages, mut writes) = (Stage::COMPUTE_SHADER, Access::SHADER_WRITE);
        let mut later = Access::SHADER_READ | Access::UNIFORM_READ;
        if between == Stages::All {
            stages |= Stage::TRANSFER;
            writes |= Access::TRANSFER_WRITE;
            later |= Access::TRANSFER_READ;
        }
        let (mut after, flags) = (stages, vk::DependencyFlags::empty());
        if and_host {
            after |= Stage::HOST;
            later |= Access::HOST_READ | Access::HOST_WRITE;
        }
        let barrier =
            vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(writes | later);
        // SAFETY: the buffer is recording.
        unsafe {
            device.cmd_pipeline_barrier(self.commands, stages, after, flags, &[barrier], &[], &[])
        }
    }

    pub(crate) fn bind(&mut self, device: &ash::Device, pipeline: vk::Pipeline) {
        if std::mem::replace(&mut self.pipeline, pipeline) != pipeline {
            // SAFETY: the buffer is recording, and pipelines live as long as their device.
            unsafe {
                device.cmd_bind_pipeline(self.commands, vk::PipelineBindPoint::COMPUTE, pipeline)
            }
        }
    }

    /// Puts `bytes`, no more than a page, where this batch's shaders can read them.
    pub(crate) fn table(
        &mut self,
        context: &Arc<Context>,
        bytes: &[u8],
    ) -> Result<vk::DeviceAddress> {
        let (pages, taken) = &mut self.tables;
        if *taken % TABLE_PAGE + bytes.len() > TABLE_PAGE {
            *taken = taken.next_multiple_of(TABLE_PAGE);
        }
        let (page, offset) = (*taken / TABLE_PAGE, *taken % TABLE_PAGE);
        if page == pages.len() {
            pages.push(Mem::new(context, TABLE_PAGE as u64, Purpose::Table)?);
        }
        let start = pages[page].host_pointer().expect("a table's memory is mapped");
        // SAFETY: the bytes fit into the page, and no command has been given this part of it.
        unsafe { start.add(offset).as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        *taken += bytes.len().next_multiple_of(16);
        Ok(pages[page].address + offset as u64)
    }
}
