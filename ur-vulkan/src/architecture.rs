//! What the WGSL compiler is told of a device: its optional instructions and its driver's quirks.
//!
//! `device` calls this once. Every instruction that it reports belongs to a feature in
//! `EnabledFeatures`, so the logical device is created with it.

use ash::vk;
use ur_core::{Architecture, Instructions, MatrixScalar, MatrixShape, Quirks, Result};
use ur_system::machine;

use crate::driver::Instance;
use crate::error::Check;
use crate::features::EnabledFeatures;

const QUALCOMM_VENDOR_ID: u32 = 0x5143;

pub(crate) fn describe(
    basic: &vk::PhysicalDeviceProperties,
    v12: &vk::PhysicalDeviceVulkan12Properties<'_>,
    features: &EnabledFeatures,
    mut matrix_shapes: Vec<MatrixShape>,
) -> Architecture {
    let mut instructions = features.instructions();
    for (has, flag) in [
        (v12.shader_signed_zero_inf_nan_preserve_float16, Instructions::PRESERVE_F16),
        (v12.shader_signed_zero_inf_nan_preserve_float32, Instructions::PRESERVE_F32),
        (v12.shader_signed_zero_inf_nan_preserve_float64, Instructions::PRESERVE_F64),
    ] {
        instructions.set(flag, has == vk::TRUE);
    }
    let driver = v12.driver_info_as_c_str().unwrap_or_default().to_string_lossy();
    let is_lavapipe = v12.driver_id == vk::DriverId::MESA_LLVMPIPE;
    let is_before = |version| mesa_version(&driver).is_none_or(|own| own < version);
    let is_old_lavapipe = is_lavapipe && is_before((26, 0));
    // Vulkan lets a driver round twice in `Fma`, and has no query for it. Lavapipe 22.3 and 26.1 do
    // so, and 26.2 does not. Adreno's hardware has no fused instruction.
    let fuses = match basic.device_type {
        _ if is_lavapipe => !is_before((26, 2)) && machine::has_fma(),
        vk::PhysicalDeviceType::CPU => false,
        _ => basic.vendor_id != QUALCOMM_VENDOR_ID,
    };
    instructions.set(Instructions::FMA, fuses);
    if !instructions.contains(Instructions::F16) {
        matrix_shapes.retain(|shape| ![shape.factors, shape.sum].contains(&MatrixScalar::F16));
    }
    let mut architecture = Architecture::default();
    architecture.instructions = instructions;
    architecture.matrix_shapes = matrix_shapes;
    architecture.push_constant_bytes = basic.limits.max_push_constants_size;
    architecture.has_indirect_launch = true;
    // Quirk `short loops`: lavapipe 22.3 ends an item's loops after 65,535 iterations in all, and 26.2
    // does not. Shown by `wgsl/a_long_loop_gives_its_result_or_fails`.
    architecture.quirks.set(Quirks::SHORT_LOOPS, is_old_lavapipe);
    // Quirk `folded zeros`: lavapipe 22.3, and not 26.2. Shown by `wgsl/float_signs_and_nan`.
    architecture.quirks.set(Quirks::FOLDED_ZEROS, is_old_lavapipe);
    // Quirk `double rounding`: lavapipe 22.3 and 26.2. Shown by `wgsl/arithmetic_of_f64`.
    architecture.quirks.set(Quirks::DOUBLE_ROUNDING, is_lavapipe);
    // Quirk `shallow nesting`: the same. Shown by `wgsl/deep_nesting_gives_its_result_or_is_refused`.
    architecture.quirks.set(Quirks::SHALLOW_NESTING, is_lavapipe);
    // Quirk `uneven barriers`: lavapipe 26.2. Shown by `wgsl/one_subgroup_passes_barriers_alone`.
    architecture.quirks.set(Quirks::UNEVEN_BARRIERS, is_lavapipe);
    // Quirk `partial reductions`: NVIDIA's driver 580 on an H100 can put the wrong predicate on the instruction
    // `REDUX`. Shown by `algorithms/scan_sums_at_every_length`.
    let is_nvidia = v12.driver_id == vk::DriverId::NVIDIA_PROPRIETARY;
    architecture.quirks.set(Quirks::PARTIAL_REDUCTIONS, is_nvidia);
    // Quirk `private arrays`: Turnip 26.1. Shown by `wgsl/random_programs_from_seed_4`.
    architecture.quirks.set(Quirks::PRIVATE_ARRAYS, v12.driver_id == vk::DriverId::MESA_TURNIP);
    architecture
}

/// Reads a text such as `Mesa 22.3.6 (LLVM 15.0.6)`. Older lavapipes give 1 as their `driverVersion`.
fn mesa_version(driver_info: &str) -> Option<(u32, u32)> {
    let mut numbers = driver_info.strip_prefix("Mesa ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// The products of floats that a subgroup computes.
///
/// # Safety
///
/// The device is this instance's, and has `VK_KHR_cooperative_matrix`.
pub(crate) unsafe fn matrix_shapes(
    instance: &Instance,
    device: vk::PhysicalDevice,
) -> Result<Vec<MatrixShape>> {
    let extension = ash::khr::cooperative_matrix::Instance::new(&instance.entry, &instance.native);
    // SAFETY: the caller guarantees that the device has the extension.
    let products = unsafe { extension.get_physical_device_cooperative_matrix_properties(device) };
    let scalar = |component| match component {
        vk::ComponentTypeKHR::FLOAT16 => Some(MatrixScalar::F16),
        vk::ComponentTypeKHR::FLOAT32 => Some(MatrixScalar::F32),
        _ => None,
    };
    let products = products.check("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR")?;
    let shapes = products.iter().filter_map(|product| {
        let is_plain = product.scope == vk::ScopeKHR::SUBGROUP
            && product.saturating_accumulation == vk::FALSE
            && (product.a_type, product.c_type) == (product.b_type, product.result_type);
        let size = is_plain.then_some([product.m_size, product.n_size, product.k_size])?;
        Some(MatrixShape::new(size, scalar(product.a_type)?, scalar(product.c_type)?))
    });
    Ok(shapes.collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn mesa_s_version_is_read_from_the_driver_s_text() {
        let texts = ["Mesa 22.3.6 (LLVM 15.0.6)", "Mesa 26.2.3-devel", "580.65.06", ""];
        assert_eq!(texts.map(super::mesa_version), [Some((22, 3)), Some((26, 2)), None, None]);
    }
}
