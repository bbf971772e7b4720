//! Orders the pure statements of a function, as Cranelift emits instructions in the order that it is
//! given them. `split` calls it. No statement moves past one that accesses memory or a variable.

use std::cmp::Reverse;
use std::collections::HashMap;

use smallvec::SmallVec;

use crate::ir::{Stmt, StmtKind};

pub(super) fn schedule(list: &mut [Stmt]) {
    list.iter_mut().flat_map(Stmt::lists_mut).for_each(|inner| schedule(inner));
    list.chunk_by_mut(|a, b| is_pure(a) && is_pure(b))
        .filter(|run| run.len() > 2)
        .for_each(reorder);
}

fn is_pure(statement: &Stmt) -> bool {
    matches!(&statement.kind, StmtKind::Let(_, op) if op.is_pure())
}

/// Orders pure statements so that few values are alive at once, as each takes up to four of the
/// sixteen vector registers. A statement comes just before its first use, and of two operands the
/// one with the longer chain of operations comes first.
fn reorder(run: &mut [Stmt]) {
    let mut defined = HashMap::new();
    let (mut heights, mut is_used) = (vec![0; run.len()], vec![false; run.len()]);
    let mut operands = Vec::<SmallVec<[usize; 4]>>::new();
    for (index, statement) in run.iter().enumerate() {
        let mut own: SmallVec<[usize; 4]> =
            statement.operands().iter().filter_map(|value| defined.get(value).copied()).collect();
        own.sort_by_key(|&operand| Reverse(heights[operand]));
        own.iter().for_each(|&operand| is_used[operand] = true);
        heights[index] = own.first().map_or(0, |&highest| heights[highest] + 1);
        operands.push(own);
        if let StmtKind::Let(value, _) = statement.kind {
            defined.insert(value, index);
        }
    }
    let (mut ordered, mut is_placed) = (Vec::new(), vec![false; run.len()]);
    let mut stack: Vec<_> = (0..run.len()).rev().filter(|&index| !is_used[index]).collect();
    while let Some(&index) = stack.last() {
        match operands[index].iter().find(|&&operand| !is_placed[operand]) {
            Some(&operand) => stack.push(operand),
            None => {
                is_placed[index] = true;
                ordered.push(run[index].clone());
                stack.pop();
            }
        }
    }
    run.swap_with_slice(&mut ordered);
}
