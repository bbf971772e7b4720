//! Cases for reads and writes of one contiguous range, at sizes on both sides of each staging threshold.
//! They also check that a new buffer reads as zeros, whatever its memory held before.

use ur_core::{Access, BufferOptions, Context, ContextOptions, Rect};

use super::{around_powers, pairs};
use crate::case::{Checked, named};
use crate::delay::{Gate, SlowWork};
use crate::expect::{During, ensure, same};
use crate::mirror::{Mirror, lay_out};
use crate::model::{KIB, MIB, Side, noise, shape, side};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["transfer":
        small_sizes_at_every_alignment,
        sizes_around_powers_of_two,
        shared_among_threads,
        larger_than_the_caches,
        a_write_is_done_with_its_source_on_return,
        small_writes_wait_for_no_earlier_work,
        small_writes_between_commands_on_a_busy_queue,
        a_buffer_from_a_slice,
        every_command_takes_an_empty_buffer,
        an_uninitialized_buffer_keeps_what_is_written,
        access_flags_hinder_no_command,
        new_pooled_buffers_read_as_zeros,
        new_unpooled_buffers_read_as_zeros,
        live_buffers_share_no_byte,
    ]
}

/// Writes ranges of `(skew, size)` from host memory of varying alignment, and reads each back.
fn check(subject: &Subject, ranges: impl IntoIterator<Item = (usize, usize)>) -> Checked {
    let (queue, (ranges, size)) = (subject.queue()?, lay_out(ranges));
    let mirror = Mirror::noisy(&queue, size, usize::MAX)?;
    for (index, range) in ranges.iter().enumerate() {
        let skew = index % 13;
        mirror.write(&queue, range.start, &noise(skew + range.len(), index)[skew..])?;
    }
    mirror.check(&queue)?;
    ranges.into_iter().try_for_each(|range| mirror.check_range(&queue, range))
}

fn small_sizes_at_every_alignment(subject: &Subject) -> Checked {
    check(subject, pairs(0..17, [1, 2, 3, 4, 7, 8, 15, 16, 17, 31, 33, 63, 64, 65, 129]))
}

fn sizes_around_powers_of_two(subject: &Subject) -> Checked {
    check(subject, around_powers(8..=21).map(|size| (size % 5 * 3, size)))
}

fn shared_among_threads(subject: &Subject) -> Checked {
    check(subject, [(1, 8 * MIB - 1), (0, 8 * MIB), (33, 8 * MIB + 1)])
}

fn larger_than_the_caches(subject: &Subject) -> Checked {
    check(subject, [(7, 33 * MIB + 5)])
}

fn a_write_is_done_with_its_source_on_return(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    for size in [16, 64 * KIB, MIB] {
        let (mirror, mut host) = (Mirror::zeroed(queue.context(), 8 * size)?, vec![0; size]);
        for part in 0..8 {
            host.fill(part as u8 + 1);
            mirror.write(&queue, part * size, &host)?;
        }
        host.fill(0xff);
        mirror.check(&queue)?;
    }
    Ok(())
}

/// A write that waited would never return, as the gate opens afterwards.
fn small_writes_wait_for_no_earlier_work(subject: &Subject) -> Checked {
    let [held, other] = subject.queues()?;
    let mirror = Mirror::noisy(&held, 200 * KIB, 0)?;
    let (before, gate) = (held.context().buffer(mirror.buffer.len())?, Gate::across(&held)?);
    held.fill(&before, 0)?;
    held.copy(&mirror.buffer, &before)?;
    // The other queue is idle, but its writes follow the copy.
    for (round, size) in [1, 64, 4099, 64 * KIB].repeat(8).into_iter().enumerate() {
        let queue = if round % 3 == 0 { &other } else { &held };
        mirror.write(queue, 4001 * round, &noise(size, round + 1))?;
    }
    let last = held.with_event().write(before.slice(..1)?, &noise(200 * KIB, 0)[..1])?;
    ensure!(!last.is_complete()?, "a write ended before the work that it follows");
    gate.open();
    same("the bytes before the writes", &held.read_vec(&before)?, &noise(200 * KIB, 0))?;
    mirror.check(&held)
}

/// The writes hold several times the memory that a queue keeps for their data.
fn small_writes_between_commands_on_a_busy_queue(subject: &Subject) -> Checked {
    const SIZE: usize = 8 * KIB + 3;
    let queue = subject.queue()?;
    let (slow, data) = (SlowWork::new(&queue)?, noise(800 * SIZE, 1));
    let (one, all) = (queue.context().buffer(SIZE)?, queue.context().buffer(data.len())?);
    for (index, part) in data.chunks(SIZE).enumerate() {
        if index % 400 == 0 {
            slow.enqueue(&queue)?;
        }
        queue.write(&one, part)?;
        queue.copy(&one, all.slice(index * SIZE..(index + 1) * SIZE)?)?;
    }
    same("the copies", &queue.read_vec(&all)?, &data)
}

fn a_buffer_from_a_slice(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    [0, 1, 1000, MIB + 1].into_iter().try_for_each(|len| {
        let elements: Vec<_> = (0..len as u32).map(|index| index.wrapping_mul(77_777)).collect();
        let buffer = queue.context().buffer_from(&elements)?;
        same(format_args!("{len} elements"), &queue.read_vec(&buffer)?, &elements)
    })
}

fn every_command_takes_an_empty_buffer(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 64, 1)?;
    let unpooled = Context::with_options([subject.device()], ContextOptions::new().pooling(false))?;
    for empty in [queue.context().buffer(0)?, unpooled.buffer(0)?, mirror.buffer.view(7..7)?] {
        ensure!(empty.is_empty() && empty.cast::<u64>()?.is_empty(), "{empty:?} is not empty");
        queue.fill(&empty, 1)?;
        queue.copy(&empty, mirror.slice(3..3)?)?;
        queue.with_event().write(&empty, &[])?.wait()?;
        same("a read", &queue.read_vec(&empty)?, &[])?;
        same("a transfer", &queue.read_async(&empty, Vec::new())?.wait()?, &[])?;
        same("a map", &queue.map_mut(&empty)?, &[])?;
        ensure!(queue.write(&empty, &[1]).is_err(), "{empty:?} took an element");
    }
    mirror.check(&queue)
}

fn an_uninitialized_buffer_keeps_what_is_written(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    // SAFETY: only the two rows that are written are read.
    let options = unsafe { BufferOptions::new().uninitialized() };
    let buffer = queue.context().buffer_with::<u8>(64, options)?;
    // A rect with gaps needs the old bytes, as a kernel does.
    let rows = buffer.rect().row_pitch(32);
    queue.write_rect(rows, Rect::new([1, 2, 3, 4]), [2, 2, 1])?;
    same("the first row", &queue.read_vec(buffer.slice(..2)?)?, &[1, 2])?;
    same("the second row", &queue.read_vec(buffer.slice(32..34)?)?, &[3, 4])
}

fn access_flags_hinder_no_command(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    for access in [Access::ReadWrite, Access::ReadOnly, Access::WriteOnly] {
        let buffer = queue.context().buffer_with(4096, BufferOptions::new().access(access))?;
        let mirror = Mirror::of(buffer);
        let commands = || {
            mirror.write(&queue, 0, &noise(500, 1))?;
            mirror.fill(&queue, 500..800, &[1, 2, 3])?;
            mirror.copy(&queue, &mirror, 400..600, 1000)?;
            mirror.copy_rect(
                &queue,
                &mirror,
                shape(Side::PACKED, side([0, 40, 0], 50, 0), [9, 9, 1]),
            )?;
            mirror.update_mapped(&queue, 3000, &noise(100, 2))?;
            mirror.check(&queue)
        };
        commands().during(format_args!("{access:?}"))?;
    }
    Ok(())
}

fn new_pooled_buffers_read_as_zeros(subject: &Subject) -> Checked {
    new_buffers_read_as_zeros(subject, true)
}

fn new_unpooled_buffers_read_as_zeros(subject: &Subject) -> Checked {
    new_buffers_read_as_zeros(subject, false)
}

/// Each kind of first use gets memory that was just dirtied, and none of them covers all of it.
fn new_buffers_read_as_zeros(subject: &Subject, pooling: bool) -> Checked {
    let options = ContextOptions::new().pooling(pooling);
    let context = Context::with_options([subject.device()], options)?;
    let queue = context.queue()?;
    for size in [8, 257, 4096, 64 * KIB + 1, MIB + 3] {
        let other = Mirror::noisy(&queue, size, size)?;
        let ends = shape(Side::PACKED, side([0; 3], size - 2, 0), [2, 2, 1]);
        let first_uses: [&dyn Fn(&Mirror) -> Checked; 10] = [
            &|_| Ok(()),
            &|new| new.fill(&queue, 0..size - 1, &[7]),
            &|new| new.write(&queue, 1, &noise(size - 1, 1)),
            &|new| new.copy(&queue, &other, 0..size / 2, 2),
            &|new| new.copy(&queue, new, 0..size / 2, size / 2),
            &|new| new.copy_rect(&queue, &other, ends),
            &|new| new.check_mapped(&queue, 0..size),
            &|new| new.update_mapped(&queue, 0, &noise(size, 2)),
            &|new| new.overwrite_mapped(&queue, 1, &[9; 3]),
            &|new| other.copy(&queue, new, 0..size, 0).and_then(|()| other.check(&queue)),
        ];
        for (index, first_use) in first_uses.iter().enumerate() {
            queue.fill(&context.buffer::<u8>(size)?, 0xee)?;
            queue.finish()?;
            let new = Mirror::zeroed(&context, size)?;
            first_use(&new).and_then(|()| new.check(&queue)).during(format_args!("use {index}"))?;
        }
    }
    Ok(())
}

fn live_buffers_share_no_byte(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mut rng = fastrand::Rng::with_seed(3);
    let mut live = Vec::new();
    for step in 0..400 {
        let scale = 1 << rng.u32(..17);
        let mirror = Mirror::zeroed(queue.context(), scale + rng.usize(..2) * rng.usize(..scale))?;
        mirror.fill(&queue, 0..mirror.len(), &[(step % 255) as u8 + 1])?;
        live.push(mirror);
        if step % 3 == 2 {
            live.swap_remove(rng.usize(..live.len()));
        }
    }
    live.iter().try_for_each(|mirror| mirror.check(&queue))
}
