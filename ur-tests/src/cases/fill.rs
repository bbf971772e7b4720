//! Cases for fills of every pattern length, at every alignment. Many fills share one buffer, with guard
//! bytes between them, so one read checks them all.

use super::{around_powers, pairs};
use crate::case::{Checked, named};
use crate::expect::{During, same};
use crate::mirror::{Mirror, lay_out};
use crate::model::{KIB, MIB, noise};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["fill":
        odd_patterns_keep_their_phase,
        patterns_need_no_alignment,
        narrow_patterns_start_inside_a_word,
        heads_and_tails_are_exact,
        every_pattern_length,
        every_pattern_length_over_many_groups,
        powers_of_two_at_their_own_alignment,
        sizes_around_powers_of_two,
        long_patterns,
        patterns_that_nearly_repeat,
        larger_than_the_caches,
        whole_buffers_of_odd_sizes,
        elements_of_any_type,
        later_fills_cover_earlier_ones,
    ]
}

/// Runs fills of `(pattern length, skew, repeats)` side by side in one buffer, then compares it.
fn check(subject: &Subject, fills: impl IntoIterator<Item = (usize, usize, usize)>) -> Checked {
    let with_pattern = |(index, (length, skew, repeats))| (noise(length, index), skew, repeats);
    check_patterns(subject, fills.into_iter().enumerate().map(with_pattern).collect())
}

fn check_patterns(subject: &Subject, fills: Vec<(Vec<u8>, usize, usize)>) -> Checked {
    let queue = subject.queue()?;
    let (targets, size) =
        lay_out(fills.iter().map(|(pattern, skew, repeats)| (*skew, pattern.len() * repeats)));
    let mirror = Mirror::noisy(&queue, size, usize::MAX)?;
    for (target, (pattern, ..)) in targets.into_iter().zip(&fills) {
        mirror.fill(&queue, target, pattern)?;
    }
    mirror.check(&queue)
}

fn odd_patterns_keep_their_phase(subject: &Subject) -> Checked {
    check_patterns(subject, vec![(vec![1, 2, 3, 4, 5], 0, 3)])?;
    let fills = pairs([3, 5, 6, 7, 12, 17, 24], pairs([0, 1, 15], [1, 3, 43]).collect::<Vec<_>>());
    check(subject, fills.map(|(length, (skew, repeats))| (length, skew, repeats)))
}

fn patterns_need_no_alignment(subject: &Subject) -> Checked {
    let fills = pairs([4, 8, 16, 32, 64, 128, 256], [1, 2, 4, 8, 16, 32, 48, 63]);
    check(subject, fills.map(|(length, skew)| (length, skew, 10)))
}

fn narrow_patterns_start_inside_a_word(subject: &Subject) -> Checked {
    let fills = pairs(0..16, [(2, 1), (2, 7), (2, 40), (4, 1), (4, 3), (4, 21)]);
    check(subject, fills.map(|(skew, (length, repeats))| (length, skew, repeats)))
}

fn heads_and_tails_are_exact(subject: &Subject) -> Checked {
    let words = pairs(0..16, (1..=33).chain([64]));
    let lines = pairs(0..64, [63, 64, 65, 200]);
    check(subject, words.chain(lines).map(|(skew, size)| (1, skew, size)))
}

fn every_pattern_length(subject: &Subject) -> Checked {
    let fills =
        |length| [(length, 0, 1), (length, length * 7 % 64, 2), (length, length * 11 % 61, 37)];
    check(subject, (1..=260).flat_map(fills))
}

/// Large enough that adapters use their own kernels, in more than one group.
fn every_pattern_length_over_many_groups(subject: &Subject) -> Checked {
    check(subject, (1..=260).map(|length| (length, length * 5 % 64, 140 * KIB / length)))
}

fn powers_of_two_at_their_own_alignment(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    for size in [256, 16 * KIB, 64 * KIB, 512 * KIB] {
        let mirror = Mirror::noisy(&queue, 9 * (size + KIB), size)?;
        for exponent in 0..=8 {
            let (length, cell) = (1 << exponent, exponent * (size + KIB));
            mirror.fill(&queue, cell + length..cell + length + size, &noise(length, exponent))?;
        }
        mirror.check(&queue)?;
    }
    Ok(())
}

fn sizes_around_powers_of_two(subject: &Subject) -> Checked {
    let fills = pairs(around_powers(6..=20), [(1, 0), (1, 13), (4, 4), (7, 33)]);
    check(subject, fills.map(|(size, (length, skew))| (length, skew, size.div_ceil(length))))
}

fn long_patterns(subject: &Subject) -> Checked {
    let fills = pairs([257, 512, 1000, 4096, 4097, 65_537], [(0, 1), (1, 2), (16, 3), (7, 13)]);
    let fills = fills.map(|(length, (skew, repeats))| (length, skew, repeats));
    check(subject, fills.chain([(MIB + 1, 3, 1), (MIB + 1, 0, 5), (1000, 9, 3001)]))
}

/// A pattern may be shrunk to its period, but not if one byte breaks that.
fn patterns_that_nearly_repeat(subject: &Subject) -> Checked {
    let mut fills = Vec::new();
    for (period, copies) in pairs([1, 2, 3, 4, 16, 100], [2, 3, 4, 9, 35]) {
        let exact = noise(period, copies).repeat(copies);
        for broken in [0, exact.len() / 2, exact.len() - 1] {
            let mut pattern = exact.clone();
            pattern[broken] ^= 1;
            fills.push((pattern, broken % 64, 3));
        }
        fills.push((exact, period % 64, 3));
    }
    check_patterns(subject, fills)
}

fn larger_than_the_caches(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 25 * MIB + KIB, 0)?;
    for (length, offset) in [(1, 129), (4, 128), (3, 191), (128, 256), (255, 130), (256, 144)] {
        mirror.fill(&queue, offset..offset + 25 * MIB / length * length, &noise(length, offset))?;
        mirror.check(&queue)?;
    }
    Ok(())
}

fn whole_buffers_of_odd_sizes(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    for (length, repeats) in pairs([1, 3, 16, 300], [1, 5, 257, 4099]) {
        let mirror = Mirror::zeroed(queue.context(), length * repeats)?;
        mirror.fill(&queue, 0..mirror.len(), &noise(length, repeats))?;
        mirror.check(&queue)?;
    }
    Ok(())
}

fn elements_of_any_type(subject: &Subject) -> Checked {
    fn with<T: ur_core::Pod>(queue: &ur_core::Queue, value: T) -> Checked {
        let buffer = queue.context().buffer::<T>(100)?;
        queue.fill(buffer.slice(3..98)?, value)?;
        let mut expected = [T::zeroed(); 100];
        expected[3..98].fill(value);
        let found = queue.read_vec(&buffer)?;
        same::<u8>("the bytes", bytemuck::cast_slice(&found), bytemuck::cast_slice(&expected))
            .during(std::any::type_name::<T>())
    }
    let queue = subject.queue()?;
    with(&queue, -2_i16)?;
    with(&queue, 0x0102_0304_u32)?;
    with(&queue, f32::from_bits(0x7fa0_0001))?;
    with(&queue, -0.0_f64)?;
    with(&queue, [1.5_f32, 2.5, 3.5])?;
    with(&queue, u128::MAX - 77)
}

/// Each pattern is gone when its call returns, so the runtime must have copied it.
fn later_fills_cover_earlier_ones(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::zeroed(queue.context(), 256 * KIB)?;
    for step in 0..200 {
        let (length, start) = (1 + step * 3 % 300, step * 601);
        let size = (mirror.len() - 2 * start) / length * length;
        mirror.fill(&queue, start..start + size, &noise(length, step))?;
    }
    mirror.check(&queue)
}
