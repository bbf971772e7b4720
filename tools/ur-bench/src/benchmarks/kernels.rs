//! Measures four WGSL kernels and their geometric mean. They stand beside the same algorithms in CUDA C
//! wherever the run has CUDA on the same card.

use unified_runtime::{DeviceKind, Result};

use crate::runner::{Cell, Runner, Subject, Unit};
use crate::work::Kernel;

type Make = fn(usize) -> Kernel;

/// Each kernel's size on a GPU and on a CPU: its elements, or the side of its square.
const KERNELS: [(Make, usize, usize); 4] = [
    (Kernel::saxpy, 1 << 26, 1 << 24),
    (Kernel::reduce, 1 << 26, 1 << 24),
    (Kernel::stencil, 8192, 4096),
    (Kernel::matmul, 4096, 512),
];

pub(super) fn run(runner: &mut Runner<'_>, subject: &Subject<'_>) -> Result<()> {
    runner.plan(KERNELS.len(), 4.0);
    let cuda = subject.cuda_on_same_card()?.filter(|_| subject.device.id().backend != "cuda");
    let first = runner.report.rows.len();
    for (make, on_gpu, on_cpu) in KERNELS {
        let size = if subject.device.info().kind == DeviceKind::Cpu { on_cpu } else { on_gpu };
        let kernel = make(size);
        let cell = Cell::new(format!("{}/{size}", kernel.name), Unit::Milliseconds, 100);
        runner.compare_with(
            subject,
            cell,
            &kernel,
            cuda.as_ref().map(|cuda| ("CUDA C", cuda, &kernel)),
        );
    }
    runner.add_mean(first, KERNELS.len());
    Ok(())
}
