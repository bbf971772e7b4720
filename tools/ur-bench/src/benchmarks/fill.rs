//! Measures fill bandwidth by pattern length and size, beside the driver's fill. On an NVIDIA card the
//! largest size also stands beside CUDA's byte memset, which is the hardware's limit.

use unified_runtime::{DeviceKind, Result};

use crate::runner::{Cell, Runner, Subject, Unit};
use crate::work::{Fill, KIB, MIB, size_name};

const LARGEST: usize = 128 * MIB;
const SIZES: [usize; 5] = [512 * KIB, 2 * MIB, 8 * MIB, 32 * MIB, LARGEST];
const PATTERNS: [usize; 8] = [1, 2, 4, 8, 16, 32, 64, 128];
const ODD_PATTERNS: [usize; 3] = [3, 5, 12];

pub(super) fn run(runner: &mut Runner<'_>, subject: &Subject<'_>) -> Result<()> {
    let grid = SIZES.into_iter().flat_map(|size| PATTERNS.map(|pattern| (pattern, size)));
    let cells: Vec<_> = grid.chain(ODD_PATTERNS.map(|pattern| (pattern, LARGEST))).collect();
    // A CPU needs longer for whole batches, and its time is cheaper.
    let is_long_run = subject.device.info().kind == DeviceKind::Cpu && !runner.options.quick;
    runner.plan(cells.len(), if is_long_run { 45.0 } else { 12.0 });

    let cuda = subject.cuda_on_same_card()?;
    for (pattern, size) in cells {
        let fill = Fill::new(pattern, size);
        let memset = Fill::new(1, fill.size());
        let limit = cuda.as_ref().filter(|_| size == LARGEST);
        let case = format!("{pattern}B/{}", size_name(size));
        let cell = Cell::new(case, Unit::Bandwidth(fill.size()), 100);
        runner.compare_with(subject, cell, &fill, limit.map(|cuda| ("byte memset", cuda, &memset)));
    }
    Ok(())
}
