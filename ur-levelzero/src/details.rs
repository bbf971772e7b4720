//! The detailed description of a device, which the core asks for only when a user does.
//!
//! It only queries the driver, and creates no context.

use level_zero_sys as ze;
use ur_core::adapter::{Atomics, Details, Floats};
use ur_core::{DeviceInfo, Result};

use crate::device::Clock;
use crate::driver::{Handles, call};

pub(crate) fn describe(handles: Handles, info: &DeviceInfo, clock: Clock) -> Result<Details> {
    let (mut general, mut version) = (ze::ze_device_properties_t::default(), 0);
    let mut compute = ze::ze_device_compute_properties_t::default();
    let mut module = ze::ze_device_module_properties_t::default();
    // SAFETY: the handles are the loader's, and the pointers are to locals.
    unsafe {
        call!(zeDriverGetApiVersion(handles.driver, &mut version))?;
        call!(zeDeviceGetProperties(handles.device, &mut general))?;
        call!(zeDeviceGetComputeProperties(handles.device, &mut compute))?;
        call!(zeDeviceGetModuleProperties(handles.device, &mut module))?;
    }
    let dotted = |version: u32| format!("{}.{}", version >> 16, version & 0xffff);
    let mut details = Details::new(info);
    // A driver for a CPU may leave these to what the host knows.
    if general.vendorId != 0 {
        details.set_vendor_id(general.vendorId);
        (details.device_id, details.uuid) = (Some(general.deviceId), Some(general.uuid));
        details.clock_mhz = general.coreClockRate;
    }
    (details.native, details.platform.native) =
        (Some(handles.device as u64), handles.driver as u64);
    (details.platform.name, details.platform.vendor) =
        ("Level Zero".into(), details.vendor.clone());
    (details.platform.version, details.version) = (dotted(version), dotted(version));
    details.il_version = format!("SPIR-V_{}", dotted(module.spirvVersionSupported));
    details.timer_step = (clock.nanoseconds_per_tick.ceil() as u64).max(1);
    details.corrects_errors = general.flags & ze::ZE_DEVICE_PROPERTY_FLAG_ECC != 0;
    details.has_process_addresses = true;
    // Any buffer can be a constant one.
    (details.constant_bytes, details.constant_arguments) =
        (info.limits.buffer_bytes, module.maxArgumentsSize / 8);
    (details.parameter_bytes, details.print_bytes) =
        (module.maxArgumentsSize.into(), module.printfBufferSize.into());
    // `Floats` has Level Zero's bits, but for the last two, which are swapped.
    let floats = |bits: u32| {
        Floats::from_bits_truncate(bits & 0x3f | (bits & 0x40) << 1 | (bits & 0x80) >> 1)
    };
    details.set_floats([module.fp16flags, module.fp32flags, module.fp64flags].map(floats));
    details.add_atomics(Atomics::all());
    details.has_wide_atomics = module.flags & ze::ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS != 0;
    details.subgroup_sizes =
        compute.subGroupSizes.into_iter().take(compute.numSubGroupSizes as usize).collect();
    Ok(details)
}
