//! The form that every target but Vulkan is printed from: one function of scalar operations under
//! structured control flow. No operation has an undefined case that its operands can reach.

mod builder;

use std::sync::Arc;

pub(crate) use builder::{Builder, Term};
use naga::Span;
use smallvec::{SmallVec, smallvec};

/// There is no f16: such a value is an `F32` that has been rounded, and 16 bits in memory.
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

    /// All of its bits set.
    pub(crate) fn ones(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The unsigned type of the same size.
    pub(crate) fn unsigned(self) -> Self {
        if self.is_wide() { Self::U64 } else { Self::U32 }
    }
}

/// A computed value is seen by the later statements of its own list, and by the lists in those.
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

/// A register that can be assigned again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Var {
    pub(crate) ty: Ty,
    pub(crate) id: usize,
}

pub(crate) type Label = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    /// Of a `Bool`, or of each bit.
    Not,
    /// This and the next six take floats.
    Negate,
    Abs,
    Floor,
    Ceil,
    Trunc,
    /// To even.
    Round,
    Sqrt,
    /// This and the next four take an `F32`.
    InverseSqrt,
    Exp2,
    Log2,
    Sin,
    Cos,
    /// This and the next take a `U32`.
    CountOnes,
    LeadingZeros,
    /// From an `F32` to the bits of the nearest f16, in a `U32`.
    ToHalf,
    FromHalf,
    /// Between numbers of different sizes or kinds. A float is in its integer's range.
    Convert,
    /// To any type of the same size, which may be its own.
    Bitcast,
}

/// Integers wrap. The operands' type says whether they are signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer one neither divides by zero nor overflows.
    Div,
    And,
    Or,
    Xor,
    /// By a `U32` below the number of bits.
    Shl,
    Shr,
    /// Of a float and a NaN, the float.
    Min,
    Max,
    Eq,
    Lt,
    /// Only of floats.
    Le,
}

/// What an item knows of its launch. Each is a `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    Item(usize),
    Group(usize),
    Groups(usize),
    /// One of the words that follow the buffers among the arguments.
    Word(usize),
    Lane,
    Subgroup,
    Subgroups,
    SubgroupSize,
    /// The lanes that this subgroup really has.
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
    /// Exchanges if the cell holds this.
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
    /// A multiple of 4, unless it is a buffer's least size.
    pub(crate) bytes: u32,
    pub(crate) alignment: u32,
}

impl Memory {
    /// Whether a load gives the same all through a launch.
    pub(crate) fn is_fixed(&self) -> bool {
        matches!(self.space, Space::Buffer { writes: false } | Space::Constant(_))
    }

    /// Whether another item can write it.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.space, Space::Buffer { writes: true } | Space::Workgroup)
    }
}

/// An aligned cell inside a memory, at `offset` plus each `U32` index times its stride.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub(crate) memory: usize,
    pub(crate) offset: u32,
    pub(crate) indices: SmallVec<[(Value, u32); 2]>,
    /// A cell of 1 or 2 bytes holds the low bits of a `U32`.
    pub(crate) bytes: u32,
    /// The access happens exactly once.
    pub(crate) volatile: bool,
    /// The whole group loads this cell, and nothing writes it meanwhile.
    pub(crate) agreed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    /// The second if the first holds, else the third. They are not `Bool`.
    Select(Value, Value, Value),
    Input(Input),
    Get(Var),
    Load(Address),
    /// Gives the cell's old value.
    Atomic(Atomic, Address, Value),
    /// A `U32` as another lane of the subgroup has it. That lane exists, and all lanes get here.
    Shuffle(Value, Value),
}

/// Among which items a value or a path is the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    #[default]
    Group,
    Subgroup,
    Item,
}

#[derive(Clone, Debug)]
pub(crate) enum Stmt {
    Let(Value, Op),
    Set(Var, Value),
    Store(Address, Value),
    If(Value, Vec<Stmt>, Vec<Stmt>),
    Block(Label, Vec<Stmt>),
    /// Repeats until a break leaves it.
    Loop(Label, Vec<Stmt>),
    /// Goes on after the block or loop around it that has this label. It ends its list.
    Break(Label),
    /// Orders workgroup memory, and storage too if it says so. The whole group must get here.
    Barrier {
        storage: bool,
        span: Span,
    },
    /// The source needs all items of this level to get here together. Simplifying removes it.
    Converged(Level, Span),
}

/// How many ids of each sort are taken.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub(crate) values: usize,
    pub(crate) vars: usize,
    pub(crate) labels: usize,
}

/// Its arguments are its buffers, which are its first memories, and then its words.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kernel {
    pub(crate) name: String,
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
        self.memories.iter().take_while(|it| matches!(it.space, Space::Buffer { .. })).count()
    }

    /// The memories beside its buffers that it touches, with their numbers.
    pub(crate) fn own_memories(&self) -> impl Iterator<Item = (usize, &Memory)> {
        let mut used = vec![false; self.memories.len()];
        walk(&self.body, &mut |it| it.address().iter().for_each(|at| used[at.memory] = true));
        self.memories.iter().enumerate().skip(self.buffers()).filter(move |(id, _)| used[*id])
    }

    pub(crate) fn any(&self, test: impl Fn(&Stmt) -> bool) -> bool {
        any(&self.body, test)
    }

    pub(crate) fn uses(&self, test: impl Fn(Ty) -> bool) -> bool {
        self.any(|it| {
            matches!(it, Stmt::Let(value, _) if test(value.ty()))
                || it.operands().iter().any(|value| test(value.ty()))
        })
    }

    pub(crate) fn uses_subgroups(&self) -> bool {
        use Input::{Lane, Lanes, Subgroup, SubgroupSize, Subgroups};
        self.any(|it| {
            matches!(
                it,
                Stmt::Let(_, Op::Input(Lane | Lanes | Subgroup | Subgroups | SubgroupSize))
                    | Stmt::Let(_, Op::Shuffle(..))
            )
        })
    }
}

impl Stmt {
    pub(crate) fn lists(&self) -> [&[Stmt]; 2] {
        match self {
            Self::If(_, then, otherwise) => [then, otherwise],
            Self::Block(_, body) | Self::Loop(_, body) => [body, &[]],
            _ => [&[], &[]],
        }
    }

    pub(crate) fn lists_mut(&mut self) -> impl Iterator<Item = &mut Vec<Stmt>> {
        let lists = match self {
            Self::If(_, then, otherwise) => [Some(then), Some(otherwise)],
            Self::Block(_, body) | Self::Loop(_, body) => [Some(body), None],
            _ => [None, None],
        };
        lists.into_iter().flatten()
    }

    pub(crate) fn address(&self) -> Option<&Address> {
        match self {
            Self::Let(_, Op::Load(at) | Op::Atomic(_, at, _)) | Self::Store(at, _) => Some(at),
            _ => None,
        }
    }

    /// The values that it reads itself, without those of its lists.
    pub(crate) fn operands(&self) -> SmallVec<[Value; 4]> {
        let mut all: SmallVec<_> = match *self {
            Self::Let(_, Op::Select(a, b, c)) => smallvec![a, b, c],
            Self::Let(_, Op::Binary(_, a, b) | Op::Shuffle(a, b))
            | Self::Let(_, Op::Atomic(Atomic::Compare(b), _, a)) => smallvec![a, b],
            Self::Let(_, Op::Unary(_, a) | Op::Atomic(_, _, a))
            | Self::Set(_, a)
            | Self::Store(_, a)
            | Self::If(a, ..) => smallvec![a],
            _ => smallvec![],
        };
        all.extend(self.address().iter().flat_map(|at| &at.indices).map(|(index, _)| *index));
        all
    }
}

/// Visits each statement, and then those inside it.
pub(crate) fn walk<'a>(list: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for statement in list {
        visit(statement);
        statement.lists().into_iter().for_each(|inner| walk(inner, visit));
    }
}

/// Visits those inside a statement, and then that one.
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

pub(crate) fn breaks_to(list: &[Stmt], label: Label) -> bool {
    any(list, |it| matches!(it, Stmt::Break(target) if *target == label))
}

/// The variables that are set anywhere in `list`, each once.
pub(crate) fn assigned(list: &[Stmt]) -> Vec<Var> {
    let mut vars = Vec::new();
    walk(list, &mut |statement| {
        if let Stmt::Set(var, _) = statement {
            vars.push(*var);
        }
    });
    vars.sort_unstable_by_key(|var| var.id);
    vars.dedup();
    vars
}
