//! The route of each fill and copy: Vulkan's own command where it can and is fast, else our shader.

mod pipelines;

use std::ops::Range;

use ash::vk;
use ur_core::adapter::kernels::{self, Launch, Tuning};
use ur_core::adapter::{Copy, Extent, Fill, MAX_PATTERN, Memory, downcast, log};
use ur_core::{DeviceKind, Error, ErrorKind, Result};

pub(crate) use pipelines::Pipelines;

use crate::batch::{Batch, Record};
use crate::context::Context;
use crate::hazards::{Stages, Use};
use crate::memory::Mem;

/// From this size on, a GPU copies within its memory sooner by shader than by its copy engine.
const SMALLEST_SHADED_COPY: u64 = 64 << 10;
/// From this size on, a GPU fills sooner by shader where the start is not a multiple of 16.
const SMALLEST_SHADED_FILL: u64 = 1 << 20;
/// From this width on, a CPU driver copies a row sooner as a region than through the shader.
const NARROWEST_REGION: u64 = 512;

fn using(mem: &Mem, bytes: Range<u64>, writes: bool) -> Use {
    Use { buffer: mem.buffer, bytes, writes }
}

/// # Safety
///
/// `fill` is valid, and has its memory until it completes.
pub(crate) unsafe fn fill(recorder: &dyn Record, fill: &Fill<'_>) -> Result<()> {
    let &Fill { offset, size, pattern, .. } = fill;
    let (target, context) = (downcast::<Mem>(fill.target)?, recorder.context());
    let (device, info) = (&context.native, &context.hardware.info);
    let uses = [using(target, offset..offset + size, true)];
    let mut repeated = pattern.iter().copied().cycle();
    let is_slow = info.kind != DeviceKind::Cpu && size >= SMALLEST_SHADED_FILL && offset % 16 != 0;
    if 4 % pattern.len() == 0 && (offset | size) % 4 == 0 && !is_slow {
        let word = u32::from_le_bytes([(); 4].map(|()| repeated.next().unwrap_or_default()));
        log("by vkCmdFillBuffer");
        return recorder.record(&mut |batch| {
            batch.order(device, Stages::All, &uses);
            // SAFETY: the batch is recording, and the range is the fill's.
            unsafe { device.cmd_fill_buffer(batch.commands, target.buffer, offset, size, word) };
            Ok(())
        });
    }
    // A shader may index push constants only uniformly, so the pattern goes into memory.
    let table =
        &mut [0; MAX_PATTERN + kernels::TABLE_OVERHANG][..pattern.len() + kernels::TABLE_OVERHANG];
    table.iter_mut().zip(repeated).for_each(|(byte, value)| *byte = value);
    let tuning = Tuning::for_gpu(pipelines::group_size(context), info.compute_units, size);
    kernels::fill(fill, tuning, |launch| {
        let pipeline = context.pipelines.get(context, launch.kernel)?;
        recorder.record(&mut |batch| {
            let table = batch.table(context, table)?;
            batch.order(device, Stages::Shaders, &uses);
            // SAFETY: the launch is planned for this buffer.
            unsafe { dispatch(context, batch, pipeline, [target.address, table], launch) };
            Ok(())
        })
    })
}

/// A rect as regions of `vkCmdCopyBuffer` costs the host and the device a step for each row. Only a
/// CPU, which is slow at shaders, is better off with that.
///
/// # Safety
///
/// As for [`fill`].
pub(crate) unsafe fn copy(recorder: &dyn Record, copy: &Copy<'_>) -> Result<()> {
    let (Memory::Mem(source), Memory::Mem(target)) = (copy.source, copy.target) else {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "Vulkan copies only between its own buffers",
        ));
    };
    let (source, target) = (downcast::<Mem>(source)?, downcast::<Mem>(target)?);
    let (shape, context) = (&copy.shape, recorder.context());
    let (from, to) = (shape.source.span(shape.extent), shape.target.span(shape.extent));
    let uses = [using(source, from.clone(), false), using(target, to.clone(), true)];
    let device = &context.native;
    let Extent { width: size, height, .. } = shape.extent;
    let by_rows = match (context.hardware.info.kind, shape.is_linear()) {
        (DeviceKind::Cpu, linear) => linear || size >= NARROWEST_REGION,
        (_, linear) => linear && (size < SMALLEST_SHADED_COPY || source.staging || target.staging),
    };
    if !by_rows {
        let tuning = Tuning::new(pipelines::group_size(context), 1);
        return kernels::copy(
            shape,
            tuning,
            || recorder.abandon(),
            |launch| {
                let pipeline = context.pipelines.get(context, launch.kernel)?;
                recorder.record(&mut |batch| {
                    batch.order(device, Stages::Shaders, &uses);
                    // SAFETY: the launch is planned for these buffers.
                    unsafe {
                        dispatch(context, batch, pipeline, [target.address, source.address], launch)
                    };
                    Ok(())
                })
            },
        );
    }
    log("by vkCmdCopyBuffer");
    if let Some(atoms) = source.incoherent(&from) {
        // SAFETY: the command has its memory.
        unsafe { atoms.flush(device) }?;
    }
    recorder.record(&mut |batch| {
        batch.order(device, Stages::All, &uses);
        batch.written.extend(target.incoherent(&to));
        let mut rows = (0..shape.extent.rows()).map(|row| {
            let [src_offset, dst_offset] =
                [shape.source, shape.target].map(|side| side.at(0, row % height, row / height));
            vk::BufferCopy { src_offset, dst_offset, size }
        });
        let mut regions = [vk::BufferCopy::default(); 16];
        loop {
            let count = regions.iter_mut().zip(&mut rows).map(|(slot, row)| *slot = row).count();
            if count == 0 {
                return Ok(());
            }
            // SAFETY: the batch is recording, and the regions are rows of the copy.
            unsafe {
                device.cmd_copy_buffer(
                    batch.commands,
                    source.buffer,
                    target.buffer,
                    &regions[..count],
                )
            };
        }
    })
}

/// Groups beyond the device's limit for one dimension go into a second.
///
/// # Safety
///
/// `addresses` are those of the memory that `launch` was planned for.
unsafe fn dispatch(
    context: &Context,
    batch: &mut Batch,
    (pipeline, layout): (vk::Pipeline, vk::PipelineLayout),
    addresses: [vk::DeviceAddress; 2],
    launch: Launch<'_>,
) {
    let device = &context.native;
    let mut constants = [0; pipelines::CONSTANTS];
    let (head, rest) = constants.split_at_mut(24);
    head.copy_from_slice(
        [addresses[0], addresses[1], launch.groups].map(u64::to_le_bytes).as_flattened(),
    );
    rest.iter_mut().zip(launch.parameters).for_each(|(byte, value)| *byte = *value);
    let rows =
        launch.groups.div_ceil(context.hardware.limits.max_compute_work_group_count[0].into());
    batch.bind(device, pipeline);
    // SAFETY: the batch is recording, and the shader keeps to what the constants describe.
    unsafe {
        device.cmd_push_constants(
            batch.commands,
            layout,
            vk::ShaderStageFlags::COMPUTE,
            0,
            &constants,
        );
        device.cmd_dispatch(batch.commands, launch.groups.div_ceil(rows) as u32, rows as u32, 1);
    }
}
