//! Lowers addresses, loads, stores and constructors of values in memory, by WGSL's layout rules.
//! Every index into memory passes through `part`, which checks it.

use std::sync::Arc;

use naga::{Scalar, Span, TypeInner};
use smallvec::SmallVec;

use super::{Lowerer, Scalars, Val, check_private, ty_of};
use crate::convention;
use crate::front::{self, CompileResult, Diagnostic, fail};
use crate::ir::{Address, Input, Memory, Ordering, Space, Term, Ty};
use crate::limits::CONSTANT_BYTES;

/// The index that stands for a memory of any size that holds only zeros.
const ZEROS: usize = usize::MAX;

/// The scalar type of a scalar, vector or matrix, and the offset of each component. Other types
/// give `None`.
pub(super) fn cells(ty: &TypeInner) -> Option<(Scalar, SmallVec<[u32; 4]>)> {
    let (columns, rows, scalar) = match *ty {
        TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => (1, 1, scalar),
        TypeInner::Vector { size, scalar } => (1, size as u32, scalar),
        TypeInner::Matrix { columns, rows, scalar } => (columns as u32, rows as u32, scalar),
        _ => return None,
    };
    let offset = |at| (at / rows * rows.next_power_of_two() + at % rows) * u32::from(scalar.width);
    Some((scalar, (0..columns * rows).map(offset).collect()))
}

impl Address {
    pub(super) fn zeros() -> Self {
        Self { memory: ZEROS, ..Self::default() }
    }

    pub(super) fn cell(&self, offset: u32, ty: &TypeInner) -> Self {
        let bytes = cells(ty).map_or(0, |(scalar, _)| scalar.width.into());
        let is_atomic = matches!(ty, TypeInner::Atomic(_));
        let ordering = if is_atomic { Ordering::Atomic } else { Ordering::Plain };
        Self { bytes, ordering, ..self.plus(offset) }
    }
}

/// Groups the offsets of a value's components into those of its cells. Two `F16` that start a word
/// are one cell.
fn in_pairs(scalar: Scalar, offsets: &[u32]) -> impl Iterator<Item = &[u32]> {
    offsets.chunk_by(move |first, second| {
        scalar == Scalar::F16 && first.is_multiple_of(4) && *second == first + 2
    })
}

impl<'a> Lowerer<'a> {
    pub(super) fn memory(&mut self, memory: Memory) -> Address {
        self.memories.push(memory);
        Address::of(self.memories.len() - 1)
    }

    pub(super) fn private(&mut self, ty: &TypeInner) -> CompileResult<Address> {
        let bytes = front::size_of(&self.valid.module, ty)?;
        check_private(bytes, self.size)?;
        Ok(self.memory(Memory::new(Space::Private, bytes as u32)))
    }

    /// The type and offset of each member or element of `ty`, which has a fixed size.
    fn parts(
        &self,
        ty: &'a TypeInner,
    ) -> CompileResult<Box<dyn Iterator<Item = (&'a TypeInner, u32)> + 'a>> {
        let types = &self.valid.module.types;
        match ty {
            TypeInner::Struct { members, .. } => {
                Ok(Box::new(members.iter().map(|member| (&types[member.ty].inner, member.offset))))
            }
            &TypeInner::Array { base, size, stride } => {
                let length = front::length_of(&self.valid.module, size)?.unwrap_or(0);
                Ok(Box::new((0..length).map(move |index| (&types[base].inner, index * stride))))
            }
            _ => Err(Diagnostic::unsupported(Span::UNDEFINED, "values of this type are")),
        }
    }

    pub(super) fn zero(&mut self, ty: &'a TypeInner) -> CompileResult<Val<'a>> {
        // A zero value takes no memory in the IR, but does in naga's SPIR-V.
        check_constants(front::size_of(&self.valid.module, ty)?)?;
        self.read(Address::zeros(), ty)
    }

    /// Reads the value at an address whose contents do not change while the value is in use.
    pub(super) fn read(&mut self, at: Address, ty: &TypeInner) -> CompileResult<Val<'a>> {
        self.count_work(1)?;
        let Some((scalar, offsets)) = cells(ty) else { return Ok(Val::Address(at)) };
        let (builder, own) = (self.builder, ty_of(scalar));
        if at.memory == ZEROS {
            return Ok(Val::Scalars(offsets.iter().map(|_| builder.number(own, 0)).collect()));
        }
        let stored = if own == Ty::Bool { Ty::U32 } else { own };
        let mut numbers = Scalars::new();
        for cell in in_pairs(scalar, &offsets) {
            let at = at.cell(cell[0], ty);
            if cell.len() == 2 {
                let pair = builder.load(Ty::F16x2, &at);
                numbers.extend([pair.extract(0), pair.extract(1)]);
            } else {
                numbers.push(builder.load(stored, &at).convert(own));
            }
        }
        Ok(Val::Scalars(numbers))
    }

    /// Loads the current value at an address. An array or struct that may change is copied.
    pub(super) fn load(&mut self, at: Address, ty: &'a TypeInner) -> CompileResult<Val<'a>> {
        if cells(ty).is_some() || self.memories.get(at.memory).is_none_or(Memory::is_read_only) {
            return self.read(at, ty);
        }
        let copy = self.private(ty)?;
        self.store(&copy, ty, &Val::Address(at))?;
        Ok(Val::Address(copy))
    }

    /// Stores a value, and leaves its padding as it is.
    pub(super) fn store(
        &mut self,
        at: &Address,
        ty: &'a TypeInner,
        value: &Val<'a>,
    ) -> CompileResult {
        if self.memories.get(at.memory).is_none_or(Memory::is_read_only) {
            fail!(Span::UNDEFINED, "this writes to memory that is only read");
        }
        match (value, cells(ty), ty) {
            (Val::Scalars(numbers), Some((scalar, offsets)), _) => {
                let mut rest = &numbers[..];
                for cell in in_pairs(scalar, &offsets) {
                    let content = match rest.split_off(..cell.len()).unwrap_or_default() {
                        [number] if scalar == Scalar::BOOL => number.convert(Ty::U32),
                        [number] => *number,
                        pair => self.builder.construct(pair),
                    };
                    self.builder.store(&at.cell(cell[0], ty), content);
                }
                Ok(())
            }
            (Val::Address(from), _, &TypeInner::Array { base, size, stride }) => {
                let (length, element) =
                    (front::length_of(&self.valid.module, size)?, self.ty(base));
                self.builder.repeat(length.unwrap_or(0), |index| {
                    let value = self.read(from.indexed(index.value, stride), element)?;
                    self.store(&at.indexed(index.value, stride), element, &value)
                })
            }
            (Val::Address(from), ..) => self.parts(ty)?.try_for_each(|(member, offset)| {
                let value = self.read(from.plus(offset), member)?;
                self.store(&at.plus(offset), member, &value)
            }),
            _ => Err(Diagnostic::unsupported(Span::UNDEFINED, "this store is")),
        }
    }

    /// Fills a variable from the kernel's 32-bit arguments, starting with the one at index `first`.
    pub(super) fn store_words(
        &mut self,
        at: &Address,
        ty: &'a TypeInner,
        first: usize,
    ) -> CompileResult {
        let Some((scalar, offsets)) = cells(ty) else {
            return self
                .parts(ty)?
                .try_for_each(|(part, offset)| self.store_words(&at.plus(offset), part, first));
        };
        for cell in offsets.into_iter().map(|offset| at.cell(offset, ty)) {
            let word =
                |next| self.builder.input(Input::Word(first + cell.offset as usize / 4 + next));
            let value = match scalar.width {
                8 => (word(0).convert(Ty::U64) | (word(1).convert(Ty::U64) << 32))
                    .bitcast(ty_of(scalar)),
                4 => word(0).bitcast(ty_of(scalar)),
                _ => word(0).bitcast(Ty::F16x2).extract(cell.offset % 4 / 2),
            };
            self.builder.store(&cell, value);
        }
        Ok(())
    }

    /// Builds a value from its parts.
    pub(super) fn compose(
        &mut self,
        ty: &'a TypeInner,
        parts: Vec<Val<'a>>,
    ) -> CompileResult<Val<'a>> {
        self.count_work(parts.len())?;
        if cells(ty).is_some() {
            let numbers = parts.into_iter().map(Val::numbers).collect::<CompileResult<Vec<_>>>()?;
            return Ok(Val::Scalars(numbers.into_iter().flatten().collect()));
        }
        let is_constant = |part: &Val<'_>| match part {
            Val::Scalars(numbers) => numbers.iter().all(|number| number.value.bits().is_some()),
            Val::Address(at) => {
                at.memory == ZEROS
                    || at.is_constant()
                        && matches!(self.memories[at.memory].space, Space::Constant(_))
            }
        };
        if parts.iter().all(is_constant) {
            return self.table(ty, &parts);
        }
        let at = self.private(ty)?;
        self.parts(ty)?
            .zip(&parts)
            .try_for_each(|((part, offset), value)| self.store(&at.plus(offset), part, value))?;
        Ok(Val::Address(at))
    }

    /// Puts a constant array or struct into a constant memory, which all items share.
    fn table(&mut self, ty: &'a TypeInner, parts: &[Val<'a>]) -> CompileResult<Val<'a>> {
        let size = front::size_of(&self.valid.module, ty)?.next_multiple_of(4);
        check_constants(size)?;
        self.count_work(size as usize / 64)?;
        let mut data = vec![0; size as usize];
        for ((part, offset), value) in self.parts(ty)?.zip(parts) {
            let target =
                &mut data[offset as usize..][..front::size_of(&self.valid.module, part)? as usize];
            match (value, cells(part)) {
                (Val::Scalars(numbers), Some((scalar, offsets))) => {
                    for (number, offset) in numbers.iter().zip(offsets) {
                        let bits = number.value.bits().unwrap_or(0);
                        let width = scalar.width.into();
                        target[offset as usize..][..width]
                            .copy_from_slice(&bits.to_le_bytes()[..width]);
                    }
                }
                (Val::Address(at), _) => {
                    if let Some(Space::Constant(from)) =
                        self.memories.get(at.memory).map(|memory| &memory.space)
                    {
                        target.copy_from_slice(&from[at.offset as usize..][..target.len()]);
                    }
                }
                _ => return Err(Diagnostic::unsupported(Span::UNDEFINED, "this constant is")),
            }
        }
        let data = Arc::<[u8]>::from(data);
        let memory = *self.tables.entry(Arc::clone(&data)).or_insert(self.memories.len());
        if memory == self.memories.len() {
            self.memory(Memory { space: Space::Constant(data), bytes: size as u32, alignment: 16 });
        }
        Ok(Val::Address(Address { memory, ..Address::default() }))
    }

    pub(super) fn array_length(&self, at: &Address) -> CompileResult<Term<'a>> {
        if at.memory >= self.bindings {
            return Err(Diagnostic::unsupported(Span::UNDEFINED, "this array is"));
        }
        Ok(self.builder.input(Input::Word(convention::length(at.memory))))
    }

    /// The address of a member, element, column or component of the `ty` at `at`.
    pub(super) fn part(
        &self,
        at: &Address,
        ty: &TypeInner,
        index: Term<'a>,
    ) -> CompileResult<Address> {
        let (length, stride) = match *ty {
            TypeInner::Struct { ref members, .. } => {
                return Ok(at.plus(members[index.value.bits().unwrap_or(0) as usize].offset));
            }
            TypeInner::Array { size, stride, .. } => {
                (front::length_of(&self.valid.module, size)?, stride)
            }
            TypeInner::Vector { size, scalar } => (Some(size as u32), scalar.width.into()),
            TypeInner::Matrix { columns, rows, scalar } => {
                (Some(columns as u32), (rows as u32).next_power_of_two() * u32::from(scalar.width))
            }
            _ => return Err(Diagnostic::unsupported(Span::UNDEFINED, "indexing this type is")),
        };
        Ok(match length {
            _ if at.memory == ZEROS => at.clone(),
            Some(length) => self.builder.element(at, index, stride, length),
            None => self.builder.element(at, index, stride, self.array_length(at)?),
        })
    }
}

pub(super) fn check_constants(bytes: u64) -> CompileResult {
    if bytes > CONSTANT_BYTES.into() {
        fail!(
            Span::UNDEFINED,
            "constant arrays and structs take {bytes} bytes, but the limit is {CONSTANT_BYTES}"
        );
    }
    Ok(())
}
