//! The typed tree, which `check` makes and `uniformity`, `reflect` and `lower` read. Names are
//! resolved, every load and conversion is explicit, constant expressions have become their values,
//! and code that cannot be reached is gone.

use smallvec::SmallVec;

use super::Span;
use super::builtin::Builtin;
use super::constant::Value;
use super::format::Format;
use super::types::{Space, Type};
use crate::{Override, Slot};

/// An index into a function's locals.
pub(crate) type LocalId = usize;
/// An index into a program's module-scope variables.
pub(crate) type GlobalId = usize;
/// An index into a program's functions.
pub(crate) type FunctionId = usize;

#[derive(Default)]
pub(crate) struct Program {
    pub(crate) globals: Vec<Global>,
    /// Each function comes after those that it calls.
    pub(crate) functions: Vec<Function>,
    /// Each override, with the place of its name.
    pub(crate) overrides: Vec<(Override, Span)>,
    /// The format of each call of `debugPrintf`.
    pub(crate) formats: Vec<Format>,
    /// Whether a `diagnostic` has let a subgroup operation pass that only some items may reach.
    pub(crate) subgroups_diverge: bool,
}

/// A variable at module scope.
pub(crate) struct Global {
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) space: Space,
    pub(crate) ty: Type,
    pub(crate) slot: Option<Slot>,
    /// The first value of a private variable.
    pub(crate) initialiser: Option<Expr>,
}

pub(crate) struct Function {
    pub(crate) name: String,
    /// The place of the name.
    pub(crate) span: Span,
    /// The number of parameters, which are the first locals.
    pub(crate) parameters: usize,
    pub(crate) locals: Vec<Local>,
    pub(crate) result: Type,
    pub(crate) body: Block,
    /// What the function reads and writes, with the functions that it calls.
    pub(crate) accesses: Accesses,
    pub(crate) entry_point: Option<EntryPoint>,
}

pub(crate) struct EntryPoint {
    pub(crate) stage: ShaderStage,
    /// A size that depends on overrides without values is 1.
    pub(crate) workgroup_size: [u32; 3],
    /// For each parameter, the built-in value that it or each of its members is, and its place.
    pub(crate) inputs: Vec<(Vec<Input>, Span)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ShaderStage {
    Compute,
    Vertex,
    Fragment,
}

/// An entry point's built-in input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    LocalInvocationId,
    LocalInvocationIndex,
    GlobalInvocationId,
    GlobalInvocationIndex,
    WorkgroupId,
    WorkgroupIndex,
    NumWorkgroups,
    SubgroupInvocationId,
    SubgroupId,
    SubgroupSize,
    NumSubgroups,
    /// Any input or output that only a vertex or fragment function has.
    Graphics,
}

/// A parameter, a `let`, a `var`, or a reference that a compound assignment uses twice.
#[derive(Clone)]
pub(crate) struct Local {
    /// The type of its name in an expression: for a `var`, a reference.
    pub(crate) ty: Type,
    /// What it refers to, if it is a reference, a pointer, a texture or a sampler.
    pub(crate) place: Option<Place>,
}

/// The memory that a reference or a pointer leads to.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) root: Root,
    /// Whether it is all of the root, and not a member, element or component.
    pub(crate) is_whole: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Root {
    /// A `var`, or what a parameter points to.
    Local(LocalId),
    Global(GlobalId),
}

/// The module-scope variables that a function accesses, and what its parameters point to.
#[derive(Default)]
pub(crate) struct Accesses {
    pub(crate) reads: Roots,
    pub(crate) writes: Roots,
    /// Those that it only asks the size of, or any others that it reads or writes.
    pub(crate) uses: Roots,
}

/// A set of roots, with a bit for each.
#[derive(Default)]
pub(crate) struct Roots {
    locals: Vec<u64>,
    globals: Vec<u64>,
}

impl Roots {
    pub(super) fn insert(&mut self, root: Root) {
        let (words, id) = match root {
            Root::Local(id) => (&mut self.locals, id),
            Root::Global(id) => (&mut self.globals, id),
        };
        words.resize(words.len().max(id / 64 + 1), 0);
        words[id / 64] |= 1 << (id % 64);
    }

    pub(crate) fn contains(&self, root: Root) -> bool {
        let (words, id) = match root {
            Root::Local(id) => (&self.locals, id),
            Root::Global(id) => (&self.globals, id),
        };
        words.get(id / 64).is_some_and(|word| word >> (id % 64) & 1 == 1)
    }

    pub(super) fn add_globals_of(&mut self, other: &Self) {
        self.globals.resize(self.globals.len().max(other.globals.len()), 0);
        self.globals.iter_mut().zip(&other.globals).for_each(|(own, other)| *own |= other);
    }
}

/// When an expression's value is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Const,
    Override,
    Runtime,
}

#[derive(Clone)]
pub(crate) struct Expr {
    pub(crate) kind: ExprKind,
    pub(crate) ty: Type,
    pub(crate) phase: Phase,
    pub(crate) span: Span,
}

/// `&` and `*` only change an expression's type, so they have no kind.
#[derive(Clone)]
pub(crate) enum ExprKind {
    Constant(Value),
    /// Depends on overrides that have no values yet. A program for lowering has none of these.
    Unknown,
    Local(LocalId),
    Global(GlobalId),
    Load(Box<Expr>),
    /// An element of a value, or a reference to an element. The second operand is the index.
    Index(Box<[Expr; 2]>),
    /// A struct's member or a vector's component, as a value or as a reference.
    Member(Box<Expr>, u32),
    /// Several components of a vector. As a reference, it is only ever the target of an assignment.
    Swizzle(Box<Expr>, SmallVec<[u32; 4]>),
    /// Converts each scalar.
    Convert(Box<Expr>),
    /// Makes a value from its parts. A single scalar is repeated for each component of a vector.
    Construct(Vec<Expr>),
    /// An operator or a built-in function.
    Builtin {
        function: Builtin,
        arguments: Vec<Expr>,
        /// Whether a `diagnostic` has turned off the rule `subgroup_uniformity` here.
        may_diverge: bool,
    },
    Call(FunctionId, Vec<Expr>),
}

impl ExprKind {
    /// The operands, in the order in which they are evaluated.
    pub(crate) fn operands(&self) -> &[Expr] {
        match self {
            Self::Constant(_) | Self::Unknown | Self::Local(_) | Self::Global(_) => &[],
            Self::Load(operand)
            | Self::Member(operand, _)
            | Self::Swizzle(operand, _)
            | Self::Convert(operand) => std::slice::from_ref(operand),
            Self::Index(operands) => &**operands,
            Self::Construct(operands)
            | Self::Builtin { arguments: operands, .. }
            | Self::Call(_, operands) => operands,
        }
    }
}

impl Expr {
    pub(crate) fn value(&self) -> Option<&Value> {
        if let ExprKind::Constant(value) = &self.kind { Some(value) } else { None }
    }

    /// What a reference, a pointer, a texture or a sampler refers to.
    pub(crate) fn place(&self, locals: &[Local]) -> Option<Place> {
        match &self.kind {
            ExprKind::Local(id) => locals[*id].place,
            ExprKind::Global(id) => Some(Place { root: Root::Global(*id), is_whole: true }),
            kind if self.ty.view().is_some() => {
                Some(Place { is_whole: false, ..kind.operands().first()?.place(locals)? })
            }
            _ => None,
        }
    }

    /// The type that this has, or that it refers or points to.
    pub(crate) fn stored_type(&self) -> &Type {
        self.ty.view().map_or(&self.ty, |view| &view.ty)
    }

    /// Whether `test` holds for this or for an operand at any depth.
    pub(crate) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.kind.operands().iter().any(|operand| operand.any(test))
    }

    fn walk(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        self.kind.operands().iter().for_each(|operand| operand.walk(visit));
    }
}

bitflags::bitflags! {
    /// The ways in which control can leave a statement.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Behaviour: u8 {
        const NEXT = 1;
        const BREAK = 1 << 1;
        const CONTINUE = 1 << 2;
        const RETURN = 1 << 3;
    }
}

pub(crate) struct Block {
    pub(crate) statements: Vec<Stmt>,
    pub(crate) behaviour: Behaviour,
}

pub(crate) struct Stmt {
    pub(crate) kind: StmtKind,
    pub(crate) behaviour: Behaviour,
    pub(crate) span: Span,
}

pub(crate) enum StmtKind {
    Let(LocalId, Expr),
    /// Declares a variable with its first value.
    Var(LocalId, Expr),
    /// Evaluates a reference, then a value, and stores the value.
    Assign(Expr, Expr),
    /// Evaluates an expression for its effects.
    Evaluate(Expr),
    Block(Block),
    /// The `if` and each `else if`, and the `else`.
    If(Vec<(Expr, Block)>, Block),
    Switch(Expr, Vec<Clause>),
    Loop {
        body: Block,
        /// It may use the body's locals from before the first `continue`, and may end in a `break`.
        continuing: Block,
        /// The variables that an iteration may write, each once.
        assigned: Vec<LocalId>,
    },
    Break,
    Continue,
    Return(Option<Expr>),
}

pub(crate) struct Clause {
    pub(crate) values: Vec<Expr>,
    pub(crate) is_default: bool,
    pub(crate) body: Block,
}

impl StmtKind {
    /// The expressions of this statement, without those of its blocks.
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let (own, arms, clauses): (_, &[_], &[_]) = match self {
            Self::Let(_, value) | Self::Var(_, value) | Self::Evaluate(value) => {
                ([Some(value), None], &[], &[])
            }
            Self::Return(value) => ([value.as_ref(), None], &[], &[]),
            Self::Assign(target, value) => ([Some(target), Some(value)], &[], &[]),
            Self::If(arms, _) => ([None; 2], arms, &[]),
            Self::Switch(selector, clauses) => ([Some(selector), None], &[], clauses),
            Self::Block(_) | Self::Loop { .. } | Self::Break | Self::Continue => {
                ([None; 2], &[], &[])
            }
        };
        let conditions = arms.iter().map(|(condition, _)| condition);
        own.into_iter()
            .flatten()
            .chain(conditions)
            .chain(clauses.iter().flat_map(|clause| &clause.values))
    }

    /// The blocks that are directly inside this statement.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        let (arms, clauses, own): (&[_], &[_], _) = match self {
            Self::Block(block) => (&[], &[], [Some(block), None]),
            Self::If(arms, otherwise) => (arms, &[], [Some(otherwise), None]),
            Self::Switch(_, clauses) => (&[], clauses, [None; 2]),
            Self::Loop { body, continuing, .. } => (&[], &[], [Some(body), Some(continuing)]),
            _ => (&[], &[], [None; 2]),
        };
        let bodies =
            arms.iter().map(|(_, arm)| arm).chain(clauses.iter().map(|clause| &clause.body));
        bodies.chain(own.into_iter().flatten())
    }
}

impl Block {
    /// Visits every expression, and every operand of one.
    pub(super) fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        for statement in &self.statements {
            statement.kind.expressions().for_each(|expression| expression.walk(visit));
            statement.kind.blocks().for_each(|block| block.walk(visit));
        }
    }
}
