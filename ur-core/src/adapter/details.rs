//! What C clients ask of a device, and the runtime itself never needs.

use ur_system::machine::Processor;

use crate::types::info::{DeviceInfo, DeviceKind};

bitflags::bitflags! {
    /// What a device's floating-point numbers of one width have. It is empty if there are none.
    ///
    /// ```
    /// use ur_core::adapter::Floats;
    ///
    /// assert!(Floats::FULL.contains(Floats::BASIC | Floats::SUBNORMALS));
    /// ```
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Floats: u32 {
        /// Subnormal numbers.
        const SUBNORMALS = 1 << 0;
        /// Infinities and NaNs.
        const INFINITIES = 1 << 1;
        /// Rounding to the nearest.
        const ROUND_TO_NEAREST = 1 << 2;
        /// Rounding towards zero.
        const ROUND_TO_ZERO = 1 << 3;
        /// Rounding up and down.
        const ROUND_TO_INFINITY = 1 << 4;
        /// A fused multiply-add.
        const FUSED_MULTIPLY_ADD = 1 << 5;
        /// Arithmetic that is done in software.
        const SOFTWARE = 1 << 6;
        /// Division and square roots that are correctly rounded.
        const EXACT_DIVISION = 1 << 7;
    }
}

bitflags::bitflags! {
    /// The orders and the scopes that a device's atomic operations, or its fences, can have.
    ///
    /// ```
    /// use ur_core::adapter::{Atomics, Details};
    ///
    /// let mut details = Details::default();
    /// details.add_atomics(Atomics::DEVICE);
    /// assert!(details.fences.contains(Atomics::DEVICE));
    /// ```
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Atomics: u32 {
        /// No order.
        const RELAXED = 1 << 0;
        /// Acquiring and releasing.
        const ACQUIRE_RELEASE = 1 << 1;
        /// One order that all see.
        const SEQUENTIAL = 1 << 2;
        /// Among the items of a group.
        const GROUP = 1 << 4;
        /// Among all of the device's.
        const DEVICE = 1 << 5;
        /// With other devices and the host too.
        const SYSTEM = 1 << 6;
    }
}

impl Floats {
    /// The least that any device has of a width that it knows.
    pub const BASIC: Self = Self::INFINITIES.union(Self::ROUND_TO_NEAREST);
    /// All of IEEE 754, in hardware.
    pub const FULL: Self = Self::from_bits_retain(0xff).difference(Self::SOFTWARE);
}

/// The driver that a device belongs to.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// assert_eq!(ur_core::handle::details(context.device())?.platform.name, "Host");
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Platform {
    /// Its [native](crate::native) handle, or 0. Devices of a backend that have the same share it.
    pub native: u64,
    /// Its name.
    pub name: String,
    /// Who made it.
    pub vendor: String,
    /// Its version.
    pub version: String,
    /// Its extensions, with spaces between them.
    pub extensions: String,
}

/// A device's description beyond its [`DeviceInfo`]. What its driver does not tell is 0 or empty.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let mut details = ur_core::adapter::Details::new(context.device().info());
/// details.set_vendor_id(0x10de);
/// assert_eq!(details.vendor, "NVIDIA Corporation");
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Details {
    /// Its driver.
    pub platform: Platform,
    /// Its [native](crate::native) handle, if it has one.
    pub native: Option<u64>,
    /// Who made it.
    pub vendor: String,
    /// That maker's PCI number.
    pub vendor_id: u32,
    /// Its own PCI number.
    pub device_id: Option<u32>,
    /// What tells it from any other device, in every API.
    pub uuid: Option<[u8; 16]>,
    /// The version of its API or architecture.
    pub version: String,
    /// Its driver's version.
    pub driver_version: String,
    /// The versions of SPIR-V or PTX that it takes.
    pub il_version: String,
    /// Its extensions, with spaces between them.
    pub extensions: String,
    /// Its highest clock rate.
    pub clock_mhz: u32,
    /// The step of its profiling clock, in nanoseconds.
    pub timer_step: u64,
    /// The size of its last cache.
    pub cache_bytes: u64,
    /// The size of that cache's lines.
    pub cache_line_bytes: u32,
    /// Whether its memory corrects errors.
    pub corrects_errors: bool,
    /// Whether a group's local memory is a memory of its own.
    pub has_own_local_memory: bool,
    /// Whether the addresses of its memory are ones that nothing else in the process has.
    pub has_process_addresses: bool,
    /// The size of the largest constant buffer.
    pub constant_bytes: u64,
    /// The constant buffers that a kernel can take.
    pub constant_arguments: u32,
    /// The size of all of a kernel's values.
    pub parameter_bytes: u64,
    /// The size of the buffer that kernels print to.
    pub print_bytes: u64,
    /// The size of the queue on which its kernels enqueue others, if they have to name one.
    pub device_queue_bytes: u32,
    /// Its numbers of 16, 32 and 64 bits.
    pub floats: [Floats; 3],
    /// What its atomic operations have.
    pub atomics: Atomics,
    /// What its fences have.
    pub fences: Atomics,
    /// Whether it has atomic integers of 64 bits.
    pub has_wide_atomics: bool,
    /// The lanes of its vectors, for integers of 8, 16, 32 and 64 bits and floats of 32, 64 and 16.
    pub native_lanes: [u32; 7],
    /// The same, for the vectors that a kernel had best use.
    pub preferred_lanes: [u32; 7],
    /// The sizes that its sub-groups can have.
    pub subgroup_sizes: Vec<u32>,
}

impl Details {
    /// What follows from `info`: a scalar device with 32-bit floats, which is the host's processor
    /// if it is a CPU. Set the other fields afterwards.
    pub fn new(info: &DeviceInfo) -> Self {
        let lanes = [1, 1, 1, 1, 1, 0, 0];
        let mut details = Self {
            driver_version: info.driver.clone(),
            timer_step: 1,
            has_own_local_memory: info.kind != DeviceKind::Cpu,
            floats: [Floats::empty(), Floats::BASIC, Floats::empty()],
            atomics: Atomics::RELAXED | Atomics::GROUP,
            fences: Atomics::RELAXED | Atomics::ACQUIRE_RELEASE | Atomics::GROUP,
            native_lanes: lanes,
            preferred_lanes: lanes,
            ..Self::default()
        };
        if info.kind == DeviceKind::Cpu {
            let processor = Processor::of_machine();
            details.set_vendor_id(processor.vendor_id);
            details.clock_mhz = processor.clock_mhz;
            details.cache_bytes = processor.cache_bytes;
            details.cache_line_bytes = processor.cache_line_bytes;
        }
        details
    }

    /// Sets the maker's number, and its name by that.
    pub fn set_vendor_id(&mut self, id: u32) {
        self.vendor_id = id;
        self.vendor = match id {
            0 => "unknown".into(),
            0x1002 | 0x1022 => "Advanced Micro Devices, Inc.".into(),
            0x1010 => "Imagination Technologies".into(),
            0x106b => "Apple".into(),
            0x10de => "NVIDIA Corporation".into(),
            0x13b5 => "Arm".into(),
            0x14e4 => "Broadcom".into(),
            0x5143 => "Qualcomm".into(),
            0x8086 => "Intel(R) Corporation".into(),
            0x10005 => "Mesa".into(),
            _ => format!("vendor {id:#x}"),
        };
    }

    /// Adds to what both its atomic operations and its fences have.
    pub fn add_atomics(&mut self, more: Atomics) {
        (self.atomics, self.fences) = (self.atomics | more, self.fences | more);
    }

    /// Sets what its floats of 16, 32 and 64 bits have, and gives those that it has scalar lanes.
    pub fn set_floats(&mut self, floats: [Floats; 3]) {
        self.floats = floats;
        let [half, _, double] = floats.map(|width| u32::from(!width.is_empty()));
        for lanes in [&mut self.native_lanes, &mut self.preferred_lanes] {
            lanes[5..].copy_from_slice(&[double, half]);
        }
    }
}
