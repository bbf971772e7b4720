//! Rect and linear copies on the device.

use unified_runtime::Result;

use crate::stage::{Cell, Stage, Subject, Unit};
use crate::work::{Copy, KIB, MIB, Route, Shape, noise, size_name};

const SHAPES: [Shape; 7] = [
    Shape::flat(1, 1 << 20, 2),
    Shape::deep([4, 512, 256], 2048, MIB),
    Shape::flat(16, 1 << 20, 64),
    Shape::deep([64, 64, 4096], 128, 16 * KIB),
    Shape::deep([1024, 256, 256], 2048, MIB),
    Shape::flat(4001, 4000, 4099),
    Shape::flat(16384, 8192, 32768),
];
/// No word wider than a byte is aligned on both sides at once.
const MISALIGNED: Shape = Shape { source_x: 1, target_x: 6, ..Shape::flat(8000, 8192, 8192) };
const LINEAR: Shape = Shape::linear(256 * MIB);

pub(super) fn run(stage: &mut Stage<'_>, subject: &Subject<'_>) -> Result<()> {
    stage.plan(SHAPES.len() + 2, 4.0);
    let noise = noise(LINEAR.size());
    let kernel = subject.driver.as_ref().map(|driver| driver.plain_kernel()).transpose()?.flatten();
    let measure = |stage: &mut Stage<'_>, case: String, shape: Shape| {
        let copy = Copy::new(Route::OnDevice, shape, &noise);
        let kernel = kernel.as_ref().filter(|_| shape.as_linear().is_none());
        let cell = Cell::new(case, Unit::Bandwidth(shape.payload()), 100);
        stage.compare_with(subject, cell, &copy, kernel.map(|side| ("plain kernel", side, &copy)));
    };

    let first = stage.report.rows.len();
    for shape in SHAPES {
        measure(stage, shape.name(), shape);
    }
    stage.add_mean(first, SHAPES.len());
    measure(stage, format!("misaligned/{}", MISALIGNED.name()), MISALIGNED);
    measure(stage, format!("linear/{}", size_name(LINEAR.size())), LINEAR);
    Ok(())
}
