//! The backends that a selector can name. Each is loaded when it is first selected, and only once.

use std::sync::OnceLock;

use ur_core::adapter::Adapter;
use ur_core::{Device, DeviceKind, Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    Cuda,
    LevelZero,
    OpenCl,
    Vulkan,
    Host,
}

impl Backend {
    pub(crate) const ALL: [Self; 5] =
        [Self::Cuda, Self::LevelZero, Self::OpenCl, Self::Vulkan, Self::Host];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::LevelZero => "level_zero",
            Self::OpenCl => "opencl",
            Self::Vulkan => "vulkan",
            Self::Host => "host",
        }
    }

    /// The backend with this name, or another spelling of it, in lower case.
    pub(crate) fn named(word: &str) -> Option<Self> {
        match word {
            "level-zero" | "levelzero" => Some(Self::LevelZero),
            "native_cpu" => Some(Self::Host),
            _ => Self::ALL.into_iter().find(|backend| backend.name() == word),
        }
    }

    /// All of its devices, or why it has none.
    pub(crate) fn devices(self) -> Result<&'static [Device]> {
        static LOADED: [OnceLock<Result<Vec<Device>>>; Backend::ALL.len()] =
            [const { OnceLock::new() }; _];
        let loaded = LOADED[self as usize].get_or_init(|| Device::from_adapter(&*self.adapter()?));
        loaded.as_deref().map_err(Error::clone)
    }

    fn adapter(self) -> Result<Box<dyn Adapter>> {
        match self {
            #[cfg(feature = "cuda")]
            Self::Cuda => Ok(Box::new(ur_cuda::Cuda::new())),
            #[cfg(feature = "level-zero")]
            Self::LevelZero => Ok(Box::new(ur_levelzero::LevelZero::new())),
            #[cfg(feature = "opencl")]
            Self::OpenCl => Ok(Box::new(ur_opencl::OpenCl::new())),
            #[cfg(feature = "vulkan")]
            Self::Vulkan => Ok(Box::new(ur_vulkan::Vulkan::new())),
            Self::Host => Ok(Box::new(ur_host::Host::new())),
            #[allow(unreachable_patterns, reason = "that depends on the features")]
            _ => {
                let message = format!("this program was built without the {} adapter", self.name());
                Err(Error::new(ErrorKind::DeviceNotFound, message))
            }
        }
    }

    /// How good a default one of its devices makes; lower is better.
    pub(crate) fn rank(self, device: &Device) -> u8 {
        let info = device.info();
        let discrete = !info.features.contains(ur_core::Features::UNIFIED_MEMORY);
        match (self, info.kind) {
            (Self::Cuda | Self::LevelZero, DeviceKind::Gpu) if discrete => 0,
            (_, DeviceKind::Gpu) if discrete => 1,
            (_, DeviceKind::Gpu) => 2,
            (Self::Host, _) => 3,
            _ => 4,
        }
    }
}
