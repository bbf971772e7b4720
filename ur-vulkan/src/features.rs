//! Vulkan's optional features: those that the adapter needs, and those that shaders may use.
//!
//! A device queries them once, and its context enables exactly these. None of them costs anything
//! unless it is used.

use ash::vk;
use ur_core::Features;

/// The features that the logical device is created with.
#[derive(Clone, Copy)]
pub(crate) struct EnabledFeatures {
    pub(crate) v10: vk::PhysicalDeviceFeatures,
    pub(crate) v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub(crate) v12: vk::PhysicalDeviceVulkan12Features<'static>,
    /// `None` if the device has neither Vulkan 1.3 nor `VK_EXT_subgroup_size_control`.
    pub(crate) subgroup_control: Option<vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>>,
}

impl EnabledFeatures {
    /// # Safety
    ///
    /// The device is this instance's and has Vulkan 1.2. If `has_subgroup_control`, it also has Vulkan
    /// 1.3 or `VK_EXT_subgroup_size_control`.
    pub(crate) unsafe fn query(
        api: &ash::Instance,
        device: vk::PhysicalDevice,
        has_subgroup_control: bool,
    ) -> Self {
        let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut control = vk::PhysicalDeviceSubgroupSizeControlFeatures::default();
        let mut all =
            vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
        if has_subgroup_control {
            all = all.push_next(&mut control);
        }
        // SAFETY: the caller guarantees that the device knows each structure of the chain.
        unsafe { api.get_physical_device_features2(device, &mut all) };
        let v10 = all.features;
        Self {
            v10: vk::PhysicalDeviceFeatures {
                shader_float64: v10.shader_float64,
                shader_int64: v10.shader_int64,
                shader_int16: v10.shader_int16,
                ..Default::default()
            },
            v11: vk::PhysicalDeviceVulkan11Features {
                storage_buffer16_bit_access: v11.storage_buffer16_bit_access,
                uniform_and_storage_buffer16_bit_access: v11
                    .uniform_and_storage_buffer16_bit_access,
                storage_push_constant16: v11.storage_push_constant16,
                variable_pointers: v11.variable_pointers,
                variable_pointers_storage_buffer: v11.variable_pointers_storage_buffer,
                ..Default::default()
            },
            v12: vk::PhysicalDeviceVulkan12Features {
                timeline_semaphore: v12.timeline_semaphore,
                buffer_device_address: v12.buffer_device_address,
                storage_buffer8_bit_access: v12.storage_buffer8_bit_access,
                uniform_and_storage_buffer8_bit_access: v12.uniform_and_storage_buffer8_bit_access,
                storage_push_constant8: v12.storage_push_constant8,
                shader_shared_int64_atomics: v12.shader_shared_int64_atomics,
                shader_float16: v12.shader_float16,
                shader_int8: v12.shader_int8,
                shader_buffer_int64_atomics: v12.shader_buffer_int64_atomics,
                shader_subgroup_extended_types: v12.shader_subgroup_extended_types,
                subgroup_broadcast_dynamic_id: v12.subgroup_broadcast_dynamic_id,
                scalar_block_layout: v12.scalar_block_layout,
                uniform_buffer_standard_layout: v12.uniform_buffer_standard_layout,
                ..Default::default()
            },
            subgroup_control: has_subgroup_control.then_some(
                vk::PhysicalDeviceSubgroupSizeControlFeatures {
                    subgroup_size_control: control.subgroup_size_control,
                    compute_full_subgroups: control.compute_full_subgroups,
                    ..Default::default()
                },
            ),
        }
    }

    /// The first feature that the adapter needs and the device lacks, if there is one.
    pub(crate) fn missing(&self) -> Option<&'static str> {
        let needs = [
            (self.v12.timeline_semaphore, "the feature timelineSemaphore"),
            (self.v12.buffer_device_address, "the feature bufferDeviceAddress"),
            (self.v12.storage_buffer8_bit_access, "the feature storageBuffer8BitAccess"),
        ];
        needs.into_iter().find(|(has, _)| *has == vk::FALSE).map(|(_, name)| name)
    }

    /// The runtime's features for shaders, on a device with these subgroup operations.
    pub(crate) fn for_shaders(&self, subgroup_operations: vk::SubgroupFeatureFlags) -> Features {
        use vk::SubgroupFeatureFlags as Operations;
        let Self { v10, v11, v12, .. } = self;
        // Few kernels have 16-bit uniforms or push constants, so those are checked for each program.
        let f16 = v12.shader_float16 & v11.storage_buffer16_bit_access;
        let needed = Operations::BASIC
            | Operations::VOTE
            | Operations::ARITHMETIC
            | Operations::BALLOT
            | Operations::SHUFFLE
            | Operations::SHUFFLE_RELATIVE
            | Operations::QUAD;
        let subgroups =
            u32::from(subgroup_operations.contains(needed)) & v12.shader_subgroup_extended_types;
        let all = [
            (f16, Features::F16),
            (v10.shader_float64, Features::F64),
            (v10.shader_int64, Features::INT64),
            (subgroups, Features::SUBGROUPS),
        ];
        all.into_iter().filter(|(has, _)| *has == vk::TRUE).map(|(_, feature)| feature).collect()
    }
}
