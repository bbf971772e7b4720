//! Launching: matching buffers to bindings, and checking them.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use ur_core::{
    Arg, Device, Enqueue, Error, ErrorKind, GraphBuilder, Grid, Outcome, Pod, Queue, Result, Slice,
};

use crate::limits::IMMEDIATE_BYTES;
use crate::{Binding, Interface, Slot, Target};

/// A [`Shader`](crate::Shader) that has been built for the devices of a context. Threads and queues can
/// share it, and clones are the same kernel.
#[derive(Clone)]
pub struct Kernel {
    native: ur_core::Kernel,
    interface: Arc<Interface>,
}

/// What one of an entry point's variables is given in a launch.
#[derive(Clone, Copy, Debug)]
pub struct Bind<'a>(Given<'a>);

#[derive(Clone, Copy, Debug)]
enum Given<'a> {
    Named(&'a str, Slice<'a, u8>),
    At(Slot, Slice<'a, u8>),
    Immediates(&'a [u8]),
}

/// What takes a launch: a [`&Queue`](Queue), an [`Enqueue`] with its wait list and event, or a
/// [`&mut GraphBuilder`](GraphBuilder).
pub trait Launcher: sealed::Launcher<Self::Outcome> {
    /// What a launch returns: nothing, or its event.
    type Outcome;
}

mod sealed {
    use super::{Arg, Device, Grid, Result};

    /// Other crates cannot make one, and so cannot call the methods.
    #[derive(Debug)]
    pub struct Key(pub(super) ());

    pub trait Launcher<Outcome> {
        fn device(&self, _: Key) -> &Device;

        /// # Safety
        ///
        /// As for [`ur_core::Queue::launch`].
        unsafe fn launch(
            self,
            _: Key,
            kernel: &ur_core::Kernel,
            grid: Grid,
            arguments: &[Arg<'_>],
        ) -> Result<Outcome>;
    }
}

macro_rules! launchers {
    ($([$($generics:tt)*] $launcher:ty, $owner:ident => $outcome:ty;)*) => {$(
        impl<$($generics)*> Launcher for $launcher {
            type Outcome = $outcome;
        }

        impl<$($generics)*> sealed::Launcher<$outcome> for $launcher {
            fn device(&self, _: sealed::Key) -> &Device {
                $owner::device(self)
            }

            unsafe fn launch(self, _: sealed::Key, kernel: &ur_core::Kernel, grid: Grid, arguments: &[Arg<'_>]) -> Result<$outcome> {
                // SAFETY: the caller's promise is the same.
                unsafe { $owner::launch(self, kernel, grid, arguments) }
            }
        }
    )*};
}

launchers! {
    [] &Queue, Queue => ();
    [R: Outcome] Enqueue<'_, R>, Enqueue => R;
    [] &mut GraphBuilder, GraphBuilder => ();
}

impl<'a> Bind<'a> {
    /// A buffer or slice for the variable with this name.
    pub fn name<T: Pod>(name: &'a str, slice: impl Into<Slice<'a, T>>) -> Self {
        Self(Given::Named(name, slice.into().bytes()))
    }

    /// One for the variable with this `@group` and `@binding`.
    pub fn slot<T: Pod>(group: u32, binding: u32, slice: impl Into<Slice<'a, T>>) -> Self {
        Self(Given::At(Slot(group, binding), slice.into().bytes()))
    }

    /// The value of the `var<immediate>`, which is copied during the launch call.
    pub fn immediates<T: Pod>(value: &'a T) -> Self {
        Self(Given::Immediates(bytemuck::bytes_of(value)))
    }

    /// The same, from the bytes of that value.
    pub fn immediate_bytes(bytes: &'a [u8]) -> Self {
        Self(Given::Immediates(bytes))
    }
}

#[cold]
fn refusal<T>(kind: ErrorKind, message: String) -> Result<T> {
    Err(Error::new(kind, message).during("launch"))
}

impl Kernel {
    pub(crate) fn new(native: ur_core::Kernel, interface: Arc<Interface>) -> Self {
        Self { native, interface }
    }

    /// What it takes.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// The fewest workgroups that cover `items`. The kernel must leave out those beyond.
    pub fn groups<const N: usize>(&self, items: [usize; N]) -> [usize; N] {
        std::array::from_fn(|at| {
            items[at].div_ceil(self.interface.workgroup_size.get(at).map_or(1, |&it| it as usize))
        })
    }

    /// Runs so many workgroups, in one to three dimensions. With a zero among them, nothing runs.
    ///
    /// Each binding that the entry point uses must be given once, and be large enough and aligned for
    /// its type. One that is written must overlap no other. What it does not use is ignored. The
    /// launch is ordered by what the source reads and writes.
    pub fn launch<L: Launcher, const N: usize>(
        &self,
        launcher: L,
        groups: [usize; N],
        given: &[Bind<'_>],
    ) -> Result<L::Outcome> {
        const { assert!(N >= 1 && N <= 3, "a grid has one to three dimensions") };
        let Interface { bindings, workgroup_size, .. } = &*self.interface;
        let (mut slices, mut words) =
            (SmallVec::<[Slice<'_, u8>; 16]>::new(), SmallVec::<[u32; 48]>::new());
        for binding in bindings {
            let slice = self.find(binding, given)?;
            words.extend(check(binding, slice)?);
            let conflicts = |(other, its): &(&Binding, &Slice<'_, u8>)| {
                (binding.writes || other.writes) && slice.overlaps(its)
            };
            if let Some((other, _)) = bindings.iter().zip(&slices).find(conflicts) {
                return refusal(
                    ErrorKind::Overlap,
                    format!("the bindings {other} and {binding} overlap, and one is written"),
                );
            }
            slices.push(slice);
        }
        let immediates = self.immediates(given)?;
        let mut padded = [0; IMMEDIATE_BYTES as usize];
        padded[..immediates.len()].copy_from_slice(immediates);
        words.extend(
            padded.as_chunks().0[..immediates.len().div_ceil(4)]
                .iter()
                .map(|&it| u32::from_le_bytes(it)),
        );
        let mut arguments = SmallVec::<[_; 32]>::from_iter(bindings.iter().zip(slices).map(
            |(binding, slice)| match (binding.reads, binding.writes) {
                (true, true) => Arg::read_write(slice),
                (false, true) => Arg::write(slice),
                (_, false) => Arg::read(slice),
            },
        ));
        match (
            Target::of(launcher.device(sealed::Key(())).info().features),
            &self.interface.immediates,
        ) {
            // There a binding has its own length, and the immediate data is one value with no padding.
            (Some(Target::VulkanSpirv), Some((_, ty))) => {
                arguments.push(Arg::bytes(&padded[..ty.extent() as usize]))
            }
            (Some(Target::VulkanSpirv), None) => {}
            _ => arguments.extend(words.iter().map(Arg::value)),
        }
        let grid = Grid::new(
            [0, 1, 2].map(|at| groups.get(at).copied().unwrap_or(1)),
            workgroup_size.map(|it| it as usize),
        );
        // SAFETY: the code clamps each index to the sizes that were checked above, writes only the
        // bindings that say so, and has no behaviour that is undefined, in a race either.
        unsafe { launcher.launch(sealed::Key(()), &self.native, grid, &arguments) }
    }

    fn find<'a>(&self, binding: &Binding, given: &[Bind<'a>]) -> Result<Slice<'a, u8>> {
        let mut matching = given.iter().filter_map(|Bind(it)| match *it {
            Given::Named(name, slice) if name == binding.name => Some(slice),
            Given::At(slot, slice) if slot == binding.slot => Some(slice),
            _ => None,
        });
        match (matching.next(), matching.next()) {
            (Some(slice), None) => Ok(slice),
            (Some(_), Some(_)) => refusal(
                ErrorKind::InvalidArguments,
                format!("the binding {binding} is given twice"),
            ),
            _ => refusal(
                ErrorKind::InvalidArguments,
                format!("{:?} uses the binding {binding}, which is not given", self.interface.name),
            ),
        }
    }

    fn immediates<'a>(&self, given: &[Bind<'a>]) -> Result<&'a [u8]> {
        let Some((name, ty)) = &self.interface.immediates else { return Ok(&[]) };
        let mut matching = given.iter().filter_map(|Bind(it)| {
            if let Given::Immediates(bytes) = *it { Some(bytes) } else { None }
        });
        let message = match (matching.next(), matching.next()) {
            (Some(bytes), None) if bytes.len() as u64 == ty.size => return Ok(bytes),
            (Some(bytes), None) => format!(
                "the immediate data {name:?} has {} bytes, but {} were given",
                ty.size,
                bytes.len()
            ),
            (Some(_), Some(_)) => format!("the immediate data {name:?} is given twice"),
            _ => format!(
                "{:?} uses the immediate data {name:?}, which is not given",
                self.interface.name
            ),
        };
        refusal(ErrorKind::InvalidArguments, message)
    }
}

/// Gives the length of the binding's runtime array, if it has one.
fn check(binding: &Binding, slice: Slice<'_, u8>) -> Result<Option<u32>> {
    let (ty, size, offset) = (&binding.ty, slice.size_bytes(), slice.offset_bytes());
    if size < ty.size {
        let message = format!(
            "the binding {binding} has {size} bytes, but its {} needs {}",
            ty.name, ty.size
        );
        return refusal(ErrorKind::InvalidSize, message);
    }
    if !offset.is_multiple_of(ty.alignment) {
        let message = format!(
            "the binding {binding} starts at byte {offset}, but its {} needs a multiple of {}",
            ty.name, ty.alignment
        );
        return refusal(ErrorKind::Misaligned, message);
    }
    let Some((first, stride)) = ty.runtime_array() else { return Ok(None) };
    let length = (size - first) / stride;
    u32::try_from(length).map(Some).or_else(|_| {
        refusal(
            ErrorKind::InvalidSize,
            format!("the binding {binding} has {length} elements, which is more than a u32 counts"),
        )
    })
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?})", self.interface.name)
    }
}
