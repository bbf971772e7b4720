//! Checks that a kernel is well formed: its types, the scopes of its values and labels, and its
//! references. `pass::verify` calls it after lowering and after each pass. It visits each statement
//! twice, so its time is linear in the size of the kernel.

use std::mem;

use super::{
    Address, Atomic, Binary, Input, Kernel, Label, Op, Space, Stmt, StmtKind, Ty, Unary, Value, Var,
};

/// The state of a value's id or of a label, at the statement that is being checked.
#[derive(Clone, Copy, PartialEq)]
enum Scope<T> {
    Undefined,
    Open(T),
    Closed,
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    values: Vec<Scope<Ty>>,
    labels: Vec<Scope<()>>,
    /// The type of each variable that an earlier statement sets.
    vars: Vec<Option<Ty>>,
}

/// The outcome of one check. An error says which rule is broken.
type Check = Result<(), &'static str>;

fn require(holds: bool, fault: &'static str) -> Check {
    if holds { Ok(()) } else { Err(fault) }
}

/// Returns the first fault of a kernel, with the text of the statement that has it.
pub(crate) fn verify(kernel: &Kernel) -> Result<(), String> {
    let buffers = kernel.buffers();
    for (id, memory) in kernel.memories.iter().enumerate() {
        let check = match &memory.space {
            Space::Buffer { .. } => {
                require(id < buffers, "a buffer follows another kind of memory")
            }
            Space::Constant(data) if data.len() != memory.bytes as usize => {
                Err("the data is not of the memory's size")
            }
            _ => require(memory.bytes.is_multiple_of(4), "the size is not a multiple of 4"),
        };
        check.map_err(|fault| format!("m{id}: {fault}"))?;
    }
    let mut verifier = Verifier {
        kernel,
        values: vec![Scope::Undefined; kernel.counts.values],
        labels: vec![Scope::Undefined; kernel.counts.labels],
        vars: vec![None; kernel.counts.vars],
    };
    verifier.list(&kernel.body)
}

fn define<T: PartialEq>(scopes: &mut [Scope<T>], id: usize, content: T) -> Check {
    let scope = scopes.get_mut(id).ok_or("the id was never allocated")?;
    require(
        mem::replace(scope, Scope::Open(content)) == Scope::Undefined,
        "the id is defined twice",
    )
}

impl Verifier<'_> {
    fn list(&mut self, list: &[Stmt]) -> Result<(), String> {
        for (index, statement) in list.iter().enumerate() {
            self.statement(statement, index + 1 == list.len())
                .map_err(|fault| format!("`{statement}`: {fault}"))?;
            statement.lists().into_iter().try_for_each(|inner| self.list(inner))?;
            if let StmtKind::Block(label, _) | StmtKind::Loop(label, _) = statement.kind {
                self.labels[label] = Scope::Closed;
            }
        }
        for statement in list {
            if let StmtKind::Let(Value::Computed(_, id), _) = statement.kind {
                self.values[id] = Scope::Closed;
            }
        }
        Ok(())
    }

    /// Checks a statement without its nested lists, and records what it defines.
    fn statement(&mut self, statement: &Stmt, is_last: bool) -> Check {
        statement.operands().into_iter().try_for_each(|operand| self.operand(operand))?;
        match statement.kind {
            StmtKind::Let(Value::Constant(..), _) => Err("the result is a constant"),
            StmtKind::Let(Value::Computed(ty, id), ref op) => {
                self.operation(ty, op)?;
                define(&mut self.values, id, ty)
            }
            StmtKind::Set(var, value) => self.set(var, value),
            StmtKind::Store(ref at, value) => {
                self.address(at, value.ty())?;
                require(!self.kernel.memories[at.memory].is_read_only(), "the memory is read-only")
            }
            StmtKind::If(condition, ..) => {
                require(condition.ty() == Ty::Bool, "the condition is not a bool")
            }
            StmtKind::Block(label, _) | StmtKind::Loop(label, _) => {
                define(&mut self.labels, label, ())
            }
            StmtKind::Break(label) => {
                require(self.encloses(label), "no enclosing block or loop has the label")?;
                require(is_last, "a statement follows the break")
            }
            StmtKind::Barrier { .. } | StmtKind::Converged(..) => Ok(()),
        }
    }

    fn encloses(&self, label: Label) -> bool {
        self.labels.get(label) == Some(&Scope::Open(()))
    }

    fn operand(&self, operand: Value) -> Check {
        match operand {
            Value::Constant(ty, bits) => {
                require(bits <= ty.ones(), "a constant has more bits than its type")
            }
            Value::Computed(ty, id) => match self.values.get(id) {
                Some(&Scope::Open(defined)) => {
                    require(defined == ty, "an operand is defined with another type")
                }
                Some(Scope::Closed) => Err("an operand is out of scope"),
                Some(Scope::Undefined) | None => Err("an operand is not defined yet"),
            },
        }
    }

    fn set(&mut self, var: Var, value: Value) -> Check {
        let first = self.vars.get_mut(var.id).ok_or("the id was never allocated")?;
        require(var.ty != Ty::Bool, "a variable is a bool")?;
        let first = *first.get_or_insert(var.ty);
        require(first == var.ty && first == value.ty(), "the variable has another type")
    }

    /// Checks the address of a cell that holds a `ty`.
    fn address(&self, at: &Address, ty: Ty) -> Check {
        require(at.memory < self.kernel.memories.len(), "there is no such memory")?;
        let fits = match ty {
            Ty::Bool => false,
            Ty::U32 => matches!(at.bytes, 1 | 2 | 4),
            _ => at.bytes == ty.bits() / 8,
        };
        require(fits, "the cell's size does not suit the type")?;
        require(
            at.indices.iter().all(|(index, _)| index.ty() == Ty::U32),
            "an index is not a u32",
        )?;
        let mut distances = at.indices.iter().map(|&(_, stride)| stride).chain([at.offset]);
        require(distances.all(|bytes| bytes.is_multiple_of(at.bytes)), "the cell is misaligned")
    }

    /// Checks an operation whose result is a `ty`.
    fn operation(&self, ty: Ty, op: &Op) -> Check {
        let is_well_typed = match *op {
            Op::Unary(op, operand) => unary_is_well_typed(op, operand.ty(), ty),
            Op::Binary(op, left, right) => binary_is_well_typed(op, left.ty(), right.ty(), ty),
            Op::Select(condition, then, otherwise) => {
                ty != Ty::Bool && [condition, then, otherwise].map(Value::ty) == [Ty::Bool, ty, ty]
            }
            Op::Input(input) => {
                let exists = match input {
                    Input::Item(axis) | Input::Group(axis) | Input::Groups(axis) => axis < 3,
                    Input::Word(index) => index < self.kernel.words,
                    _ => true,
                };
                require(exists, "there is no such input")?;
                ty == Ty::U32
            }
            Op::Get(var) => {
                let first = self.vars.get(var.id).copied().flatten();
                let first = first.ok_or("no earlier statement sets the variable")?;
                first == var.ty && first == ty
            }
            Op::Load(ref at) => return self.address(at, ty),
            Op::Atomic(kind, ref at, value) => {
                self.address(at, ty)?;
                require(self.kernel.memories[at.memory].is_shared(), "the memory is not shared")?;
                let expected = if let Atomic::Compare(expected) = kind { expected } else { value };
                ty.is_integer() && at.bytes == 4 && value.ty() == ty && expected.ty() == ty
            }
            Op::Shuffle(value, lane) => [value.ty(), lane.ty(), ty] == [Ty::U32; 3],
        };
        require(is_well_typed, "the operation does not have these types")
    }
}

fn unary_is_well_typed(op: Unary, from: Ty, to: Ty) -> bool {
    use Unary::*;
    match op {
        Not => from == to && !to.is_float(),
        Negate | Abs | Floor | Ceil | Trunc | Round | Sqrt => from == to && to.is_float(),
        InverseSqrt | Exp2 | Log2 | Sin | Cos => (from, to) == (Ty::F32, Ty::F32),
        CountOnes | LeadingZeros => (from, to) == (Ty::U32, Ty::U32),
        ToHalf => (from, to) == (Ty::F32, Ty::U32),
        FromHalf => (from, to) == (Ty::U32, Ty::F32),
        Convert => {
            ![from, to].contains(&Ty::Bool)
                && (from.bits() != to.bits() || from.is_float() != to.is_float())
        }
        Bitcast => from.bits() == to.bits(),
    }
}

fn binary_is_well_typed(op: Binary, left: Ty, right: Ty, to: Ty) -> bool {
    use Binary::*;
    match op {
        Add | Sub | Mul | Div | Min | Max => [left, right] == [to; 2] && to != Ty::Bool,
        And | Or | Xor => [left, right] == [to; 2] && !to.is_float(),
        Shl | Shr => [left, right] == [to, Ty::U32] && to.is_integer(),
        Eq | Lt => left == right && left != Ty::Bool && to == Ty::Bool,
        Le => left == right && left.is_float() && to == Ty::Bool,
    }
}
