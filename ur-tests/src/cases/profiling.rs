//! Cases for the timestamps of commands. They check order, and that the device's clock agrees with the
//! host's. None depends on how fast a device is.

use std::thread;
use std::time::{Duration, Instant};

use ur_core::{Arg, Context, Features, Graph, Grid, Profile, Queue, QueueOptions};

use crate::case::{Checked, named};
use crate::delay::Gate;
use crate::expect::{During, code, ensure, refused};
use crate::kernels;
use crate::model::{KIB, MIB};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["profiling":
        every_command_has_five_ordered_times,
        the_clock_runs_through_idle_time,
        a_command_lasts_no_longer_than_the_host_saw,
        a_held_command_is_submitted_after_its_gate,
        an_ordinary_queue_has_none,
    ]
}

pub(super) fn profiling_queue(subject: &Subject) -> Checked<Queue> {
    subject.needs(Features::PROFILING)?;
    let device = subject.device();
    Ok(Context::new([device])?.queue_with(device, QueueOptions::new().profiling(true))?)
}

/// Checks that the five timestamps are set and in order.
pub(super) fn ordered(profile: Profile) -> Checked {
    let Profile { queued, submitted, start, end, complete, .. } = profile;
    ensure!(
        [1, queued, submitted, start, end, complete].is_sorted(),
        "{profile:?} is out of order"
    );
    Ok(())
}

/// Checks a time of the device against bounds from the host. The clocks may differ by 2%, and a
/// reading by a few microseconds.
fn within(nanoseconds: u64, least: Duration, most: Duration) -> Checked {
    let (found, slack) = (Duration::from_nanos(nanoseconds), Duration::from_micros(5));
    let agrees = least.mul_f64(0.98) <= found + slack && found <= most.mul_f64(1.02) + slack;
    ensure!(agrees, "the device counted {found:?}, but the host between {least:?} and {most:?}");
    Ok(())
}

fn every_command_has_five_ordered_times(subject: &Subject) -> Checked {
    subject.needs_kernels()?;
    let queue = profiling_queue(subject)?;
    let (a, b) =
        (queue.context().buffer::<u32>(64 * KIB)?, queue.context().buffer::<u32>(64 * KIB)?);
    let (kernel, mut host) = (kernels::kernel(queue.context(), "add")?, vec![1; 64 * KIB]);
    let mut builder = Graph::builder(queue.device());
    builder.fill(&a, 3)?;
    let arguments = [Arg::read_write(&a), Arg::value(&1), Arg::value(&64)];
    let mut events = vec![
        queue.with_event().fill(&a, 1)?,
        queue.with_event().fill_pattern(a.slice(..3000)?, &(0..1000).collect::<Vec<_>>())?,
        queue.with_event().copy(&a, &b)?,
        queue.with_event().copy_rect(a.rect().row_pitch(9), b.rect(), [5, 5, 1])?,
        queue.marker()?,
        // SAFETY: the kernel touches only the first 64 numbers.
        unsafe { queue.with_event().launch(&kernel, Grid::new([1], [64]), &arguments) }?,
        queue.with_event().replay(&builder.build()?)?,
        queue.with_event().write(&a, &host)?,
        queue.with_event().read(&b, &mut host)?,
        queue.with_event().unmap(queue.map_mut(&a)?)?,
        queue.read_async(&a, host)?.event().clone(),
    ];
    // More than an adapter keeps in one page of times.
    for value in 0..200 {
        events.push(queue.with_event().fill(b.slice(..1)?, value)?);
    }
    let mut previous_end = 0;
    for (index, event) in events.iter().enumerate() {
        let profile = event.profile().during(format_args!("command {index}"))?;
        ordered(profile).during(format_args!("command {index}"))?;
        ensure!(
            profile.start >= previous_end,
            "command {index} starts before the one before it ends"
        );
        ensure!(event.profile()? == profile, "the times of command {index} changed");
        previous_end = profile.complete;
    }
    Ok(())
}

fn the_clock_runs_through_idle_time(subject: &Subject) -> Checked {
    let queue = profiling_queue(subject)?;
    let (buffer, before) = (queue.context().buffer::<u8>(64)?, Instant::now());
    let first = queue.with_event().fill(&buffer, 1)?;
    first.wait()?;
    let idle = Duration::from_secs(1);
    thread::sleep(idle);
    let second = queue.with_event().fill(&buffer, 2)?.profile()?;
    within(second.start.saturating_sub(first.profile()?.end), idle, before.elapsed())
}

fn a_command_lasts_no_longer_than_the_host_saw(subject: &Subject) -> Checked {
    let queue = profiling_queue(subject)?;
    let buffer = queue.context().buffer::<u32>(4 * MIB)?;
    for length in [buffer.len(), 1, 64 * KIB, buffer.len()] {
        let before = Instant::now();
        let event = queue.with_event().fill(buffer.slice(..length)?, 0x0102_0304)?;
        event.wait()?;
        let (seen, duration) = (before.elapsed(), event.profile()?.duration());
        within(duration.as_nanos() as u64, Duration::ZERO, seen)?;
        // No memory takes 16 MiB in a microsecond, so the times must be those of the work.
        ensure!(length < buffer.len() || duration.as_micros() >= 1, "16 MiB took {duration:?}");
    }
    Ok(())
}

fn a_held_command_is_submitted_after_its_gate(subject: &Subject) -> Checked {
    let queue = profiling_queue(subject)?;
    let (buffer, held) = (queue.context().buffer::<u8>(64)?, Duration::from_millis(200));
    let (gate, before) = (Gate::closed()?, Instant::now());
    let event = queue.after(&[&gate.event]).with_event().fill(&buffer, 1)?;
    thread::sleep(held);
    gate.open();
    let profile = event.profile()?;
    // The device's start may cut the host's estimate short, by as much as the calibration is off.
    within(profile.submitted - profile.queued, held / 2, before.elapsed())
}

fn an_ordinary_queue_has_none(subject: &Subject) -> Checked {
    refused("a profile", code::NO_PROFILE, subject.queue()?.marker()?.profile()).map(drop)
}
