//! Evaluates the products of matrices, and the built-ins that take a vector or a matrix as a whole.
//! A matrix is a list of scalars, column by column.

use super::{Call, Number};
use crate::front::builtin::Builtin::*;
use crate::front::types::Type;

fn dot(a: &[Number], b: &[Number]) -> Number {
    let products = a.iter().zip(b).map(|(&a, &b)| a * b);
    products.reduce(|sum, product| sum + product).expect("a vector has components")
}

fn length(vector: &[Number]) -> Number {
    Number::Float(vector.iter().fold(0.0, |length, component| component.float().hypot(length)))
}

fn row(matrix: &[Number], rows: u32, at: u32) -> Vec<Number> {
    matrix.iter().skip(at as usize).step_by(rows as usize).copied().collect()
}

/// The product of two matrices, of which the left has `rows` rows.
fn product(left: &[Number], right: &[Number], rows: u32) -> Vec<Number> {
    let columns = right.chunks(left.len() / rows as usize);
    columns.flat_map(|column| (0..rows).map(|at| dot(&row(left, rows, at), column))).collect()
}

fn determinant(matrix: &[Number]) -> Number {
    let order = matrix.len().isqrt();
    if order == 1 {
        return matrix[0];
    }
    let cofactor = |at: usize| {
        let others = (order..matrix.len()).filter(|index| index % order != at);
        let minor = determinant(&others.map(|index| matrix[index]).collect::<Vec<_>>());
        if at.is_multiple_of(2) { minor } else { -minor }
    };
    dot(matrix, &(0..order).map(cofactor).collect::<Vec<_>>())
}

/// `a * x - b * y`, for vectors `x` and `y`.
fn difference(a: f64, x: &[Number], b: f64, y: &[Number]) -> Vec<Number> {
    x.iter().zip(y).map(|(x, y)| Number::Float(a * x.float() - b * y.float())).collect()
}

pub(super) fn call(call: &Call<'_>) -> Option<Vec<Number>> {
    use Type::{Matrix, Vector};
    Some(match (call.function, &call.arguments[..], &call.types[..]) {
        (Multiply, [a, b], [Matrix { rows, .. }, Matrix { .. } | Vector(..)]) => {
            product(a, b, *rows)
        }
        (Multiply, [a, b], [Vector(..), Matrix { .. }]) => product(a, b, 1),
        (Transpose, [a], [Matrix { rows, .. }]) => {
            (0..*rows).flat_map(|at| row(a, *rows, at)).collect()
        }
        (Determinant, [a], _) => vec![determinant(a)],
        (Dot, [a, b], _) => vec![dot(a, b)],
        (Length, [a], _) => vec![length(a)],
        (Distance, [a, b], _) => vec![length(&difference(1.0, a, 1.0, b))],
        (Normalize, [a], _) => a.iter().map(|&component| component / length(a)).collect(),
        (Cross, [a, b], _) => {
            [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]).into()
        }
        (FaceForward, [normal, a, b], _) if dot(a, b).float() < 0.0 => normal.to_vec(),
        (FaceForward, [normal, ..], _) => normal.iter().map(|&component| -component).collect(),
        (Reflect, [ray, normal], _) => difference(1.0, ray, 2.0 * dot(ray, normal).float(), normal),
        (Refract, [ray, normal, [ratio]], _) => {
            let (cosine, ratio) = (dot(ray, normal).float(), ratio.float());
            let square = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
            if square < 0.0 {
                vec![Number::Float(0.0); ray.len()]
            } else {
                difference(ratio, ray, ratio * cosine + square.sqrt(), normal)
            }
        }
        _ => return None,
    })
}
