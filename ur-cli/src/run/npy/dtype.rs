//! NumPy's description of an array's elements: a scalar type, or a record of named fields.
//!
//! A `.npy` header holds one as a Python literal, which is read and written here, as npyz refuses
//! titles and Latin-1 names. Every dtype that has been read has a size that is not zero and fits in
//! 64 bits.

use std::fmt;

use anyhow::{Context, Result, bail};
use npyz::{Endianness, TypeStr};
use py_literal::Value;
use unified_runtime::wgsl::{Parts, Scalar, TexelFormat, Type};

use crate::run::texture;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Dtype {
    Plain(Plain),
    /// The fields follow one another with no gap: padding is a field of the kind `V`.
    Record(Vec<Field>),
}

/// A type such as `<f4`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Plain {
    /// NumPy's letter, such as `f` for floats.
    kind: char,
    size: u64,
    is_big_endian: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) title: Option<Value>,
    pub(super) offset: u64,
    pub(super) dtype: Dtype,
    /// The dimensions of a field that is an array.
    pub(super) shape: Vec<u64>,
    /// Size in bytes of the whole field.
    pub(super) size: u64,
}

pub(super) fn parse_shape(shape: &Value) -> Result<Vec<u64>> {
    let counts = shape.as_tuple().or(shape.as_list());
    let count = |count: &Value| u64::try_from(count.as_integer()?).ok();
    counts
        .and_then(|counts| counts.iter().map(count).collect())
        .with_context(|| format!("{shape} is not a shape"))
}

pub(super) fn shape_literal(shape: &[u64]) -> Value {
    Value::Tuple(shape.iter().map(|&count| Value::Integer(count.into())).collect())
}

impl Plain {
    pub(super) const BYTE: Self = Self { kind: 'u', size: 1, is_big_endian: false };

    pub(super) fn of(scalar: Scalar) -> Self {
        let kind = match scalar {
            Scalar::I32 | Scalar::I64 => 'i',
            Scalar::F16 | Scalar::F32 | Scalar::F64 => 'f',
            _ => 'u',
        };
        Self { kind, size: scalar.size(), is_big_endian: false }
    }

    /// The type of a format's channels. Channels of unequal widths count as one `u32`.
    pub(super) fn of_channels(format: TexelFormat) -> Self {
        let name = format.to_string();
        let kind = match texture::channel_bytes(format) {
            Some(_) if name.ends_with("float") => 'f',
            Some(_) if name.ends_with("sint") || name.ends_with("snorm") => 'i',
            _ => 'u',
        };
        Self {
            kind,
            size: texture::channel_bytes(format).unwrap_or(4) as u64,
            is_big_endian: false,
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let parsed: TypeStr =
            text.parse().with_context(|| format!("its dtype {text} is unknown"))?;
        let is_big_endian = parsed.endianness() == Endianness::Big;
        match (parsed.type_char().to_string().parse(), parsed.size_field()) {
            (Ok(kind @ ('u' | 'i' | 'f' | 'b' | 'c' | 'S' | 'V')), size @ 1..) => {
                Ok(Self { kind, size, is_big_endian })
            }
            _ => bail!("its dtype {text} holds objects, text or dates, which no kernel can take"),
        }
    }

    pub(super) fn is_padding(self) -> bool {
        self.kind == 'V'
    }
}

impl Field {
    fn parse(literal: &Value, offset: u64) -> Result<Self> {
        let (name, dtype, shape) = match literal.as_tuple().or(literal.as_list()).map(Vec::as_slice)
        {
            Some([name, dtype]) => (name, Dtype::parse(dtype)?, Vec::new()),
            Some([name, dtype, shape]) => (name, Dtype::parse(dtype)?, parse_shape(shape)?),
            _ => bail!("{literal} is not a field"),
        };
        let (title, name) = match name.as_tuple().map(Vec::as_slice) {
            Some([title, name]) => (Some(title.clone()), name),
            _ => (None, name),
        };
        let name = name.as_string().with_context(|| format!("{name} is not a field's name"))?;
        let size = dtype.size_of_array(&shape).filter(|&size| offset.checked_add(size).is_some());
        let size = size.with_context(|| format!("its field {name:?} is too large"))?;
        Ok(Self { name: name.clone(), title, offset, dtype, shape, size })
    }

    fn literal(&self) -> Value {
        let name = Value::String(self.name.clone());
        let name = match &self.title {
            Some(title) => Value::Tuple(vec![title.clone(), name]),
            None => name,
        };
        let shape = (!self.shape.is_empty()).then(|| shape_literal(&self.shape));
        Value::Tuple([name, self.dtype.literal()].into_iter().chain(shape).collect())
    }

    fn padding(offset: u64, size: u64) -> Option<Self> {
        let dtype = Dtype::Plain(Plain { kind: 'V', size, is_big_endian: false });
        let (name, shape) = (String::new(), Vec::new());
        (size > 0).then_some(Self { name, title: None, offset, dtype, shape, size })
    }
}

impl Dtype {
    /// Parses the `descr` of a header.
    pub(super) fn parse(literal: &Value) -> Result<Self> {
        let literals = match literal {
            Value::String(text) => return Plain::parse(text).map(Self::Plain),
            Value::List(literals) => literals,
            _ => bail!("{literal} is not a dtype"),
        };
        let (mut fields, mut offset) = (Vec::new(), 0);
        for literal in literals {
            let field = Field::parse(literal, offset)?;
            offset += field.size;
            fields.push(field);
        }
        if offset == 0 {
            bail!("its records {literal} are empty");
        }
        Ok(Self::Record(fields))
    }

    /// The dtype and shape that lay `size` bytes out as `ty` does, with a record for each struct. The
    /// bytes beyond a vector or a struct become padding.
    pub(super) fn of(ty: &Type, size: u64) -> (Self, Vec<u64>) {
        match &ty.parts {
            Parts::Elements { ty: element, stride, .. } => {
                let (dtype, shape) = Self::of(element, *stride);
                (dtype, [vec![size / stride], shape].concat())
            }
            Parts::Members(members) => {
                let (mut fields, mut end) = (Vec::new(), 0);
                for member in members {
                    let (name, offset) = (member.name.clone(), member.offset);
                    let size = match member.ty.runtime_array() {
                        Some(array) => (size - offset) / array.stride * array.stride,
                        None => member.ty.size,
                    };
                    let (dtype, shape) = Self::of(&member.ty, size);
                    fields.extend(Field::padding(end, offset - end));
                    fields.push(Field { name, title: None, offset, dtype, shape, size });
                    end = offset + size;
                }
                fields.extend(Field::padding(end, size - end));
                (Self::Record(fields), Vec::new())
            }
            _ => (Self::Plain(ty.scalar.map_or(Plain::BYTE, Plain::of)), Vec::new()),
        }
    }

    pub(super) fn literal(&self) -> Value {
        match self {
            Self::Plain(plain) => Value::String(plain.to_string()),
            Self::Record(fields) => Value::List(fields.iter().map(Field::literal).collect()),
        }
    }

    /// Size in bytes of one element.
    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Plain(plain) => plain.size,
            Self::Record(fields) => fields.last().map_or(0, |last| last.offset + last.size),
        }
    }

    /// Size in bytes of an array of this shape, unless that overflows.
    pub(super) fn size_of_array(&self, shape: &[u64]) -> Option<u64> {
        shape.iter().try_fold(self.size(), |size, &count| size.checked_mul(count))
    }

    /// Swaps the bytes of each big-endian number in `elements`, and marks the dtype as little-endian.
    pub(super) fn make_little_endian(&mut self, elements: &mut [u8]) {
        fn swap(dtype: &Dtype, elements: &mut [u8]) {
            match dtype {
                Dtype::Plain(Plain { kind: 'u' | 'i' | 'f', size, is_big_endian: true }) => {
                    elements.chunks_mut(*size as usize).for_each(<[u8]>::reverse);
                }
                Dtype::Plain(_) => {}
                Dtype::Record(fields) => {
                    for record in elements.chunks_mut(dtype.size() as usize) {
                        for Field { dtype, offset, size, .. } in fields {
                            swap(dtype, &mut record[*offset as usize..][..*size as usize]);
                        }
                    }
                }
            }
        }
        fn mark(dtype: &mut Dtype) {
            match dtype {
                Dtype::Plain(plain) => plain.is_big_endian &= !"uif".contains(plain.kind),
                Dtype::Record(fields) => fields.iter_mut().for_each(|field| mark(&mut field.dtype)),
            }
        }
        swap(self, elements);
        mark(self);
    }

    /// The type of the value that covers byte `offset` of an array, and how far into it that byte is.
    pub(super) fn plain_at(&self, offset: u64) -> (Plain, u64) {
        let offset = offset % self.size();
        match self {
            Self::Plain(plain) => (*plain, offset),
            Self::Record(fields) => {
                let field = &fields[fields.partition_point(|next| next.offset <= offset) - 1];
                field.dtype.plain_at(offset - field.offset)
            }
        }
    }
}

impl fmt::Display for Plain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = match self.is_big_endian {
            true => '>',
            false if self.size == 1 || "SV".contains(self.kind) => '|',
            false => '<',
        };
        write!(f, "{order}{}{}", self.kind, self.size)
    }
}
