//! WGSL kernels, beside the same algorithms in CUDA C.

use unified_runtime::{DeviceKind, Result};

use crate::stage::{Cell, Stage, Subject, Unit};
use crate::work::Kernel;

type Make = fn(usize) -> Kernel;

/// Each kernel's size on a GPU and on a CPU: its elements, or the side of its square.
const KERNELS: [(Make, usize, usize); 4] = [
    (Kernel::saxpy, 1 << 26, 1 << 24),
    (Kernel::reduce, 1 << 26, 1 << 24),
    (Kernel::stencil, 8192, 4096),
    (Kernel::matmul, 4096, 512),
];

pub(super) fn run(stage: &mut Stage<'_>, subject: &Subject<'_>) -> Result<()> {
    stage.plan(KERNELS.len(), 4.0);
    let cuda = subject.cuda_on_same_card()?.filter(|_| subject.device.id().backend != "cuda");
    let first = stage.report.rows.len();
    for (make, on_gpu, on_cpu) in KERNELS {
        let size = if subject.device.info().kind == DeviceKind::Cpu { on_cpu } else { on_gpu };
        let kernel = make(size);
        let cell = Cell::new(format!("{}/{size}", kernel.name), Unit::Milliseconds, 100);
        stage.compare_with(subject, cell, &kernel, cuda.as_ref().map(|it| ("CUDA C", it, &kernel)));
    }
    stage.add_mean(first, KERNELS.len());
    Ok(())
}
