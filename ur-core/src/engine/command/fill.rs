//! Fills. A pattern may have any length, and reaches the adapter as its shortest period.

use std::borrow::Cow;

use super::{Access, Command, Destination, Mode, barrier};
use crate::engine::memory::Span;
use crate::engine::work::Work;
use crate::types::error::{Result, refuse};

#[inline]
pub(crate) fn fill<D: Destination>(
    destination: D,
    target: Span<'_>,
    pattern: &[u8],
) -> Result<D::Output> {
    let allocation = target.allocation();
    check(target.size(), pattern.len() as u64).map_err(|error| allocation.label_error(error))?;
    let replica = allocation.replica_on(destination.device())?;
    if target.size() == 0 {
        return barrier(destination);
    }
    let pattern = Cow::Borrowed(period(pattern));
    let work = Work::Fill { target: replica.bytes(&target.range()), pattern };
    destination.accept(&Command::new(work, &[Access::new(target, replica.number, Mode::Replace)]))
}

#[inline]
fn check(size: u64, length: u64) -> Result<()> {
    if length == 0 {
        refuse!(InvalidSize, "the pattern is empty");
    }
    let rest = if length.is_power_of_two() { size & (length - 1) } else { size % length };
    if rest != 0 {
        refuse!(
            InvalidSize,
            "the target's {size} bytes are no whole number of {length}-byte patterns"
        );
    }
    Ok(())
}

/// The shortest prefix of which `pattern` is a whole number of copies.
#[inline]
fn period(mut pattern: &[u8]) -> &[u8] {
    let repeats = |pattern: &[u8], step: usize| {
        pattern[0] == pattern[step] && pattern[step..] == pattern[..pattern.len() - step]
    };
    while pattern.len().is_multiple_of(2) && repeats(pattern, pattern.len() / 2) {
        pattern = &pattern[..pattern.len() / 2];
    }
    let mut unfactored = pattern.len() >> pattern.len().trailing_zeros();
    let mut factor = 3;
    while unfactored > 1 {
        if factor * factor > unfactored {
            factor = unfactored;
        }
        while unfactored.is_multiple_of(factor) {
            unfactored /= factor;
            if repeats(pattern, pattern.len() / factor) {
                pattern = &pattern[..pattern.len() / factor];
            }
        }
        factor += 2;
    }
    pattern
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::period;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn a_pattern_shrinks_to_its_shortest_period(
            unit in prop::collection::vec(0..2u8, 1..16), copies in 1..50usize,
        ) {
            let pattern = unit.repeat(copies);
            let shortest = (1..=pattern.len())
                .find(|&n| pattern.chunks(n).all(|chunk| chunk == &pattern[..n]));
            prop_assert_eq!(Some(period(&pattern).len()), shortest);
        }
    }
}
