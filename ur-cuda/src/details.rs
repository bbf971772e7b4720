//! The rest of a GPU's description.

use cudarc::driver::sys::{CUdevice, CUdevice_attribute as Attribute};
use ur_core::adapter::{Atomics, Details, Floats};
use ur_core::{DeviceInfo, Result};

use crate::driver::call;

const NVIDIA: u32 = 0x10de;

/// The numbers that no query gives are those of NVIDIA's programming guide.
pub(crate) fn describe(device: CUdevice, info: &DeviceInfo, architecture: u32) -> Result<Details> {
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value as u32)
    };
    let mut it = Details::new(info);
    it.set_vendor_id(NVIDIA);
    (it.platform.name, it.platform.vendor) = ("NVIDIA CUDA".into(), it.vendor.clone());
    (it.platform.version, it.il_version) = (info.driver.clone(), "PTX".into());
    it.native = Some(device as u64);
    it.version = format!("{}.{}", architecture / 10, architecture % 10);
    it.clock_mhz = attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000;
    it.cache_bytes = attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into();
    it.corrects_errors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? != 0;
    it.has_process_addresses = attribute(Attribute::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)? != 0;
    it.constant_bytes = attribute(Attribute::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?.into();
    it.subgroup_sizes = vec![attribute(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?];
    (it.cache_line_bytes, it.parameter_bytes, it.print_bytes) = (128, 4096, 1 << 20);
    it.constant_arguments = (it.parameter_bytes / 8) as u32;
    it.add_atomics(match architecture {
        70.. => Atomics::all(),
        60.. => Atomics::DEVICE | Atomics::SYSTEM,
        _ => Atomics::DEVICE,
    });
    it.has_wide_atomics = true;
    let half = Floats::BASIC | Floats::SUBNORMALS | Floats::FUSED_MULTIPLY_ADD;
    it.set_floats([
        if architecture >= 53 { half } else { Floats::empty() },
        Floats::FULL,
        Floats::FULL,
    ]);
    Ok(it)
}
