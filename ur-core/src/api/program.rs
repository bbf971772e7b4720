//! Programs, their kernels, and the arguments of a launch.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Device, Slice, call};
use crate::adapter;
use crate::engine::command::{Argument, Binding};
use crate::engine::driver::DriverKernel;
use crate::threads::exit;
use crate::threads::gate::Guarded;
use crate::types::convention::Convention;
use crate::types::error::{Error, Result, during, refuse};
use crate::types::grid::Grid;
use crate::types::info::Features;
use crate::types::source::{Binary, Code, Source};

const SPIRV_MAGIC: u32 = 0x0723_0203;
const SPIRV_HEADER_BYTES: usize = 20;

/// Code that has been built for the devices of a context. Clones are the same program.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let closures = [ur_core::HostKernel::new("double", 1, |group| {
///     group.cells::<u32>(0).iter().for_each(|number| number.set(2 * number.get()));
/// })];
/// let program = context.program(&[ur_core::Source::closures(&closures)])?;
/// assert!(program.kernel("double").is_ok() && program.kernel("triple").is_err());
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Program(Arc<[(Device, DriverProgram)]>);

type DriverProgram = Guarded<Arc<dyn adapter::Program>>;

/// One entry point of a [`Program`]. A launch takes all of its arguments at once, so threads and
/// queues can share it. It may be dropped while it runs.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// # let closures = [ur_core::HostKernel::new("double", 1, |group| {
/// #     group.cells::<u32>(0).iter().for_each(|number| number.set(2 * number.get()));
/// # })];
/// # let program = context.program(&[ur_core::Source::closures(&closures)])?;
/// let kernel = program.kernel("double")?.with_label("layer 3");
/// let grid = kernel.grid(context.device(), [1000])?;
/// assert!(grid.groups()[0] * grid.group_size()[0] >= 1000);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel(Arc<[(Device, Arc<DriverKernel>)]>);

/// Refuses what drivers would misread.
fn check(source: &Source<'_>) -> Result<()> {
    let text = match source.code() {
        Code::OpenClC(text) | Code::CudaC(text) | Code::Ptx(text) | Code::Wgsl(text) => text,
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
        Code::Linked([]) => refuse!(BuildFailed, "there is nothing to link"),
        Code::Linked(parts) => parts.iter().try_for_each(check).map(|()| "")?,
        _ => "",
    };
    if text.contains('\0') || source.options().contains('\0') {
        refuse!(BuildFailed, "the source or its options hold a zero byte");
    }
    Ok(())
}

/// The first source that suits the device. One that takes OpenCL C gets PTX only as a last resort.
fn choose<'a>(sources: &'a [Source<'a>], features: Features) -> Option<&'a Source<'a>> {
    let is_last_resort = |source: &&Source<'_>| {
        features.contains(Features::OPENCL_C) && matches!(source.code(), Code::Ptx(_))
    };
    sources.iter().filter(|source| source.suits(features)).min_by_key(is_last_resort)
}

impl Program {
    pub(crate) fn new(devices: &[Device], sources: &[Source<'_>]) -> Result<Self> {
        let mut built = Vec::new();
        for device in devices {
            if let Some(source) = choose(sources, device.info().features) {
                check(source)?;
                device.0.driver.check_alive()?;
                let program = device.0.driver.native.build(source);
                exit::register(exit::After::Build);
                built.push((device.clone(), Guarded::new(program?)));
            }
        }
        if built.is_empty() {
            let lacks = |source: &Source<'_>| {
                let missing = source.needs() - devices[0].info().features;
                if missing.is_empty() {
                    return "CUDA's conventions for PTX and cubins".into();
                }
                missing.names().collect::<Vec<_>>().join(" and ")
            };
            let lacked = sources.iter().map(lacks).collect::<Vec<_>>().join(", ");
            let (id, count) = (devices[0].id(), sources.len());
            refuse!(
                Unsupported,
                "no device takes any of the {count} sources ({id} lacks {lacked})"
            );
        }
        Ok(Self(built.into()))
    }

    /// A program that its adapter has made already.
    pub(crate) fn adopted(device: &Device, program: Arc<dyn adapter::Program>) -> Self {
        // Other code's build may have added exit handlers, as ours do.
        exit::register(exit::After::Build);
        Self([(device.clone(), Guarded::new(program))].into())
    }

    /// A kernel that the adapter of the first device has made already.
    pub(crate) fn adopted_kernel(&self, name: &str, native: Arc<dyn adapter::Kernel>) -> Kernel {
        Kernel([on_device(&self.0[0].0, name, Guarded::new(native), None)].into())
    }

    pub(crate) fn first(&self) -> &dyn adapter::Program {
        &**self.0[0].1
    }

    /// The entry point with this name, which each of the program's sources must have.
    ///
    /// # Errors
    ///
    /// Fails if a source has no such entry point, or its driver cannot load it.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.kernel_with(name, None)
    }

    fn kernel_with(&self, name: &str, convention: Option<Arc<Convention>>) -> Result<Kernel> {
        let find = |(device, program): &(Device, DriverProgram)| {
            let found =
                if name.is_empty() || name.contains('\0') { None } else { program.kernel(name)? };
            let Some(native) = found.map(Guarded::new) else {
                refuse!(InvalidKernelName, "the program has no kernel {name:?} on {}", device.id());
            };
            Ok(on_device(device, name, native, convention.clone()))
        };
        call("kernel", || self.0.iter().map(find).collect::<Result<_>>().map(Kernel))
    }
}

/// One device's part of a [`Kernel`].
fn on_device(
    device: &Device,
    name: &str,
    native: Guarded<Arc<dyn adapter::Kernel>>,
    convention: Option<Arc<Convention>>,
) -> (Device, Arc<DriverKernel>) {
    exit::register(exit::After::Build);
    let (mut info, limits) = (native.info(), &device.info().limits);
    info.largest_group = info.largest_group.min(limits.group_items);
    if let (Some(Convention { buffers, report: Some(_), .. }), Some(parameters)) =
        (convention.as_deref(), &mut info.parameters)
        && buffers.len() < parameters.len()
    {
        parameters.remove(buffers.len());
    }
    let kernel = DriverKernel {
        name: name.into(),
        label: None,
        native,
        info,
        convention,
        most_groups: limits.groups.map(|most| most.max(1).into()),
    };
    (device.clone(), Arc::new(kernel))
}

/// Builds the entry point `name` of generated code for one device.
///
/// # Errors
///
/// As for [`Context::program`](crate::Context::program) and [`Program::kernel`].
pub fn build_generated(
    device: &Device,
    source: Source<'_>,
    name: &str,
    convention: Convention,
) -> Result<Kernel> {
    let program = call("program", || Program::new(std::slice::from_ref(device), &[source]))?;
    program.kernel_with(name, Some(Arc::new(convention)))
}

/// Builds generated code for a cache: from the driver's `binary` if there is one, and otherwise from the
/// source, in which case it also returns the driver's binary, if the driver gives one.
///
/// # Safety
///
/// `binary` is what this function returned for the same source, kind of device and driver.
///
/// # Errors
///
/// As for [`Context::program`](crate::Context::program) and [`Program::kernel`].
pub unsafe fn build_cached(
    device: &Device,
    source: Source<'_>,
    binary: Option<&[u8]>,
    name: &str,
    convention: Convention,
) -> Result<(Kernel, Option<Vec<u8>>)> {
    let source = source.with_binary(binary.map_or(Binary::Wanted, Binary::Cached));
    let program = call("program", || Program::new(std::slice::from_ref(device), &[source]))?;
    let kernel = program.kernel_with(name, Some(Arc::new(convention)))?;
    if binary.is_some() {
        return Ok((kernel, None));
    }
    let binary = call("program", || Ok(program.first().binary()))?;
    // Some drivers generate machine code only when they are asked for it.
    exit::register(exit::After::Build);
    Ok((kernel, binary.filter(|binary| !binary.is_empty())))
}

impl Kernel {
    #[inline]
    pub(crate) fn on(&self, device: &Device) -> Result<&Arc<DriverKernel>> {
        match self.0.iter().find(|(own, _)| own == device) {
            Some((_, kernel)) => Ok(kernel),
            None => refuse!(InvalidDevice, "{:?} was not built for {}", self.name(), device.id()),
        }
    }

    /// The entry point's name.
    pub fn name(&self) -> &str {
        &self.0[0].1.name
    }

    /// The same kernel with a label, which errors show, and logs and traces show in place of its name.
    #[must_use]
    pub fn with_label(&self, label: impl Into<String>) -> Self {
        let label = Some(Arc::from(label.into()));
        let relabel = |(device, kernel): &(Device, Arc<DriverKernel>)| {
            let kernel = DriverKernel { label: label.clone(), ..DriverKernel::clone(kernel) };
            (device.clone(), Arc::new(kernel))
        };
        Self(self.0.iter().map(relabel).collect())
    }

    /// The kernel's [label](Self::with_label), if it has one.
    pub fn label(&self) -> Option<&str> {
        self.0[0].1.label.as_deref()
    }

    #[cold]
    pub(crate) fn label_error(&self, error: Error) -> Error {
        error.with_label("kernel", self.label())
    }

    /// The most items that one of its groups can have on `device`.
    ///
    /// # Errors
    ///
    /// Fails if the kernel was not built for `device`.
    pub fn largest_group(&self, device: &Device) -> Result<usize> {
        during("largest_group", || Ok(self.on(device)?.info.largest_group as usize))
    }

    /// A grid that [covers](Grid::covering) `items`, in groups of the size that `device` suggests
    /// for this kernel, or that its source fixes.
    ///
    /// # Errors
    ///
    /// Fails if the kernel was not built for `device`.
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
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// # let closures = [ur_core::HostKernel::new("double", 1, |group| {
/// #     group.cells::<u32>(0).iter().for_each(|number| number.set(2 * number.get()));
/// # })];
/// # let program = context.program(&[ur_core::Source::closures(&closures)])?;
/// # let (kernel, queue) = (program.kernel("double")?, context.queue()?);
/// use ur_core::{Arg, Grid};
///
/// let numbers = context.buffer::<u32>(2)?;
/// queue.fill(&numbers, 1)?;
/// // SAFETY: one item doubles the elements of its one argument.
/// unsafe { queue.launch(&kernel, Grid::new([1], [1]), &[Arg::read_write(numbers.slice(1..)?)]) }?;
/// assert_eq!(queue.read_vec(&numbers)?, [1, 2]);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Arg<'a>(pub(crate) Argument<'a>);

impl<'a> Arg<'a> {
    #[inline]
    fn buffer<T: Pod>(slice: Slice<'a, T>, reads: bool, writes: bool) -> Self {
        Self(Argument::Buffer(Binding { span: slice.span, reads, writes, is_unbounded: false }))
    }

    /// A buffer or slice that the kernel only reads.
    #[inline]
    pub fn read<T: Pod>(slice: impl Into<Slice<'a, T>>) -> Self {
        Self::buffer(slice.into(), true, false)
    }

    /// A buffer or slice that the kernel only writes. The elements that it leaves out keep their values.
    #[inline]
    pub fn write<T: Pod>(slice: impl Into<Slice<'a, T>>) -> Self {
        Self::buffer(slice.into(), false, true)
    }

    /// A buffer or slice that the kernel reads and writes.
    #[inline]
    pub fn read_write<T: Pod>(slice: impl Into<Slice<'a, T>>) -> Self {
        Self::buffer(slice.into(), true, true)
    }

    /// A plain value, which is copied during the launch call.
    #[inline]
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Self(Argument::Value(bytemuck::bytes_of(value)))
    }

    /// A value whose size is known only when running.
    #[inline]
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self(Argument::Value(bytes))
    }

    /// Room for `len` elements that the items of each group share.
    pub fn local<T: Pod>(len: usize) -> Self {
        Self(Argument::Local((len as u64).saturating_mul(size_of::<T>() as u64)))
    }

    /// Says that the kernel reaches this buffer through its [address](crate::Buffer::address). It
    /// takes no parameter, and is ordered and migrated whole, even if it is a slice or a view.
    #[must_use]
    pub fn indirect(self) -> Self {
        match self.0 {
            Argument::Buffer(binding) => {
                Self(Argument::Indirect(Binding { is_unbounded: true, ..binding }))
            }
            _ => self,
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
        write!(f, "Program({:?})", self.0.iter().map(|(device, _)| device).collect::<Vec<_>>())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?})", self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opencl_gets_only_its_own_ptx_and_only_without_opencl_c() {
        let (cuda, opencl) = (Features::PTX, Features::PTX | Features::OPENCL_C);
        let plain = Source::ptx(".version 7.0\n.target sm_70\n// texmode_independent");
        let own = Source::ptx(".version 7.0\n.target sm_70, texmode_independent\n");
        // SAFETY: it is never built.
        let cubin = unsafe { Source::cubin(&[]) };
        let sources = [cubin, plain, own, Source::opencl_c("")];
        let chosen = |count, features| {
            let chosen = choose(&sources[..count], features)?;
            sources.iter().position(|source| std::ptr::eq(source, chosen))
        };
        assert_eq!([2, 3, 4].map(|count| chosen(count, opencl)), [None, Some(2), Some(3)]);
        assert_eq!(chosen(4, cuda), Some(0));
        assert!(plain.suits(cuda) && own.suits(cuda));
    }
}
