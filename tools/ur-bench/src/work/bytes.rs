//! The bytes that cells move, and their comparison afterwards. No pattern has a shorter period or a zero,
//! so a driver can take no short cut, and a command that did nothing fails the check.

use unified_runtime::{Error, ErrorKind, Result};

pub(crate) const KIB: usize = 1 << 10;
pub(crate) const MIB: usize = 1 << 20;

/// What a copy's target holds beforehand. No byte of [`noise`] is this.
pub(super) const BACKGROUND: u8 = 1;

/// A whole number of KiB or MiB, as case names write it.
pub(crate) fn size_name(size: usize) -> String {
    if size >= MIB { format!("{}MiB", size / MIB) } else { format!("{}KiB", size / KIB) }
}

/// Bytes with no zero and no period, on which no driver can take a short cut.
pub(crate) fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
    bytes.iter_mut().for_each(|byte| *byte = (*byte).max(BACKGROUND + 1));
    bytes
}

/// Up to 255 different bytes, none zero, so that the pattern has no shorter period.
pub(super) fn pattern(length: usize, seed: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = (1..=u8::MAX).collect();
    fastrand::Rng::with_seed(seed as u64).shuffle(&mut bytes);
    bytes.truncate(length);
    bytes
}

/// Compares two runs of one length, of which `found` starts at byte `offset` of its memory.
pub(super) fn expect(found: &[u8], wanted: &[u8], offset: usize) -> Result<()> {
    if found == wanted {
        return Ok(());
    }
    let at = found.iter().zip(wanted).take_while(|(found, wanted)| found == wanted).count();
    let message = format!("byte {} is {}, but should be {}", offset + at, found[at], wanted[at]);
    Err(Error::new(ErrorKind::Driver, message))
}

pub(crate) fn expect_pattern(found: &[u8], pattern: &[u8]) -> Result<()> {
    let block = pattern.repeat(4 * KIB / pattern.len());
    let mut runs = found.chunks(block.len()).enumerate();
    runs.try_for_each(|(index, run)| expect(run, &block[..run.len()], index * block.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_repeats_no_byte_and_has_no_zero() {
        let mut bytes = pattern(128, 7);
        bytes.push(0);
        bytes.sort_unstable();
        bytes.dedup();
        assert_eq!(bytes.len(), 129);
    }

    #[test]
    fn one_wrong_byte_of_a_fill_is_found_and_named() {
        let mut bytes = [4, 5, 6].repeat(5000);
        expect_pattern(&bytes, &[4, 5, 6]).unwrap();
        bytes[14_999] = 9;
        let error = expect_pattern(&bytes, &[4, 5, 6]).unwrap_err();
        assert_eq!(error.message(), "byte 14999 is 9, but should be 6");
    }
}
