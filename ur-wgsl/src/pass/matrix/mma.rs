//! Expands 16 by 16 matrices to the registers of PTX's `mma`, for `matrix`.
//!
//! A matrix is four tiles of 8 by 8, and lane `l` holds two neighbours of each: elements `2 * (l % 4)`
//! and the next of line `l / 4`. Lines are rows, but columns in a B. The tiles go down, then across.

use std::collections::HashMap;

use ur_core::{MatrixScalar, MatrixShape};

use super::matrix_of;
use crate::ir::{
    Builder, Input, Kernel, Matrix, MatrixAccess, MatrixOp, Memory, Op, Role, Space, StmtKind,
    Term, Ty, Value, Var,
};

pub(super) const SHAPES: [MatrixShape; 2] = [
    MatrixShape::new([16; 3], MatrixScalar::F16, MatrixScalar::F32),
    MatrixShape::new([16; 3], MatrixScalar::F16, MatrixScalar::F16),
];

/// A lane's part of a matrix: a pair of `F16` for each tile, or two `F32`.
type Fragment<'a> = Vec<Term<'a>>;

struct Expander<'a> {
    builder: &'a Builder,
    memories: &'a [Memory],
    values: HashMap<Value, Fragment<'a>>,
    vars: HashMap<Var, Vec<Var>>,
}

pub(super) fn expand(kernel: &mut Kernel) {
    let (builder, (values, vars)) = (Builder::after(kernel.counts), Default::default());
    let mut expander = Expander { builder: &builder, memories: &kernel.memories, values, vars };
    builder.rewrite(&mut kernel.body, &mut |kind| expander.statement(kind));
    kernel.counts = builder.counts();
}

/// The type and number of a fragment's registers.
fn registers(matrix: Matrix) -> (Ty, usize) {
    if matrix.is_half { (Ty::F16x2, 4) } else { (Ty::F32, 8) }
}

/// The first row and column of a tile.
fn corner(tile: Term<'_>) -> [Term<'_>; 2] {
    [(tile & 1) * 8, (tile >> 1) * 8]
}

/// Whether a lane's two neighbours are neighbours in memory too.
fn is_contiguous(access: &MatrixAccess, matrix: Matrix) -> bool {
    access.is_row_major == (matrix.role != Role::B)
}

impl<'a> Expander<'a> {
    fn fragment(&self, value: Value, matrix: Matrix) -> Fragment<'a> {
        let (ty, count) = registers(matrix);
        self.values.get(&value).cloned().unwrap_or_else(|| vec![self.builder.number(ty, 0); count])
    }

    fn new_vars(&self, matrix: Matrix) -> Vec<Var> {
        let (ty, count) = registers(matrix);
        (0..count).map(|_| self.builder.unset_var(ty)).collect()
    }

    fn set_all(&self, vars: &[Var], fragment: Fragment<'a>) {
        vars.iter().zip(fragment).for_each(|(&var, part)| self.builder.set(var, part));
    }

    fn get_all(&self, vars: &[Var]) -> Fragment<'a> {
        vars.iter().map(|&var| self.builder.get(var)).collect()
    }

    fn statement(&mut self, kind: StmtKind) {
        match kind {
            StmtKind::Let(value, op) if let Some(matrix) = matrix_of(value) => {
                self.values.insert(value, self.operation(matrix, op));
            }
            StmtKind::Set(var, value) if let Some(matrix) = matrix_of(value) => {
                let vars = self.vars.remove(&var).unwrap_or_else(|| self.new_vars(matrix));
                self.set_all(&vars, self.fragment(value, matrix));
                self.vars.insert(var, vars);
            }
            StmtKind::StoreMatrix(access, value) if let Some(matrix) = matrix_of(value) => {
                self.store(&access, matrix, &self.fragment(value, matrix));
            }
            kind => self.builder.push(kind),
        }
    }

    fn operation(&self, matrix: Matrix, op: Op) -> Fragment<'a> {
        let builder = self.builder;
        let own = |value| self.fragment(value, matrix_of(value).unwrap_or(matrix));
        match op {
            Op::Get(var) => self.get_all(&self.vars[&var]),
            Op::Binary(op, a, b) => {
                own(a).into_iter().zip(own(b)).map(|(a, b)| a.binary(op, b)).collect()
            }
            Op::Matrix(MatrixOp::Splat(value)) => {
                let value = builder.term(value);
                let part = if matrix.is_half { builder.construct(&[value; 2]) } else { value };
                vec![part; registers(matrix).1]
            }
            Op::Matrix(MatrixOp::Load(access)) => self.load(&access, matrix),
            Op::Matrix(MatrixOp::MultiplyAdd(a, b, c)) => {
                let words = |parts: &[Term<'a>]| {
                    let words: Vec<_> = parts.iter().map(|part| part.bitcast(Ty::U32)).collect();
                    builder.construct(&words).value
                };
                let (a, b, c) = (words(&own(a)), own(b), own(c));
                // One instruction makes the left half of the columns, and another the right.
                let halves = b.chunks(2).zip(c.chunks(c.len() / 2)).flat_map(|(b, c)| {
                    let (b, sum) = (words(b), words(c));
                    let sum = builder.emit(sum.ty(), Op::Matrix(MatrixOp::Mma(a, b, sum)));
                    (0..).zip(c).map(move |(at, old)| sum.extract(at).bitcast(old.ty()))
                });
                halves.collect()
            }
            op => unreachable!("`simplify` has left the matrix operation {op}"),
        }
    }

    /// The row and column of each of this lane's eight elements.
    fn positions(&self, matrix: Matrix) -> Vec<[Term<'a>; 2]> {
        let lane = self.builder.input(Input::Lane);
        let position = |element: u32| {
            let [row, column] = corner(lane.constant(element / 2));
            let (line, along) = (lane >> 2, (lane & 3) * 2 + element % 2);
            match matrix.role {
                Role::B => [row + along, column + line],
                _ => [row + line, column + along],
            }
        };
        (0..8).map(position).collect()
    }

    fn suits_instruction(&self, access: &MatrixAccess) -> Term<'a> {
        access.suits_instruction(self.builder, 16, self.memories[access.array.memory].alignment)
    }

    fn load(&self, access: &MatrixAccess, matrix: Matrix) -> Fragment<'a> {
        let (builder, positions) = (self.builder, self.positions(matrix));
        let one_by_one = || -> Fragment<'a> {
            let load = |&[row, column]: &[_; 2]| {
                builder.load(matrix.element(), &access.element(row, column))
            };
            let elements: Vec<_> = positions.iter().map(load).collect();
            match matrix.is_half {
                true => elements.chunks(2).map(|pair| builder.construct(pair)).collect(),
                false => elements,
            }
        };
        let has_tiles =
            matrix.is_half && self.memories[access.array.memory].space == Space::Workgroup;
        if !has_tiles && !is_contiguous(access, matrix) {
            return one_by_one();
        }
        let (whole, vars) = (access.unchecked(), self.new_vars(matrix));
        let in_pairs = || {
            let pairs =
                positions.iter().step_by(2).map(|&[row, column]| whole.element(row, column));
            if matrix.is_half {
                return pairs.map(|at| builder.load(Ty::F16x2, &at)).collect();
            }
            let pairs = pairs.map(|at| builder.load(Ty::U32x2, &at));
            pairs.flat_map(|pair| [0, 1].map(|at| pair.extract(at).bitcast(Ty::F32))).collect()
        };
        builder.branch(
            self.suits_instruction(access),
            || {
                self.set_all(
                    &vars,
                    if has_tiles { self.load_tiles(&whole, matrix) } else { in_pairs() },
                )
            },
            || self.set_all(&vars, one_by_one()),
        );
        self.get_all(&vars)
    }

    fn load_tiles(&self, access: &MatrixAccess, matrix: Matrix) -> Fragment<'a> {
        let lane = self.builder.input(Input::Lane);
        let ([row, column], line) = (corner(lane >> 3), lane & 7);
        let at = match access.is_row_major {
            true => access.element(row + line, column),
            false => access.element(row, column + line),
        };
        let op = MatrixOp::LoadTiles(at, !is_contiguous(access, matrix));
        let tiles = self.builder.emit(Ty::U32x4, Op::Matrix(op));
        (0..4).map(|tile| tiles.extract(tile).bitcast(Ty::F16x2)).collect()
    }

    fn store(&self, access: &MatrixAccess, matrix: Matrix, fragment: &[Term<'a>]) {
        let (builder, positions) = (self.builder, self.positions(matrix));
        let one_by_one = || {
            for (at, &[row, column]) in positions.iter().enumerate() {
                let element = if matrix.is_half {
                    fragment[at / 2].extract(at as u32 % 2)
                } else {
                    fragment[at]
                };
                builder.store(&access.element(row, column), element);
            }
        };
        if !is_contiguous(access, matrix) {
            return one_by_one();
        }
        let in_pairs = || {
            let pairs = fragment.chunks(fragment.len() / 4);
            for (pair, &[row, column]) in pairs.zip(positions.iter().step_by(2)) {
                let pair = match *pair {
                    [low, high] => builder.construct(&[low, high].map(|own| own.bitcast(Ty::U32))),
                    _ => pair[0],
                };
                builder.store(&access.unchecked().element(row, column), pair);
            }
        };
        builder.branch(self.suits_instruction(access), in_pairs, one_by_one);
    }
}
