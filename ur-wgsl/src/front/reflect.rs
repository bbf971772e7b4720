//! Reflection: reads an entry point's `Interface` from its typed tree. `Module::compile` calls it
//! before lowering. An interface that it returns is within the limits on bindings and workgroups.

use std::collections::HashMap;
use std::sync::Arc;

use ur_core::{Access, Features};

use super::builtin::Kind;
use super::texture::{Shape, Texels, Texture};
use super::tree::{EntryPoint, Expr, ExprKind, Function, GlobalId, Input, Program, Root};
use super::types::{self, Contents, Count, Space};
use super::{CompileResult, Diagnostic, Span, fail};
use crate::limits::{BINDINGS, IMMEDIATE_BYTES, UNIFORM_BYTES, WORKGROUP_BYTES, WORKGROUP_ITEMS};
use crate::{
    AddressSpace, Binding, Dimension, Immediates, Interface, Member, Parts, SamplerBinding, Scalar,
    Slot, TextureType, Type,
};

/// Each public scalar type, with the front end's.
const SCALARS: [(Scalar, types::Scalar); 8] = [
    (Scalar::Bool, types::Scalar::Bool),
    (Scalar::U32, types::Scalar::U32),
    (Scalar::I32, types::Scalar::I32),
    (Scalar::U64, types::Scalar::U64),
    (Scalar::I64, types::Scalar::I64),
    (Scalar::F16, types::Scalar::F16),
    (Scalar::F32, types::Scalar::F32),
    (Scalar::F64, types::Scalar::F64),
];

impl From<types::Scalar> for Scalar {
    fn from(scalar: types::Scalar) -> Self {
        let found = SCALARS.iter().find(|(_, own)| *own == scalar.concrete());
        found.expect("the table has every concrete type").0
    }
}

impl From<Scalar> for types::Scalar {
    fn from(scalar: Scalar) -> Self {
        SCALARS.iter().find(|(public, _)| *public == scalar).expect("the table has every type").1
    }
}

/// The arrays and structs that have been described, by address, so that each is described once.
#[derive(Default)]
struct Types(HashMap<*const (), Arc<Type>>);

impl Types {
    fn describe(&mut self, ty: &types::Type) -> Arc<Type> {
        let address = match ty {
            types::Type::Array(array) => Some(Arc::as_ptr(array).cast()),
            types::Type::Struct(structure) => Some(Arc::as_ptr(structure).cast()),
            _ => None,
        };
        if let Some(known) = address.and_then(|address| self.0.get(&address)) {
            return Arc::clone(known);
        }
        let parts = match (ty, ty.elements()) {
            (types::Type::Struct(structure), _) => {
                let members = structure.members.iter().map(|member| Member {
                    name: member.name.clone(),
                    offset: member.offset.into(),
                    ty: self.describe(&member.ty),
                });
                Parts::Members(members.collect())
            }
            (_, Some((element, count, stride))) => Parts::Elements {
                ty: self.describe(&element),
                stride: stride.into(),
                count: if let Count::Fixed(count) = count { Some(count.into()) } else { None },
            },
            _ => Parts::Scalar(ty.scalar().expect("a binding's type has scalars").into()),
        };
        let described =
            Arc::new(Type::new(ty.to_string(), ty.size().into(), ty.alignment().into(), parts));
        self.0.extend(address.map(|address| (address, Arc::clone(&described))));
        described
    }
}

impl Program {
    /// The entry point of a program that has been specialised for it.
    pub(crate) fn entry_point(&self) -> (&Function, &EntryPoint) {
        let last = self.functions.last().and_then(|last| Some((last, last.entry_point.as_ref()?)));
        last.expect("an entry point follows all that it calls")
    }

    /// The module-scope variables that the entry point uses.
    pub(crate) fn used_globals(&self) -> impl Iterator<Item = GlobalId> {
        let uses = &self.entry_point().0.accesses.uses;
        (0..self.globals.len()).filter(|&id| uses.contains(Root::Global(id)))
    }
}

fn features(program: &Program) -> Features {
    use Input::{NumSubgroups, SubgroupId, SubgroupInvocationId, SubgroupSize};
    let (mut contents, mut features) = (Contents::empty(), Features::empty());
    let mut visit = |expression: &Expr| {
        contents |= expression.stored_type().contents();
        let ExprKind::Builtin { function, arguments, .. } = &expression.kind else { return };
        features |= match function.kind() {
            Kind::Subgroup | Kind::SubgroupUniform => Features::SUBGROUPS,
            Kind::Atomic if arguments[0].stored_type().size() == 8 => Features::INT64_ATOMICS,
            _ => Features::empty(),
        };
    };
    program.functions.iter().for_each(|function| function.body.walk(&mut visit));
    let mut inputs = program.entry_point().1.inputs.iter().flat_map(|(members, _)| members);
    if inputs.any(|input| {
        matches!(input, NumSubgroups | SubgroupId | SubgroupInvocationId | SubgroupSize)
    }) {
        features |= Features::SUBGROUPS;
    }
    let needs = [
        (Contents::F16, Features::F16),
        (Contents::F64, Features::F64),
        (Contents::INT64, Features::INT64),
    ];
    needs
        .into_iter()
        .filter(|(scalar, _)| contents.contains(*scalar))
        .fold(features, |all, (_, own)| all | own)
}

/// The variable of each binding and each sampler of an interface.
pub(crate) struct Resources {
    pub(crate) bindings: Vec<GlobalId>,
    pub(crate) samplers: Vec<GlobalId>,
}

fn texture_type(texture: Texture, span: Span) -> CompileResult<TextureType> {
    let refuse = |kind| Err(Diagnostic::unsupported(span, &format!("{kind} textures are")));
    let dimension = match texture.shape {
        Shape::D1 => Dimension::D1,
        Shape::D2 => Dimension::D2,
        Shape::D2Array => Dimension::D2Array,
        Shape::D3 => Dimension::D3,
        Shape::Cube | Shape::CubeArray => return refuse("cube"),
        Shape::Multisampled => return refuse("multisampled"),
        Shape::External => return refuse("external"),
    };
    let format = if let Texels::Storage(format, _) = texture.texels { Some(format) } else { None };
    Ok(TextureType {
        dimension,
        scalar: texture.scalar().into(),
        format,
        is_depth: texture.texels == Texels::Depth,
    })
}

fn binding(
    program: &Program,
    id: GlobalId,
    slot: Slot,
    described: &mut Types,
) -> CompileResult<Binding> {
    let (global, accesses) = (&program.globals[id], &program.entry_point().0.accesses);
    let (space, ty, texture) = match (&global.ty, global.space) {
        (&types::Type::Texture(texture), _) => {
            let words = Parts::Elements {
                ty: described.describe(&types::Type::U32),
                stride: 4,
                count: None,
            };
            let ty = Arc::new(Type::new(texture.to_string(), 4, 4, words));
            (AddressSpace::Handle, ty, Some(texture_type(texture, global.span)?))
        }
        (ty, Space::Uniform) => (AddressSpace::Uniform, described.describe(ty), None),
        (ty, _) => (AddressSpace::Storage, described.describe(ty), None),
    };
    // To store a texel of less than a word, the kernel changes a part of the word.
    let has_small_texels =
        texture.and_then(|own| own.format).is_some_and(|format| format.size() < 4);
    let reads = accesses.reads.contains(Root::Global(id)) || has_small_texels;
    let access = match (reads, accesses.writes.contains(Root::Global(id))) {
        (true, true) => Access::ReadWrite,
        (false, true) => Access::WriteOnly,
        (_, false) => Access::ReadOnly,
    };
    Ok(Binding { name: global.name.clone(), slot, space, access, ty, texture })
}

/// Returns the interface of a specialised program.
pub(crate) fn interface(program: &Program) -> CompileResult<(Interface, Resources)> {
    let (function, &EntryPoint { workgroup_size, .. }) = program.entry_point();
    let (mut bindings, mut samplers, mut immediates) = (Vec::new(), Vec::new(), None);
    let (mut described, mut workgroup_bytes) = (Types::default(), 0_u64);
    for id in program.used_globals() {
        let global = &program.globals[id];
        let (name, size) = (global.name.clone(), u64::from(global.ty.size()));
        let (size, limit, what) = match global.space {
            Space::Uniform => (size, UNIFORM_BYTES, "a uniform binding"),
            Space::Immediate => (size, IMMEDIATE_BYTES, "immediate data"),
            Space::Workgroup => {
                workgroup_bytes = workgroup_bytes.next_multiple_of(16) + size;
                (workgroup_bytes, WORKGROUP_BYTES, "workgroup memory")
            }
            _ => (0, 0, ""),
        };
        if size > limit.into() {
            fail!(global.span, "{name:?} takes {what} to {size} bytes, but the limit is {limit}");
        }
        match (global.slot, &global.ty) {
            (Some(slot), &types::Type::Sampler { compares }) => {
                samplers.push((SamplerBinding { name, slot, compares }, id));
            }
            (Some(slot), _) => bindings.push((binding(program, id, slot, &mut described)?, id)),
            (None, ty) if global.space == Space::Immediate => {
                immediates = Some(Immediates { name, ty: described.describe(ty) });
            }
            (None, _) => {}
        }
        if bindings.len() + samplers.len() > BINDINGS {
            fail!(global.span, "the entry point uses more than {BINDINGS} bindings");
        }
    }
    let name = function.name.clone();
    let items = workgroup_size.iter().map(|&size| u128::from(size)).product::<u128>();
    if items > WORKGROUP_ITEMS.into() {
        fail!(
            function.span,
            "a workgroup of {name:?} has {items} items, but may have 1 to {WORKGROUP_ITEMS}"
        );
    }
    bindings.sort_by_key(|(binding, _)| binding.slot);
    samplers.sort_by_key(|(sampler, _)| sampler.slot);
    let ((bindings, binding_ids), (samplers, sampler_ids)) =
        (bindings.into_iter().unzip(), samplers.into_iter().unzip());
    let features = features(program);
    Ok((
        Interface {
            name,
            workgroup_size,
            bindings,
            samplers,
            immediates,
            workgroup_bytes,
            features,
        },
        Resources { bindings: binding_ids, samplers: sampler_ids },
    ))
}
