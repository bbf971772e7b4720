//! Measures writes from and reads to ordinary and page-locked host memory, beside the driver's. Ordinary
//! memory shows the core's staging, and page-locked memory shows the bus.

use crate::runner::{Cell, Runner, Subject, Unit};
use crate::work::{Copy, KIB, MIB, Route, Shape, Shared, noise, size_name};

const LARGEST: usize = 256 * MIB;
const SIZES: [usize; 4] = [64 * KIB, MIB, 16 * MIB, LARGEST];
const RECT: Shape = Shape::new_2d(4096, 8192, 8192);

pub(super) fn run(runner: &mut Runner<'_>, subject: &Subject<'_>) {
    runner.plan(2 * (SIZES.len() + 2), 5.0);
    let noise = noise(LARGEST);
    for (verb, route) in [("write", Route::Write), ("read", Route::Read)] {
        let linear = SIZES.map(|size| (format!("{verb}/{}", size_name(size)), Shape::linear(size)));
        for (case, shape) in
            linear.into_iter().chain([(format!("{verb}_rect/{}", RECT.name()), RECT)])
        {
            let cell = Cell::new(case, Unit::Bandwidth(shape.payload()), 100);
            runner.compare(subject, cell, &Copy::new(route, shape, &noise));
        }
        let case = format!("{verb}_page_locked/{}", size_name(LARGEST));
        let copy = Copy::new(Route::OnDevice, Shape::linear(LARGEST), &noise);
        let copy = Shared { work: copy, is_shared: [route == Route::Write, route == Route::Read] };
        runner.compare(subject, Cell::new(case, Unit::Bandwidth(LARGEST), 100), &copy);
    }
}
