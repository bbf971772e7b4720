//! The real adapters over real drivers, with each call of each operation made to fail in turn.
//!
//! `layer` stands between the two, for the functions in `apis`. `checks` says what must hold around
//! the `operations`, and `opencl` has checks for that API alone. There is one layer, so the tests run one at a time.

mod apis;
mod checks;
mod layer;
mod opencl;
mod operations;

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};
use ur_core::adapter::Adapter;
use ur_core::{Context, Device, DeviceKind, Features, Queue, Result};
use ur_cuda::Cuda;
use ur_levelzero::LevelZero;
use ur_opencl::OpenCl;
use ur_vulkan::Vulkan;

use checks::Target;
use layer::Fault;
use operations::OPERATIONS;

type Check = Box<dyn FnOnce(&Target) -> Result<()> + Send>;

/// The adapter's first GPU, or else a device that is quick to build kernels, as Intel's CPUs are not.
fn target(adapter: Arc<dyn Adapter>) -> Result<Target> {
    let all = Device::from_adapter(&*adapter)?;
    let rank = |device: &Device| {
        (device.info().kind != DeviceKind::Gpu, device.info().driver.contains("Intel"))
    };
    let device = all.into_iter().min_by_key(rank).expect("an adapter without devices fails");
    Ok(Target { adapter, device })
}

fn trials(target: &Target) -> Vec<Trial> {
    let trial = |name: &str, check: Check| {
        let target = target.clone();
        Trial::test(format!("{}/{name}", target.adapter.name()), move || {
            layer::set(Fault::None);
            // While one context lives, a driver makes the others far sooner.
            let _warm: Queue = Context::new([&target.device])?.queue()?;
            Ok(check(&target)?)
        })
    };
    let mut trials = vec![
        trial("shortage/open", Box::new(|target| target.opening_fails_cleanly(Fault::Shortage))),
        trial("loss/open", Box::new(|target| target.opening_fails_cleanly(Fault::Loss))),
        trial("loss/endless_shortage", Box::new(Target::an_endless_shortage_is_a_loss)),
        trial("stall", Box::new(Target::a_queue_that_never_finishes_times_out)),
    ];
    for &(name, prepare, operation) in OPERATIONS {
        trials.extend([
            trial(
                &format!("shortage/{name}"),
                Box::new(move |target| target.a_shortage_passes(prepare, operation)),
            ),
            trial(
                &format!("loss/{name}"),
                Box::new(move |target| target.a_loss_is_contained(prepare, operation)),
            ),
        ]);
    }
    let info = target.device.info();
    if target.adapter.name() == "opencl" {
        trials.extend([
            trial(
                "partial_rect",
                Box::new(opencl::a_rect_that_fails_between_launches_fails_later_reads),
            ),
            trial(
                "constant_slice",
                Box::new(opencl::a_constant_slice_of_a_large_buffer_is_bound_alone),
            ),
        ]);
        // NVIDIA's driver hides no failure in an event, as ur-opencl's own tests show.
        if !info.driver.starts_with("NVIDIA CUDA") {
            let check = Box::new(opencl::a_command_that_fails_on_the_device_is_seen);
            trials.push(trial("failure_on_the_device", check));
        }
    }
    if info.kind == DeviceKind::Gpu && !info.features.contains(Features::UNIFIED_MEMORY) {
        // It takes all of a card's memory from other programs, so it runs only when asked for.
        let whole = trial("real_memory", Box::new(Target::real_memory_runs_out_and_comes_back));
        trials.push(whole.with_ignored_flag(true));
    }
    trials
}

fn main() -> Result<ExitCode> {
    if !cfg!(target_os = "linux") {
        eprintln!("there is nothing to test: the layer needs Linux's linker");
        return Ok(ExitCode::SUCCESS);
    }
    let mut all = target(Arc::new(Cuda::new())).map(|target| trials(&target)).unwrap_or_default();
    // A GPU's routes make the most calls.
    let opencl = Arc::new(OpenCl::new().tuned_for(DeviceKind::Gpu));
    let adapters: [Arc<dyn Adapter>; 3] =
        [opencl, Arc::new(Vulkan::new()), Arc::new(LevelZero::new())];
    for adapter in adapters {
        all.extend(ur_tests::if_installed(target(adapter).map(|target| trials(&target)))?);
    }
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    Ok(libtest_mimic::run(&arguments, all).exit_code())
}
