//! Lowers the built-ins that take a vector or a matrix as a whole, such as `dot` and `determinant`.
//! `math` tries these first. A matrix is a list of scalars, column by column.

use smallvec::smallvec;

use super::Scalars;
use super::arithmetic::each;
use crate::front::builtin::Builtin;
use crate::front::types::Type;
use crate::ir::{Term, Unary};

pub(super) fn sum<'a>(terms: impl IntoIterator<Item = Term<'a>>) -> Term<'a> {
    terms.into_iter().reduce(|sum, term| sum + term).expect("a vector has components")
}

fn dot<'a>(a: &[Term<'a>], b: &[Term<'a>]) -> Term<'a> {
    sum(a.iter().zip(b).map(|(&a, &b)| a * b))
}

fn length<'a>(vector: &[Term<'a>]) -> Term<'a> {
    if let [scalar] = vector { scalar.abs() } else { dot(vector, vector).unary(Unary::Sqrt) }
}

fn row<'a>(matrix: &[Term<'a>], rows: usize, at: usize) -> Scalars<'a> {
    matrix.iter().skip(at).step_by(rows).copied().collect()
}

/// The product of two matrices, of which the left has `rows` rows.
pub(super) fn product<'a>(left: &[Term<'a>], right: &[Term<'a>], rows: usize) -> Scalars<'a> {
    let columns = right.chunks(left.len() / rows);
    columns.flat_map(|column| (0..rows).map(|at| dot(&row(left, rows, at), column))).collect()
}

fn determinant<'a>(matrix: &[Term<'a>]) -> Term<'a> {
    let order = matrix.len().isqrt();
    if order == 1 {
        return matrix[0];
    }
    sum((0..order).map(|at| {
        let others = (order..matrix.len()).filter(|index| index % order != at);
        let term =
            matrix[at] * determinant(&others.map(|index| matrix[index]).collect::<Scalars<'_>>());
        if at % 2 == 0 { term } else { -term }
    }))
}

pub(super) fn call<'a>(
    function: Builtin,
    arguments: &[Scalars<'a>],
    ty: &Type,
) -> Option<Scalars<'a>> {
    use Builtin::*;
    Some(match (function, arguments, ty) {
        (Dot, [a, b], _) => smallvec![dot(a, b)],
        (Length, [a], _) => smallvec![length(a)],
        (Distance, [a, b], _) => smallvec![length(&each([a, b], |[a, b]| a - b))],
        (Normalize, [a], _) => each([a, &[dot(a, a).unary(Unary::Sqrt)]], |[a, length]| a / length),
        (Cross, [a, b], _) => {
            [(1, 2), (2, 0), (0, 1)].into_iter().map(|(i, j)| a[i] * b[j] - a[j] * b[i]).collect()
        }
        (FaceForward, [normal, a, b], _) => {
            each([normal, &[dot(a, b).lt(0)]], |[normal, keep]| keep.select(normal, -normal))
        }
        (Reflect, [ray, normal], _) => {
            each([ray, normal, &[dot(ray, normal) * 2]], |[ray, normal, twice]| {
                ray - twice * normal
            })
        }
        (Refract, [ray, normal, ratio], _) => {
            let (cosine, ratio) = (dot(ray, normal), ratio[0]);
            let square = ratio.constant(1) - ratio * ratio * (ratio.constant(1) - cosine * cosine);
            let (bend, reflects) = (ratio * cosine + square.unary(Unary::Sqrt), square.lt(0));
            each([ray, normal], |[ray, normal]| {
                reflects.select(ray.constant(0), ratio * ray - bend * normal)
            })
        }
        (Transpose, [a], &Type::Matrix { rows, .. }) => {
            (0..rows as usize).flat_map(|at| row(a, rows as usize, at)).collect()
        }
        (Determinant, [a], _) => smallvec![determinant(a)],
        _ => return None,
    })
}
