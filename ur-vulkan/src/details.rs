//! The detailed description of a device, which the core asks for only when a user does.
//!
//! It queries the physical device alone, and creates no logical one.

use ash::vk::{self, Handle};
use ur_core::adapter::{Atomics, Details, Floats};

use crate::device::PhysicalDevice;

/// All devices have one platform: the instance, behind which the loader hides their drivers.
pub(crate) fn describe(physical: &PhysicalDevice) -> Details {
    let PhysicalDevice { instance, handle, info, limits, .. } = physical;
    let (mut v11, mut v12) = (
        vk::PhysicalDeviceVulkan11Properties::default(),
        vk::PhysicalDeviceVulkan12Features::default(),
    );
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut v11);
    let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut v12);
    // SAFETY: the handle is the instance's, and the device's version has each structure of the chains.
    unsafe {
        instance.native.get_physical_device_properties2(*handle, &mut properties);
        instance.native.get_physical_device_features2(*handle, &mut features);
    }
    let (basic, has_doubles) = (properties.properties, features.features.shader_float64);
    let mut details = Details::new(info);
    details.set_vendor_id(basic.vendor_id);
    (details.device_id, details.uuid) = (Some(basic.device_id), Some(v11.device_uuid));
    (details.native, details.platform.native) =
        (Some(handle.as_raw()), instance.native.handle().as_raw());
    (details.platform.name, details.platform.vendor) =
        ("Vulkan".into(), "The Khronos Group".into());
    (details.platform.version, details.il_version) = ("1.2".into(), "SPIR-V_1.5".into());
    let version = basic.api_version;
    details.version =
        format!("{}.{}", vk::api_version_major(version), vk::api_version_minor(version));
    details.timer_step = (limits.timestamp_period.ceil() as u64).max(1);
    details.constant_bytes = limits.max_uniform_buffer_range.into();
    details.constant_arguments = limits.max_per_stage_descriptor_uniform_buffers;
    details.parameter_bytes = limits.max_push_constants_size.into();
    let floats = |has| if has == vk::TRUE { Floats::BASIC } else { Floats::empty() };
    details.set_floats([v12.shader_float16, vk::TRUE, has_doubles].map(floats));
    details.add_atomics(Atomics::ACQUIRE_RELEASE | Atomics::DEVICE);
    details.has_wide_atomics = v12.shader_buffer_int64_atomics == vk::TRUE;
    details.subgroup_sizes = vec![v11.subgroup_size];
    details
}
