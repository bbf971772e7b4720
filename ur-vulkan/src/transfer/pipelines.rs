//! Our shaders, each compiled by the driver at its first use.

use std::io::Cursor;

use ash::vk;
use ur_core::Result;
use ur_core::adapter::Lazy;
use ur_core::adapter::kernels::NAMES;

use crate::context::Context;
use crate::error::Failed;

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
    let bytes: &[u8] =
        if kernel == 0 { include_bytes!("fill.spv") } else { include_bytes!("copy.spv") };
    let code = ash::util::read_spv(&mut Cursor::new(bytes)).expect("the shaders are SPIR-V");
    let constants = [group_size(context), kernel as u32].map(u32::to_ne_bytes);
    let entries =
        [0, 1].map(|id| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size: 4 });
    let special =
        vk::SpecializationInfo::default().map_entries(&entries).data(constants.as_flattened());
    // SAFETY: the code is valid, and needs only the features that the device was made with.
    unsafe {
        let module = device
            .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)
            .failed("vkCreateShaderModule")?;
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main")
            .specialization_info(&special);
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
        let pipelines = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
        device.destroy_shader_module(module, None);
        Ok(pipelines.map_err(|(_, code)| code).failed("vkCreateComputePipelines")?[0])
    }
}
