//! What a device says about itself.

use std::fmt;

/// A device's name in `UR_BACKEND`, written `backend:index`. It does not change with the selection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceId {
    /// The backend's name, such as `cuda`.
    pub backend: &'static str,
    /// The device's position among all of its backend's.
    pub index: usize,
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.backend, self.index)
    }
}

/// The sort of hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's processor.
    Cpu,
    /// A graphics processor, discrete or integrated.
    Gpu,
    /// Anything else, such as an FPGA.
    Accelerator,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Accelerator => "accelerator",
        })
    }
}

bitflags::bitflags! {
    /// Capabilities that only some devices have.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Features: u64 {
        /// The device works in the host's own memory, so transfers cross no bus.
        const UNIFIED_MEMORY = 1 << 0;
        /// In a context of this device alone, a map is the buffer's own bytes and copies nothing.
        const DIRECT_MAP = 1 << 1;
    }
}

impl Features {
    /// The features' names as `ur devices` prints them, such as `direct-map`.
    pub fn names(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_lowercase().replace('_', "-"))
    }
}

/// The largest things that a device takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of the largest buffer, in bytes.
    pub buffer_bytes: u64,
}

/// A device's description.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that its driver gives.
    pub name: String,
    /// Its driver's name and version.
    pub driver: String,
    /// The sort of hardware.
    pub kind: DeviceKind,
    /// The size of its memory, in bytes.
    pub memory_bytes: u64,
    /// Its cores or multiprocessors.
    pub compute_units: u32,
    /// Its capabilities.
    pub features: Features,
    /// Its limits.
    pub limits: Limits,
}

impl DeviceInfo {
    /// For adapters: a device with one compute unit and no features, whose largest buffer is its
    /// whole memory. Set the other fields afterwards.
    pub fn new(name: impl Into<String>, kind: DeviceKind, memory_bytes: u64) -> Self {
        Self {
            name: name.into(),
            driver: String::new(),
            kind,
            memory_bytes,
            compute_units: 1,
            features: Features::empty(),
            limits: Limits { buffer_bytes: memory_bytes },
        }
    }
}
