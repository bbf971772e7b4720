//! The object that programs hold, and what one call of an algorithm has to work with. Each algorithm's module adds
//! its methods. Only a call's last launches write the caller's memory, and they are refused together or not at
//! all, so a refused call changes nothing.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ur_core::{Buffer, BufferOptions, Commands, Context, Device, DeviceInfo, Pod, Result, Slice};
use ur_wgsl::{Bind, Kernel, Shader};

use crate::check::refuse;
use crate::source::{Source, wgsl};
use crate::tuning::Tuning;

/// The size of what is bound in place of an empty slice, which holds the largest element.
pub(crate) const PLACEHOLDER_BYTES: usize = 4096;

/// The algorithms for the devices of one context. It builds each kernel when a call first needs it, and keeps it,
/// so make one and keep it. Threads can share it, and clones are the same object.
///
/// Each call goes to a `&queue`, to a `queue.with_event()` or the like, or to a `&mut` of a graph's builder. It may
/// be several commands, and returns what the last of them does.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// use ur_algorithms::{Algorithms, Operator};
///
/// let (queue, algorithms) = (context.queue()?, Algorithms::new(&context)?);
/// let (numbers, sum) = (context.buffer_from(&[1_u32, 2, 3])?, context.buffer(1)?);
/// let mut builder = ur_core::Graph::builder(queue.device());
/// algorithms.reduce(&mut builder, &numbers, Operator::Sum, &sum)?;
/// queue.replay(&builder.build()?)?;
/// assert_eq!(queue.read_vec(&sum)?, [6]);
/// # Ok::<(), ur_core::Error>(())
/// ```
///
/// # Errors
///
/// A refused call changes none of its outputs. Beside its own errors, each fails with:
///
/// - `InvalidDevice` if the context does not hold the commands' device;
/// - `InvalidSize` if a slice has more than [`MAX_LEN`](crate::MAX_LEN) elements, or a count is not one `u32`;
/// - `Overlap` if an output overlaps another argument;
/// - `Unsupported` if the device lacks the element type;
/// - `BuildFailed` if an [`Expression`](crate::Expression) is invalid;
/// - any error of [`Context::buffer`], for scratch memory, or of [`Kernel::launch`].
#[derive(Clone)]
pub struct Algorithms(Arc<Shared>);

struct Shared {
    context: Context,
    /// In the order of the context's devices.
    devices: Vec<DeviceKernels>,
    /// Zeros, which are bound in place of what is empty or not given.
    placeholder: Buffer<u8>,
    reverses_tiles: bool,
}

struct DeviceKernels {
    tuning: Tuning,
    built: Mutex<HashMap<Source, (Shader, Kernel)>>,
}

impl DeviceKernels {
    fn built(&self) -> MutexGuard<'_, HashMap<Source, (Shader, Kernel)>> {
        self.built.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Algorithms {
    /// The algorithms for `context`. Nothing is built yet.
    ///
    /// # Errors
    ///
    /// Fails as [`Context::buffer`] does.
    pub fn new(context: &Context) -> Result<Self> {
        Self::with_tuning(context, |device| Tuning::of(device.info()), false)
    }

    /// For tests: takes the variants for a device of this description, whose subgroups must be those of the real
    /// one, if it has any. With `reverses_tiles`, the tiles that wait for others start before those.
    #[doc(hidden)]
    pub fn for_description(
        context: &Context,
        description: &DeviceInfo,
        reverses_tiles: bool,
    ) -> Result<Self> {
        Self::with_tuning(context, |_| Tuning::of(description), reverses_tiles)
    }

    /// For tests: the kernels that have been built.
    #[doc(hidden)]
    pub fn shaders(&self) -> Vec<Shader> {
        let of_device = |device: &DeviceKernels| {
            device.built().values().map(|(shader, _)| shader.clone()).collect::<Vec<_>>()
        };
        self.0.devices.iter().flat_map(of_device).collect()
    }

    fn with_tuning(
        context: &Context,
        tuning: impl Fn(&Device) -> Tuning,
        reverses_tiles: bool,
    ) -> Result<Self> {
        let for_device = |device| DeviceKernels { tuning: tuning(device), built: Mutex::default() };
        Ok(Self(Arc::new(Shared {
            context: context.clone(),
            devices: context.devices().iter().map(for_device).collect(),
            placeholder: context.buffer(PLACEHOLDER_BYTES)?,
            reverses_tiles,
        })))
    }

    /// Runs the body of a public method, whose errors get the name `operation`.
    pub(crate) fn call<C: Commands>(
        &self,
        operation: &'static str,
        mut commands: C,
        body: impl FnOnce(&mut Call<'_, C>) -> Result<C::Outcome>,
    ) -> Result<C::Outcome> {
        let run = || {
            let (shared, device) = (&*self.0, commands.device());
            let Some(index) = shared.context.devices().iter().position(|own| own == device) else {
                refuse!(InvalidDevice, "the algorithms' context does not hold {}", device.id());
            };
            let kernels = &shared.devices[index];
            commands.batch(|commands| {
                body(&mut Call { commands, tuning: kernels.tuning, shared, kernels })
            })
        };
        run().map_err(|error| error.during(operation))
    }
}

impl fmt::Debug for Algorithms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Algorithms").field(&self.0.context).finish()
    }
}

/// One call of an algorithm, on one device.
pub(crate) struct Call<'a, C> {
    pub(crate) commands: &'a mut C,
    pub(crate) tuning: Tuning,
    shared: &'a Shared,
    kernels: &'a DeviceKernels,
}

/// The part of a launch's arguments that all kernels have, in `arguments.wgsl`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Header<'a> {
    pub(crate) len: usize,
    pub(crate) count: Option<Slice<'a, u32>>,
    pub(crate) parameter: [u32; 2],
}

impl<C: Commands> Call<'_, C> {
    /// The kernel of this source, which is built unless an earlier call has done so.
    pub(crate) fn kernel(&self, source: Source) -> Result<Kernel> {
        if let Some((_, kernel)) = self.kernels.built().get(&source) {
            return Ok(kernel.clone());
        }
        // Another device of the context may lack what this variant needs.
        let shader = source.compile()?;
        let kernel = shader.build(&Context::new([self.commands.device()])?)?;
        self.kernels.built().insert(source, (shader, kernel.clone()));
        Ok(kernel)
    }

    /// A buffer from the pool, which reads as zeros only at its first use, and so not in each replay of a graph.
    pub(crate) fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.shared.context.buffer(len)
    }

    /// A buffer from the pool that is not zeroed.
    ///
    /// # Safety
    ///
    /// No command uses the value of an element that none has written.
    pub(crate) unsafe fn scratch<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: the caller guarantees that each element is written before it is read.
        let options = unsafe { BufferOptions::new().uninitialized() };
        self.shared.context.buffer_with(len, options)
    }

    /// Launches a kernel. `own` is its struct `Own`. A binding that is read may be empty.
    pub(crate) fn launch(
        &mut self,
        kernel: &Kernel,
        groups: [usize; 3],
        header: Header<'_>,
        own: &[u32],
        bindings: &[(&str, Slice<'_, u8>)],
    ) -> Result<C::Outcome> {
        let Header { len, count, parameter: [low, high] } = header;
        let common =
            [len as u32, count.is_some().into(), self.shared.reverses_tiles.into(), low, high];
        let words = [&common, own].concat();
        let placeholder = self.shared.placeholder.as_slice();
        let count = [("device_count", count.map_or(placeholder, Slice::bytes))];
        let slices = bindings.iter().chain(&count).map(|&(name, slice)| {
            Bind::name(name, if slice.is_empty() { placeholder } else { slice })
        });
        let immediates = Bind::immediate_bytes(bytemuck::cast_slice(&words));
        kernel.launch(&mut *self.commands, groups, &slices.chain([immediates]).collect::<Vec<_>>())
    }

    /// Zeroes scratch memory that a launch uses next.
    pub(crate) fn clear(&mut self, words: &Buffer<u32>) -> Result<()> {
        let Tuning { items, units, .. } = self.tuning;
        let kernel = self.kernel(Source::new(wgsl!("clear")).constants([("ITEMS", items)]))?;
        let groups = [words.len().div_ceil(items).min(8 * units), 1, 1];
        self.launch(&kernel, groups, Header::default(), &[0], &[("output", words.bytes())])
            .map(drop)
    }

    /// The one command of a call whose output is empty, which is there for its outcome.
    pub(crate) fn nothing<T: Pod>(&mut self, output: Slice<'_, T>) -> Result<C::Outcome> {
        self.commands.fill(output.bytes().slice(..0)?, 0)
    }
}
