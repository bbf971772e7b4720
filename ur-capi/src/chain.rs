//! The `pNext` chains that extend a call's properties. A call for which oneAPI defines extensions
//! follows its chain after its other checks, and honours or refuses each structure in it.

use std::ffi::c_void;
use std::iter;
use std::marker::PhantomData;

use crate::abi::*;
use crate::error::{Result, refuse};

/// One structure of a chain.
#[derive(Clone, Copy)]
pub(crate) struct Extension<'a> {
    pub(crate) stype: ur_structure_type_t,
    start: *const c_void,
    chain: PhantomData<&'a ()>,
}

/// The structures of the chain that starts at `first`.
///
/// # Safety
///
/// `first` and each `pNext` after it is null, or points to the structure that its `stype` names,
/// which outlives `'a`.
pub(crate) unsafe fn extensions<'a>(first: *const c_void) -> impl Iterator<Item = Extension<'a>> {
    let mut start = first;
    iter::from_fn(move || {
        // SAFETY: every structure of a chain starts with its type and the pointer to the next.
        let base = unsafe { start.cast::<ur_base_properties_t>().as_ref() }?;
        let extension = Extension { stype: base.stype, start, chain: PhantomData };
        start = base.pNext;
        Some(extension)
    })
}

impl<'a> Extension<'a> {
    /// # Safety
    ///
    /// `T` is the structure that `stype` names.
    pub(crate) unsafe fn cast<T>(self) -> &'a T {
        // SAFETY: the chain holds the structure that `stype` names, which is a `T`.
        unsafe { &*self.start.cast() }
    }

    /// Refuses a structure that the call does not take.
    pub(crate) fn refuse(self) -> Result<()> {
        refuse!(
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "the pNext chain has a structure of type {:#x}, which this call does not take",
            self.stype
        )
    }
}

/// Refuses any index but 0 into something of which a device has one, such as its memory channels.
pub(crate) fn check_is_first(name: &str, index: u32) -> Result<()> {
    if index != 0 {
        refuse!(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "the {name} is {index}, but only 0 exists");
    }
    Ok(())
}
