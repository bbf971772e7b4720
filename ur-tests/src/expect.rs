//! The checks that cases make. Each returns a failure that says what differs and does not panic, so a
//! report has the first wrong byte or the wrong error code.

use std::fmt::{Debug, Display};

use ur_core::Error;

use crate::case::{Checked, Stop};

/// Fails the case with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::case::Stop::Fail(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Says which step of a case a failure belongs to.
pub(crate) trait During<T> {
    fn during(self, step: impl Display) -> Checked<T>;
}

impl<T, E: Into<Stop>> During<T> for Result<T, E> {
    fn during(self, step: impl Display) -> Checked<T> {
        self.map_err(|error| match error.into() {
            Stop::Fail(reason) => Stop::Fail(format!("{step}: {reason}")),
            skip => skip,
        })
    }
}

/// The index of the first element that differs, if any does.
pub(crate) fn first_difference<T: PartialEq>(found: &[T], expected: &[T]) -> Option<usize> {
    // Comparing whole slices first is many times faster.
    (found != expected).then(|| found.iter().zip(expected).take_while(|(a, b)| a == b).count())
}

/// Fails unless the slices are equal. The message begins with `what`.
pub(crate) fn same<T: PartialEq + Debug>(
    what: impl Display,
    found: &[T],
    expected: &[T],
) -> Checked {
    let (length, wanted) = (found.len(), expected.len());
    ensure!(length == wanted, "{what}: there are {length} elements, but should be {wanted}");
    let Some(at) = first_difference(found, expected) else { return Ok(()) };
    let unit = if size_of::<T>() == 1 { "byte" } else { "element" };
    let (found, expected) = (&found[at], &expected[at]);
    Err(Stop::Fail(format!("{what}: {unit} {at} of {length} is {found:?}, not {expected:?}")))
}

/// Expects an error with this oneAPI result code, and returns it.
pub(crate) fn refused<T>(
    what: impl Display,
    code: u32,
    outcome: Result<T, Error>,
) -> Checked<Error> {
    let Err(error) = outcome else {
        return Err(Stop::Fail(format!("{what} was accepted, but must be refused with {code}")));
    };
    let found = error.kind().code();
    ensure!(found == code, "{what} was refused with {found}, not {code}: {error}");
    Ok(error)
}

/// oneAPI's result codes, written out so that the cases don't take them from the product.
pub(crate) mod code {
    pub(crate) const OPERATION: u32 = 1;
    pub(crate) const BUFFER_SIZE: u32 = 10;
    pub(crate) const MEM_OBJECT: u32 = 11;
    pub(crate) const WAIT_LIST: u32 = 13;
    pub(crate) const MISALIGNED: u32 = 14;
    pub(crate) const GROUP_SIZE: u32 = 15;
    pub(crate) const NO_PROFILE: u32 = 17;
    pub(crate) const DEVICE: u32 = 19;
    pub(crate) const GRID: u32 = 26;
    pub(crate) const ARGUMENTS: u32 = 27;
    pub(crate) const KERNEL_NAME: u32 = 29;
    pub(crate) const RESOURCES: u32 = 40;
    pub(crate) const BUILD: u32 = 41;
    pub(crate) const UNSUPPORTED: u32 = 44;
    pub(crate) const NULL_HANDLE: u32 = 46;
    pub(crate) const NULL_POINTER: u32 = 48;
    pub(crate) const SIZE: u32 = 49;
    pub(crate) const ENUMERATION: u32 = 53;
    pub(crate) const OVERLAP: u32 = 62;
    pub(crate) const FAILED_EVENT: u32 = 68;
}
