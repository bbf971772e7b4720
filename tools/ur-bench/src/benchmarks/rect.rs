//! Measures rect copies of seven shapes on the device, a misaligned one and a linear copy. Each stands
//! beside the driver's call, and on CUDA a rect also stands beside a plain kernel.

use unified_runtime::Result;

use crate::runner::{Cell, Runner, Subject, Unit};
use crate::work::{Copy, KIB, MIB, Route, Shape, noise, size_name};

const SHAPES: [Shape; 7] = [
    Shape::new_2d(1, 1 << 20, 2),
    Shape::new_3d([4, 512, 256], 2048, MIB),
    Shape::new_2d(16, 1 << 20, 64),
    Shape::new_3d([64, 64, 4096], 128, 16 * KIB),
    Shape::new_3d([1024, 256, 256], 2048, MIB),
    Shape::new_2d(4001, 4000, 4099),
    Shape::new_2d(16384, 8192, 32768),
];
/// No word wider than a byte is aligned on both sides at once.
const MISALIGNED: Shape = Shape { source_x: 1, target_x: 6, ..Shape::new_2d(8000, 8192, 8192) };
const LINEAR: Shape = Shape::linear(256 * MIB);

pub(super) fn run(runner: &mut Runner<'_>, subject: &Subject<'_>) -> Result<()> {
    runner.plan(SHAPES.len() + 2, 4.0);
    let noise = noise(LINEAR.size());
    let kernel = subject.driver.as_ref().map(|driver| driver.plain_kernel()).transpose()?.flatten();
    let measure = |runner: &mut Runner<'_>, case: String, shape: Shape| {
        let copy = Copy::new(Route::OnDevice, shape, &noise);
        let kernel = kernel.as_ref().filter(|_| shape.as_linear().is_none());
        let cell = Cell::new(case, Unit::Bandwidth(shape.payload()), 100);
        runner.compare_with(subject, cell, &copy, kernel.map(|side| ("plain kernel", side, &copy)));
    };

    let first = runner.report.rows.len();
    for shape in SHAPES {
        measure(runner, shape.name(), shape);
    }
    runner.add_mean("geomean", first, SHAPES.len());
    measure(runner, format!("misaligned/{}", MISALIGNED.name()), MISALIGNED);
    measure(runner, format!("linear/{}", size_name(LINEAR.size())), LINEAR);
    Ok(())
}
