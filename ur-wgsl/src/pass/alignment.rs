//! Finds powers of two that integers are multiples of, from which `vectorize` proves an address
//! aligned and `simplify` decides tests of low bits.

use crate::ir::{Binary, Kernel, Op, StmtKind, Unary, Value};

/// The most rounds in which `analyse` follows values through variables. Each can lower its guesses.
const MAX_ROUNDS: usize = 8;

/// The number of low bits that are zero in a value, given that number for each computed one.
pub(super) fn zeros_of(value: Value, computed: impl Fn(usize) -> u32) -> u32 {
    match value {
        Value::Constant(_, bits) => (bits as u32).trailing_zeros(),
        Value::Computed(_, id) => computed(id),
    }
}

/// The number of low bits that are certainly zero in an operation's result.
pub(super) fn zeros_of_result(op: &Op, computed: impl Fn(usize) -> u32) -> u32 {
    use Binary::*;
    let of = |value: Value| if value.ty().is_integer() { zeros_of(value, &computed) } else { 0 };
    match *op {
        Op::Binary(Add | Sub | Or | Xor | Min | Max | Rem, a, b) | Op::Select(_, a, b) => {
            of(a).min(of(b))
        }
        Op::Binary(And, a, b) => of(a).max(of(b)),
        Op::Binary(Mul, a, b) => (of(a) + of(b)).min(32),
        Op::Binary(Shl, a, b) => (of(a) + b.bits().unwrap_or(0).min(32) as u32).min(32),
        Op::Binary(Shr, a, Value::Constant(_, by)) => of(a).saturating_sub(by as u32),
        Op::Unary(Unary::Bitcast, a) => of(a),
        _ => 0,
    }
}

/// For each value of the kernel, the number of its low bits that are certainly zero.
pub(super) fn analyse(kernel: &Kernel) -> Vec<u32> {
    let (mut values, mut vars) = (vec![0; kernel.counts.values], vec![32; kernel.counts.vars]);
    for round in 1.. {
        let mut has_changed = false;
        kernel.walk(|statement| match &statement.kind {
            &StmtKind::Let(Value::Computed(_, id), Op::Get(var)) => values[id] = vars[var.id],
            StmtKind::Let(Value::Computed(_, id), op) => {
                values[*id] = zeros_of_result(op, |id| values[id]);
            }
            StmtKind::Set(var, value) => {
                let zeros = zeros_of(*value, |id| values[id]);
                has_changed |= zeros < vars[var.id];
                vars[var.id] = zeros.min(vars[var.id]);
            }
            _ => {}
        });
        if !has_changed {
            break;
        }
        if round == MAX_ROUNDS {
            vars.fill(0);
        }
    }
    values
}
