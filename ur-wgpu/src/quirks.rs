//! Changes to a shader that make up for faults of wgpu's compiler and of drivers.

use naga::{Barrier, Function, Module, Statement, TypeInner};
use ur_core::{Error, ErrorKind, Result};

const NVIDIA_VENDOR_ID: u32 = 0x10de;
/// The private memory of an item from which NVIDIA's Vulkan driver 580 refuses a kernel.
const NVIDIA_PRIVATE_BYTES: u64 = 16 << 10;

/// Whether this is Mesa's driver for CPUs, which for Vulkan is called lavapipe.
pub(crate) fn is_llvmpipe(adapter: &wgpu::AdapterInfo) -> bool {
    adapter.name.starts_with("llvmpipe")
}

/// Whether this is NVIDIA's own driver.
pub(crate) fn is_nvidia(adapter: &wgpu::AdapterInfo) -> bool {
    adapter.vendor == NVIDIA_VENDOR_ID && !adapter.driver_info.contains("Mesa ")
}

/// Refuses what NVIDIA's Vulkan driver would.
///
/// Quirk `fatal refusal`: that driver gives no cause, and wgpu 31 then takes the device for lost. Shown by
/// `wgsl/the_most_private_memory`.
pub(crate) fn check_nvidia_private_memory(bytes: u64) -> Result<()> {
    if bytes < NVIDIA_PRIVATE_BYTES {
        return Ok(());
    }
    let message = format!(
        "an item has {bytes} bytes of private memory, but the driver takes under {NVIDIA_PRIVATE_BYTES}"
    );
    Err(Error::new(ErrorKind::OutOfResources, message))
}

/// Mends each `subgroupBarrier` of a module for Vulkan.
///
/// Quirk `empty subgroup barrier`: the SPIR-V that wgpu 31 makes of it orders neither workgroup memory nor
/// storage. With their flags it still waits for only the subgroup. Beside matrices, storage's flag would be invalid.
///
/// Quirk `uneven barriers`: lavapipe 26.2 abandons a subgroup that passes more of them than another. Its lanes
/// run in step, so they need not wait. Shown by `wgsl/cooperative_8x8_f16_with_f32_sums`.
pub(crate) fn mend_subgroup_barriers(module: &mut Module, is_lavapipe: bool) {
    let is_matrix = |ty: &naga::Type| matches!(ty.inner, TypeInner::CooperativeMatrix { .. });
    let mut mended = Barrier::SUB_GROUP | Barrier::WORK_GROUP;
    mended.set(Barrier::STORAGE, !module.types.iter().any(|(_, ty)| is_matrix(ty)));
    for function in functions(module) {
        for_each_statement(function, |statement| {
            if let Statement::ControlBarrier(flags) = statement
                && flags.contains(Barrier::SUB_GROUP)
            {
                *statement = match is_lavapipe {
                    true => Statement::MemoryBarrier(mended),
                    false => Statement::ControlBarrier(mended),
                };
            }
        });
    }
}

fn functions(module: &mut Module) -> impl Iterator<Item = &mut Function> {
    let functions = module.functions.iter_mut().map(|(_, function)| function);
    functions.chain(module.entry_points.iter_mut().map(|entry_point| &mut entry_point.function))
}

fn for_each_statement(function: &mut Function, mut visit: impl FnMut(&mut Statement)) {
    let mut blocks = vec![&mut function.body];
    while let Some(block) = blocks.pop() {
        for statement in block.iter_mut() {
            visit(statement);
            match statement {
                Statement::Block(body) => blocks.push(body),
                Statement::If { accept, reject, .. } => blocks.extend([accept, reject]),
                Statement::Loop { body, continuing, .. } => blocks.extend([body, continuing]),
                Statement::Switch { cases, .. } => {
                    blocks.extend(cases.iter_mut().map(|case| &mut case.body));
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use naga::{Barrier, Statement};

    #[test]
    fn a_nested_subgroup_barrier_orders_both_memories() {
        let text = "@compute @workgroup_size(8) fn main() { loop { subgroupBarrier(); break; } }";
        let mut module = naga::front::wgsl::parse_str(text).unwrap();
        super::mend_subgroup_barriers(&mut module, false);
        let Statement::Loop { body, .. } = &module.entry_points[0].function.body[0] else {
            panic!("the kernel starts with a loop")
        };
        let all = Barrier::SUB_GROUP | Barrier::WORK_GROUP | Barrier::STORAGE;
        assert!(matches!(body[0], Statement::ControlBarrier(flags) if flags == all));
    }
}
