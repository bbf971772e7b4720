//! Vulkan's optional features: those that the adapter needs, and those that shaders may use.

use ash::vk;
use ur_core::Features;

/// What the logical device is made with. None of it costs anything unless it is used.
#[derive(Clone, Copy)]
pub(crate) struct Enabled {
    pub(crate) v10: vk::PhysicalDeviceFeatures,
    pub(crate) v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub(crate) v12: vk::PhysicalDeviceVulkan12Features<'static>,
}

impl Enabled {
    /// # Safety
    ///
    /// The device is this instance's, and has Vulkan 1.2.
    pub(crate) unsafe fn query(api: &ash::Instance, device: vk::PhysicalDevice) -> Self {
        let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut all =
            vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
        // SAFETY: the device's version has each structure of the chain.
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
        }
    }

    /// The first that the adapter cannot do without, if the device lacks one.
    pub(crate) fn missing(&self) -> Option<&'static str> {
        let needs = [
            (self.v12.timeline_semaphore, "the feature timelineSemaphore"),
            (self.v12.buffer_device_address, "the feature bufferDeviceAddress"),
            (self.v12.storage_buffer8_bit_access, "the feature storageBuffer8BitAccess"),
        ];
        needs.into_iter().find(|(has, _)| *has == vk::FALSE).map(|(_, name)| name)
    }

    pub(crate) fn of_shaders(&self, subgroups: vk::SubgroupFeatureFlags) -> Features {
        use vk::SubgroupFeatureFlags as Has;
        let Self { v10, v11, v12 } = self;
        let halves = v12.shader_float16
            & v11.storage_buffer16_bit_access
            & v11.uniform_and_storage_buffer16_bit_access
            & v11.storage_push_constant16;
        let operations = Has::BASIC
            | Has::VOTE
            | Has::ARITHMETIC
            | Has::BALLOT
            | Has::SHUFFLE
            | Has::SHUFFLE_RELATIVE
            | Has::QUAD;
        let subgroups =
            u32::from(subgroups.contains(operations)) & v12.shader_subgroup_extended_types;
        let all = [
            (halves, Features::F16),
            (v10.shader_float64, Features::F64),
            (v10.shader_int64, Features::INT64),
            (subgroups, Features::SUBGROUPS),
        ];
        all.into_iter().filter(|(has, _)| *has == vk::TRUE).map(|(_, feature)| feature).collect()
    }
}
