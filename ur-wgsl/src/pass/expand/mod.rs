//! Expands the operations that a target lacks into ones that it has. The results are the same, or for
//! floats within WGSL's accuracy.

mod float;
pub(super) mod half;
mod subgroup;

use ur_core::Instructions;

pub(super) use self::subgroup::flatten_workgroup;
use super::{Profile, retype};
use crate::ir::{
    Address, Atomic, Binary, Builder, Kernel, Op, Ordering, StmtKind, Term, Ty, Value,
};

/// What decides how an operation is expanded.
struct Expander<'a> {
    builder: &'a Builder,
    profile: &'a Profile,
    size: [u32; 3],
    subgroups_diverge: bool,
    /// For each memory, whether it is an array of integers, in which a float has no atomics.
    is_typed: Vec<bool>,
}

pub(super) fn expand(kernel: &mut Kernel, profile: &Profile) {
    let builder = Builder::after(kernel.counts);
    let expander = Expander {
        builder: &builder,
        profile,
        size: kernel.size,
        subgroups_diverge: kernel.subgroups_diverge,
        is_typed: kernel.memories.iter().map(|own| retype::is_typed(&own.space, profile)).collect(),
    };
    for body in kernel.bodies_mut() {
        builder.rewrite(body, &mut |kind| match &kind {
            StmtKind::Let(value, op) if let Some(term) = expander.replacement(value.ty(), op) => {
                builder.define(*value, term);
            }
            _ => builder.push(kind),
        });
    }
    kernel.counts = builder.counts();
}

impl<'a> Expander<'a> {
    fn has(&self, instructions: Instructions) -> bool {
        self.profile.instructions.contains(instructions)
    }

    /// Appends the expansion of an operation whose result is a `ty`, if the target lacks it.
    fn replacement(&self, ty: Ty, op: &Op) -> Option<Term<'a>> {
        let term = |value: Value| self.builder.term(value);
        match *op {
            Op::Unary(op, x) => float::unary(op, term(x), self.profile),
            Op::Binary(Binary::Rem, a, b) => Some(term(a) - term(a) / b * b),
            Op::Binary(op @ (Binary::Min | Binary::Max), a, b)
                if ty.is_half() && !self.profile.has_half_minimum =>
            {
                let one = |a: Term<'a>, b: Term<'a>| {
                    a.without_half().binary(op, b.without_half()).convert(Ty::F16)
                };
                let half = |at| one(term(a).extract(at), term(b).extract(at));
                Some(if ty == Ty::F16 {
                    one(term(a), term(b))
                } else {
                    self.builder.construct(&[half(0), half(1)])
                })
            }
            Op::Fma(a, b, c) if !self.has(Instructions::FMA) && !self.profile.has_exact_fma => {
                Some(float::fma([a, b, c].map(term), self.profile))
            }
            Op::Dot4(a, b, c) if !self.has(Instructions::PACKED_DOT) => {
                let byte = |word, at: u32| (term(word).bitcast(ty) << (24 - 8 * at)) >> 24;
                Some((0..4).fold(term(c), |sum, at| sum + byte(a, at) * byte(b, at)))
            }
            Op::Atomic(Atomic::Exchange, ref at, value) if ty == Ty::F32 => {
                let bits = term(value).bitcast(Ty::U32).value;
                Some(self.builder.emit(Ty::U32, Op::Atomic(Atomic::Exchange, at.clone(), bits)))
            }
            Op::Atomic(Atomic::Add, ref at, value)
                if ty == Ty::F32
                    && (self.is_typed[at.memory] || !self.has(Instructions::ATOMIC_ADD_F32)) =>
            {
                Some(self.add_by_compare_and_swap(at, term(value)))
            }
            _ => self.subgroup_operation(op),
        }
    }

    /// Out of bounds, both the load and the swap give zero, so the loop ends at once.
    fn add_by_compare_and_swap(&self, at: &Address, addend: Term<'a>) -> Term<'a> {
        let builder = self.builder;
        let old = builder
            .var(builder.load(Ty::U32, &Address { ordering: Ordering::Atomic, ..at.clone() }));
        builder.looping(|label| {
            let expected = builder.get(old);
            let sum = (expected.bitcast(Ty::F32) + addend).bitcast(Ty::U32);
            let swap = Op::Atomic(Atomic::Compare(expected.value), at.clone(), sum.value);
            let found = builder.emit(Ty::U32, swap);
            builder.set(old, found);
            builder.break_if(found.eq(expected), label);
        });
        builder.get(old)
    }
}
