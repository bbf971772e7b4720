//! Launching a built kernel: matching what the caller gives to the entry point's variables.
//!
//! This is what makes a WGSL launch safe. The generated code trusts the sizes that it is passed, so
//! every binding's type, size, alignment and overlap is checked here first, with no allocation.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use ur_core::generated::lead_bytes;
use ur_core::{Access, Arg, Commands, Device, Error, ErrorKind, Grid, Pod, Result, Slice};

use crate::build::{DeviceBuilds, Variant};
use crate::element::Element;
use crate::texture::{self, Sampler, Texture, Variable};
use crate::{Binding, Groups, Immediates, Interface, RuntimeArray, Shader, Slot, convention};

/// A [`Shader`](crate::Shader) that has been built for the devices of a context. Threads and queues can
/// share it, and clones are the same kernel.
///
/// ```
/// # use ur_wgsl::{Bind, Module};
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let source = "@group(0) @binding(0) var<storage, read_write> ids: array<u32>;
///     @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
///         if id.x < arrayLength(&ids) { ids[id.x] = id.x; }
///     }";
/// let kernel = Module::new(source)?.kernel(&context, "main")?;
/// let (queue, ids) = (context.queue()?, context.buffer::<u32>(5)?);
/// kernel.launch(&queue, kernel.groups([ids.len()]), &[Bind::name("ids", &ids)])?;
/// assert_eq!(queue.read_vec(&ids)?, [0, 1, 2, 3, 4]);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel {
    shader: Shader,
    builds: Arc<[DeviceBuilds]>,
}

/// The argument of a launch for one of the entry point's variables.
///
/// Its Rust type must fit the variable's: the same scalar at a stride that suits, or a struct of the
/// same size. Bytes fit every variable, so [`Slice::bytes`] or [`Slice::cast`] reinterprets memory.
///
/// ```
/// # use ur_wgsl::{Bind, Module};
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let source = "var<immediate> value: f32;
///     @group(0) @binding(0) var<storage, read_write> out: f32;
///     @compute @workgroup_size(1) fn main() { out = value; }";
/// let kernel = Module::new(source)?.kernel(&context, "main")?;
/// let (queue, bits) = (context.queue()?, context.buffer::<u32>(1)?);
/// let value = Bind::immediates(&1.5_f32);
/// assert!(kernel.launch(&queue, [1], &[Bind::name("out", &bits), value]).is_err());
/// kernel.launch(&queue, [1], &[Bind::name("out", &bits.cast::<f32>()?), value])?;
/// assert_eq!(queue.read_vec(&bits)?, [1.5_f32.to_bits()]);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Bind<'a> {
    pub(crate) value: Value<'a>,
    element: Element,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Value<'a> {
    ByName(&'a str, Slice<'a, u8>),
    BySlot(Slot, Slice<'a, u8>),
    Immediates(&'a [u8]),
    Texture(Variable<'a>, Texture<'a>),
    Sampler(Variable<'a>, Sampler),
}

impl<'a> Bind<'a> {
    /// A buffer or slice for the variable with this name.
    pub fn name<T: Pod>(name: &'a str, slice: impl Into<Slice<'a, T>>) -> Self {
        Self { value: Value::ByName(name, slice.into().bytes()), element: Element::of::<T>() }
    }

    /// A buffer or slice for the variable with this `@group` and `@binding`.
    pub fn slot<T: Pod>(group: u32, binding: u32, slice: impl Into<Slice<'a, T>>) -> Self {
        let value = Value::BySlot(Slot { group, binding }, slice.into().bytes());
        Self { value, element: Element::of::<T>() }
    }

    /// The value of the `var<immediate>`, which is copied during the launch call.
    pub fn immediates<T: Pod>(value: &'a T) -> Self {
        Self { value: Value::Immediates(bytemuck::bytes_of(value)), element: Element::of::<T>() }
    }

    /// The bytes of the `var<immediate>`, whatever its type. They are copied during the launch call.
    pub fn immediate_bytes(bytes: &'a [u8]) -> Self {
        Self::untyped(Value::Immediates(bytes))
    }

    pub(crate) fn untyped(value: Value<'a>) -> Self {
        Self { value, element: Element::of::<u8>() }
    }
}

#[cold]
pub(crate) fn refuse<T>(kind: ErrorKind, message: String) -> Result<T> {
    Err(Error::new(kind, message).during("launch"))
}

impl Kernel {
    pub(crate) fn new(shader: Shader, devices: &[Device]) -> Result<Self> {
        Ok(Self { builds: DeviceBuilds::for_each(&shader, devices)?, shader })
    }

    /// The entry point's bindings and workgroup size.
    pub fn interface(&self) -> &Interface {
        self.shader.interface()
    }

    /// The same kernel with a label, which errors show, and logs and traces show in place of its name.
    #[must_use]
    pub fn with_label(&self, label: impl Into<String>) -> Self {
        let label = label.into();
        let builds = self.builds.iter().map(|builds| builds.with_label(&label)).collect();
        Self { shader: self.shader.clone(), builds }
    }

    /// The fewest workgroups that cover `items`. The kernel's code must skip the items beyond those.
    pub fn groups<const N: usize>(&self, items: [usize; N]) -> [usize; N] {
        let size = |axis| self.interface().workgroup_size.get(axis).map_or(1, |&size: &u32| size);
        std::array::from_fn(|axis| items[axis].div_ceil(size(axis) as usize))
    }

    /// Runs a grid of workgroups in one to three dimensions, which are
    /// [given or in a buffer](Groups). If a given dimension is zero, nothing runs, and
    /// the buffers may be empty.
    ///
    /// The launch goes to a `&queue`, to a `queue.with_event()` or the like, or to a `&mut` of a graph's
    /// builder or of any other [`Commands`].
    ///
    /// Arguments for variables that the entry point does not use are ignored. The launch is ordered
    /// against other commands by what the source reads and writes.
    ///
    /// A binding may start at any multiple of its type's alignment. The first launch with one that is not
    /// at a multiple of 16 bytes, and the first indirect launch, may build the kernel again, and fail as [`Shader::build`] can.
    ///
    /// # Errors
    ///
    /// Nothing runs if the launch is refused, which is with:
    ///
    /// - `InvalidArguments` if a variable in use is not given exactly once, is given a Rust type that
    ///   does not [fit](Bind) or a texture or sampler of another kind, or is given a buffer whose [`Access`] forbids its use;
    /// - `InvalidSize` or `Misaligned` if a slice is too small or misaligned for its variable or the grid;
    /// - `Overlap` if a binding that is written overlaps another, or the grid's three `u32`;
    /// - `InvalidGrid` if a global id would not fit a `u32`;
    /// - any other error of [`Queue::launch`](ur_core::Queue::launch).
    ///
    /// An indirect launch whose grid the device cannot run does nothing, and fails later with `InvalidGrid`.
    pub fn launch<'a, C: Commands>(
        &self,
        commands: C,
        groups: impl Into<Groups<'a>>,
        binds: &[Bind<'_>],
    ) -> Result<C::Outcome> {
        let outcome = self.check_and_launch(commands, groups.into(), binds);
        outcome.map_err(|error| error.with_label("kernel", self.builds[0].aligned.native.label()))
    }

    fn check_and_launch<C: Commands>(
        &self,
        mut commands: C,
        groups: Groups<'_>,
        binds: &[Bind<'_>],
    ) -> Result<C::Outcome> {
        let Interface { bindings, workgroup_size, immediates, .. } = self.interface();
        let device = commands.device();
        // The core refuses a kernel that was built for another device.
        let builds =
            self.builds.iter().find(|own| own.device == *device).unwrap_or(&self.builds[0]);
        let mut slices = SmallVec::<[Slice<'_, u8>; 16]>::new();
        let mut words = SmallVec::<[u32; 96]>::from_elem(0, convention::immediates(bindings.len()));
        let (groups, counts) = groups.prepare(*workgroup_size, device.info(), &mut words)?;
        let (mut is_aligned, runs) = (true, !groups.contains(&0));
        for (index, binding) in bindings.iter().enumerate() {
            let (slice, element) = self.find_slice(binding, binds)?;
            let length = check_slice(binding, slice, element, runs)
                .and_then(|()| array_length(binding, slice));
            let length = length.map_err(|error| error.with_label("buffer", slice.label()))?;
            let offset = lead_bytes(slice.offset_bytes(), &device.info().limits) as u32;
            words[convention::length(index)] = length.unwrap_or(0);
            words[convention::offset(index)] = offset;
            is_aligned &=
                slice.offset_bytes().is_multiple_of(16) || !builds.aligned.needs_alignment[index];
            let conflicts = |(other, other_slice): &(&Binding, &Slice<'_, u8>)| {
                (binding.is_written() || other.is_written()) && slice.overlaps(other_slice)
            };
            if let Some((other, _)) = bindings.iter().zip(&slices).find(conflicts) {
                return refuse(
                    ErrorKind::Overlap,
                    format!("the bindings {other} and {binding} overlap, and one is written"),
                );
            }
            if counts.is_some_and(|counts| binding.is_written() && slice.overlaps(&counts)) {
                let message =
                    format!("the binding {binding} is written, and holds the grid's size");
                return refuse(ErrorKind::Overlap, message);
            }
            slices.push(slice);
        }
        if let Some(immediates) = immediates {
            let bytes = self.find_immediates(immediates, binds)?;
            let first = words.len();
            words.resize(first + bytes.len().div_ceil(4), 0);
            bytemuck::cast_slice_mut(&mut words[first..])[..bytes.len()].copy_from_slice(bytes);
        }
        texture::append_words(self.interface(), binds, &mut words)?;
        let argument = |(binding, slice): (&Binding, _)| match binding.access {
            Access::ReadOnly => Arg::read::<u8>(slice),
            Access::WriteOnly => Arg::write(slice),
            _ => Arg::read_write(slice),
        };
        let mut arguments: SmallVec<[_; 32]> = bindings.iter().zip(slices).map(argument).collect();
        let build =
            builds.get(&self.shader, Variant { is_aligned, is_indirect: counts.is_some() })?;
        arguments.extend(build.tables.as_ref().map(Arg::read));
        arguments.extend(counts.map(Arg::read));
        arguments.push(Arg::bytes(bytemuck::cast_slice(&words)));
        if build.local_argument_bytes > 0 {
            arguments.push(Arg::local::<u8>(build.local_argument_bytes as usize));
        }
        let grid = Grid::new(groups, build.size.map(|size| size as usize));
        // SAFETY: the generated code checks each index against the sizes that were checked above, writes
        // only the bindings that are passed as written, and has no undefined behaviour, even in a data race.
        unsafe { commands.launch(&build.native, grid, &arguments) }
    }

    fn find_slice<'a>(
        &self,
        binding: &Binding,
        binds: &[Bind<'a>],
    ) -> Result<(Slice<'a, u8>, Element)> {
        let mut matching = binds.iter().filter_map(|bind| match bind.value {
            Value::ByName(name, slice) if name == binding.name => Some((slice, bind.element)),
            Value::BySlot(slot, slice) if slot == binding.slot => Some((slice, bind.element)),
            Value::Texture(variable, texture) if binding.texture.is_some() => {
                variable.is(&binding.name, binding.slot).then_some((texture.slice, bind.element))
            }
            _ => None,
        });
        let message = match (matching.next(), matching.next()) {
            (Some(found), None) => return Ok(found),
            (Some(_), Some(_)) => format!("the binding {binding} is given twice"),
            _ => {
                format!(
                    "{:?} uses the binding {binding}, which is not given",
                    self.interface().name
                )
            }
        };
        refuse(ErrorKind::InvalidArguments, message)
    }

    fn find_immediates<'a>(&self, variable: &Immediates, binds: &[Bind<'a>]) -> Result<&'a [u8]> {
        let Immediates { name, ty } = variable;
        let mut matching = binds.iter().filter_map(|bind| match bind.value {
            Value::Immediates(bytes) => Some((bytes, bind.element)),
            _ => None,
        });
        let message = match (matching.next(), matching.next()) {
            (Some((bytes, element)), None) if bytes.len() as u64 != ty.size => format!(
                "the immediate data {name:?} has the type {} of {} bytes, but is given {} bytes of \
                {element}",
                ty.name,
                ty.size,
                bytes.len()
            ),
            (Some((bytes, element)), None) => match element.check(ty, ty.size) {
                Ok(()) => return Ok(bytes),
                Err(mismatch) => format!(
                    "the immediate data {name:?} has the type {}, but is given {element}: \
                    {mismatch}. If that is meant, use `Bind::immediate_bytes`",
                    ty.name
                ),
            },
            (Some(_), Some(_)) => format!("the immediate data {name:?} is given twice"),
            _ => format!(
                "{:?} uses the immediate data {name:?}, which is not given",
                self.interface().name
            ),
        };
        refuse(ErrorKind::InvalidArguments, message)
    }
}

/// Checks a slice's element type, size and alignment against the variable's type. It may be empty unless
/// the launch `runs` a workgroup.
fn check_slice(
    binding: &Binding,
    slice: Slice<'_, u8>,
    element: Element,
    runs: bool,
) -> Result<()> {
    let (ty, size, offset) = (&binding.ty, slice.size_bytes(), slice.offset_bytes());
    if let Err(mismatch) = element.check(ty, size) {
        let message = format!(
            "the binding {binding} has the type {}, but is given elements of {element}: {mismatch}. \
            If that is meant, `cast` the buffer or bind its `bytes`",
            ty.name
        );
        return refuse(ErrorKind::InvalidArguments, message);
    }
    if size == 0 && !runs {
        return Ok(());
    }
    if size < ty.size {
        let message = format!(
            "the binding {binding} has {size} bytes, but its {} needs {}",
            ty.name, ty.size
        );
        return refuse(ErrorKind::InvalidSize, message);
    }
    if !offset.is_multiple_of(ty.alignment) {
        let message = format!(
            "the binding {binding} starts at byte {offset}, but its {} needs a multiple of {}",
            ty.name, ty.alignment
        );
        return refuse(ErrorKind::Misaligned, message);
    }
    Ok(())
}

/// The length of the binding's runtime-sized array, if it has one. The slice has passed `check_slice`.
fn array_length(binding: &Binding, slice: Slice<'_, u8>) -> Result<Option<u32>> {
    let Some(RuntimeArray { offset, stride }) = binding.ty.runtime_array() else { return Ok(None) };
    let length = slice.size_bytes().saturating_sub(offset) / stride;
    u32::try_from(length).map(Some).or_else(|_| {
        refuse(
            ErrorKind::InvalidSize,
            format!("the binding {binding} has {length} elements, which is more than a u32 counts"),
        )
    })
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?})", self.interface().name)
    }
}
