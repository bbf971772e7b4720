//! Measures four sets of WGSL kernels, and the geometric mean of each. They stand beside the same algorithms
//! in CUDA C wherever the run has CUDA on the same card.

use unified_runtime::wgsl::Module;
use unified_runtime::{Device, DeviceKind, Result};

use crate::runner::{Cell, Runner, Subject, Unit};
use crate::work::{APPLIED, DEMANDING, LOOPS, PLAIN, Recipe};

/// Each set, with the name of its mean.
const SETS: [(&str, &[Recipe]); 4] = [
    ("geomean", PLAIN),
    ("geomean_demanding", DEMANDING),
    ("geomean_applied", APPLIED),
    ("geomean_loops", LOOPS),
];

pub(super) fn run(runner: &mut Runner<'_>, subject: &Subject<'_>) -> Result<()> {
    let cells: usize = SETS.iter().map(|(_, set)| set.len()).sum();
    let (device, is_cpu) = (subject.device, subject.device.info().kind == DeviceKind::Cpu);
    let quick_on_cpu = is_cpu && runner.options.quick;
    runner.plan(cells, cells as f64 * if quick_on_cpu { 0.2 } else { 1.0 });
    let cuda = subject.cuda_on_same_card()?.filter(|_| device.id().backend != "cuda");
    for (mean, set) in SETS {
        let (first, mut runnable) = (runner.report.rows.len(), set.len());
        for recipe in set {
            let size = recipe.sizes[usize::from(is_cpu) + usize::from(quick_on_cpu)];
            let case = format!("{}/{size}", recipe.name);
            if !runner.options.selects(&case) {
                continue;
            }
            if let Some(reason) = obstacle(recipe, device) {
                runner.leave_out(case, reason);
                runnable -= 1;
                continue;
            }
            let (cell, kernel) = (Cell::new(case, Unit::Milliseconds, 100), recipe.kernel(size));
            let twin = cuda.as_ref().map(|cuda| ("CUDA C", cuda, &kernel));
            runner.compare_with(subject, cell, &kernel, twin);
        }
        runner.add_mean(mean, first, runnable);
    }
    Ok(())
}

/// Why the device cannot run the kernel, if it cannot. A source that does not compile is for its cell to report.
fn obstacle(recipe: &Recipe, device: &Device) -> Option<String> {
    let info = device.info();
    if let Some(size) = recipe.subgroup_size
        && info.limits.subgroup_size != Some(size)
    {
        return Some(format!("it assumes subgroups of {size} items"));
    }
    let shader = Module::new(recipe.wgsl).ok()?.compile("main", &[]).ok()?;
    let lacked: Vec<_> = (shader.interface().features - info.features).names().collect();
    (!lacked.is_empty()).then(|| format!("it needs {}", lacked.join(" and ")))
}
