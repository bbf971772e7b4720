//! The rest of a device's description.

use level_zero_sys as ze;
use ur_core::adapter::{Atomics, Details, Floats};
use ur_core::{DeviceInfo, Result};

use crate::driver::{Handles, call};

/// `tick` is the step of the device's clock, in nanoseconds.
pub(crate) fn describe(handles: Handles, info: &DeviceInfo, tick: f64) -> Result<Details> {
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
    let mut it = Details::new(info);
    // A driver for a CPU may leave these to what the host knows.
    if general.vendorId != 0 {
        it.set_vendor_id(general.vendorId);
        (it.device_id, it.uuid) = (Some(general.deviceId), Some(general.uuid));
        it.clock_mhz = general.coreClockRate;
    }
    (it.native, it.platform.native) = (Some(handles.device as u64), handles.driver as u64);
    (it.platform.name, it.platform.vendor) = ("Level Zero".into(), it.vendor.clone());
    (it.platform.version, it.version) = (dotted(version), dotted(version));
    it.il_version = format!("SPIR-V_{}", dotted(module.spirvVersionSupported));
    it.timer_step = (tick.ceil() as u64).max(1);
    it.corrects_errors = general.flags & ze::ZE_DEVICE_PROPERTY_FLAG_ECC != 0;
    it.has_process_addresses = true;
    // Any buffer can be a constant one.
    (it.constant_bytes, it.constant_arguments) =
        (info.limits.buffer_bytes, module.maxArgumentsSize / 8);
    (it.parameter_bytes, it.print_bytes) =
        (module.maxArgumentsSize.into(), module.printfBufferSize.into());
    // `Floats` has Level Zero's bits, but for the last two, which it has the other way round.
    let floats = |bits: u32| {
        Floats::from_bits_truncate(bits & 0x3f | (bits & 0x40) << 1 | (bits & 0x80) >> 1)
    };
    it.set_floats([module.fp16flags, module.fp32flags, module.fp64flags].map(floats));
    it.add_atomics(Atomics::all());
    it.has_wide_atomics = module.flags & ze::ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS != 0;
    it.subgroup_sizes =
        compute.subGroupSizes.into_iter().take(compute.numSubGroupSizes as usize).collect();
    Ok(it)
}
