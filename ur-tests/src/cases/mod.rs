//! The cases, a file for each operation.

mod copy;
mod copy_rect;
mod fill;
mod huge;
mod rects;
mod transfer;

use crate::Case;

/// Every case, in the order of their names.
pub fn cases() -> Vec<Case> {
    let files = [
        copy::cases(),
        copy_rect::cases(),
        fill::cases(),
        huge::cases(),
        rects::cases(),
        transfer::cases(),
    ];
    let mut cases = files.concat();
    cases.sort_by(|a, b| a.name().cmp(b.name()));
    cases
}

/// Every pair of an item of `outer` and one of `inner`.
fn pairs<A: Copy, B>(
    outer: impl IntoIterator<Item = A>,
    inner: impl IntoIterator<Item = B> + Clone,
) -> impl Iterator<Item = (A, B)> {
    outer.into_iter().flat_map(move |a| inner.clone().into_iter().map(move |b| (a, b)))
}

/// Each power of two in `exponents`, and the sizes on either side of it.
fn around_powers(exponents: std::ops::RangeInclusive<u32>) -> impl Iterator<Item = usize> + Clone {
    exponents.flat_map(|exponent| [(1 << exponent) - 1, 1 << exponent, (1 << exponent) + 1])
}
