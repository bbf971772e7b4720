//! WGSL's types, with their layout in memory and their automatic conversions. `check` makes them,
//! and everything after it reads them. Arrays and structs are shared and know their own layout, so
//! no question about a type takes more steps than the type is deep.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::texture::Texture;
use super::{CompileResult, Span, fail};
use crate::limits::{NESTING, TYPE_BYTES};

/// The scalar types, in the order in which an abstract number prefers to become them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    Bool,
    AbstractInt,
    I32,
    U32,
    I64,
    U64,
    AbstractFloat,
    F32,
    F16,
    F64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// The result of a function that returns no value.
    Nothing,
    Scalar(Scalar),
    Vector(u32, Scalar),
    Matrix {
        columns: u32,
        rows: u32,
        scalar: Scalar,
    },
    Atomic(Scalar),
    Array(Arc<Array>),
    Struct(Arc<Struct>),
    Pointer(Arc<View>),
    /// What a variable's name stands for. Using it as a value loads from it.
    Reference(Arc<View>),
    Texture(Texture),
    Sampler {
        compares: bool,
    },
    Cooperative(Cooperative),
}

/// A square matrix that the items of a subgroup hold together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cooperative {
    pub(crate) size: u32,
    pub(crate) scalar: Scalar,
    pub(crate) role: Role,
}

/// A cooperative matrix's place in `A * B + C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    A,
    B,
    C,
}

#[derive(Debug)]
pub(crate) struct Array {
    pub(crate) element: Type,
    pub(crate) count: Count,
    pub(crate) stride: u32,
    layout: Layout,
    /// What an array of abstract numbers becomes by default. It is made once, for all its uses.
    concrete: Option<Type>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    Fixed(u32),
    Runtime,
    /// Depends on overrides that have no values yet. Two such counts are equal if they come from the
    /// same place in the source.
    Override(Span),
}

#[derive(Debug)]
pub(crate) struct Struct {
    pub(crate) name: String,
    pub(crate) members: Vec<Member>,
    indices: HashMap<String, usize>,
    layout: Layout,
}

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) offset: u32,
}

/// A member before it has its offset. `size` and `alignment` are those of its attributes.
pub(super) struct NewMember<'a> {
    pub(super) name: &'a str,
    pub(super) ty: Type,
    pub(super) size: Option<u32>,
    pub(super) alignment: Option<u32>,
}

/// What a pointer or a reference gives access to.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct View {
    pub(crate) space: Space,
    pub(crate) ty: Type,
    pub(crate) is_writable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Function,
    Private,
    Workgroup,
    Uniform,
    Storage,
    Immediate,
    /// Textures and samplers.
    Handle,
}

bitflags::bitflags! {
    /// What a type has in it, at any depth.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Contents: u16 {
        const BOOL = 1;
        const F16 = 1 << 1;
        const F64 = 1 << 2;
        const INT64 = 1 << 3;
        const ATOMIC = 1 << 4;
        const RUNTIME_ARRAY = 1 << 5;
        const OVERRIDE_ARRAY = 1 << 6;
        const COOPERATIVE = 1 << 7;
        /// A pointer, a texture or a sampler, which have no bytes.
        const OPAQUE = 1 << 8;
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Layout {
    /// Size in bytes. An array whose count is not fixed counts as one element.
    size: u32,
    alignment: u32,
    depth: usize,
    contents: Contents,
    /// The type of the first scalar.
    scalar: Option<Scalar>,
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        self.count == other.count && self.element == other.element
    }
}

impl Eq for Array {}

/// No two structs of a module have the same name.
impl PartialEq for Struct {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.name == other.name
    }
}

impl Eq for Struct {}

impl Struct {
    pub(super) fn index_of(&self, member: &str) -> Option<usize> {
        self.indices.get(member).copied()
    }
}

impl Scalar {
    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::AbstractFloat | Self::F32 | Self::F16 | Self::F64)
    }

    pub(crate) fn is_integer(self) -> bool {
        self != Self::Bool && !self.is_float()
    }

    pub(crate) fn is_abstract(self) -> bool {
        matches!(self, Self::AbstractInt | Self::AbstractFloat)
    }

    /// Size in bytes. An abstract number has that of the type that it becomes by default.
    pub(crate) fn size(self) -> u32 {
        match self {
            Self::F16 => 2,
            Self::I64 | Self::U64 | Self::F64 => 8,
            _ => 4,
        }
    }

    pub(super) fn concrete(self) -> Self {
        match self {
            Self::AbstractInt => Self::I32,
            Self::AbstractFloat => Self::F32,
            _ => self,
        }
    }

    /// Whether a value of this type becomes a `target` without being asked to.
    pub(super) fn converts_to(self, target: Self) -> bool {
        match self {
            Self::AbstractInt => target != Self::Bool,
            Self::AbstractFloat => target.is_float(),
            _ => self == target,
        }
    }

    /// The one of the two types that the other converts to.
    pub(super) fn join(self, other: Self) -> Option<Self> {
        let pairs = [(self, other), (other, self)];
        pairs.into_iter().find(|(from, to)| from.converts_to(*to)).map(|(_, to)| to)
    }
}

impl Layout {
    /// The layout of an array or a struct of this size, whose parts together have this layout.
    fn enclosing(self, size: u64) -> CompileResult<Self> {
        if size > TYPE_BYTES.into() {
            fail!(Span::UNDEFINED, "this type has {size} bytes, but the limit is {TYPE_BYTES}");
        } else if self.depth == NESTING {
            fail!(Span::UNDEFINED, "types nest more than {NESTING} deep");
        }
        Ok(Self { size: size as u32, depth: self.depth + 1, ..self })
    }
}

impl Type {
    pub(crate) const BOOL: Self = Self::Scalar(Scalar::Bool);
    pub(crate) const U32: Self = Self::Scalar(Scalar::U32);
    pub(crate) const F32: Self = Self::Scalar(Scalar::F32);

    /// A vector, or a scalar if `size` is 1.
    pub(crate) fn with_components(size: u32, scalar: Scalar) -> Self {
        if size == 1 { Self::Scalar(scalar) } else { Self::Vector(size, scalar) }
    }

    pub(super) fn array(element: Self, count: Count) -> CompileResult<Self> {
        let inner = element.layout();
        let (length, own) = match count {
            Count::Fixed(length) => (length, Contents::empty()),
            Count::Runtime => (1, Contents::RUNTIME_ARRAY),
            Count::Override(_) => (1, Contents::OVERRIDE_ARRAY),
        };
        let stride = inner.size.next_multiple_of(inner.alignment);
        let layout = Layout { contents: inner.contents | own, ..inner }
            .enclosing(u64::from(length) * u64::from(stride))?;
        let is_abstract = inner.scalar.is_some_and(Scalar::is_abstract);
        let concrete = is_abstract.then(|| Self::array(element.concrete(), count)).transpose()?;
        Ok(Self::Array(Arc::new(Array { element, count, stride, layout, concrete })))
    }

    pub(super) fn structure(name: String, new: Vec<NewMember<'_>>) -> CompileResult<Self> {
        let (mut end, mut all, mut members) = (0_u64, Layout::default(), Vec::new());
        for NewMember { name, ty, size, alignment } in new {
            let own = ty.layout();
            let alignment = alignment.unwrap_or(own.alignment);
            let offset = end.next_multiple_of(alignment.into());
            end = offset + u64::from(size.unwrap_or(own.size));
            all.alignment = all.alignment.max(alignment);
            all.depth = all.depth.max(own.depth);
            all.contents |= own.contents;
            all.scalar = all.scalar.or(own.scalar);
            members.push(Member { name: name.to_owned(), ty, offset: offset as u32 });
        }
        let layout = all.enclosing(end.next_multiple_of(all.alignment.into()))?;
        let indices = members.iter().map(|member| member.name.clone()).zip(0..).collect();
        Ok(Self::Struct(Arc::new(Struct { name, members, indices, layout })))
    }

    /// The struct that a built-in returns, whose first member has the type `first`. `function` is
    /// `frexp`, `modf` or `atomic_compare_exchange`.
    pub(super) fn result_of(function: &str, first: &Self) -> Self {
        let exponent = match first.scalar() {
            Some(Scalar::AbstractFloat) => Scalar::AbstractInt,
            _ => Scalar::I32,
        };
        let members = match function {
            "frexp" => [("fract", first.clone()), ("exp", first.with_scalar(exponent))],
            "modf" => [("fract", first.clone()), ("whole", first.clone())],
            _ => [("old_value", first.clone()), ("exchanged", Self::BOOL)],
        };
        let members = members.map(|(name, ty)| NewMember { name, ty, size: None, alignment: None });
        Self::structure(format!("__{function}_result<{first}>"), members.into())
            .expect("two vectors are within the limits")
    }

    pub(super) fn reference(space: Space, ty: Self, is_writable: bool) -> Self {
        Self::Reference(Arc::new(View { space, ty, is_writable }))
    }

    fn layout(&self) -> Layout {
        let plain = |scalar: Scalar, size: u32, alignment: u32, more: Contents| {
            let own = match scalar {
                Scalar::Bool => Contents::BOOL,
                Scalar::F16 => Contents::F16,
                Scalar::F64 => Contents::F64,
                Scalar::I64 | Scalar::U64 => Contents::INT64,
                _ => Contents::empty(),
            };
            let [size, alignment] = [size, alignment].map(|count| count * scalar.size());
            Layout { size, alignment, depth: 0, contents: own | more, scalar: Some(scalar) }
        };
        let none = Contents::empty();
        match *self {
            Self::Scalar(scalar) => plain(scalar, 1, 1, none),
            Self::Atomic(scalar) => plain(scalar, 1, 1, Contents::ATOMIC),
            Self::Vector(size, scalar) => plain(scalar, size, size.next_power_of_two(), none),
            Self::Matrix { columns, rows, scalar } => {
                plain(scalar, columns * rows.next_power_of_two(), rows.next_power_of_two(), none)
            }
            // Only private memory holds one, where the IR counts it as a word.
            Self::Cooperative(Cooperative { scalar, .. }) => {
                Layout { size: 4, alignment: 4, ..plain(scalar, 1, 1, Contents::COOPERATIVE) }
            }
            Self::Array(ref array) => array.layout,
            Self::Struct(ref structure) => structure.layout,
            _ => Layout { alignment: 1, contents: Contents::OPAQUE, ..Layout::default() },
        }
    }

    /// Size in bytes. A runtime-sized array counts as one element.
    pub(crate) fn size(&self) -> u32 {
        self.layout().size
    }

    pub(crate) fn alignment(&self) -> u32 {
        self.layout().alignment
    }

    pub(crate) fn contents(&self) -> Contents {
        self.layout().contents
    }

    /// Whether there are values of this type, which can be made, loaded, stored and returned.
    pub(crate) fn is_constructible(&self) -> bool {
        use Contents as C;
        !self.contents().intersects(C::ATOMIC | C::RUNTIME_ARRAY | C::OVERRIDE_ARRAY | C::OPAQUE)
    }

    pub(crate) fn view(&self) -> Option<&View> {
        if let Self::Pointer(view) | Self::Reference(view) = self { Some(view) } else { None }
    }

    /// The number and type of the components of a vector. A scalar has one.
    pub(crate) fn components(&self) -> Option<(u32, Scalar)> {
        match *self {
            Self::Scalar(scalar) => Some((1, scalar)),
            Self::Vector(size, scalar) => Some((size, scalar)),
            _ => None,
        }
    }

    /// The number of scalars in a scalar, an atomic, a vector or a matrix.
    pub(crate) fn scalar_count(&self) -> Option<u32> {
        match *self {
            Self::Scalar(_) | Self::Atomic(_) => Some(1),
            Self::Vector(size, _) => Some(size),
            Self::Matrix { columns, rows, .. } => Some(columns * rows),
            _ => None,
        }
    }

    /// The type of the first scalar in this type.
    pub(crate) fn scalar(&self) -> Option<Scalar> {
        self.layout().scalar
    }

    /// The type, count and stride of a vector's components, a matrix's columns or an array's
    /// elements.
    pub(crate) fn elements(&self) -> Option<(Self, Count, u32)> {
        Some(match *self {
            Self::Vector(size, scalar) => (Self::Scalar(scalar), Count::Fixed(size), scalar.size()),
            Self::Matrix { columns, rows, scalar } => {
                (Self::Vector(rows, scalar), Count::Fixed(columns), self.alignment())
            }
            Self::Array(ref array) => (array.element.clone(), array.count, array.stride),
            _ => return None,
        })
    }

    /// The type and offset of a member or an element.
    pub(crate) fn part(&self, index: u32) -> Option<(Self, u32)> {
        if let Self::Struct(structure) = self {
            return structure
                .members
                .get(index as usize)
                .map(|part| (part.ty.clone(), part.offset));
        }
        let (ty, count, stride) = self.elements()?;
        matches!(count, Count::Fixed(count) if index < count).then(|| (ty, index * stride))
    }

    /// The type of the same shape with other scalars. Where there is none, it is this type.
    pub(crate) fn with_scalar(&self, scalar: Scalar) -> Self {
        match *self {
            Self::Scalar(_) => Self::Scalar(scalar),
            Self::Vector(size, _) => Self::Vector(size, scalar),
            Self::Matrix { columns, rows, .. } => Self::Matrix { columns, rows, scalar },
            Self::Array(ref array) => Self::array(array.element.with_scalar(scalar), array.count)
                .unwrap_or_else(|_| self.clone()),
            Self::Struct(ref structure) => ["frexp", "modf"]
                .into_iter()
                .find(|name| structure.name.starts_with(&format!("__{name}")))
                .map(|name| Self::result_of(name, &structure.members[0].ty.with_scalar(scalar)))
                .unwrap_or_else(|| self.clone()),
            _ => self.clone(),
        }
    }

    /// The type that an abstract value takes where nothing asks for another.
    pub(super) fn concrete(&self) -> Self {
        match (self, self.scalar()) {
            (Self::Array(array), _) => array.concrete.as_ref().unwrap_or(self).clone(),
            (_, Some(scalar)) if scalar.is_abstract() => self.with_scalar(scalar.concrete()),
            _ => self.clone(),
        }
    }

    /// Whether a value of this type becomes a `target` without being asked to.
    pub(super) fn converts_to(&self, target: &Self) -> bool {
        if let (Self::Array(from), Self::Array(to)) = (self, target) {
            return Arc::ptr_eq(from, to)
                || from.count == to.count && from.element.converts_to(&to.element);
        }
        self == target
            || self.scalar().zip(target.scalar()).is_some_and(|(from, to)| {
                from.is_abstract() && from.converts_to(to) && self.with_scalar(to) == *target
            })
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = format!("{self:?}");
        f.write_str(&if self.is_abstract() { name } else { name.to_lowercase() })
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("no value"),
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Vector(size, scalar) => write!(f, "vec{size}<{scalar}>"),
            Self::Matrix { columns, rows, scalar } => write!(f, "mat{columns}x{rows}<{scalar}>"),
            Self::Atomic(scalar) => write!(f, "atomic<{scalar}>"),
            Self::Array(array) => match array.count {
                Count::Fixed(count) => write!(f, "array<{}, {count}>", array.element),
                Count::Runtime => write!(f, "array<{}>", array.element),
                Count::Override(_) => write!(f, "array<{}, an override>", array.element),
            },
            Self::Struct(structure) => f.write_str(&structure.name),
            Self::Pointer(view) | Self::Reference(view) => {
                let kind = if let Self::Pointer(_) = self { "ptr" } else { "ref" };
                let has_access = view.space == Space::Storage && view.is_writable;
                let access = if has_access { ", read_write" } else { "" };
                write!(f, "{kind}<{}, {}{access}>", view.space, view.ty)
            }
            Self::Texture(texture) => write!(f, "{texture}"),
            Self::Sampler { compares: false } => f.write_str("sampler"),
            Self::Sampler { compares: true } => f.write_str("sampler_comparison"),
            Self::Cooperative(Cooperative { size, scalar, role }) => {
                write!(f, "coop_mat{size}x{size}<{scalar}, {role:?}>")
            }
        }
    }
}
