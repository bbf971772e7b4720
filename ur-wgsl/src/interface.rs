//! What an entry point takes.

use std::fmt;
use std::sync::Arc;

use ur_core::Features;

/// What an entry point takes, and what it needs of a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Interface {
    /// The entry point's name.
    pub name: String,
    /// Its `@workgroup_size`.
    pub workgroup_size: [u32; 3],
    /// The bindings that it uses, in the order of their slots.
    pub bindings: Vec<Binding>,
    /// The name and type of its `var<immediate>`.
    pub immediates: Option<(String, Arc<Type>)>,
    /// The size of its workgroup variables.
    pub workgroup_bytes: u64,
    /// Which of `F16`, `F64`, `INT64` and `SUBGROUPS` it needs.
    pub features: Features,
}

/// A binding's `@group` and `@binding`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(pub u32, pub u32);

/// A storage or uniform buffer of an entry point.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Binding {
    /// Its variable's name.
    pub name: String,
    /// Its slot.
    pub slot: Slot,
    /// Whether it is a `var<uniform>`.
    pub is_uniform: bool,
    /// Whether the entry point reads it anywhere.
    pub reads: bool,
    /// Whether the entry point writes it anywhere.
    pub writes: bool,
    /// Its variable's type.
    pub ty: Arc<Type>,
}

/// A type, with WGSL's layout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Type {
    /// As WGSL writes it, such as `array<vec3<f32>>`.
    pub name: String,
    /// Its size in bytes, with one element in an array that has no fixed length.
    pub size: u64,
    /// What its offset is a multiple of.
    pub alignment: u64,
    /// What it is made of.
    pub parts: Parts,
}

/// What a [`Type`] is made of.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Parts {
    /// It is a scalar or an atomic.
    Scalar(Scalar),
    /// A vector's scalars, a matrix's columns, or an array's elements.
    #[non_exhaustive]
    Elements {
        /// Their type.
        ty: Arc<Type>,
        /// The bytes from one to the next.
        stride: u64,
        /// How many there are, unless the bound buffer decides that.
        count: Option<u64>,
    },
    /// A struct's members.
    Members(Vec<Member>),
}

/// One member of a struct.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member {
    /// Its name.
    pub name: String,
    /// Its first byte in the struct.
    pub offset: u64,
    /// Its type.
    pub ty: Arc<Type>,
}

/// WGSL's scalar types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each has its name in WGSL")]
pub enum Scalar {
    Bool,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
}

/// A constant whose value is given when an entry point is compiled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Override {
    /// Its name.
    pub name: String,
    /// Its type.
    pub scalar: Scalar,
    /// Whether the source gives it a value.
    pub has_default: bool,
}

impl Type {
    /// The offset and stride of the array at its end whose length the bound buffer decides.
    pub fn runtime_array(&self) -> Option<(u64, u64)> {
        match &self.parts {
            Parts::Elements { stride, count: None, .. } => Some((0, *stride)),
            Parts::Members(members) => {
                let last = members.last()?;
                last.ty.runtime_array().map(|(offset, stride)| (last.offset + offset, stride))
            }
            _ => None,
        }
    }

    /// Its size without the padding after a struct's last member.
    pub(crate) fn extent(&self) -> u64 {
        match &self.parts {
            Parts::Members(members) => {
                members.last().map_or(0, |last| last.offset + last.ty.extent())
            }
            _ => self.size,
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} (slot {})", self.name, self.slot)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
