//! What `--bind` puts into a buffer: zeros, a list of values, or a file.
//!
//! `ur run` loads and checks all contents before it opens a device. Contents that the binding's type
//! would misread are refused, unless the user asks for `bytes:FILE`.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use unified_runtime::wgsl::Type;

use super::npy::{self, Array};
use super::values::Values;
use super::{format, layout, split_once};
use crate::number;

/// The part of `--bind` after the slot.
#[derive(Clone)]
pub(super) enum Contents {
    Zeros(usize),
    Values(Values),
    File(PathBuf),
    /// A file that is taken as it is, whatever its name, format or size.
    Bytes(PathBuf),
}

/// Contents that have been read.
pub(super) struct Loaded {
    /// The data until it is uploaded. Zeros have none, as the device makes them.
    pub(super) bytes: Option<Vec<u8>>,
    /// Size in bytes.
    pub(super) size: usize,
    /// The dtype and shape, if the data came from a `.npy`.
    pub(super) array: Option<Array>,
}

impl Contents {
    pub(super) fn parse(text: &OsStr) -> Result<Self> {
        let is_type = |word: &str| {
            word.strip_prefix(['u', 'i', 'f']).is_some_and(|bits| bits.parse::<u8>().is_ok())
        };
        let Some((prefix, rest)) = split_once(text, b':') else {
            return Ok(Self::File(text.into()));
        };
        match prefix.to_string_lossy().trim() {
            "zeros" => number::count(&rest.to_string_lossy()).map(Self::Zeros),
            "bytes" => Ok(Self::Bytes(rest.into())),
            word if is_type(word) => Values::parse(&text.to_string_lossy()).map(Self::Values),
            _ => Ok(Self::File(text.into())),
        }
    }

    pub(super) fn load(&self) -> Result<Loaded> {
        let cannot_read = |path: &Path| format!("cannot read {}", path.display());
        let (bytes, array) = match self {
            Self::Zeros(size) => return Ok(Loaded { bytes: None, size: *size, array: None }),
            Self::Values(values) => (values.bytes(), None),
            Self::File(path) => read(path).with_context(|| cannot_read(path))?,
            Self::Bytes(path) => (fs::read(path).with_context(|| cannot_read(path))?, None),
        };
        Ok(Loaded { size: bytes.len(), bytes: Some(bytes), array })
    }

    /// Refuses contents that a variable of type `ty` would misread, or would see only a part of.
    pub(super) fn check(&self, loaded: &Loaded, ty: &Type) -> Result<()> {
        let size = loaded.size as u64;
        match self {
            Self::Zeros(_) => layout::check_whole_elements(ty, size),
            Self::Values(values) => values.check(ty),
            Self::File(path) => (loaded.array.iter().try_for_each(|array| array.check(ty)))
                .and_then(|()| layout::check_size(ty, size))
                .with_context(|| path.display().to_string()),
            Self::Bytes(_) => Ok(()),
        }
    }
}

/// Reads a `.npy`, which is known by its first bytes, or else raw data.
fn read(path: &Path) -> Result<(Vec<u8>, Option<Array>)> {
    let bytes = fs::read(path)?;
    if npy::is_npy(&bytes) {
        return npy::parse(bytes).map(|(array, bytes)| (bytes, Some(array)));
    }
    let unsupported =
        format::unsupported_name(path).or_else(|| format::unsupported_content(&bytes));
    let cause = match (format::has_extension(path, "npy"), unsupported) {
        (false, None) => return Ok((bytes, None)),
        (false, Some(format)) => format!("it is {format}"),
        (true, None) => "it is not a .npy file".to_owned(),
        (true, Some(format)) => format!("it is not a .npy file, but {format}"),
    };
    bail!(
        "{cause}. Save the array with numpy.save, or give bytes:{} to bind the file's own bytes",
        path.display()
    )
}
