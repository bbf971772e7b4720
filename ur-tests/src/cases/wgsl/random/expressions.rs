//! Random expressions of any type. None has an effect, and none is a constant expression, whose overflow would
//! be a compile error.

use super::generator::{Function, Generator, Place, constant};
use super::model::{Address, Code, Flow, code, combine};
use super::types::Scalar::{self, Bool, I32};
use super::types::{FLOAT_BOUND, Type, U32, Value};

/// A formula, and its exact value for one component of each operand. `T` is the operands' type, and `U` has the
/// same shape, of `u32`.
type Operator = (&'static str, fn(Scalar, &[i128]) -> i128);

const OF_NUMBERS: &[Operator] = &[
    ("($0 + $1)", |_, x| x[0] + x[1]),
    ("($0 - $1)", |_, x| x[0] - x[1]),
    ("($0 * $1)", |_, x| x[0].wrapping_mul(x[1])),
    ("($0 * $1 + $2)", |_, x| x[0].wrapping_mul(x[1]).wrapping_add(x[2])),
    ("min($0, $1)", |_, x| x[0].min(x[1])),
    ("max($0, $1)", |_, x| x[0].max(x[1])),
    ("clamp($0, T(1), T(9))", |_, x| x[0].clamp(1, 9)),
    ("abs($0)", |_, x| x[0].abs()),
];

const OF_INTEGERS: &[Operator] = &[
    ("($0 / $1)", |_, x| x[0].checked_div(x[1]).unwrap_or(x[0])),
    ("($0 % $1)", |_, x| x[0].checked_rem(x[1]).unwrap_or(0)),
    ("($0 & $1)", |_, x| x[0] & x[1]),
    ("($0 | $1)", |_, x| x[0] | x[1]),
    ("($0 ^ $1)", |_, x| x[0] ^ x[1]),
    ("(~$0)", |_, x| !x[0]),
    ("($0 << U($1))", |ty, x| x[0] << (x[1] as u32 % (8 * ty.bytes() as u32))),
    ("($0 >> U($1))", |ty, x| x[0] >> (x[1] as u32 % (8 * ty.bytes() as u32))),
];

const OF_32_BITS: &[Operator] = &[
    ("countOneBits($0)", |_, x| (x[0] as u32).count_ones().into()),
    ("countLeadingZeros($0)", |_, x| (x[0] as u32).leading_zeros().into()),
    ("countTrailingZeros($0)", |_, x| (x[0] as u32).trailing_zeros().into()),
    ("reverseBits($0)", |_, x| (x[0] as u32).reverse_bits().into()),
    ("firstLeadingBit($0)", |_, x| {
        (0..32).rfind(|bit| (x[0] >> bit & 1 == 1) != (x[0] < 0)).unwrap_or(-1)
    }),
    ("extractBits($0, 24, 8)", |_, x| x[0] >> 24),
    ("insertBits($0, $1, 4, 8)", |_, x| x[0] & !0xff0 | x[1] << 4 & 0xff0),
];

const OF_FLOATS: &[Operator] = &[
    ("(-$0)", |_, x| -x[0]),
    ("fma($0, $1, $2)", |_, x| x[0] * x[1] + x[2]),
    ("floor($0 * 0.25)", |_, x| x[0] >> 2),
    ("ceil($0 * 0.5)", |_, x| (x[0] + 1) >> 1),
    ("trunc($0 * 0.75)", |_, x| x[0] * 3 / 4),
    ("round($0 * 0.5)", |_, x| (x[0] as f64 / 2.0).round_ties_even() as i128),
    ("round($0 / T(3))", |_, x| (x[0] as f64 / 3.0).round() as i128),
    ("round(sqrt(abs($0) + 1))", |_, x| (x[0].abs() as f64 + 1.0).sqrt().round() as i128),
    ("(fract($0 * 0.125) * 8)", |_, x| x[0] & 7),
    ("sign($0)", |_, x| x[0].signum()),
    ("step($0, $1)", |_, x| (x[0] <= x[1]).into()),
];

const OF_BOOLS: &[Operator] = &[
    ("(!$0)", |_, x| 1 - x[0]),
    ("($0 & $1)", |_, x| x[0] & x[1]),
    ("($0 | $1)", |_, x| x[0] | x[1]),
    ("($0 != $1)", |_, x| x[0] ^ x[1]),
];

const COMPARISONS: &[Operator] = &[
    ("($0 < $1)", |_, x| (x[0] < x[1]).into()),
    ("($0 <= $1)", |_, x| (x[0] <= x[1]).into()),
    ("($0 > $1)", |_, x| (x[0] > x[1]).into()),
    ("($0 >= $1)", |_, x| (x[0] >= x[1]).into()),
    ("($0 == $1)", |_, x| (x[0] == x[1]).into()),
    ("($0 != $1)", |_, x| (x[0] != x[1]).into()),
];

/// Brings an exact result into the range of its type. Integers wrap by themselves.
fn wrapped(exact: Code<Value>, width: usize, scalar: Scalar) -> Code<Value> {
    let (ty, whole) = (Type::of(width, scalar), Type::of(width, I32));
    let form =
        if scalar.is_float() { format!("{ty}({whole}($) % {FLOAT_BOUND})") } else { "$".into() };
    exact.map(&form, move |value| value.into_iter().map(|number| scalar.wrap(number)).collect())
}

pub(super) fn converted(value: Code<Value>, width: usize, from: Scalar, to: Scalar) -> Code<Value> {
    if from == to {
        return value;
    }
    if from.is_integer() && to.is_float() {
        return wrapped(
            value.map("$", |value| value.into_iter().map(|number| I32.wrap(number)).collect()),
            width,
            to,
        );
    }
    let least = if from.is_float() && to.is_unsigned() { 0 } else { i128::MIN };
    let convert =
        move |value: Value| value.into_iter().map(|number| to.wrap(number.max(least))).collect();
    value.map(&format!("{}($)", Type::of(width, to)), convert)
}

fn dot(a: impl IntoIterator<Item = i128>, b: &[i128]) -> i128 {
    a.into_iter().zip(b).fold(0, |sum, (a, &b)| a.wrapping_mul(b).wrapping_add(sum))
}

/// A value of a composite type, from its parts.
pub(super) fn constructed(ty: &Type, parts: Vec<Code<Value>>) -> Code<Value> {
    let marks: Vec<_> = (0..parts.len()).map(|at| format!("${at}")).collect();
    combine(&format!("{ty}({})", marks.join(", ")), parts, |parts| parts.concat())
}

impl Generator {
    pub(super) fn value(&mut self, ty: &Type, depth: u32) -> Code<Value> {
        let pure = self
            .functions
            .iter()
            .filter(|function| function.pointer.is_none() && function.result == *ty);
        if depth > 0
            && self.calls_left > 0
            && let Some(function) = self.random.choice(pure.cloned().collect::<Vec<_>>())
            && self.one_in(8)
        {
            return self.call(&function, None, depth - 1);
        }
        let Some((width, scalar)) = ty.shape() else { return self.composite(ty, depth) };
        match if depth == 0 { 0 } else { self.random.u32(..16) } {
            0..4 => self.loaded(width, scalar, depth),
            4 => {
                let condition = Type::of(self.pick(&[1, width]), Bool);
                let operands = [ty, ty, &condition].map(|ty| self.value(ty, depth - 1));
                let chosen = |x: &[Value], at: usize| x[x[2][at % x[2].len()] as usize][at];
                combine("select($0, $1, $2)", operands.into(), move |x| {
                    (0..width).map(|at| chosen(&x, at)).collect()
                })
            }
            5 => {
                let from = self.number_type();
                converted(self.value(&Type::of(width, from), depth - 1), width, from, scalar)
            }
            6 => {
                let whole = self.random.usize(2..=4);
                let order: Vec<_> = (0..width).map(|_| self.random.usize(..whole)).collect();
                let letters: String = order.iter().map(|&at| &"xyzw"[at..=at]).collect();
                let vector = self.value(&Type::Vector(whole, scalar), depth - 1);
                vector.map(&format!("$.{letters}"), move |value| {
                    order.iter().map(|&at| value[at]).collect()
                })
            }
            7 | 8 => self.across_components(width, scalar, depth - 1),
            9..14 if scalar == Bool => {
                let compared = self.number_type();
                self.operation(COMPARISONS, width, compared, depth - 1)
            }
            _ => {
                let own = match scalar {
                    Bool => OF_BOOLS,
                    _ if self.random.bool() => OF_NUMBERS,
                    _ if scalar.is_float() => OF_FLOATS,
                    _ if scalar.bytes() == 4 && self.one_in(4) => OF_32_BITS,
                    _ => OF_INTEGERS,
                };
                wrapped(self.operation(own, width, scalar, depth - 1), width, scalar)
            }
        }
    }

    pub(super) fn condition(&mut self) -> Code<bool> {
        self.value(&Type::Scalar(Bool), 2).map("$", |value| value[0] != 0)
    }

    fn loaded(&mut self, width: usize, scalar: Scalar, depth: u32) -> Code<Value> {
        let has_width = |ty: &Type| ty.shape().is_some_and(|shape| shape.0 == width);
        let exact = Type::of(width, scalar);
        let exact = self.place(depth, &|_| true, &|ty| *ty == exact).filter(|_| !self.one_in(3));
        match exact.or_else(|| self.place(depth, &|_| true, &has_width)) {
            Some(place) => {
                let from = place.ty.shape().map_or(scalar, |shape| shape.1);
                converted(place.load(), width, from, scalar)
            }
            None => self
                .loaded(1, scalar, depth)
                .map(&format!("vec{width}($)"), move |one| one.repeat(width)),
        }
    }

    fn operation(
        &mut self,
        operators: &[Operator],
        width: usize,
        scalar: Scalar,
        depth: u32,
    ) -> Code<Value> {
        let ((form, apply), ty) = (self.pick(operators), Type::of(width, scalar));
        let mut operands = vec![self.value(&ty, depth)];
        for _ in 1..form.matches('$').count() {
            let number = self.random.i128(1..10);
            let literal = code(format!("{ty}({number})"), move |_| vec![number; width]);
            operands.push(if scalar != Bool && self.one_in(3) {
                literal
            } else {
                self.value(&ty, depth)
            });
        }
        let form = form
            .replace("T(", &format!("{ty}("))
            .replace("U(", &format!("{}(", Type::of(width, Scalar::U32)));
        combine(&form, operands, move |values| {
            (0..width)
                .map(|at| apply(scalar, &values.iter().map(|value| value[at]).collect::<Vec<_>>()))
                .collect()
        })
    }

    /// An operation whose result has components from several of its operands' components.
    fn across_components(&mut self, width: usize, scalar: Scalar, depth: u32) -> Code<Value> {
        let (inner, ty) = (self.random.usize(2..=4), Type::of(width, scalar));
        let vector = Type::Vector(inner, scalar);
        let mut of = |types: &[&Type]| types.iter().map(|ty| self.value(ty, depth)).collect();
        let exact = match (width, scalar, inner) {
            (1, Bool, 2) => combine("($0 && $1)", of(&[&ty, &ty]), |x| vec![x[0][0] & x[1][0]]),
            (1, Bool, 3) => combine("(all($0) || $1)", of(&[&vector, &ty]), |x| {
                vec![x[0].iter().product::<i128>() | x[1][0]]
            }),
            (1, Bool, _) => combine("any($0)", of(&[&vector]), |x| vec![x[0].iter().sum()]),
            (1, Scalar::U32, 2) => combine("dot4U8Packed($0, $1)", of(&[&U32, &U32]), |x| {
                let [a, b] = [0, 1].map(|at| (x[at][0] as u32).to_le_bytes().map(i128::from));
                vec![dot(a, &b)]
            }),
            (1, I32, 2) => combine("dot4I8Packed($0, $1)", of(&[&U32, &U32]), |x| {
                let [a, b] = [0, 1]
                    .map(|at| (x[at][0] as u32).to_le_bytes().map(|byte| (byte as i8).into()));
                vec![dot(a, &b)]
            }),
            (1, ..) => {
                combine("dot($0, $1)", of(&[&vector, &vector]), |x| vec![dot(x[0].clone(), &x[1])])
            }
            (_, _, 2) if scalar.is_float() => combine(
                "($0 * $1)",
                of(&[&vector, &Type::Matrix(width, inner, scalar)]),
                move |x| x[1].chunks(inner).map(|column| dot(x[0].clone(), column)).collect(),
            ),
            (_, _, 3) if scalar.is_float() => combine(
                "($0 * $1)",
                of(&[&Type::Matrix(inner, width, scalar), &vector]),
                move |x| {
                    (0..width)
                        .map(|row| dot(x[0][row..].iter().copied().step_by(width), &x[1]))
                        .collect()
                },
            ),
            _ => return self.gathered(width, scalar, depth),
        };
        wrapped(exact, width, scalar)
    }

    /// A vector of adjacent elements of an array, or else of any scalars.
    fn gathered(&mut self, width: usize, scalar: Scalar, depth: u32) -> Code<Value> {
        if let Some(cells) = self.adjacent(width, &|_| true) {
            let from = cells[0].ty.shape().map_or(scalar, |shape| shape.1);
            let vector = constructed(
                &Type::Vector(width, from),
                cells.into_iter().map(Place::load).collect(),
            );
            return converted(vector, width, from, scalar);
        }
        let parts = (0..width).map(|_| self.value(&Type::Scalar(scalar), depth)).collect();
        constructed(&Type::Vector(width, scalar), parts)
    }

    fn composite(&mut self, ty: &Type, depth: u32) -> Code<Value> {
        if let Some(place) =
            self.place(depth, &|_| true, &|part| part == ty).filter(|_| !self.one_in(4))
        {
            return place.load();
        }
        let inner = depth.saturating_sub(1);
        if let &Type::Matrix(columns, rows, scalar) = ty
            && depth > 0
            && self.random.bool()
        {
            return self.value(&Type::Matrix(rows, columns, scalar), inner).map(
                "transpose($)",
                move |value| {
                    (0..columns * rows).map(|at| value[at % rows * columns + at / rows]).collect()
                },
            );
        }
        constructed(ty, ty.parts().iter().map(|part| self.value(part, 0)).collect())
    }

    pub(super) fn call(
        &mut self,
        function: &Function,
        pointer: Option<Code<Address>>,
        depth: u32,
    ) -> Code<Value> {
        self.calls_left = self.calls_left.saturating_sub(1);
        let mut arguments: Vec<_> =
            function.parameters.iter().map(|(_, ty)| self.value(ty, depth)).collect();
        arguments.extend(pointer.map(pointer_value));
        let texts: Vec<_> = arguments.iter().map(|argument| &*argument.0).collect();
        let function = function.clone();
        code(format!("{}({})", function.name, texts.join(", ")), move |item| {
            let values: Vec<_> = arguments.iter().map(|argument| argument.1(item)).collect();
            let addresses = function.parameters.iter().map(|parameter| parameter.0);
            for (address, value) in
                addresses.chain(function.pointer.iter().map(|pointer| pointer.0)).zip(values)
            {
                item.store(Some(address), &value);
            }
            let Flow::Return(result) = (function.body)(item) else {
                unreachable!("a function ends with `return`")
            };
            result
        })
    }

    /// The length of the runtime-sized array.
    pub(super) fn array_length(&self) -> Code<Value> {
        constant("arrayLength(&input.tail)".into(), self.tail_length as i128)
    }
}

/// A pointer as the model stores it: its address, or -1.
pub(super) fn pointer_value(at: Code<Address>) -> Code<Value> {
    at.map("&$", |address| vec![address.map_or(-1, |address| address as i128)])
}
