//! Reflection: reads an entry point's `Interface` from its typed tree. `Module::compile` calls it
//! before lowering. An interface that it returns is within the limits on bindings and workgroups.

use std::collections::HashMap;
use std::sync::Arc;

use ur_core::{Access, Features};

use super::builtin::Kind;
use super::tree::{EntryPoint, Expr, ExprKind, Function, GlobalId, Input, Program, Root};
use super::types::{self, Contents, Count, Space};
use super::{CompileResult, Diagnostic, fail};
use crate::limits::{BINDINGS, IMMEDIATE_BYTES, UNIFORM_BYTES, WORKGROUP_BYTES, WORKGROUP_ITEMS};
use crate::{AddressSpace, Binding, Immediates, Interface, Member, Parts, Scalar, Type};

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

/// The structs that have been described, by name, so that each is described once.
#[derive(Default)]
struct Structs(HashMap<String, Arc<Type>>);

impl Structs {
    fn describe(&mut self, ty: &types::Type) -> Arc<Type> {
        let name = ty.to_string();
        let parts = match (ty, ty.elements()) {
            (types::Type::Struct(_), _) if let Some(known) = self.0.get(&name) => {
                return Arc::clone(known);
            }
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
        let described = Arc::new(Type::new(name, ty.size().into(), ty.alignment().into(), parts));
        if let types::Type::Struct(structure) = ty {
            self.0.insert(structure.name.clone(), Arc::clone(&described));
        }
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

/// Returns the interface of a specialised program, and the variable of each of its bindings.
pub(crate) fn interface(program: &Program) -> CompileResult<(Interface, Vec<GlobalId>)> {
    let (function, &EntryPoint { workgroup_size, .. }) = program.entry_point();
    let (mut bindings, mut immediates, mut workgroup_bytes) = (Vec::new(), None, 0_u64);
    let mut structs = Structs::default();
    for id in program.used_globals() {
        let global = &program.globals[id];
        let (name, size) = (global.name.clone(), u64::from(global.ty.size()));
        let (size, limit, what) = match global.space {
            Space::Handle => {
                return Err(Diagnostic::unsupported(global.span, "textures and samplers are"));
            }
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
        if let Some(slot) = global.slot {
            let (accesses, root) = (&function.accesses, Root::Global(id));
            let access = match (accesses.reads.contains(root), accesses.writes.contains(root)) {
                (true, true) => Access::ReadWrite,
                (false, true) => Access::WriteOnly,
                (_, false) => Access::ReadOnly,
            };
            let space = match global.space {
                Space::Uniform => AddressSpace::Uniform,
                _ => AddressSpace::Storage,
            };
            bindings.push((
                Binding { name, slot, space, access, ty: structs.describe(&global.ty) },
                id,
            ));
            if bindings.len() > BINDINGS {
                fail!(global.span, "the entry point uses more than {BINDINGS} bindings");
            }
        } else if global.space == Space::Immediate {
            immediates = Some(Immediates { name, ty: structs.describe(&global.ty) });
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
    let (bindings, globals) = bindings.into_iter().unzip();
    let features = features(program);
    Ok((
        Interface { name, workgroup_size, bindings, immediates, workgroup_bytes, features },
        globals,
    ))
}
