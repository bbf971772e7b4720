//! One command buffer, with the descriptor sets and tables that its commands need.
//!
//! Streams and graphs record operations into batches. A batch puts a barrier between operations that
//! conflict and one at its end, so no batch needs to know what an earlier one did.

use std::sync::Arc;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use smallvec::SmallVec;
use ur_core::Result;
use ur_core::adapter::{Extent, Mem as _};

use crate::context::Context;
use crate::descriptors::DescriptorPools;
use crate::error::Check;
use crate::hazards::{BufferUse, Hazards, Stages};
use crate::heap::Purpose;
use crate::memory::{MappedRange, Mem};
use crate::operation::{
    Action, BufferCopy, BufferFill, Descriptor, Dispatch, Groups, Operation, TABLE_ADDRESS_OFFSET,
    TableUse,
};
use crate::run_time::{BATCH_LIMIT, Workload};
use crate::semaphore::TimelinePoint;

/// The size of the buffers that tables are uploaded to, in bytes.
pub(crate) const TABLE_PAGE: usize = 4096;

pub(crate) struct CommandPool {
    pub(crate) context: Arc<Context>,
    handle: vk::CommandPool,
}

impl CommandPool {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(context.physical.family.index);
        // SAFETY: the device was created with queues of this family.
        let handle = unsafe { context.native.create_command_pool(&info, None) };
        Ok(Self { context: Arc::clone(context), handle: handle.check("vkCreateCommandPool")? })
    }
}

impl Drop for CommandPool {
    fn drop(&mut self) {
        // SAFETY: the stream or graph that owns the pool is dropped only when none of the pool's
        // command buffers is pending.
        unsafe { self.context.native.destroy_command_pool(self.handle, None) }
    }
}

/// Its methods record commands, so their caller must have the batch's command pool to itself.
pub(crate) struct Batch {
    pub(crate) commands: vk::CommandBuffer,
    /// The value that its stream's semaphore gets when the batch ends.
    pub(crate) number: u64,
    /// The points that the batch waits for before it starts.
    pub(crate) waits: Vec<TimelinePoint>,
    /// The ranges of incoherent memory that it writes, to be invalidated when it has ended.
    pub(crate) to_invalidate: Vec<MappedRange>,
    /// The result of `vkEndCommandBuffer`, which reports any error in recording.
    pub(crate) recorded: Result<()>,
    pub(crate) has_commands: bool,
    pub(crate) workload: Workload,
    /// The sum of its operations' estimates when they were recorded, in nanoseconds.
    estimate: u64,
    descriptor_pools: DescriptorPools,
    hazards: Hazards,
    bound_pipeline: vk::Pipeline,
    table_pages: Vec<Mem>,
    /// The bytes of `table_pages` that are taken, counted from the start of the first page.
    table_bytes: usize,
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
        // SAFETY: the caller guarantees that no other thread is using the pool.
        let commands = unsafe { pool.context.native.allocate_command_buffers(&info) };
        Ok(Self {
            commands: commands.check("vkAllocateCommandBuffers")?[0],
            number: 0,
            waits: Vec::new(),
            to_invalidate: Vec::new(),
            recorded: Ok(()),
            has_commands: false,
            workload: Workload::default(),
            estimate: 0,
            descriptor_pools: DescriptorPools::default(),
            hazards: Hazards::default(),
            bound_pipeline: vk::Pipeline::null(),
            table_pages: Vec::new(),
            table_bytes: 0,
        })
    }

    /// Empties the batch and starts recording. The device must have finished its last run.
    pub(crate) fn begin(
        &mut self,
        device: &ash::Device,
        usage: vk::CommandBufferUsageFlags,
    ) -> Result<()> {
        self.hazards.clear();
        self.descriptor_pools.reset();
        self.has_commands = false;
        self.estimate = 0;
        self.bound_pipeline = vk::Pipeline::null();
        self.table_bytes = 0;
        let inherited = vk::CommandBufferInheritanceInfo::default();
        let info = vk::CommandBufferBeginInfo::default().flags(usage).inheritance_info(&inherited);
        // SAFETY: the command buffer is not pending, and its pool lets this call reset it.
        unsafe { device.begin_command_buffer(self.commands, &info) }.check("vkBeginCommandBuffer")
    }

    /// Whether the batch may already run for so long that the next operation belongs in another.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.estimate >= BATCH_LIMIT
    }

    /// Records an operation. If that fails, nothing has been recorded.
    #[inline]
    pub(crate) fn add(&mut self, context: &Arc<Context>, operation: &Operation<'_>) -> Result<()> {
        let (device, uses) = (&context.native, &*operation.uses);
        match &operation.action {
            &Action::Fill(BufferFill { target, offset, size, word }) => {
                self.order(device, Stages::All, uses);
                // SAFETY: the command buffer is recording, and an operation's range is in bounds.
                unsafe { device.cmd_fill_buffer(self.commands, target, offset, size, word) };
            }
            Action::Copy(copy) => {
                self.order(device, Stages::All, uses);
                self.copy(device, copy);
            }
            Action::Dispatch(dispatch) => self.dispatch(context, dispatch, uses)?,
        }
        self.estimate = self.estimate.saturating_add(operation.cost.estimate());
        self.workload.add(&operation.cost);
        Ok(())
    }

    fn copy(&mut self, device: &ash::Device, copy: &BufferCopy) {
        let BufferCopy { source, target, shape, invalidate } = *copy;
        self.to_invalidate.extend(invalidate);
        let Extent { width: size, height, .. } = shape.extent;
        let mut rows = (0..shape.extent.rows()).map(|row| {
            let [src_offset, dst_offset] =
                [shape.source, shape.target].map(|side| side.at(0, row % height, row / height));
            vk::BufferCopy { src_offset, dst_offset, size }
        });
        let mut regions = [vk::BufferCopy::default(); 16];
        loop {
            let count = regions.iter_mut().zip(&mut rows).map(|(slot, row)| *slot = row).count();
            if count == 0 {
                return;
            }
            // SAFETY: the command buffer is recording, and the regions are rows of a valid copy.
            unsafe { device.cmd_copy_buffer(self.commands, source, target, &regions[..count]) };
        }
    }

    #[inline]
    fn dispatch(
        &mut self,
        context: &Arc<Context>,
        dispatch: &Dispatch<'_>,
        uses: &[BufferUse],
    ) -> Result<()> {
        let (device, commands, layout) = (&context.native, self.commands, dispatch.layout);
        let (mut address, mut uniform) = (None, None);
        if !dispatch.table.is_empty() {
            let (page, offset) = self.upload_table(context, &dispatch.table)?;
            match dispatch.table_use {
                TableUse::Address => address = Some((page.address + offset).to_le_bytes()),
                TableUse::Uniform { set, binding } => {
                    let range = dispatch.table.len().next_multiple_of(16) as u64;
                    let buffer = vk::DescriptorBufferInfo { buffer: page.buffer, offset, range };
                    let kind = vk::DescriptorType::UNIFORM_BUFFER;
                    uniform = Some(Descriptor { set, binding, kind, buffer });
                }
            }
        }
        let sets = self.descriptor_pools.allocate(context, &dispatch.set_layouts)?;
        let checked = match dispatch.groups {
            Groups::Given(_) => {
                self.order(device, Stages::Shaders, uses);
                (vk::Buffer::null(), 0)
            }
            Groups::At { counts, most } => self.check_counts(context, counts, most, uses)?,
        };
        let (bind_point, stage) = (vk::PipelineBindPoint::COMPUTE, vk::ShaderStageFlags::COMPUTE);
        // SAFETY: the command buffer is recording, no command uses the new sets, and an operation's
        // descriptors and push constants match its pipeline's layout.
        unsafe {
            if self.bound_pipeline != dispatch.pipeline {
                self.bound_pipeline = dispatch.pipeline;
                device.cmd_bind_pipeline(commands, bind_point, dispatch.pipeline);
            }
            if !sets.is_empty() {
                let writes = dispatch.descriptors.iter().chain(&uniform).map(|descriptor| {
                    vk::WriteDescriptorSet::default()
                        .dst_set(sets[descriptor.set as usize])
                        .dst_binding(descriptor.binding)
                        .descriptor_type(descriptor.kind)
                        .buffer_info(std::slice::from_ref(&descriptor.buffer))
                });
                device.update_descriptor_sets(&writes.collect::<SmallVec<[_; 8]>>(), &[]);
                device.cmd_bind_descriptor_sets(commands, bind_point, layout, 0, &sets, &[]);
            }
            if !dispatch.push_constants.is_empty() {
                device.cmd_push_constants(commands, layout, stage, 0, &dispatch.push_constants);
            }
            if let Some(address) = address {
                device.cmd_push_constants(commands, layout, stage, TABLE_ADDRESS_OFFSET, &address);
            }
            match dispatch.groups {
                Groups::Given([x, y, z]) => device.cmd_dispatch(commands, x, y, z),
                Groups::At { .. } => device.cmd_dispatch_indirect(commands, checked.0, checked.1),
            }
        }
        Ok(())
    }

    /// Orders an indirect dispatch with these `uses`, and records the shader that checks its counts.
    /// Returns the buffer and the offset at which that leaves counts that are safe to dispatch.
    fn check_counts(
        &mut self,
        context: &Arc<Context>,
        counts: vk::DeviceAddress,
        most: [u32; 3],
        uses: &[BufferUse],
    ) -> Result<(vk::Buffer, u64)> {
        let (device, commands, pipelines) = (&context.native, self.commands, &context.pipelines);
        let (layout, pipeline) = (pipelines.layout(context)?, pipelines.groups(context)?);
        let (page, offset) = self.upload_table(context, &[0; 12])?;
        let (buffer, addresses) =
            (page.buffer, [page.address + offset, counts].map(u64::to_le_bytes));
        self.order(device, Stages::Shaders, uses);
        self.bound_pipeline = pipeline;
        let (most, stage) = (most.map(u32::to_le_bytes), vk::ShaderStageFlags::COMPUTE);
        // SAFETY: the command buffer is recording, and these are the shader's push constants.
        unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            device.cmd_push_constants(commands, layout, stage, 0, addresses.as_flattened());
            device.cmd_push_constants(commands, layout, stage, 16, most.as_flattened());
            device.cmd_dispatch(commands, 1, 1, 1);
        }
        self.barrier(device, Stages::Shaders, Stage::DRAW_INDIRECT, Access::INDIRECT_COMMAND_READ);
        Ok((buffer, offset))
    }

    /// Records a call of a finished batch, which ends with a barrier of its own.
    ///
    /// # Safety
    ///
    /// `secondary` has a secondary command buffer that has been ended, and stays alive until this
    /// batch completes.
    pub(crate) unsafe fn execute(&mut self, device: &ash::Device, secondary: &Self) {
        self.order_all(device);
        self.has_commands = true;
        self.bound_pipeline = vk::Pipeline::null();
        self.estimate = self.estimate.saturating_add(secondary.workload.estimate());
        self.workload.add_all(&secondary.workload);
        // SAFETY: this command buffer is recording, and the caller guarantees that the other is an
        // executable secondary one that stays alive.
        unsafe { device.cmd_execute_commands(self.commands, &[secondary.commands]) }
    }

    /// Puts the next command after the earlier ones that conflict with its uses.
    fn order(&mut self, device: &ash::Device, command: Stages, uses: &[BufferUse]) {
        self.has_commands = true;
        if let Some(stages) = self.hazards.barrier_before(command, uses) {
            self.barrier(device, stages, Stage::empty(), Access::empty());
        }
    }

    /// Puts all later commands after all earlier ones.
    pub(crate) fn order_all(&mut self, device: &ash::Device) {
        if self.hazards.clear() {
            self.barrier(device, Stages::All, Stage::empty(), Access::empty());
        }
    }

    /// Ends recording, with a barrier that makes the batch's writes visible to the host and to later
    /// batches.
    pub(crate) fn end(&mut self, device: &ash::Device) {
        if self.has_commands {
            self.barrier(device, Stages::All, Stage::HOST, Access::HOST_READ | Access::HOST_WRITE);
        }
        // SAFETY: the command buffer is recording.
        self.recorded =
            unsafe { device.end_command_buffer(self.commands) }.check("vkEndCommandBuffer");
    }

    /// Records a barrier between the stages `between`. `also_before` and `also_visible_to` widen its
    /// second scope.
    fn barrier(
        &self,
        device: &ash::Device,
        between: Stages,
        also_before: Stage,
        also_visible_to: Access,
    ) {
        let (mut stages, mut writes) = (Stage::COMPUTE_SHADER, Access::SHADER_WRITE);
        let mut reads = Access::SHADER_READ | Access::UNIFORM_READ;
        if between == Stages::All {
            stages |= Stage::TRANSFER;
            writes |= Access::TRANSFER_WRITE;
            reads |= Access::TRANSFER_READ;
        }
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(writes | reads | also_visible_to);
        let (later, flags) = (stages | also_before, vk::DependencyFlags::empty());
        // SAFETY: the command buffer is recording.
        unsafe {
            device.cmd_pipeline_barrier(self.commands, stages, later, flags, &[barrier], &[], &[])
        }
    }

    /// Puts `bytes`, no more than a page, where this batch's shaders can read them. Returns the page,
    /// and their offset in it.
    fn upload_table(&mut self, context: &Arc<Context>, bytes: &[u8]) -> Result<(&Mem, u64)> {
        if self.table_bytes % TABLE_PAGE + bytes.len() > TABLE_PAGE {
            self.table_bytes = self.table_bytes.next_multiple_of(TABLE_PAGE);
        }
        let (index, offset) = (self.table_bytes / TABLE_PAGE, self.table_bytes % TABLE_PAGE);
        if index == self.table_pages.len() {
            self.table_pages.push(Mem::new(context, TABLE_PAGE as u64, Purpose::Table)?);
        }
        let page = &self.table_pages[index];
        let start = page.host_pointer().expect("a table's memory is mapped");
        // SAFETY: the bytes fit into the page, and no command has been given this part of it.
        unsafe { start.add(offset).as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        let alignment = context.physical.limits.min_uniform_buffer_offset_alignment.max(16);
        self.table_bytes += bytes.len().next_multiple_of(alignment as usize);
        Ok((page, offset as u64))
    }
}
