//! A launch as oneAPI gives it: items for groups, and pointers among the arguments.

use std::ffi::c_void;
use std::sync::Arc;

use smallvec::SmallVec;

use super::pointer::tracked;
use super::{EventOut, WaitList, enqueue, present};
use crate::adapter::{KernelInfo, Parameter};
use crate::api::program::{Bound, Given};
use crate::error::{during, refuse};
use crate::memory::Unified;
use crate::schedule::{self, Order, Tick};
use crate::sync::Mutex;
use crate::validate::{self, CheckedLaunch, Side, Span};
use crate::{Arg, Device, Grid, Kernel, Queue, Result};

/// The work-items of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Items<'a> {
    /// How many there are in each of one to three dimensions.
    pub global: &'a [usize],
    /// How many of them make a group. Without this, a size that divides theirs is chosen.
    pub local: Option<&'a [usize]>,
    /// The number of the first.
    pub offset: Option<&'a [usize]>,
}

/// One argument of a [`launch`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Argument<'a> {
    /// As in the typed API.
    Plain(Arg<'a>),
    /// An address, which may be null.
    Pointer(*const c_void),
}

impl Items<'_> {
    /// The grid that has exactly these items, for `kernel` on `device`.
    pub fn grid(&self, kernel: &Kernel, device: &Device) -> Result<Grid> {
        let Self { global, local, offset } = *self;
        if !(1..=3).contains(&global.len()) || global.contains(&0) {
            refuse!(InvalidGrid, "the global size {global:?} is not one to three numbers above 0");
        }
        let padded =
            |numbers: &[usize], rest| [0, 1, 2].map(|at| *numbers.get(at).unwrap_or(&rest));
        let (items, info) = (padded(global, 1), &kernel.on(device)?.info);
        let size = match (local, info.required_group) {
            (Some(local), _) => padded(local, 1),
            (None, Some(required)) => required.map(|size| size as usize),
            (None, None) => {
                let mut room = info.preferred_group.clamp(1, info.largest_group.max(1)) as usize;
                [0, 1, 2].map(|at| {
                    let most = room.min(device.info().limits.group_size[at] as usize);
                    let size = (1..=most).rfind(|&it| items[at].is_multiple_of(it)).unwrap_or(1);
                    room /= size;
                    size
                })
            }
        };
        if (0..3).any(|at| !items[at].is_multiple_of(size[at])) {
            refuse!(
                InvalidGroupSize,
                "groups of {size:?} do not make up the global size {items:?}"
            );
        }
        let offset = padded(offset.unwrap_or_default(), 0);
        if (0..3).any(|at| offset[at].checked_add(items[at]).is_none()) {
            refuse!(
                InvalidValue,
                "{items:?} items from {offset:?} on go beyond what a size counts"
            );
        }
        let grid = Grid::new([0, 1, 2].map(|at| items[at] / size[at]), size);
        Ok(grid.placed(global.len(), offset.map(|it| it as u64)))
    }
}

/// `urEnqueueKernelLaunchWithArgsExp`. [`Items::grid`] gives the grid.
///
/// A kernel that is given a pointer, or a value that holds one into unified memory, may follow it
/// anywhere. So it counts as writing all the unified memory of the context that its device reaches.
/// Host or shared memory that the device cannot reach is copied to it and back, if an argument
/// points into that.
///
/// # Safety
///
/// See the [module](super#safety), and [`Queue::launch`].
pub unsafe fn launch(
    queue: Option<&Queue>,
    kernel: Option<&Kernel>,
    grid: Grid,
    arguments: &[Argument<'_>],
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("launch", || {
        let (queue, kernel) = (present("queue", queue)?, present("kernel", kernel)?);
        let command = |order: Order<'_>| {
            // SAFETY: the caller's promise is the same.
            unsafe { resolve_and_launch(queue, order, kernel, grid, arguments) }
        };
        // SAFETY: rule 1.
        unsafe { enqueue(kernel.name(), queue, false, (count, list, event), command) }
    })
}

/// What a pointer argument points into, on the queue's device.
struct Target {
    within: Option<(Arc<Unified>, u64)>,
    address: Option<[u8; 8]>,
}

fn bytes_on<'a>(unified: &'a Unified, device: &Device) -> Result<Span<'a>> {
    if unified.is_buffer_on(device) { Ok(unified.span()) } else { unified.mirror() }
}

impl Target {
    fn new(pointer: *const c_void, device: &Device) -> Result<Self> {
        let just_beyond =
            || Unified::find(pointer.addr().checked_sub(1)?).map(|(it, at)| (it, at + 1));
        let within = Unified::find(pointer.addr()).or_else(just_beyond);
        let address = match &within {
            Some((unified, offset)) => {
                let span = bytes_on(unified, device)?;
                let (_, block) = span.allocation().replica_on(device)?;
                block.mem.address().map(|start| start + block.offset + span.offset() + offset)
            }
            None => Some(pointer.addr() as u64),
        };
        Ok(Self { within, address: address.map(u64::to_ne_bytes) })
    }

    /// The argument that its parameter takes: an address where it can, and otherwise a binding.
    fn given(&self, index: usize, kernel: &KernelInfo, device: &Device) -> Result<Given<'_>> {
        let parameter = kernel.parameters.as_ref().and_then(|all| all.get(index));
        Ok(match (&self.address, parameter, &self.within) {
            (Some(bytes), Some(Parameter::Value(_)), _) => Given::Value(bytes),
            (Some(bytes), ..) if kernel.takes_addresses => {
                Given::Address(u64::from_ne_bytes(*bytes))
            }
            (.., Some((unified, offset))) => {
                let size = (unified.size - offset).min(device.info().limits.binding_bytes);
                whole(bytes_on(unified, device)?.part("argument", *offset, size)?, Given::Buffer)
            }
            _ => refuse!(InvalidArguments, "argument {index} is bound, but is in no allocation"),
        })
    }
}

fn whole<'a>(span: Span<'a>, given: fn(Bound<'a>) -> Given<'a>) -> Given<'a> {
    given(Bound { span, reads: true, writes: true })
}

fn may_point(argument: &Argument<'_>) -> bool {
    match argument {
        Argument::Pointer(pointer) => !pointer.is_null(),
        Argument::Plain(Arg(Given::Value(bytes))) => {
            let words = bytes.as_chunks().0.iter();
            words.map(|&word| usize::from_ne_bytes(word)).any(|it| Unified::find(it).is_some())
        }
        Argument::Plain(_) => false,
    }
}

/// # Safety
///
/// As for [`Queue::launch`].
unsafe fn resolve_and_launch(
    queue: &Queue,
    order: Order<'_>,
    kernel: &Kernel,
    grid: Grid,
    arguments: &[Argument<'_>],
) -> Result<Tick> {
    let (device, info) = (order.device, &kernel.on(order.device)?.info);
    let mut targets = SmallVec::<[Target; 8]>::new();
    for argument in arguments {
        if let Argument::Pointer(pointer) = *argument {
            targets.push(Target::new(pointer, device)?);
        }
    }
    let pointed = targets.iter().filter_map(|it| Some(&it.within.as_ref()?.0));
    let mut reached = Vec::new();
    if arguments.iter().any(may_point) {
        let members = queue.context().members();
        reached = Unified::all(|it| {
            Arc::ptr_eq(&it.members, members) && it.owner == *device && it.is_buffer_on(device)
        });
        // What the host has mapped through a buffer is the host's for now.
        reached.retain(|it| !it.allocation.lock().is_mapped());
        reached.extend(pointed.cloned());
        reached.sort_by_key(|it| Arc::as_ptr(&it.allocation));
        reached.dedup_by_key(|it| Arc::as_ptr(it));
    }

    let (mut given, mut targets) = (SmallVec::<[Arg<'_>; 16]>::new(), targets.iter());
    for (index, argument) in arguments.iter().enumerate() {
        given.push(match argument {
            Argument::Plain(plain) => *plain,
            Argument::Pointer(_) => {
                Arg(targets.next().expect("each pointer has one").given(index, info, device)?)
            }
        });
    }
    for unified in &reached {
        given.push(Arg(whole(bytes_on(unified, device)?, Given::Indirect)));
    }
    let checked = validate::launch(device, kernel, grid, &given)?;
    let mirrored =
        Vec::from_iter(reached.iter().map(|it| &**it).filter(|it| !it.is_buffer_on(device)));
    // SAFETY: the caller's promise is the same.
    unsafe {
        match mirrored.is_empty() {
            true => schedule::launch(order, &checked),
            false => launch_on_mirrors(order, &checked, &mirrored),
        }
    }
}

/// # Safety
///
/// As for [`Queue::launch`].
unsafe fn launch_on_mirrors(
    order: Order<'_>,
    launch: &CheckedLaunch<'_>,
    mirrored: &[&Unified],
) -> Result<Tick> {
    // Two launches whose copies interleaved would undo each other's writes.
    static ONE_AT_A_TIME: std::sync::LazyLock<Mutex<()>> = std::sync::LazyLock::new(Mutex::default);
    let _alone = ONE_AT_A_TIME.lock();
    let step = Order { label: "mirror", event: false, timing: None, ..order };
    let copy = |order: Order<'_>, unified: &Unified, back: bool| {
        let (host, mirror) =
            (Side::Caller(unified.start, unified.size), Side::Buffer(unified.mirror()?));
        let (source, target) = if back { (mirror, host) } else { (host, mirror) };
        // SAFETY: unified memory is not freed before the commands that are tracked on it have ended.
        unsafe { schedule::copy(order, &validate::copy(source, target)?) }
    };
    tracked(order, mirrored.iter().map(|&it| (it, true)), || {
        mirrored.iter().try_for_each(|it| copy(step, it, false).map(drop))?;
        // SAFETY: the caller's promise is the same.
        let tick = unsafe { schedule::launch(Order { event: false, ..order }, launch) }?;
        mirrored.iter().try_fold(tick, |_, it| copy(Order { event: order.event, ..step }, it, true))
    })
}
