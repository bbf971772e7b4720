//! Reads a shader's parameters, and numbers its variables as the adapter binds them: the buffers from 0 in one
//! group, in the order of their slots, and then the values if they do not fit the immediate data.

use std::ops::Range;

use naga::{AddressSpace, Expression, Module, ResourceBinding, StorageAccess, TypeInner};
use ur_core::{Error, ErrorKind, Result};

/// The most bytes of values that a kernel takes, which every device binds as a uniform buffer.
const MOST_VALUE_BYTES: u32 = 16 << 10;

/// What every entry point of a module takes.
#[derive(Default)]
pub(crate) struct Interface {
    pub(crate) buffers: Vec<BufferParameter>,
    /// Where each value is among the values' bytes.
    pub(crate) values: Vec<Range<usize>>,
    /// The size of all the values, a multiple of 4.
    pub(crate) value_bytes: u32,
    /// Whether the values are in a uniform buffer, and not immediate data.
    pub(crate) has_uniform_values: bool,
    pub(crate) local_bytes: u64,
    /// The size of the variables that are `private`, where generated code has all its arrays.
    pub(crate) private_bytes: u64,
}

pub(crate) struct BufferParameter {
    pub(crate) is_written: bool,
    /// The size of its type, with one element of a runtime array.
    pub(crate) least_bytes: u32,
}

pub(crate) enum GroupSize {
    Fixed([u32; 3]),
    /// Each launch sets the overrides that have these keys.
    Overrides([String; 3]),
}

fn unsupported<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// Reads the module's parameters and gives them their slots. The device takes so many bytes of immediate data.
pub(crate) fn bind_parameters(module: &mut Module, immediate_bytes: u32) -> Result<Interface> {
    let size_of = |ty| module.types[ty].inner.try_size(module.to_ctx()).unwrap_or(0);
    let (mut interface, mut buffers, mut values) = (Interface::default(), Vec::new(), None);
    for (handle, variable) in module.global_variables.iter() {
        let (name, size) = (variable.name.as_deref().unwrap_or_default(), size_of(variable.ty));
        match variable.space {
            AddressSpace::Storage { .. } | AddressSpace::Uniform => {
                buffers.push((variable.binding, handle, size));
            }
            AddressSpace::Immediate if values.is_none() && size <= MOST_VALUE_BYTES => {
                let range = |offset: u32, size: u32| offset as usize..(offset + size) as usize;
                interface.values = match &module.types[variable.ty].inner {
                    TypeInner::Struct { members, .. } => {
                        members.iter().map(|own| range(own.offset, size_of(own.ty))).collect()
                    }
                    _ => vec![range(0, size)],
                };
                (interface.value_bytes, values) = (size.next_multiple_of(4), Some(handle));
            }
            AddressSpace::WorkGroup => interface.local_bytes += u64::from(size),
            AddressSpace::Private => interface.private_bytes += u64::from(size),
            _ => {
                return unsupported(format!(
                    "a kernel takes buffers and one `var<immediate>` of up to {MOST_VALUE_BYTES} \
                    bytes, but not {name:?}"
                ));
            }
        }
    }
    buffers.sort_by_key(|&(slot, ..)| slot);
    let slot = |index: usize| Some(ResourceBinding { group: 0, binding: index as u32 });
    for (index, &(_, handle, least_bytes)) in buffers.iter().enumerate() {
        let variable = &mut module.global_variables[handle];
        let is_written = matches!(variable.space, AddressSpace::Storage { access } if access != StorageAccess::LOAD);
        // A uniform buffer would have other limits and another alignment than every other argument.
        if !is_written {
            variable.space = AddressSpace::Storage { access: StorageAccess::LOAD };
        }
        variable.binding = slot(index);
        interface.buffers.push(BufferParameter { is_written, least_bytes });
    }
    if let Some(handle) = values.filter(|_| interface.value_bytes > immediate_bytes) {
        let variable = &mut module.global_variables[handle];
        (variable.space, variable.binding) = (AddressSpace::Uniform, slot(buffers.len()));
        interface.has_uniform_values = true;
    }
    Ok(interface)
}

/// Declares every buffer as written. wgpu lets a dispatch bind one buffer twice only with the same access.
pub(crate) fn declare_written(module: &mut Module) {
    for (_, variable) in module.global_variables.iter_mut() {
        if let AddressSpace::Storage { access } = &mut variable.space {
            *access |= StorageAccess::STORE;
        }
    }
}

pub(crate) fn group_size(module: &Module, entry_point: &naga::EntryPoint) -> Result<GroupSize> {
    let Some(expressions) = entry_point.workgroup_size_overrides else {
        return Ok(GroupSize::Fixed(entry_point.workgroup_size));
    };
    let keys = expressions.map(|expression| match module.global_expressions[expression?] {
        Expression::Override(handle) => {
            let constant = &module.overrides[handle];
            constant.id.map(|id| id.to_string()).or_else(|| constant.name.clone())
        }
        _ => None,
    });
    match keys {
        [Some(x), Some(y), Some(z)] if x != y && y != z && x != z => {
            Ok(GroupSize::Overrides([x, y, z]))
        }
        _ => unsupported(format!(
            "the workgroup size of {:?} must be constant, or three different overrides",
            entry_point.name
        )),
    }
}
