//! What `ur run` puts into a buffer.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::npy::{self, Array};
use crate::source::number;

#[derive(Clone)]
pub(crate) enum Contents {
    Zeros(usize),
    Values(Vec<u8>),
    File(PathBuf),
}

/// Contents that have been read.
pub(crate) struct Loaded {
    /// None for zeros, which need not be made here.
    pub(crate) bytes: Option<Vec<u8>>,
    pub(crate) size: usize,
    pub(crate) array: Option<Array>,
}

/// A list such as `u32:1,2,f32:0.5`.
pub(crate) fn values(list: &str) -> Result<Vec<u8>> {
    let (mut ty, mut bytes) = ("", Vec::new());
    for item in list.split(',') {
        let text;
        (ty, text) = item.split_once(':').map_or((ty, item), |(ty, text)| (ty.trim(), text));
        let value = number(text.trim());
        let whole = value.filter(|it| it.fract() == 0.0).map(|it| it as i64);
        let word = match ty {
            "u32" => whole.and_then(|it| u32::try_from(it).ok()),
            "i32" => whole.and_then(|it| i32::try_from(it).ok()).map(i32::cast_unsigned),
            "f32" => value
                .filter(|&it| (it as f32).is_finite() == it.is_finite())
                .map(|it| (it as f32).to_bits()),
            _ => bail!("{ty:?} is none of the types u32, i32 and f32"),
        };
        bytes.extend(word.with_context(|| format!("{text:?} is no {ty}"))?.to_le_bytes());
    }
    Ok(bytes)
}

impl Contents {
    pub(crate) fn parse(text: &OsStr) -> Result<Self> {
        let is_type = |word: &str| {
            word.strip_prefix(['u', 'i', 'f']).is_some_and(|bits| bits.parse::<u8>().is_ok())
        };
        match text.to_str().and_then(|it| Some((it, it.split_once(':')?))) {
            Some((_, ("zeros", size))) => size
                .parse()
                .map(Self::Zeros)
                .with_context(|| format!("{size:?} is no number of bytes")),
            Some((list, (word, _))) if is_type(word) => values(list).map(Self::Values),
            _ => Ok(Self::File(text.into())),
        }
    }

    pub(crate) fn load(&self) -> Result<Loaded> {
        let (bytes, array) = match self {
            Self::Zeros(size) => return Ok(Loaded { bytes: None, size: *size, array: None }),
            Self::Values(bytes) => (bytes.clone(), None),
            Self::File(path) => {
                read(path).with_context(|| format!("cannot read {}", path.display()))?
            }
        };
        Ok(Loaded { size: bytes.len(), bytes: Some(bytes), array })
    }
}

fn read(path: &Path) -> Result<(Vec<u8>, Option<Array>)> {
    let bytes = fs::read(path)?;
    if !npy::is_named(path) {
        return Ok((bytes, None));
    }
    npy::parse(bytes).map(|(array, bytes)| (bytes, Some(array)))
}
