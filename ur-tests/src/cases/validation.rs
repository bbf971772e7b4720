//! What the typed API refuses. A refused command must change nothing.

use ur_core::{Context, Graph, Rect};

use crate::case::{Checked, named};
use crate::expect::{code, ensure, refused, same};
use crate::mirror::Mirror;
use crate::model::{Side, shape, side};
use crate::reference::{Flavour, Reference};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["validation":
        slices_stay_within_their_buffer,
        lengths_must_agree,
        overlapping_copies,
        every_rect_rule_on_every_side,
        a_typed_rect_stays_within_its_pitches,
        rect_numbers_that_overflow_in_bytes,
        empty_commands_move_nothing,
        impossible_buffer_sizes,
        buffers_and_devices_of_other_contexts,
        an_error_names_its_rule_and_numbers,
    ]
}

#[expect(clippy::reversed_empty_ranges, reason = "it must be refused")]
fn slices_stay_within_their_buffer(subject: &Subject) -> Checked {
    let buffer = subject.queue()?.context().buffer::<u32>(100)?;
    let slices = [
        buffer.slice(..101),
        buffer.slice(101..),
        buffer.slice(..=100),
        buffer.slice(5..4),
        buffer.slice(..=usize::MAX),
        buffer.slice(1 << 62..(1 << 62) + 1),
        buffer.slice(10..20)?.slice(5..11),
    ];
    for (index, slice) in slices.into_iter().enumerate() {
        refused(format_args!("slice {index}"), code::SIZE, slice)?;
    }
    refused("a cast that leaves bytes over", code::SIZE, buffer.slice(..3)?.cast::<u64>())?;
    refused("a cast to elements of no size", code::SIZE, buffer.cast::<()>()).map(drop)
}

fn lengths_must_agree(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (mirror, other) = (Mirror::noisy(&queue, 64, 1)?, Mirror::noisy(&queue, 65, 2)?);
    let (buffer, mut host) = (&mirror.buffer, [7; 65]);
    let commands = [
        queue.copy(&other.buffer, buffer),
        queue.copy(buffer, &other.buffer),
        queue.write(buffer, &host),
        queue.write(buffer, &host[2..]),
        queue.read(buffer, &mut host),
        queue.read(buffer, &mut host[2..]),
        queue.fill_pattern(buffer, &[]),
        queue.fill_pattern(buffer, &[1, 2, 3]),
        queue.fill_pattern(buffer, &[1; 128]),
    ];
    for (index, outcome) in commands.into_iter().enumerate() {
        refused(format_args!("command {index}"), code::SIZE, outcome)?;
    }
    same("the host's memory", &host, &[7; 65])?;
    mirror.check(&queue)?;
    other.check(&queue)
}

fn overlapping_copies(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 400, 1)?;
    let twin = mirror.buffer.cast::<u32>()?;
    for to in [1, 99, 100, 101, 199] {
        let (source, target) = (mirror.slice(100..200)?, twin.bytes().slice(to..to + 100)?);
        refused(
            format_args!("a copy from 100 to {to}"),
            code::OVERLAP,
            queue.copy(source, target),
        )?;
        let outcome = queue.copy_rect(source.rect(), target.rect(), [10, 10, 1]);
        refused(format_args!("a rect copy from 100 to {to}"), code::OVERLAP, outcome)?;
    }
    mirror.check(&queue)
}

/// Regions, and sides that cannot hold them in 4,096 bytes.
pub(super) const BAD_RECTS: [([usize; 3], Side); 18] = {
    const MAX: usize = usize::MAX;
    const HALF: usize = MAX / 2 + 1;
    [
        ([4, 4, 0], Side::PACKED),
        ([4, 0, 4], Side::PACKED),
        ([0, 4, 4], Side::PACKED),
        // A row pitch below the width; a slice pitch below its rows, or off the row pitch.
        ([8, 2, 1], side([0; 3], 7, 0)),
        ([8, 2, 2], side([0; 3], 8, 8)),
        ([8, 2, 1], side([0; 3], 0, 15)),
        ([8, 2, 2], side([0; 3], 8, 17)),
        // One byte, one row and one slice too far.
        ([64, 64, 1], side([1, 0, 0], 64, 0)),
        ([64, 64, 1], side([0, 1, 0], 64, 0)),
        ([1, 1, 1], side([0, 0, 1], 64, 4096)),
        ([1, 1, 2], side([0; 3], 64, 4096)),
        // Sums and products that wrap to something small.
        ([2, 1, 1], side([MAX, 0, 0], 0, 0)),
        ([2, 1, 1], side([0, HALF, 0], 2, 0)),
        ([2, 1, 1], side([0, 0, HALF], 2, 2)),
        ([1, 1, 1], side([HALF, 1, 0], HALF, 0)),
        ([1, 3, 1], side([0; 3], HALF, 0)),
        ([1, 1, 3], side([0; 3], 1, HALF)),
        ([HALF, 2, 2], Side::PACKED),
    ]
};

fn every_rect_rule_on_every_side(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (first, second) = (Mirror::noisy(&queue, 4096, 1)?, Mirror::noisy(&queue, 5000, 2)?);
    // The bound is the slice's, although its buffer goes on.
    let (a, b, mut host) = (first.buffer.as_slice(), second.slice(100..4196)?, [7; 4096]);
    for (region, bad) in BAD_RECTS {
        for (from, to) in [(bad, Side::PACKED), (Side::PACKED, bad)] {
            let what = |command| format!("a rect {command} of {region:?} from {from} to {to}");
            refused(what("copy"), code::SIZE, queue.copy_rect(from.of(a), to.of(b), region))?;
            refused(what("write"), code::SIZE, queue.write_rect(to.of(b), from.of(&host), region))?;
            let read = queue.read_rect(from.of(b), to.of(&mut host), region);
            refused(what("read"), code::SIZE, read)?;
        }
    }
    same("the host's memory", &host, &[7; 4096])?;
    first.check(&queue)?;
    second.check(&queue)
}

fn a_typed_rect_stays_within_its_pitches(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (a, b) = (Mirror::noisy(&queue, 4096, 1)?, Mirror::noisy(&queue, 4096, 2)?);
    let (region, mut host) = ([8, 4, 2], [7; 4096]);
    let (source, target) = (a.buffer.as_slice(), b.buffer.as_slice());
    let past = [
        side([25, 0, 0], 32, 0),
        side([32, 0, 0], 32, 256),
        side([0, 5, 0], 32, 256),
        side([1, 4, 0], 0, 64),
    ];
    for (from, to) in past.into_iter().flat_map(|bad| [(bad, Side::PACKED), (Side::PACKED, bad)]) {
        let outcomes = [
            queue.copy_rect(from.of(source), to.of(target), region),
            queue.write_rect(to.of(target), from.of(&host), region),
            queue.read_rect(from.of(source), to.of(&mut host), region),
            Graph::builder(queue.device()).copy_rect(from.of(source), to.of(target), region),
        ];
        for (index, outcome) in outcomes.into_iter().enumerate() {
            refused(format_args!("command {index} from {from} to {to}"), code::SIZE, outcome)?;
        }
    }
    same("the host's memory", &host, &[7; 4096])?;
    // These end exactly at their pitches.
    b.copy_rect(&queue, &a, shape(side([24, 4, 0], 32, 256), side([0, 4, 1], 0, 64), region))?;
    b.check(&queue)
}

fn rect_numbers_that_overflow_in_bytes(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let buffer = queue.context().buffer::<u32>(64)?;
    let wraps = usize::MAX / 4 + 2;
    let rects = [
        (buffer.rect(), [wraps, 1, 1]),
        (buffer.rect().at(wraps, 0, 0), [1, 1, 1]),
        (buffer.rect().row_pitch(wraps), [1, 2, 1]),
        (buffer.rect().slice_pitch(wraps), [1, 1, 2]),
    ];
    for (index, (rect, region)) in rects.into_iter().enumerate() {
        let outcome = queue.write_rect(rect, Rect::new([1; 64]), region);
        refused(format_args!("rect {index}"), code::SIZE, outcome)?;
    }
    same("the buffer", &queue.read_vec(&buffer)?, &[0; 64])
}

fn empty_commands_move_nothing(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 64, 1)?;
    for at in [0, 13, 64] {
        let nothing = mirror.slice(at..at)?;
        queue.with_event().fill_pattern(nothing, &[1, 2, 3])?.wait()?;
        queue.with_event().copy(nothing, nothing)?.wait()?;
        queue.write(nothing, &[])?;
        same("a read of no bytes", &queue.read_vec(nothing)?, &[])?;
    }
    mirror.check(&queue)
}

fn impossible_buffer_sizes(subject: &Subject) -> Checked {
    let context = Context::new([subject.device()])?;
    let largest = subject.device().info().limits.buffer_bytes;
    let too_large = usize::try_from(largest).map_or(usize::MAX, |size| size.saturating_add(1));
    for size in [too_large, usize::MAX] {
        refused(format_args!("{size} bytes"), code::BUFFER_SIZE, context.buffer::<u8>(size))?;
    }
    refused("a size that wraps", code::BUFFER_SIZE, context.buffer::<u64>(usize::MAX / 8 + 2))?;
    refused("elements of no size", code::BUFFER_SIZE, context.buffer::<()>(1)).map(drop)
}

fn buffers_and_devices_of_other_contexts(subject: &Subject) -> Checked {
    let (queue, stranger) = (subject.queue()?, Reference::new(Flavour::Unified).device()?);
    let (own, foreign) = (Mirror::noisy(&queue, 8, 1)?, Context::new([&stranger])?.buffer(8)?);
    let commands = [
        queue.fill(&foreign, 1),
        queue.copy(&foreign, &own.buffer),
        queue.copy(&own.buffer, &foreign),
        queue.write(&foreign, &[1; 8]),
        queue.read_vec(&foreign).map(drop),
        queue.map(&foreign).map(drop),
    ];
    for (index, outcome) in commands.into_iter().enumerate() {
        refused(format_args!("command {index}"), code::MEM_OBJECT, outcome)?;
    }
    refused("a queue on a foreign device", code::DEVICE, queue.context().queue_on(&stranger))?;
    refused("a context of no devices", code::SIZE, Context::new([]))?;
    own.check(&queue)
}

fn an_error_names_its_rule_and_numbers(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (source, target) = (queue.context().buffer::<u8>(4096)?, queue.context().buffer(4096)?);
    let outcome =
        queue.copy_rect(source.rect().at(0, 1, 0).row_pitch(64), target.rect(), [64, 64, 1]);
    let found = refused("a rect beyond its buffer", code::SIZE, outcome)?.to_string();
    let expected = "copy_rect: the source ends at byte 4160, but its buffer has 4096 \
                    (origin 0,1,0; region 64x64x1; row pitch 64)";
    ensure!(found == expected, "the error reads {found:?}, not {expected:?}");
    Ok(())
}
