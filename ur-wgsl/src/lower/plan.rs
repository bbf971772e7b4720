//! Measures a program before it is lowered. What inlining would make too large or too deep is
//! refused at once, and in a large kernel the functions that are called often stay functions.

use crate::front::builtin::Kind;
use crate::front::tree::{Block, Expr, ExprKind, Function, FunctionId, Program};
use crate::front::types::{Contents, Space, Type};
use crate::front::{CompileResult, fail};
use crate::limits::{INLINED_CHAIN, INLINED_NESTING, INLINED_OPERATIONS};

/// A kernel of up to this many operations is inlined whole, which saves copying arguments.
const SMALL_KERNEL: usize = 10_000;
/// A function of up to this many operations is always inlined, as a call costs as much.
const SMALL_FUNCTION: usize = 32;
/// A function with a parameter of more bytes than this is always inlined, to save copying them.
const LARGE_PARAMETER: u32 = 1024;

/// A function as it would be with all its calls inlined.
#[derive(Default)]
struct Measure {
    operations: usize,
    /// The deepest nesting of blocks and calls.
    nesting: usize,
    /// The longest path through the operators of an expression.
    chain: usize,
    /// Whether it has anything that the IR allows only in the entry point.
    needs_entry_point: bool,
    /// The function of each of its own calls.
    calls: Vec<FunctionId>,
}

impl Measure {
    fn block(&mut self, block: &Block, nesting: usize, earlier: &[Self]) {
        self.nesting = self.nesting.max(nesting);
        for statement in &block.statements {
            self.operations = self.operations.saturating_add(1);
            for expression in statement.kind.expressions() {
                self.expression(expression, nesting, 0, earlier);
            }
            statement.kind.blocks().for_each(|inner| self.block(inner, nesting + 1, earlier));
        }
    }

    fn expression(&mut self, expression: &Expr, nesting: usize, chain: usize, earlier: &[Self]) {
        let ty = &expression.ty;
        let scalars = ty.scalar_count().unwrap_or(1) as usize;
        let is_local = |space| matches!(space, Space::Function | Space::Private | Space::Immediate);
        self.needs_entry_point |= ty.contents().contains(Contents::COOPERATIVE)
            || ty.view().is_some_and(|view| !is_local(view.space));
        self.chain = self.chain.max(chain);
        let own = match expression.kind {
            ExprKind::Call(id, _) => {
                let callee = &earlier[id];
                self.nesting = self.nesting.max(nesting + callee.nesting);
                self.chain = self.chain.max(chain + callee.chain);
                self.needs_entry_point |= callee.needs_entry_point;
                self.calls.push(id);
                callee.operations.saturating_add(1)
            }
            ExprKind::Builtin { function, .. } => {
                self.needs_entry_point |= !matches!(function.kind(), Kind::Operator | Kind::Pure);
                scalars
            }
            ExprKind::Load(_) | ExprKind::Convert(_) | ExprKind::Index(_) => scalars,
            _ => 0,
        };
        self.operations = self.operations.saturating_add(own);
        for operand in expression.kind.operands() {
            self.expression(operand, nesting, chain + 1, earlier);
        }
    }
}

/// Whether a caller can copy all the function's arguments in, and what they point to.
fn can_copy_arguments(function: &Function) -> bool {
    function.locals[..function.parameters].iter().all(|parameter| {
        let ty: &Type = parameter.ty.view().map_or(&parameter.ty, |view| &view.ty);
        ty.is_constructible()
            && ty.size() <= LARGE_PARAMETER
            && !ty.contents().contains(Contents::COOPERATIVE)
    })
}

/// Checks the limits on inlining, and says for each function whether its calls share its code.
pub(super) fn shared_functions(program: &Program) -> CompileResult<Vec<bool>> {
    let mut measures = Vec::new();
    for function in &program.functions {
        let (mut measure, span) = (Measure::default(), function.span);
        measure.block(&function.body, 1, &measures);
        if measure.operations > INLINED_OPERATIONS {
            fail!(
                span,
                "after inlining, this function has more than {INLINED_OPERATIONS} operations"
            );
        } else if measure.nesting > INLINED_NESTING {
            fail!(span, "after inlining, blocks and calls nest more than {INLINED_NESTING} deep");
        } else if measure.chain > INLINED_CHAIN {
            fail!(span, "after inlining, an expression chains more than {INLINED_CHAIN} operators");
        }
        measures.push(measure);
    }
    let is_large = measures.last().is_some_and(|whole| whole.operations > SMALL_KERNEL);
    // The number of places that call each function, once the callers that are not shared are inlined.
    let (mut calls, mut is_shared) = (vec![0_usize; measures.len()], vec![false; measures.len()]);
    for (id, measure) in measures.iter().enumerate().rev() {
        is_shared[id] = is_large
            && calls[id] > 1
            && measure.operations > SMALL_FUNCTION
            && !measure.needs_entry_point
            && can_copy_arguments(&program.functions[id]);
        let copies = if is_shared[id] { 1 } else { calls[id].max(1) };
        measure
            .calls
            .iter()
            .for_each(|&callee| calls[callee] = calls[callee].saturating_add(copies));
    }
    Ok(is_shared)
}
