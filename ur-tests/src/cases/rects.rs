//! Families of rects, each of which is copied, written and read.

use super::pairs;
use crate::case::Checked;
use crate::mirror::{GUARD, Mirror};
use crate::model::{KIB, Shape, Side, noise, shape, side};
use crate::{Case, Subject};

type Family = fn() -> Vec<Shape>;

pub(super) fn cases() -> Vec<Case> {
    let families: [(&str, Family); 10] = [
        ("every_narrow_width", every_narrow_width),
        ("every_word_width", every_word_width),
        ("wide_rows_at_every_skew", wide_rows_at_every_skew),
        ("many_rows_and_slices", many_rows_and_slices),
        ("default_pitches", default_pitches),
        ("origins_beyond_the_pitches", origins_beyond_the_pitches),
        ("contiguous_dimensions", contiguous_dimensions),
        ("cut_into_pieces", cut_into_pieces),
        ("larger_than_the_caches", larger_than_the_caches),
        ("random_shapes", random_shapes),
    ];
    let three_ways = |(name, family): (&str, Family)| {
        [
            Case::new(format!("copy_rect/{name}"), move |subject| copy(subject, &family())),
            Case::new(format!("transfer/write_rect_{name}"), move |subject| {
                write(subject, &family())
            }),
            Case::new(format!("transfer/read_rect_{name}"), move |subject| {
                read(subject, &family())
            }),
        ]
    };
    families.into_iter().flat_map(three_ways).collect()
}

/// Moves the targets apart within one buffer, and returns that buffer's size too. Each keeps its
/// alignment and its place within its pitches, by which adapters choose their routes.
fn side_by_side(shapes: &[Shape]) -> (Vec<Shape>, usize) {
    let mut free = 0_usize;
    let place = |shape: &Shape| {
        let (row, slice) = shape.target.pitches(shape.region);
        let pitch = if shape.region[2] > 1 { slice } else { row };
        let step = pitch << 4_u32.saturating_sub(pitch.trailing_zeros());
        let target = shape.target.moved(free.next_multiple_of(step));
        free = target.span(shape.region).end + GUARD;
        Shape { target, ..*shape }
    };
    (shapes.iter().map(place).collect(), free)
}

/// The furthest source ends exactly where these bytes do, so a memory checker sees a read past it.
fn source_for(shapes: &[Shape]) -> Vec<u8> {
    noise(shapes.iter().map(|shape| shape.source.span(shape.region).end).max().unwrap_or(1), 1)
}

fn copy(subject: &Subject, shapes: &[Shape]) -> Checked {
    let (queue, (shapes, size)) = (subject.queue()?, side_by_side(shapes));
    let source = Mirror::holding(&queue, &source_for(&shapes))?;
    let target = Mirror::noisy(&queue, size, 2)?;
    shapes.iter().try_for_each(|&shape| target.copy_rect(&queue, &source, shape))?;
    target.check(&queue)?;
    source.check(&queue)
}

fn write(subject: &Subject, shapes: &[Shape]) -> Checked {
    let (queue, (shapes, size)) = (subject.queue()?, side_by_side(shapes));
    let (source, target) = (source_for(&shapes), Mirror::noisy(&queue, size, 2)?);
    shapes.iter().try_for_each(|&shape| target.write_rect(&queue, &source, shape))?;
    target.check(&queue)
}

fn read(subject: &Subject, shapes: &[Shape]) -> Checked {
    let queue = subject.queue()?;
    let source = Mirror::holding(&queue, &source_for(shapes))?;
    shapes.iter().try_for_each(|&shape| source.check_rect(&queue, shape))?;
    source.check(&queue)
}

fn every_narrow_width() -> Vec<Shape> {
    let both = |width| {
        [
            shape(side([0; 3], 80, 0), side([0; 3], 96, 0), [width, 5, 1]),
            shape(
                side([width % 7, 1, 0], width + 7, 0),
                side([3, 1, 0], width + 4, 0),
                [width, 3, 2],
            ),
        ]
    };
    (1..=70).flat_map(both).collect()
}

/// Every number is a multiple of 32 but one, which alone must narrow the word.
fn every_word_width() -> Vec<Shape> {
    let mut shapes = Vec::new();
    for (word, width) in pairs([1, 2, 4, 8, 16], [32, 288]) {
        for odd_one in 0..5 {
            let mut numbers = [width, 32, 64, width + 96, width + 128];
            numbers[odd_one] += word;
            let [width, from, to, from_row, to_row] = numbers;
            let source = side([from, 0, 0], from_row, from_row * 9);
            shapes.push(shape(source, side([to, 0, 0], to_row, to_row * 8), [width, 7, 2]));
        }
        // More rows than a driver's own call is given.
        let (source, target) = (side([word, 0, 0], 8 * word, 0), side([0; 3], 5 * word, 0));
        shapes.push(shape(source, target, [3 * word, 1100 + width, 1]));
    }
    shapes
}

fn wide_rows_at_every_skew() -> Vec<Shape> {
    let skewed = |(from, to): (usize, usize)| {
        // With the odd pitches, rows end past their pitch, which no driver's own call is given.
        [(96 + (from + 3 * to) % 17, 128, 144, 2), (193 + from, 211, 213 + 2 * from, 3)].map(
            |(width, from_row, to_row, height)| {
                let beyond = if height == 3 { 192 } else { 0 };
                let source = side([from + beyond, 0, 0], from_row, 0);
                shape(source, side([to, 0, 0], to_row, 0), [width, height, 1])
            },
        )
    };
    let edges = [94, 95, 96, 97, 190, 192, 194, 255, 256, 257, 1023, 4099].map(|width| {
        shape(side([2, 0, 0], width + 6, 0), side([6, 1, 0], width + 10, 0), [width, 17, 2])
    });
    pairs(0..16, 0..16).flat_map(skewed).chain(edges).collect()
}

/// Beyond the 65,535 that a grid's second and third dimensions hold.
fn many_rows_and_slices() -> Vec<Shape> {
    vec![
        shape(side([1, 0, 0], 3, 0), side([0; 3], 2, 0), [1, 70_001, 1]),
        shape(side([0; 3], 8, 24), side([4, 0, 0], 12, 48), [4, 2, 66_000]),
        shape(side([0; 3], 32, 32 * 40), side([16, 1, 0], 48, 48 * 39), [16, 37, 41]),
        shape(side([3, 0, 0], 131, 0), side([1, 0, 0], 140, 0), [127, 2051, 1]),
        shape(side([0; 3], 7, 7 * 3), side([0; 3], 5, 5 * 2), [5, 1, 1025]),
    ]
}

fn default_pitches() -> Vec<Shape> {
    let sides = pairs([[0, 0, 0], [0, 1, 1]], [(0, 0), (8, 0), (0, 12), (8, 32)]);
    let sides = sides.map(|(origin, (row, slice))| side(origin, row, slice)).collect::<Vec<_>>();
    pairs(sides.clone(), sides).map(|(source, target)| shape(source, target, [4, 2, 2])).collect()
}

fn origins_beyond_the_pitches() -> Vec<Shape> {
    let mut shapes = vec![shape(side([2, 1, 0], 0, 0), Side::PACKED, [4, 2, 1])];
    for (unit, depth) in pairs([1, 16, 75], [1, 3]) {
        let (row, slice, region) = (6 * unit, 24 * unit, [4 * unit, 3, depth]);
        for [x, y, z] in [[3, 0, 0], [6, 0, 0], [29, 0, 1], [0, 2, 0], [0, 9, 1], [5, 3, 0]] {
            let beyond = side([x * unit, y, z], row, slice);
            let within = side([0; 3], 5 * unit, 0);
            let sides = [(beyond, within), (within, beyond), (beyond, beyond)];
            shapes.extend(sides.map(|(source, target)| shape(source, target, region)));
        }
    }
    shapes
}

/// Dimensions may be merged only where both sides have no gap.
fn contiguous_dimensions() -> Vec<Shape> {
    let mut shapes = Vec::new();
    for region @ [width, height, _] in [[8, 4, 3], [8, 1, 3], [8, 4, 1], [1, 1, 5], [1, 1, 1]] {
        let sides = [(width, height), (width, height + 1), (width + 1, height), (width + 2, 7)]
            .map(|(row, rows)| side([0, 0, 1], row, row * rows));
        shapes.extend(pairs(sides, sides).map(|(source, target)| shape(source, target, region)));
    }
    shapes
}

/// Work is cut for threads and for staging by slices, by rows, or within a row.
fn cut_into_pieces() -> Vec<Shape> {
    vec![
        shape(side([1, 0, 0], 600 * KIB, 0), side([7, 0, 0], 640 * KIB, 0), [513 * KIB + 1, 3, 1]),
        shape(side([0; 3], 1024, 0), side([16, 0, 0], 1056, 0), [1000, 263, 1]),
        shape(Side::PACKED, side([5, 1, 0], 1024, 1024 * 304), [1001, 300, 3]),
        shape(side([4, 2, 1], 128, 128 * 40), Side::PACKED, [100, 32, 190]),
        shape(side([0; 3], 16, 0), side([2, 0, 0], 8, 0), [3, 100_000, 1]),
    ]
}

fn larger_than_the_caches() -> Vec<Shape> {
    vec![shape(side([3, 1, 0], 4200, 0), side([9, 0, 0], 4160, 4160 * 1601), [4099, 1600, 2])]
}

fn random_shapes() -> Vec<Shape> {
    let mut rng = fastrand::Rng::with_seed(7);
    (0..300).map(|index| Shape::random(&mut rng, [4, 40, 300][index % 3])).collect()
}
