//! Our shaders, each compiled by the driver at its first use.

use ash::vk;
use ur_core::Result;
use ur_core::adapter::Lazy;
use ur_core::adapter::kernels::NAMES;

use crate::context::Context;
use crate::error::Failed;
use crate::kernel::{self, Module};

/// The bytes of push constants: two addresses, the number of groups, and a rect's parameters.
pub(super) const CONSTANTS: usize = 24 + 80;

#[derive(Default)]
pub(crate) struct Pipelines {
    layout: Lazy<vk::PipelineLayout>,
    kernels: [Lazy<vk::Pipeline>; NAMES.len()],
}

pub(super) fn group_size(context: &Context) -> u32 {
    let limits = &context.hardware.limits;
    limits.max_compute_work_group_invocations.min(limits.max_compute_work_group_size[0]).min(256)
}

impl Pipelines {
    /// The pipeline of the kernel with this index in [`NAMES`].
    pub(super) fn get(
        &self,
        context: &Context,
        kernel: usize,
    ) -> Result<(vk::Pipeline, vk::PipelineLayout)> {
        let layout = *self.layout.get_or_try_init(|| {
            let stage_flags = vk::ShaderStageFlags::COMPUTE;
            let ranges = [vk::PushConstantRange { stage_flags, offset: 0, size: CONSTANTS as u32 }];
            let info = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges);
            // SAFETY: every device takes 128 bytes of push constants.
            unsafe { context.native.create_pipeline_layout(&info, None) }
                .failed("vkCreatePipelineLayout")
        })?;
        Ok((*self.kernels[kernel].get_or_try_init(|| compile(context, layout, kernel))?, layout))
    }

    /// # Safety
    ///
    /// They are this device's, and are not used again.
    pub(crate) unsafe fn destroy(&mut self, device: &ash::Device) {
        // SAFETY: the caller's promise is the same.
        unsafe {
            for pipeline in self.kernels.iter_mut().filter_map(Lazy::take) {
                device.destroy_pipeline(pipeline, None);
            }
            device.destroy_pipeline_layout(self.layout.take().unwrap_or_default(), None);
        }
    }
}

fn compile(context: &Context, layout: vk::PipelineLayout, kernel: usize) -> Result<vk::Pipeline> {
    let device = &context.native;
    let (bytes, name): (&[u8], _) = if kernel == 0 {
        (include_bytes!("fill.spv"), c"fill")
    } else {
        (include_bytes!("copy.spv"), c"copy")
    };
    // SAFETY: the code is valid, and needs only the features that the device was made with.
    unsafe {
        let module = Module::create(device, &kernel::words(bytes))?;
        let pipeline = kernel::compile(
            device,
            (module, name),
            layout,
            &[(0, group_size(context)), (1, kernel as u32)],
        );
        device.destroy_shader_module(module, None);
        pipeline
    }
}
