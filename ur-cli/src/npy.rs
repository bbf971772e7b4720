//! NumPy's `.npy` files, as the bytes of a binding. npyz reads their headers.

use std::collections::HashSet;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, bail};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use unified_runtime::wgsl::{Parts, Scalar, Type};

/// The form of an array, which is little-endian and in C order once it has been read.
#[derive(Clone)]
pub(crate) struct Array {
    dtype: DType,
    shape: Vec<u64>,
}

pub(crate) fn is_named(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("npy"))
}

fn code(scalar: Scalar) -> Option<&'static str> {
    Some(match scalar {
        Scalar::U32 => "<u4",
        Scalar::I32 => "<i4",
        Scalar::U64 => "<u8",
        Scalar::I64 => "<i8",
        Scalar::F16 => "<f2",
        Scalar::F32 => "<f4",
        Scalar::F64 => "<f8",
        _ => return None,
    })
}

/// The types of a record's fields, or a plain dtype itself. Padding is left out.
fn plain_types(dtype: &DType) -> Vec<&npyz::TypeStr> {
    match dtype {
        DType::Plain(plain) => vec![plain],
        DType::Array(_, element) => plain_types(element),
        DType::Record(fields) => fields
            .iter()
            .filter(|it| !it.name.is_empty())
            .flat_map(|it| plain_types(&it.dtype))
            .collect(),
    }
}

/// npyz's parser takes twice as long for each further level of brackets.
fn check_nesting(file: &[u8]) -> Result<()> {
    const DEEPEST: usize = 12;
    let (start, length) = match *file {
        [_, _, _, _, _, _, 1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [_, _, _, _, _, _, _, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return Ok(()),
    };
    let (mut depth, mut quote, mut is_escaped) = (0_usize, None, false);
    for &byte in file[start..].iter().take(length as usize) {
        match (quote, byte) {
            _ if is_escaped => is_escaped = false,
            (Some(_), b'\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| byte != open),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEEPEST {
            bail!("its header has over {DEEPEST} levels of brackets");
        }
    }
    Ok(())
}

pub(crate) fn parse(file: Vec<u8>) -> Result<(Array, Vec<u8>)> {
    if file.starts_with(b"\x93NUMPY") {
        check_nesting(&file)?;
    }
    let mut reader = Cursor::new(file);
    let header = NpyHeader::from_reader(&mut reader).context("it is not a .npy file")?;
    let (mut dtype, shape, start) =
        (header.dtype(), header.shape().to_vec(), reader.position() as usize);
    let mut bytes = reader.into_inner();
    bytes.drain(..start);
    let size =
        dtype.num_bytes().with_context(|| format!("its dtype {} holds objects", dtype.descr()))?;
    let needed = shape.iter().try_fold(size as u64, |all, &count| all.checked_mul(count));
    if needed != Some(bytes.len() as u64) {
        bail!(
            "it has {} bytes of data, which is not its shape {shape:?} of {size}-byte elements",
            bytes.len()
        );
    }
    let is_big = |it: &npyz::TypeStr| it.endianness() == Endianness::Big;
    match &mut dtype {
        DType::Plain(plain)
            if is_big(plain)
                && matches!(
                    plain.type_char(),
                    TypeChar::Int | TypeChar::Uint | TypeChar::Float
                ) =>
        {
            bytes.chunks_mut(size).for_each(<[u8]>::reverse);
            *plain = plain.to_string().replace('>', "<").parse()?;
        }
        _ => {}
    }
    if plain_types(&dtype).into_iter().any(is_big) {
        bail!("its dtype {} is big-endian", dtype.descr());
    }
    if header.order() == Order::Fortran && !bytes.is_empty() {
        // The last index is the slowest there, and the quickest here.
        let place = |at| {
            shape
                .iter()
                .rev()
                .fold((at, 0), |(rest, place), &count| (rest / count, place * count + rest % count))
                .1
        };
        bytes = (0..(bytes.len() / size) as u64)
            .flat_map(|at| &bytes[place(at) as usize * size..][..size])
            .copied()
            .collect();
    }
    Ok((Array { dtype, shape }, bytes))
}

/// Each scalar type that is in `ty`, once.
fn scalars(ty: &Type) -> Vec<Scalar> {
    let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![ty]);
    while let Some(ty) = pending.pop() {
        match &ty.parts {
            _ if !seen.insert(&ty.name) => {}
            Parts::Scalar(scalar) if !found.contains(scalar) => found.push(*scalar),
            Parts::Elements { ty, .. } => pending.push(ty),
            Parts::Members(members) => pending.extend(members.iter().map(|it| &*it.ty)),
            _ => {}
        }
    }
    found
}

impl Array {
    /// One dimension of the type's scalar, or of words if it has several. Of bytes if those do not fit.
    pub(crate) fn flat(ty: Option<&Type>, bytes: usize) -> Result<Self> {
        let scalar = match ty.map(scalars).as_deref() {
            Some(&[only]) => only,
            _ => Scalar::U32,
        };
        let mut plain: npyz::TypeStr = code(scalar).unwrap_or("<u4").parse()?;
        if !(bytes as u64).is_multiple_of(plain.size_field()) {
            plain = "|u1".parse()?;
        }
        Ok(Self { shape: vec![bytes as u64 / plain.size_field()], dtype: DType::Plain(plain) })
    }

    /// Refuses what a binding of this type would misread.
    pub(crate) fn check(&self, ty: &Type) -> Result<()> {
        let codes = Vec::from_iter(scalars(ty).into_iter().filter_map(code));
        if let Some(plain) =
            plain_types(&self.dtype).into_iter().find(|it| !codes.contains(&&*it.to_string()))
        {
            bail!(
                "its {} cannot hold the dtype {plain}: convert the array to {}",
                ty.name,
                codes.join(" or ")
            );
        }
        let Parts::Elements { ty: element, stride, .. } = &ty.parts else { return Ok(()) };
        let size = self.dtype.num_bytes().unwrap_or(0) as u64;
        let is_padded_vector =
            element.size < *stride && self.shape.len() > 1 && self.shape.last() == Some(&3);
        if is_padded_vector {
            bail!(
                "each {} takes {stride} bytes there: pad the array's last dimension from 3 to 4",
                element.name
            );
        } else if matches!(self.dtype, DType::Record(_)) && size != *stride {
            bail!(
                "each {} takes {stride} bytes there, but a record of the array has {size}",
                element.name
            );
        }
        Ok(())
    }

    /// What comes before the data. npyz writes one only together with typed elements.
    pub(crate) fn header(&self) -> Vec<u8> {
        let shape = String::from_iter(self.shape.iter().map(|count| format!("{count},")));
        let text = format!(
            "{{'descr': {}, 'fortran_order': False, 'shape': ({shape}), }}",
            self.dtype.descr()
        );
        // Version 1 is the one that every reader knows, but has a short length and no UTF-8.
        let (version, width) = if text.is_ascii() && text.len() < 60_000 { (1, 2) } else { (3, 4) };
        let length = (8 + width + text.len() + 1).next_multiple_of(64) - 8 - width;
        let padding = " ".repeat(length - 1 - text.len()) + "\n";
        [
            b"\x93NUMPY",
            &[version, 0][..],
            &length.to_le_bytes()[..width],
            text.as_bytes(),
            padding.as_bytes(),
        ]
        .concat()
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
        [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), &Vec::from_iter(0..data as u8)]
            .concat()
    }

    fn headers() -> impl Strategy<Value = String> {
        let record = (PLAIN, PLAIN, SHAPE)
            .prop_map(|(a, b, shape)| format!("[('a', {a}), ('b', {b}, {shape})]"));
        (prop_oneof![PLAIN, record], "True|False", SHAPE).prop_map(|(dtype, order, shape)| {
            format!("{{'descr': {dtype}, 'fortran_order': {order}, 'shape': {shape}, }}\n")
        })
    }

    /// Whatever is accepted must be saved as a file that reads back the same.
    fn check(file: Vec<u8>) {
        if let Ok((array, bytes)) = parse(file) {
            let (saved, saved_bytes) = parse([array.header(), bytes.clone()].concat()).unwrap();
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
