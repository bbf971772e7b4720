//! Launches: the rules that a grid and its arguments must meet, and the accesses that follow from
//! what each argument says of its buffer.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Access, Command, Destination, Mode, barrier};
use crate::adapter::{self, LOCAL_ALIGNMENT, Parameter};
use crate::engine::driver::DriverKernel;
use crate::engine::memory::{Device, Span};
use crate::engine::work::{Arguments, Bytes, Launch, Work};
use crate::types::convention::{
    COUNT_BYTES, Convention, LEAST_ALIGNMENT, ORIGIN_BYTES, lead_bytes,
};
use crate::types::error::{Error, ErrorKind, Result, refuse};
use crate::types::grid::Grid;
use crate::types::info::Limits;
use crate::types::memory::Access as KernelAccess;

/// One argument of a launch, as the caller gave it.
#[derive(Clone, Copy)]
pub(crate) enum Argument<'a> {
    Buffer(Binding<'a>),
    /// A buffer that the kernel reaches through an address. It takes no parameter.
    Indirect(Binding<'a>),
    Value(&'a [u8]),
    /// Local memory of this size.
    Local(u64),
    /// Only for a kernel that takes addresses.
    Address(u64),
}

#[derive(Clone, Copy)]
pub(crate) struct Binding<'a> {
    pub(crate) span: Span<'a>,
    pub(crate) reads: bool,
    pub(crate) writes: bool,
    /// Whether it is reached through an address or a native handle, and so at any of its buffer's bytes.
    pub(crate) is_unbounded: bool,
}

impl<'a> Binding<'a> {
    /// Its access on `device`, and the adapter's bytes for that. Those of a generated kernel's argument
    /// may start earlier and end later than the access.
    #[inline(always)]
    fn resolve(
        self,
        device: &Device,
        is_generated: bool,
    ) -> Result<(Access<'a>, adapter::Binding<'a>)> {
        let Self { span, writes, is_unbounded, .. } = self;
        let replica = span.allocation().replica_on(device)?;
        // A kernel may leave out any element, so it never replaces its bytes.
        let mode = if writes { Mode::Update } else { Mode::Read };
        let access = Access { is_unbounded, ..Access::new(span, replica.number, mode) };
        let (Range { mut start, mut end }, block) = (access.range(), replica.block);
        if is_generated {
            let limits = &device.info.limits;
            start -= lead_bytes(start, limits);
            let room = block.size().min(start.saturating_add(limits.binding_bytes));
            end = end.next_multiple_of(LEAST_ALIGNMENT).min(room);
        }
        Ok((access, adapter::Binding::new(&block.mem, block.offset + start, end - start, writes)))
    }
}

/// An argument, as errors name it.
#[derive(Clone, Copy)]
struct Name<'a> {
    index: usize,
    convention: Option<&'a Convention>,
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.convention.and_then(|convention| convention.buffers.get(self.index)) {
            Some(name) => f.write_str(name),
            None => write!(f, "argument {}", self.index),
        }
    }
}

impl fmt::Display for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer(_) | Self::Indirect(_) => f.write_str("a buffer"),
            Self::Value(bytes) => write!(f, "a value of {} bytes", bytes.len()),
            Self::Local(_) => f.write_str("local memory"),
            Self::Address(_) => f.write_str("a pointer"),
        }
    }
}

/// Runs `kernel`, which is of the destination's device, over `grid`.
///
/// # Safety
///
/// With these arguments the kernel touches only their memory, as they say, and has no undefined
/// behaviour.
#[inline]
pub(crate) unsafe fn launch<'a, D: Destination>(
    destination: D,
    kernel: &Arc<DriverKernel>,
    grid: Grid,
    arguments: impl Iterator<Item = Argument<'a>> + Clone,
) -> Result<D::Output> {
    let device = destination.device();
    check_launch(device, kernel, grid, arguments.clone())?;
    let (mut direct, mut indirect) = (SmallVec::<[_; 16]>::new(), SmallVec::<[_; 4]>::new());
    let mut accesses = SmallVec::<[_; 8]>::new();
    for argument in arguments.clone() {
        match argument {
            Argument::Buffer(binding) => {
                let (access, bytes) = binding.resolve(device, kernel.convention.is_some())?;
                accesses.push(access);
                direct.push(adapter::Argument::Buffer(bytes));
            }
            Argument::Indirect(binding) => {
                let (access, bytes) = binding.resolve(device, false)?;
                accesses.push(access);
                indirect.push(bytes);
            }
            Argument::Value(bytes) => direct.push(adapter::Argument::Value(bytes)),
            Argument::Local(size) => direct.push(adapter::Argument::Local(size)),
            Argument::Address(address) => direct.push(adapter::Argument::Address(address)),
        }
    }
    if grid.groups().contains(&0) {
        return barrier(destination);
    }
    Access::sort(&mut accesses);
    let counts = kernel.indirect().map(|_| find_counts(device, kernel, arguments)).transpose()?;
    let arguments = Arguments::Borrowed { direct: &direct, indirect: &indirect };
    let work = Work::Launch(Launch { kernel: Cow::Borrowed(kernel), grid, arguments, counts });
    destination.accept(&Command::new(work, &accesses))
}

/// The counts of an indirect launch, with which its last buffer starts.
fn find_counts<'a>(
    device: &Device,
    kernel: &DriverKernel,
    arguments: impl Iterator<Item = Argument<'a>>,
) -> Result<Bytes<'a>> {
    let buffers = kernel.convention.as_ref().map_or(0, |convention| convention.buffers.len());
    let Some(Argument::Buffer(Binding { span, .. })) = arguments.take(buffers).last() else {
        refuse!(InvalidArguments, "{:?} takes its grid from its last buffer", kernel.name);
    };
    let range = span.part("grid", 0, COUNT_BYTES)?.range();
    Ok(span.allocation().replica_on(device)?.bytes(&range))
}

/// A command that does nothing, but is ordered as a use of these buffers by other code. That code has
/// their native handles, so each counts whole.
pub(crate) fn share<'a, D: Destination>(
    destination: D,
    arguments: impl Iterator<Item = Argument<'a>>,
) -> Result<D::Output> {
    let mut accesses = SmallVec::<[_; 8]>::new();
    for argument in arguments {
        if let Argument::Buffer(binding) | Argument::Indirect(binding) = argument
            && binding.span.size() > 0
        {
            let binding = Binding { is_unbounded: true, ..binding };
            accesses.push(binding.resolve(destination.device(), false)?.0);
        }
    }
    Access::sort(&mut accesses);
    destination.accept(&Command::new(Work::Nothing, &accesses))
}

/// Applies the rules of a launch. The grid may be empty, and then its buffers may be too.
#[inline]
pub(crate) fn check_launch<'a>(
    device: &Device,
    kernel: &DriverKernel,
    grid: Grid,
    arguments: impl Iterator<Item = Argument<'a>> + Clone,
) -> Result<()> {
    let limits = &device.info.limits;
    check_grid(kernel, grid, limits)?;
    let name = &kernel.name;
    let mut direct =
        arguments.clone().filter(|argument| !matches!(argument, Argument::Indirect(_)));
    if let Some(parameters) = &kernel.info.parameters {
        let (takes, given) = (parameters.len(), direct.clone().count());
        if takes != given {
            refuse!(InvalidArguments, "{name:?} takes {takes} arguments, but was given {given}");
        }
        for (index, (parameter, argument)) in parameters.iter().zip(direct.clone()).enumerate() {
            if let Some(wanted) = mismatch(*parameter, argument) {
                refuse!(
                    InvalidArguments,
                    "argument {index} is {argument}, but {name:?} takes {wanted}"
                );
            }
        }
    }
    let mut local = kernel.info.local_bytes;
    let convention = kernel.convention.as_deref();
    if let Some(Convention { buffers, .. }) = convention {
        let value = direct.nth(buffers.len());
        if !matches!(value, Some(Argument::Value(bytes)) if bytes.len() >= ORIGIN_BYTES) {
            refuse!(InvalidArguments, "{name:?} takes its grid's origin after its buffers");
        }
    }
    let runs = || !grid.groups().contains(&0);
    for (index, argument) in arguments.enumerate() {
        let name = Name { index, convention };
        match argument {
            Argument::Buffer(Binding { span, .. }) | Argument::Indirect(Binding { span, .. })
                if span.size() == 0 =>
            {
                if runs() {
                    let error = Error::new(ErrorKind::InvalidSize, format!("{name} is empty"));
                    return Err(span.allocation().label_error(error));
                }
            }
            Argument::Buffer(binding) => check_access(name, binding)
                .and_then(|()| check_binding(name, binding, limits))
                .map_err(|error| binding.span.allocation().label_error(error))?,
            Argument::Indirect(binding) => check_access(name, binding)
                .map_err(|error| binding.span.allocation().label_error(error))?,
            Argument::Value([]) | Argument::Local(0) => {
                refuse!(InvalidSize, "argument {index} is empty")
            }
            Argument::Value(_) | Argument::Address(_) => {}
            Argument::Local(size) => {
                local = local.saturating_add(size.min(1 << 62).next_multiple_of(LOCAL_ALIGNMENT));
            }
        }
    }
    if local > limits.local_bytes {
        let limit = limits.local_bytes;
        refuse!(OutOfResources, "a group needs {local} bytes of local memory, but has {limit}");
    }
    Ok(())
}

#[inline]
fn check_grid(kernel: &DriverKernel, grid: Grid, limits: &Limits) -> Result<()> {
    let (groups, size, name) = (grid.groups(), grid.group_size(), &kernel.name);
    let within =
        |numbers: [u64; 3], most: [u32; 3]| (0..3).all(|at| numbers[at] <= most[at].into());
    if size.contains(&0) || !within(size, limits.group_size) {
        let most = limits.group_size;
        refuse!(InvalidGroupSize, "the group size {size:?} is not between 1 and {most:?}");
    }
    let (items, most) =
        (size.iter().map(|&count| u128::from(count)).product::<u128>(), kernel.info.largest_group);
    if items > most.into() {
        refuse!(
            InvalidGroupSize,
            "a group of {size:?} has {items} items, but {name:?} takes {most}"
        );
    }
    if let Some(required) = kernel.info.required_group.filter(|group| group.map(u64::from) != size)
    {
        refuse!(
            InvalidGroupSize,
            "the group size is {size:?}, but {name:?} fixes it at {required:?}"
        );
    }
    if grid.offset() != [0; 3] && !kernel.info.takes_offset {
        refuse!(Unsupported, "the backend's items count from 0, not from {:?}", grid.offset());
    }
    // A generated kernel's grid runs in parts, whose origins are 32-bit numbers.
    let most = if kernel.convention.is_some() { [u32::MAX; 3] } else { limits.groups };
    if !within(groups, most) {
        refuse!(InvalidGrid, "the grid has {groups:?} groups, but the device takes {most:?}");
    }
    Ok(())
}

/// What the parameter takes, if not this argument.
#[inline]
fn mismatch(parameter: Parameter, argument: Argument<'_>) -> Option<String> {
    match (parameter, argument) {
        (Parameter::Unknown, _)
        | (Parameter::Buffer | Parameter::Bytes(8), Argument::Buffer(_) | Argument::Address(_))
        | (Parameter::Local | Parameter::Bytes(4), Argument::Local(_))
        | (Parameter::Value(None), Argument::Value(_)) => None,
        (Parameter::Value(Some(size)) | Parameter::Bytes(size), Argument::Value(bytes))
            if bytes.len() == size =>
        {
            None
        }
        (Parameter::Uniform(_), Argument::Buffer(_)) => None,
        (Parameter::Uniform(size), Argument::Value(bytes))
            if bytes.len().div_ceil(16) == size.div_ceil(16) =>
        {
            None
        }
        (Parameter::Uniform(size), _) => Some(format!("a buffer, or a value of {size} bytes")),
        (Parameter::Buffer, _) => Some("a buffer".into()),
        (Parameter::Local, _) => Some("local memory".into()),
        (Parameter::Value(None), _) => Some("a value".into()),
        (Parameter::Value(Some(size)), _) => Some(format!("a value of {size} bytes")),
        (Parameter::Bytes(size), _) => Some(format!("{size} bytes")),
    }
}

#[inline]
fn check_access(name: Name<'_>, Binding { span, reads, writes, .. }: Binding<'_>) -> Result<()> {
    match span.allocation().options.access {
        KernelAccess::ReadOnly if writes => {
            refuse!(InvalidArguments, "{name} is written, but its buffer is read-only")
        }
        KernelAccess::WriteOnly if reads => {
            refuse!(InvalidArguments, "{name} is read, but its buffer is write-only")
        }
        _ => Ok(()),
    }
}

#[inline]
fn check_binding(name: Name<'_>, Binding { span, .. }: Binding<'_>, limits: &Limits) -> Result<()> {
    let (offset, size) = (span.offset(), span.size());
    let Limits { slice_alignment, mut binding_bytes, .. } = *limits;
    if name.convention.is_some() {
        binding_bytes = binding_bytes.saturating_sub(lead_bytes(offset, limits));
    } else if offset != 0 && !offset.is_multiple_of(slice_alignment) {
        refuse!(
            Misaligned,
            "{name} starts at byte {offset}, which is no multiple of {slice_alignment}"
        );
    }
    if size > binding_bytes {
        refuse!(
            InvalidSize,
            "{name} has {size} bytes, but the device binds {binding_bytes} from byte {offset}"
        );
    }
    Ok(())
}
