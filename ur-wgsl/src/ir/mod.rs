//! The intermediate representation: one function of scalar operations under structured control
//! flow. `lower` makes it, `pass` rewrites it, and every target but Vulkan generates its code from
//! it. No operation has an undefined case that its operands can reach.

mod builder;
mod print;
mod verify;

use std::sync::Arc;

pub(crate) use builder::{Builder, Term};
use naga::Span;
use smallvec::{SmallVec, smallvec};
pub(crate) use verify::verify;

/// A scalar type. There is no f16: such a value is an `F32` rounded to half precision, and takes 16
/// bits in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Ty {
    Bool,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

impl Ty {
    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Self::U32 | Self::I32 | Self::U64 | Self::I64)
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    pub(crate) fn is_wide(self) -> bool {
        matches!(self, Self::U64 | Self::I64 | Self::F64)
    }

    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            _ if self.is_wide() => 64,
            _ => 32,
        }
    }

    /// A mask of all the bits of this type.
    pub(crate) fn ones(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The unsigned type of the same size.
    pub(crate) fn unsigned(self) -> Self {
        if self.is_wide() { Self::U64 } else { Self::U32 }
    }
}

/// An SSA value with its id, or a constant with its bits. A computed value is in scope for the
/// later statements of its own list, and for the lists inside those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Value {
    Computed(Ty, usize),
    Constant(Ty, u64),
}

impl Value {
    pub(crate) fn number(ty: Ty, number: f64) -> Self {
        let bits = match ty {
            Ty::F32 => (number as f32).to_bits().into(),
            Ty::F64 => number.to_bits(),
            _ => number as i128 as u64 & ty.ones(),
        };
        Self::Constant(ty, bits)
    }

    pub(crate) fn ty(self) -> Ty {
        let (Self::Computed(ty, _) | Self::Constant(ty, _)) = self;
        ty
    }

    pub(crate) fn id(self) -> Option<usize> {
        if let Self::Computed(_, id) = self { Some(id) } else { None }
    }

    pub(crate) fn bits(self) -> Option<u64> {
        if let Self::Constant(_, bits) = self { Some(bits) } else { None }
    }
}

/// A mutable variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Var {
    pub(crate) ty: Ty,
    pub(crate) id: usize,
}

pub(crate) type Label = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    /// Logical negation of a `Bool`, or bitwise negation of an integer.
    Not,
    /// Negates a float.
    Negate,
    /// The absolute value of a float.
    Abs,
    /// Rounds a float down.
    Floor,
    /// Rounds a float up.
    Ceil,
    /// Rounds a float towards zero.
    Trunc,
    /// Rounds a float to the nearest integer, and ties to even.
    Round,
    /// The square root of a float.
    Sqrt,
    /// The reciprocal square root of an `F32`.
    InverseSqrt,
    /// Two to the power of an `F32`.
    Exp2,
    /// The binary logarithm of an `F32`.
    Log2,
    /// The sine of an `F32`.
    Sin,
    /// The cosine of an `F32`.
    Cos,
    /// Counts the set bits of a `U32`.
    CountOnes,
    /// Counts the leading zeros of a `U32`.
    LeadingZeros,
    /// Converts an `F32` to the bits of the nearest f16, in a `U32`.
    ToHalf,
    /// Converts the bits of an f16, in a `U32`, to an `F32`.
    FromHalf,
    /// Converts between types of different sizes or kinds. A float must be in the range of the
    /// integer type.
    Convert,
    /// Reinterprets the bits as any type of the same size, which may be the operand's own.
    Bitcast,
}

/// An operation on two values. Integers wrap, and the operands' type says whether they are signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    /// Division. The operands of an integer division never make it divide by zero or overflow.
    Div,
    And,
    Or,
    Xor,
    /// Left shift. The amount of either shift is a `U32` below the operand's width in bits.
    Shl,
    Shr,
    /// The minimum. Given a number and a NaN, this and `Max` return the number.
    Min,
    Max,
    Eq,
    Lt,
    /// Less than or equal, for floats only.
    Le,
}

/// A built-in input of an item. Each is a `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    /// The local id along this axis.
    Item(usize),
    /// The workgroup's id along this axis.
    Group(usize),
    /// The number of workgroups along this axis.
    Groups(usize),
    /// The 32-bit argument with this index. These arguments follow the buffers.
    Word(usize),
    Lane,
    Subgroup,
    Subgroups,
    SubgroupSize,
    /// The number of lanes in this subgroup, which for the last one may be below `SubgroupSize`.
    Lanes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Atomic {
    Add,
    And,
    Or,
    Xor,
    Min,
    Max,
    Exchange,
    /// Compare-and-swap: exchanges only if the cell holds this value.
    Compare(Value),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Buffer { writes: bool },
    Workgroup,
    Private,
    Constant(Arc<[u8]>),
}

#[derive(Clone, Debug)]
pub(crate) struct Memory {
    pub(crate) space: Space,
    /// Size in bytes, a multiple of 4. For a buffer it is the smallest size allowed, which need not
    /// be.
    pub(crate) bytes: u32,
    pub(crate) alignment: u32,
}

impl Memory {
    /// Whether nothing writes this memory during a launch.
    pub(crate) fn is_read_only(&self) -> bool {
        matches!(self.space, Space::Buffer { writes: false } | Space::Constant(_))
    }

    /// Whether another item can write this memory.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.space, Space::Buffer { writes: true } | Space::Workgroup)
    }
}

/// The address of a cell: one aligned scalar in a memory, at `offset` plus each `U32` index times
/// its stride.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub(crate) memory: usize,
    pub(crate) offset: u32,
    pub(crate) indices: SmallVec<[(Value, u32); 2]>,
    /// The cell's size. A cell of 1 or 2 bytes holds the low bits of a `U32`.
    pub(crate) bytes: u32,
    /// Whether the access must happen exactly once.
    pub(crate) volatile: bool,
    /// Whether the whole workgroup loads this cell while nothing writes it, as in
    /// `workgroupUniformLoad`.
    pub(crate) is_uniform: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    /// A condition, the value if it is true, and the value if it is false. The two values are never
    /// `Bool`.
    Select(Value, Value, Value),
    Input(Input),
    Get(Var),
    Load(Address),
    /// An atomic read-modify-write, which returns the cell's old value.
    Atomic(Atomic, Address, Value),
    /// Reads a `U32` value from another lane of the subgroup. That lane must exist, and all lanes
    /// must take part.
    Shuffle(Value, Value),
}

/// A level of uniformity: the items among which a value, or the path through the code, is the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    #[default]
    Group,
    Subgroup,
    Item,
}

#[derive(Clone, Debug)]
pub(crate) struct Stmt {
    pub(crate) kind: StmtKind,
    /// The part of the source that the statement comes from. What a pass makes of a statement keeps
    /// its span.
    pub(crate) span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum StmtKind {
    Let(Value, Op),
    Set(Var, Value),
    Store(Address, Value),
    If(Value, Vec<Stmt>, Vec<Stmt>),
    Block(Label, Vec<Stmt>),
    /// A loop, which repeats until a `Break` leaves it.
    Loop(Label, Vec<Stmt>),
    /// Jumps to the end of the enclosing block or loop that has this label. It is the last
    /// statement of its list.
    Break(Label),
    /// Orders workgroup memory, and storage too if `storage` is set. The whole workgroup must reach
    /// it.
    Barrier {
        storage: bool,
    },
    /// Marks a place that the source requires to be in uniform control flow at this level.
    /// `simplify` removes it.
    Converged(Level),
}

/// How many ids of each kind are in use.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub(crate) values: usize,
    pub(crate) vars: usize,
    pub(crate) labels: usize,
}

/// A kernel. Its arguments are its buffers, which come first in `memories`, followed by `words`
/// 32-bit values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kernel {
    pub(crate) name: String,
    /// The entry point's name in the source, which is the span of what has no other.
    pub(crate) span: Span,
    pub(crate) size: [u32; 3],
    pub(crate) memories: Vec<Memory>,
    pub(crate) words: usize,
    pub(crate) body: Vec<Stmt>,
    pub(crate) counts: Counts,
}

impl Counts {
    fn next(count: &mut usize) -> usize {
        std::mem::replace(count, *count + 1)
    }

    pub(crate) fn value(&mut self, ty: Ty) -> Value {
        Value::Computed(ty, Self::next(&mut self.values))
    }

    pub(crate) fn var(&mut self, ty: Ty) -> Var {
        Var { ty, id: Self::next(&mut self.vars) }
    }

    pub(crate) fn label(&mut self) -> Label {
        Self::next(&mut self.labels)
    }
}

impl Kernel {
    pub(crate) fn items(&self) -> u32 {
        self.size.iter().product()
    }

    pub(crate) fn buffers(&self) -> usize {
        self.memories
            .iter()
            .take_while(|memory| matches!(memory.space, Space::Buffer { .. }))
            .count()
    }

    /// The memories other than buffers that the kernel accesses, each with its index.
    pub(crate) fn internal_memories(&self) -> impl Iterator<Item = (usize, &Memory)> {
        let mut used = vec![false; self.memories.len()];
        walk(&self.body, &mut |statement| {
            statement.address().iter().for_each(|at| used[at.memory] = true)
        });
        self.memories.iter().enumerate().skip(self.buffers()).filter(move |(id, _)| used[*id])
    }

    pub(crate) fn any(&self, test: impl Fn(&Stmt) -> bool) -> bool {
        any(&self.body, test)
    }

    pub(crate) fn uses(&self, test: impl Fn(Ty) -> bool) -> bool {
        self.any(|statement| {
            matches!(&statement.kind, StmtKind::Let(value, _) if test(value.ty()))
                || statement.operands().iter().any(|value| test(value.ty()))
        })
    }

    pub(crate) fn uses_subgroups(&self) -> bool {
        use Input::{Lane, Lanes, Subgroup, SubgroupSize, Subgroups};
        self.any(|statement| {
            matches!(
                &statement.kind,
                StmtKind::Let(_, Op::Input(Lane | Lanes | Subgroup | Subgroups | SubgroupSize))
                    | StmtKind::Let(_, Op::Shuffle(..))
            )
        })
    }
}

impl Stmt {
    pub(crate) fn lists(&self) -> [&[Stmt]; 2] {
        match &self.kind {
            StmtKind::If(_, then, otherwise) => [then, otherwise],
            StmtKind::Block(_, body) | StmtKind::Loop(_, body) => [body, &[]],
            _ => [&[], &[]],
        }
    }

    pub(crate) fn lists_mut(&mut self) -> impl Iterator<Item = &mut Vec<Stmt>> {
        let lists = match &mut self.kind {
            StmtKind::If(_, then, otherwise) => [Some(then), Some(otherwise)],
            StmtKind::Block(_, body) | StmtKind::Loop(_, body) => [Some(body), None],
            _ => [None, None],
        };
        lists.into_iter().flatten()
    }

    pub(crate) fn address(&self) -> Option<&Address> {
        match &self.kind {
            StmtKind::Let(_, Op::Load(at) | Op::Atomic(_, at, _)) | StmtKind::Store(at, _) => {
                Some(at)
            }
            _ => None,
        }
    }

    /// The values that this statement reads, without those that its nested lists read.
    pub(crate) fn operands(&self) -> SmallVec<[Value; 4]> {
        let mut all: SmallVec<_> = match self.kind {
            StmtKind::Let(_, Op::Select(a, b, c)) => smallvec![a, b, c],
            StmtKind::Let(_, Op::Binary(_, a, b) | Op::Shuffle(a, b))
            | StmtKind::Let(_, Op::Atomic(Atomic::Compare(b), _, a)) => smallvec![a, b],
            StmtKind::Let(_, Op::Unary(_, a) | Op::Atomic(_, _, a))
            | StmtKind::Set(_, a)
            | StmtKind::Store(_, a)
            | StmtKind::If(a, ..) => smallvec![a],
            _ => smallvec![],
        };
        all.extend(self.address().iter().flat_map(|at| &at.indices).map(|(index, _)| *index));
        all
    }
}

/// Visits each statement before the statements nested in it.
pub(crate) fn walk<'a>(list: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for statement in list {
        visit(statement);
        statement.lists().into_iter().for_each(|inner| walk(inner, visit));
    }
}

/// Visits each statement after the statements nested in it.
pub(crate) fn walk_mut(list: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    for statement in list {
        statement.lists_mut().for_each(|inner| walk_mut(inner, visit));
        visit(statement);
    }
}

pub(crate) fn any(list: &[Stmt], test: impl Fn(&Stmt) -> bool) -> bool {
    let mut found = false;
    walk(list, &mut |statement| found = found || test(statement));
    found
}

pub(crate) fn ends_in_break(list: &[Stmt]) -> bool {
    list.last().is_some_and(|statement| matches!(&statement.kind, StmtKind::Break(_)))
}

pub(crate) fn breaks_to(list: &[Stmt], label: Label) -> bool {
    any(list, |statement| matches!(&statement.kind, StmtKind::Break(target) if *target == label))
}

/// The variables that are set anywhere in `list`, each once.
pub(crate) fn assigned(list: &[Stmt]) -> Vec<Var> {
    let mut vars = Vec::new();
    walk(list, &mut |statement| {
        if let StmtKind::Set(var, _) = &statement.kind {
            vars.push(*var);
        }
    });
    vars.sort_unstable_by_key(|var| var.id);
    vars.dedup();
    vars
}
