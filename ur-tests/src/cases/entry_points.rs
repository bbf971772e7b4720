//! The handle entry points: what they refuse and in which order, and the forms that don't block.

use std::ffi::c_void;
use std::{ptr, slice};

use ur_core::handle::{self, EventOut, MemHandle, WaitList};
use ur_core::{Access, BufferOptions, Event, Queue, Result};

use super::validation::BAD_RECTS;
use crate::case::{Checked, named};
use crate::delay::Gate;
use crate::expect::{During, code, ensure, refused, same};
use crate::mirror::Mirror;
use crate::model::{KIB, MIB, Side, noise, shape, side};
use crate::{Case, Subject};

const SIZE: usize = 4096;

pub(super) fn cases() -> Vec<Case> {
    let validation = named!["validation":
        null_handles,
        null_pointers,
        wait_list_rules,
        offsets_and_sizes_out_of_bounds,
        rect_rules_behind_handles,
        oneapi_fill_rules,
        the_first_broken_rule_decides,
    ];
    let transfer = named!["transfer": handles_move_the_right_bytes, without_blocking];
    [validation, transfer, named!["map": through_handles]].concat()
}

#[derive(Clone, std::marker::Copy, Debug, PartialEq, Eq)]
enum Entry {
    Wait,
    Read,
    Write,
    Copy,
    CopyRect,
    ReadRect,
    WriteRect,
    Fill,
    Map,
    Unmap,
}
use Entry::{Copy, CopyRect, Fill, Map, Read, ReadRect, Unmap, Wait, Write, WriteRect};

const ENTRIES: [Entry; 10] =
    [Wait, Read, Write, Copy, CopyRect, ReadRect, WriteRect, Fill, Map, Unmap];

/// The arguments of any entry point. Those with one buffer take `target`.
#[derive(Clone, std::marker::Copy)]
struct Call<'a> {
    queue: Option<&'a Queue>,
    source: MemHandle<'a>,
    target: MemHandle<'a>,
    blocking: bool,
    /// Host memory, a pattern or a mapped pointer.
    host: *mut c_void,
    /// A map's flags, or a pattern's size.
    detail: u32,
    offsets: [u64; 2],
    size: u64,
    sides: [Side; 2],
    region: [usize; 3],
    list: (u32, WaitList<'a>),
}

impl Call<'_> {
    /// Returns the pointer of a map.
    ///
    /// # Safety
    ///
    /// The entry point's own rules hold, or it must refuse the call.
    #[rustfmt::skip]
    unsafe fn make(self, entry: Entry, event: EventOut<'_>) -> Result<*mut c_void> {
        let Self { queue, source, target, blocking, host, detail, size, list: (n, list), .. } = self;
        let ([from, to], region) = (self.offsets, self.region.map(|number| number as u64));
        let [(a, a_row, a_slice), (b, b_row, b_slice)] = self.sides.map(|side| {
            (side.origin.map(|number| number as u64), side.row as u64, side.slice as u64)
        });
        let mut mapped = ptr::null_mut();
        let result = Some(&mut mapped).filter(|_| !host.is_null());
        // SAFETY: the caller guarantees that the wait list and the host memory are valid for the call.
        unsafe {
            match entry {
                Wait => handle::wait(queue, n, list, event),
                Read => handle::read(queue, target, blocking, to, size, host, n, list, event),
                Write => handle::write(queue, target, blocking, to, size, host, n, list, event),
                Copy => handle::copy(queue, source, target, from, to, size, n, list, event),
                CopyRect => handle::copy_rect(
                    queue, source, target, a, b, region, a_row, a_slice, b_row, b_slice, n, list, event,
                ),
                ReadRect => handle::read_rect(
                    queue, target, blocking, b, a, region, b_row, b_slice, a_row, a_slice, host, n, list, event,
                ),
                WriteRect => handle::write_rect(
                    queue, target, blocking, b, a, region, b_row, b_slice, a_row, a_slice, host, n, list, event,
                ),
                Fill => handle::fill(queue, target, host, detail.into(), to, size, n, list, event),
                Map => handle::map(queue, target, blocking, detail, to, size, n, list, event, result),
                Unmap => handle::unmap(queue, target, host, n, list, event),
            }
        }
        .map(|()| mapped)
    }

    /// Expects a refusal that hands out no event.
    fn refused(self, entry: Entry, what: &str, code: u32) -> Checked {
        let mut event = None;
        // SAFETY: the host memory is the rig's, which a call that got through could not outrun.
        let outcome = unsafe { self.make(entry, Some(&mut event)) };
        refused(format_args!("{entry:?} with {what}"), code, outcome)?;
        ensure!(event.is_none(), "{entry:?} with {what} was refused, but gave an event");
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`make`](Self::make).
    unsafe fn enqueue(self, entry: Entry) -> Checked<(Event, *mut c_void)> {
        let mut event = None;
        // SAFETY: the caller guarantees that the wait list and the host memory are valid for the call.
        let mapped = unsafe { self.make(entry, Some(&mut event)) }?;
        ensure!(event.is_some(), "{entry:?} gave no event");
        Ok((event.expect("it is there"), mapped))
    }
}

/// Hands `body` a call that every entry point but unmap accepts, and checks afterwards that the
/// buffers hold what their mirrors expect.
fn with_call(subject: &Subject, body: impl FnOnce(Call<'_>, [&Mirror; 2]) -> Checked) -> Checked {
    let queue = subject.queue()?;
    let mirror = |access, seed| -> Checked<Mirror> {
        let options = BufferOptions::new().access(access);
        let mirror = Mirror::of(queue.context().buffer_with(SIZE, options)?);
        mirror.write(&queue, 0, &noise(SIZE, seed)).map(|()| mirror)
    };
    let (source, target) = (mirror(Access::WriteOnly, 1)?, mirror(Access::ReadOnly, 2)?);
    let mut host = noise(2 * SIZE, 3);
    let call = Call {
        queue: Some(&queue),
        source: Some(source.buffer.bytes()),
        target: Some(target.buffer.bytes()),
        blocking: true,
        host: host.as_mut_ptr().cast(),
        detail: 4,
        offsets: [0, 0],
        size: SIZE as u64,
        sides: [side([0; 3], SIZE, SIZE); 2],
        region: [SIZE, 1, 1],
        list: (0, ptr::null()),
    };
    body(call, [&source, &target])?;
    same("the rig's host memory", &host, &noise(2 * SIZE, 3))?;
    source.check(&queue)?;
    target.check(&queue)
}

fn null_handles(subject: &Subject) -> Checked {
    with_call(subject, |call, _| {
        for entry in ENTRIES {
            Call { queue: None, ..call }.refused(entry, "a null queue", code::NULL_HANDLE)?;
            if entry != Wait {
                Call { target: None, ..call }.refused(entry, "a null buffer", code::NULL_HANDLE)?;
            }
            if matches!(entry, Copy | CopyRect) {
                Call { source: None, ..call }.refused(entry, "a null source", code::NULL_HANDLE)?;
            }
        }
        refused("a flush of a null queue", code::NULL_HANDLE, handle::flush(None))?;
        refused("a finish of a null queue", code::NULL_HANDLE, handle::finish(None)).map(drop)
    })
}

fn null_pointers(subject: &Subject) -> Checked {
    with_call(subject, |call, _| {
        [Read, Write, ReadRect, WriteRect, Fill, Map, Unmap].into_iter().try_for_each(|entry| {
            Call { host: ptr::null_mut(), ..call }.refused(entry, "null", code::NULL_POINTER)
        })
    })
}

fn wait_list_rules(subject: &Subject) -> Checked {
    let (good, gate) = (subject.queue()?.marker()?, Gate::closed()?);
    gate.fail();
    ensure!(gate.event.wait().is_err(), "the gate did not fail");
    let (entries, failed) = ([Some(&good), None], [Some(&good), Some(&gate.event)]);
    let lists = [
        ((1, ptr::null()), "a count without a list", code::WAIT_LIST),
        ((0, entries.as_ptr()), "a list without a count", code::WAIT_LIST),
        ((1, entries[1..].as_ptr()), "a null event", code::WAIT_LIST),
        ((2, entries.as_ptr()), "a null event after a good one", code::WAIT_LIST),
        ((2, failed.as_ptr()), "a failed event", code::FAILED_EVENT),
    ];
    with_call(subject, |call, _| {
        super::pairs(ENTRIES, lists).try_for_each(|(entry, (list, what, code))| {
            Call { list, ..call }.refused(entry, what, code)
        })
    })
}

fn offsets_and_sizes_out_of_bounds(subject: &Subject) -> Checked {
    let end = SIZE as u64;
    let ranges =
        [(0, end + 4), (4, end), (end, 4), (end + 4, 0), (u64::MAX - 3, 8), (8, u64::MAX - 3)];
    with_call(subject, |call, _| {
        for (offset, size) in ranges {
            let what = format!("offset {offset} and size {size}");
            for entry in [Read, Write, Copy, Fill, Map] {
                Call { offsets: [0, offset], size, ..call }.refused(entry, &what, code::SIZE)?;
            }
            Call { offsets: [offset, 0], size, ..call }.refused(Copy, &what, code::SIZE)?;
        }
        Ok(())
    })
}

fn rect_rules_behind_handles(subject: &Subject) -> Checked {
    with_call(subject, |call, _| {
        let far = (call.region, side([usize::MAX, 1, 1], SIZE, SIZE));
        for (region, bad) in BAD_RECTS.into_iter().chain([far]) {
            let what = format!("{region:?} at {bad}");
            for entry in [CopyRect, ReadRect, WriteRect] {
                Call { sides: [Side::PACKED, bad], region, ..call }.refused(
                    entry,
                    &what,
                    code::SIZE,
                )?;
            }
            Call { sides: [bad, Side::PACKED], region, ..call }.refused(
                CopyRect,
                &what,
                code::SIZE,
            )?;
        }
        // The size of host memory is unknown, but it cannot run past the last address.
        let wrapping =
            Call { sides: [side([usize::MAX - SIZE, 0, 0], 0, 0), Side::PACKED], ..call };
        wrapping.refused(ReadRect, "a host origin that wraps", code::SIZE)?;
        wrapping.refused(WriteRect, "a host origin that wraps", code::SIZE)
    })
}

fn oneapi_fill_rules(subject: &Subject) -> Checked {
    let fills = [(5, 0, 15), (32, 16, 320), (0, 0, 16), (4, 0, 0), (8, 0, 4), (4, 0, 6), (4, 2, 8)];
    with_call(subject, |call, _| {
        fills.into_iter().try_for_each(|(detail, offset, size)| {
            let what = format!("a {detail}-byte pattern over {size} bytes at {offset}");
            Call { detail, offsets: [0, offset], size, ..call }.refused(Fill, &what, code::SIZE)
        })
    })
}

fn the_first_broken_rule_decides(subject: &Subject) -> Checked {
    with_call(subject, |call, _| {
        let overlap = Call { source: call.target, ..call };
        overlap.refused(Copy, "one buffer on both sides", code::OVERLAP)?;
        let size = Call { size: SIZE as u64 + 1, ..overlap };
        size.refused(Copy, "an overlap and a bad size", code::SIZE)?;
        let list = Call { list: (1, ptr::null()), ..size };
        list.refused(Copy, "a bad size and wait list", code::WAIT_LIST)?;
        let pointer = Call { host: ptr::null_mut(), ..list };
        pointer.refused(Map, "a bad wait list and pointer", code::NULL_POINTER)?;
        let flags = Call { detail: 8, ..pointer };
        flags.refused(Map, "a bad pointer and flag", code::ENUMERATION)?;
        Call { target: None, ..flags }.refused(Map, "a bad flag and handle", code::NULL_HANDLE)
    })
}

fn handles_move_the_right_bytes(subject: &Subject) -> Checked {
    with_call(subject, |call, [source, target]| {
        let (host, mut read) = (noise(2 * SIZE, 3), vec![0; SIZE]);
        let rect = shape(side([3, 2, 1], 40, 400), side([2100, 1, 2], 24, 96), [7, 3, 2]);
        let rects = Call { sides: [rect.source, rect.target], region: rect.region, ..call };
        let into = read.as_mut_ptr().cast();
        // SAFETY: the host memory holds each command's bytes, and those that use it block.
        unsafe {
            Call { offsets: [0, 5], size: 100, ..call }.enqueue(Write)?;
            target.expect(5, &host[..100], "the write");
            Call { offsets: [7, 200], size: 300, ..call }.enqueue(Copy)?;
            target.expect(200, &source.expected(7..307), "the copy");
            Call { detail: 512, offsets: [0, 1024], size: 1024, ..call }.enqueue(Fill)?;
            target.expect(1024, &host[..512].repeat(2), "the fill");
            rects.enqueue(CopyRect)?;
            target.expect_rect(rect, &rect.gather(&source.expected(0..SIZE)), "the rect copy");
            Call { host: into, offsets: [0, 1], size: SIZE as u64 - 1, ..call }.enqueue(Read)?;
            target.compare(1, &read[..SIZE - 1]).during("the read")?;
            rects.enqueue(WriteRect)?;
            target.expect_rect(rect, &rect.gather(&host), "the rect write");
            Call { host: read.as_mut_ptr().cast(), ..rects }.enqueue(ReadRect)?;
            for entry in [Read, Write, Copy] {
                Call { offsets: [SIZE as u64; 2], size: 0, ..call }.enqueue(entry)?.0.wait()?;
            }
        }
        same("the rect read", &rect.gather(&read), &rect.gather(&host))
    })
}

/// Any call here that blocked on the gate would never return.
fn without_blocking(subject: &Subject) -> Checked {
    with_call(subject, |call, _| {
        let queue = call.queue.expect("the rig has a queue");
        for (size, gated) in super::pairs([16, 100 * KIB, 9 * MIB], [false, true]) {
            let buffer = queue.context().buffer::<u8>(size)?;
            let (mut sent, mut received) = (noise(size, size), vec![0; size]);
            let gate = gated.then(|| Gate::across(queue)).transpose()?;
            let call =
                Call { target: Some(buffer.bytes()), blocking: false, size: size as u64, ..call };
            // SAFETY: both vectors are left alone until the queue has finished.
            let enqueued = unsafe {
                Call { host: sent.as_mut_ptr().cast(), ..call }
                    .enqueue(Write)
                    .and_then(|_| Call { host: received.as_mut_ptr().cast(), ..call }.enqueue(Read))
            };
            drop(gate);
            let waited = enqueued.and_then(|(event, _)| Ok(event.wait()?));
            handle::finish(Some(queue))?;
            waited.and_then(|()| same(format_args!("{size} bytes"), &received, &sent))?;
        }
        Ok(())
    })
}

fn through_handles(subject: &Subject) -> Checked {
    with_call(subject, |call, [_, target]| {
        let queue = call.queue.expect("the rig has a queue");
        call.refused(Unmap, "a pointer that no map gave", code::MEM_OBJECT)?;
        for flags in [0, handle::MAP_READ, handle::MAP_WRITE, handle::MAP_WRITE_INVALIDATE_REGION] {
            let gate = Gate::across(queue)?;
            target.fill(queue, 0..64, &[flags as u8, 9])?;
            let map = Call { blocking: false, detail: flags, offsets: [0, 16], size: 16, ..call };
            // SAFETY: a map takes no host memory of ours.
            let (event, host) = unsafe { map.enqueue(Map) }?;
            gate.open();
            event.wait()?;
            Call { detail: 0, ..map }.refused(Map, "a range that is mapped", code::OPERATION)?;
            // SAFETY: the map is complete, and has these bytes until the unmap below.
            let bytes = unsafe { slice::from_raw_parts_mut(host.cast::<u8>(), 16) };
            if flags != handle::MAP_WRITE_INVALIDATE_REGION {
                target.compare(16, bytes).during(format_args!("a map with flags {flags}"))?;
            }
            if flags != handle::MAP_READ {
                bytes.fill(7);
                target.expect(16, bytes, format_args!("a map with flags {flags}"));
            }
            // SAFETY: the bytes are not used again.
            unsafe { Call { host, ..call }.enqueue(Unmap) }?;
            Call { host, ..call }.refused(Unmap, "a map that has ended", code::MEM_OBJECT)?;
            target.check(queue)?;
        }
        Ok(())
    })
}
