//! The size of a launch's grid: numbers that the host gives, or a buffer that the device reads.
//!
//! `Kernel::launch` calls this to check the size and to write its hidden arguments.

use ur_core::generated::{Indirect, lead_bytes};
use ur_core::{Buffer, DeviceInfo, DeviceKind, ErrorKind, Result, Slice};

use crate::convention::{self, COUNTS_OFFSET, LAUNCHED_GROUPS, RUNS_CONSECUTIVE};
use crate::kernel::refuse;

/// The workgroups that a CPU's loop is launched with for each core, to even out their times.
const GROUPS_PER_CORE: u32 = 16;
/// The items and the workgroups that a GPU's compute unit holds at once, at most.
const RESIDENT_ITEMS: u32 = 2048;
const RESIDENT_GROUPS: u32 = 32;
/// A GPU's loop is launched with this many times what the device holds, as a kernel's registers may let it
/// hold less, and a last wave that is partly empty should be a small share.
const WAVES: u32 = 4;

/// The workgroups of a [launch](crate::Kernel::launch), which takes either of these in its place:
///
/// - an array of one to three numbers;
/// - a buffer or a slice that starts with three `u32`, for an *indirect* launch. The device reads them
///   when it gets there, so an earlier kernel can write them with no read-back.
///
/// ```
/// # use ur_wgsl::{Bind, Module};
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let source = "@group(0) @binding(0) var<storage, read_write> runs: atomic<u32>;
///     @compute @workgroup_size(1) fn main() { atomicAdd(&runs, 1); }";
/// let kernel = Module::new(source)?.kernel(&context, "main")?;
/// let (queue, runs) = (context.queue()?, context.buffer::<u32>(1)?);
/// kernel.launch(&queue, [100], &[Bind::name("runs", &runs)])?;
/// kernel.launch(&queue, &context.buffer_from(&[2, 3, 1])?, &[Bind::name("runs", &runs)])?;
/// assert_eq!(queue.read_vec(&runs)?, [106]);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Groups<'a>(Size<'a>);

#[derive(Clone, Copy, Debug)]
enum Size<'a> {
    Given([usize; 3]),
    From(Slice<'a, u32>),
}

impl<const N: usize> From<[usize; N]> for Groups<'_> {
    #[inline]
    fn from(groups: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a grid has one to three dimensions") };
        Self(Size::Given([0, 1, 2].map(|axis| groups.get(axis).copied().unwrap_or(1))))
    }
}

impl<'a> From<Slice<'a, u32>> for Groups<'a> {
    fn from(counts: Slice<'a, u32>) -> Self {
        Self(Size::From(counts))
    }
}

impl<'a> From<&'a Buffer<u32>> for Groups<'a> {
    fn from(counts: &'a Buffer<u32>) -> Self {
        counts.as_slice().into()
    }
}

impl<'a> Groups<'a> {
    /// Checks the grid for workgroups of this size, and writes its `words`. Returns the workgroups to
    /// launch, and for an indirect launch its three counts.
    #[inline]
    pub(crate) fn prepare(
        self,
        size: [u32; 3],
        device: &DeviceInfo,
        words: &mut [u32],
    ) -> Result<([usize; 3], Option<Slice<'a, u32>>)> {
        match self.0 {
            Size::Given(groups) => {
                for axis in 0..3 {
                    words[convention::groups(axis)] = check_groups(groups[axis], size[axis])?;
                }
                Ok((groups, None))
            }
            Size::From(counts) => {
                check_counts(counts).map_err(|error| error.with_label("buffer", counts.label()))?;
                let launched = launched_groups(size, device);
                words[LAUNCHED_GROUPS] = launched;
                words[RUNS_CONSECUTIVE] = (device.kind == DeviceKind::Cpu).into();
                words[COUNTS_OFFSET] = lead_bytes(counts.offset_bytes(), &device.limits) as u32 / 4;
                Ok(([launched as usize, 1, 1], Some(counts.slice(..3)?)))
            }
        }
    }
}

/// How a device runs indirect launches of workgroups of this size.
pub(crate) fn indirect(size: [u32; 3], device: &DeviceInfo) -> Indirect {
    let is_native = device.architecture.has_indirect_launch;
    let most = if is_native { device.limits.groups } else { [u32::MAX; 3] };
    let most_groups = [0, 1, 2].map(|axis| most_groups(size[axis]).min(most[axis]));
    Indirect { most_groups, is_native }
}

/// The size of the grid that loops over an indirect launch's, or 1 if the device needs none.
fn launched_groups(size: [u32; 3], device: &DeviceInfo) -> u32 {
    let for_each_unit = match device.kind {
        _ if device.architecture.has_indirect_launch => return 1,
        DeviceKind::Cpu => GROUPS_PER_CORE,
        _ => WAVES * (RESIDENT_ITEMS / size.iter().product::<u32>()).clamp(1, RESIDENT_GROUPS),
    };
    device.compute_units.saturating_mul(for_each_unit).min(device.limits.groups[0]).max(1)
}

/// The most workgroups of this size along an axis whose number and global ids all fit a `u32`.
fn most_groups(size: u32) -> u32 {
    u32::try_from((1 << 32) / u64::from(size)).unwrap_or(u32::MAX)
}

#[inline]
fn check_groups(groups: usize, size: u32) -> Result<u32> {
    match u32::try_from(groups) {
        Ok(count) if u64::from(count) * u64::from(size) <= 1 << 32 => Ok(count),
        _ => refuse(
            ErrorKind::InvalidGrid,
            format!(
                "{groups} workgroups of {size} items along one axis have ids that a u32 cannot hold"
            ),
        ),
    }
}

fn check_counts(counts: Slice<'_, u32>) -> Result<()> {
    let (len, offset) = (counts.len(), counts.offset_bytes());
    if len < 3 {
        return refuse(ErrorKind::InvalidSize, format!("the grid's buffer has {len} u32, not 3"));
    }
    if !offset.is_multiple_of(4) {
        let message =
            format!("the grid's buffer starts at byte {offset}, which is no multiple of 4");
        return refuse(ErrorKind::Misaligned, message);
    }
    Ok(())
}
