//! The parts of a device's description that only C clients ask for. `Device::details` calls this once,
//! and details creates no context.

use opencl3::device::{CL_LOCAL, Device};
use opencl3::error_codes::ClError;
use opencl3::platform::Platform;
use ur_core::adapter::{Atomics, Details, Floats};
use ur_core::{DeviceInfo, Features};

/// Queries that came after OpenCL 1.2, or with an extension, may fail.
pub(crate) fn describe(device: Device, info: &DeviceInfo) -> Result<Details, ClError> {
    let (mut details, platform) = (Details::new(info), Platform::new(device.platform()?));
    details.platform.native = platform.id() as u64;
    (details.platform.name, details.platform.vendor) = (platform.name()?, platform.vendor()?);
    (details.platform.version, details.platform.extensions) =
        (platform.version()?, platform.extensions()?);
    (details.native, details.uuid) = (Some(device.id() as u64), device.uuid_khr().ok());
    (details.vendor, details.vendor_id) = (device.vendor()?, device.vendor_id()?);
    details.version = device.version()?;
    (details.driver_version, details.extensions) = (device.driver_version()?, device.extensions()?);
    details.il_version = device.il_version().unwrap_or_default();
    details.clock_mhz = device.max_clock_frequency()?;
    details.timer_step = (device.profiling_timer_resolution()? as u64).max(1);
    details.cache_bytes = device.global_mem_cache_size()?;
    details.cache_line_bytes = device.global_mem_cacheline_size()?;
    details.corrects_errors = device.error_correction_support()?;
    details.has_own_local_memory = device.local_mem_type()? == CL_LOCAL;
    details.has_process_addresses = true;
    details.constant_bytes = device.max_constant_buffer_size()?;
    details.constant_arguments = device.max_constant_args()?;
    details.parameter_bytes = device.max_parameter_size()? as u64;
    details.print_bytes = device.printf_buffer_size()? as u64;
    if info.features.contains(Features::DEVICE_ENQUEUE) {
        details.device_queue_bytes = device.queue_on_device_max_size()? as u32;
    }
    // `Floats` has OpenCL's bits.
    details.floats =
        [device.half_fp_config(), device.single_fp_config(), device.double_fp_config()]
            .map(|bits| Floats::from_bits_truncate(bits.unwrap_or(0) as u32));
    // `Atomics` has OpenCL's bits too.
    details.atomics |=
        Atomics::from_bits_truncate(device.atomic_memory_capabilities().unwrap_or(0) as u32);
    details.fences |=
        Atomics::from_bits_truncate(device.atomic_fence_capabilities().unwrap_or(0) as u32);
    details.has_wide_atomics = info.features.contains(Features::INT64_ATOMICS);
    details.native_lanes = [
        device.native_vector_width_char()?,
        device.native_vector_width_short()?,
        device.native_vector_width_int()?,
        device.native_vector_width_long()?,
        device.native_vector_width_float()?,
        device.native_vector_width_double()?,
        device.native_vector_width_half()?,
    ];
    details.preferred_lanes = [
        device.max_preferred_vector_width_char()?,
        device.max_preferred_vector_width_short()?,
        device.max_preferred_vector_width_int()?,
        device.max_preferred_vector_width_long()?,
        device.max_preferred_vector_width_float()?,
        device.max_preferred_vector_width_double()?,
        device.preferred_vector_width_half()?,
    ];
    let sizes = device.get_data(cl3::ext::CL_DEVICE_SUB_GROUP_SIZES_INTEL).unwrap_or_default();
    let sizes = sizes.as_chunks().0.iter().map(|&size| usize::from_ne_bytes(size) as u32);
    details.subgroup_sizes = sizes.chain(device.wrap_size_nv()).collect();
    Ok(details)
}
