//! Expands matrices to loops over private memory, for `matrix`. This needs nothing of a device, and no
//! exchange between lanes: each holds all of an A, and every so many columns of a B or a C, which are
//! all that it needs for those columns of a product. Elements are held as `F32`.

use std::collections::HashMap;

use super::matrix_of;
use crate::ir::{
    Address, Builder, Input, Kernel, Matrix, MatrixOp, Memory, Op, Role, Space, StmtKind, Term, Ty,
    Value, Var,
};
use crate::pass::Profile;

/// How the items are divided into the subgroups that hold one matrix.
#[derive(Clone, Copy)]
enum Division {
    /// As the device divides them. The kernel can tell, as it uses subgroups in other ways too.
    Device,
    /// Into so many consecutive items.
    Consecutive(u32),
}

struct Expander<'a> {
    builder: &'a Builder,
    memories: &'a mut Vec<Memory>,
    size: [u32; 3],
    division: Division,
    /// The fewest lanes that a subgroup can have.
    fewest_lanes: u32,
    values: HashMap<Value, Address>,
    vars: HashMap<Var, Address>,
}

/// An element that this lane holds: in which of its own columns, in which column of the matrix, and in
/// which row.
#[derive(Clone, Copy)]
struct Element<'a> {
    slot: Term<'a>,
    column: Term<'a>,
    row: Term<'a>,
}

pub(super) fn expand(kernel: &mut Kernel, profile: &Profile) {
    let (builder, items) = (&Builder::after(kernel.counts), kernel.items());
    let tells_items_apart = kernel
        .any(|statement| matches!(statement.kind, StmtKind::Let(_, Op::Input(Input::Item(_)))));
    // A kernel that cannot tell was written for GPUs: for subgroups of 32, or for just one.
    let (division, lanes) = match (kernel.uses_subgroups(), tells_items_apart) {
        (true, _) => (Division::Device, profile.subgroups.size.unwrap_or(1)),
        (false, true) => (Division::Consecutive(32), 32),
        (false, false) => (Division::Consecutive(items), items),
    };
    let mut expander = Expander {
        builder,
        memories: &mut kernel.memories,
        size: kernel.size,
        division,
        fewest_lanes: (items - 1) % lanes + 1,
        values: HashMap::new(),
        vars: HashMap::new(),
    };
    builder.rewrite(&mut kernel.body, &mut |kind| expander.statement(kind));
    kernel.counts = builder.counts();
}

impl<'a> Expander<'a> {
    /// This item's lane, and the number of lanes in its subgroup.
    fn lanes(&self) -> [Term<'a>; 2] {
        let Division::Consecutive(lanes) = self.division else {
            return [Input::Lane, Input::Lanes].map(|input| self.builder.input(input));
        };
        let (item, items) = (self.builder.item_index(self.size), self.size.iter().product::<u32>());
        [item % lanes, (item.constant(items) - item / lanes * lanes).min(lanes)]
    }

    /// The most columns that a lane holds.
    fn slots(&self, matrix: Matrix) -> u32 {
        u32::from(matrix.size).div_ceil(if matrix.role == Role::A { 1 } else { self.fewest_lanes })
    }

    fn allocate(&mut self, matrix: Matrix) -> Address {
        let bytes = 4 * u32::from(matrix.size) * self.slots(matrix);
        self.memories.push(Memory::new(Space::Private, bytes));
        Address::of(self.memories.len() - 1)
    }

    /// Runs `body` for each element that this lane holds.
    fn each(&self, matrix: Matrix, body: impl FnOnce(Element<'a>)) {
        let (builder, size) = (self.builder, u32::from(matrix.size));
        let [lane, lanes] = self.lanes();
        builder.repeat(self.slots(matrix), |slot| {
            let column = if matrix.role == Role::A { slot } else { slot * lanes + lane };
            builder.when(column.lt(size), || {
                builder.repeat(size, |row| body(Element { slot, column, row }))
            });
        });
    }

    /// Stores what `formula` gives for each element.
    fn fill(&self, at: &Address, matrix: Matrix, formula: impl FnOnce(Element<'a>) -> Term<'a>) {
        self.each(matrix, |own| {
            self.builder.store(&cell(at, matrix, own.slot, own.row), formula(own))
        });
    }

    fn read(&self, value: Value, slot: Term<'a>, row: Term<'a>) -> Term<'a> {
        match (self.values.get(&value), matrix_of(value)) {
            (Some(at), Some(matrix)) => self.builder.load(Ty::F32, &cell(at, matrix, slot, row)),
            _ => self.builder.number(Ty::F32, 0),
        }
    }

    fn statement(&mut self, kind: StmtKind) {
        let builder = self.builder;
        match kind {
            StmtKind::Let(value, op) if let Some(matrix) = matrix_of(value) => {
                let at = self.allocate(matrix);
                self.fill(&at, matrix, |element| self.element(matrix, op, element));
                self.values.insert(value, at);
            }
            StmtKind::Set(var, value) if let Some(matrix) = matrix_of(value) => {
                let at = self.vars.remove(&var).unwrap_or_else(|| self.allocate(matrix));
                self.fill(&at, matrix, |own| self.read(value, own.slot, own.row));
                self.vars.insert(var, at);
            }
            StmtKind::StoreMatrix(access, value) if let Some(matrix) = matrix_of(value) => {
                let [lane, lanes] = self.lanes();
                self.each(matrix, |Element { slot, column, row }| {
                    builder.when((column % lanes.max(1)).eq(lane), || {
                        let element = self.read(value, slot, row).convert(matrix.element());
                        builder.store(&access.element(row, column), element);
                    });
                });
            }
            kind => builder.push(kind),
        }
    }

    /// One element of an operation's result.
    fn element(
        &self,
        matrix: Matrix,
        op: Op,
        Element { slot, column, row }: Element<'a>,
    ) -> Term<'a> {
        let builder = self.builder;
        let rounded = |number: Term<'a>| number.convert(matrix.element()).convert(Ty::F32);
        match op {
            Op::Get(var) => builder.load(Ty::F32, &cell(&self.vars[&var], matrix, slot, row)),
            Op::Binary(op, a, b) => {
                rounded(self.read(a, slot, row).binary(op, self.read(b, slot, row)))
            }
            Op::Matrix(MatrixOp::Splat(value)) => builder.term(value).without_half(),
            Op::Matrix(MatrixOp::Load(access)) => {
                builder.load(matrix.element(), &access.element(row, column)).without_half()
            }
            Op::Matrix(MatrixOp::MultiplyAdd(a, b, c)) => {
                let steps = (0..u32::from(matrix.size)).map(|step| row.constant(step));
                let products = steps.map(|step| self.read(a, step, row) * self.read(b, slot, step));
                rounded(products.fold(self.read(c, slot, row), |sum, product| sum + product))
            }
            op => unreachable!("`simplify` has left the matrix operation {op}"),
        }
    }
}

fn cell(at: &Address, matrix: Matrix, slot: Term<'_>, row: Term<'_>) -> Address {
    at.indexed(slot.value, 4 * u32::from(matrix.size)).indexed(row.value, 4)
}
