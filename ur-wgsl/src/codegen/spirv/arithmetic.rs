//! The SPIR-V instructions for the IR's arithmetic. Only the library of functions differs between the
//! two models.

use spirv::{GlslStd450Op as Glsl, Op as Code, OpenclStd100Op as OpenCl};

use crate::ir::{Binary, Ty, Unary};

pub(super) enum Instruction {
    Core(Code),
    /// A function, by its number in each model's library.
    Library(Glsl, OpenCl),
}

use Instruction::{Core, Library};

pub(super) const FMA: Instruction = Library(Glsl::Fma, OpenCl::fma);

/// Picks the choice for a float, for a signed integer, or for any other type.
pub(super) fn by_kind<T>(ty: Ty, [float, signed, other]: [T; 3]) -> T {
    match ty {
        _ if ty.is_float() => float,
        _ if ty.is_signed() => signed,
        _ => other,
    }
}

pub(super) fn unary(op: Unary, from: Ty, to: Ty) -> Instruction {
    match op {
        Unary::Abs => Library(Glsl::FAbs, OpenCl::fabs),
        Unary::Floor => Library(Glsl::Floor, OpenCl::floor),
        Unary::Ceil => Library(Glsl::Ceil, OpenCl::ceil),
        Unary::Trunc => Library(Glsl::Trunc, OpenCl::trunc),
        Unary::Round => Library(Glsl::RoundEven, OpenCl::rint),
        Unary::Sqrt => Library(Glsl::Sqrt, OpenCl::sqrt),
        Unary::InverseSqrt => Library(Glsl::InverseSqrt, OpenCl::rsqrt),
        Unary::Exp2 => Library(Glsl::Exp2, OpenCl::exp2),
        Unary::Log2 => Library(Glsl::Log2, OpenCl::log2),
        Unary::Sin => Library(Glsl::Sin, OpenCl::sin),
        Unary::Cos => Library(Glsl::Cos, OpenCl::cos),
        // Vulkan's function gives the index of the highest bit, which its model subtracts from 31.
        Unary::LeadingZeros => Library(Glsl::FindUMsb, OpenCl::clz),
        Unary::CountOnes => Core(Code::BitCount),
        Unary::Not => Core(Code::Not),
        Unary::Negate => Core(Code::FNegate),
        Unary::Bitcast => Core(Code::Bitcast),
        Unary::Convert => {
            let from_float = by_kind(to, [Code::FConvert, Code::ConvertFToS, Code::ConvertFToU]);
            let codes = match to.is_float() {
                true => [from_float, Code::ConvertSToF, Code::ConvertUToF],
                false => [from_float, Code::SConvert, Code::UConvert],
            };
            Core(by_kind(from, codes))
        }
        Unary::ToHalf | Unary::FromHalf => unreachable!("the profiles have no half conversions"),
    }
}

/// The instruction for operands of this type.
pub(super) fn binary(op: Binary, ty: Ty) -> Instruction {
    use Code::*;
    let logical = |code, bitwise| [if ty == Ty::Bool { code } else { bitwise }; 3];
    let codes = match op {
        Binary::Add => [FAdd, IAdd, IAdd],
        Binary::Sub => [FSub, ISub, ISub],
        Binary::Mul => [FMul, IMul, IMul],
        Binary::Div => [FDiv, SDiv, UDiv],
        Binary::Rem => unreachable!("a remainder is expanded, as Vulkan's has undefined cases"),
        Binary::And => logical(LogicalAnd, BitwiseAnd),
        Binary::Or => logical(LogicalOr, BitwiseOr),
        Binary::Xor => logical(LogicalNotEqual, BitwiseXor),
        Binary::Shl => [ShiftLeftLogical; 3],
        Binary::Shr => [ShiftRightLogical, ShiftRightArithmetic, ShiftRightLogical],
        Binary::Eq => [FOrdEqual, IEqual, IEqual],
        Binary::Lt => [FOrdLessThan, SLessThan, ULessThan],
        Binary::Le => [FOrdLessThanEqual, SLessThanEqual, ULessThanEqual],
        // Given a number and a NaN, the `N` functions return the number.
        Binary::Min => {
            let glsl = by_kind(ty, [Glsl::NMin, Glsl::SMin, Glsl::UMin]);
            return Library(glsl, by_kind(ty, [OpenCl::fmin, OpenCl::s_min, OpenCl::u_min]));
        }
        Binary::Max => {
            let glsl = by_kind(ty, [Glsl::NMax, Glsl::SMax, Glsl::UMax]);
            return Library(glsl, by_kind(ty, [OpenCl::fmax, OpenCl::s_max, OpenCl::u_max]));
        }
    };
    Core(by_kind(ty, codes))
}
