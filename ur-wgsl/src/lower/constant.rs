//! Lowers constants. An array or a struct goes into a constant memory, which all items share, and
//! equal ones share a memory.

use std::collections::HashMap;
use std::sync::Arc;

use super::memory::{offsets, parts};
use super::{Lowerer, Val, ty_of};
use crate::front::constant::Value;
use crate::front::types::Type;
use crate::front::{CompileResult, Span, fail};
use crate::ir::{self, Address, Memory, Space};
use crate::limits::CONSTANT_BYTES;

/// The memories of the constants that have been lowered.
#[derive(Default)]
pub(super) struct Tables {
    /// By the address of the constant's parts, which the program keeps alive.
    by_identity: HashMap<*const Value, usize>,
    by_contents: HashMap<Arc<[u8]>, usize>,
}

pub(super) fn check_size(bytes: u64) -> CompileResult {
    if bytes > CONSTANT_BYTES.into() {
        fail!(
            Span::UNDEFINED,
            "constant arrays and structs take {bytes} bytes, but the limit is {CONSTANT_BYTES}"
        );
    }
    Ok(())
}

/// Lays out a value at the start of `bytes`, which are zero.
fn lay_out(value: &Value, ty: &Type, bytes: &mut [u8]) {
    match (value, offsets(ty).zip(ty.scalar())) {
        (Value::Numbers(numbers), Some((offsets, scalar))) => {
            let width = scalar.size() as usize;
            for (number, offset) in numbers.iter().zip(offsets) {
                let bits = number.to_bits(scalar).to_le_bytes();
                bytes[offset as usize..][..width].copy_from_slice(&bits[..width]);
            }
        }
        (Value::Parts(values), _) => {
            for (value, (part, offset)) in values.iter().zip(parts(ty)) {
                lay_out(value, &part, &mut bytes[offset as usize..]);
            }
        }
        _ => {}
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn constant(&mut self, value: &'a Value, ty: &Type) -> CompileResult<Val<'a>> {
        Ok(match (value, ty.scalar()) {
            (Value::Numbers(numbers), Some(scalar)) => {
                let constant = |bits| self.builder.term(ir::Value::Constant(ty_of(scalar), bits));
                Val::Scalars(
                    numbers.iter().map(|number| constant(number.to_bits(scalar))).collect(),
                )
            }
            (Value::Parts(parts), _) => {
                let memory = match self.tables.by_identity.get(&parts.as_ptr()) {
                    Some(&known) => known,
                    None => self.table(value, ty)?,
                };
                self.tables.by_identity.insert(parts.as_ptr(), memory);
                Val::Stored(Box::new(Address::of(memory)))
            }
            _ => self.read(Address::zeros(), ty),
        })
    }

    fn table(&mut self, value: &Value, ty: &Type) -> CompileResult<usize> {
        let size = ty.size().next_multiple_of(4);
        check_size(size.into())?;
        self.count_work(size as usize / 4)?;
        let mut data = vec![0; size as usize];
        lay_out(value, ty, &mut data);
        let (data, next) = (Arc::<[u8]>::from(data), self.memories.len());
        let memory = *self.tables.by_contents.entry(Arc::clone(&data)).or_insert(next);
        if memory == next {
            self.memory(Memory::new(Space::Constant(data), size));
        }
        Ok(memory)
    }
}
