//! Checks the generator and its model against another compiler. naga turns each program into SPIR-V, which runs
//! on Vulkan as a native kernel, so no part of this project's compiler takes part.

use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use unified_runtime::Selector;
use ur_core::{Arg, Context, Device, Features, Grid, Source};

use super::program::{GROUPS, Program};
use super::types::Scalar;
use super::{Language, count, language};
use crate::case::Checked;
use crate::expect::During;

fn spirv(source: &str) -> Vec<u32> {
    let module = naga::front::wgsl::parse_str(source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
    let info = info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    let policy = BoundsCheckPolicy::ReadZeroSkipWrite;
    let options = spv::Options {
        lang_version: (1, 3),
        bounds_check_policies: BoundsCheckPolicies {
            index: policy,
            buffer: policy,
            ..BoundsCheckPolicies::default()
        },
        fake_missing_bindings: true,
        force_loop_bounding: false,
        use_storage_input_output_16: false,
        ..spv::Options::default()
    };
    spv::write_vec(&module, &info, &options, None).unwrap()
}

fn check(device: &Device, program: &Program) -> Checked {
    let (context, words) = (Context::new([device])?, spirv(&program.source));
    // SAFETY: naga has validated the module, and the device has the features that it needs.
    let source = unsafe { Source::vulkan_spirv(bytemuck::cast_slice(&words)) };
    let (queue, kernel) = (context.queue()?, context.program(&[source])?.kernel("main")?);
    let buffers = program.bindings.iter().map(|bytes| super::super::filled(&queue, bytes));
    let buffers = buffers.collect::<Checked<Vec<_>>>()?;
    let mut arguments: Vec<_> = buffers.iter().map(Arg::read_write).collect();
    // A native kernel takes its push constants without the padding at their end.
    let (offset, last) = *program.immediate_type.layout().1.last().unwrap();
    arguments.push(Arg::bytes(&program.immediates[..offset + last.bytes()]));
    // SAFETY: the arguments are the program's bindings and immediate data, and naga checks every index.
    unsafe { queue.launch(&kernel, Grid::new([GROUPS, 1, 1], program.size), &arguments)? };
    program
        .check(&buffers.iter().map(|buffer| queue.read_vec(buffer)).collect::<Result<Vec<_>, _>>()?)
}

#[test]
#[ignore = "Debian's lavapipe takes minutes over naga's code, so scripts/test runs this on Mesa 26"]
fn the_model_agrees_with_the_code_that_naga_generates() {
    let vulkan = "vulkan".parse().and_then(|vulkan: Selector| vulkan.devices());
    let Some(devices) = crate::if_installed(vulkan.map(Some)).unwrap() else { return };
    let faults = (0..count()).filter_map(|seed| {
        // naga has no subgroups in a workgroup of several rows, widens an `i32` to a `u64` with no sign, and
        // cannot check the index of an atomic. Its atomics of `f32` need an extension.
        let features = devices[0].info().features - Features::INT64 - Features::SUBGROUPS;
        let language = Language {
            atomics: [Scalar::U32, Scalar::I32],
            extensions: false,
            indexed_atomics: false,
            ..language(seed, features)
        };
        let program = Program::new(seed, &language, &Default::default());
        check(&devices[0], &program).during(format!("seed {seed}")).err()
    });
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "{faults:#?}");
}
