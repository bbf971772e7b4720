//! The operations that take a vector or a matrix as a whole. Their results are compared with a
//! reference in `f64`.

use super::run;
use crate::case::{Checked, named};
use crate::expect::{ensure, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["wgsl": geometry, matrices_of_every_shape]
}

type Vector = [f64; 4];

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn each(f: impl Fn(usize) -> f64) -> Vector {
    std::array::from_fn(f)
}

fn geometry(subject: &Subject) -> Checked {
    type Row = (&'static str, fn(Vector, Vector, Vector) -> Vector);
    let rows: [Row; 14] = [
        ("dot(a.xy, b.xy), dot(a.xyz, b.xyz), dot(a, b), 0", |a, b, _| {
            [dot(&a[..2], &b), dot(&a[..3], &b), dot(&a, &b), 0.0]
        }),
        ("length(a.x), length(a.xy), length(a.xyz), length(a)", |a, _, _| {
            each(|at| dot(&a[..=at], &a).sqrt())
        }),
        (
            "distance(a.x, b.x), distance(a.xy, b.xy), distance(a.xyz, b.xyz), distance(a, b)",
            |a, b, _| {
                let between = each(|at| a[at] - b[at]);
                each(|at| dot(&between[..=at], &between).sqrt())
            },
        ),
        ("normalize(a)", |a, _, _| each(|at| a[at] / dot(&a, &a).sqrt())),
        ("cross(a.xyz, b.xyz), 1", |a, b, _| {
            [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0], 1.0]
        }),
        ("faceForward(a, b, c)", |a, b, c| {
            each(|at| if dot(&b, &c) < 0.0 { a[at] } else { -a[at] })
        }),
        ("reflect(a, b)", |a, b, _| each(|at| a[at] - 2.0 * dot(&a, &b) * b[at])),
        ("refract(a, b, 2 * c.x)", |a, b, c| {
            let (cosine, ratio) = (dot(&a, &b), 2.0 * c[0]);
            let square = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
            each(|at| {
                if square < 0.0 {
                    0.0
                } else {
                    ratio * a[at] - (ratio * cosine + square.sqrt()) * b[at]
                }
            })
        }),
        ("mix(a, b, c.y)", |a, b, c| each(|at| a[at] + (b[at] - a[at]) * c[1])),
        ("select(a, b, c.x < c.y)", |a, b, c| if c[0] < c[1] { b } else { a }),
        ("a.wz, b.y, c.r", |a, b, c| [a[3], a[2], b[1], c[0]]),
        ("a.abgr.yyxw", |a, _, _| [a[2], a[2], a[3], a[0]]),
        ("b.x - a * c.z / 4 + 1", |a, b, c| each(|at| b[0] - a[at] * c[2] / 4.0 + 1.0)),
        ("vec3(a[u32(b.x * 2 + 2)]), vec4f()[1]", |a, b, _| {
            each(|at| if at < 3 { a[(b[0] * 2.0 + 2.0) as usize] } else { 0.0 })
        }),
    ];
    let lines = rows
        .iter()
        .enumerate()
        .map(|(row, (formula, _))| format!("out[{} + i] = vec4f({formula});\n", 64 * row));
    let source = format!(
        "@group(0) @binding(0) var<storage> operands: array<array<vec4f, 3>>;
        @group(0) @binding(1) var<storage, read_write> out: array<vec4f>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
            let a = operands[i][0]; let b = operands[i][1]; let c = operands[i][2];
            {}
        }}",
        lines.collect::<String>()
    );
    // With odd sixteenths, every sum of products is exact and no vector is zero.
    let mut random = fastrand::Rng::with_seed(5);
    let operands: Vec<_> =
        (0..3 * 64).map(|_| [(); 4].map(|()| f32::from(2 * random.i8(-8..8) + 1) / 16.0)).collect();
    let [_, results] = run(subject, &source, 1, [&operands, &vec![[0.0; 4]; 64 * rows.len()]])?;
    for ((formula, model), results) in rows.iter().zip(results.chunks(64)) {
        for (operands, found) in operands.chunks(3).zip(results) {
            let [a, b, c] = [0, 1, 2].map(|at| operands[at].map(f64::from));
            let expected = model(a, b, c);
            // The tolerance is 16 units in the last place of 8, which no term exceeds.
            let is_near =
                (0..4).all(|at| (f64::from(found[at]) - expected[at]).abs() <= 1.0 / 65536.0);
            ensure!(is_near, "`{formula}` of {operands:?} is {found:?}, not {expected:?}");
        }
    }
    Ok(())
}

/// A matrix, as a list of its columns.
type Matrix = Vec<Vec<f64>>;

fn transpose(matrix: &Matrix) -> Matrix {
    (0..matrix[0].len()).map(|row| matrix.iter().map(|column| column[row]).collect()).collect()
}

fn product(left: &Matrix, right: &Matrix) -> Matrix {
    right
        .iter()
        .map(|column| transpose(left).iter().map(|row| dot(row, column)).collect())
        .collect()
}

/// Computes a determinant as the sum over all permutations.
fn determinant(matrix: &Matrix) -> f64 {
    let order = matrix.len();
    let choices = (0..order.pow(order as u32))
        .map(|code| (0..order as u32).map(|at| code / order.pow(at) % order).collect::<Vec<_>>());
    let term = |rows: Vec<usize>| {
        let pairs = (0..order).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
        let sign = pairs
            .map(|(earlier, later)| f64::from(rows[later].cmp(&rows[earlier]) as i8))
            .product::<f64>();
        (0..order).map(|at| matrix[at][rows[at]]).product::<f64>() * sign
    };
    choices.map(term).sum()
}

fn matrices_of_every_shape(subject: &Subject) -> Checked {
    let mut random = fastrand::Rng::with_seed(6);
    let input: Vec<_> = (0..36).map(|_| f32::from(random.i8(-9..10))).collect();
    let (mut lines, mut expected) = (String::new(), Vec::new());
    for (columns, rows) in crate::cases::pairs(2..=4_usize, 2..=4_usize) {
        let mut operand =
            |name: &str, ty: String, first: usize, columns: usize, rows: usize| -> Matrix {
                let numbers: Vec<_> =
                    (first..first + columns * rows).map(|at| format!("numbers[{at}]")).collect();
                lines +=
                    &format!("let {name}{} = {ty}f({});\n", expected.len(), numbers.join(", "));
                input[first..][..columns * rows]
                    .chunks(rows)
                    .map(|column| column.iter().map(|&number| number.into()).collect())
                    .collect()
            };
        let [m, n] = [("m", 0), ("n", 16)].map(|(name, first)| {
            operand(name, format!("mat{columns}x{rows}"), first, columns, rows)
        });
        let [u, v] = [("u", rows), ("v", columns)]
            .map(|(name, size)| operand(name, format!("vec{size}"), 32, 1, size));
        let both = |f: fn(f64, f64) -> f64| {
            Matrix::from_iter(
                m.iter().zip(&n).map(|(m, n)| m.iter().zip(n).map(|(&m, &n)| f(m, n)).collect()),
            )
        };
        let mut formulas = vec![
            ("m# + n#", both(|m, n| m + n)),
            ("2 * m# - n# * 3", both(|m, n| 2.0 * m - n * 3.0)),
            ("transpose(m#)", transpose(&m)),
            ("m# * transpose(n#)", product(&m, &transpose(&n))),
            ("array(m# * v#)", product(&m, &v)),
            ("array(u# * m#)", product(&transpose(&m), &u)),
            ("array(m#[arrayLength(&numbers) - 35])", vec![m[1].clone()]),
        ];
        formulas.extend(
            (columns == rows)
                .then(|| ("array(array(determinant(m#)))", vec![vec![determinant(&m)]])),
        );
        let suffix = expected.len().to_string();
        for (formula, result) in formulas {
            lines += &format!("{{ let result = {};\n", formula.replace('#', &suffix));
            for (column, row) in crate::cases::pairs(0..result.len(), 0..result[0].len()) {
                lines += &format!("out[{}] = result[{column}][{row}];\n", expected.len());
                expected.push(result[column][row] as f32);
            }
            lines += "}\n";
        }
    }
    let source = format!(
        "@group(0) @binding(0) var<storage> numbers: array<f32>;
        @group(0) @binding(1) var<storage, read_write> out: array<f32, {}>;
        @compute @workgroup_size(1) fn main() {{ {lines} }}",
        expected.len()
    );
    same(
        "the results",
        &run(subject, &source, 1, [&input, &vec![0.0; expected.len()]])?[1],
        &expected,
    )
}
