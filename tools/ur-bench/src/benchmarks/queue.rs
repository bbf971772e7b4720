//! Measures start-up, and creating and destroying queues, beside the driver's. The cells vary the number of
//! live buffers, on which a queue's cost should not depend.

use crate::measure::Trial;
use crate::runner::{Cell, Runner, Subject, Trials, Unit};
use crate::start_up::{ColdStart, DRIVER, OURS};
use crate::work::{Queues, UsedQueue};

const QUEUES: [usize; 4] = [1, 2, 4, 8];
const BUFFERS: [usize; 4] = [1, 100, 1000, 5000];

pub(super) fn run(runner: &mut Runner<'_>, subject: &Subject<'_>) {
    runner.plan(QUEUES.len() * BUFFERS.len() + 4, 5.0);
    start_up(runner, subject);
    for buffers in BUFFERS {
        for queues in QUEUES {
            let cell =
                Cell::new(format!("{queues}queues/{buffers}buffers"), Unit::Microseconds, 20);
            runner.compare(subject, cell, &Queues { queues, buffers, warm: false });
        }
    }
    for buffers in [BUFFERS[0], BUFFERS[3]] {
        let cell = Cell::new(format!("1queues/{buffers}buffers/warm"), Unit::Microseconds, 20);
        runner.compare(subject, cell, &Queues { queues: 1, buffers, warm: true });
    }
    runner.compare(subject, Cell::new("create+use+release", Unit::Microseconds, 200), &UsedQueue);
}

fn start_up(runner: &mut Runner<'_>, subject: &Subject<'_>) {
    let cell = Cell::new("start-up", Unit::Milliseconds, 1);
    let options = runner.options;
    let Some((program, arguments)) = options.start_up_command.split_first() else {
        return runner.leave_out(cell.case, "no command was given for starting a new process");
    };
    let cold = |side| -> Box<dyn Trial> {
        Box::new(ColdStart::new(
            program,
            arguments,
            &options.start_up_variables,
            side,
            subject.device,
        ))
    };
    let driver = subject.driver.as_ref().filter(|driver| driver.starts_up());
    runner.measure(cell, || {
        Ok(Trials {
            ours: cold(OURS),
            driver: driver.map(|_| cold(DRIVER)),
            references: Vec::new(),
        })
    });
}
