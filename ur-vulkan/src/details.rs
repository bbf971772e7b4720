//! The rest of a device's description.

use ash::vk::{self, Handle};
use ur_core::adapter::{Atomics, Details, Floats};

use crate::device::Hardware;

/// All devices have one platform: the instance, behind which the loader hides their drivers.
pub(crate) fn describe(hardware: &Hardware) -> Details {
    let Hardware { instance, handle, info, limits, .. } = hardware;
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
    let mut it = Details::new(info);
    it.set_vendor_id(basic.vendor_id);
    (it.device_id, it.uuid) = (Some(basic.device_id), Some(v11.device_uuid));
    (it.native, it.platform.native) = (Some(handle.as_raw()), instance.native.handle().as_raw());
    (it.platform.name, it.platform.vendor) = ("Vulkan".into(), "The Khronos Group".into());
    (it.platform.version, it.il_version) = ("1.2".into(), "SPIR-V_1.5".into());
    let version = basic.api_version;
    it.version = format!("{}.{}", vk::api_version_major(version), vk::api_version_minor(version));
    it.timer_step = (limits.timestamp_period.ceil() as u64).max(1);
    it.constant_bytes = limits.max_uniform_buffer_range.into();
    it.constant_arguments = limits.max_per_stage_descriptor_uniform_buffers;
    it.parameter_bytes = limits.max_push_constants_size.into();
    let floats = |has| if has == vk::TRUE { Floats::BASIC } else { Floats::empty() };
    it.set_floats([v12.shader_float16, vk::TRUE, has_doubles].map(floats));
    it.add_atomics(Atomics::ACQUIRE_RELEASE | Atomics::DEVICE);
    it.has_wide_atomics = v12.shader_buffer_int64_atomics == vk::TRUE;
    it.subgroup_sizes = vec![v11.subgroup_size];
    it
}
