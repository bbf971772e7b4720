//! Cases for copies of one contiguous range, at many sizes and alignments. Each also checks the bytes
//! around its target.

use super::{around_powers, pairs};
use crate::case::{Checked, named};
use crate::expect::same;
use crate::mirror::{Mirror, lay_out};
use crate::model::{KIB, MIB};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["copy":
        every_small_size,
        every_pair_of_alignments,
        sizes_around_powers_of_two,
        larger_than_the_caches,
        whole_buffers,
        neighbouring_ranges_of_one_buffer,
        a_chain_sees_each_link,
        slices_of_slices_count_elements,
    ]
}

/// Runs copies of `(source offset, target skew, size)` into one buffer, then compares both.
fn check(subject: &Subject, copies: impl IntoIterator<Item = (usize, usize, usize)>) -> Checked {
    let (queue, copies) = (subject.queue()?, copies.into_iter().collect::<Vec<_>>());
    let (targets, size) = lay_out(copies.iter().map(|&(_, skew, size)| (skew, size)));
    let longest = copies.iter().map(|(from, _, size)| from + size).max().unwrap_or(1);
    let (source, target) = (Mirror::noisy(&queue, longest, 1)?, Mirror::noisy(&queue, size, 2)?);
    for (range, (from, _, size)) in targets.into_iter().zip(copies) {
        target.copy(&queue, &source, from..from + size, range.start)?;
    }
    target.check(&queue)?;
    source.check(&queue)
}

fn every_small_size(subject: &Subject) -> Checked {
    check(subject, (1..=130).flat_map(|size| [(0, 0, size), (size * 3 % 17, size * 5 % 64, size)]))
}

fn every_pair_of_alignments(subject: &Subject) -> Checked {
    check(subject, pairs(0..16, 0..16).flat_map(|(from, to)| [(from, to, 19), (from, to, 1031)]))
}

fn sizes_around_powers_of_two(subject: &Subject) -> Checked {
    let copies = pairs(around_powers(8..=20), [(0, 0), (4, 8), (1, 63)]);
    check(subject, copies.map(|(size, (from, to))| (from, to, size)))
}

fn larger_than_the_caches(subject: &Subject) -> Checked {
    check(subject, [(0, 0, 13 * MIB), (5, 43, 25 * MIB + 7)])
}

fn whole_buffers(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    for size in [1, 2, 255, 4096, 300 * KIB + 1] {
        let source = Mirror::noisy(&queue, size, size)?;
        let target = Mirror::zeroed(queue.context(), size)?;
        target.copy(&queue, &source, 0..size, 0)?;
        target.check(&queue)?;
    }
    Ok(())
}

fn neighbouring_ranges_of_one_buffer(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    for size in [1, 3, 16, 100, 4097, MIB + 1] {
        let mirror = Mirror::noisy(&queue, 4 * size + 10, size)?;
        mirror.copy(&queue, &mirror, 5..5 + size, 5 + size)?;
        mirror.copy(&queue, &mirror, 5 + 3 * size..5 + 4 * size, 5 + 2 * size)?;
        mirror.check(&queue)?;
    }
    Ok(())
}

fn a_chain_sees_each_link(subject: &Subject) -> Checked {
    let (queue, size) = (subject.queue()?, 200 * KIB);
    let mirrors = [Mirror::noisy(&queue, size, 1)?, Mirror::noisy(&queue, size, 2)?];
    for link in 0..100 {
        mirrors[link % 2].copy(&queue, &mirrors[1 - link % 2], 0..size - 3, 3)?;
    }
    mirrors.iter().try_for_each(|mirror| mirror.check(&queue))
}

fn slices_of_slices_count_elements(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mut expected: Vec<_> = (0..100_u32).collect();
    let buffer = queue.context().buffer(100)?;
    queue.write(&buffer, &expected)?;
    queue.copy(buffer.slice(10..50)?.slice(5..=14)?, buffer.slice(60..)?.slice(30..)?)?;
    expected.copy_within(15..25, 90);
    same("after a copy of elements 15..25 to 90", &queue.read_vec(&buffer)?, &expected)
}
