//! Rewrites naga's module to zero variables in loops: workgroup variables by all items together,
//! and large private ones by their item.
//!
//! naga zeroes each variable with one store, by one item. Drivers expand that store element by
//! element: a GPU waits for it, and Mesa takes minutes to compile one of a few thousand elements.

use std::collections::HashMap;

use naga::{
    AddressSpace, Barrier, BinaryOperator, Binding, Block, BuiltIn, Expression, Function,
    FunctionArgument, Handle, Literal, LocalVariable, Module, Range, Scalar, Span, Statement, Type,
    TypeInner,
};

use crate::front::{CompileResult, length_of, size_of};
use crate::limits::PRIVATE_BYTES;

const NO_SPAN: Span = Span::UNDEFINED;
/// Private variables of up to this size keep naga's single store.
const ONE_STORE_BYTES: u64 = 1024;
/// The name given to each variable whose initialiser is to be removed. No WGSL source can use this
/// name.
pub(super) const ZEROED: &str = "zeroed in a loop";

/// One step on the path from a variable to a scalar, vector or matrix inside it.
#[derive(Clone, Copy)]
enum Step {
    Member(u32),
    /// Every element of an array of this length.
    Each(u32),
}

type Leaf = (Vec<Step>, Handle<Type>);
/// The leaves of each type that is too large for one store.
type Large = HashMap<Handle<Type>, Vec<Leaf>>;

fn leaves(module: &Module, (path, ty): Leaf, found: &mut Vec<Leaf>) -> CompileResult {
    let mut below = |step, ty| leaves(module, ([&path[..], &[step]].concat(), ty), found);
    match module.types[ty].inner {
        TypeInner::Array { base, size, .. } => {
            below(Step::Each(length_of(module, size)?.unwrap_or(1)), base)
        }
        TypeInner::Struct { ref members, .. } => {
            (0..).zip(members).try_for_each(|(at, member)| below(Step::Member(at), member.ty))
        }
        _ => {
            found.push((path, ty));
            Ok(())
        }
    }
}

struct Writer<'a> {
    function: &'a mut Function,
    block: Block,
    word: Handle<Type>,
}

impl Writer<'_> {
    fn add(&mut self, expression: Expression) -> Handle<Expression> {
        let is_emitted = !expression.needs_pre_emit();
        let handle = self.function.expressions.append(expression, NO_SPAN);
        if is_emitted {
            self.push(Statement::Emit(Range::new_from_bounds(handle, handle)));
        }
        handle
    }

    fn push(&mut self, statement: Statement) {
        self.block.push(statement, NO_SPAN);
    }

    fn with(&mut self, left: Handle<Expression>, op: BinaryOperator, n: u32) -> Handle<Expression> {
        let right = self.add(Expression::Literal(Literal::U32(n)));
        self.add(Expression::Binary { op, left, right })
    }

    fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.block);
        write(self);
        std::mem::replace(&mut self.block, outer)
    }

    /// Returns the item's index in its workgroup. The argument for it is added if the function has
    /// none.
    fn item(&mut self, module: &Module) -> Handle<Expression> {
        let binding = Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex));
        for (at, argument) in (0..).zip(self.function.arguments.clone()) {
            if argument.binding == binding {
                return self.add(Expression::FunctionArgument(at));
            }
            if let TypeInner::Struct { members, .. } = &module.types[argument.ty].inner
                && let Some(index) = members.iter().position(|member| member.binding == binding)
            {
                let base = self.add(Expression::FunctionArgument(at));
                return self.add(Expression::AccessIndex { base, index: index as u32 });
            }
        }
        self.function.arguments.push(FunctionArgument { name: None, ty: self.word, binding });
        self.add(Expression::FunctionArgument(self.function.arguments.len() as u32 - 1))
    }

    /// Zeroes the leaf with the index `at`, among those that `path` leads to.
    fn zero(&mut self, mut base: Handle<Expression>, (path, ty): &Leaf, at: Handle<Expression>) {
        let mut below = count(path);
        for &step in path {
            let part = match step {
                Step::Member(index) => Expression::AccessIndex { base, index },
                Step::Each(length) => {
                    below /= length;
                    let whole = self.with(at, BinaryOperator::Divide, below);
                    let index = self.with(whole, BinaryOperator::Modulo, length);
                    Expression::Access { base, index }
                }
            };
            base = self.add(part);
        }
        let value = self.add(Expression::ZeroValue(*ty));
        self.push(Statement::Store { pointer: base, value });
    }

    /// Zeroes the leaves in whole groups of `items`. In each group, this item zeroes the leaf with
    /// the index `item`.
    fn zero_runs(
        &mut self,
        base: Handle<Expression>,
        leaf: &Leaf,
        item: Handle<Expression>,
        items: u32,
    ) {
        let counter = LocalVariable { name: None, ty: self.word, init: None };
        let counter = self.function.local_variables.append(counter, NO_SPAN);
        let pointer = self.add(Expression::LocalVariable(counter));
        let zero = self.add(Expression::Literal(Literal::U32(0)));
        self.push(Statement::Store { pointer, value: zero });
        let mut break_if = None;
        let body = self.nested(|out| {
            let (op, left) = (BinaryOperator::Add, out.add(Expression::Load { pointer }));
            let at = out.add(Expression::Binary { op, left, right: item });
            out.zero(base, leaf, at);
        });
        let continuing = self.nested(|out| {
            let first = out.add(Expression::Load { pointer });
            let value = out.with(first, BinaryOperator::Add, items);
            out.push(Statement::Store { pointer, value });
            break_if = Some(out.with(value, BinaryOperator::Greater, count(&leaf.0) - items));
        });
        self.push(Statement::Loop { body, continuing, break_if });
    }

    fn zero_alone(&mut self, base: Handle<Expression>, leaves: &[Leaf]) {
        let item = self.add(Expression::Literal(Literal::U32(0)));
        leaves.iter().for_each(|leaf| self.zero_runs(base, leaf, item, 1));
    }

    /// Copies `old` into the current block, and replaces each store of a large zero value by loops.
    fn copy(&mut self, large: &Large, old: Block) {
        for (mut statement, span) in old.span_into_iter() {
            let inner = match &mut statement {
                Statement::Block(block) => vec![block],
                Statement::If { accept, reject, .. } => vec![accept, reject],
                Statement::Loop { body, continuing, .. } => vec![body, continuing],
                Statement::Switch { cases, .. } => {
                    cases.iter_mut().map(|case| &mut case.body).collect()
                }
                _ => Vec::new(),
            };
            for block in inner {
                *block = self.nested(|out| out.copy(large, std::mem::take(block)));
            }
            if let Statement::Store { pointer, value } = statement
                && let Expression::ZeroValue(ty) = self.function.expressions[value]
                && let Some(leaves) = large.get(&ty)
            {
                self.zero_alone(pointer, leaves);
            } else {
                self.block.push(statement, span);
            }
        }
    }
}

fn count(path: &[Step]) -> u32 {
    path.iter().map(|step| if let Step::Each(length) = *step { length } else { 1 }).product()
}

fn scalar(scalar: Scalar) -> Type {
    Type { name: None, inner: TypeInner::Scalar(scalar) }
}

/// Zeroes the large function and private variables in loops, and renames them to [`ZEROED`].
pub(super) fn zero_large_variables(module: &mut Module) -> CompileResult {
    let word = module.types.insert(scalar(Scalar::U32), NO_SPAN);
    let (mut large, most) = (Large::new(), ONE_STORE_BYTES + 1..=PRIVATE_BYTES.into());
    for (handle, ty) in module.types.iter() {
        if most.contains(&size_of(module, &ty.inner)?) {
            leaves(module, (Vec::new(), handle), large.entry(handle).or_default())?;
        }
    }
    let is_zero = |init: Option<Handle<Expression>>, all: &naga::Arena<Expression>| {
        init.is_none_or(|init| matches!(all[init], Expression::ZeroValue(_)))
    };
    let mut variables = Vec::new();
    for (handle, variable) in module.global_variables.iter_mut() {
        let is_own = variable.space == AddressSpace::Private
            && is_zero(variable.init, &module.global_expressions);
        if let Some(leaves) = large.get(&variable.ty).filter(|_| is_own) {
            variable.name = Some(ZEROED.into());
            variables.push((Expression::GlobalVariable(handle), leaves));
        }
    }
    let others = module.functions.iter_mut().map(|(_, function)| function);
    // The entry point comes first, and so zeroes the private variables.
    for function in [&mut module.entry_points[0].function].into_iter().chain(others) {
        for (handle, variable) in function.local_variables.iter_mut() {
            if let Some(leaves) =
                large.get(&variable.ty).filter(|_| is_zero(variable.init, &function.expressions))
            {
                variable.name = Some(ZEROED.into());
                variables.push((Expression::LocalVariable(handle), leaves));
            }
        }
        let old = std::mem::take(&mut function.body);
        let mut out = Writer { function, block: Block::new(), word };
        for (variable, leaves) in variables.drain(..) {
            let base = out.add(variable);
            out.zero_alone(base, leaves);
        }
        out.copy(&large, old);
        function.body = out.block;
    }
    Ok(())
}

/// Zeroes the workgroup variables at the start of the module's one entry point, which uses all of
/// them.
pub(super) fn zero_workgroup_variables(module: &mut Module) -> CompileResult {
    let mut all = Vec::new();
    for (handle, variable) in module.global_variables.iter() {
        if variable.space == AddressSpace::WorkGroup {
            let mut found = Vec::new();
            leaves(module, (Vec::new(), variable.ty), &mut found)?;
            all.extend(found.into_iter().map(|leaf| (handle, leaf)));
        }
    }
    if all.is_empty() {
        return Ok(());
    }
    let word = module.types.insert(scalar(Scalar::U32), NO_SPAN);
    let items = module.entry_points[0].workgroup_size.iter().product::<u32>();
    let mut function = std::mem::take(&mut module.entry_points[0].function);
    let mut out = Writer { function: &mut function, block: Block::new(), word };
    let item = out.item(module);
    for (variable, (path, mut ty)) in all {
        if let TypeInner::Atomic(inner) = module.types[ty].inner {
            ty = module.types.insert(scalar(inner), NO_SPAN);
        }
        let (base, count, leaf) =
            (out.add(Expression::GlobalVariable(variable)), count(&path), (path, ty));
        if count >= items {
            out.zero_runs(base, &leaf, item, items);
        }
        if let rest @ 1.. = count % items {
            let condition = out.with(item, BinaryOperator::Less, rest);
            let accept = out.nested(|out| {
                let at = out.with(item, BinaryOperator::Add, count - rest);
                out.zero(base, &leaf, at);
            });
            out.push(Statement::If { condition, accept, reject: Block::new() });
        }
    }
    out.push(Statement::ControlBarrier(Barrier::WORK_GROUP));
    let mut body = out.block;
    body.append(&mut function.body);
    module.entry_points[0].function = Function { body, ..function };
    Ok(())
}
