//! Reflection: reads an entry point's `Interface` from naga's module. `Module::compile` calls it
//! before lowering. An interface that it returns is within the limits on bindings, workgroups and
//! the nesting of types.

use std::collections::HashMap;
use std::sync::Arc;

use naga::proc::IndexableLength;
use naga::valid::GlobalUse;
use naga::{
    AddressSpace, ArraySize, BuiltIn, Expression, GlobalVariable, Handle, ScalarKind, Span,
    TypeInner,
};
use ur_core::{Access, Features};

use super::{Alignments, CompileResult, Diagnostic, ValidModule, fail};
use crate::limits::{
    BINDINGS, IMMEDIATE_BYTES, NESTING, UNIFORM_BYTES, WORKGROUP_BYTES, WORKGROUP_ITEMS,
};
use crate::{Binding, Immediates, Interface, Member, Override, Parts, Scalar, Slot, Type};

/// The global variable behind one of an interface's bindings.
pub(crate) type Resource = Handle<GlobalVariable>;

pub(super) fn scalar(scalar: naga::Scalar) -> Scalar {
    match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) => Scalar::Bool,
        (ScalarKind::Uint, 8) => Scalar::U64,
        (ScalarKind::Uint, _) => Scalar::U32,
        (ScalarKind::Sint, 8) => Scalar::I64,
        (ScalarKind::Sint, _) => Scalar::I32,
        (_, 2) => Scalar::F16,
        (_, 4) => Scalar::F32,
        _ => Scalar::F64,
    }
}

pub(crate) fn overrides(module: &naga::Module) -> Vec<Override> {
    let describe = |constant: &naga::Override| {
        let scalar = scalar(module.types[constant.ty].inner.scalar()?);
        Some(Override {
            name: constant.name.clone()?,
            id: constant.id,
            scalar,
            has_default: constant.init.is_some(),
        })
    };
    module.overrides.iter().filter_map(|(_, constant)| describe(constant)).collect()
}

/// The length of an array, or `None` for a runtime-sized one.
pub(crate) fn length_of(module: &naga::Module, size: ArraySize) -> CompileResult<Option<u32>> {
    match size
        .resolve(module.to_ctx())
        .map_err(|error| Diagnostic::from_error(Span::UNDEFINED, &error))?
    {
        IndexableLength::Known(length) => Ok(Some(length)),
        IndexableLength::Dynamic => Ok(None),
    }
}

pub(crate) fn size_of(module: &naga::Module, ty: &TypeInner) -> CompileResult<u64> {
    Ok(match *ty {
        TypeInner::Array { size, stride, .. } => {
            u64::from(length_of(module, size)?.unwrap_or(1)) * u64::from(stride)
        }
        _ => ty.size(module.to_ctx()).into(),
    })
}

struct Types<'a> {
    module: &'a naga::Module,
    alignments: &'a Alignments,
    /// The types converted so far, each with the depth of its nesting.
    known: HashMap<Handle<naga::Type>, (Arc<Type>, usize)>,
}

fn numeric(name: String, ty: Type, count: naga::VectorSize, is_vector: bool) -> Type {
    let (count, stride) = (count as u64, ty.size.next_multiple_of(ty.alignment));
    let alignment = if is_vector { count.next_power_of_two() * stride } else { stride };
    Type::new(
        name,
        count * stride,
        alignment,
        Parts::Elements { ty: ty.into(), stride, count: Some(count) },
    )
}

impl Types<'_> {
    /// Converts a type. The types that it consists of must have been added before.
    fn add(&mut self, handle: Handle<naga::Type>) -> CompileResult {
        let naga::Type { name, inner } = &self.module.types[handle];
        let one = |name: &dyn Fn(Scalar) -> String, naga_scalar: naga::Scalar| {
            let (size, scalar) = (naga_scalar.width.into(), scalar(naga_scalar));
            Type::new(name(scalar), size, size, Parts::Scalar(scalar))
        };
        let vector = |size, component| {
            numeric(
                format!("vec{}<{}>", size as u8, scalar(component)),
                one(&|scalar| scalar.to_string(), component),
                size,
                true,
            )
        };
        let whole = |name: String, parts: Parts| {
            let alignment = match &parts {
                Parts::Elements { ty, .. } => Some(ty.alignment),
                Parts::Members(members) => {
                    (self.alignments.get(&name).map(|&alignment| alignment.into()))
                        .or_else(|| members.iter().map(|member| member.ty.alignment).max())
                }
                Parts::Scalar(_) => None,
            };
            let alignment = alignment.unwrap_or(1);
            Ok(Type::new(name, size_of(self.module, inner)?, alignment, parts))
        };
        let (ty, depth) = match *inner {
            TypeInner::Scalar(component) => (one(&|scalar| scalar.to_string(), component), 0),
            TypeInner::Atomic(component) => {
                (one(&|scalar| format!("atomic<{scalar}>"), component), 0)
            }
            TypeInner::Vector { size, scalar } => (vector(size, scalar), 1),
            TypeInner::Matrix { columns, rows, scalar: component } => {
                let name = format!("mat{}x{}<{}>", columns as u8, rows as u8, scalar(component));
                (numeric(name, vector(rows, component), columns, false), 2)
            }
            TypeInner::Array { base, size, stride } => {
                let (ty, depth) = self.known[&base].clone();
                let count = length_of(self.module, size)?.map(u64::from);
                let name = format!(
                    "array<{}{}>",
                    ty.name,
                    count.map(|count| format!(", {count}")).unwrap_or_default()
                );
                (whole(name, Parts::Elements { ty, stride: stride.into(), count })?, depth + 1)
            }
            TypeInner::Struct { ref members, .. } => {
                let depth =
                    members.iter().map(|member| self.known[&member.ty].1).max().unwrap_or(0);
                let members = members.iter().map(|member| Member {
                    name: member.name.clone().unwrap_or_default(),
                    offset: member.offset.into(),
                    ty: Arc::clone(&self.known[&member.ty].0),
                });
                (
                    whole(name.clone().unwrap_or_default(), Parts::Members(members.collect()))?,
                    depth + 1,
                )
            }
            _ => return Ok(()),
        };
        if depth > NESTING {
            fail!(Span::UNDEFINED, "types nest more than {NESTING} deep");
        }
        self.known.insert(handle, (ty.into(), depth));
        Ok(())
    }
}

fn features(ValidModule { module, info }: &ValidModule) -> Features {
    let functions = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let functions = functions.chain([(&module.entry_points[0].function, info.get_entry_point(0))]);
    let (mut types, mut features) =
        (module.types.iter().map(|(_, ty)| &ty.inner).collect::<Vec<_>>(), Features::empty());
    let is_of_subgroups = |binding: &Option<naga::Binding>| {
        use BuiltIn::{NumSubgroups, SubgroupId, SubgroupInvocationId, SubgroupSize};
        matches!(
            binding,
            Some(naga::Binding::BuiltIn(
                NumSubgroups | SubgroupId | SubgroupInvocationId | SubgroupSize
            ))
        )
    };
    let mut subgroups = false;
    for (function, info) in functions {
        subgroups |= function.arguments.iter().any(|argument| is_of_subgroups(&argument.binding));
        for (handle, expression) in function.expressions.iter() {
            subgroups |= matches!(
                expression,
                Expression::SubgroupBallotResult | Expression::SubgroupOperationResult { .. }
            );
            types.push(info[handle].ty.inner_with(&module.types));
        }
    }
    for ty in types {
        if let TypeInner::Struct { members, .. } = ty {
            subgroups |= members.iter().any(|member| is_of_subgroups(&member.binding));
        }
        features |= match ty.scalar().filter(|scalar| !scalar.is_abstract()).map(scalar) {
            Some(Scalar::F16) => Features::F16,
            Some(Scalar::F64) => Features::F64,
            Some(Scalar::U64 | Scalar::I64) => Features::INT64,
            _ => Features::empty(),
        };
    }
    features.set(Features::SUBGROUPS, subgroups);
    features
}

/// Returns the interface of the module's one entry point, and the variable of each binding.
pub(crate) fn interface(
    valid: &ValidModule,
    alignments: &Alignments,
) -> CompileResult<(Interface, Vec<Resource>)> {
    let (module, entry_point) = (&valid.module, &valid.module.entry_points[0]);
    let globals = &module.global_variables;
    if let Some((handle, _)) =
        globals.iter().find(|(_, global)| global.space == AddressSpace::Handle)
    {
        return Err(Diagnostic::unsupported(globals.get_span(handle), "textures and samplers are"));
    }
    let mut types = Types { module, alignments, known: HashMap::new() };
    for (handle, _) in module.types.iter() {
        types
            .add(handle)
            .map_err(|diagnostic| diagnostic.or_span(module.types.get_span(handle)))?;
    }
    let (mut bindings, mut immediates, mut workgroup_bytes) = (Vec::new(), None, 0_u64);
    for (handle, global) in globals.iter() {
        let (using, span) = (valid.info.get_entry_point(0)[handle], globals.get_span(handle));
        let Some((ty, _)) = types.known.get(&global.ty).cloned() else {
            return Err(Diagnostic::unsupported(span, "variables of this type are"));
        };
        let name = global.name.clone().unwrap_or_default();
        let (size, limit, what) = match global.space {
            _ if using.is_empty() => continue,
            AddressSpace::Uniform => (ty.size, UNIFORM_BYTES, "a uniform binding"),
            AddressSpace::Immediate => (ty.size, IMMEDIATE_BYTES, "immediate data"),
            AddressSpace::WorkGroup => {
                workgroup_bytes = workgroup_bytes.next_multiple_of(16) + ty.size;
                (workgroup_bytes, WORKGROUP_BYTES, "workgroup memory")
            }
            _ => (0, 0, ""),
        };
        if size > limit.into() {
            fail!(span, "{name:?} takes {what} to {size} bytes, but the limit is {limit}");
        }
        if let Some(slot) = &global.binding {
            let writes = using.intersects(GlobalUse::WRITE | GlobalUse::ATOMIC);
            let reads = using.intersects(GlobalUse::READ | GlobalUse::ATOMIC);
            let access = match (reads, writes) {
                (true, true) => Access::ReadWrite,
                (false, true) => Access::WriteOnly,
                (_, false) => Access::ReadOnly,
            };
            let space = match global.space {
                AddressSpace::Uniform => crate::AddressSpace::Uniform,
                _ => crate::AddressSpace::Storage,
            };
            let slot = Slot { group: slot.group, binding: slot.binding };
            bindings.push((Binding { name, slot, space, access, ty }, handle));
            if bindings.len() > BINDINGS {
                fail!(span, "the entry point uses more than {BINDINGS} bindings");
            }
        } else if global.space == AddressSpace::Immediate {
            immediates = Some(Immediates { name, ty });
        }
    }
    let (name, workgroup_size) = (entry_point.name.clone(), entry_point.workgroup_size);
    let items = workgroup_size.iter().map(|&size| u128::from(size)).product::<u128>();
    if items == 0 || items > WORKGROUP_ITEMS.into() {
        fail!(
            Span::UNDEFINED,
            "a workgroup of {name:?} has {items} items, but may have 1 to {WORKGROUP_ITEMS}"
        );
    }
    bindings.sort_by_key(|(binding, _)| binding.slot);
    let (bindings, resources) = bindings.into_iter().unzip();
    let features = features(valid);
    Ok((
        Interface { name, workgroup_size, bindings, immediates, workgroup_bytes, features },
        resources,
    ))
}
