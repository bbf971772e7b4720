//! Kernels on cards that lack a feature or have a low limit, and what their pipelines demand.
//!
//! Each test sets up the card before it opens the device.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk::PipelineShaderStageCreateFlags as StageFlags;
use libtest_mimic::Trial;
use ur_core::{ErrorKind, Queue, Result};
use ur_wgsl::{Bind, Kernel, Module};

use crate::{card, queue};

pub(crate) fn trials() -> Vec<Trial> {
    ur_tests::alone![
        only_kernels_with_16_bit_constants_need_the_features_for_those,
        a_kernel_with_more_buffers_than_a_stage_takes_is_refused,
        a_kernel_with_subgroups_is_pinned_to_the_reported_size_and_to_full_ones,
    ]
}

/// Builds a kernel with these declarations, and a buffer `out` of this element type.
fn build(
    queue: &Queue,
    declarations: &str,
    element: &str,
    size: u32,
    body: &str,
) -> Result<Kernel> {
    let source = format!(
        "{declarations}
        @group(0) @binding(0) var<storage, read_write> out: array<{element}>;
        @compute @workgroup_size({size}) fn main() {{ {body} }}"
    );
    Module::new(&source)?.kernel(queue.context(), "main")
}

fn only_kernels_with_16_bit_constants_need_the_features_for_those() -> Result<()> {
    card::LACKS_16_BIT_CONSTANTS.store(true, Relaxed);
    let queue = queue()?;
    let declarations = "enable f16; var<immediate> value: f32;";
    let kernel = build(&queue, declarations, "f16", 1, "out[1] = f16(value) * 2h;")?;
    let out = queue.context().buffer::<u8>(4)?;
    kernel.launch(&queue, [1], &[Bind::name("out", &out), Bind::immediates(&1.5_f32)])?;
    assert_eq!(queue.read_vec(&out)?, [0, 0, 0x00, 0x42], "the second f16 should be 3");

    for (variable, feature) in [
        ("@group(0) @binding(1) var<uniform>", "uniformAndStorageBuffer16BitAccess"),
        ("var<immediate>", "storagePushConstant16"),
    ] {
        let declarations = format!("enable f16; {variable} value: vec2h;");
        let error = build(&queue, &declarations, "f16", 1, "out[0] = value.x;").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
        assert!(error.message().ends_with(feature), "{error}");
    }
    Ok(())
}

fn a_kernel_with_more_buffers_than_a_stage_takes_is_refused() -> Result<()> {
    card::MOST_RESOURCES.store(2, Relaxed);
    let queue = queue()?;
    let declarations = "@group(0) @binding(1) var<uniform> a: u32;
        @group(0) @binding(2) var<storage> b: u32;";
    build(&queue, declarations, "u32", 1, "out[0] = a;")?;
    let error = build(&queue, declarations, "u32", 1, "out[0] = a + b;").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.message().ends_with("has 3 buffers, but the device takes 2"), "{error}");
    Ok(())
}

fn a_kernel_with_subgroups_is_pinned_to_the_reported_size_and_to_full_ones() -> Result<()> {
    let queue = queue()?;
    let demands = |declarations, size, body| {
        build(&queue, declarations, "u32", size, body).map(|_| card::calls().subgroup_demands)
    };
    let size = card::subgroup_size(queue.device().native()?);
    let (enable, sum) = ("enable subgroups;", "out[0] = subgroupAdd(1u);");
    assert_eq!(demands(enable, 2 * size, sum)?, (Some(size), StageFlags::REQUIRE_FULL_SUBGROUPS));
    assert_eq!(demands(enable, size + 1, sum)?, (Some(size), StageFlags::empty()));
    assert_eq!(demands("", 2 * size, "out[0] = 1u;")?, (None, StageFlags::empty()));
    Ok(())
}
