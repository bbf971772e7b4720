//! Prints PTX's arithmetic and subgroup instructions. A float operation names its rounding, which
//! forbids the driver to fuse it. Division, roots and transcendentals of `f32` are the hardware's
//! approximations, which are within WGSL's accuracy.

use super::Printer;
use super::register::{bits, joined, type_name};
use crate::ir::{Binary, Input, MatrixOp, Op, Ty, Unary, Value};

fn unary(op: Unary, from: Ty, to: Ty) -> String {
    let (from_name, to_name) = (type_name(from), type_name(to));
    match op {
        Unary::Not => format!("not.{}", bits(to)),
        Unary::Negate => format!("neg.{to_name}"),
        Unary::Abs => format!("abs.{to_name}"),
        Unary::Floor => format!("cvt.rmi.{to_name}.{to_name}"),
        Unary::Ceil => format!("cvt.rpi.{to_name}.{to_name}"),
        Unary::Trunc => format!("cvt.rzi.{to_name}.{to_name}"),
        Unary::Round => format!("cvt.rni.{to_name}.{to_name}"),
        Unary::Sqrt if to == Ty::F64 => "sqrt.rn.f64".into(),
        Unary::Sqrt => "sqrt.approx.ftz.f32".into(),
        Unary::InverseSqrt => "rsqrt.approx.ftz.f32".into(),
        Unary::Exp2 => "ex2.approx.ftz.f32".into(),
        Unary::Log2 => "lg2.approx.ftz.f32".into(),
        Unary::Sin => "sin.approx.ftz.f32".into(),
        Unary::Cos => "cos.approx.ftz.f32".into(),
        Unary::CountOnes => "popc.b32".into(),
        Unary::LeadingZeros => "clz.b32".into(),
        Unary::Convert => {
            let rounding = match (from.is_float(), to.is_float()) {
                (true, true) if from.bits() < to.bits() => "",
                (_, true) => ".rn",
                (true, false) => ".rzi",
                (false, false) => "",
            };
            format!("cvt{rounding}.{to_name}.{from_name}")
        }
        Unary::ToHalf | Unary::FromHalf | Unary::Bitcast => unreachable!("{op:?} takes more"),
    }
}

fn binary(op: Binary, ty: Ty) -> String {
    let (own, word) = (type_name(ty), format!("{op:?}").to_lowercase());
    match op {
        Binary::Div if ty == Ty::F32 => "div.approx.ftz.f32".into(),
        Binary::Add | Binary::Sub | Binary::Mul | Binary::Div if ty.is_float() => {
            format!("{word}.rn.{own}")
        }
        Binary::Mul => format!("mul.lo.{own}"),
        Binary::And | Binary::Or | Binary::Xor | Binary::Shl => format!("{word}.{}", bits(ty)),
        Binary::Eq | Binary::Lt | Binary::Le => format!("setp.{word}.{own}"),
        _ => format!("{word}.{own}"),
    }
}

impl Printer<'_> {
    /// Prints an instruction with its result and operands.
    fn instruction(&mut self, name: &str, values: &[Value]) {
        let operands: Vec<_> = values.iter().map(|&value| self.operand(value)).collect();
        self.line(format!("{name} {}", operands.join(", ")));
    }

    /// The lanes that take part in a subgroup instruction. Those that a partial warp lacks count as
    /// having exited, so it does not wait for them.
    pub(super) fn member_mask(&mut self) -> String {
        if !self.kernel.subgroups_diverge {
            return "-1".into();
        }
        let lanes = self.register("b32", "%members".into());
        self.line(format!("activemask.b32 {lanes}"));
        lanes
    }

    /// Prints a subgroup instruction on a value, which other operands may follow.
    fn across_lanes(&mut self, name: &str, result: Value, value: Value, rest: &str) {
        let (out, value) = (self.operand(result), joined(&self.components(value)));
        let lanes = self.member_mask();
        self.line(format!("{name} {out}, {value}, {rest}{lanes}"));
    }

    fn input(&mut self, result: Value, input: Input) {
        let (out, axis_name) = (self.operand(result), |axis: usize| &"xyz"[axis..=axis]);
        let instruction = match input {
            Input::Word(word) => format!("ld.param.u32 {out}, [words+{}]", 4 * word),
            Input::Item(axis) => format!("mov.u32 {out}, %tid.{}", axis_name(axis)),
            // NVIDIA's OpenCL splits large grids itself, and gives each part's origin in a register.
            Input::Group(axis) if self.is_opencl => {
                let origin = self.register("b32", "%origin".into());
                self.line(format!("mov.b32 {origin}, %envreg{axis}"));
                self.line(format!("mov.u32 {out}, %ctaid.{}", axis_name(axis)));
                format!("add.u32 {out}, {out}, {origin}")
            }
            Input::Group(axis) => format!("mov.u32 {out}, %ctaid.{}", axis_name(axis)),
            Input::Lane => format!("mov.u32 {out}, %laneid"),
            _ => unreachable!("{input} is expanded"),
        };
        self.line(instruction);
    }

    pub(super) fn operation(&mut self, result: Value, op: &Op) {
        let ty = result.ty();
        match *op {
            Op::Unary(op @ (Unary::ToHalf | Unary::FromHalf), x) => {
                let (out, x) = (self.operand(result), self.operand(x));
                let half = self.register("b16", "%half".into());
                self.line(match op {
                    Unary::ToHalf => {
                        format!("cvt.rn.f16.f32 {half}, {x}; cvt.u32.u16 {out}, {half}")
                    }
                    _ => format!("cvt.u16.u32 {half}, {x}; cvt.f32.f16 {out}, {half}"),
                });
            }
            Op::Unary(Unary::Bitcast, x) => {
                self.instruction(&format!("mov.b{}", ty.bits()), &[result, x])
            }
            Op::Unary(op, x) => self.instruction(&unary(op, x.ty(), ty), &[result, x]),
            Op::Binary(op, a, b) => self.instruction(&binary(op, a.ty()), &[result, a, b]),
            Op::Select(condition, a, b) => {
                let own = if ty.is_half() { bits(ty) } else { type_name(ty) };
                self.instruction(&format!("selp.{own}"), &[result, a, b, condition]);
            }
            Op::Fma(a, b, c) => {
                self.instruction(&format!("fma.rn.{}", type_name(ty)), &[result, a, b, c])
            }
            Op::Dot4(a, b, c) => {
                self.instruction(&format!("dp4a.{0}.{0}", type_name(ty)), &[result, a, b, c])
            }
            Op::Construct(ref parts) => {
                let parts: Vec<_> = parts.iter().map(|&part| self.operand(part)).collect();
                let out = self.components(result);
                self.copy(ty, &out, &if ty == Ty::F16x2 { vec![joined(&parts)] } else { parts });
            }
            Op::Extract(pair, index) if ty == Ty::F16 => {
                let mut halves = [0, 1].map(|_| self.register("b16", "%half".into()));
                halves[index as usize] = self.operand(result);
                let pair = self.operand(pair);
                self.line(format!("mov.b32 {}, {pair}", joined(&halves)));
            }
            Op::Extract(vector, index) => {
                let (out, words) = (self.components(result), self.components(vector));
                self.copy(ty, &out, &words[index as usize..]);
            }
            Op::Get(var) => {
                let (out, var) = (self.components(result), self.var(var));
                self.copy(ty, &out, &var);
            }
            Op::Input(input) => self.input(result, input),
            Op::Load(ref at) => self.load(result, at),
            Op::Atomic(kind, ref at, value) => self.atomic(result, kind, at, value),
            Op::Shuffle(value, lane) => {
                let rest = format!("{}, 31, ", self.operand(lane));
                self.across_lanes("shfl.sync.idx.b32", result, value, &rest);
            }
            Op::Ballot(vote, _) => self.across_lanes("vote.sync.ballot.b32", result, vote, ""),
            Op::Collective(op, _, value) => {
                let name = match (op, ty) {
                    (Binary::And, Ty::Bool) => "vote.sync.all.pred".into(),
                    (_, Ty::Bool) => "vote.sync.any.pred".into(),
                    _ => format!("redux.sync.{}", binary(op, ty)),
                };
                self.across_lanes(&name, result, value, "");
            }
            Op::Matrix(MatrixOp::LoadTiles(ref at, transposes)) => {
                self.load_tiles(result, at, transposes)
            }
            Op::Matrix(MatrixOp::Mma(a, b, c)) => {
                let sum = if ty == Ty::U32x4 { "f32" } else { "f16" };
                let name = format!("mma.sync.aligned.m16n8k16.row.col.{sum}.f16.f16.{sum}");
                self.instruction(&name, &[result, a, b, c]);
            }
            Op::Matrix(_) => unreachable!("{op} is expanded"),
        }
    }
}
