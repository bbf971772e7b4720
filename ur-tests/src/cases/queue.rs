//! Cases for order within and between queues, for threads and back-pressure, and for dropping objects
//! that are in use. They use no events where the runtime must find a hazard by itself.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use ur_core::{Context, Queue};

use super::on_threads;
use crate::case::{Checked, named};
use crate::delay::{Gate, SlowWork};
use crate::expect::{During, ensure, same};
use crate::mirror::Mirror;
use crate::model::{KIB, MIB, Side, noise, shape, side};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["queue":
        commands_run_in_order,
        a_read_follows_a_write_on_another_queue,
        a_write_follows_a_write_on_another_queue,
        a_write_follows_reads_on_other_queues,
        order_passes_along_a_chain_of_queues,
        a_held_queue_blocks_neither_callers_nor_other_queues,
        contexts_of_one_device_share_buffers,
        many_queues_at_once,
        an_idle_queue_flushes_and_finishes,
        a_dropped_queue_ends_its_work,
        dropped_buffers_keep_their_memory_until_their_work_ends,
        a_producer_waits_for_its_device,
        threads_share_a_queue,
        threads_share_a_buffer_through_their_own_queues,
    ]
}

/// Later commands are small and early ones large, so that any overtaking shows.
fn commands_run_in_order(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 4 * MIB, 1)?;
    for round in 0..3 {
        for bits in (4..=21).rev() {
            let (size, pattern) = (1 << bits, noise(1 << (bits % 5), bits + round));
            mirror.fill(&queue, 0..size, &pattern)?;
            mirror.copy(&queue, &mirror, 1..size, 4 * MIB - size)?;
            let rows = shape(side([4 * MIB - size, 0, 0], 4, 0), Side::PACKED, [3, size / 8, 1]);
            mirror.copy_rect(&queue, &mirror, rows)?;
        }
    }
    mirror.check(&queue)
}

type Command = fn(&Queue, &Mirror, &Mirror) -> Checked;

const SIZE: usize = 12 * KIB;

/// Commands that write the first mirror, some of them from the second.
const WRITES: [Command; 6] = [
    |queue, to, _| to.fill(queue, 0..SIZE, &[1]),
    |queue, to, _| to.fill(queue, 3..SIZE - 3, &[2, 3, 4]),
    |queue, to, from| to.copy(queue, from, 0..SIZE, 0),
    |queue, to, from| to.copy_rect(queue, from, ROWS),
    |queue, to, _| to.write(queue, 5, &noise(1000, 5)),
    |queue, to, _| to.overwrite_mapped(queue, 7, &noise(1000, 6)),
];

/// Commands that read the first mirror, some of them into the second.
const READS: [Command; 5] = [
    |queue, from, to| to.copy(queue, from, 0..SIZE, 0),
    |queue, from, to| to.copy_rect(queue, from, ROWS),
    |queue, from, _| from.check(queue),
    |queue, from, _| from.check_rect(queue, ROWS),
    |queue, from, _| from.check_mapped(queue, 0..SIZE),
];

const ROWS: crate::model::Shape =
    shape(side([1, 0, 0], 100, 0), side([2, 0, 0], 90, 0), [50, 99, 1]);

/// Runs each of `early` behind slow work and each of `late` on another queue, with no event. A
/// blocking command cannot be overtaken, so `early` has none.
fn conflict(subject: &Subject, early: &[Command], late: &[Command]) -> Checked {
    let [busy, other] = subject.queues()?;
    let slow = SlowWork::new(&busy)?;
    for (first, second) in super::pairs(0..early.len(), 0..late.len()) {
        let [shared, a, b] = [1, 2, 3].map(|seed| Mirror::noisy(&busy, SIZE, seed));
        let (shared, a, b) = (shared?, a?, b?);
        slow.enqueue(&busy)?;
        early[first](&busy, &shared, &a)
            .and_then(|()| late[second](&other, &shared, &b))
            .and_then(|()| [&b, &a, &shared].iter().try_for_each(|mirror| mirror.check(&other)))
            .during(format_args!("command {first}, then command {second}"))?;
    }
    Ok(())
}

fn a_read_follows_a_write_on_another_queue(subject: &Subject) -> Checked {
    conflict(subject, &WRITES[..4], &READS)
}

fn a_write_follows_a_write_on_another_queue(subject: &Subject) -> Checked {
    conflict(subject, &WRITES[1..3], &WRITES)
}

fn a_write_follows_reads_on_other_queues(subject: &Subject) -> Checked {
    conflict(subject, &READS[..2], &WRITES)?;
    let [writer, readers @ ..] = subject.queues::<7>()?;
    let (slow, source) = (SlowWork::new(&writer)?, Mirror::noisy(&writer, SIZE, 1)?);
    let copies = Mirror::zeroed(writer.context(), SIZE).and_then(|first| {
        slow.enqueue(&readers[0])?;
        first.copy(&readers[0], &source, 0..SIZE, 0)?;
        let mut copies = vec![first];
        for reader in &readers[1..] {
            copies.push(Mirror::zeroed(writer.context(), SIZE)?);
            copies[copies.len() - 1].copy(reader, &source, 0..SIZE, 0)?;
        }
        Ok(copies)
    })?;
    source.fill(&writer, 0..SIZE, &[9])?;
    copies.iter().try_for_each(|copy| copy.check(&writer))
}

fn order_passes_along_a_chain_of_queues(subject: &Subject) -> Checked {
    let queues = subject.queues::<5>()?;
    let slow = SlowWork::new(&queues[0])?;
    let mirrors = [Mirror::noisy(&queues[0], SIZE, 1)?, Mirror::noisy(&queues[0], SIZE, 2)?];
    slow.enqueue(&queues[0])?;
    for (link, queue) in queues.iter().cycle().take(300).enumerate() {
        mirrors[link % 2].copy(queue, &mirrors[1 - link % 2], 0..SIZE - 7, 7)?;
    }
    mirrors.iter().try_for_each(|mirror| mirror.check(&queues[1]))
}

/// Any call here that blocked on the gate would never return.
fn a_held_queue_blocks_neither_callers_nor_other_queues(subject: &Subject) -> Checked {
    let [held, follower, free] = subject.queues()?;
    let [input, output, copy, unrelated] =
        [1, 2, 3, 4].map(|seed| Mirror::noisy(&free, SIZE, seed));
    let (input, output, copy, unrelated) = (input?, output?, copy?, unrelated?);
    let gate = Gate::across(&held)?;
    output.copy(&held, &input, 0..SIZE, 0)?;
    copy.copy(&follower, &output, 0..SIZE, 0)?;
    let copied = follower.marker()?;
    held.flush()?;
    unrelated.fill(&free, 0..SIZE, &[1, 2, 3])?;
    unrelated.check(&free)?;
    input.check(&free).during("a read beside a held read")?;
    free.finish()?;
    ensure!(!copied.is_complete()?, "a copy ended before the one that writes its source");
    gate.open();
    copy.check(&free)
}

fn contexts_of_one_device_share_buffers(subject: &Subject) -> Checked {
    let (here, there) = (subject.queue()?, subject.queue()?);
    let (ours, theirs) = (Mirror::noisy(&here, SIZE, 1)?, Mirror::noisy(&there, SIZE, 2)?);
    SlowWork::new(&here)?.enqueue(&here)?;
    theirs.copy(&here, &ours, 0..SIZE / 2, 9)?;
    ours.copy(&there, &theirs, 0..SIZE, 0)?;
    drop(there);
    ours.check(&here)?;
    theirs.check(&here)
}

/// More queues than any device has of its own, each waiting for the one made after it.
fn many_queues_at_once(subject: &Subject) -> Checked {
    let context = Context::new([subject.device()])?;
    let queues = (0..100).map(|_| context.queue()).collect::<Result<Vec<_>, _>>()?;
    let mirror = Mirror::noisy(&queues[0], SIZE, 1)?;
    for (index, queue) in queues.iter().enumerate().rev() {
        mirror.copy(queue, &mirror, 100 * index + 50..100 * index + 150, 100 * index + 1000)?;
    }
    mirror.check(&queues[50])
}

fn an_idle_queue_flushes_and_finishes(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    queue.flush()?;
    queue.finish()?;
    let marker = queue.marker()?;
    queue.flush()?;
    queue.finish()?;
    ensure!(marker.is_complete()?, "a marker is pending after a finish");
    Ok(())
}

fn a_dropped_queue_ends_its_work(subject: &Subject) -> Checked {
    let reader = subject.queue()?;
    let (slow, mirror) = (SlowWork::new(&reader)?, Mirror::noisy(&reader, SIZE, 1)?);
    let gate = Gate::closed()?;
    for index in 0..40 {
        let queue = reader.context().queue()?;
        match index {
            0 => slow.enqueue(&queue)?,
            20 => queue.after(&[&gate.event]).barrier()?,
            _ => {}
        }
        mirror.fill(&queue, 100 * index..SIZE, &[index as u8])?;
    }
    gate.open();
    mirror.check(&reader)
}

fn dropped_buffers_keep_their_memory_until_their_work_ends(subject: &Subject) -> Checked {
    let [held, other] = subject.queues()?;
    let (slow, result) = (SlowWork::new(&held)?, Mirror::noisy(&held, SIZE, 1)?);
    for gated in [false, true] {
        let (source, between) = (Mirror::noisy(&held, SIZE, 2)?, Mirror::noisy(&held, SIZE, 3)?);
        let gate = gated.then(|| Gate::across(&held)).transpose()?;
        slow.enqueue(&held)?;
        between.copy(&held, &source, 0..SIZE / 2, usize::from(gated))?;
        result.copy(&held, &between, 0..SIZE, 0)?;
        drop((source, between));
        let new_buffers = (4..8).map(|seed| Mirror::noisy(&other, SIZE, seed));
        let new_buffers = new_buffers.collect::<Checked<Vec<_>>>()?;
        drop(gate);
        result.check(&other)?;
        new_buffers.iter().try_for_each(|new_buffer| new_buffer.check(&other))?;
    }
    Ok(())
}

fn a_producer_waits_for_its_device(subject: &Subject) -> Checked {
    const COMMANDS: usize = 10_000;
    let queue = subject.queue()?;
    let (buffer, enqueued) = (queue.context().buffer::<u32>(COMMANDS)?, AtomicUsize::new(0));
    let gate = Gate::across(&queue)?;
    on_threads(2, |thread| {
        if thread == 0 {
            return (0..COMMANDS).try_for_each(|index| {
                queue.fill(buffer.slice(index..=index)?, index as u32)?;
                enqueued.store(index + 1, Relaxed);
                Ok(())
            });
        }
        // A slow producer only makes the gate open early, which cannot fail the case.
        let mut seen = usize::MAX;
        while seen != enqueued.load(Relaxed) {
            seen = enqueued.load(Relaxed);
            thread::sleep(Duration::from_millis(20));
        }
        gate.open();
        ensure!(seen < COMMANDS, "a queue behind a closed gate took all {COMMANDS} commands");
        Ok(())
    })?;
    same("the fills", &queue.read_vec(&buffer)?, &(0..COMMANDS as u32).collect::<Vec<_>>())
}

fn threads_share_a_queue(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    on_threads(6, |thread| {
        for round in 0..30 {
            let mirror = Mirror::noisy(&queue, SIZE, thread)?;
            WRITES[round % WRITES.len()](&queue, &mirror, &Mirror::noisy(&queue, SIZE, round)?)?;
            if round % 7 == thread {
                queue.finish()?;
            }
            mirror.check(&queue)?;
        }
        Ok(())
    })
}

/// Each fill covers the whole buffer, so a read that saw two values saw one half done.
fn threads_share_a_buffer_through_their_own_queues(subject: &Subject) -> Checked {
    let context = Context::new([subject.device()])?;
    let shared = context.buffer::<u32>(128 * KIB)?;
    on_threads(6, |thread| {
        let (queue, own) = (context.queue()?, context.buffer::<u32>(shared.len())?);
        for round in 0..30 {
            queue.fill(&shared, (thread << 16 | round) as u32)?;
            queue.copy(&shared, &own)?;
            let seen = queue.read_vec(&own)?;
            same("a copy of a buffer that others fill", &seen, &vec![seen[0]; seen.len()])?;
        }
        Ok(())
    })
}
