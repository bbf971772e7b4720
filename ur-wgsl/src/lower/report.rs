//! Lowers the checks of checked mode and `debugPrintf`, as ordinary IR that writes the report buffer.
//! An item keeps its first failed check in private memory, and reports it when it ends. So a check has
//! no branch and no atomic, and may be in a function that is not inlined.

use std::collections::HashMap;

use super::expression::as_index;
use super::{Lowerer, Scalars, Val};
use crate::convention::{TextureWords, report};
use crate::front::Span;
use crate::front::builtin::Builtin;
use crate::front::texture::Texture;
use crate::front::tree::{Expr, GlobalId};
use crate::front::types::Count;
use crate::ir::{Address, Atomic, Input, MatrixAccess, Memory, Op, Space, Term, Ty};
use crate::limits::PRINTED_MESSAGES;
use crate::report::{Check, Site};

/// The state of checked mode.
pub(super) struct Checks {
    /// The item's first failed check, as the words from `report::SITE` on.
    failure: Address,
    /// The module-scope variable in each memory that holds one.
    variables: HashMap<usize, GlobalId>,
    pub(super) sites: Vec<Site>,
    /// The statements that the checks have added, which do not count towards the limit.
    pub(super) operations: usize,
}

/// The words of a failed check: its site, two operands, and the length.
const FAILURE_WORDS: u32 = 4;

impl Val<'_> {
    fn memory(&self) -> Option<usize> {
        match self {
            Self::Scalars(_) | Self::Sampler { .. } => None,
            Self::Texture { memory, .. } => Some(*memory),
            Self::Stored(_) | Self::Pointer(_) => Some(self.address().memory),
        }
    }
}

/// The one or two `U32` that hold a scalar, the low one first. An `F16` becomes an `F32`.
fn words(scalar: Term<'_>) -> Scalars<'_> {
    match scalar.ty() {
        Ty::Bool => [scalar.convert(Ty::U32)][..].into(),
        ty if ty.is_wide() => {
            let bits = scalar.bitcast(Ty::U64);
            [bits, bits >> 32].map(|half| half.convert(Ty::U32))[..].into()
        }
        _ => [scalar.without_half().bitcast(Ty::U32)][..].into(),
    }
}

impl<'a> Lowerer<'a> {
    /// Turns checked mode on. The module-scope variables have their memories by now.
    pub(super) fn start_checks(&mut self) {
        let failure = self.memory(Memory::new(Space::Private, 4 * FAILURE_WORDS));
        for word in 0..FAILURE_WORDS {
            self.builder.store(&failure.plus(4 * word), self.builder.number(Ty::U32, 0));
        }
        let variables = self.globals.iter().filter_map(|(&id, own)| Some((own.memory()?, id)));
        let variables = variables.collect();
        self.checks = Some(Checks { failure, variables, sites: Vec::new(), operations: 0 });
    }

    /// Reports the item's failed check, if it has one and no other item has reported.
    pub(super) fn finish_checks(&mut self) {
        let Some(checks) = self.checks.as_ref().filter(|own| !own.sites.is_empty()) else { return };
        let (builder, failure) = (self.builder, checks.failure.clone());
        let (status, site) = (self.report(report::STATUS), self.report(report::SITE));
        builder.when(!builder.load(Ty::U32, &failure).eq(0), || {
            let before = self.update(Atomic::Or, &status, report::OUT_OF_BOUNDS);
            builder.when((before & report::OUT_OF_BOUNDS).eq(0), || {
                for offset in (0..FAILURE_WORDS).map(|word| 4 * word) {
                    builder.store(&site.plus(offset), builder.load(Ty::U32, &failure.plus(offset)));
                }
            });
        });
    }

    /// The address of a word of the report buffer, which the kernel takes from now on.
    fn report(&mut self, word: u32) -> Address {
        let memory = self.report.unwrap_or_else(|| {
            let bytes = 4 * report::words(&self.program.formats);
            self.memory(Memory::new(Space::Buffer { writes: true }, bytes)).memory
        });
        self.report = Some(memory);
        report::address(memory, word)
    }

    fn update(&self, kind: Atomic, at: &Address, operand: u32) -> Term<'a> {
        let operand = self.builder.number(Ty::U32, operand).value;
        self.builder.emit(Ty::U32, Op::Atomic(kind, at.clone(), operand))
    }

    /// In checked mode, adds a check of an access to `target`, whose source is at `span`. `test` gives
    /// whether it is in bounds, the one or two words that describe it, and the length.
    fn check(
        &mut self,
        check: Check,
        (target, span): (&Val<'a>, Span),
        test: impl FnOnce() -> (Term<'a>, Scalars<'a>, Term<'a>),
    ) {
        let (builder, Some(checks)) = (self.builder, &mut self.checks) else { return };
        let written = builder.written();
        let variable = target.memory().and_then(|memory| checks.variables.get(&memory));
        let variable = variable.map(|&id| self.program.globals[id].span);
        checks.sites.push(Site { check, access: builder.span(), target: span, variable });
        let (is_within, operands, length) = test();
        let is_first = !is_within & builder.load(Ty::U32, &checks.failure).eq(0);
        let site = length.constant(checks.sites.len() as u32);
        let all = [(report::SITE, site), (report::LENGTH, length)];
        for (word, value) in all.into_iter().chain((report::OPERANDS..).zip(operands)) {
            let at = checks.failure.plus(4 * (word - report::SITE));
            builder.store(&at, is_first.select(value, builder.load(Ty::U32, &at)));
        }
        checks.operations += builder.written() - written;
    }

    /// Checks that an integer of any type is below a length. `name` is what an error calls it.
    fn check_below(
        &mut self,
        name: &'static str,
        target: (&Val<'a>, Span),
        index: Term<'a>,
        length: impl FnOnce() -> Term<'a>,
    ) {
        self.check(Check::Index { name, ty: index.ty() }, target, || {
            let length = length();
            (as_index(index).lt(length), words(index), length)
        });
    }

    /// Checks an index into an array, a matrix or a vector, of which `base` is the expression.
    pub(super) fn check_index(&mut self, base: &Expr, whole: &Val<'a>, index: Term<'a>) {
        if self.checks.is_none() {
            return;
        }
        let length = match base.stored_type().elements() {
            Some((_, Count::Fixed(count), _))
                if index.value.bits().is_some_and(|index| index < count.into()) =>
            {
                return;
            }
            Some((_, Count::Fixed(count), _)) => self.builder.number(Ty::U32, count),
            // A variable that is never accessed has no memory, and so no length.
            _ if whole.address().memory == Address::zeros().memory => return,
            _ => self.array_length(whole.address()),
        };
        self.check_below("index", (whole, base.span), index, || length);
    }

    /// Checks the coordinates, the layer and the level of a call that loads or stores a texel.
    pub(super) fn check_texel(
        &mut self,
        function: Builtin,
        ty: Texture,
        span: Span,
        values: &[Val<'a>],
    ) {
        let (Builtin::TextureLoad | Builtin::TextureStore, Some(_), &Val::Texture { word, .. }) =
            (function, &self.checks, &values[0])
        else {
            return;
        };
        let (builder, has_layers) = (self.builder, ty.shape.has_layers());
        let (place, rest) = values[1..].split_at(1 + usize::from(has_layers));
        let names =
            ["x coordinate", "y coordinate", if has_layers { "layer" } else { "z coordinate" }];
        let sizes = TextureWords::from_fn(|index| word + index).size;
        for (axis, at) in place.iter().cloned().flat_map(Val::scalars).enumerate() {
            let size = || builder.input(Input::Word(sizes[axis]));
            self.check_below(names[axis], (&values[0], span), at, size);
        }
        if let (Builtin::TextureLoad, [level]) = (function, rest) {
            let level = level.clone().scalars()[0];
            self.check_below("level", (&values[0], span), level, || builder.number(Ty::U32, 1));
        }
    }

    /// Checks that all of a cooperative matrix with `size` rows is in its array.
    pub(super) fn check_matrix(&mut self, access: &MatrixAccess, size: u32, at: (&Val<'a>, Span)) {
        let builder = self.builder;
        self.check(Check::Matrix { size }, at, || {
            let length = access.length.expect("lowering gives every matrix a length");
            let [first, stride, length] =
                [access.first, access.stride, length].map(|value| builder.term(value));
            // The index of the last element may not fit 32 bits, so this divides.
            let room = length - first;
            let has_row = first.lt(length) & !room.lt(size);
            (has_row & stride.le((room - size) / (size - 1)), [first, stride][..].into(), length)
        });
    }

    /// Lowers `debugPrintf`, whose first value is the index of its format.
    pub(super) fn print(&mut self, values: Vec<Val<'a>>) {
        let builder = self.builder;
        let [status, low, high, messages] =
            [report::STATUS, report::COUNT, report::COUNT + 1, report::MESSAGES]
                .map(|word| self.report(word));
        let number = self.update(Atomic::Add, &low, 1);
        builder.when(number.eq(0), || _ = self.update(Atomic::Or, &status, report::PRINTED));
        builder.when(number.eq(u32::MAX), || _ = self.update(Atomic::Add, &high, 1));
        let message = builder.element(&messages, number, 4 * self.message_words, PRINTED_MESSAGES);
        for (index, word) in (0..).zip(values.into_iter().flat_map(Val::scalars).flat_map(words)) {
            builder.store(&message.plus(4 * index), word);
        }
    }
}
