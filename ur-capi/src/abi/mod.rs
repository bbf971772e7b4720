//! oneAPI's types and constants, under their C names. An enumeration is a plain `u32`, as a caller
//! may pass any number.

#![expect(missing_docs, reason = "oneAPI's specification describes them")]
#![expect(non_camel_case_types, non_snake_case, non_upper_case_globals, reason = "C's names")]

mod constants;
mod declare;
mod device_constants;
#[cfg(test)]
pub(crate) mod header;
mod types;

pub use constants::*;
pub use device_constants::*;
pub use types::*;

use crate::error::{Result, refuse};

/// An enumeration's name and members. Each enumeration has one such constant, named as its type.
#[derive(Clone, Copy, Debug)]
pub struct Enumeration(&'static str, &'static [(&'static str, u32)]);

impl Enumeration {
    /// The name of the member that has this value. Any other value is refused.
    pub(crate) fn member(self, value: u32) -> Result<&'static str> {
        match self.1.iter().find(|(_, member)| *member == value) {
            Some((name, _)) => Ok(name),
            None => refuse!(UR_RESULT_ERROR_INVALID_ENUMERATION, "{value} is no {}", self.0),
        }
    }

    /// Refuses a set of flags that has a bit which is no member.
    #[inline]
    pub(crate) fn check_flags(self, flags: u32) -> Result<u32> {
        match self.1.iter().fold(flags, |rest, (_, flag)| rest & !flag) {
            0 => Ok(flags),
            rest => refuse!(UR_RESULT_ERROR_INVALID_ENUMERATION, "{rest:#x} is no {}", self.0),
        }
    }
}
