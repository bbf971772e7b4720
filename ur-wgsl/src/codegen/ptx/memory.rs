//! Prints PTX's loads, stores and atomics. A guard becomes the instruction's predicate, so a bounds
//! check costs a comparison and no branch.

use super::Printer;
use super::register::{bits, count, joined, type_name};
use crate::ir::{Address, Atomic, Ordering, Space, Ty, Value};

impl Printer<'_> {
    fn space(&self, at: &Address) -> &'static str {
        match self.kernel.memories[at.memory].space {
            Space::Buffer { .. } | Space::Constant(_) => "global",
            Space::Workgroup => "shared",
            Space::Private => "local",
        }
    }

    /// Prints the arithmetic for an address, and returns its operand. Shared memory has 32-bit
    /// addresses.
    fn address(&mut self, at: &Address) -> String {
        let (ty, multiply) =
            if self.space(at) == "shared" { ("b32", "lo") } else { ("b64", "wide") };
        let mut base = format!("%m{}", at.memory);
        for &(index, stride) in &at.indices {
            let (sum, index) = (self.register(ty, format!("%address_{ty}")), self.operand(index));
            self.line(format!("mad.{multiply}.u32 {sum}, {index}, {stride}, {base}"));
            base = sum;
        }
        format!("[{base}+{}]", at.offset)
    }

    /// Prints an access under its guard. Where that is false, its result is zero.
    fn guarded(&mut self, at: &Address, result: Option<Value>, instruction: String) {
        let Some(guard) = at.guard else { return self.line(instruction) };
        if let Some(result) = result {
            let registers = self.components(result);
            self.copy(result.ty(), &registers, &vec!["0".into(); registers.len()]);
        }
        let guard = self.operand(guard);
        self.line(format!("@{guard} {instruction}"));
    }

    /// What follows `ld` or `st`, for a cell that holds a `ty`. In PTX, volatile accesses are relaxed
    /// atomic ones. A read-only memory needs none: without `.nc`, a load already stays on its side of a barrier.
    fn suffixes(&self, at: &Address, ty: Ty) -> String {
        let is_read_only = self.kernel.memories[at.memory].is_read_only();
        let (volatile, cached) = match (at.ordering, is_read_only) {
            (Ordering::Plain, true) => ("", ".nc"),
            (Ordering::Plain, false) | (_, true) => ("", ""),
            (_, false) => (".volatile", ""),
        };
        let cell = match count(ty) {
            1 if at.bytes < ty.bytes() => "u16".into(),
            1 => bits(ty).into(),
            words => format!("v{words}.b32"),
        };
        format!("{volatile}.{}{cached}.{cell}", self.space(at))
    }

    pub(super) fn load(&mut self, result: Value, at: &Address) {
        let (out, address) = (self.operand(result), self.address(at));
        self.guarded(
            at,
            Some(result),
            format!("ld{} {out}, {address}", self.suffixes(at, result.ty())),
        );
    }

    pub(super) fn load_tiles(&mut self, result: Value, at: &Address, transposes: bool) {
        let (out, address) = (self.operand(result), self.address(at));
        let transposed = if transposes { ".trans" } else { "" };
        self.line(format!("ldmatrix.sync.aligned.m8n8.x4{transposed}.shared.b16 {out}, {address}"));
    }

    pub(super) fn store(&mut self, at: &Address, value: Value) {
        let (operand, address) = (joined(&self.components(value)), self.address(at));
        self.guarded(at, None, format!("st{} {address}, {operand}", self.suffixes(at, value.ty())));
    }

    pub(super) fn atomic(&mut self, result: Value, kind: Atomic, at: &Address, value: Value) {
        let (ty, mut operands) = (result.ty(), self.operand(value));
        let instruction = match kind {
            Atomic::Compare(expected) => {
                operands = format!("{}, {operands}", self.operand(expected));
                format!("cas.{}", bits(ty))
            }
            Atomic::Exchange => format!("exch.{}", bits(ty)),
            Atomic::Add if ty.is_integer() => format!("add.{}", type_name(ty.unsigned())),
            Atomic::And | Atomic::Or | Atomic::Xor => {
                format!("{kind:?}.{}", bits(ty)).to_lowercase()
            }
            _ => format!("{kind:?}.{}", type_name(ty)).to_lowercase(),
        };
        let (out, address, space) = (self.operand(result), self.address(at), self.space(at));
        self.guarded(
            at,
            Some(result),
            format!("atom.{space}.{instruction} {out}, {address}, {operands}"),
        );
    }
}
