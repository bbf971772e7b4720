//! What `--bind` puts into a buffer or a texture: zeros, a list of values, or a file. It gives samplers too.
//!
//! `ur run` loads and checks all contents before it opens a device. Contents that the binding's type
//! would misread are refused, unless the user asks for `bytes:FILE`.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use unified_runtime::wgsl::{Sampler, TextureType, Type};

use super::npy::{self, Array};
use super::texture::{self, Texels};
use super::values::Values;
use super::{format, layout, split_once};
use crate::number;

const NEEDS_TEXTURE: &str = "a texture takes a PNG file, or texture:FORMAT:WxH[xD]:DATA";

/// The part of `--bind` after the slot.
#[derive(Clone)]
pub(super) enum Contents {
    Zeros(usize),
    Values(Values),
    File(PathBuf),
    /// A file that is taken as it is, whatever its name, format or size.
    Bytes(PathBuf),
    /// A texture with these contents. Zeros have the size of its texels.
    Texture(Texels, Box<Self>),
    Sampler(Sampler),
}

/// Contents that have been read.
pub(super) struct Loaded {
    /// The data until it is uploaded. Zeros have none, as the device makes them.
    pub(super) bytes: Option<Vec<u8>>,
    /// Size in bytes.
    pub(super) size: usize,
    /// The dtype and shape, if the data came from a `.npy`.
    pub(super) array: Option<Array>,
    /// The format and size, if it is a texture.
    pub(super) texels: Option<Texels>,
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
            "texture" => Self::parse_texture(rest),
            "sampler" => texture::parse_sampler(&rest.to_string_lossy()).map(Self::Sampler),
            word if is_type(word) => Values::parse(&text.to_string_lossy()).map(Self::Values),
            _ => Ok(Self::File(text.into())),
        }
    }

    /// Parses `FORMAT:WxH[xD]:DATA`.
    fn parse_texture(text: &OsStr) -> Result<Self> {
        let parts = split_once(text, b':')
            .and_then(|(format, rest)| Some((format, split_once(rest, b':')?)));
        let (format, (size, data)) =
            parts.context("a texture is written texture:FORMAT:WxH[xD]:DATA")?;
        let texels = Texels::parse(&format.to_string_lossy(), &size.to_string_lossy())?;
        let data = if data == "zeros" { Self::Zeros(texels.bytes()?) } else { Self::parse(data)? };
        Ok(Self::Texture(texels, Box::new(data)))
    }

    /// Reads the contents of a texture, and checks that they are as many bytes as its texels.
    pub(super) fn load_texture(&self, ty: TextureType) -> Result<Loaded> {
        let (given, data) = match self {
            Self::Texture(texels, data) => (Some(*texels), &**data),
            other => (None, other),
        };
        let (texels, mut loaded) = match (given, data) {
            (_, Self::File(path)) => read_texels(path, ty, given)
                .with_context(|| format!("cannot read {}", path.display()))?,
            (Some(texels), _) => (texels, data.load()?),
            (None, _) => bail!("{NEEDS_TEXTURE}"),
        };
        let (format, [width, height, depth], size) = (texels.format, texels.size, texels.bytes()?);
        // A list has whole words, so its last may reach past the texels.
        let listed = if let Self::Values(_) = data { size.next_multiple_of(4) } else { size };
        if loaded.size != listed {
            bail!(
                "{width}x{height}x{depth} texels of {format} have {size} bytes, but {} are given",
                loaded.size
            );
        }
        match data {
            Self::Values(values) => values.check_texels(format)?,
            _ => loaded.array.iter().try_for_each(|array| array.check_texels(format))?,
        }
        (loaded.size, loaded.texels) = (size, Some(texels));
        Ok(loaded)
    }

    pub(super) fn load(&self) -> Result<Loaded> {
        let cannot_read = |path: &Path| format!("cannot read {}", path.display());
        let (bytes, array) = match self {
            Self::Zeros(size) => {
                return Ok(Loaded { bytes: None, size: *size, array: None, texels: None });
            }
            Self::Values(values) => (values.bytes(), None),
            Self::Texture(..) | Self::Sampler(_) => {
                bail!("it takes data, and no texture or sampler")
            }
            Self::File(path) => fs::read(path)
                .map_err(Into::into)
                .and_then(|bytes| parse(path, bytes))
                .with_context(|| cannot_read(path))?,
            Self::Bytes(path) => (fs::read(path).with_context(|| cannot_read(path))?, None),
        };
        Ok(Loaded { size: bytes.len(), bytes: Some(bytes), array, texels: None })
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
            Self::Bytes(_) | Self::Texture(..) | Self::Sampler(_) => Ok(()),
        }
    }
}

/// Reads a PNG, which is known by its first bytes, or else the data of the `given` texels.
fn read_texels(path: &Path, ty: TextureType, given: Option<Texels>) -> Result<(Texels, Loaded)> {
    let file = fs::read(path)?;
    let (texels, (bytes, array)) = if texture::is_png(&file) {
        let (own, bytes) = Texels::read_png(&file, ty, given.map(|given| given.format))?;
        if given.is_some_and(|given| given.size != own.size) {
            bail!("the picture has {}x{} pixels", own.size[0], own.size[1]);
        }
        (own, (bytes, None))
    } else {
        (given.context(NEEDS_TEXTURE)?, parse(path, file)?)
    };
    Ok((texels, Loaded { size: bytes.len(), bytes: Some(bytes), array, texels: None }))
}

/// Parses a `.npy`, which is known by its first bytes, or else takes the file as raw data.
fn parse(path: &Path, bytes: Vec<u8>) -> Result<(Vec<u8>, Option<Array>)> {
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
