//! NumPy's `.npy` files, as the contents of a binding.
//!
//! `--bind` parses a file here, and `--save` asks for a header. Once parsed, an array is little-endian
//! and in C order, and has exactly the bytes that its dtype and shape call for.

mod dtype;
mod fit;

use anyhow::{Context, Result, bail};
use py_literal::Value;
use unified_runtime::wgsl::{Parts, TexelFormat, Type};

use self::dtype::{Dtype, Plain, parse_shape, shape_literal};
use super::texture::Texels;

const MAGIC: &[u8] = b"\x93NUMPY";
/// The most levels of brackets in a header. Its parser takes twice as long for each further level.
const MAX_NESTING: usize = 12;

/// The dtype and shape of an array.
#[derive(Clone)]
pub(super) struct Array {
    dtype: Dtype,
    shape: Vec<u64>,
}

pub(super) fn is_npy(file: &[u8]) -> bool {
    file.starts_with(MAGIC)
}

fn check_nesting(header: &[u8]) -> Result<()> {
    let (mut depth, mut quote, mut is_escaped) = (0_usize, None, false);
    for &byte in header {
        match (quote, byte) {
            _ if is_escaped => is_escaped = false,
            (Some(_), b'\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| byte != open),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING {
            bail!("its header has over {MAX_NESTING} levels of brackets");
        }
    }
    Ok(())
}

/// Returns the file's header, and the offset of its data.
fn parse_header(file: &[u8]) -> Result<(Value, usize)> {
    let (version, start, length) = match *file
        .strip_prefix(MAGIC)
        .context("it is not a .npy file")?
    {
        [1, _, a, b, ..] => (1, 10, u32::from_le_bytes([a, b, 0, 0])),
        [version @ (2 | 3), _, a, b, c, d, ..] => (version, 12, u32::from_le_bytes([a, b, c, d])),
        [version @ (0 | 4..), ..] => bail!("it is a .npy of the unknown version {version}"),
        _ => bail!("it ends inside its header"),
    };
    let header = file[start..].get(..length as usize).context("it ends inside its header")?;
    check_nesting(header)?;
    let text = match version {
        3 => str::from_utf8(header).context("its header is not UTF-8")?.into(),
        _ => encoding_rs::mem::decode_latin1(header),
    };
    let literal = text.trim().parse().context("its header is damaged")?;
    Ok((literal, start + header.len()))
}

/// Returns the form of the file's array and its data, for which the file's memory is reused.
pub(super) fn parse(mut bytes: Vec<u8>) -> Result<(Array, Vec<u8>)> {
    let (header, start) = parse_header(&bytes)?;
    bytes.drain(..start);
    let entry = |name: &str| {
        let mut entries = header.as_dict().into_iter().flatten();
        let found = entries.find(|(key, _)| key.as_string().is_some_and(|key| key == name));
        found.map(|(_, value)| value).with_context(|| format!("its header has no {name}"))
    };
    let (mut dtype, shape) = (Dtype::parse(entry("descr")?)?, parse_shape(entry("shape")?)?);
    let is_fortran = entry("fortran_order")?.as_boolean().context("its order is not a boolean")?;
    if dtype.size_of_array(&shape) != Some(bytes.len() as u64) {
        bail!(
            "it has {} bytes of data, which is not its shape {shape:?} of {}-byte elements",
            bytes.len(),
            dtype.size()
        );
    }
    dtype.make_little_endian(&mut bytes);
    if is_fortran && !bytes.is_empty() {
        bytes = to_c_order(&bytes, dtype.size() as usize, &shape)?;
    }
    Ok((Array { dtype, shape }, bytes))
}

/// Reorders elements of `size` bytes so that the last index varies fastest, where it varied slowest.
fn to_c_order(fortran: &[u8], size: usize, shape: &[u64]) -> Result<Vec<u8>> {
    let mut reordered = Vec::new();
    reordered.try_reserve_exact(fortran.len()).context("there is no memory to reorder it")?;
    for index in 0..(fortran.len() / size) as u64 {
        let step = |(rest, source), &count: &u64| (rest / count, source * count + rest % count);
        let (_, source) = shape.iter().rev().fold((index, 0), step);
        reordered.extend_from_slice(&fortran[source as usize * size..][..size]);
    }
    Ok(reordered)
}

/// Whether a dtype for `ty` stays within the nesting that we read back, and has few enough fields. A
/// short source can double the count of fields with each struct.
fn describable(ty: &Type) -> bool {
    fn count(ty: &Type, levels: usize, fields: &mut usize) -> Option<()> {
        match &ty.parts {
            Parts::Elements { ty, .. } => count(ty, levels, fields),
            Parts::Members(members) => members.iter().try_for_each(|member| {
                *fields = fields.checked_sub(1)?;
                count(&member.ty, levels.checked_sub(1)?, fields)
            }),
            _ => Some(()),
        }
    }
    // A record opens two brackets. The header's own and a field's shape take one each.
    count(ty, (MAX_NESTING - 2) / 2, &mut 10_000).is_some()
}

impl Array {
    /// One dimension over `size` bytes of a variable of type `ty`, which are at least the type's size. It
    /// is of the type's scalar, or of records where it has several, or of bytes if neither fits.
    pub(super) fn flat(ty: &Type, size: u64) -> Self {
        let dtype = match ty.scalar {
            Some(scalar) => Dtype::Plain(Plain::of(scalar)),
            None if describable(ty) => {
                Dtype::of(ty, if ty.runtime_array().is_some() { size } else { ty.size }).0
            }
            None => Dtype::Plain(Plain::BYTE),
        };
        // NumPy keeps the size of a record in an `int`.
        let fits = size.is_multiple_of(dtype.size()) && i32::try_from(dtype.size()).is_ok();
        let dtype = if fits { dtype } else { Dtype::Plain(Plain::BYTE) };
        Self { shape: vec![size / dtype.size()], dtype }
    }

    /// Layers, if there are several, of rows of texels of channels, if there are several.
    pub(super) fn of_texels(Texels { format, size: [width, height, depth] }: Texels) -> Self {
        let dtype = Dtype::Plain(Plain::of_channels(format));
        let channels = format.size() / dtype.size() as usize;
        let several = |count: usize| Some(count).filter(|&count| count > 1);
        let shape = [several(depth), Some(height), Some(width), several(channels)];
        Self { dtype, shape: shape.into_iter().flatten().map(|count| count as u64).collect() }
    }

    /// Refuses an array whose dtype is not that of the format's channels.
    pub(super) fn check_texels(&self, format: TexelFormat) -> Result<()> {
        let wanted = Dtype::Plain(Plain::of_channels(format));
        if self.dtype != wanted {
            bail!("its dtype is {}, but {format} needs {}", self.dtype.literal(), wanted.literal());
        }
        Ok(())
    }

    /// Refuses an array that a variable of type `ty` would misread.
    pub(super) fn check(&self, ty: &Type) -> Result<()> {
        fit::check(&self.dtype, &self.shape, ty)
    }

    /// The bytes that come before the data in a file.
    pub(super) fn header(&self) -> Result<Vec<u8>> {
        let text = format!(
            "{{'descr': {}, 'fortran_order': False, 'shape': {}, }}",
            self.dtype.literal().format_ascii()?,
            shape_literal(&self.shape)
        );
        // Every reader knows version 1, but that has only two bytes for the header's length.
        let (version, width) = if text.len() < 60_000 { (1, 2) } else { (2, 4) };
        let length = (8 + width + text.len() + 1).next_multiple_of(64) - 8 - width;
        let padding = " ".repeat(length - 1 - text.len()) + "\n";
        let length = &length.to_le_bytes()[..width];
        Ok([MAGIC, &[version, 0], length, text.as_bytes(), padding.as_bytes()].concat())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PLAIN: &str =
        "'[<>|=]?[uifbcSUVOM](0|1|2|3|4|8|16|4611686018427387904|18446744073709551615)'";
    const SHAPE: &str = r"\(((0|1|2|3|-1|4294967296|18446744073709551615),){0,3}\)";

    fn file(header: &str, data: usize) -> Vec<u8> {
        let length = (header.len() as u16).to_le_bytes();
        [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), &(0..data as u8).collect::<Vec<_>>()]
            .concat()
    }

    fn headers() -> impl Strategy<Value = String> {
        let record = (PLAIN, PLAIN, SHAPE)
            .prop_map(|(a, b, shape)| format!("[('a', {a}), ('b', {b}, {shape})]"));
        (prop_oneof![PLAIN, record], "True|False", SHAPE).prop_map(|(dtype, order, shape)| {
            format!("{{'descr': {dtype}, 'fortran_order': {order}, 'shape': {shape}, }}\n")
        })
    }

    /// Checks that an accepted file is saved as one that reads back the same.
    fn check(file: Vec<u8>) {
        if let Ok((array, bytes)) = parse(file) {
            let (saved, saved_bytes) =
                parse([array.header().unwrap(), bytes.clone()].concat()).unwrap();
            assert_eq!((saved.dtype, saved.shape, saved_bytes), (array.dtype, array.shape, bytes));
        }
    }

    #[test]
    fn a_shape_whose_product_overflows_is_refused() {
        let header =
            "{'descr': '<u4', 'fortran_order': False, 'shape': (4294967296, 4294967296), }";
        let error = parse(file(header, 0)).err().unwrap().to_string();
        assert!(error.starts_with("it has 0 bytes of data, which is not its shape"), "{error}");
    }

    #[test]
    fn a_header_that_nests_too_deep_is_refused() {
        let descr = ["[']', ".repeat(30), "]".repeat(30)].concat();
        let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': (), }}");
        let error = parse(file(&header, 0)).err().unwrap().to_string();
        assert_eq!(error, "its header has over 12 levels of brackets");
    }

    proptest! {
        #[test]
        fn any_header_is_refused_or_survives_saving(header in headers()) {
            [0, 1, 2, 4, 8, 12, 16, 24, 48].into_iter().for_each(|data| check(file(&header, data)));
        }

        #[test]
        fn a_damaged_file_is_refused_or_survives_saving(at: prop::sample::Index, byte: u8, cut: bool) {
            let mut file = file("{'descr': '>u4', 'fortran_order': True, 'shape': (2, 3), }\n", 24);
            let at = at.index(file.len());
            file[at] = byte;
            file.truncate(if cut { at } else { usize::MAX });
            check(file);
        }
    }
}
