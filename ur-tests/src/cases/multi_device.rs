//! Contexts of several devices. Each case runs with every peer, in both directions.

use ur_core::{Context, Queue};

use crate::case::{Checked, named};
use crate::delay::{Gate, SlowWork};
use crate::expect::{During, ensure, same};
use crate::mirror::Mirror;
use crate::model::{KIB, MIB, Side, noise, shape, side};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["multi_device":
        a_rect_copy_is_seen_by_every_other_device,
        a_new_buffer_reads_as_zeros_everywhere,
        every_partial_write_migrates_first,
        no_device_works_on_a_stale_copy,
        buffers_of_edge_sizes_migrate,
        a_copy_gathers_its_sides_from_other_devices,
        a_migration_follows_pending_work_without_blocking,
        a_write_follows_a_migration_of_its_buffer,
        events_cross_devices,
        a_migration_leaves_mapped_bytes_alone,
        buffers_cross_contexts_that_share_a_device,
    ]
}

/// Runs `body` with a queue of the subject and one of a peer, each way round, in one context.
fn with_each_peer(subject: &Subject, body: impl Fn(&Queue, &Queue) -> Checked) -> Checked {
    subject.peers()?.iter().try_for_each(|peer| {
        let context = Context::new([subject.device(), peer])?;
        let (ours, theirs) = (context.queue()?, context.queue_on(peer)?);
        body(&ours, &theirs).during(format_args!("towards {peer}"))?;
        body(&theirs, &ours).during(format_args!("from {peer}"))
    })
}

fn a_rect_copy_is_seen_by_every_other_device(subject: &Subject) -> Checked {
    let peers = subject.peers()?;
    let context = Context::new([subject.device()].into_iter().chain(&peers))?;
    let (source, target) = (context.buffer::<u32>(KIB)?, context.buffer::<u32>(KIB)?);
    let queue = context.queue()?;
    queue.fill(&source, 42)?;
    queue.copy_rect(source.rect(), target.rect(), [KIB, 1, 1])?;
    queue.after(&[]).barrier()?;
    peers
        .iter()
        .try_for_each(|peer| same(peer, &context.queue_on(peer)?.read_vec(&target)?, &[42; KIB]))
}

fn a_new_buffer_reads_as_zeros_everywhere(subject: &Subject) -> Checked {
    with_each_peer(subject, |here, there| {
        let mirror = Mirror::zeroed(here.context(), 5000)?;
        mirror.check(here)?;
        mirror.check(there)
    })
}

fn every_partial_write_migrates_first(subject: &Subject) -> Checked {
    with_each_peer(subject, |here, there| {
        let (mirror, other) = (Mirror::noisy(there, 4096, 1)?, Mirror::noisy(there, 4096, 2)?);
        let rows = shape(Side::PACKED, side([3, 1, 0], 64, 0), [20, 20, 1]);
        let writes: [&dyn Fn() -> Checked; 8] = [
            &|| mirror.fill(there, 1..4096, &[1, 2, 3]),
            &|| mirror.write(there, 0, &noise(4095, 3)),
            &|| mirror.copy(there, &other, 0..100, 50),
            &|| mirror.copy(there, &mirror, 0..100, 100),
            &|| mirror.copy_rect(there, &other, rows),
            &|| mirror.write_rect(there, &noise(400, 4), rows),
            &|| mirror.update_mapped(there, 9, &noise(99, 5)),
            &|| mirror.overwrite_mapped(there, 9, &noise(99, 6)),
        ];
        writes.iter().enumerate().try_for_each(|(index, write)| {
            mirror.write(here, 0, &noise(4096, 10 + index))?;
            write().and_then(|()| mirror.check(here)).during(format_args!("write {index}"))
        })
    })
}

fn no_device_works_on_a_stale_copy(subject: &Subject) -> Checked {
    with_each_peer(subject, |here, there| {
        let numbers = here.context().buffer::<i32>(16)?;
        for (queue, step) in [(here, 1), (there, 100), (here, 1000), (there, 10_000)] {
            queue.map_mut(&numbers)?.iter_mut().for_each(|number| *number += step);
        }
        same("the sums", &here.read_vec(&numbers)?, &[11_101; 16])
    })
}

/// The largest takes more than one step through the host.
fn buffers_of_edge_sizes_migrate(subject: &Subject) -> Checked {
    with_each_peer(subject, |here, there| {
        [1, 255, 64 * KIB + 1, 33 * MIB + 3].into_iter().try_for_each(|size| {
            Mirror::noisy(here, size, size)?.check(there).during(format_args!("{size} bytes"))
        })
    })
}

fn a_copy_gathers_its_sides_from_other_devices(subject: &Subject) -> Checked {
    with_each_peer(subject, |here, there| {
        let (source, target) = (Mirror::noisy(here, 9000, 1)?, Mirror::noisy(here, 7000, 2)?);
        target.copy(there, &source, 11..5000, 13)?;
        source.copy(here, &target, 0..7000, 2000)?;
        source.check(there)?;
        target.check(here)
    })
}

/// Any call here that blocked on the gate would never return.
fn a_migration_follows_pending_work_without_blocking(subject: &Subject) -> Checked {
    with_each_peer(subject, |here, there| {
        let (source, target) = (Mirror::noisy(here, 4096, 1)?, Mirror::noisy(there, 4096, 2)?);
        let gate = Gate::across(here)?;
        source.fill(here, 100..200, &[5])?;
        target.copy(there, &source, 0..4096, 0)?;
        ensure!(!there.marker()?.is_complete()?, "a copy ended before its source was written");
        gate.open();
        target.check(there)
    })
}

fn a_write_follows_a_migration_of_its_buffer(subject: &Subject) -> Checked {
    with_each_peer(subject, |here, there| {
        let (source, target) = (Mirror::noisy(here, 4096, 1)?, Mirror::noisy(there, 4096, 2)?);
        let gate = Gate::across(there)?;
        target.copy(there, &source, 0..4096, 0)?;
        source.fill(here, 0..4096, &[5])?;
        gate.open();
        target.check(here)?;
        source.check(there)
    })
}

fn events_cross_devices(subject: &Subject) -> Checked {
    with_each_peer(subject, |here, there| {
        SlowWork::new(here)?.enqueue(here)?;
        let first = here.marker()?;
        let second = there.after(&[&first]).with_event().barrier()?;
        second.wait()?;
        ensure!(first.is_complete()?, "an event ended before the one in its wait list");
        Ok(here.after(&[&first, &second]).with_event().barrier()?.wait()?)
    })
}

fn a_migration_leaves_mapped_bytes_alone(subject: &Subject) -> Checked {
    with_each_peer(subject, |here, there| {
        let mirror = Mirror::noisy(here, 4096, 1)?;
        let mut map = here.map_mut(mirror.slice(100..200)?)?;
        map.fill(7);
        mirror.fill(there, 200..300, &[8])?;
        mirror.copy(here, &mirror, 250..350, 0)?;
        mirror.check_range(there, 0..100)?;
        same("the map, after its buffer went away and came back", &map, &[7; 100])?;
        mirror.expect(100, &map, "the map");
        drop(map);
        mirror.check(there)
    })
}

fn buffers_cross_contexts_that_share_a_device(subject: &Subject) -> Checked {
    with_each_peer(subject, |here, there| {
        let alone = Context::new([here.device()])?.queue()?;
        let (wide, narrow) = (Mirror::noisy(there, 4096, 1)?, Mirror::noisy(&alone, 4096, 2)?);
        narrow.copy(&alone, &wide, 0..1000, 5)?;
        wide.copy(here, &narrow, 0..4096, 0)?;
        wide.check(there)
    })
}
