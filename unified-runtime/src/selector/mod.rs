//! Choosing devices.

mod oneapi;
mod parse;

use std::env;
use std::str::FromStr;

use ur_core::adapter::log;
use ur_core::{Device, DeviceKind, Error, ErrorKind, Result};

use crate::backends::Backend;

/// A choice of devices, as `UR_BACKEND` writes it.
///
/// | Text | Selects |
/// |---|---|
/// | empty | every device, the best first: a discrete GPU through its vendor's own API, any other GPU, `host`, CPU drivers |
/// | `host`, `opencl`, `cuda`, `level_zero`, `vulkan` | that backend's devices, loading no other driver |
/// | `opencl:1`, `opencl:gpu`, `*:cpu` | one device by index, or all of a kind |
/// | `cuda,opencl:gpu,host` | these, in this order, passing over those that are absent |
///
/// ```
/// let selector: unified_runtime::Selector = "cuda, host".parse()?;
/// println!("running on {}", selector.device()?);
/// # Ok::<(), unified_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Selector {
    /// What to call the selector in errors.
    origin: String,
    /// In order of preference. The devices that a group's terms match are ranked among themselves.
    groups: Vec<Vec<Term>>,
    excluded: Vec<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Term {
    /// None stands for all of them.
    backend: Option<Backend>,
    which: Which,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Which {
    All,
    Index(usize),
    Kind(DeviceKind),
}

/// What a [`Selector`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Selection {
    /// The selected devices, the best first.
    pub devices: Vec<Device>,
    /// The selected backends that gave none.
    pub unavailable: Vec<Unavailable>,
}

/// A backend that was asked for and has no device to offer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unavailable {
    /// Its name.
    pub backend: &'static str,
    /// Why, such as that its driver was not found.
    pub reason: String,
}

impl Term {
    const EVERYTHING: Self = Self { backend: None, which: Which::All };

    fn covers(self, backend: Backend) -> bool {
        self.backend.is_none_or(|own| own == backend)
    }

    fn matches(self, backend: Backend, device: &Device) -> bool {
        self.covers(backend)
            && match self.which {
                Which::All => true,
                Which::Index(index) => device.id().index == index,
                Which::Kind(kind) => device.info().kind == kind,
            }
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse::selector("the selector", text)
    }
}

impl Selector {
    /// The choice of `UR_BACKEND` or, where that is unset or empty, of `ONEAPI_DEVICE_SELECTOR`.
    pub fn from_env() -> Result<Self> {
        let variable = |name| env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let (ours, theirs) = (variable("UR_BACKEND"), variable(oneapi::VARIABLE));
        if ours.trim().is_empty() && !theirs.trim().is_empty() {
            oneapi::selector(&theirs)
        } else {
            parse::selector("UR_BACKEND", &ours)
        }
    }

    /// Parses the text of oneAPI's `ONEAPI_DEVICE_SELECTOR`, such as `opencl:gpu;!cuda:*`.
    pub fn from_oneapi(text: &str) -> Result<Self> {
        oneapi::selector(text)
    }

    /// Whether it selects `device`. This loads no driver.
    pub fn selects(&self, device: &Device) -> bool {
        Backend::named(device.id().backend).is_some_and(|backend| {
            let matches = |term: &Term| term.matches(backend, device);
            self.groups.iter().flatten().any(matches) && !self.excluded.iter().any(matches)
        })
    }

    /// Loads the selected backends and reports what each has. Finding nothing is no error here.
    pub fn select(&self) -> Result<Selection> {
        let mut devices = Vec::new();
        for group in &self.groups {
            for device in self.ranked(group, false)? {
                if !devices.contains(&device) {
                    devices.push(device);
                }
            }
        }
        let empty_handed = Backend::ALL.into_iter().filter(|&backend| {
            self.groups.iter().any(|group| self.loads(group, backend))
                && devices.iter().all(|device| device.id().backend != backend.name())
        });
        let unavailable = empty_handed.map(|backend| Unavailable {
            backend: backend.name(),
            reason: match backend.devices() {
                Err(error) => error.to_string(),
                Ok([]) => "its driver has no device".to_owned(),
                Ok(devices) => {
                    let describe =
                        |device: &Device| format!("{} is a {}", device.id(), device.info().kind);
                    let devices: Vec<_> = devices.iter().map(describe).collect();
                    format!("none of its devices is selected ({})", devices.join(", "))
                }
            },
        });
        let unavailable = unavailable.collect();
        Ok(Selection { devices, unavailable })
    }

    /// The selected devices, the best first. If there are none, the error says why for each backend.
    pub fn devices(&self) -> Result<Vec<Device>> {
        let Selection { devices, unavailable } = self.select()?;
        if devices.is_empty() {
            let reasons =
                unavailable.iter().map(|gap| format!("; {}: {}", gap.backend, gap.reason));
            let message =
                format!("{} matches no device{}", self.origin, reasons.collect::<String>());
            return Err(Error::new(ErrorKind::DeviceNotFound, message));
        }
        Ok(devices)
    }

    /// The first of [`devices`](Self::devices), loading no driver that could not offer a better one.
    pub fn device(&self) -> Result<Device> {
        for group in &self.groups {
            if let Some(device) = self.ranked(group, true)?.into_iter().next() {
                return Ok(device);
            }
        }
        Ok(self.devices()?.swap_remove(0))
    }

    fn loads(&self, group: &[Term], backend: Backend) -> bool {
        group.iter().any(|term| term.covers(backend))
            && !self.excluded.iter().any(|term| term.covers(backend) && term.which == Which::All)
    }

    fn ranked(&self, group: &[Term], only_best: bool) -> Result<Vec<Device>> {
        let mut found = Vec::new();
        for backend in Backend::ALL.into_iter().filter(|&backend| self.loads(group, backend)) {
            let devices = match backend.devices() {
                // A wrong setting is the user's to mend; a missing driver is passed over.
                Err(error) if error.kind() == ErrorKind::InvalidValue => return Err(error),
                devices => devices
                    .inspect_err(|error| {
                        log(format_args!("{} has no device: {error}", backend.name()))
                    })
                    .unwrap_or_default(),
            };
            let chosen = devices.iter().filter(|device| {
                let matched_by =
                    |terms: &[Term]| terms.iter().any(|term| term.matches(backend, device));
                let chosen = matched_by(group) && !matched_by(&self.excluded);
                let (verb, rank) =
                    (if chosen { "selects" } else { "passes over" }, backend.rank(device));
                log(format_args!(
                    "{} {verb} {device}, of rank {rank} (0 is the best)",
                    self.origin
                ));
                chosen
            });
            found.extend(chosen.map(|device| (backend.rank(device), device.clone())));
            if only_best && found.iter().any(|&(rank, _)| rank == 0) {
                break;
            }
        }
        found.sort_by_key(|&(rank, _)| rank);
        Ok(found.into_iter().map(|(_, device)| device).collect())
    }
}
