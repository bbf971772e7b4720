//! Ways to visit the statements of a list, and the operands and the address of a statement. Passes
//! use these, so that few of them need to know every operation.

use smallvec::SmallVec;

use super::{Address, Atomic, Label, MatrixAccess, MatrixOp, Op, Stmt, StmtKind, Value, Var};

/// Defines the methods that find a statement's parts, once for shared and once for mutable access.
macro_rules! parts {
    ($address:ident, $each_operand:ident $(, $mutable:tt)?) => {
        impl Address {
            fn $each_operand(&$($mutable)? self, visit: &mut impl FnMut(&$($mutable)? Value)) {
                for (index, _) in &$($mutable)? self.indices {
                    visit(index);
                }
                if let Some(guard) = &$($mutable)? self.guard {
                    visit(guard);
                }
            }
        }

        impl MatrixAccess {
            fn $each_operand(&$($mutable)? self, visit: &mut impl FnMut(&$($mutable)? Value)) {
                let Self { array, first, stride, length, .. } = self;
                array.$each_operand(visit);
                [first, stride].into_iter().chain(length).for_each(visit);
            }
        }

        impl Op {
            /// Visits the values that the operation reads.
            pub(crate) fn $each_operand(
                &$($mutable)? self,
                visit: &mut impl FnMut(&$($mutable)? Value),
            ) {
                use MatrixOp::*;
                match self {
                    Op::Input(_) | Op::Get(_) | Op::Matrix(Length(_)) => {}
                    Op::Unary(_, a)
                    | Op::Extract(a, _)
                    | Op::Ballot(a, _)
                    | Op::Collective(_, _, a)
                    | Op::Matrix(Splat(a)) => visit(a),
                    Op::Binary(_, a, b) | Op::Shuffle(a, b) | Op::Matrix(Element(a, b)) => {
                        [a, b].into_iter().for_each(visit)
                    }
                    Op::Select(a, b, c)
                    | Op::Fma(a, b, c)
                    | Op::Dot4(a, b, c)
                    | Op::Matrix(MultiplyAdd(a, b, c) | Replace(a, b, c) | Mma(a, b, c)) => {
                        [a, b, c].into_iter().for_each(visit)
                    }
                    Op::Construct(components) => components.into_iter().for_each(visit),
                    Op::Load(at) | Op::Matrix(LoadTiles(at, _)) => at.$each_operand(visit),
                    Op::Matrix(Load(access)) => access.$each_operand(visit),
                    Op::Atomic(kind, at, value) => {
                        visit(value);
                        if let Atomic::Compare(expected) = kind {
                            visit(expected);
                        }
                        at.$each_operand(visit);
                    }
                }
            }
        }

        impl StmtKind {
            /// Visits the values that the statement reads, without those that its nested lists read.
            pub(crate) fn $each_operand(
                &$($mutable)? self,
                visit: &mut impl FnMut(&$($mutable)? Value),
            ) {
                match self {
                    Self::Let(_, op) => op.$each_operand(visit),
                    Self::Set(_, value) | Self::If(value, ..) => visit(value),
                    Self::Store(at, value) => {
                        visit(value);
                        at.$each_operand(visit);
                    }
                    Self::StoreMatrix(access, value) => {
                        visit(value);
                        access.$each_operand(visit);
                    }
                    _ => {}
                }
            }
        }

        impl Stmt {
            /// The address of an access to memory.
            pub(crate) fn $address(&$($mutable)? self) -> Option<&$($mutable)? Address> {
                match &$($mutable)? self.kind {
                    StmtKind::Let(_, Op::Load(at) | Op::Atomic(_, at, _))
                    | StmtKind::Let(_, Op::Matrix(MatrixOp::LoadTiles(at, _)))
                    | StmtKind::Store(at, _) => Some(at),
                    StmtKind::Let(_, Op::Matrix(MatrixOp::Load(access)))
                    | StmtKind::StoreMatrix(access, _) => Some(&$($mutable)? access.array),
                    _ => None,
                }
            }
        }
    };
}

parts!(address, each_operand);
parts!(address_mut, each_operand_mut, mut);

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

    /// Whether it has nested lists.
    pub(crate) fn is_compound(&self) -> bool {
        matches!(self.kind, StmtKind::If(..) | StmtKind::Block(..) | StmtKind::Loop(..))
    }

    /// Whether it writes to the memory at its address.
    pub(crate) fn writes_memory(&self) -> bool {
        use StmtKind::{Let, Store, StoreMatrix};
        matches!(self.kind, Store(..) | StoreMatrix(..) | Let(_, Op::Atomic(..)))
    }

    /// The values that this statement reads, without those that its nested lists read.
    pub(crate) fn operands(&self) -> SmallVec<[Value; 4]> {
        let mut all = SmallVec::new();
        self.kind.each_operand(&mut |&operand| all.push(operand));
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

/// Whether `test` accepts a statement of the list, or one nested in it.
pub(crate) fn any(list: &[Stmt], test: impl Fn(&Stmt) -> bool) -> bool {
    fn search(list: &[Stmt], test: &dyn Fn(&Stmt) -> bool) -> bool {
        let inside = |statement: &Stmt| statement.lists().iter().any(|inner| search(inner, test));
        list.iter().any(|statement| test(statement) || inside(statement))
    }
    search(list, &test)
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
