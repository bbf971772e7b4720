//! Fuses a product with the sum that is its only use, on a device that has the instruction. This is
//! the one place that does so: the code generators forbid drivers to fuse or reorder anything. A
//! product with other uses stays whole, so that formulas which recover a rounding error still work.

use std::collections::HashMap;

use crate::ir::{Binary, Builder, Kernel, Op, Stmt, StmtKind, Value};

/// The kernel must be pruned, as dead statements would count as uses.
pub(super) fn fuse(kernel: &mut Kernel) {
    let mut uses = vec![0_u32; kernel.counts.values];
    kernel.walk(|statement| {
        statement
            .kind
            .each_operand(&mut |operand| operand.id().into_iter().for_each(|id| uses[id] += 1));
    });
    let builder = Builder::after(kernel.counts);
    kernel.bodies_mut().for_each(|body| fuse_list(&builder, body, &uses));
    kernel.counts = builder.counts();
}

/// A product outside the list may be outside a loop, so it is left alone.
fn fuse_list(builder: &Builder, list: &mut Vec<Stmt>, uses: &[u32]) {
    let mut products = HashMap::<Value, (Value, Value)>::new();
    (*list, ()) = builder.list(|| {
        for mut statement in std::mem::take(list) {
            statement.lists_mut().for_each(|inner| fuse_list(builder, inner, uses));
            if let StmtKind::Let(Value::Computed(ty, id), op) = &mut statement.kind
                && let Op::Binary(kind, left, right) = *op
                && ty.is_float()
                && !ty.is_matrix()
            {
                let negated = |value| match kind {
                    Binary::Sub => builder.at(statement.span, || -builder.term(value)).value,
                    _ => value,
                };
                match (kind, products.get(&left), products.get(&right)) {
                    (Binary::Mul, ..) if uses[*id] == 1 => {
                        products.insert(Value::Computed(*ty, *id), (left, right));
                    }
                    (Binary::Add | Binary::Sub, _, Some(&(a, b))) => {
                        *op = Op::Fma(negated(a), b, left)
                    }
                    (Binary::Add | Binary::Sub, Some(&(a, b)), _) => {
                        *op = Op::Fma(a, b, negated(right))
                    }
                    _ => {}
                }
            }
            builder.append(statement);
        }
    });
}
