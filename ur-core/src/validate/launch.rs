//! The rules of a launch.

use crate::adapter::{LOCAL_ALIGNMENT, Parameter};
use crate::api::program::{Bound, Entry, Given};
use crate::error::refuse;
use crate::{Access, Arg, Device, Grid, Kernel, Limits, Result};

/// A launch that has passed. Its grid may be empty.
#[non_exhaustive]
pub(crate) struct CheckedLaunch<'a> {
    pub(crate) kernel: &'a Entry,
    pub(crate) grid: Grid,
    pub(crate) arguments: &'a [Arg<'a>],
}

#[inline]
pub(crate) fn launch<'a>(
    device: &Device,
    kernel: &'a Kernel,
    grid: Grid,
    arguments: &'a [Arg<'a>],
) -> Result<CheckedLaunch<'a>> {
    let (kernel, limits) = (kernel.on(device)?, &device.info().limits);
    check_grid(kernel, grid, limits)?;
    let name = &kernel.name;
    let direct = arguments.iter().filter(|argument| !matches!(argument.0, Given::Indirect(_)));
    if let Some(parameters) = &kernel.info.parameters {
        let (takes, given) = (parameters.len(), direct.clone().count());
        if takes != given {
            refuse!(InvalidArguments, "{name:?} takes {takes} arguments, but was given {given}");
        }
        for (index, (parameter, argument)) in parameters.iter().zip(direct).enumerate() {
            if let Some(wanted) = mismatch(*parameter, argument.0) {
                let given = argument.0;
                refuse!(
                    InvalidArguments,
                    "argument {index} is {given}, but {name:?} takes {wanted}"
                );
            }
        }
    }
    let mut local = kernel.info.local_bytes;
    for (index, argument) in arguments.iter().enumerate() {
        match argument.0 {
            Given::Buffer(bound) => {
                check_access(index, bound)?;
                check_binding(index, bound, limits)?;
            }
            Given::Indirect(bound) => check_access(index, bound)?,
            Given::Value([]) | Given::Local(0) => refuse!(InvalidSize, "argument {index} is empty"),
            Given::Value(_) | Given::Address(_) => {}
            Given::Local(size) => {
                local = local.saturating_add(size.min(1 << 62).next_multiple_of(LOCAL_ALIGNMENT));
            }
        }
    }
    if local > limits.local_bytes {
        let limit = limits.local_bytes;
        refuse!(OutOfResources, "a group needs {local} bytes of local memory, but has {limit}");
    }
    Ok(CheckedLaunch { kernel, grid, arguments })
}

#[inline]
fn check_grid(kernel: &Entry, grid: Grid, limits: &Limits) -> Result<()> {
    let (groups, size, name) = (grid.groups(), grid.group_size(), &kernel.name);
    let within =
        |numbers: [u64; 3], most: [u32; 3]| (0..3).all(|at| numbers[at] <= most[at].into());
    if size.contains(&0) || !within(size, limits.group_size) {
        let most = limits.group_size;
        refuse!(InvalidGroupSize, "the group size {size:?} is not between 1 and {most:?}");
    }
    let (items, most) =
        (size.iter().map(|&it| u128::from(it)).product::<u128>(), kernel.info.largest_group);
    if items > most.into() {
        refuse!(
            InvalidGroupSize,
            "a group of {size:?} has {items} items, but {name:?} takes {most}"
        );
    }
    if let Some(required) = kernel.info.required_group.filter(|it| it.map(u64::from) != size) {
        refuse!(
            InvalidGroupSize,
            "the group size is {size:?}, but {name:?} fixes it at {required:?}"
        );
    }
    if grid.offset() != [0; 3] && !kernel.info.takes_offset {
        refuse!(Unsupported, "the backend's items count from 0, not from {:?}", grid.offset());
    }
    if !within(groups, limits.groups) {
        refuse!(
            InvalidGrid,
            "the grid has {groups:?} groups, but the device takes {:?}",
            limits.groups
        );
    }
    Ok(())
}

/// What the parameter takes, if not this argument.
#[inline]
fn mismatch(parameter: Parameter, argument: Given<'_>) -> Option<String> {
    match (parameter, argument) {
        (Parameter::Unknown, _)
        | (Parameter::Buffer | Parameter::Bytes(8), Given::Buffer(_) | Given::Address(_))
        | (Parameter::Local | Parameter::Bytes(4), Given::Local(_))
        | (Parameter::Value(None), Given::Value(_)) => None,
        (Parameter::Value(Some(size)) | Parameter::Bytes(size), Given::Value(it))
            if it.len() == size =>
        {
            None
        }
        (Parameter::Buffer, _) => Some("a buffer".into()),
        (Parameter::Local, _) => Some("local memory".into()),
        (Parameter::Value(None), _) => Some("a value".into()),
        (Parameter::Value(Some(size)), _) => Some(format!("a value of {size} bytes")),
        (Parameter::Bytes(size), _) => Some(format!("{size} bytes")),
    }
}

#[inline]
fn check_access(index: usize, Bound { span, reads, writes }: Bound<'_>) -> Result<()> {
    match span.allocation().access() {
        Access::ReadOnly if writes => {
            refuse!(InvalidArguments, "argument {index} is written, but its buffer is read-only")
        }
        Access::WriteOnly if reads => {
            refuse!(InvalidArguments, "argument {index} is read, but its buffer is write-only")
        }
        _ if span.size() == 0 => refuse!(InvalidSize, "argument {index} is empty"),
        _ => Ok(()),
    }
}

#[inline]
fn check_binding(index: usize, Bound { span, .. }: Bound<'_>, limits: &Limits) -> Result<()> {
    let (offset, size) = (span.offset(), span.size());
    let Limits { slice_alignment, binding_bytes, .. } = *limits;
    if offset != 0 && !offset.is_multiple_of(slice_alignment) {
        refuse!(
            Misaligned,
            "argument {index} starts at byte {offset}, which is no multiple of {slice_alignment}"
        );
    }
    if size > binding_bytes {
        refuse!(
            InvalidSize,
            "argument {index} has {size} bytes, but the device binds {binding_bytes}"
        );
    }
    Ok(())
}
