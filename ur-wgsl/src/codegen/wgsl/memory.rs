//! WGSL's memories, each of which is an array of one type. An access that is wider than an element is split.
//! One that is narrower takes a part of the element, and a store never changes the other parts.

use ur_core::Instructions;

use super::operation::{at_run_time, from_words, hide, name, to_words, type_name, words_of};
use super::{Printer, input};
use crate::codegen::Description;
use crate::convention;
use crate::ir::{
    Address, Atomic, Binary, Input, Kernel, MatrixAccess, Op, Ordering, Space, StmtKind, Ty, Value,
};

/// The elements of a memory's array.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    /// `f16`, so that items can store neighbouring halves at once.
    Halves,
    /// `U32`, `U32x2` or `U32x4`, or `F32` in a memory with matrices of those.
    Words(Ty),
    /// Atomics of this integer type.
    Atomics(Ty),
}

impl View {
    fn ty(self) -> Ty {
        match self {
            Self::Halves => Ty::F16,
            Self::Words(ty) | Self::Atomics(ty) => ty,
        }
    }

    pub(super) fn bytes(self) -> u32 {
        self.ty().bytes()
    }

    pub(super) fn element(self) -> String {
        match self {
            Self::Atomics(ty) => format!("atomic<{}>", type_name(ty)),
            _ => type_name(self.ty()),
        }
    }
}

/// How a kernel accesses one memory. Sizes are in bytes.
#[derive(Clone, Default)]
struct Uses {
    widest: u32,
    narrowest_store: Option<u32>,
    widest_atomic: u32,
    has_signed_extreme: bool,
    has_volatile: bool,
    /// The size of its matrices' elements, whose type the array must have.
    matrix_element: Option<u32>,
}

/// Whether this is a `workgroupUniformLoad`. It must not become an `atomicLoad`: Direct3D's compiler takes the
/// result of that to differ between items, and refuses a barrier that depends on it.
fn is_uniform_load(kernel: &Kernel, at: &Address) -> bool {
    at.is_uniform && kernel.memories[at.memory].space == Space::Workgroup
}

/// Chooses the widest elements for each memory that no store would have to share with another item's.
pub(super) fn views(kernel: &Kernel, device: &Description) -> Vec<View> {
    let mut all = vec![Uses::default(); kernel.memories.len()];
    kernel.walk(|statement| {
        let Some(at) = statement.address() else { return };
        let uses = &mut all[at.memory];
        uses.widest = uses.widest.max(at.bytes);
        uses.has_volatile |= at.ordering == Ordering::Volatile && !is_uniform_load(kernel, at);
        if at.ordering == Ordering::Atomic {
            uses.widest_atomic = uses.widest_atomic.max(at.bytes);
        }
        match statement.kind {
            StmtKind::Store(..) => {
                uses.narrowest_store = Some(at.bytes.min(uses.narrowest_store.unwrap_or(16)));
            }
            StmtKind::Let(value, Op::Atomic(Atomic::Min | Atomic::Max, ..)) => {
                uses.has_signed_extreme |= value.ty().is_signed();
            }
            StmtKind::StoreMatrix(..) | StmtKind::Let(_, Op::Matrix(_)) => {
                uses.matrix_element = Some(at.bytes);
            }
            _ => {}
        }
    });
    let has_matrices = kernel.uses(Ty::is_matrix);
    let view = |(id, uses): (usize, &Uses)| {
        let stores_halves = [uses.narrowest_store, uses.matrix_element].contains(&Some(2));
        let shares_words = stores_halves && kernel.memories[id].space != Space::Private;
        // WGSL has no volatile load, but an atomic one also happens once. It cannot go with matrices.
        let loads_once = uses.has_volatile && !has_matrices;
        let has_halves = device.has(Instructions::F16);
        match (uses.widest_atomic, uses.has_signed_extreme) {
            (8, true) => View::Atomics(Ty::I64),
            (8, false) => View::Atomics(Ty::U64),
            (4, true) => View::Atomics(Ty::I32),
            (4, false) => View::Atomics(Ty::U32),
            _ if loads_once || (shares_words && !has_halves) => View::Atomics(Ty::U32),
            _ if stores_halves && has_halves => View::Halves,
            _ if uses.matrix_element.is_some() => View::Words(Ty::F32),
            _ => View::Words(Ty::words(uses.widest.min(uses.narrowest_store.unwrap_or(16)))),
        }
    };
    all.iter().enumerate().map(view).collect()
}

/// Where a cell is within an element that is no vector.
pub(super) struct Part {
    /// The element, as a reference.
    pub(super) element: String,
    /// The cell's first bit.
    pub(super) shift: String,
    /// A value of the element's size that has ones in the cell.
    pub(super) mask: String,
}

impl Printer<'_> {
    /// Declares the offset of an address, in units of so many bytes. A binding is below 4 GiB.
    fn index(&mut self, at: &Address, bytes: u32) -> String {
        // The terms are added in the largest unit that divides them all.
        let (whole, rest) = (at.offset / bytes, at.offset % bytes);
        let strides = at.indices.iter().map(|&(_, stride)| stride);
        let unit = 1 << strides.fold(bytes | rest, |all, stride| all | stride).trailing_zeros();
        let term = |&(index, stride): &(Value, u32)| match stride / unit {
            1 => at_run_time(index),
            factor => format!("{} * {factor}u", at_run_time(index)),
        };
        let mut terms: Vec<_> = at.indices.iter().map(term).collect();
        if unit < bytes {
            terms.push(format!("{}u", rest / unit));
            terms = vec![format!("(({}) >> {}u)", terms.join(" + "), (bytes / unit).ilog2())];
        }
        if self.device.has_offset(self.kernel, at.memory) {
            let offset = input(Input::Word(convention::offset(at.memory)));
            terms.push(format!("({offset} >> {}u)", bytes.ilog2()));
        }
        let memory = &self.kernel.memories[at.memory];
        if !memory.is_buffer() && at.offset + at.bytes > memory.bytes {
            // Its guard is false, but Direct3D's compiler refuses a constant index out of bounds.
            terms.push("zero".into());
        }
        terms.push(format!("{whole}u"));
        self.temporary("let", terms.join(" + "))
    }

    /// References to the elements that make up a cell.
    pub(super) fn elements(&mut self, at: &Address) -> Vec<String> {
        let bytes = self.views[at.memory].bytes();
        let first = self.index(at, bytes);
        (0..at.bytes / bytes).map(|next| format!("m{}[{first} + {next}u]", at.memory)).collect()
    }

    /// Finds a cell that is no wider than its memory's elements, which are scalars.
    pub(super) fn part(&mut self, at: &Address) -> Part {
        let (view, index) = (self.views[at.memory], self.index(at, at.bytes));
        let (parts, bits) = (view.bytes() / at.bytes, 8 * at.bytes);
        let shift = format!("({index} % {parts}u * {bits}u)");
        let ones = name(Value::Constant(view.ty().unsigned(), u64::MAX >> (64 - bits)));
        let element = format!("m{}[{index} / {parts}u]", at.memory);
        Part { element, mask: format!("({ones} << {shift})"), shift }
    }

    fn read(&mut self, at: &Address, element: &str) -> String {
        match self.views[at.memory] {
            View::Atomics(_) if self.follows_barrier && is_uniform_load(self.kernel, at) => {
                self.temporary("let", format!("workgroupUniformLoad(&{element})"))
            }
            View::Atomics(_) => self.temporary("let", format!("atomicLoad(&{element})")),
            _ => self.temporary("let", element),
        }
    }

    pub(super) fn load(&mut self, ty: Ty, at: &Address) -> String {
        let view = self.views[at.memory];
        let mut words = Vec::new();
        if at.bytes >= view.bytes() {
            for element in self.elements(at) {
                words.extend(words_of(view.ty(), &self.read(at, &element)));
            }
            if view == View::Halves && at.bytes > 2 {
                let join = |pair: &[String]| format!("({} | ({} << 16u))", pair[0], pair[1]);
                words = words.chunks(2).map(join).collect();
            }
        } else if let View::Words(Ty::U32x2 | Ty::U32x4) = view {
            let (index, count) = (self.index(at, at.bytes.min(4)), view.bytes() / 4);
            let word =
                |word: String| format!("m{}[{word} / {count}u][{word} % {count}u]", at.memory);
            words = match at.bytes {
                2 => {
                    let pair = word(format!("({index} / 2u)"));
                    vec![format!("(({pair} >> ({index} % 2u * 16u)) & 0xffffu)")]
                }
                _ => (0..at.bytes / 4).map(|next| word(format!("({index} + {next}u)"))).collect(),
            };
        } else {
            let Part { element, shift, mask } = self.part(at);
            let (bits, whole) = (type_name(view.ty().unsigned()), self.read(at, &element));
            words.push(format!("u32((bitcast<{bits}>({whole}) & {mask}) >> {shift})"));
        }
        if at.ordering == Ordering::Volatile && !matches!(view, View::Atomics(_)) {
            words.iter_mut().for_each(|word| *word = hide(Ty::U32, word));
        }
        from_words(ty, &words)
    }

    pub(super) fn store(&mut self, at: &Address, value: Value) {
        let (view, mut words) = (self.views[at.memory], to_words(value));
        if at.bytes < view.bytes() {
            return self.store_part(at, value, &words[0]);
        }
        if view == View::Halves {
            words =
                words.iter().flat_map(|word| [word.clone(), format!("{word} >> 16u")]).collect();
        }
        let contents = words.chunks(view.bytes().div_ceil(4) as usize);
        for (element, words) in self.elements(at).into_iter().zip(contents) {
            let content = from_words(view.ty(), words);
            self.line(match view {
                View::Atomics(_) => format!("atomicStore(&{element}, {content});"),
                _ => format!("{element} = {content};"),
            });
        }
    }

    fn store_part(&mut self, at: &Address, value: Value, word: &str) {
        if at.ordering == Ordering::Atomic {
            self.update(at, value.ty(), None, |_| name(value));
            return;
        }
        let (view, Part { element, shift, mask }) = (self.views[at.memory], self.part(at));
        let bits = format!("(({}({word}) << {shift}) & {mask})", type_name(view.ty().unsigned()));
        if let View::Atomics(ty) = view {
            let ty = type_name(ty);
            for (op, operand) in [(Binary::And, format!("~{mask}")), (Binary::Or, bits)] {
                self.line(format!("atomic{op:?}(&{element}, bitcast<{ty}>({operand}));"));
            }
        } else {
            // Only private memory gets here, which no other item writes.
            self.line(format!("{element} = ({element} & ~{mask}) | {bits};"));
        }
    }

    /// The suffix of the function that loads or stores a matrix, and its pointer and stride.
    pub(super) fn matrix_place(&mut self, access: &MatrixAccess) -> (&'static str, String) {
        let array = &access.array;
        let first = self.index(&array.indexed(access.first, array.bytes), array.bytes);
        // wgpu 31 takes only names as these operands.
        let stride = self.temporary("let", name(access.stride));
        let pointer = self.temporary("let", format!("&m{}[{first}]", array.memory));
        (if access.is_row_major { "T" } else { "" }, format!("{pointer}, {stride}"))
    }
}
