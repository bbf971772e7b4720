//! Questions about where a WGSL type has its data.
//!
//! The checks of value lists, files and NumPy arrays all ask here, so they agree on what a binding
//! holds. Offsets and sizes are in bytes.

use std::iter;

use anyhow::{Result, bail};
use unified_runtime::wgsl::{Parts, Scalar, Type};

/// The type of the scalar that covers byte `offset` of `ty`. Padding and what lies beyond have none.
pub(super) fn scalar_at(ty: &Type, offset: u64) -> Option<Scalar> {
    match &ty.parts {
        Parts::Scalar(scalar) => (offset < ty.size).then_some(*scalar),
        Parts::Elements { ty: element, stride, count, .. } => {
            let is_inside = count.is_none_or(|count| offset / stride < count);
            is_inside.then(|| scalar_at(element, offset % stride))?
        }
        Parts::Members(members) => {
            let member = members[..members.partition_point(|next| next.offset <= offset)].last()?;
            scalar_at(&member.ty, offset - member.offset)
        }
        _ => None,
    }
}

/// The element type and stride of each array, matrix or vector that `ty` is or has as its element, from
/// the outermost inwards. A struct with one member stands for that member.
pub(super) fn elements(ty: &Type) -> impl Iterator<Item = (&Type, u64)> {
    fn element_of(ty: &Type) -> Option<(&Type, u64)> {
        match &ty.parts {
            Parts::Elements { ty, stride, .. } => Some((ty, *stride)),
            Parts::Members(members) if members.len() == 1 => element_of(&members[0].ty),
            _ => None,
        }
    }
    iter::successors(element_of(ty), |(element, _)| element_of(element))
}

/// Refuses a size that ends inside an element of the runtime-sized array of `ty`.
pub(super) fn check_whole_elements(ty: &Type, size: u64) -> Result<()> {
    // A struct's smallest size may be rounded up past the end of its first element.
    let Some(array) = ty.runtime_array().filter(|_| size > ty.size) else { return Ok(()) };
    let rest = (size - array.offset) % array.stride;
    if rest != 0 {
        bail!(
            "its {size} bytes end {rest} bytes into an element of {}, each of which takes {}",
            ty.name,
            array.stride
        );
    }
    Ok(())
}

/// Refuses data of which a kernel would not see the end. The launch refuses data that is too short.
pub(super) fn check_size(ty: &Type, size: u64) -> Result<()> {
    if ty.runtime_array().is_none() && size > ty.size {
        bail!("it is given {size} bytes, but its {} holds only {}", ty.name, ty.size);
    }
    check_whole_elements(ty, size)
}
