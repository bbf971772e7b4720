//! A program's metadata, which is how a compiler states work-group sizes that its code does not
//! hold. Items are named `KERNEL@TAG`. The three tags for sizes bind that kernel's launches; any
//! other describes the program for entry points that this library does not have.

use std::collections::HashMap;

use crate::abi::*;
use crate::call::{array, not_null, text};
use crate::error::{Result, refuse};

/// The sizes that one kernel's work-groups may have.
#[derive(Clone, Copy, Default)]
pub(crate) struct GroupLimits {
    pub(crate) required: Option<[u32; 3]>,
    /// The most items in each dimension.
    pub(crate) largest: Option<[u32; 3]>,
    /// The most items in all.
    pub(crate) items: Option<u64>,
}

/// Checks that the metadata's count and array agree.
pub(super) fn check(properties: Option<&ur_program_properties_t>) -> Result<()> {
    match properties {
        Some(given) if given.count > 0 => not_null("array of metadata", given.pMetadatas).map(drop),
        Some(given) if !given.pMetadatas.is_null() => {
            refuse!(UR_RESULT_ERROR_INVALID_SIZE, "the metadata is not null, but its count is 0")
        }
        _ => Ok(()),
    }
}

/// The limits that the metadata sets, by the kernel's name.
///
/// # Safety
///
/// The array has `count` items, whose names are strings and whose values are of their types and
/// sizes.
pub(super) unsafe fn group_limits(
    properties: Option<&ur_program_properties_t>,
) -> Result<HashMap<String, GroupLimits>> {
    let mut kernels = HashMap::<String, GroupLimits>::new();
    let Some(given) = properties.filter(|given| given.count > 0) else { return Ok(kernels) };
    // SAFETY: the caller guarantees the array's length, and each item's name and value.
    unsafe {
        for item in array("array of metadata", given.pMetadatas, given.count as usize)? {
            let name = text("name of a metadata item", item.pName)?;
            let Some((kernel, tag)) = name.rsplit_once('@') else { continue };
            let limits = kernels.entry(kernel.into()).or_default();
            match (tag, item.r#type) {
                ("reqd_work_group_size", _) => limits.required = Some(sizes(&name, item, 1)?),
                ("max_work_group_size", _) => limits.largest = Some(sizes(&name, item, u32::MAX)?),
                ("max_linear_work_group_size", UR_PROGRAM_METADATA_TYPE_UINT32) => {
                    limits.items = Some(item.value.data32.into());
                }
                ("max_linear_work_group_size", UR_PROGRAM_METADATA_TYPE_UINT64) => {
                    limits.items = Some(item.value.data64);
                }
                ("max_linear_work_group_size", _) => {
                    refuse!(UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE, "{name} is no number")
                }
                _ => {}
            }
        }
    }
    Ok(kernels)
}

/// The one to three 32-bit sizes that follow a 64-bit length, with `rest` for the other dimensions.
///
/// # Safety
///
/// If the item is an array of bytes, it points to `size` of them.
unsafe fn sizes(name: &str, item: &ur_program_metadata_t, rest: u32) -> Result<[u32; 3]> {
    if item.r#type != UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY || ![12, 16, 20].contains(&item.size) {
        refuse!(
            UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
            "{name} is no array of a 64-bit length and one to three 32-bit sizes"
        );
    }
    // SAFETY: the item is an array of `size` bytes.
    let bytes =
        unsafe { array("value of a metadata item", item.value.pData.cast::<u8>(), item.size) }?;
    let (words, _) = bytes[8..].as_chunks();
    Ok([0, 1, 2].map(|axis| words.get(axis).map_or(rest, |&word| u32::from_ne_bytes(word))))
}
