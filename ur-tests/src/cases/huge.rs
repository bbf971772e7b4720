//! Cases with offsets and sizes that 32 bits cannot hold, and with more rows than one binding or one
//! dimension of a grid covers. In buffers of over 4 GiB, only a few windows are compared.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use ur_core::{DeviceKind, Features, Queue};
use ur_system::machine;

use crate::case::{Checked, Stop, named};
use crate::expect::same;
use crate::mirror::Mirror;
use crate::model::{KIB, MIB, noise, shape, side};
use crate::{Case, Subject};

const TWO_GIB: u64 = 1 << 31;
const SIZE: u64 = 2 * TWO_GIB + 4 * MIB as u64;
/// The bytes of a window on either side of its centre.
const WINDOW_RADIUS: usize = MIB;
/// The memory that a case leaves free for its model, its driver and the rest of the machine.
const SPARE_MEMORY: u64 = 1 << 30;
/// How long a case waits for memory, which an earlier case's driver may still be freeing.
const MEMORY_WAIT: Duration = Duration::from_secs(10);

pub(super) fn cases() -> Vec<Case> {
    let groups = [
        named!["copy": more_than_4_gib_at_once],
        named!["copy_rect": seventy_million_rows],
        named!["transfer": every_command_crosses_4_gib],
    ];
    groups.concat()
}

/// Whether the case with this name is one of those with buffers of over 4 GiB.
pub(crate) fn needs_gigabytes(case: &str) -> bool {
    case.contains("4_gib")
}

/// Skips unless the device holds this many buffers of this size. Devices may share the host's memory, so
/// only one such case of a process runs at a time, and only once that much of it is free.
fn reserve_memory(subject: &Subject, buffers: u64, size: u64) -> Checked<MutexGuard<'static, ()>> {
    static LARGE_CASE: Mutex<()> = Mutex::new(());
    let info = subject.device().info();
    let largest = info.limits.buffer_bytes.min(isize::MAX as u64);
    if largest < size {
        return Err(Stop::Skip(format!("needs a buffer of {size} bytes; the limit is {largest}")));
    }
    let (needed, memory) = (buffers * size, info.memory_bytes);
    if memory < needed {
        return Err(Stop::Skip(format!("needs {needed} bytes of memory; the device has {memory}")));
    }
    let reservation = LARGE_CASE.lock().unwrap_or_else(PoisonError::into_inner);
    if info.kind == DeviceKind::Cpu || info.features.contains(Features::UNIFIED_MEMORY) {
        wait_for_free_memory(needed + SPARE_MEMORY)?;
    }
    Ok(reservation)
}

/// Skips if other programs keep the memory. The system would grant it, and then kill a process.
fn wait_for_free_memory(needed: u64) -> Checked {
    let start = Instant::now();
    while let Some(free) = machine::available_memory_bytes().filter(|&free| free < needed) {
        if start.elapsed() > MEMORY_WAIT {
            let reason = format!("needs {needed} bytes of free memory; the machine has {free}");
            return Err(Stop::Skip(reason));
        }
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

/// The ranges that are compared: both ends, and the places where signed and unsigned 32-bit numbers
/// wrap. The model's other pages are never touched, so they cost no memory.
fn windows() -> [Range<usize>; 6] {
    let around = |centre: u64| centre as usize - WINDOW_RADIUS..centre as usize + WINDOW_RADIUS;
    let (start, end) = (WINDOW_RADIUS as u64, SIZE - WINDOW_RADIUS as u64);
    [start, TWO_GIB / 2, TWO_GIB, TWO_GIB / 2 * 3, 2 * TWO_GIB, end].map(around)
}

fn check(queue: &Queue, mirror: &Mirror) -> Checked {
    windows().into_iter().try_for_each(|window| mirror.check_range(queue, window))
}

fn fill_all_from(queue: &Queue, mirror: &Mirror, offset: usize, pattern: &[u8]) -> Checked {
    let end = offset + (mirror.len() - 2 * offset) / pattern.len() * pattern.len();
    queue.fill_pattern(mirror.slice(offset..end)?, pattern)?;
    for window in windows() {
        let filled = window.start.max(offset)..window.end.min(end);
        let bytes: Vec<_> =
            filled.clone().map(|at| pattern[(at - offset) % pattern.len()]).collect();
        let command = format!("a fill of {offset}..{end} with a {}-byte pattern", pattern.len());
        mirror.expect(filled.start, &bytes, command);
    }
    check(queue, mirror)
}

fn every_command_crosses_4_gib(subject: &Subject) -> Checked {
    let _reservation = reserve_memory(subject, 1, SIZE)?;
    let queue = subject.queue()?;
    let mirror = Mirror::zeroed(queue.context(), SIZE as usize)?;
    let (half, edge) = (TWO_GIB as usize, 2 * TWO_GIB as usize);
    fill_all_from(&queue, &mirror, 0, &noise(4, 1))?;
    // 2^32 is no multiple of 7, so a wrapped offset shifts the pattern.
    fill_all_from(&queue, &mirror, 3, &noise(7, 2))?;
    mirror.write(&queue, 0, &noise(WINDOW_RADIUS, 3))?;

    let near = side([1, 0, 0], 1500, 0);
    let across = side([edge - 5000, 0, 0], 1024, 0);
    let (signed, unsigned) = (side([16, 0, 0], half + 4096, 0), side([7, 0, 0], edge + 9001, 0));
    let slices = side([2048, 0, 0], 512, half + 16 * KIB);
    let steps: [&dyn Fn() -> Checked; 9] = [
        &|| mirror.fill(&queue, edge - 1001..edge + 2002, &noise(3, 4)),
        &|| mirror.fill(&queue, edge + 128..edge + 256 * KIB, &noise(16, 5)),
        &|| mirror.fill(&queue, edge - 1500..edge + 1500, &noise(1000, 6)),
        &|| mirror.write(&queue, edge - 300 * KIB - 1, &noise(600 * KIB, 7)),
        &|| mirror.copy(&queue, &mirror, 5..70_000, edge - 33_333),
        &|| mirror.copy(&queue, &mirror, edge - 77..edge + 50_000, half - 999),
        &|| mirror.update_mapped(&queue, edge - 100, &noise(333, 8)),
        &|| mirror.overwrite_mapped(&queue, edge + 4097, &noise(333, 9)),
        &|| mirror.check_mapped(&queue, edge - 5000..edge + 5000),
    ];
    for step in steps {
        step()?;
        check(&queue, &mirror)?;
    }
    let rects = [
        (across, [1000, 10, 1]),
        (signed, [64, 3, 1]),
        (signed, [5, 3, 1]),
        (unsigned, [301, 2, 1]),
        (slices, [256, 4, 3]),
    ];
    for (index, (far, region)) in rects.into_iter().enumerate() {
        let near = near.moved(100 * KIB * (index + 1));
        mirror.copy_rect(&queue, &mirror, shape(near, far, region))?;
        check(&queue, &mirror)?;
        mirror.write_rect(&queue, &noise(WINDOW_RADIUS, index), shape(near, far, region))?;
        mirror.check_rect(&queue, shape(far, near, region))?;
        mirror.copy_rect(&queue, &mirror, shape(far, near.moved(50 * KIB), region))?;
        check(&queue, &mirror)?;
    }
    Ok(())
}

fn more_than_4_gib_at_once(subject: &Subject) -> Checked {
    let _reservation = reserve_memory(subject, 2, SIZE)?;
    let (queue, size) = (subject.queue()?, SIZE as usize);
    let source = Mirror::zeroed(queue.context(), size)?;
    let target = Mirror::zeroed(queue.context(), size)?;
    fill_all_from(&queue, &source, 0, &noise(4, 1))?;
    for window in windows() {
        source.write(&queue, window.start, &noise(window.len(), window.start))?;
    }
    queue.copy(&source.buffer, &target.buffer)?;
    for window in windows() {
        target.expect(window.start, &source.expected(window), "a copy of the whole buffer");
    }
    check(&queue, &target)?;

    let (pitch, width) = (64 * KIB, 64 * KIB - 16);
    for window in windows() {
        source.write(&queue, window.start, &noise(window.len(), window.end))?;
        for row in window.step_by(pitch) {
            target.expect(row, &source.expected(row..row + width), "a rect copy of every row");
        }
    }
    let [from, to] = [&source, &target].map(|mirror| mirror.buffer.rect().row_pitch(pitch));
    queue.copy_rect(from, to, [width, size / pitch, 1])?;
    check(&queue, &target)
}

/// The odd bytes of the target get the even ones of the source, which repeats every 7.
fn seventy_million_rows(subject: &Subject) -> Checked {
    const ROWS: usize = 70_000_000;
    let _reservation = reserve_memory(subject, 2, 2 * ROWS as u64)?;
    let queue = subject.queue()?;
    let (source, target) = (queue.context().buffer(2 * ROWS)?, queue.context().buffer(2 * ROWS)?);
    queue.fill_pattern(&source, &[1_u8, 2, 3, 4, 5, 6, 7])?;
    queue.fill_pattern(&target, &[8, 9])?;
    let (from, to) = (source.rect().row_pitch(2), target.rect().at(1, 0, 0).row_pitch(2));
    queue.copy_rect(from, to, [1, ROWS, 1])?;
    let expected = [8, 1, 8, 3, 8, 5, 8, 7, 8, 2, 8, 4, 8, 6].repeat(ROWS / 7);
    same("the target", &queue.read_vec(&target)?, &expected)
}
