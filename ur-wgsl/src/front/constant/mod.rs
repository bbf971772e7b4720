//! The constant evaluator, which `check` calls on each expression whose operands are known. A value
//! always fits its type: a result that does not is an error, as the specification demands. Arrays
//! and structs share their parts, so a constant costs no more than its source.

mod arguments;
mod bits;
mod geometry;
mod math;
mod number;
mod operator;

use std::collections::HashMap;
use std::sync::Arc;

pub(super) use arguments::check_arguments;
pub(crate) use number::Number;
pub(super) use number::scale;

use super::builtin::{Builtin, Kind};
use super::tree::{Expr, ExprKind};
use super::types::{Scalar, Type};

/// A result, or why there is none.
type Outcome<T> = Result<T, String>;

#[derive(Clone, Debug)]
pub(crate) enum Value {
    /// A scalar, a vector, or a matrix column by column.
    Numbers(Arc<[Number]>),
    /// The elements of an array, or the members of a struct.
    Parts(Arc<[Value]>),
    /// An array, a struct or a cooperative matrix that is all zeros.
    Zero,
}

impl Value {
    pub(crate) fn zero(ty: &Type) -> Self {
        match ty.scalar_count().zip(ty.scalar()) {
            Some((count, scalar)) => {
                let zero = if scalar.is_float() { Number::Float(0.0) } else { Number::Int(0) };
                Self::Numbers(vec![zero; count as usize].into())
            }
            None => Self::Zero,
        }
    }

    /// The value that a caller means by `given`, if an override of this type can hold it.
    pub(super) fn of_override(given: f64, scalar: Scalar) -> Option<Self> {
        let number = match given.fract() {
            _ if scalar.is_float() => Number::Float(given),
            0.0 => Number::Int(given as i128),
            _ => return None,
        };
        number.fit(scalar).ok().map(Self::from)
    }

    /// The scalars of a scalar, a vector or a matrix. Other values have none.
    pub(crate) fn numbers(&self) -> &[Number] {
        if let Self::Numbers(numbers) = self { numbers } else { &[] }
    }

    /// The member, element, column or component at `index`, which has the type `ty`.
    pub(crate) fn part(&self, index: usize, ty: &Type) -> Self {
        match self {
            Self::Numbers(numbers) => {
                let width = ty.scalar_count().unwrap_or(1) as usize;
                Self::Numbers(numbers[index * width..][..width].into())
            }
            Self::Parts(parts) => parts[index].clone(),
            Self::Zero => Self::zero(ty),
        }
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::Numbers([number].into())
    }
}

#[derive(Default)]
pub(super) struct Evaluator {
    /// Each array that has been converted, by its address and its new scalar type. The original is
    /// kept too, so that its address is not used again.
    conversions: HashMap<(*const Value, Scalar), [Value; 2]>,
}

impl Evaluator {
    /// The value of an expression of type `ty`, or `None` if an operand is not known.
    pub(super) fn evaluate(&mut self, kind: &ExprKind, ty: &Type) -> Option<Outcome<Value>> {
        let operands = kind.operands();
        let values = operands.iter().map(Expr::value).collect::<Option<Vec<_>>>()?;
        let first = *values.first()?;
        Some(Ok(match kind {
            ExprKind::Index(_) => first.part(values[1].numbers()[0].int() as usize, ty),
            ExprKind::Member(_, index) => first.part(*index as usize, ty),
            ExprKind::Swizzle(_, picks) => {
                Value::Numbers(picks.iter().map(|&pick| first.numbers()[pick as usize]).collect())
            }
            ExprKind::Convert(from) => return Some(self.convert(first, &from.ty, ty)),
            ExprKind::Construct(_) => match ty.scalar_count() {
                Some(count) => {
                    let numbers = values.iter().flat_map(|value| value.numbers());
                    Value::Numbers(numbers.cycle().take(count as usize).copied().collect())
                }
                None => Value::Parts(values.into_iter().cloned().collect()),
            },
            ExprKind::Builtin { function, .. } => return Some(call(*function, operands, ty)),
            _ => return None,
        }))
    }

    fn convert(&mut self, value: &Value, from: &Type, to: &Type) -> Outcome<Value> {
        let [source, target] = [from, to].map(|ty| ty.scalar().unwrap_or(Scalar::Bool));
        match value {
            Value::Zero => Ok(Value::Zero),
            Value::Numbers(numbers) => {
                let converted = numbers.iter().map(|number| number.convert(source, target));
                converted.collect::<Outcome<_>>().map(Value::Numbers)
            }
            Value::Parts(parts) => {
                if let Some([_, known]) = self.conversions.get(&(parts.as_ptr(), target)) {
                    return Ok(known.clone());
                }
                let types = (0..).map_while(|index| from.part(index).zip(to.part(index)));
                let converted = (parts.iter().zip(types))
                    .map(|(part, ((from, _), (to, _)))| self.convert(part, &from, &to));
                let converted = Value::Parts(converted.collect::<Outcome<_>>()?);
                self.conversions
                    .insert((parts.as_ptr(), target), [value.clone(), converted.clone()]);
                Ok(converted)
            }
        }
    }
}

/// A call of a built-in with known arguments.
struct Call<'a> {
    function: Builtin,
    arguments: Vec<&'a [Number]>,
    types: Vec<&'a Type>,
    /// The scalar type of the first argument.
    scalar: Scalar,
}

impl Call<'_> {
    /// Applies `f` component by component. A scalar argument is repeated for every component.
    fn each<const N: usize>(
        &self,
        f: impl Fn([Number; N]) -> Outcome<Number>,
    ) -> Outcome<Vec<Number>> {
        let count = self.arguments.iter().map(|argument| argument.len()).max().unwrap_or(0);
        let component = |at: usize, index: usize| {
            let argument = self.arguments[index];
            argument[at % argument.len()]
        };
        (0..count).map(|at| f(std::array::from_fn(|index| component(at, index)))).collect()
    }

    fn floats<const N: usize>(&self, f: impl Fn([f64; N]) -> f64) -> Outcome<Vec<Number>> {
        self.each(|numbers| Ok(Number::Float(f(numbers.map(Number::float)))))
    }

    fn integers<const N: usize>(&self, f: impl Fn([i128; N]) -> i128) -> Outcome<Vec<Number>> {
        self.each(|numbers| Ok(Number::Int(f(numbers.map(Number::int)))))
    }

    /// The width of the first argument's scalars, in bits.
    fn bits(&self) -> u32 {
        number::bits(self.scalar)
    }
}

fn call(function: Builtin, operands: &[Expr], result: &Type) -> Outcome<Value> {
    let call = Call {
        function,
        arguments: operands.iter().filter_map(Expr::value).map(Value::numbers).collect(),
        types: operands.iter().map(|operand| &operand.ty).collect(),
        scalar: operands[0].ty.scalar().unwrap_or(Scalar::Bool),
    };
    let numbers = match geometry::call(&call) {
        Some(numbers) => numbers,
        None if function.kind() == Kind::Operator => operator::call(&call)?,
        None => bits::call(&call, result).unwrap_or_else(|| math::call(&call))?,
    };
    let fitted = |numbers: &[Number], ty: &Type| {
        let scalar = ty.scalar().unwrap_or(Scalar::Bool);
        let numbers = numbers.iter().map(|number| number.wrap(scalar).fit(scalar));
        numbers.collect::<Outcome<_>>().map(Value::Numbers)
    };
    let Type::Struct(structure) = result else { return fitted(&numbers, result) };
    // The scalars of the struct's two members follow one another.
    let members = numbers.chunks(numbers.len() / 2).zip(&structure.members);
    members.map(|(half, member)| fitted(half, &member.ty)).collect::<Outcome<_>>().map(Value::Parts)
}
