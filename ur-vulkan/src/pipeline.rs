//! Compiles shaders into compute pipelines, for users' kernels and for the adapter's own.
//!
//! Some drivers, such as Intel's, choose a subgroup size for each kernel and may leave subgroups partly
//! empty. So a kernel that uses subgroups is pinned to the size that the device reports.

use std::ffi::CStr;

use ash::vk;
use ur_core::Result;

use crate::error::Check;

/// What a device lets a pipeline demand of its subgroups.
#[derive(Clone, Copy)]
pub(crate) struct SubgroupControl {
    /// The device's `subgroupSize`.
    size: u32,
    /// The most invocations in a workgroup for which that size can be required, or 0.
    largest_pinned_group: u64,
    has_full_subgroups: bool,
    /// Whether the device says that it has other sizes too.
    has_several_sizes: bool,
}

/// What one pipeline demands of its subgroups. By default it leaves them to the driver.
#[derive(Clone, Copy, Default)]
pub(crate) struct SubgroupDemands {
    size: Option<u32>,
    full: bool,
}

impl SubgroupControl {
    pub(crate) fn new(
        size: u32,
        features: vk::PhysicalDeviceSubgroupSizeControlFeatures<'_>,
        limits: vk::PhysicalDeviceSubgroupSizeControlProperties<'_>,
    ) -> Self {
        let can_pin = features.subgroup_size_control == vk::TRUE
            && limits.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && (limits.min_subgroup_size..=limits.max_subgroup_size).contains(&size);
        let most_subgroups = if can_pin { limits.max_compute_workgroup_subgroups } else { 0 };
        Self {
            size,
            largest_pinned_group: u64::from(most_subgroups) * u64::from(size),
            has_full_subgroups: features.compute_full_subgroups == vk::TRUE,
            has_several_sizes: limits.min_subgroup_size != limits.max_subgroup_size,
        }
    }

    /// The size of the subgroups in every workgroup of up to `largest_group` invocations, if it is one.
    pub(crate) fn fixed_size(self, largest_group: u32) -> Option<u32> {
        let is_fixed = !self.has_several_sizes || self.largest_pinned_group >= largest_group.into();
        is_fixed.then_some(self.size)
    }

    /// All that the device allows for workgroups of this size.
    pub(crate) fn demands(self, group: [u32; 3]) -> SubgroupDemands {
        SubgroupDemands {
            size: (invocations(group) <= self.largest_pinned_group).then_some(self.size),
            full: self.has_full_subgroups && group[0].is_multiple_of(self.size),
        }
    }
}

/// The number of invocations in a workgroup of this size.
pub(crate) fn invocations(group: [u32; 3]) -> u64 {
    group.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

/// A 32-bit specialisation constant.
#[derive(Clone, Copy)]
pub(crate) struct Specialisation {
    pub(crate) id: u32,
    pub(crate) value: u32,
}

/// One entry point, with all that its pipeline is made from.
pub(crate) struct Shader<'a> {
    pub(crate) module: vk::ShaderModule,
    pub(crate) name: &'a CStr,
    pub(crate) layout: vk::PipelineLayout,
    pub(crate) constants: &'a [Specialisation],
    pub(crate) subgroups: SubgroupDemands,
}

impl Shader<'_> {
    /// # Safety
    ///
    /// The module is this device's and has the entry point, the layout matches its interface, and the
    /// demands on subgroups are those for its workgroup size. The cache is the device's, or null.
    pub(crate) unsafe fn compile(
        &self,
        device: &ash::Device,
        cache: vk::PipelineCache,
    ) -> Result<vk::Pipeline> {
        let entries = (0..).zip(self.constants).map(|(index, constant)| {
            vk::SpecializationMapEntry { constant_id: constant.id, offset: 4 * index, size: 4 }
        });
        let entries: Vec<_> = entries.collect();
        let values: Vec<_> =
            self.constants.iter().flat_map(|constant| constant.value.to_ne_bytes()).collect();
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&values);
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(self.module)
            .name(self.name)
            .specialization_info(&constants);
        if self.subgroups.full {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        }
        let mut required = self.subgroups.size.map(|size| {
            vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
                .required_subgroup_size(size)
        });
        if let Some(required) = &mut required {
            stage = stage.push_next(required);
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
        // SAFETY: the caller guarantees that the entry point, the layout and the demands match.
        let pipelines = unsafe { device.create_compute_pipelines(cache, &[info], None) };
        Ok(pipelines.map_err(|(_, code)| code).check("vkCreateComputePipelines")?[0])
    }
}

/// A SPIR-V module's bytes as words.
pub(crate) fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect()
}

/// # Safety
///
/// The code is valid SPIR-V that needs only the features that the device was created with.
pub(crate) unsafe fn create_module(device: &ash::Device, code: &[u32]) -> Result<vk::ShaderModule> {
    let info = vk::ShaderModuleCreateInfo::default().code(code);
    // SAFETY: the caller guarantees that the code is valid for the device.
    unsafe { device.create_shader_module(&info, None) }.check("vkCreateShaderModule")
}
