//! The description of an entry point: its bindings, their types and their layout in memory.
//!
//! `front::reflect` builds these values, and launches check their arguments against them. All sizes
//! and offsets follow WGSL's layout rules, so they are the same on every backend.

use std::fmt;
use std::sync::Arc;

use ur_core::{Access, Features};

use crate::TexelFormat;

/// The inputs of an entry point, and what it needs of a device.
///
/// ```
/// let module = ur_wgsl::Module::new("@compute @workgroup_size(8, 4) fn main() {}")?;
/// let shader = module.compile("main", &[])?;
/// assert_eq!(shader.interface().workgroup_size, [8, 4, 1]);
/// assert!(shader.interface().bindings.is_empty());
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Interface {
    /// The entry point's name.
    pub name: String,
    /// The entry point's `@workgroup_size`.
    pub workgroup_size: [u32; 3],
    /// The buffers and textures that the entry point uses, ordered by slot.
    pub bindings: Vec<Binding>,
    /// The samplers that the entry point uses, ordered by slot.
    pub samplers: Vec<SamplerBinding>,
    /// The `var<immediate>`, if the entry point uses one.
    pub immediates: Option<Immediates>,
    /// Total size of the workgroup variables, in bytes.
    pub workgroup_bytes: u64,
    /// Which of `F16`, `F64`, `INT64`, `INT64_ATOMICS` and `SUBGROUPS` the device must have.
    pub features: Features,
}

/// A binding's `@group` and `@binding`.
///
/// ```
/// assert_eq!(ur_wgsl::Slot { group: 1, binding: 2 }.to_string(), "1.2");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot {
    /// The number in `@group`.
    pub group: u32,
    /// The number in `@binding`.
    pub binding: u32,
}

/// A storage buffer, a uniform buffer or a texture of an entry point.
///
/// ```
/// let source = "@group(0) @binding(2) var<storage, read_write> total: u32;
///     @compute @workgroup_size(1) fn main() { total = 1; }";
/// let shader = ur_wgsl::Module::new(source)?.compile("main", &[])?;
/// let total = &shader.interface().bindings[0];
/// assert_eq!((total.slot.binding, total.access), (2, ur_core::Access::WriteOnly));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Binding {
    /// The variable's name.
    pub name: String,
    /// The variable's `@group` and `@binding`.
    pub slot: Slot,
    /// The variable's address space.
    pub space: AddressSpace,
    /// What the entry point's code does with the variable, whatever its declaration allows. Taking only
    /// its `arrayLength` counts as reading.
    pub access: Access,
    /// The variable's type. A texture has its own name, and the layout of an `array<u32>`.
    pub ty: Arc<Type>,
    /// What the variable takes, if it is a texture.
    pub texture: Option<TextureType>,
}

/// The textures that a [`Binding`] takes.
///
/// ```
/// let source = "@group(0) @binding(0) var picture: texture_storage_2d<rgba8unorm, write>;
///     @compute @workgroup_size(1) fn main() { textureStore(picture, vec2(0), vec4(1.0)); }";
/// let shader = ur_wgsl::Module::new(source)?.compile("main", &[])?;
/// let picture = shader.interface().bindings[0].texture.unwrap();
/// assert_eq!(picture.format, Some(ur_wgsl::TexelFormat::Rgba8Unorm));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextureType {
    /// The coordinates that a texel has.
    pub dimension: Dimension,
    /// The type of a channel in the shader: `F32`, `U32` or `I32`.
    pub scalar: Scalar,
    /// The format of a storage texture. Any other takes each format that has its `scalar`.
    pub format: Option<TexelFormat>,
    /// Whether it is a depth texture, which takes only `depth32float`.
    pub is_depth: bool,
}

/// The coordinates of a texel in a [`TextureType`].
///
/// ```
/// let source = "@group(0) @binding(0) var layers: texture_2d_array<f32>;
///     @compute @workgroup_size(1) fn main() { let count = textureNumLayers(layers); }";
/// let shader = ur_wgsl::Module::new(source)?.compile("main", &[])?;
/// assert_eq!(shader.interface().bindings[0].texture.unwrap().dimension, ur_wgsl::Dimension::D2Array);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dimension {
    /// One coordinate.
    D1,
    /// Two coordinates.
    D2,
    /// Two coordinates and a layer.
    D2Array,
    /// Three coordinates.
    D3,
}

/// A sampler of an entry point.
///
/// ```
/// let source = "@group(0) @binding(0) var picture: texture_2d<f32>;
///     @group(0) @binding(1) var blend: sampler;
///     @compute @workgroup_size(1) fn main() { _ = textureGather(0, picture, blend, vec2(0.5)); }";
/// let shader = ur_wgsl::Module::new(source)?.compile("main", &[])?;
/// assert_eq!(shader.interface().samplers[0].name, "blend");
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SamplerBinding {
    /// The variable's name.
    pub name: String,
    /// The variable's `@group` and `@binding`.
    pub slot: Slot,
    /// Whether it is a `sampler_comparison`.
    pub compares: bool,
}

/// The address space of a [`Binding`].
///
/// ```
/// let source = "@group(0) @binding(0) var<uniform> scale: f32;
///     @compute @workgroup_size(1) fn main() { let copy = scale; }";
/// let shader = ur_wgsl::Module::new(source)?.compile("main", &[])?;
/// assert_eq!(shader.interface().bindings[0].space, ur_wgsl::AddressSpace::Uniform);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressSpace {
    /// A `var<storage>`.
    Storage,
    /// A `var<uniform>`.
    Uniform,
    /// A texture.
    Handle,
}

/// An entry point's `var<immediate>`, which other APIs call push constants.
///
/// ```
/// let source = "var<immediate> size: vec2u;
///     @compute @workgroup_size(1) fn main() { let width = size.x; }";
/// let shader = ur_wgsl::Module::new(source)?.compile("main", &[])?;
/// let size = shader.interface().immediates.as_ref().unwrap();
/// assert_eq!((&*size.name, size.ty.size), ("size", 8));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Immediates {
    /// The variable's name.
    pub name: String,
    /// The variable's type.
    pub ty: Arc<Type>,
}

/// A WGSL type, with its layout.
///
/// ```
/// let source = "@group(0) @binding(0) var<storage, read_write> points: array<vec3f, 2>;
///     @compute @workgroup_size(1) fn main() { points[0] = points[1]; }";
/// let shader = ur_wgsl::Module::new(source)?.compile("main", &[])?;
/// let ty = &shader.interface().bindings[0].ty;
/// assert_eq!((&*ty.name, ty.size, ty.alignment), ("array<vec3<f32>, 2>", 32, 16));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Type {
    /// The type as WGSL writes it, such as `array<vec3<f32>>`.
    pub name: String,
    /// Size in bytes. A runtime-sized array counts as one element.
    pub size: u64,
    /// Alignment in bytes.
    pub alignment: u64,
    /// The scalar, elements or members that the type consists of.
    pub parts: Parts,
    /// The type of all its scalars, or `None` for a struct that mixes types and an array of those.
    pub scalar: Option<Scalar>,
    /// Whether some of its bytes belong to no scalar, like the last four of each `vec3f` in an array.
    pub has_padding: bool,
}

/// What a [`Type`] consists of.
///
/// ```
/// let source = "@group(0) @binding(0) var<storage, read_write> points: array<vec3f>;
///     @compute @workgroup_size(1) fn main() { points[0] = points[1]; }";
/// let shader = ur_wgsl::Module::new(source)?.compile("main", &[])?;
/// let parts = &shader.interface().bindings[0].ty.parts;
/// assert!(matches!(parts, ur_wgsl::Parts::Elements { stride: 16, count: None, .. }));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Parts {
    /// A single scalar or atomic.
    Scalar(Scalar),
    /// A vector's components, a matrix's columns, or an array's elements.
    #[non_exhaustive]
    Elements {
        /// The type of each element.
        ty: Arc<Type>,
        /// Bytes from the start of one element to the start of the next.
        stride: u64,
        /// The number of elements, or `None` for a runtime-sized array.
        count: Option<u64>,
    },
    /// A struct's members.
    Members(Vec<Member>),
}

/// One member of a struct.
///
/// ```
/// let source = "struct Body { mass: f32, position: vec3f } var<immediate> body: Body;
///     @compute @workgroup_size(1) fn main() { let mass = body.mass; }";
/// let shader = ur_wgsl::Module::new(source)?.compile("main", &[])?;
/// let body = shader.interface().immediates.as_ref().unwrap();
/// let ur_wgsl::Parts::Members(members) = &body.ty.parts else { unreachable!() };
/// assert_eq!((&*members[1].name, members[1].offset), ("position", 16));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member {
    /// The member's name.
    pub name: String,
    /// Offset from the start of the struct, in bytes.
    pub offset: u64,
    /// The member's type.
    pub ty: Arc<Type>,
}

/// Where a type's runtime-sized array lies. The size of the bound buffer decides its length.
///
/// ```
/// let source = "struct List { count: u32, items: array<vec2f> }
///     @group(0) @binding(0) var<storage, read_write> list: List;
///     @compute @workgroup_size(1) fn main() { list.count = arrayLength(&list.items); }";
/// let shader = ur_wgsl::Module::new(source)?.compile("main", &[])?;
/// let items = shader.interface().bindings[0].ty.runtime_array().unwrap();
/// assert_eq!(items.offset + 100 * items.stride, 808); // the bytes for 100 items
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuntimeArray {
    /// Offset of the first element from the start of the binding, in bytes.
    pub offset: u64,
    /// Bytes from the start of one element to the start of the next.
    pub stride: u64,
}

/// WGSL's scalar types.
///
/// ```
/// let half = ur_wgsl::Scalar::F16;
/// assert_eq!((half.to_string(), half.size()), ("f16".into(), 2));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is named as in WGSL")]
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

/// An override constant: one whose value is given when an entry point is compiled.
///
/// ```
/// let module = ur_wgsl::Module::new("@id(7) override width: u32;")?;
/// let width = &module.overrides()[0];
/// assert_eq!((&*width.name, width.id, width.has_default), ("width", Some(7), false));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Override {
    /// The constant's name.
    pub name: String,
    /// The number in its `@id`, if it has one.
    pub id: Option<u16>,
    /// The constant's type.
    pub scalar: Scalar,
    /// Whether the source gives it a value.
    pub has_default: bool,
}

impl Binding {
    /// Whether the entry point writes to the binding anywhere.
    pub(crate) fn is_written(&self) -> bool {
        self.access != Access::ReadOnly
    }
}

impl Type {
    pub(crate) fn new(name: String, size: u64, alignment: u64, parts: Parts) -> Self {
        let (scalar, has_padding) = match &parts {
            Parts::Scalar(scalar) => (Some(*scalar), false),
            Parts::Elements { ty, stride, .. } => (ty.scalar, ty.has_padding || ty.size < *stride),
            Parts::Members(members) => {
                let types = || members.iter().map(|member| &member.ty);
                let first = types().next().and_then(|ty| ty.scalar);
                let used_bytes: u64 = types().map(|ty| ty.size).sum();
                // No padding follows a runtime-sized array.
                let open_end = members.last().filter(|last| last.ty.runtime_array().is_some());
                let end = open_end.map_or(size, |last| last.offset + last.ty.size);
                (
                    first.filter(|_| types().all(|ty| ty.scalar == first)),
                    used_bytes < end || types().any(|ty| ty.has_padding),
                )
            }
        };
        Self { name, size, alignment, parts, scalar, has_padding }
    }

    /// The runtime-sized array that this type is or ends with, if any.
    pub fn runtime_array(&self) -> Option<RuntimeArray> {
        match &self.parts {
            &Parts::Elements { stride, count: None, .. } => {
                Some(RuntimeArray { offset: 0, stride })
            }
            Parts::Members(members) => {
                let last = members.last()?;
                let RuntimeArray { offset, stride } = last.ty.runtime_array()?;
                Some(RuntimeArray { offset: last.offset + offset, stride })
            }
            _ => None,
        }
    }
}

impl Scalar {
    /// Size in bytes, as WGSL lays it out.
    pub fn size(self) -> u64 {
        match self {
            Self::F16 => 2,
            Self::Bool | Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.group, self.binding)
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} (slot {})", self.name, self.slot)
    }
}

impl fmt::Display for SamplerBinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} (slot {})", self.name, self.slot)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
