//! Random expressions of cooperative matrices. The items fill the operands, one subgroup computes and stores the
//! result, and the items trace it. Starts and strides are aligned or not, and reach beyond the arrays.

use std::rc::Rc;

use super::collective::{Step, in_turn};
use super::generator::{Access, Generator};
use super::statements::assign;
use super::types::{Scalar, Type, U32, Value};

/// The matrices of one program, and the arrays that hold them.
#[derive(Clone)]
pub(super) struct Matrices {
    side: usize,
    factor: Scalar,
    sum: Scalar,
    /// The contents of `factors` in storage, whose elements have `width` scalars.
    stored: Rc<[i128]>,
    width: usize,
    /// The length of `tiles`, `sums` and `results` in workgroup memory.
    length: usize,
    items: usize,
    /// The address of the workgroup's id.
    group: usize,
}

/// What a workgroup's expression reads.
struct Operands {
    group: usize,
    /// The contents of `tiles`, and of `sums`.
    filled: Value,
}

/// A matrix's element in a row and a column. None is over 2048, so `f16` holds it exactly.
type Element = Rc<dyn Fn(&Operands, usize, usize) -> i128>;

/// WGSL, and the closure that models it.
struct Matrix(String, Element);

/// Where a matrix lies in an array, in the array's elements.
#[derive(Clone, Copy)]
struct Layout {
    start: usize,
    /// What each workgroup adds to the start.
    shift: usize,
    stride: usize,
    is_row_major: bool,
}

impl Layout {
    /// A call of `coopLoad` or `coopStore`, with `between` after its name.
    fn call(self, function: &str, between: &str, array: &str) -> String {
        let Self { start, shift, stride, is_row_major } = self;
        let suffix = if is_row_major { "T" } else { "" };
        format!("{function}{suffix}{between}&{array}[{start} + group * {shift}], {stride})")
    }

    /// The index of a scalar, where each of the array's elements has `width` of them.
    fn index(self, group: usize, width: usize, row: usize, column: usize) -> usize {
        let (line, along) = if self.is_row_major { (row, column) } else { (column, row) };
        (self.start + group * self.shift + line * self.stride) * width + along
    }
}

/// A number from -2 to 2, as `fill` makes it of an item's seed and an index.
fn small(seed: i128, index: usize) -> i128 {
    let mixed = (seed as u32 ^ index as u32).wrapping_mul(2_654_435_761);
    i128::from((mixed >> 8) % 5) - 2
}

impl Matrices {
    pub(super) fn declarations(&self) -> String {
        let Self { side, factor, sum, length, items, .. } = self;
        let element = Type::of(self.width, *factor);
        format!(
            "alias Left = coop_mat{side}x{side}<{factor}, A>;
            alias Right = coop_mat{side}x{side}<{factor}, B>;
            alias Sum = coop_mat{side}x{side}<{sum}, C>;
            @group(0) @binding(6) var<storage> factors: array<{element}>;
            var<workgroup> tiles: array<{factor}, {length}>;
            var<workgroup> sums: array<{sum}, {length}>;
            var<workgroup> results: array<{sum}, {length}>;
            fn fill(own: u32, seed: u32) {{
            for (var k = own; k < {length}; k += {items}) {{
            let small = i32((((seed ^ k) * 2654435761) >> 8) % 5) - 2;
            tiles[k] = {factor}(small);
            sums[k] = {sum}(small);
            results[k] = {sum}(small);
            }}
            }}
            fn checksum(own: u32) -> u32 {{
            var total = 0u;
            for (var k = own; k < {length}; k += {items}) {{ total = total * 31 + u32(i32(results[k])); }}
            return total;
            }}\n"
        )
    }

    pub(super) fn binding(&self) -> Vec<u8> {
        Type::Scalar(self.factor).array(self.stored.len()).encode(&self.stored)
    }

    /// What `checksum` gives an item once `result` is stored.
    fn checksum(&self, operands: &Operands, result: &Matrix, layout: Layout, own: usize) -> i128 {
        let mut results = operands.filled.clone();
        for (row, column) in (0..self.side * self.side).map(|at| (at / self.side, at % self.side)) {
            let index = layout.index(operands.group, 1, row, column);
            if index < self.length && index % self.items == own {
                results[index] = result.1(operands, row, column);
            }
        }
        let share = results.iter().skip(own).step_by(self.items);
        share.fold(0, |total, element| Scalar::U32.wrap(total * 31 + element))
    }
}

impl Generator {
    pub(super) fn matrices(&mut self, items: usize, group: usize) -> Matrices {
        let has_halves = self.language.scalars.contains(&Scalar::F16);
        let factor = if has_halves { Scalar::F16 } else { Scalar::F32 };
        let (side, width) = (self.pick(&[8, 16, 16]), self.pick(&[1, 2, 4]));
        let [stored, length] = [(); 2].map(|()| 2 * side * side - 4 * self.random.usize(..8));
        let stored = (0..stored).map(|_| self.random.i128(-2..=2)).collect();
        let sum = self.pick(&[factor, Scalar::F32]);
        Matrices { side, factor, sum, stored, width, length, items, group }
    }

    /// A layout whose lines of `line` elements do not overlap.
    fn layout(&mut self, line: usize) -> Layout {
        Layout {
            start: self.pick(&[0, 0, 0, 8, 3, line * line]),
            shift: self.pick(&[0, 8, 8, 1, line * line]),
            stride: line + self.pick(&[0, 0, 0, 8, 1]),
            is_row_major: self.random.bool(),
        }
    }

    fn load_matrix(&mut self, matrices: &Matrices, role: &str) -> Matrix {
        let (array, width, stored) = match role {
            "Sum" => ("sums", 1, None),
            _ if self.random.bool() => ("tiles", 1, None),
            _ => ("factors", matrices.width, Some(matrices.stored.clone())),
        };
        let layout = self.layout(matrices.side / width);
        let element = move |operands: &Operands, row, column| {
            let scalars = stored.as_deref().unwrap_or(&operands.filled);
            scalars.get(layout.index(operands.group, width, row, column)).copied().unwrap_or(0)
        };
        Matrix(layout.call("coopLoad", &format!("<{role}>("), array), Rc::new(element))
    }

    /// Each level at most doubles the elements, or adds 64.
    fn matrix_sum(&mut self, matrices: &Matrices, depth: u32) -> Matrix {
        if depth == 0 {
            return self.load_matrix(matrices, "Sum");
        }
        let Matrix(text, inner) = self.matrix_sum(matrices, depth - 1);
        match if depth == 1 { 0 } else { self.random.u32(..4) } {
            0 | 1 => {
                let [Matrix(left, a), Matrix(right, b)] =
                    ["Left", "Right"].map(|role| self.load_matrix(matrices, role));
                let side = matrices.side;
                let element = move |operands: &Operands, row, column| {
                    let terms = (0..side).map(|k| a(operands, row, k) * b(operands, k, column));
                    inner(operands, row, column) + terms.sum::<i128>()
                };
                Matrix(format!("coopMultiplyAdd({left}, {right}, {text})"), Rc::new(element))
            }
            2 => {
                let Matrix(other, second) = self.load_matrix(matrices, "Sum");
                let (operator, sign) = self.pick(&[('+', 1), ('-', -1)]);
                let element = move |operands: &Operands, row, column| {
                    inner(operands, row, column) + sign * second(operands, row, column)
                };
                Matrix(format!("({text} {operator} {other})"), Rc::new(element))
            }
            _ => {
                let element = move |operands: &Operands, row, column| {
                    inner(operands, row, column) * (operands.group as i128 - 2)
                };
                Matrix(format!("({text} * {}(i32(group) - 2))", matrices.sum), Rc::new(element))
            }
        }
    }

    pub(super) fn matrix_operation(&mut self, matrices: &Matrices) -> Step {
        let depth = self.random.u32(1..=3);
        let (result, layout) = (self.matrix_sum(matrices, depth), self.layout(matrices.side));
        let (value, (seed, _)) = (self.value(&U32, 1), self.variable("c", U32, Access::Read));
        let store = layout.call("coopStore", &format!("({}, ", result.0), "results");
        let product = format!(
            "fill(own, {});\nworkgroupBarrier();\nif subgroup == 0 {{\n{store};\n}}\nworkgroupBarrier();\n",
            seed.at.0
        );
        let (matrices, operand) = (matrices.clone(), seed.clone().load().within("checksum(own)"));
        let [read, trace] = self.gather(&U32, operand, move |items, seeds, own| {
            let filled = (0..matrices.length).map(|at| small(seeds[at % items.len()][0], at));
            let group = items[own].memory[matrices.group] as usize;
            let operands = Operands { group, filled: filled.collect() };
            vec![matrices.checksum(&operands, &result, layout, own)]
        });
        let unmodelled = |text| Step(text, Rc::new(|_| ()));
        in_turn(vec![
            assign(seed, value).within("let $").into(),
            unmodelled(product),
            read,
            unmodelled("workgroupBarrier();\n".into()),
            trace,
        ])
    }
}
