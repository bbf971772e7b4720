//! Writes from and reads to ordinary host memory.

use crate::stage::{Cell, Stage, Subject, Unit};
use crate::work::{Copy, KIB, MIB, Route, Shape, noise, size_name};

const LARGEST: usize = 256 * MIB;
const SIZES: [usize; 4] = [64 * KIB, MIB, 16 * MIB, LARGEST];
const RECT: Shape = Shape::flat(4096, 8192, 8192);

pub(super) fn run(stage: &mut Stage<'_>, subject: &Subject<'_>) {
    stage.plan(2 * (SIZES.len() + 1), 5.0);
    let noise = noise(LARGEST);
    for (verb, route) in [("write", Route::Write), ("read", Route::Read)] {
        let linear = SIZES.map(|size| (format!("{verb}/{}", size_name(size)), Shape::linear(size)));
        for (case, shape) in
            linear.into_iter().chain([(format!("{verb}_rect/{}", RECT.name()), RECT)])
        {
            let cell = Cell::new(case, Unit::Bandwidth(shape.payload()), 100);
            stage.compare(subject, cell, &Copy::new(route, shape, &noise));
        }
    }
}
