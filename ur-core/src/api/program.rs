//! Programs, their kernels, and the arguments of a launch.

use std::fmt;
use std::sync::Arc;

use super::source::Code;
use crate::adapter::{self, KernelInfo};
use crate::error::{during, refuse};
use crate::validate::Span;
use crate::{Device, Grid, Pod, Result, Slice, Source};

const SPIRV_MAGIC: u32 = 0x0723_0203;
const SPIRV_HEADER_BYTES: usize = 20;

/// Code that has been built for the devices of a context. Clones are the same program.
#[derive(Clone)]
pub struct Program(Arc<[(Device, Arc<dyn adapter::Program>)]>);

/// One entry point of a [`Program`]. A launch takes all of its arguments at once, so threads and
/// queues can share it. It may be dropped while it runs.
#[derive(Clone)]
pub struct Kernel(Arc<[Entry]>);

/// A kernel on one device.
pub(crate) struct Entry {
    pub(crate) name: String,
    device: Device,
    pub(crate) native: Arc<dyn adapter::Kernel>,
    pub(crate) info: KernelInfo,
}

/// Refuses what drivers would misread.
fn check(source: &Source<'_>) -> Result<()> {
    let text = match source.code() {
        Code::OpenClC(text) | Code::CudaC(text) | Code::Ptx(text) => text,
        Code::KernelSpirv(bytes) | Code::VulkanSpirv(bytes)
            if bytes.len() < SPIRV_HEADER_BYTES
                || !bytes.len().is_multiple_of(4)
                || !bytes.starts_with(&SPIRV_MAGIC.to_ne_bytes()) =>
        {
            refuse!(BuildFailed, "these {} bytes are not SPIR-V", bytes.len())
        }
        Code::Cubin(bytes) if bytes.len() < 64 => {
            refuse!(BuildFailed, "these {} bytes are not a cubin", bytes.len())
        }
        _ => "",
    };
    if text.contains('\0') || source.options().contains('\0') {
        refuse!(BuildFailed, "the source or its options hold a zero byte");
    }
    Ok(())
}

impl Program {
    pub(crate) fn new(devices: &[Device], sources: &[Source<'_>]) -> Result<Self> {
        let mut built = Vec::new();
        for device in devices {
            let features = device.info().features;
            if let Some(source) = sources.iter().find(|source| features.contains(source.needs())) {
                check(source)?;
                device.driver().check_alive()?;
                built.push((device.clone(), device.driver().native.build(source)?));
            }
        }
        if built.is_empty() {
            let lacks = |source: &Source<'_>| {
                Vec::from_iter((source.needs() - devices[0].info().features).names()).join(" and ")
            };
            let lacked = Vec::from_iter(sources.iter().map(lacks)).join(", ");
            let (id, count) = (devices[0].id(), sources.len());
            refuse!(
                Unsupported,
                "no device takes any of the {count} sources ({id} lacks {lacked})"
            );
        }
        Ok(Self(built.into()))
    }

    pub(crate) fn first(&self) -> &dyn adapter::Program {
        &*self.0[0].1
    }

    /// The entry point with this name, which each of the program's sources must have.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let entry = |(device, program): &(Device, Arc<dyn adapter::Program>)| {
            let found =
                if name.is_empty() || name.contains('\0') { None } else { program.kernel(name)? };
            let Some(native) = found else {
                refuse!(InvalidKernelName, "the program has no kernel {name:?} on {}", device.id());
            };
            let mut info = native.info();
            info.largest_group = info.largest_group.min(device.info().limits.group_items);
            Ok(Entry { name: name.into(), device: device.clone(), native, info })
        };
        during("kernel", || self.0.iter().map(entry).collect::<Result<_>>().map(Kernel))
    }
}

impl Kernel {
    #[inline]
    pub(crate) fn on(&self, device: &Device) -> Result<&Entry> {
        match self.0.iter().find(|entry| entry.device == *device) {
            Some(entry) => Ok(entry),
            None => refuse!(InvalidDevice, "{:?} was not built for {}", self.name(), device.id()),
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0[0].name
    }

    /// The most items that one of its groups can have on `device`.
    pub fn largest_group(&self, device: &Device) -> Result<usize> {
        during("largest_group", || Ok(self.on(device)?.info.largest_group as usize))
    }

    /// A grid that [covers](Grid::covering) `items`, in groups of the size that `device` suggests
    /// for this kernel, or that its source fixes.
    pub fn grid<const N: usize>(&self, device: &Device, items: [usize; N]) -> Result<Grid> {
        let info = during("grid", || Ok(&self.on(device)?.info))?;
        if let Some(required) = info.required_group {
            return Ok(Grid::covering(items, std::array::from_fn(|at| required[at] as usize)));
        }
        let mut room = info.preferred_group.clamp(1, info.largest_group.max(1)) as usize;
        let size = std::array::from_fn(|at| {
            // Neighbours in the first dimension are neighbours in memory, so it gets the most.
            let later =
                items[at + 1..].iter().fold(1, |all, &count| usize::saturating_mul(all, count));
            let share = room.min((room / later.max(1)).max(32));
            let limit = device.info().limits.group_size[at] as usize;
            let wanted = items[at].checked_next_power_of_two().unwrap_or(usize::MAX);
            let size = share.min(limit).min(wanted).max(1);
            room /= size;
            size
        });
        Ok(Grid::covering(items, size))
    }
}

/// One argument of a launch. What it says of a buffer decides what the launch waits for.
#[derive(Clone, Copy)]
pub struct Arg<'a>(pub(crate) Given<'a>);

#[derive(Clone, Copy)]
pub(crate) enum Given<'a> {
    Buffer(Bound<'a>),
    /// Takes no parameter.
    Indirect(Bound<'a>),
    Value(&'a [u8]),
    Local(u64),
    /// Only for a kernel that takes addresses.
    Address(u64),
}

#[derive(Clone, Copy)]
pub(crate) struct Bound<'a> {
    pub(crate) span: Span<'a>,
    pub(crate) reads: bool,
    pub(crate) writes: bool,
}

impl<'a> Arg<'a> {
    #[inline]
    fn buffer<T: Pod>(slice: Slice<'a, T>, reads: bool, writes: bool) -> Self {
        Self(Given::Buffer(Bound { span: slice.span, reads, writes }))
    }

    /// A buffer or slice that the kernel only reads.
    #[inline]
    pub fn read<T: Pod>(slice: impl Into<Slice<'a, T>>) -> Self {
        Self::buffer(slice.into(), true, false)
    }

    /// One that it only writes. The elements that it leaves out keep their values.
    #[inline]
    pub fn write<T: Pod>(slice: impl Into<Slice<'a, T>>) -> Self {
        Self::buffer(slice.into(), false, true)
    }

    /// One that it reads and writes.
    #[inline]
    pub fn read_write<T: Pod>(slice: impl Into<Slice<'a, T>>) -> Self {
        Self::buffer(slice.into(), true, true)
    }

    /// A plain value, which is copied during the launch call.
    #[inline]
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Self(Given::Value(bytemuck::bytes_of(value)))
    }

    /// A value whose size is known only when running.
    #[inline]
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self(Given::Value(bytes))
    }

    /// Room for `len` elements that the items of each group share.
    pub fn local<T: Pod>(len: usize) -> Self {
        Self(Given::Local((len as u64).saturating_mul(size_of::<T>() as u64)))
    }

    /// Says that the kernel reaches this buffer through its [address](crate::Buffer::address). It is
    /// ordered and migrated as any other, but takes no parameter.
    #[must_use]
    pub fn indirect(self) -> Self {
        match self.0 {
            Given::Buffer(bound) => Self(Given::Indirect(bound)),
            _ => self,
        }
    }

    #[inline]
    pub(crate) fn bound(&self) -> Option<Bound<'a>> {
        match self.0 {
            Given::Buffer(bound) | Given::Indirect(bound) => Some(bound),
            _ => None,
        }
    }
}

impl fmt::Display for Given<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer(_) | Self::Indirect(_) => f.write_str("a buffer"),
            Self::Value(bytes) => write!(f, "a value of {} bytes", bytes.len()),
            Self::Local(_) => f.write_str("local memory"),
            Self::Address(_) => f.write_str("a pointer"),
        }
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Arg({})", self.0)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({:?})", Vec::from_iter(self.0.iter().map(|(device, _)| device)))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?})", self.name())
    }
}
