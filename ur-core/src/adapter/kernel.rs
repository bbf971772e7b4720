//! Programs, kernels and graphs, for devices that have them.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{Command, Mem, Valid, lacks};
use crate::threads::gate::Guarded;
use crate::types::error::Result;
use crate::types::grid::Grid;
use crate::types::native::Ownership;

/// Code that is ready to run on one device.
pub trait Program: Send + Sync {
    /// The entry point with this name, if there is one. It keeps what it needs of the program.
    fn kernel(&self, name: &str) -> Result<Option<Arc<dyn Kernel>>>;

    /// The names of its entry points, if the driver lists them.
    fn kernel_names(&self) -> Option<Vec<String>> {
        None
    }

    /// What the driver has compiled, if it gives that out. It is asked for only of an adopted program,
    /// or once the kernels have been made if the source said [`Binary::Wanted`](super::Binary::Wanted).
    fn binary(&self) -> Option<Vec<u8>> {
        None
    }

    /// Its [native](crate::native) handle.
    fn native(&self) -> Result<u64> {
        Err(lacks("native programs"))
    }

    /// Wraps a native kernel, and returns it with its name.
    ///
    /// # Safety
    ///
    /// As for [`handle::adopt_kernel`](crate::handle::adopt_kernel).
    unsafe fn adopt_kernel(&self, _handle: u64, _: Ownership) -> Result<(String, Arc<dyn Kernel>)> {
        Err(lacks("kernels to adopt"))
    }
}

/// One entry point. Any number of queues may launch it at once, and the core keeps it until they
/// are done.
pub trait Kernel: Any + Send + Sync {
    /// What the core checks launches against.
    fn info(&self) -> KernelInfo;

    /// Its subgroups, if the driver describes those of a kernel.
    fn subgroups(&self) -> Result<Option<Subgroups>> {
        Ok(None)
    }

    /// A [native](crate::native) handle of the same entry point, which is the same at each call.
    /// Launches must not depend on what other code sets on it.
    fn native(&self) -> Result<u64> {
        Err(lacks("native kernels"))
    }
}

/// The subgroups of one kernel.
///
/// ```
/// let mut subgroups = ur_core::adapter::Subgroups::new(32, 8);
/// subgroups.required_size = Some(32);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subgroups {
    /// The most items in a subgroup.
    pub largest_size: u32,
    /// The most subgroups in a group.
    pub largest_count: u32,
    /// The size that its source fixes.
    pub required_size: Option<u32>,
    /// The number in a group that its source fixes.
    pub required_count: Option<u32>,
}

impl Subgroups {
    /// Subgroups of which the source fixes nothing. Set that afterwards.
    pub fn new(largest_size: u32, largest_count: u32) -> Self {
        Self { largest_size, largest_count, required_size: None, required_count: None }
    }
}

/// What a kernel takes.
///
/// ```
/// use ur_core::adapter::{KernelInfo, Parameter};
///
/// let mut info = KernelInfo::new(Some(vec![Parameter::Buffer, Parameter::Value(Some(4))]), 1024, 256);
/// info.required_group = Some([64, 1, 1]);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelInfo {
    /// Its parameters, if the driver tells them.
    pub parameters: Option<Vec<Parameter>>,
    /// The most items in one of its groups.
    pub largest_group: u32,
    /// The number of items in a group with which it should run best.
    pub preferred_group: u32,
    /// The group size that its source fixes.
    pub required_group: Option<[u32; 3]>,
    /// The local memory that its source declares.
    pub local_bytes: u64,
    /// The memory that each item has to itself, if the driver tells.
    pub private_bytes: u64,
    /// What a group's size had best be a multiple of, if the driver tells.
    pub group_multiple: Option<u32>,
    /// Whether a parameter for a buffer also takes an [`Argument::Address`].
    pub takes_addresses: bool,
    /// Whether a grid's items may count from an [offset](Grid::offset).
    pub takes_offset: bool,
    /// Whether it depends on a program that other code may destroy once its launches have ended. A queue then
    /// drops it under a lock before it reports them complete, so that drop must not wait or call the runtime.
    pub borrows_program: bool,
}

impl KernelInfo {
    /// A kernel that fixes no group size and declares no local memory. Set those afterwards.
    pub fn new(
        parameters: Option<Vec<Parameter>>,
        largest_group: u32,
        preferred_group: u32,
    ) -> Self {
        Self {
            parameters,
            largest_group,
            preferred_group,
            required_group: None,
            local_bytes: 0,
            private_bytes: 0,
            group_multiple: None,
            takes_addresses: false,
            takes_offset: false,
            borrows_program: false,
        }
    }
}

/// What is known of one parameter.
///
/// ```
/// use ur_core::adapter::Parameter;
///
/// // kernel void scale(global float* values, float factor)
/// let parameters = [Parameter::Buffer, Parameter::Value(Some(4))];
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parameter {
    /// The driver tells nothing about it.
    Unknown,
    /// It takes a buffer.
    Buffer,
    /// It takes local memory.
    Local,
    /// It takes a value, of this size if that is known.
    Value(Option<usize>),
    /// It has this size, where a buffer is an address of 8 bytes and local memory an offset of 4.
    Bytes(usize),
    /// It takes a buffer that it only reads, or a value in place of that. The value has this size, when
    /// both are rounded up to 16 bytes.
    Uniform(usize),
}

/// Runs a kernel over a grid that is not empty.
///
/// ```
/// fn writes_memory(launch: &ur_core::adapter::Launch<'_>) -> bool {
///     launch.bindings().any(|binding| binding.writes)
/// }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// A kernel of this device.
    pub kernel: &'a dyn Kernel,
    /// A grid within the device's and the kernel's limits.
    pub grid: Grid,
    /// An argument for each of the kernel's parameters.
    pub arguments: &'a [Argument<'a>],
    /// Memory that it reaches through addresses.
    pub indirect: &'a [Binding<'a>],
    /// Where the numbers of groups are, in place of the grid's. Only a device that
    /// [declares it](crate::Architecture::has_indirect_launch) is given this.
    pub groups_from: Option<GroupsFrom<'a>>,
}

/// The numbers of a launch's groups, as three `u32` that the device reads when it gets there. If one is
/// beyond its limit, or their product does not fit a `u32`, nothing must run. The core reports that.
///
/// ```
/// fn runs(from: &ur_core::adapter::GroupsFrom<'_>, counts: [u32; 3]) -> bool {
///     let all = counts.into_iter().try_fold(1, u32::checked_mul);
///     all.is_some() && counts.iter().zip(from.most).all(|(&count, most)| count <= most)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GroupsFrom<'a> {
    /// The allocation that holds them. They are within one of the launch's arguments.
    pub mem: &'a dyn Mem,
    /// Offset into the allocation, in bytes: a multiple of 4.
    pub offset: u64,
    /// The limit in each dimension, which is within the device's.
    pub most: [u32; 3],
}

/// One argument of a launch. An adapter is given kinds that are added later only if its device
/// declares the feature for them.
///
/// ```
/// use ur_core::adapter::Argument;
///
/// let local_bytes = |argument: &Argument<'_>| if let Argument::Local(size) = argument { *size } else { 0 };
/// assert_eq!([Argument::Value(&[1]), Argument::Local(64)].iter().map(local_bytes).sum::<u64>(), 64);
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Argument<'a> {
    /// A part of an allocation, at the device's alignment.
    Buffer(Binding<'a>),
    /// The bytes of a value, borrowed for the call only.
    Value(&'a [u8]),
    /// So many bytes for each group. The sum fits with each rounded up to [`LOCAL_ALIGNMENT`].
    Local(u64),
    /// A pointer, which may be null, for a kernel that [takes those](KernelInfo::takes_addresses).
    /// What it points into is among the launch's indirect memory, if the runtime knows of that.
    Address(u64),
}

/// The alignment of each argument's local memory.
pub const LOCAL_ALIGNMENT: u64 = 16;

/// Bytes that a kernel uses, of which there is at least one.
///
/// ```
/// fn address_of(binding: ur_core::adapter::Binding<'_>) -> Option<u64> {
///     Some(binding.mem.address()? + binding.offset)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Binding<'a> {
    /// The allocation that holds the bytes.
    pub mem: &'a dyn Mem,
    /// Offset into the allocation, in bytes.
    pub offset: u64,
    /// Length in bytes.
    pub size: u64,
    /// Whether the kernel may write them.
    pub writes: bool,
    /// The owner of `mem`, by which the core keeps a launch that it holds back.
    pub(crate) owner: &'a Guarded<Arc<dyn Mem>>,
}

impl<'a> Binding<'a> {
    #[inline]
    pub(crate) fn new(
        owner: &'a Guarded<Arc<dyn Mem>>,
        offset: u64,
        size: u64,
        writes: bool,
    ) -> Self {
        Self { mem: &***owner, offset, size, writes, owner }
    }
}

impl Launch<'_> {
    /// All the memory that it uses, directly or not.
    pub fn bindings(&self) -> impl Iterator<Item = Binding<'_>> {
        let direct = self.arguments.iter().filter_map(|argument| match argument {
            Argument::Buffer(binding) => Some(*binding),
            _ => None,
        });
        direct.chain(self.indirect.iter().copied())
    }
}

/// A graph in the making.
pub trait Recorder {
    /// Adds a fill, a copy or a launch that follows the earlier ones.
    ///
    /// # Safety
    ///
    /// The command's memory and kernel outlive the graph.
    unsafe fn add(&mut self, command: &Valid<Command<'_>>) -> Result<()>;

    /// Ends the recording.
    fn finish(self: Box<Self>) -> Result<Box<dyn Graph>>;
}

/// Recorded commands, which any queue of the device runs as a [`Command::Graph`], several at once too.
pub trait Graph: Any + Send + Sync {}

impl fmt::Debug for dyn Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({self:p})")
    }
}

impl fmt::Debug for dyn Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({self:p})")
    }
}
