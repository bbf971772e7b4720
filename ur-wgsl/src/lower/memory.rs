//! Lowers addresses, loads, stores and constructors of values in memory, by WGSL's layout rules.
//! Every index into memory passes through `element`, which checks it.

use smallvec::{SmallVec, smallvec};

use super::{Lowerer, Scalars, Val, check_private, term_type};
use crate::convention;
use crate::front::CompileResult;
use crate::front::types::{Count, Type};
use crate::ir::{Address, Input, Memory, Ordering, Space, Term, Ty};

/// The index that stands for a memory of any size that holds only zeros.
const ZEROS: usize = usize::MAX;

/// An array of up to this many bytes is copied without a loop.
const SHORT_ARRAY_BYTES: u32 = 32;

#[derive(Clone)]
pub(super) struct Pointer<'a> {
    pub(super) at: Address,
    /// Where it lies in its array, if it points to an element of one.
    pub(super) element: Option<Element<'a>>,
}

#[derive(Clone)]
pub(super) struct Element<'a> {
    pub(super) array: Address,
    pub(super) index: Term<'a>,
    pub(super) length: Term<'a>,
}

/// The offset of each term of a value that is held in terms. An array or a struct gives `None`.
pub(super) fn offsets(ty: &Type) -> Option<SmallVec<[u32; 4]>> {
    let (rows, count) = match *ty {
        Type::Cooperative(_) => return Some(smallvec![0]),
        Type::Matrix { columns, rows, .. } => (rows, columns * rows),
        _ => (4, ty.scalar_count()?),
    };
    let width = ty.scalar()?.size();
    Some((0..count).map(|at| (at / rows * rows.next_power_of_two() + at % rows) * width).collect())
}

/// The type and offset of each member or element.
pub(super) fn parts(ty: &Type) -> impl Iterator<Item = (Type, u32)> {
    (0..).map_while(|index| ty.part(index))
}

/// Groups the offsets of a value's terms into those of its cells. Two `F16` that start a word are
/// one cell.
fn in_pairs(ty: Ty, offsets: &[u32]) -> impl Iterator<Item = &[u32]> {
    offsets.chunk_by(move |first, second| {
        ty == Ty::F16 && first.is_multiple_of(4) && *second == first + 2
    })
}

impl Address {
    pub(super) fn zeros() -> Self {
        Self::of(ZEROS)
    }

    /// The address of a cell in the `ty` that is here.
    pub(super) fn cell(&self, offset: u32, ty: &Type) -> Self {
        let ordering = if let Type::Atomic(_) = ty { Ordering::Atomic } else { Ordering::Plain };
        Self { ordering, ..self.plus(offset) }
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn memory(&mut self, memory: Memory) -> Address {
        self.memories.push(memory);
        Address::of(self.memories.len() - 1)
    }

    pub(super) fn private(&mut self, ty: &Type) -> CompileResult<Address> {
        check_private(ty.size().into(), self.size)?;
        Ok(self.memory(Memory::new(Space::Private, ty.size())))
    }

    /// Reads the value at an address whose contents do not change while the value is in use.
    pub(super) fn read(&self, at: Address, ty: &Type) -> Val<'a> {
        let Some(offsets) = offsets(ty) else { return Val::Stored(Box::new(at)) };
        let (builder, own) = (self.builder, term_type(ty));
        if at.memory == ZEROS {
            return Val::Scalars(smallvec![builder.number(own, 0); offsets.len()]);
        }
        let stored = if own == Ty::Bool { Ty::U32 } else { own };
        let mut numbers = Scalars::new();
        for cell in in_pairs(own, &offsets) {
            let at = at.cell(cell[0], ty);
            if cell.len() == 2 {
                let pair = builder.load(Ty::F16x2, &at);
                numbers.extend([pair.extract(0), pair.extract(1)]);
            } else {
                numbers.push(builder.load(stored, &at).convert(own));
            }
        }
        Val::Scalars(numbers)
    }

    /// Loads the current value at an address. An array or struct that may change is copied.
    pub(super) fn load(&mut self, at: Address, ty: &Type) -> CompileResult<Val<'a>> {
        if offsets(ty).is_some() || self.memories.get(at.memory).is_none_or(Memory::is_read_only) {
            return Ok(self.read(at, ty));
        }
        let copy = self.private(ty)?;
        self.copy(&copy, ty, &at)?;
        Ok(Val::Stored(Box::new(copy)))
    }

    pub(super) fn copy(&mut self, to: &Address, ty: &Type, from: &Address) -> CompileResult {
        self.store(to, ty, &self.read(from.clone(), ty))
    }

    /// Stores a value, and leaves its padding as it is.
    pub(super) fn store(&mut self, at: &Address, ty: &Type, value: &Val<'a>) -> CompileResult {
        self.count_work(1)?;
        let builder = self.builder;
        match (value, offsets(ty), ty.elements()) {
            (Val::Scalars(numbers), Some(offsets), _) => {
                let mut rest = &numbers[..];
                for cell in in_pairs(term_type(ty), &offsets) {
                    let content = match rest.split_off(..cell.len()).unwrap_or_default() {
                        [number] if number.ty() == Ty::Bool => number.convert(Ty::U32),
                        [number] => *number,
                        pair => builder.construct(pair),
                    };
                    builder.store(&at.cell(cell[0], ty), content);
                }
                Ok(())
            }
            (_, _, Some((element, Count::Fixed(count), stride)))
                if ty.size() > SHORT_ARRAY_BYTES =>
            {
                builder.repeat(count, |index| {
                    let [to, from] =
                        [at, value.address()].map(|array| array.indexed(index.value, stride));
                    self.copy(&to, &element, &from)
                })
            }
            _ => parts(ty).try_for_each(|(part, offset)| {
                self.copy(&at.plus(offset), &part, &value.address().plus(offset))
            }),
        }
    }

    /// Fills a variable from the kernel's 32-bit arguments, starting with the one at index `first`.
    pub(super) fn store_words(&self, at: &Address, ty: &Type, first: usize) {
        let Some(offsets) = offsets(ty) else {
            return parts(ty)
                .for_each(|(part, offset)| self.store_words(&at.plus(offset), &part, first));
        };
        for cell in offsets.into_iter().map(|offset| at.plus(offset)) {
            let word =
                |next| self.builder.input(Input::Word(first + cell.offset as usize / 4 + next));
            let value = match term_type(ty) {
                Ty::F16 => word(0).bitcast(Ty::F16x2).extract(cell.offset % 4 / 2),
                own if own.is_wide() => {
                    (word(0).convert(Ty::U64) | (word(1).convert(Ty::U64) << 32)).bitcast(own)
                }
                own => word(0).bitcast(own),
            };
            self.builder.store(&cell, value);
        }
    }

    /// Builds a value from its parts.
    pub(super) fn construct(&mut self, ty: &Type, values: Vec<Val<'a>>) -> CompileResult<Val<'a>> {
        if let Some(count) = ty.scalar_count() {
            let numbers: Scalars<'a> = values.into_iter().flat_map(Val::scalars).collect();
            return Ok(Val::Scalars(
                numbers.iter().copied().cycle().take(count as usize).collect(),
            ));
        }
        let at = self.private(ty)?;
        for ((part, offset), value) in parts(ty).zip(&values) {
            self.store(&at.plus(offset), &part, value)?;
        }
        Ok(Val::Stored(Box::new(at)))
    }

    /// The length of the runtime-sized array at an address.
    pub(super) fn array_length(&self, at: &Address) -> Term<'a> {
        self.builder.input(Input::Word(convention::length(at.memory)))
    }

    /// A pointer to an element, a column or a component of the `ty` at `at`.
    pub(super) fn element(&self, at: &Address, ty: &Type, index: Term<'a>) -> Pointer<'a> {
        let (_, count, stride) = ty.elements().expect("the checker has found elements here");
        let length = match count {
            _ if at.memory == ZEROS => return Pointer { at: at.clone(), element: None },
            Count::Fixed(count) => index.constant(count),
            Count::Runtime | Count::Override(_) => self.array_length(at),
        };
        let element =
            matches!(ty, Type::Array(_)).then(|| Element { array: at.clone(), index, length });
        Pointer { at: self.builder.element(at, index, stride, length), element }
    }
}
