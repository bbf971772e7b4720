//! Names PTX's registers and operands. A vector of words is that many registers.

use super::Printer;
use crate::ir::{Ty, Value, Var};

/// The untyped PTX type of a register that holds a `ty`, or one of its words.
pub(super) fn bits(ty: Ty) -> &'static str {
    match ty {
        Ty::Bool => "pred",
        Ty::F16 => "b16",
        _ if ty.is_wide() => "b64",
        _ => "b32",
    }
}

pub(super) fn type_name(ty: Ty) -> &'static str {
    match ty {
        Ty::Bool => "pred",
        Ty::U32 => "u32",
        Ty::I32 => "s32",
        Ty::U64 => "u64",
        Ty::I64 => "s64",
        Ty::F16 => "f16",
        Ty::F16x2 => "f16x2",
        Ty::F32 => "f32",
        Ty::F64 => "f64",
        Ty::U32x2 | Ty::U32x4 | Ty::Matrix(_) => unreachable!("{ty} has no arithmetic"),
    }
}

/// The number of registers that hold a `ty`.
pub(super) fn count(ty: Ty) -> u32 {
    if let Some((Ty::U32, words)) = ty.components() { words } else { 1 }
}

/// The operand that these registers make up.
pub(super) fn joined(registers: &[String]) -> String {
    if let [one] = registers { one.clone() } else { format!("{{{}}}", registers.join(", ")) }
}

impl Printer<'_> {
    /// Declares a register.
    pub(super) fn register(&mut self, ty: &'static str, name: String) -> String {
        self.registers.insert((ty, name.clone()));
        name
    }

    fn named(&mut self, ty: Ty, name: String) -> Vec<String> {
        match count(ty) {
            1 => vec![self.register(bits(ty), name)],
            words => {
                (0..words).map(|word| self.register(bits(ty), format!("{name}_{word}"))).collect()
            }
        }
    }

    pub(super) fn var(&mut self, var: Var) -> Vec<String> {
        self.named(var.ty, format!("%v{}", var.id))
    }

    /// The registers that hold a value. A constant is first moved into new ones.
    pub(super) fn components(&mut self, value: Value) -> Vec<String> {
        match value {
            Value::Computed(ty, id) => self.named(ty, format!("%t{id}")),
            Value::Constant(ty, constant) => {
                let registers = self.named(ty, format!("%c{}", self.lines.len()));
                self.copy(ty, &registers, &vec![format!("{constant:#x}"); registers.len()]);
                registers
            }
        }
    }

    /// A value as an instruction's operand: an immediate if PTX has one for its type.
    pub(super) fn operand(&mut self, value: Value) -> String {
        match value {
            Value::Constant(Ty::F32, bits) => format!("0f{bits:08X}"),
            Value::Constant(Ty::F64, bits) => format!("0d{bits:016X}"),
            Value::Constant(ty, bits) if ty.is_integer() => format!("{bits:#x}"),
            _ => joined(&self.components(value)),
        }
    }

    pub(super) fn copy(&mut self, ty: Ty, to: &[String], from: &[String]) {
        to.iter()
            .zip(from)
            .for_each(|(to, from)| self.line(format!("mov.{} {to}, {from}", bits(ty))));
    }
}
