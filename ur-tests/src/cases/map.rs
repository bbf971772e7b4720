//! Maps: their bytes, and what may happen to a buffer while they live.

use std::mem;
use std::ptr::NonNull;

use ur_core::{Buffer, BufferOptions, Context, Placement, Queue};

use super::pairs;
use crate::case::{Checked, named};
use crate::delay::SlowWork;
use crate::expect::{During, code, ensure, refused, same};
use crate::mirror::{Mirror, lay_out};
use crate::model::{KIB, MIB, Side, noise, shape, side};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["map":
        every_mode_at_edge_sizes_and_alignments,
        whole_buffers,
        disjoint_writing_maps_are_live_together,
        reading_maps_may_overlap,
        an_overwriting_map_is_written_back,
        an_overwriting_map_shows_no_foreign_bytes,
        an_overwriting_map_starts_as_zeros_in_every_kind_of_memory,
        commands_conflict_by_byte_range,
        commands_beside_a_map_keep_their_bytes,
        elements_are_aligned_at_any_offset,
        an_empty_map_conflicts_with_nothing,
        a_map_outlives_its_buffer_and_queue,
        a_forgotten_map_keeps_its_range,
        a_map_follows_work_on_other_queues,
        another_queue_can_unmap,
    ]
}

fn every_mode_at_edge_sizes_and_alignments(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (ranges, size) = lay_out(pairs([0, 1, 4, 15], [1, 3, 16, 4097, 300 * KIB + 1]));
    let mirror = Mirror::noisy(&queue, size, 1)?;
    for (index, range) in ranges.into_iter().enumerate() {
        mirror.check_mapped(&queue, range.clone())?;
        mirror.update_mapped(&queue, range.start, &noise(range.len(), index))?;
        mirror.check_range(&queue, range.clone())?;
        mirror.overwrite_mapped(&queue, range.start, &noise(range.len(), 100 + index))?;
    }
    mirror.check(&queue)
}

fn whole_buffers(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    for size in [1, 4096, 9 * MIB + 1] {
        let mirror = Mirror::zeroed(queue.context(), size)?;
        mirror.overwrite_mapped(&queue, 0, &noise(size, 1))?;
        mirror.update_mapped(&queue, 0, &noise(size, 2))?;
        mirror.check_mapped(&queue, 0..size)?;
        mirror.check(&queue)?;
    }
    Ok(())
}

fn disjoint_writing_maps_are_live_together(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 100, 1)?;
    let mut low = queue.map_mut(mirror.slice(0..32)?)?;
    let mut high = queue.map_mut(mirror.slice(32..64)?)?;
    for range in [16..48, 0..1, 63..65, 0..100] {
        let (slice, what) = (mirror.slice(range.clone())?, format!("a third map, of {range:?},"));
        refused(&what, code::OPERATION, queue.map_mut(slice))?;
        refused(&what, code::OPERATION, queue.map_overwrite(slice))?;
        refused(&what, code::OPERATION, queue.map(slice))?;
    }
    low.fill(1);
    high.fill(2);
    mirror.expect(0, &low, "the first map");
    mirror.expect(32, &high, "the second map");
    drop((low, high));
    mirror.check(&queue)
}

fn reading_maps_may_overlap(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 100, 1)?;
    let (first, twin) = (queue.map(mirror.slice(10..60)?)?, queue.map(mirror.slice(10..60)?)?);
    mirror.check_mapped(&queue, 0..100)?;
    drop(first);
    refused("a fill under the map that is left", code::OPERATION, queue.fill(&mirror.buffer, 1))?;
    mirror.compare(10, &twin)?;
    drop(twin);
    mirror.fill(&queue, 0..100, &[1])?;
    mirror.check(&queue)
}

fn an_overwriting_map_is_written_back(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 64, 1)?;
    mirror.overwrite_mapped(&queue, 16, &[7; 16])?;
    mirror.check(&queue)
}

fn an_overwriting_map_shows_no_foreign_bytes(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    queue.fill(&queue.context().buffer::<u8>(4096)?, 0xee)?;
    queue.finish()?;
    let map = queue.map_overwrite(&queue.context().buffer::<u8>(4096)?)?;
    same("an overwriting map of a new buffer", &map, &[0; 4096])
}

fn an_overwriting_map_starts_as_zeros_in_every_kind_of_memory(subject: &Subject) -> Checked {
    let check = |queue: &Queue, buffer: &Buffer<u128>| {
        queue.fill(buffer, 9)?;
        let mut map = queue.map_overwrite(buffer.slice(1..3)?)?;
        same("the map", &map, &[0, 0])?;
        map[0] = 1;
        drop(map);
        same("the buffer", &queue.read_vec(buffer)?, &[9, 1, 0, 9])
    };
    let peer = subject.peers()?.pop().expect("there are peers");
    for queue in [subject.queue()?, Context::new([subject.device(), &peer])?.queue()?] {
        for placement in [Placement::Device, Placement::Host, Placement::Shared] {
            let buffer =
                queue.context().buffer_with(4, BufferOptions::new().placement(placement))?;
            check(&queue, &buffer).during(format_args!("{placement:?}"))?;
        }
        let mut own = [5; 4];
        // SAFETY: the array outlives the buffer, and is not touched meanwhile.
        let wrapped =
            unsafe { queue.context().wrap(NonNull::from(&mut own[..]), BufferOptions::new()) }?;
        check(&queue, &wrapped).during("wrapped memory")?;
    }
    Ok(())
}

fn commands_conflict_by_byte_range(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (mirror, other) = (Mirror::noisy(&queue, 1000, 1)?, Mirror::noisy(&queue, 1000, 2)?);
    // Rows of 10 bytes, 100 apart, whose third meets the map from 210 to 300 if they move by one.
    let rows = |x| mirror.buffer.rect().at(x, 0, 0).row_pitch(100);
    let region = [10, 5, 1];
    for writing in [false, true] {
        let mapped = mirror.slice(210..300)?;
        let map = if writing { queue.map_mut(mapped)?.into() } else { queue.map(mapped)? };
        for range in [209..211, 299..301, 0..1000] {
            let (slice, size) = (mirror.slice(range.clone())?, range.len());
            let beside = other.slice(range.clone())?;
            let writes = [
                queue.fill(slice, 9),
                queue.write(slice, &vec![9; size]),
                queue.copy(beside, slice),
                queue.copy_rect(other.buffer.rect(), rows(1), region),
                queue.write_rect(rows(1), Side::PACKED.of([9; 50]), region),
            ];
            for (index, outcome) in writes.into_iter().enumerate() {
                refused(format_args!("write {index} of {range:?}"), code::OPERATION, outcome)?;
            }
            let reads = [
                mirror.check_range(&queue, range.clone()),
                other.copy(&queue, &mirror, range.clone(), range.start),
                mirror.check_rect(&queue, shape(side([1, 0, 0], 100, 0), Side::PACKED, region)),
            ];
            for (index, outcome) in reads.into_iter().enumerate() {
                ensure!(outcome.is_ok() != writing, "read {index} of {range:?} gave {outcome:?}");
            }
        }
        mirror.copy_rect(&queue, &other, shape(Side::PACKED, side([0; 3], 100, 0), region))?;
        queue.unmap(map)?;
    }
    mirror.check(&queue)?;
    other.check(&queue)
}

fn commands_beside_a_map_keep_their_bytes(subject: &Subject) -> Checked {
    let [queue, second] = subject.queues()?;
    let mirror = Mirror::noisy(&queue, 8192, 1)?;
    let mut map = queue.map_mut(mirror.slice(1001..2003)?)?;
    map.fill(5);
    mirror.fill(&second, 0..1001, &noise(7, 2))?;
    mirror.copy(&queue, &mirror, 4000..5000, 2003)?;
    mirror.check_range(&second, 2003..8192)?;
    same("the map, after commands on both sides of it", &map, &[5; 1002])?;
    mirror.expect(1001, &map, "the map");
    drop(map);
    mirror.check(&second)
}

fn elements_are_aligned_at_any_offset(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 100, 1)?;
    for offset in 0..17 {
        let mut map = queue.map_mut(mirror.slice(offset..offset + 32)?.cast::<u128>()?)?;
        ensure!(map.as_ptr().is_aligned(), "the elements at byte {offset} are not aligned");
        mirror.compare(offset, bytemuck::cast_slice(&map))?;
        map.reverse();
        mirror.expect(offset, bytemuck::cast_slice(&map), format!("a map at byte {offset}"));
    }
    mirror.check(&queue)
}

fn an_empty_map_conflicts_with_nothing(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 64, 1)?;
    let maps = [queue.map_mut(mirror.slice(9..9)?)?, queue.map_mut(mirror.slice(64..64)?)?];
    ensure!(maps.iter().all(|map| map.is_empty()), "a map of no bytes has some");
    mirror.fill(&queue, 0..64, &[3])?;
    drop(maps);
    mirror.check(&queue)
}

fn a_map_outlives_its_buffer_and_queue(subject: &Subject) -> Checked {
    let (queue, bytes) = (subject.queue()?, noise(64 * KIB, 1));
    let mut map = queue.map_mut(&Mirror::holding(&queue, &bytes)?.buffer)?;
    drop(queue);
    // These would get the memory if it had been freed.
    let queue = subject.queue()?;
    let others = [Mirror::noisy(&queue, 64 * KIB, 2)?, Mirror::noisy(&queue, 64 * KIB, 3)?];
    same("the map", &map, &bytes)?;
    map.fill(0);
    drop(map);
    others.iter().try_for_each(|other| other.check(&queue))
}

fn a_forgotten_map_keeps_its_range(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 64, 1)?;
    mem::forget(queue.map_mut(mirror.slice(0..8)?)?);
    refused("a read under a forgotten map", code::OPERATION, queue.read_vec(&mirror.buffer))?;
    mirror.fill(&queue, 8..64, &[1, 2])?;
    mirror.check_range(&queue, 8..64)
}

fn a_map_follows_work_on_other_queues(subject: &Subject) -> Checked {
    let [busy, mapper] = subject.queues()?;
    let slow = SlowWork::new(&busy)?;
    let (mirror, copy) = (Mirror::noisy(&busy, 4096, 1)?, Mirror::noisy(&busy, 4096, 2)?);
    slow.enqueue(&busy)?;
    mirror.fill(&busy, 0..4096, &[1, 2])?;
    mirror.check_mapped(&mapper, 0..4096)?;
    slow.enqueue(&busy)?;
    copy.copy(&busy, &mirror, 0..4096, 0)?;
    mirror.overwrite_mapped(&mapper, 0, &noise(4096, 3))?;
    copy.check(&mapper)?;
    mirror.check(&busy)
}

fn another_queue_can_unmap(subject: &Subject) -> Checked {
    let [first, second, third] = subject.queues()?;
    let mirror = Mirror::noisy(&first, MIB, 1)?;
    let mut map = first.map_mut(mirror.slice(5..MIB - 5)?)?;
    map.reverse();
    mirror.expect(5, &map, "the map");
    let unmapped = second.with_event().unmap(map)?;
    mirror.check(&third)?;
    ensure!(unmapped.is_complete()?, "the bytes were read before the unmap was complete");
    Ok(())
}
