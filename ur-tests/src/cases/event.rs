//! Cases for events and wait lists. A command must not start before its wait list is complete, an event
//! stays complete once it is, and a failure reaches the commands that depend on it.

use std::thread;

use ur_core::{Event, Rect};

use crate::case::{Checked, named};
use crate::delay::{Gate, SlowWork};
use crate::expect::{During, code, ensure, refused, same};
use crate::mirror::Mirror;
use crate::model::KIB;
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["event":
        every_command_keeps_its_wait_list,
        blocking_commands_keep_their_wait_list,
        the_device_keeps_a_wait_list,
        a_barrier_without_work_stays_in_a_wait_list,
        long_wait_lists,
        events_complete_in_their_queues_order,
        polling_alone_sees_completion,
        waiting_ignores_later_work,
        an_event_outlives_its_queue_and_context,
        old_events_stay_complete,
        many_threads_wait_for_one_event,
        a_failure_reaches_what_depends_on_it,
    ]
}

fn complete(what: &str, event: &Event) -> Checked {
    ensure!(event.is_complete()?, "{what} is not complete");
    Ok(())
}

fn every_command_keeps_its_wait_list(subject: &Subject) -> Checked {
    let context = subject.queue()?.context().clone();
    let buffers = [(); 7].map(|()| context.buffer::<u8>(64));
    let [a, b, c, d, e, f, g] = buffers;
    let (a, b, c, d, e, f, g) = (a?, b?, c?, d?, e?, f?, g?);
    let map = context.queue()?.map_mut(&g)?;
    let gate = Gate::closed()?;
    let list = [&gate.event];
    let events = [
        context.queue()?.after(&list).with_event().barrier()?,
        context.queue()?.after(&list).with_event().fill(&a, 1)?,
        context.queue()?.after(&list).with_event().fill(f.slice(..0)?, 1)?,
        context.queue()?.after(&list).with_event().copy(&b, &c)?,
        context.queue()?.after(&list).with_event().copy_rect(d.rect(), e.rect(), [4, 4, 2])?,
        context.queue()?.after(&list).with_event().unmap(map)?,
    ];
    // A round trip gives commands that were wrongly let through the time to end.
    context.queue()?.read_vec(&f)?;
    for (index, event) in events.iter().enumerate() {
        ensure!(!event.is_complete()?, "command {index} ended before its wait list");
    }
    gate.open();
    events.iter().try_for_each(Event::wait)?;
    same("the fill", &context.queue()?.read_vec(&a)?, &[1; 64])
}

fn blocking_commands_keep_their_wait_list(subject: &Subject) -> Checked {
    let [busy, queue] = subject.queues()?;
    let (slow, buffer) = (SlowWork::new(&busy)?, queue.context().buffer::<u8>(16)?);
    let large = queue.context().buffer::<u8>(64 * KIB + 1)?;
    for command in 0..8 {
        slow.enqueue(&busy)?;
        let earlier = busy.marker()?;
        let (list, mut host) = ([&earlier], [0; 16]);
        let next = queue.after(&list);
        match command {
            0 => next.write(&large, &vec![0; large.len()]),
            1 => next.read(&buffer, &mut host),
            2 => next.read_vec(&buffer).map(drop),
            3 => next.write_rect(buffer.rect().row_pitch(4), Rect::new(host), [2, 2, 1]),
            4 => next.read_rect(buffer.rect().row_pitch(4), Rect::new(&mut host), [2, 2, 1]),
            5 => next.map(&buffer).map(drop),
            6 => next.map_mut(&buffer).map(drop),
            _ => next.map_overwrite(&buffer).map(drop),
        }?;
        complete("its wait list", &earlier).during(format_args!("after command {command}"))?;
    }
    Ok(())
}

/// The buffers have nothing in common, so only the event orders the two fills.
fn the_device_keeps_a_wait_list(subject: &Subject) -> Checked {
    let [busy, queue] = subject.queues()?;
    let (slow, buffer) = (SlowWork::new(&busy)?, queue.context().buffer::<u32>(KIB)?);
    for round in 1..=4 {
        slow.enqueue(&busy)?;
        let earlier = busy.marker()?;
        queue.after(&[&earlier]).with_event().fill(&buffer, round)?.wait()?;
        complete("the event in the wait list", &earlier)?;
        same("the fill", &queue.read_vec(&buffer)?, &[round; KIB])?;
    }
    Ok(())
}

fn a_barrier_without_work_stays_in_a_wait_list(subject: &Subject) -> Checked {
    let [first, second, third] = subject.queues()?;
    let (slow, mirror) = (SlowWork::new(&first)?, Mirror::noisy(&first, 4096, 1)?);
    slow.enqueue(&first)?;
    mirror.fill(&first, 0..4096, &[4, 2])?;
    let barrier = first.marker()?;
    let relayed = second.after(&[&barrier]).with_event().barrier()?;
    let last = third.after(&[&relayed]).with_event().barrier()?;
    last.wait()?;
    complete("the second queue's barrier", &relayed)?;
    complete("the first queue's barrier", &barrier)?;
    mirror.check(&second)
}

fn long_wait_lists(subject: &Subject) -> Checked {
    let queues = subject.queues::<20>()?;
    let (last, others) = queues.split_last().expect("there are queues");
    let slow = SlowWork::new(last)?;
    slow.enqueue(&others[11])?;
    let events = others.iter().map(|queue| queue.marker()).collect::<Result<Vec<_>, _>>()?;
    let own = last.marker()?;
    let list: Vec<_> = events.iter().cycle().take(100).chain([&own]).collect();
    last.after(&list).with_event().barrier()?.wait()?;
    events.iter().try_for_each(|event| complete("an event of the list", event))
}

fn events_complete_in_their_queues_order(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let buffer = queue.context().buffer::<u8>(256 * KIB)?;
    let fills = (0..300).map(|value| queue.with_event().fill(&buffer, value as u8));
    let events = fills.collect::<Result<Vec<_>, _>>()?;
    events[150].wait()?;
    let mut later_is_complete = false;
    for (index, event) in events.iter().enumerate().rev() {
        let is_complete = event.is_complete()?;
        ensure!(is_complete || !later_is_complete, "event {index} is behind a later one");
        later_is_complete |= is_complete;
    }
    complete("an event that was waited for", &events[150])
}

/// Neither a flush nor a wait is called, so the work has to start by itself.
fn polling_alone_sees_completion(subject: &Subject) -> Checked {
    let [first, second] = subject.queues()?;
    let (slow, mirror) = (SlowWork::new(&first)?, Mirror::noisy(&first, 64 * KIB, 1)?);
    slow.enqueue(&first)?;
    mirror.fill(&first, 0..60_000, &[1, 2, 3])?;
    mirror.copy(&second, &mirror, 0..1000, 61_000)?;
    let event = second.marker()?;
    while !event.is_complete()? {
        thread::yield_now();
    }
    mirror.check(&second)
}

fn waiting_ignores_later_work(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (slow, buffer) = (SlowWork::new(&queue)?, queue.context().buffer::<u8>(64)?);
    slow.enqueue(&queue)?;
    let earlier = queue.with_event().fill(&buffer, 1)?;
    let gate = Gate::across(&queue)?;
    let later = queue.with_event().fill(&buffer, 2)?;
    earlier.wait()?;
    ensure!(!later.is_complete()?, "a command behind a closed gate is complete");
    gate.open();
    same("the later fill", &queue.read_vec(&buffer)?, &[2; 64])
}

fn an_event_outlives_its_queue_and_context(subject: &Subject) -> Checked {
    let event = {
        let queue = subject.queue()?;
        SlowWork::new(&queue)?.enqueue(&queue)?;
        queue.marker()?
    };
    complete("the event of a context that has gone", &event)?;
    event.wait()?;
    Ok(subject.queue()?.after(&[&event]).with_event().barrier()?.wait()?)
}

/// The adapter's events are reused, which must not make an old one pending again.
fn old_events_stay_complete(subject: &Subject) -> Checked {
    let [queue, other] = subject.queues()?;
    let slow = SlowWork::new(&queue)?;
    let old = (0..50).map(|_| queue.marker()).collect::<Result<Vec<_>, _>>()?;
    queue.finish()?;
    slow.enqueue(&queue)?;
    let _new = (0..50).map(|_| queue.marker()).collect::<Result<Vec<_>, _>>()?;
    let _gate = Gate::across(&queue)?;
    old.iter().try_for_each(|event| complete("an old event", event))?;
    Ok(other.after(&old.iter().collect::<Vec<_>>()).with_event().barrier()?.wait()?)
}

fn many_threads_wait_for_one_event(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    SlowWork::new(&queue)?.enqueue(&queue)?;
    let event = queue.marker()?;
    super::on_threads(8, |_| {
        event.wait()?;
        complete("an event that was waited for", &event)
    })
}

fn a_failure_reaches_what_depends_on_it(subject: &Subject) -> Checked {
    let [queue, reader] = subject.queues()?;
    let (mirror, unrelated) = (Mirror::noisy(&queue, 64, 1)?, Mirror::noisy(&queue, 64, 2)?);
    let gate = Gate::closed()?;
    let fill = queue.after(&[&gate.event]).with_event().fill(mirror.slice(0..32)?, 7)?;
    gate.fail();
    let error = refused("a wait for the fill", code::FAILED_EVENT, fill.wait())?;
    ensure!(error.message().contains(Gate::FAILURE), "the error hides the cause: {error}");
    refused("a failed event in a wait list", code::FAILED_EVENT, reader.after(&[&fill]).barrier())?;
    refused("a read of the fill's target", code::FAILED_EVENT, reader.read_vec(&mirror.buffer))?;
    refused("the first finish", code::FAILED_EVENT, queue.finish())?;
    queue.finish().during("the second finish")?;
    unrelated.check(&queue)?;
    mirror.fill(&queue, 0..64, &[8])?;
    mirror.check(&reader)
}
