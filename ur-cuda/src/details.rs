//! The parts of a GPU's description that only C clients ask for. `Device::details` calls this once,
//! and details creates no context.

use ur_core::adapter::{Atomics, Details, Floats};
use ur_core::{DeviceInfo, Result};
use ur_cuda_sys::{self as sys, CUdevice};

use crate::device::attribute_of;

const NVIDIA_VENDOR_ID: u32 = 0x10de;

/// The numbers that no query gives are those of NVIDIA's programming guide.
pub(crate) fn describe(device: CUdevice, info: &DeviceInfo, architecture: u32) -> Result<Details> {
    let attribute = |attribute| attribute_of(device, attribute);
    let mut details = Details::new(info);
    details.set_vendor_id(NVIDIA_VENDOR_ID);
    (details.platform.name, details.platform.vendor) =
        ("NVIDIA CUDA".into(), details.vendor.clone());
    (details.platform.version, details.il_version) = (info.driver.clone(), "PTX".into());
    details.native = Some(device as u64);
    details.version = format!("{}.{}", architecture / 10, architecture % 10);
    details.clock_mhz = attribute(sys::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000;
    details.cache_bytes = attribute(sys::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into();
    details.corrects_errors = attribute(sys::CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? != 0;
    details.has_process_addresses = attribute(sys::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)? != 0;
    details.constant_bytes = attribute(sys::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?.into();
    details.subgroup_sizes = vec![attribute(sys::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?];
    (details.cache_line_bytes, details.parameter_bytes, details.print_bytes) = (128, 4096, 1 << 20);
    details.constant_arguments = (details.parameter_bytes / 8) as u32;
    details.add_atomics(match architecture {
        70.. => Atomics::all(),
        60.. => Atomics::DEVICE | Atomics::SYSTEM,
        _ => Atomics::DEVICE,
    });
    details.has_wide_atomics = true;
    let half = Floats::BASIC | Floats::SUBNORMALS | Floats::FUSED_MULTIPLY_ADD;
    details.set_floats([
        if architecture >= 53 { half } else { Floats::empty() },
        Floats::FULL,
        Floats::FULL,
    ]);
    Ok(details)
}
