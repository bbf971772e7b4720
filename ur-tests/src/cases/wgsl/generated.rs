//! Gives every case's shader to compilers for which there is no device to run it: NVIDIA's assembler,
//! Khronos's SPIR-V validator, and drivers that build kernels but execute nothing. The cases themselves run on
//! the reference adapter.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{env, fs, process};

use ur_core::{Context, Device, Error, ErrorKind, Features};
use ur_wgsl::{Shader, Target};

use crate::reference::{Flavour, Reference};
use crate::{Case, Subject, Verdict};

type Check = Arc<dyn Fn(&Shader) + Send + Sync>;

/// The devices whose shaders are checked. Other tests run the same cases on other devices meanwhile.
static WATCHED: Mutex<Vec<(Device, Check)>> = Mutex::new(Vec::new());

fn ptxas() -> PathBuf {
    let home = || PathBuf::from(env::var_os("HOME").unwrap_or_default()).join(".cache/ur-drivers");
    env::var_os("UR_DRIVERS")
        .map_or_else(home, PathBuf::from)
        .join("cuda12/nvidia/cuda_nvcc/bin/ptxas")
}

pub(super) fn check(subject: &Subject, shader: &Shader) {
    let watched = WATCHED.lock().unwrap().clone();
    let checks = watched.iter().filter(|(device, _)| device == subject.device());
    checks.for_each(|(_, check)| check(shader));
}

/// Runs these cases, and has `check` look at each shader. It panics to refuse one.
fn check_every_shader(cases: &[Case], check: impl Fn(&Shader) + Send + Sync + 'static) {
    let (device, count) = (Reference::new(Flavour::Unified).device().unwrap(), Arc::default());
    let counted: Arc<AtomicUsize> = Arc::clone(&count);
    let check = move |shader: &Shader| {
        counted.fetch_add(1, Relaxed);
        check(shader);
    };
    WATCHED.lock().unwrap().push((device.clone(), Arc::new(check)));
    let subject = Subject::new(&device, &[]);
    let failures: Vec<_> = cases
        .iter()
        // A compiler may end the process.
        .inspect(|case| println!("{}", case.name()))
        .map(|case| (case.name(), case.run(&subject)))
        .filter(|(_, verdict)| *verdict != Verdict::Pass)
        .collect();
    assert!(failures.is_empty(), "{failures:#?}");
    assert!(count.load(Relaxed) >= cases.len());
}

/// Panics unless the tools take the shader's code for each target.
pub(crate) fn assemble(shader: &Shader) {
    static FILES: AtomicUsize = AtomicUsize::new(0);
    let name = format!("ur-tests-{}-{}", process::id(), FILES.fetch_add(1, Relaxed));
    let file = env::temp_dir().join(name);
    // Some subgroup operations came with SPIR-V 1.3.
    let has_subgroups = shader.interface().features.contains(Features::SUBGROUPS);
    let kernel_version = if has_subgroups { "spv1.3" } else { "spv1.0" };
    let checks = [
        (Target::Ptx, ptxas(), &["-arch=sm_90", "-O0", "-o", "/dev/null"][..]),
        // Every Vulkan 1.2 device has that layout, and the adapter turns it on.
        (
            Target::VulkanSpirv,
            "spirv-val".into(),
            &["--target-env", "vulkan1.2", "--uniform-buffer-standard-layout"],
        ),
        (Target::KernelSpirv, "spirv-val".into(), &["--target-env", kernel_version]),
    ];
    for (target, tool, arguments) in checks {
        fs::write(&file, shader.emit(target).unwrap()).unwrap();
        let output = Command::new(&tool).args(arguments).arg(&file).output().unwrap();
        let said =
            String::from_utf8_lossy(&output.stderr) + String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success(),
            "{} refuses the {target} in {}: {said}",
            tool.display(),
            file.display()
        );
    }
    fs::remove_file(file).unwrap();
}

pub(crate) fn has_tools() -> bool {
    let missing = || Error::new(ErrorKind::DeviceNotFound, "ptxas is not installed");
    crate::if_installed(ptxas().is_file().then_some(true).ok_or_else(missing)).unwrap()
}

#[test]
fn the_code_of_every_case_passes_ptxas_and_spirv_val() {
    if !has_tools() {
        return;
    }
    check_every_shader(&super::cases(), assemble);
}

#[test]
#[ignore = "`scripts/test-systems` runs it, on each driver that builds kernels but executes nothing"]
fn every_case_builds_on_the_default_device() {
    let context = Context::new([&unified_runtime::default_device().unwrap()]).unwrap();
    // The script names the case that a quirk of the driver makes the adapter refuse.
    let name = env::var("UR_TEST_REFUSED").unwrap_or_default();
    let (refused, cases): (Vec<_>, Vec<_>) =
        super::cases().into_iter().partition(|case| case.name() == name);
    assert_eq!(refused.is_empty(), name.is_empty(), "there is no case {name}");
    let refusing = context.clone();
    check_every_shader(&refused, move |shader| {
        assert_eq!(shader.build(&refusing).unwrap_err().kind(), ErrorKind::Unsupported);
    });
    check_every_shader(&cases, move |shader| {
        let (needs, has) = (shader.interface(), context.device().info());
        let fits = has.features.contains(needs.features)
            && needs.workgroup_bytes <= has.limits.local_bytes
            && needs.workgroup_size.iter().product::<u32>() <= has.limits.group_items;
        if fits {
            shader.build(&context).unwrap();
        }
    });
}
