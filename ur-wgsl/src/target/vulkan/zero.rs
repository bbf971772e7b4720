//! Zeroing of workgroup variables, by all the items together.
//!
//! naga leaves each variable to one item, in one store. Drivers write that store out element by
//! element: a GPU waits for it, and Mesa takes minutes to compile one of a few thousand.

use naga::{
    AddressSpace, Barrier, BinaryOperator, Binding, Block, BuiltIn, Expression, Function,
    FunctionArgument, Handle, Literal, LocalVariable, Module, Range, Scalar, Span, Statement, Type,
    TypeInner,
};

use crate::front::{Checked, length_of};

const NOWHERE: Span = Span::UNDEFINED;

/// From a variable towards one of its numbers, vectors or matrices.
#[derive(Clone, Copy)]
enum Step {
    Member(u32),
    /// Every element of an array of this length.
    Each(u32),
}

type Leaf = (Vec<Step>, Handle<Type>);

fn leaves(module: &Module, (path, ty): Leaf, found: &mut Vec<Leaf>) -> Checked {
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
}

impl Writer<'_> {
    fn add(&mut self, expression: Expression) -> Handle<Expression> {
        let is_emitted = !expression.needs_pre_emit();
        let handle = self.function.expressions.append(expression, NOWHERE);
        if is_emitted {
            self.push(Statement::Emit(Range::new_from_bounds(handle, handle)));
        }
        handle
    }

    fn push(&mut self, statement: Statement) {
        self.block.push(statement, NOWHERE);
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

    /// The item's index in its workgroup, from an argument that is added if there is none.
    fn item(&mut self, module: &Module, word: Handle<Type>) -> Handle<Expression> {
        let binding = Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex));
        for (at, argument) in (0..).zip(self.function.arguments.clone()) {
            if argument.binding == binding {
                return self.add(Expression::FunctionArgument(at));
            }
            if let TypeInner::Struct { members, .. } = &module.types[argument.ty].inner
                && let Some(index) = members.iter().position(|it| it.binding == binding)
            {
                let base = self.add(Expression::FunctionArgument(at));
                return self.add(Expression::AccessIndex { base, index: index as u32 });
            }
        }
        self.function.arguments.push(FunctionArgument { name: None, ty: word, binding });
        self.add(Expression::FunctionArgument(self.function.arguments.len() as u32 - 1))
    }

    /// Zeroes the leaf with this number among those that `path` leads to.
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
}

fn count(path: &[Step]) -> u32 {
    path.iter().map(|step| if let Step::Each(length) = *step { length } else { 1 }).product()
}

/// Puts the zeroing at the start of the module's one entry point, which uses all its variables.
pub(super) fn zero_workgroup_variables(module: &mut Module) -> Checked {
    let mut all = Vec::new();
    for (handle, it) in module.global_variables.iter() {
        if it.space == AddressSpace::WorkGroup {
            let mut found = Vec::new();
            leaves(module, (Vec::new(), it.ty), &mut found)?;
            all.extend(found.into_iter().map(|leaf| (handle, leaf)));
        }
    }
    if all.is_empty() {
        return Ok(());
    }
    let scalar = |it| Type { name: None, inner: TypeInner::Scalar(it) };
    let word = module.types.insert(scalar(Scalar::U32), NOWHERE);
    let items = module.entry_points[0].workgroup_size.iter().product::<u32>();
    let mut function = std::mem::take(&mut module.entry_points[0].function);
    let counter = LocalVariable { name: None, ty: word, init: None };
    let counter = function.local_variables.append(counter, NOWHERE);
    let mut out = Writer { function: &mut function, block: Block::new() };
    let (item, pointer) = (out.item(module, word), out.add(Expression::LocalVariable(counter)));
    for (variable, (path, mut ty)) in all {
        if let TypeInner::Atomic(it) = module.types[ty].inner {
            ty = module.types.insert(scalar(it), NOWHERE);
        }
        let (base, count, leaf) =
            (out.add(Expression::GlobalVariable(variable)), count(&path), (path, ty));
        if count >= items {
            let zero = out.add(Expression::Literal(Literal::U32(0)));
            out.push(Statement::Store { pointer, value: zero });
            let mut break_if = None;
            let body = out.nested(|out| {
                let (op, left) = (BinaryOperator::Add, out.add(Expression::Load { pointer }));
                let at = out.add(Expression::Binary { op, left, right: item });
                out.zero(base, &leaf, at);
            });
            let continuing = out.nested(|out| {
                let first = out.add(Expression::Load { pointer });
                let value = out.with(first, BinaryOperator::Add, items);
                out.push(Statement::Store { pointer, value });
                break_if = Some(out.with(value, BinaryOperator::Greater, count - items));
            });
            out.push(Statement::Loop { body, continuing, break_if });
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
