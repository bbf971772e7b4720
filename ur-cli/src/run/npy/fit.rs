//! Whether a NumPy array is laid out as a WGSL type expects.
//!
//! `ur run` binds an array's bytes as they are. So each scalar that the kernel can read must be a
//! value of the same type in the array, and the array's rows and field names must not contradict that.

use anyhow::{Context, Result, bail};
use unified_runtime::wgsl::{Member, Parts, Type};

use super::dtype::{Dtype, Field, Plain, shape_literal};
use crate::run::layout;

/// Refuses an array that a variable of type `ty` would misread.
pub(super) fn check(dtype: &Dtype, shape: &[u64], ty: &Type) -> Result<()> {
    let fields = match dtype {
        Dtype::Record(fields) => fields,
        Dtype::Plain(plain) => {
            return match ty.scalar.map(Plain::of) {
                Some(wanted) if wanted == *plain => check_shape(dtype.size(), shape, ty),
                Some(wanted) => bail!(
                    "its {} cannot hold the dtype {plain}: convert the array to {wanted}",
                    ty.name
                ),
                None => bail!(
                    "its {} has scalars of several types, and cannot hold the dtype {plain}: {}",
                    ty.name,
                    advice(ty)
                ),
            };
        }
    };
    let record = record_type(dtype.size(), shape, ty)?;
    check_fields(fields, record)
        .and_then(|()| check_scalars(dtype, record))
        .or_else(|error| bail!("{error:#}: {}", advice(ty)))
}

/// Names the dtype that suits `ty`.
fn advice(ty: &Type) -> String {
    let is_struct = |element: &&Type| matches!(element.parts, Parts::Members(_));
    let record = layout::elements(ty).map(|(element, _)| element).filter(is_struct).last();
    let record = record.unwrap_or(ty);
    match super::describable(record) {
        true => format!("use the dtype {}", Dtype::of(record, record.size).0.literal()),
        false => "`ur check` lists the offsets".to_owned(),
    }
}

/// The type that one record of `size` bytes stands for: an element of `ty`, or all of it.
fn record_type<'a>(size: u64, shape: &[u64], ty: &'a Type) -> Result<&'a Type> {
    let is_alone = shape.iter().all(|&count| count == 1);
    let mut elements = layout::elements(ty);
    match elements.find(|(_, stride)| *stride == size).or_else(|| layout::elements(ty).next()) {
        Some((element, stride)) if stride == size => Ok(element),
        // A record with one array in it may stand for a struct with one, or for a whole vector.
        _ if is_alone && (matches!(ty.parts, Parts::Members(_)) || size == ty.size) => Ok(ty),
        Some((element, stride)) => bail!(
            "each {} takes {stride} bytes there, but a record of the array has {size}: {}",
            element.name,
            advice(ty)
        ),
        None => bail!("its {} is one record, but the array has the shape {shape:?}", ty.name),
    }
}

/// Checks the rows of an array of `size`-byte scalars. A flat array says nothing of its layout.
fn check_shape(size: u64, shape: &[u64], ty: &Type) -> Result<()> {
    // The sizes of a row, of a plane of rows, and so on.
    let blocks = shape.iter().rev().filter(|&&count| count != 1).scan(size, |size, &count| {
        *size = size.saturating_mul(count);
        Some(*size)
    });
    let blocks: Vec<u64> = blocks.collect();
    let [row, _, ..] = blocks[..] else { return Ok(()) };
    let shape = shape_literal(shape);
    if ty.has_padding && !row.is_multiple_of(ty.alignment) {
        bail!(
            "the rows of the shape {shape} leave no room for the padding in its {}: \
            pad the last dimension from {} to {}",
            ty.name,
            row / size,
            row.next_multiple_of(ty.alignment) / size
        );
    }
    for (element, stride) in layout::elements(ty) {
        let is_dense = !element.has_padding && element.size == stride;
        if !(blocks.contains(&stride) || is_dense && row.is_multiple_of(stride)) {
            bail!(
                "each {} takes {} values there, which the shape {shape} does not end in: \
                reshape the array, or flatten it if its order is right",
                element.name,
                stride / size
            );
        }
    }
    Ok(())
}

/// Checks that each scalar of `ty` is one whole value of the same type in a record.
fn check_scalars(dtype: &Dtype, ty: &Type) -> Result<()> {
    let mut offset = 0;
    while offset < dtype.size() {
        let Some(scalar) = layout::scalar_at(ty, offset) else {
            // No scalar is aligned to less.
            offset += 2;
            continue;
        };
        match dtype.plain_at(offset) {
            (plain, 0) if plain == Plain::of(scalar) => offset += scalar.size(),
            (plain, into) => {
                let found = match into {
                    _ if plain.is_padding() => "padding".to_owned(),
                    0 => plain.to_string(),
                    _ => format!("the middle of a {plain}"),
                };
                bail!("{} has {scalar} at byte {offset}, where a record has {found}", ty.name);
            }
        }
    }
    Ok(())
}

fn has_name(field: &Field, name: &str) -> bool {
    let title = field.title.as_ref().and_then(|title| title.as_string());
    [Some(&field.name), title].into_iter().flatten().any(|own| own.eq_ignore_ascii_case(name))
}

/// Checks that a field that is named like a part of `ty` lies where that part does. Fields with other
/// names are matched by their offsets alone.
fn check_fields(fields: &[Field], ty: &Type) -> Result<()> {
    let members = match &ty.parts {
        Parts::Members(members) => members,
        Parts::Elements { ty: component, stride, .. } if ty.name.starts_with("vec") => {
            return check_components(fields, component, *stride);
        }
        _ => return Ok(()),
    };
    for field in fields {
        let named = (members.iter().find(|member| member.name == field.name))
            .or_else(|| members.iter().find(|member| has_name(field, &member.name)));
        match named {
            Some(Member { name, offset, .. }) if *offset != field.offset => bail!(
                "{}.{name} is at byte {offset}, but the field {:?} is at byte {}",
                ty.name,
                field.name,
                field.offset
            ),
            Some(member) if field.size < member.ty.size => bail!(
                "{}.{} takes {} bytes, but the field {:?} has {}",
                ty.name,
                member.name,
                member.ty.size,
                field.name,
                field.size
            ),
            _ => {}
        }
        if let Some(member) = members.iter().find(|member| member.offset == field.offset) {
            check_inside(field, &member.ty).with_context(|| format!("in {:?}", field.name))?;
        }
    }
    Ok(())
}

/// Checks the shape or the fields of a field that starts where a member of type `ty` does.
fn check_inside(field: &Field, ty: &Type) -> Result<()> {
    match &field.dtype {
        Dtype::Plain(_) => check_shape(field.dtype.size(), &field.shape, ty),
        Dtype::Record(fields) => {
            let element = layout::elements(ty).find(|(_, stride)| *stride == field.dtype.size());
            check_fields(fields, element.map_or(ty, |(element, _)| element))
        }
    }
}

/// Checks the order of fields that are named like a vector's components.
fn check_components(fields: &[Field], component: &Type, stride: u64) -> Result<()> {
    for names in [["x", "y", "z", "w"], ["r", "g", "b", "a"]] {
        let index = |field: &Field| names.iter().position(|name| has_name(field, name));
        // Fields such as `a` and `b` alone need not be colours.
        if ![0, 1].iter().all(|&wanted| fields.iter().any(|field| index(field) == Some(wanted))) {
            continue;
        }
        for field in fields {
            if let Some(index) = index(field).filter(|&index| index as u64 * stride != field.offset)
            {
                bail!(
                    "a vector of {} has {} at byte {}, but that field is at byte {}",
                    component.name,
                    names[index],
                    index as u64 * stride,
                    field.offset
                );
            }
        }
    }
    Ok(())
}
