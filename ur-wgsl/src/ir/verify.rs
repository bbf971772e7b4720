//! Checks that a kernel is well formed: its types, the scopes of its values and labels, and its
//! references. `pass::verify` calls it after lowering and after each pass. It visits each statement
//! twice, so its time is linear in the size of the kernel.

use std::mem;

use super::{
    Address, Atomic, Binary, Extent, Input, Kernel, Label, MatrixAccess, MatrixOp, Op, Role, Space,
    Stmt, StmtKind, Ty, Unary, Value, Var,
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
    /// The index of the function that is being checked. The entry point follows the last.
    function: usize,
}

/// The outcome of one check. An error says which rule is broken.
type Check = Result<(), &'static str>;

fn require(holds: bool, fault: &'static str) -> Check {
    if holds { Ok(()) } else { Err(fault) }
}

/// Returns the first fault of a kernel, with the text of the statement that has it.
pub(crate) fn verify(kernel: &Kernel) -> Result<(), String> {
    for (id, memory) in kernel.memories.iter().enumerate() {
        let check = match &memory.space {
            Space::Buffer { .. } => Ok(()),
            _ if id < kernel.bindings => Err("a binding is not a buffer"),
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
        function: 0,
    };
    kernel.bodies().try_for_each(|body| verifier.list(body).map(|()| verifier.function += 1))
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
        if self.function < self.kernel.functions.len() {
            require(self.suits_a_function(statement), "only the entry point may do this")?;
        }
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
            StmtKind::StoreMatrix(ref access, value) => {
                self.matrix_access(access, value.ty())?;
                let is_shared = self.kernel.memories[access.array.memory].is_shared();
                require(is_shared, "the memory is not shared")
            }
            StmtKind::Call(function) => {
                require(function < self.function, "the function does not come before its caller")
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
            StmtKind::Barrier { .. } | StmtKind::SubgroupBarrier => Ok(()),
        }
    }

    fn suits_a_function(&self, statement: &Stmt) -> bool {
        let memory = statement.address().map(|at| (at.memory, self.kernel.memories.get(at.memory)));
        match &statement.kind {
            StmtKind::Barrier { .. } | StmtKind::SubgroupBarrier => false,
            StmtKind::Let(_, Op::Input(_) | Op::Matrix(_)) => false,
            StmtKind::Let(_, op) if op.uses_subgroups() => false,
            _ => memory.is_none_or(|(id, memory)| {
                id >= self.kernel.bindings && memory.is_some_and(|memory| !memory.is_shared())
            }),
        }
    }

    fn encloses(&self, label: Label) -> bool {
        self.labels.get(label) == Some(&Scope::Open(()))
    }

    fn operand(&self, operand: Value) -> Check {
        match operand {
            Value::Constant(ty, bits) => {
                let is_aggregate = matches!(ty, Ty::U32x2 | Ty::U32x4 | Ty::Matrix(_));
                let most = if is_aggregate { 0 } else { ty.ones() };
                require(bits <= most, "a constant has more bits than its type")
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
            Ty::U32 => matches!(at.bytes, 2 | 4),
            Ty::Matrix(_) => self.kernel.memories[at.memory].space == Space::Private,
            _ => at.bytes == ty.bytes(),
        };
        require(fits, "the cell's size does not suit the type")?;
        require(
            at.indices.iter().all(|(index, _)| index.ty() == Ty::U32),
            "an index is not a u32",
        )?;
        require(at.guard.is_none_or(|guard| guard.ty() == Ty::Bool), "the guard is not a bool")?;
        // A merged access of words may be aligned through its indices' values.
        let unit =
            if matches!(ty, Ty::U32 | Ty::F16x2 | Ty::U32x2 | Ty::U32x4) { 2 } else { at.bytes };
        let is_aligned = at.offset.is_multiple_of(at.bytes)
            && at.indices.iter().all(|(_, stride)| stride.is_multiple_of(unit));
        require(is_aligned, "the cell is misaligned")
    }

    fn matrix_access(&self, access: &MatrixAccess, ty: Ty) -> Check {
        let Ty::Matrix(matrix) = ty else { return Err("the value is not a matrix") };
        self.address(&access.array, matrix.element())?;
        let mut numbers = [access.first, access.stride].into_iter().chain(access.length);
        require(numbers.all(|number| number.ty() == Ty::U32), "an index is not a u32")
    }

    fn matrix_operation(&self, ty: Ty, op: &MatrixOp) -> Check {
        let element =
            |ty: Ty| if let Ty::Matrix(matrix) = ty { Some(matrix.element()) } else { None };
        let is_well_typed = match *op {
            MatrixOp::Splat(value) => element(ty) == Some(value.ty()),
            MatrixOp::Load(ref access) => return self.matrix_access(access, ty),
            MatrixOp::MultiplyAdd(a, b, c) => match [a, b, c].map(Value::ty) {
                [Ty::Matrix(a), Ty::Matrix(b), Ty::Matrix(sum)] => {
                    [a.role, b.role, sum.role] == [Role::A, Role::B, Role::C]
                        && [a.size, b.size] == [sum.size; 2]
                        && a.is_half == b.is_half
                        && c.ty() == ty
                }
                _ => false,
            },
            MatrixOp::Length(_) => ty == Ty::U32,
            MatrixOp::Element(matrix, index) => {
                element(matrix.ty()) == Some(ty) && index.ty() == Ty::U32
            }
            MatrixOp::Replace(matrix, index, value) => {
                [matrix.ty(), index.ty()] == [ty, Ty::U32] && element(ty) == Some(value.ty())
            }
            MatrixOp::Mma(a, b, c) => {
                [a, b, c].map(Value::ty) == [Ty::U32x4, Ty::U32x2, ty]
                    && matches!(ty, Ty::U32x2 | Ty::U32x4)
            }
            MatrixOp::LoadTiles(ref at, _) => {
                self.address(at, Ty::F16)?;
                ty == Ty::U32x4 && at.guard.is_none()
            }
        };
        require(is_well_typed, "the operation does not have these types")
    }

    /// Checks an operation whose result is a `ty`.
    fn operation(&self, ty: Ty, op: &Op) -> Check {
        let is_well_typed = match *op {
            Op::Unary(op, operand) => unary_is_well_typed(op, operand.ty(), ty),
            Op::Binary(op, left, right) => binary_is_well_typed(op, left.ty(), right.ty(), ty),
            Op::Select(condition, then, otherwise) => {
                (is_number(ty) || ty == Ty::F16x2)
                    && [condition, then, otherwise].map(Value::ty) == [Ty::Bool, ty, ty]
            }
            Op::Fma(a, b, c) => {
                ty.is_float() && !ty.is_matrix() && [a, b, c].map(Value::ty) == [ty; 3]
            }
            Op::Dot4(a, b, c) => {
                matches!(ty, Ty::U32 | Ty::I32)
                    && [a, b, c].map(Value::ty) == [Ty::U32, Ty::U32, ty]
            }
            Op::Construct(ref parts) => ty.components().is_some_and(|(own, count)| {
                parts.len() == count as usize && parts.iter().all(|part| part.ty() == own)
            }),
            Op::Extract(vector, index) => {
                vector.ty().components().is_some_and(|(own, count)| own == ty && index < count)
            }
            Op::Input(input) => {
                let exists = match input {
                    Input::Item(axis) | Input::Group(axis) => axis < 3,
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
                let takes_floats = matches!(kind, Atomic::Add | Atomic::Exchange);
                (ty.is_integer() || ty == Ty::F32 && takes_floats)
                    && at.bytes == ty.bytes()
                    && [value.ty(), expected.ty()] == [ty; 2]
            }
            Op::Shuffle(value, lane) => [value.ty(), lane.ty(), ty] == [Ty::U32; 3],
            Op::Ballot(condition, word) => [condition.ty(), ty] == [Ty::Bool, Ty::U32] && word < 4,
            Op::Collective(op, extent, value) => {
                value.ty() == ty && collective_is_well_typed(op, extent, ty)
            }
            Op::Matrix(ref op) => return self.matrix_operation(ty, op),
        };
        require(is_well_typed, "the operation does not have these types")
    }
}

fn is_number(ty: Ty) -> bool {
    ty.is_integer() || matches!(ty, Ty::F16 | Ty::F32 | Ty::F64)
}

fn is_bitwise(ty: Ty) -> bool {
    ty.is_integer() || ty == Ty::Bool
}

fn unary_is_well_typed(op: Unary, from: Ty, to: Ty) -> bool {
    use Unary::*;
    match op {
        Not => from == to && is_bitwise(to),
        Negate | Abs => from == to && to.is_float() && !to.is_matrix(),
        Floor | Ceil | Trunc | Round | Sqrt => from == to && matches!(to, Ty::F32 | Ty::F64),
        InverseSqrt | Exp2 | Log2 | Sin | Cos => (from, to) == (Ty::F32, Ty::F32),
        CountOnes | LeadingZeros => (from, to) == (Ty::U32, Ty::U32),
        ToHalf => (from, to) == (Ty::F32, Ty::U32),
        FromHalf => (from, to) == (Ty::U32, Ty::F32),
        Convert if from == Ty::F16 || to == Ty::F16 => from == Ty::F32 || to == Ty::F32,
        Convert => {
            is_number(from)
                && is_number(to)
                && (from.bits() != to.bits() || from.is_float() != to.is_float())
        }
        Bitcast => from == to || from.bits() == to.bits() && !from.is_matrix() && !to.is_matrix(),
    }
}

fn binary_is_well_typed(op: Binary, left: Ty, right: Ty, to: Ty) -> bool {
    use Binary::*;
    let is_closed = [left, right] == [to; 2];
    match op {
        Add | Sub | Mul => is_closed && (to.is_integer() || to.is_float()),
        Min | Max => is_closed && (is_number(to) || to == Ty::F16x2),
        Div => is_closed && is_number(to) && to != Ty::F16,
        Rem => is_closed && to.is_integer(),
        And | Or | Xor => is_closed && is_bitwise(to),
        Shl | Shr => [left, right] == [to, Ty::U32] && to.is_integer(),
        Eq | Lt => left == right && is_number(left) && to == Ty::Bool,
        Le => left == right && is_number(left) && left.is_float() && to == Ty::Bool,
    }
}

fn collective_is_well_typed(op: Binary, extent: Extent, ty: Ty) -> bool {
    use Binary::*;
    match (op, extent) {
        _ if ty == Ty::F16 => false,
        (Add | Mul, _) | (Min | Max, Extent::Reduce) => is_number(ty),
        (And | Or, Extent::Reduce) => is_bitwise(ty),
        (Xor, Extent::Reduce) => ty.is_integer(),
        _ => false,
    }
}
