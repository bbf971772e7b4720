//! The WGSL for the IR's values and arithmetic.
//!
//! WGSL lets a driver reassociate floats and assume that none is infinite, NaN or a negative zero, and has no
//! way to forbid that. So whatever a driver could reason from is *hidden*: its bits pass through an
//! exclusive or with `zero`, a variable whose value the driver does not know.

use super::{Printer, input};
use crate::ir::{Binary, Extent, MatrixOp, Op, Ty, Unary, Value};

pub(super) fn type_name(ty: Ty) -> String {
    match ty {
        Ty::Bool => "bool",
        Ty::U32 => "u32",
        Ty::I32 => "i32",
        Ty::U64 => "u64",
        Ty::I64 => "i64",
        Ty::F16 => "f16",
        Ty::F32 => "f32",
        Ty::F64 => "f64",
        Ty::F16x2 => "vec2<f16>",
        Ty::U32x2 => "vec2<u32>",
        Ty::U32x4 => "vec4<u32>",
        Ty::Matrix(matrix) => {
            let (size, element) = (matrix.size, type_name(matrix.element()));
            return format!("coop_mat{size}x{size}<{element}, {:?}>", matrix.role);
        }
    }
    .into()
}

/// The bits of a scalar or a pair, as a `u32` or a `u64`.
pub(super) fn to_bits(ty: Ty, value: &str) -> String {
    match ty {
        Ty::U32 | Ty::U64 => value.into(),
        Ty::F16 => format!("bitcast<u32>(vec2<f16>({value}, f16()))"),
        _ => format!("bitcast<{}>({value})", type_name(ty.unsigned())),
    }
}

/// The scalar or pair that has these bits.
pub(super) fn from_bits(ty: Ty, bits: &str) -> String {
    match ty {
        Ty::U32 | Ty::U64 => bits.into(),
        Ty::F16 => format!("bitcast<vec2<f16>>({bits}).x"),
        _ => format!("bitcast<{}>({bits})", type_name(ty)),
    }
}

fn hide_bits(ty: Ty, bits: &str) -> String {
    let zero = if ty.is_wide() { "u64(zero)" } else { "zero" };
    from_bits(ty, &format!("({bits} ^ {zero})"))
}

pub(super) fn hide(ty: Ty, value: &str) -> String {
    match ty {
        Ty::Bool => format!("((u32({value}) ^ zero) != 0u)"),
        Ty::Matrix(_) => value.into(),
        _ => hide_bits(ty, &to_bits(ty, value)),
    }
}

pub(super) fn name(value: Value) -> String {
    match value {
        Value::Computed(_, id) => format!("t{id}"),
        Value::Constant(Ty::Bool, bits) => (bits != 0).to_string(),
        Value::Constant(ty @ (Ty::U32x2 | Ty::U32x4 | Ty::Matrix(_)), _) => {
            format!("{}()", type_name(ty))
        }
        Value::Constant(ty, bits) => {
            let literal = format!("{bits}{}", if ty.is_wide() { "lu" } else { "u" });
            let is_ordinary = value.float().is_some_and(f64::is_normal);
            let hides = ty.is_float() && !is_ordinary;
            if hides { hide_bits(ty, &literal) } else { from_bits(ty, &literal) }
        }
    }
}

/// A value that is no constant expression, in which an overflow or an index out of bounds would be an
/// error even where it is never reached.
pub(super) fn at_run_time(value: Value) -> String {
    match value {
        Value::Constant(ty @ (Ty::U32 | Ty::U64), _) => hide(ty, &name(value)),
        _ => name(value),
    }
}

fn convert(to: Ty, value: Value) -> String {
    let (from, operand) = (value.ty(), at_run_time(value));
    if from.is_integer() && to.is_integer() {
        // The operand's own sign decides how it is extended.
        let letter = if from.is_signed() { 'i' } else { 'u' };
        return format!("bitcast<{}>({letter}{}({operand}))", type_name(to), to.bits());
    }
    let converted = format!("{}({operand})", type_name(to));
    if to.is_float() { hide(to, &converted) } else { converted }
}

fn unary(op: Unary, ty: Ty, x: Value) -> String {
    let function = match op {
        Unary::Convert => return convert(ty, x),
        Unary::Bitcast if ty == x.ty() => return name(x),
        Unary::Bitcast => return from_words(ty, &to_words(x)),
        Unary::Not if ty == Ty::Bool => return format!("!{}", name(x)),
        Unary::Not => return format!("~{}", name(x)),
        Unary::Negate => "-",
        Unary::Abs => "abs",
        Unary::Floor => "floor",
        Unary::Ceil => "ceil",
        Unary::Trunc => "trunc",
        Unary::Round => "round",
        Unary::Sqrt => "sqrt",
        Unary::InverseSqrt => "inverseSqrt",
        Unary::Exp2 => "exp2",
        Unary::Log2 => "log2",
        Unary::Sin => "sin",
        Unary::Cos => "cos",
        Unary::CountOnes => "countOneBits",
        Unary::LeadingZeros => "countLeadingZeros",
        Unary::ToHalf | Unary::FromHalf => unreachable!("the profile has no half conversions"),
    };
    let result = format!("{function}({})", name(x));
    if ty.is_float() { hide(ty, &result) } else { result }
}

/// The bits of a value, as `u32`. An `F16` is in the low half of one.
pub(super) fn to_words(value: Value) -> Vec<String> {
    words_of(value.ty(), &at_run_time(value))
}

pub(super) fn words_of(ty: Ty, value: &str) -> Vec<String> {
    match ty {
        Ty::U32x2 | Ty::U32x4 => (0..ty.bytes() / 4).map(|at| format!("{value}[{at}]")).collect(),
        // WGSL has no bitcast between a 64-bit scalar and a vector.
        _ if ty.is_wide() => {
            let bits = to_bits(ty, value);
            vec![format!("u32({bits})"), format!("u32({bits} >> 32u)")]
        }
        _ => vec![to_bits(ty, value)],
    }
}

pub(super) fn from_words(ty: Ty, words: &[String]) -> String {
    match (ty, words) {
        (Ty::U32x2 | Ty::U32x4, _) => format!("{}({})", type_name(ty), words.join(", ")),
        (_, [low, high]) => from_bits(ty, &format!("(u64({low}) | (u64({high}) << 32u))")),
        _ => from_bits(ty, &words[0]),
    }
}

/// Applies an operation to expressions of this type.
pub(super) fn apply(op: Binary, ty: Ty, a: &str, b: &str) -> String {
    let sign = match op {
        Binary::Min => return format!("min({a}, {b})"),
        Binary::Max => return format!("max({a}, {b})"),
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::Div => "/",
        Binary::Rem => unreachable!("a remainder is expanded"),
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor if ty == Ty::Bool => "!=",
        Binary::Xor => "^",
        Binary::Shl => "<<",
        Binary::Shr => ">>",
        Binary::Eq => "==",
        Binary::Lt => "<",
        Binary::Le => "<=",
    };
    format!("({a} {sign} {b})")
}

/// Whether an `F32` or `F64` is a NaN, by its bits.
fn is_nan(value: Value) -> String {
    let (mask, infinity) = match value.ty().is_wide() {
        true => ("0x7ffffffffffffffflu", "0x7ff0000000000000lu"),
        false => ("0x7fffffffu", "0x7f800000u"),
    };
    format!("(({} & {mask}) > {infinity})", to_bits(value.ty(), &name(value)))
}

fn binary(op: Binary, ty: Ty, a: Value, b: Value) -> String {
    if !a.ty().is_float() {
        let first = if b.bits().is_some() { at_run_time(a) } else { name(a) };
        return apply(op, a.ty(), &first, &name(b));
    }
    // A driver would take `x - x` for 0, and `x == x` for true.
    let second = if a == b && op != Binary::Mul { hide(b.ty(), &name(b)) } else { name(b) };
    let mut result = apply(op, a.ty(), &name(a), &second);
    if matches!(op, Binary::Min | Binary::Max) {
        for (own, other) in [(a, b), (b, a)] {
            if own.float().is_none_or(f64::is_nan) {
                result = format!("select({result}, {}, {})", name(other), is_nan(own));
            }
        }
    }
    hide(ty, &result)
}

fn collective(op: Binary, extent: Extent, value: Value) -> String {
    let function = match (op, value.ty(), extent) {
        (Binary::And, Ty::Bool, _) => "All".into(),
        (_, Ty::Bool, _) => "Any".into(),
        (_, _, Extent::Reduce) => format!("{op:?}"),
        _ => format!("{extent:?}{op:?}"),
    };
    format!("subgroup{function}({})", name(value))
}

impl Printer<'_> {
    /// The expression for an operation whose result is a `ty`, after the lines that it needs.
    pub(super) fn operation(&mut self, ty: Ty, op: &Op) -> String {
        let call = |function: &str, operands: &[Value]| {
            let operands: Vec<_> = operands.iter().copied().map(name).collect();
            format!("{function}({})", operands.join(", "))
        };
        match *op {
            Op::Unary(op, x) => unary(op, ty, x),
            Op::Binary(op, a, b) if ty.is_matrix() => {
                let [a, b] = [a, b].map(|own| name(*self.splats.get(&own).unwrap_or(&own)));
                apply(op, ty, &a, &b)
            }
            Op::Binary(op, a, b) => binary(op, ty, a, b),
            Op::Select(condition, a, b) => call("select", &[b, a, condition]),
            // Hiding this too would double the work of a matrix product, and leaves a driver that
            // keeps it fused nothing to gain.
            Op::Fma(a, b, c) => call("fma", &[a, b, c]),
            Op::Dot4(a, b, c) => {
                let function = if ty.is_signed() { "dot4I8Packed" } else { "dot4U8Packed" };
                format!("{function}({}, {}) + {}", at_run_time(a), name(b), name(c))
            }
            Op::Construct(ref parts) => call(&type_name(ty), parts),
            Op::Extract(vector, index) => format!("{}[{index}]", name(vector)),
            Op::Get(var) => format!("v{}", var.id),
            Op::Input(own) => input(own),
            Op::Load(ref at) => self.load(ty, at),
            Op::Atomic(kind, ref at, value) => self.atomic(kind, at, value),
            Op::Shuffle(value, lane) => {
                format!("subgroupShuffle({}, {})", name(value), at_run_time(lane))
            }
            Op::Ballot(vote, word) => format!("subgroupBallot({})[{word}]", name(vote)),
            Op::Collective(op, extent, value) => collective(op, extent, value),
            Op::Matrix(MatrixOp::MultiplyAdd(a, b, c)) => call("coopMultiplyAdd", &[a, b, c]),
            Op::Matrix(MatrixOp::Load(ref access)) => {
                let (order, place) = self.matrix_place(access);
                // wgpu 31 declares the SPIR-V extension only for a type that some variable has.
                self.temporary("var", format!("coopLoad{order}<{} >({place})", type_name(ty)))
            }
            Op::Matrix(_) => unreachable!("{op} is for another target"),
        }
    }
}
