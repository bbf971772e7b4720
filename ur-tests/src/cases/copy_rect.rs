//! Cases for rect copies: the nine of oneAPI's own suite, and rects within one buffer. Rows may interleave
//! there, but a copy whose sides share a byte must be refused.

use super::pairs;
use crate::case::{Checked, named};
use crate::expect::{code, ensure, refused, same};
use crate::mirror::{self, Mirror};
use crate::model::{Region, Shape, Side, shape, side};
use crate::{Case, Subject};

/// A buffer's size, and where the rect lies in it.
type Operand = (usize, Side);

#[rustfmt::skip]
const ONEAPI: [(&str, Operand, Operand, Region); 9] = [
    ("whole_2d",        (256, side([0, 0, 0], 16, 256)),  (256, side([0, 0, 0], 16, 256)),  [16, 16, 1]),
    ("2d_with_offsets", (16, side([2, 2, 0], 4, 16)),     (32, side([4, 2, 0], 8, 32)),     [2, 2, 1]),
    ("different_sizes", (256, side([0, 0, 0], 4, 16)),    (512, side([4, 0, 0], 8, 32)),    [4, 4, 1]),
    ("column",          (256, side([0, 0, 0], 1, 256)),   (512, side([1, 0, 0], 2, 512)),   [1, 256, 1]),
    ("row",             (256, side([0, 0, 0], 256, 256)), (512, side([0, 1, 0], 256, 512)), [256, 1, 1]),
    ("whole_3d",        (512, side([0, 0, 0], 8, 64)),    (512, side([0, 0, 0], 8, 64)),    [8, 8, 8]),
    ("3d_with_offsets", (512, side([1, 2, 3], 8, 64)),    (512, side([4, 1, 3], 8, 64)),    [4, 3, 2]),
    ("2d_into_3d",      (256, side([1, 2, 0], 8, 256)),   (1024, side([4, 1, 3], 8, 256)),  [4, 16, 1]),
    ("3d_into_2d",      (512, side([7, 3, 3], 8, 128)),   (16, side([1, 3, 0], 2, 16)),     [1, 4, 1]),
];

pub(super) fn cases() -> Vec<Case> {
    let mut cases = named!["copy_rect":
        default_pitches_give_the_documented_bytes,
        interleaved_volumes_to_the_buffers_end,
        interleaved_with_equal_pitches,
        interleaved_with_different_pitches,
        one_buffer_is_refused_exactly_on_overlap,
        numbers_count_elements_from_the_slice,
    ];
    cases.extend(ONEAPI.map(|(name, from, to, region)| {
        Case::new(format!("copy_rect/{name}"), move |subject| oneapi(subject, from, to, region))
    }));
    cases
}

fn counting(size: usize) -> Vec<u8> {
    (0..size).map(|index| index as u8).collect()
}

fn oneapi(subject: &Subject, from: Operand, to: Operand, region: Region) -> Checked {
    let queue = subject.queue()?;
    let source = Mirror::holding(&queue, &counting(from.0))?;
    let target = Mirror::zeroed(queue.context(), to.0)?;
    target.fill(&queue, 0..to.0, &[0])?;
    target.copy_rect(&queue, &source, shape(from.1, to.1, region))?;
    target.check(&queue)
}

/// The bytes are spelled out, so this checks the model too.
fn default_pitches_give_the_documented_bytes(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let source = Mirror::holding(&queue, &counting(28))?;
    for (from, region, expected) in [
        (Side::PACKED, [4, 2, 2], (0..16).collect::<Vec<_>>()),
        (
            side([0; 3], 8, 0),
            [4, 2, 2],
            [0..4, 8..12, 16..20, 24..28].into_iter().flatten().collect(),
        ),
        (side([2, 1, 0], 0, 0), [4, 2, 1], (6..14).collect::<Vec<_>>()),
    ] {
        let target = Mirror::zeroed(queue.context(), expected.len())?;
        target.copy_rect(&queue, &source, shape(from, Side::PACKED, region))?;
        same(from, &queue.read_vec(&target.buffer)?, &expected)?;
        target.check(&queue)?;
    }
    Ok(())
}

fn within_one_buffer(subject: &Subject, shapes: impl IntoIterator<Item = Shape>) -> Checked {
    let queue = subject.queue()?;
    shapes.into_iter().try_for_each(|shape| {
        let mirror = Mirror::noisy(&queue, shape.end(), 1)?;
        mirror.copy_rect(&queue, &mirror, shape)?;
        mirror.check(&queue)
    })
}

fn interleaved_volumes_to_the_buffers_end(subject: &Subject) -> Checked {
    let volumes = shape(side([11, 277, 388], 0, 7620), side([187, 87, 50], 0, 7620), [6, 97, 845]);
    ensure!(volumes.end() == 9_390_095, "the model ends the source at {}", volumes.end());
    within_one_buffer(subject, [volumes])
}

fn interleaved_with_equal_pitches(subject: &Subject) -> Checked {
    let shapes = pairs([1, 4, 16, 101, 1024], [(5, 1), (5, 3), (1200, 1)]).flat_map(
        |(width, (height, depth))| {
            let at = |x, y| side([x, y, 0], 2 * width, 4 * width * height);
            // Columns, then columns that wrap around the pitch, then the two halves of each slice.
            [
                (at(0, 0), at(width, 0)),
                (at(2 * width + 1, 0), at(width + 1, 0)),
                (at(0, height), at(1, 0)),
            ]
            .map(|(source, target)| shape(source, target, [width, height, depth]))
        },
    );
    within_one_buffer(subject, shapes)
}

fn interleaved_with_different_pitches(subject: &Subject) -> Checked {
    let shapes = pairs([1, 4, 16, 101, 1024], [1, 3]).flat_map(|(width, depth)| {
        let dense = side([0; 3], 2 * width, 20 * width);
        let sparse = side([width, 0, 0], 4 * width, 0);
        let apart = side([200 * width, 0, 0], 3 * width, 0);
        [(dense, sparse), (sparse, dense), (dense, apart)]
            .map(|(source, target)| shape(source, target, [width, 9, depth]))
    });
    within_one_buffer(subject, shapes)
}

fn one_buffer_is_refused_exactly_on_overlap(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mut rng = fastrand::Rng::with_seed(11);
    for batch in 0..40 {
        let mirror = Mirror::noisy(&queue, 2048, batch)?;
        let whole = mirror.buffer.as_slice();
        for _ in 0..25 {
            let mut shape = Shape::random(&mut rng, 6);
            if rng.bool() {
                shape.target = Side { origin: shape.target.origin, ..shape.source };
            }
            if shape.overlaps() {
                refused(shape, code::OVERLAP, mirror::copy_rect(&queue, whole, whole, shape))?;
            } else {
                mirror.copy_rect(&queue, &mirror, shape)?;
            }
        }
        mirror.check(&queue)?;
    }
    Ok(())
}

fn numbers_count_elements_from_the_slice(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (image, tile) = (queue.context().buffer::<u32>(100)?, queue.context().buffer::<u32>(9)?);
    queue.write(&image, &(0..100).collect::<Vec<_>>())?;
    let source = image.slice(20..)?.rect().at(3, 1, 0).row_pitch(10).slice_pitch(30);
    queue.copy_rect(source, tile.slice(1..)?.rect(), [2, 2, 2])?;
    same("the tile", &queue.read_vec(&tile)?, &[0, 33, 34, 43, 44, 63, 64, 73, 74])
}
