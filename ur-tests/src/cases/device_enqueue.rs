//! Cases for kernels that launch kernels. A launch is complete only when all of its children are, and a
//! device without the feature must refuse such a program.

use ur_core::{Arg, Features, Grid};

use super::kernel::in_each_form;
use super::profiling::{ordered, profiling_queue};
use crate::case::{Checked, named};
use crate::expect::{code, ensure, refused, same};
use crate::{Case, Subject, kernels};

pub(super) fn cases() -> Vec<Case> {
    named!["device_enqueue": levels_0_to_9, the_feature_decides_whether_it_builds]
}

fn levels_0_to_9(subject: &Subject) -> Checked {
    subject.needs(Features::DEVICE_ENQUEUE)?;
    let queue = profiling_queue(subject)?;
    let counter = queue.context().buffer::<i32>(1)?;
    in_each_form(&queue, "descend", |kernel| {
        (0..10).try_for_each(|level| {
            queue.fill(&counter, -7)?;
            let arguments = [Arg::read_write(&counter), Arg::value(&level)];
            // SAFETY: the kernels touch only the counter, and each runs after its parent.
            let event =
                unsafe { queue.with_event().launch(kernel, Grid::new([1], [1]), &arguments) }?;
            same("the counter", &queue.read_vec(&counter)?, &[level])?;
            ensure!(
                event.is_complete()?,
                "at level {level} the launch is not complete after a read"
            );
            ordered(event.profile()?)
        })
    })
}

fn the_feature_decides_whether_it_builds(subject: &Subject) -> Checked {
    let built = subject.queue()?.context().program(&kernels::sources("descend"));
    if subject.device().info().features.contains(Features::DEVICE_ENQUEUE) {
        return Ok(built?.kernel("descend").map(drop)?);
    }
    refused("a program that enqueues", code::UNSUPPORTED, built).map(drop)
}
