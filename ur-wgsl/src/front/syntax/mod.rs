//! The syntax tree, and the recursive-descent parser that makes it. `check` takes the tree. The
//! parser resolves the names of locals and refuses what nests beyond the limits, so no later walk
//! of a tree can overflow the stack.

mod declaration;
mod expression;
mod literal;
mod parser;
mod statement;
mod token;

pub(super) use declaration::parse;

use super::Span;
use super::builtin::Builtin;
use super::constant::Number;
use super::tree::LocalId;
use super::types::Scalar;

#[derive(Default)]
pub(super) struct Module<'s> {
    /// The extensions in `enable` directives.
    pub(super) enables: Vec<Name<'s>>,
    /// The extensions in `requires` directives.
    pub(super) requires: Vec<Name<'s>>,
    /// The `diagnostic` directives, which have the form of the attribute.
    pub(super) diagnostics: Vec<Attribute<'s>>,
    pub(super) declarations: Vec<Declaration<'s>>,
}

#[derive(Clone, Copy)]
pub(super) struct Name<'s> {
    pub(super) text: &'s str,
    pub(super) span: Span,
}

/// A declaration or a `const_assert` at module scope.
pub(super) struct Declaration<'s> {
    pub(super) attributes: Vec<Attribute<'s>>,
    pub(super) kind: DeclarationKind<'s>,
    /// The names in it that are not those of its own locals.
    pub(super) mentions: Vec<Name<'s>>,
}

pub(super) enum DeclarationKind<'s> {
    Variable(Variable<'s>),
    Alias(Name<'s>, Path<'s>),
    Struct(Name<'s>, Vec<Field<'s>>),
    Function(Function<'s>),
    Assert(Expr<'s>),
}

impl<'s> Declaration<'s> {
    pub(super) fn name(&self) -> Option<Name<'s>> {
        match &self.kind {
            DeclarationKind::Variable(Variable { name, .. })
            | DeclarationKind::Alias(name, _)
            | DeclarationKind::Struct(name, _)
            | DeclarationKind::Function(Function { name, .. }) => Some(*name),
            DeclarationKind::Assert(_) => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keyword {
    Var,
    Let,
    Const,
    Override,
}

/// A declaration of a variable or a value.
pub(super) struct Variable<'s> {
    pub(super) keyword: Keyword,
    /// A `var`'s address space and access mode.
    pub(super) template: Vec<Expr<'s>>,
    pub(super) name: Name<'s>,
    pub(super) ty: Option<Path<'s>>,
    pub(super) initialiser: Option<Expr<'s>>,
}

/// A struct's member, a function's parameter, or its result, whose name is the `->`.
pub(super) struct Field<'s> {
    pub(super) attributes: Vec<Attribute<'s>>,
    pub(super) name: Name<'s>,
    pub(super) ty: Path<'s>,
}

pub(super) struct Function<'s> {
    pub(super) name: Name<'s>,
    pub(super) parameters: Vec<Field<'s>>,
    pub(super) result: Option<Field<'s>>,
    pub(super) body: Block<'s>,
    /// The number of locals. They are numbered in the order of the source, parameters first.
    pub(super) locals: usize,
}

pub(super) struct Attribute<'s> {
    pub(super) name: Name<'s>,
    pub(super) arguments: Vec<Expr<'s>>,
    /// The arguments of an attribute that takes fixed words, such as `@builtin`.
    pub(super) words: Vec<Name<'s>>,
}

/// A name with its template list: a type, a value, a function, or a word such as `read_write`.
pub(super) struct Path<'s> {
    pub(super) name: Name<'s>,
    /// The local that has this name, if one is in scope.
    pub(super) local: Option<LocalId>,
    pub(super) template: Vec<Expr<'s>>,
    pub(super) span: Span,
}

pub(super) struct Expr<'s> {
    pub(super) kind: ExprKind<'s>,
    pub(super) span: Span,
    /// The number of operators on the longest path from here to an operand.
    depth: usize,
}

pub(super) enum ExprKind<'s> {
    Literal(Scalar, Number),
    /// The text between a string's quotes.
    String(&'s str),
    Path(Path<'s>),
    Call(Path<'s>, Vec<Expr<'s>>),
    /// A unary or binary operator.
    Operator(Builtin, Vec<Expr<'s>>),
    AddressOf(Box<Expr<'s>>),
    Dereference(Box<Expr<'s>>),
    Index(Box<[Expr<'s>; 2]>),
    Member(Box<Expr<'s>>, Name<'s>),
}

#[derive(Default)]
pub(super) struct Block<'s> {
    pub(super) attributes: Vec<Attribute<'s>>,
    pub(super) statements: Vec<Stmt<'s>>,
    /// The closing brace.
    pub(super) end: Span,
}

pub(super) struct Stmt<'s> {
    pub(super) attributes: Vec<Attribute<'s>>,
    pub(super) kind: StmtKind<'s>,
    pub(super) span: Span,
}

pub(super) enum StmtKind<'s> {
    Declare(LocalId, Variable<'s>),
    /// An assignment, which is compound if it has an operator.
    Assign(Expr<'s>, Option<Builtin>, Expr<'s>),
    /// `++` with `Add`, or `--` with `Subtract`.
    Step(Expr<'s>, Builtin),
    /// An assignment to `_`.
    Ignore(Expr<'s>),
    Call(Expr<'s>),
    Assert(Expr<'s>),
    Block(Block<'s>),
    /// The `if` and each `else if`, and the `else`.
    If(Vec<(Expr<'s>, Block<'s>)>, Block<'s>),
    /// The selector, the attributes of the braces, and the clauses.
    Switch(Expr<'s>, Vec<Attribute<'s>>, Vec<Clause<'s>>),
    /// The body and the `continuing` block.
    Loop(Block<'s>, Block<'s>),
    /// A `for`, or a `while`, which has only a condition and a body.
    For(Box<For<'s>>),
    Break,
    BreakIf(Expr<'s>),
    Continue,
    Return(Option<Expr<'s>>),
    Discard,
}

pub(super) struct For<'s> {
    pub(super) first: Option<Stmt<'s>>,
    pub(super) condition: Option<Expr<'s>>,
    pub(super) update: Option<Stmt<'s>>,
    pub(super) body: Block<'s>,
}

pub(super) struct Clause<'s> {
    pub(super) values: Vec<Expr<'s>>,
    /// The place of each `default` among the values.
    pub(super) defaults: Vec<Span>,
    pub(super) body: Block<'s>,
}
