//! Measures sizes, alignments and pattern lengths between those of the other benchmarks, beside the
//! driver's. It shows a sudden drop in speed where a command changes its route.

use crate::runner::{Cell, Runner, Subject, Unit};
use crate::work::{Copy, Fill, MIB, Route, Shape, noise};

/// No size is round, and the last two are beyond 2^31 and 2^32.
const SIZES: [usize; 10] = [
    1,
    300,
    5000,
    70_000,
    300_000,
    3_000_000,
    20_000_000,
    300_000_000,
    3_000_000_000,
    5_000_000_000,
];
/// From here on a size has one fill and, below 4 GiB, one copy, as its check takes seconds.
const HUGE: usize = 1 << 30;
/// The lengths of the patterns. Each fill starts one pattern into its buffer.
const PATTERNS: [usize; 5] = [1, 4, 7, 24, 64];
/// The offsets of a copy's source and target.
const OFFSETS: [(usize, usize); 3] = [(0, 0), (3, 3), (1, 6)];
/// The widths and pitches of rects.
const ROWS: [(usize, usize); 6] =
    [(3, 5), (12, 20), (33, 64), (250, 251), (1000, 1024), (9001, 9004)];
const HEIGHTS: [usize; 2] = [100, 20_000];

enum Step {
    Fill { pattern: usize, size: usize },
    Move(Route, Shape),
}

impl Step {
    fn size(&self) -> usize {
        match self {
            Self::Fill { size, .. } => *size,
            Self::Move(_, shape) => shape.size(),
        }
    }
}

fn steps() -> Vec<(String, Step)> {
    let mut steps = Vec::new();
    let sizes = |with_huge: bool| SIZES.into_iter().filter(move |&size| with_huge || size < HUGE);
    for pattern in PATTERNS {
        for size in sizes(pattern == 4).filter(|&size| size >= pattern) {
            steps.push((format!("fill/{pattern}B/{size}"), Step::Fill { pattern, size }));
        }
    }
    for (source_x, target_x) in OFFSETS {
        for size in sizes(source_x == 0).filter(|&size| size < 4 * HUGE) {
            let pitch = size + source_x.max(target_x);
            let shape = Shape { source_x, target_x, ..Shape::new_2d(size, 1, pitch) };
            let case = format!("copy/{source_x}to{target_x}/{size}");
            steps.push((case, Step::Move(Route::OnDevice, shape)));
        }
    }
    for (width, pitch) in ROWS {
        for height in HEIGHTS {
            let shape = Shape::new_2d(width, height, pitch);
            steps.push((
                format!("rect/{width}of{pitch}/{height}"),
                Step::Move(Route::OnDevice, shape),
            ));
        }
    }
    for (verb, route) in [("write", Route::Write), ("read", Route::Read)] {
        let step = |size| (format!("{verb}/{size}"), Step::Move(route, Shape::linear(size)));
        steps.extend(sizes(false).map(step));
    }
    steps
}

pub(super) fn run(runner: &mut Runner<'_>, subject: &Subject<'_>) {
    let steps = steps();
    runner.plan(steps.len(), 9.0);
    // Both sides' buffers and two copies on the host may all be in one memory.
    let (largest, limit) = match runner.options.quick {
        true => (32 * MIB, "a quick run stops at 32 MiB"),
        false => {
            (subject.device.info().memory_bytes as usize / 16, "it is over 1/16 of the memory")
        }
    };
    let moved = steps.iter().filter(|(_, step)| matches!(step, Step::Move(..)));
    let noise = noise(
        moved.map(|(_, step)| step.size()).filter(|&size| size <= largest).max().unwrap_or(0),
    );
    for (case, step) in steps {
        let cell = Cell::new(case, Unit::Microseconds, 100);
        match step {
            _ if step.size() > largest => runner.leave_out(cell.case, limit),
            Step::Fill { pattern, size } => {
                runner.compare(subject, cell, &Fill::new(pattern, size).after_one_pattern());
            }
            Step::Move(route, shape) => {
                runner.compare(subject, cell, &Copy::new(route, shape, &noise))
            }
        }
    }
}
