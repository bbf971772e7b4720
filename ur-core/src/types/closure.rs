//! Kernels that are Rust closures, and what they see of their launch.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, slice};

use bytemuck::Pod;

use super::grid::Grid;

pub(crate) type Body = Arc<dyn Fn(&Group<'_>) + Send + Sync>;

/// A kernel for the `host` backend: a closure that is called once for each group, on any core.
///
/// It loops over its group's items itself, so a barrier is just the end of one loop. A panic fails
/// the launch, and the queue works on.
///
/// ```
/// let double = ur_core::HostKernel::new("double", 1, |group| {
///     let numbers = group.cells::<f32>(0);
///     for number in numbers.iter().take(group.range(0).end).skip(group.range(0).start) {
///         number.set(2.0 * number.get());
///     }
/// });
/// ```
#[derive(Clone)]
pub struct HostKernel {
    pub(crate) name: String,
    pub(crate) parameters: usize,
    pub(crate) body: Body,
}

impl HostKernel {
    /// An entry point that takes this many arguments.
    pub fn new(
        name: impl Into<String>,
        parameters: usize,
        body: impl Fn(&Group<'_>) + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), parameters, body: Arc::new(body) }
    }
}

/// Where an argument's bytes are.
pub(crate) enum Place {
    Buffer { start: *mut u8, size: usize, writes: bool },
    Value(Box<[u8]>),
    Local(Range<usize>),
}

// SAFETY: whoever launches a kernel gives its buffers up to it, on any thread.
unsafe impl Send for Place {}
// SAFETY: whoever launches a kernel guarantees that its groups do not race.
unsafe impl Sync for Place {}

/// One group of a [`HostKernel`]'s launch. Arguments are counted from 0, and asking for one as
/// something that it is not panics.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// use ur_core::{Arg, Grid, HostKernel, Source};
///
/// let number = HostKernel::new("number", 1, |group| {
///     group.range(0).for_each(|item| group.cells::<u32>(0)[item].set(group.id()[0] as u32));
/// });
/// let kernel = context.program(&[Source::closures(&[number])])?.kernel("number")?;
/// let (queue, groups) = (context.queue()?, context.buffer::<u32>(4)?);
/// // SAFETY: each item writes its own element.
/// unsafe { queue.launch(&kernel, Grid::new([2], [2]), &[Arg::write(&groups)]) }?;
/// assert_eq!(queue.read_vec(&groups)?, [0, 0, 1, 1]);
/// # Ok::<(), ur_core::Error>(())
/// ```
pub struct Group<'a> {
    pub(crate) id: [u64; 3],
    pub(crate) grid: Grid,
    pub(crate) places: &'a [Place],
    pub(crate) local: *mut u8,
    pub(crate) children: &'a Mutex<Vec<(Grid, Body)>>,
}

impl Group<'_> {
    /// Its place among the groups, in each dimension.
    pub fn id(&self) -> [usize; 3] {
        self.id.map(|index| index as usize)
    }

    /// The launch's grid.
    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// The numbers of its items in one dimension, counted across the whole grid.
    #[inline]
    pub fn range(&self, dimension: usize) -> Range<usize> {
        let size = self.grid.group_size()[dimension] as usize;
        let start = self.id[dimension] as usize * size;
        start..start + size
    }

    /// An argument that is a value.
    ///
    /// # Panics
    ///
    /// Panics if the argument is no value of `T`'s size.
    pub fn value<T: Pod>(&self, argument: usize) -> T {
        match &self.places[argument] {
            Place::Value(bytes) if bytes.len() == size_of::<T>() => {
                bytemuck::pod_read_unaligned(bytes)
            }
            _ => panic!("argument {argument} is no value of {} bytes", size_of::<T>()),
        }
    }

    /// The bytes of an argument that is a value of any size.
    ///
    /// # Panics
    ///
    /// Panics if the argument is no value.
    pub fn bytes(&self, argument: usize) -> &[u8] {
        let Place::Value(bytes) = &self.places[argument] else {
            panic!("argument {argument} is no value")
        };
        bytes
    }

    /// A buffer that the launch only reads.
    pub fn slice<T: Pod>(&self, argument: usize) -> &[T] {
        // SAFETY: any bytes are a `T`, and the launch's caller guarantees that nothing writes these.
        unsafe { self.elements(argument, false) }
    }

    /// A buffer that the launch writes, or local memory, which starts with any values.
    pub fn cells<T: Pod>(&self, argument: usize) -> &[Cell<T>] {
        // SAFETY: any bytes are a `T`, and the launch's caller guarantees that groups do not race for one.
        unsafe { self.elements(argument, true) }
    }

    /// A buffer that the launch writes, for elements that several groups use.
    pub fn atomics(&self, argument: usize) -> &[AtomicU32] {
        // SAFETY: any bytes are a `u32`.
        unsafe { self.elements(argument, true) }
    }

    /// The first byte of a buffer, for code that makes no reference to it.
    ///
    /// # Panics
    ///
    /// Panics if the argument is no buffer.
    pub fn pointer(&self, argument: usize) -> *mut u8 {
        let Place::Buffer { start, .. } = self.places[argument] else {
            panic!("argument {argument} is no buffer")
        };
        start
    }

    /// # Safety
    ///
    /// Any bytes are a `T`, which allows writes through a shared reference if `written`.
    unsafe fn elements<T>(&self, argument: usize, written: bool) -> &[T] {
        let (start, size) = match &self.places[argument] {
            &Place::Buffer { start, size, writes } if writes == written => (start, size),
            Place::Local(bytes) if written => (self.local.wrapping_add(bytes.start), bytes.len()),
            _ if written => panic!("argument {argument} is no memory that the launch writes"),
            _ => panic!("argument {argument} is no buffer that the launch only reads"),
        };
        assert!(start.cast::<T>().is_aligned(), "argument {argument} is not aligned for its type");
        // SAFETY: the bytes are the launch's until it ends, and are aligned.
        unsafe { slice::from_raw_parts(start.cast(), size / size_of::<T>()) }
    }

    /// Launches `child` with the same arguments. It starts when all of this launch's groups have
    /// ended, and the launch's event completes only after it.
    pub fn enqueue(&self, grid: Grid, child: impl Fn(&Group<'_>) + Send + Sync + 'static) {
        let mut children = self.children.lock().unwrap_or_else(PoisonError::into_inner);
        children.push((grid, Arc::new(child)));
    }
}

impl fmt::Debug for HostKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostKernel({:?})", self.name)
    }
}

impl fmt::Debug for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Group({:?} of {:?})", self.id, self.grid)
    }
}
