//! Kernels on cards that lack a feature or have a low limit, and what their pipelines demand.
//!
//! Each test sets up the card before it opens the device.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk::PipelineShaderStageCreateFlags as StageFlags;
use libtest_mimic::Trial;
use rspirv::spirv::{Capability, Op};
use ur_core::{ErrorKind, Queue, Result, Source};
use ur_wgsl::{Bind, Kernel, Module};

use crate::{card, queue};

pub(crate) fn trials() -> Vec<Trial> {
    ur_tests::alone![
        only_native_shaders_need_the_features_for_16_bit_constants,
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

fn only_native_shaders_need_the_features_for_16_bit_constants() -> Result<()> {
    card::LACKS_16_BIT_CONSTANTS.store(true, Relaxed);
    let queue = queue()?;
    let declarations = "enable f16; var<immediate> a: vec2h;
        @group(0) @binding(1) var<uniform> b: vec2h;";
    let kernel = build(&queue, declarations, "f16", 1, "out[1] = a.x * b.y;")?;
    let [out, b] = [queue.context().buffer::<u8>(4)?, queue.context().buffer(4)?];
    // As f16, 0x4000 is 2, 0x3e00 is 1.5 and 0x4200 is 3.
    queue.write(&b, &[0, 0, 0x00, 0x40])?;
    let a = Bind::immediate_bytes(&[0x00, 0x3e, 0, 0]);
    kernel.launch(&queue, [1], &[Bind::name("out", &out), Bind::name("b", &b), a])?;
    assert_eq!(queue.read_vec(&out)?, [0, 0, 0x00, 0x42]);

    let (header, rest) = include_bytes!("../../../ur-tests/src/kernels/add.spv").split_at(20);
    for capability in
        [Capability::UniformAndStorageBuffer16BitAccess, Capability::StoragePushConstant16]
    {
        let declaration = [2 << 16 | Op::Capability as u32, capability as u32];
        let code = [header, declaration.map(u32::to_ne_bytes).as_flattened(), rest].concat();
        // SAFETY: it is valid but for the capability, which the adapter checks.
        let error = queue.context().program(&[unsafe { Source::vulkan_spirv(&code) }]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
        assert!(error.message().ends_with(&format!("{capability:?}")), "{error}");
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
