//! Generates PTX for the `cuda` backend, whose driver compiles it to machine code. It keeps to PTX
//! 6.0, which every GPU since Maxwell runs.

use std::collections::BTreeSet;

use super::steps::{self, Step};
use crate::ir::{Address, Atomic, Binary, Input, Kernel, Op, Space, Ty, Unary, Value, Var};

/// The untyped PTX type, for registers and bitwise operations.
fn bits(ty: Ty) -> &'static str {
    match ty {
        Ty::Bool => "pred",
        _ if ty.is_wide() => "b64",
        _ => "b32",
    }
}

fn type_name(ty: Ty) -> &'static str {
    match ty {
        Ty::Bool => "pred",
        Ty::U32 => "u32",
        Ty::I32 => "s32",
        Ty::U64 => "u64",
        Ty::I64 => "s64",
        Ty::F32 => "f32",
        Ty::F64 => "f64",
    }
}

fn name(value: Value) -> String {
    match value {
        Value::Computed(_, id) => format!("%t{id}"),
        Value::Constant(Ty::F32, bits) => format!("0f{bits:08X}"),
        Value::Constant(Ty::F64, bits) => format!("0d{bits:016X}"),
        Value::Constant(_, bits) => format!("{bits:#x}"),
    }
}

fn space_name(space: &Space) -> &'static str {
    match space {
        Space::Buffer { .. } | Space::Constant(_) => "global",
        Space::Workgroup => "shared",
        Space::Private => "local",
    }
}

/// The width of an address. Shared memory has 32-bit addresses, whose arithmetic is faster.
fn address_bits(space: &Space) -> u32 {
    if *space == Space::Workgroup { 32 } else { 64 }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    registers: BTreeSet<(&'static str, String)>,
    lines: Vec<String>,
}

impl Printer<'_> {
    fn line(&mut self, instruction: impl AsRef<str>) {
        self.lines.push(format!("    {};", instruction.as_ref()));
    }

    fn register(&mut self, ty: &'static str, name: String) -> String {
        self.registers.insert((ty, name.clone()));
        name
    }

    fn var(&mut self, var: Var) -> String {
        self.register(bits(var.ty), format!("%v{}", var.id))
    }

    /// Emits the arithmetic for an address, and returns its operand.
    fn address(&mut self, at: &Address) -> String {
        let width = address_bits(&self.kernel.memories[at.memory].space);
        let (mut base, multiply) =
            (format!("%m{}", at.memory), if width == 32 { "lo" } else { "wide" });
        for &(index, stride) in &at.indices {
            self.line(format!("mad.{multiply}.u32 %a{width}, {}, {stride}, {base}", name(index)));
            base = format!("%a{width}");
        }
        format!("[{base}+{}]", at.offset)
    }

    /// Returns the suffixes of a load or store, and the operand that holds its values.
    fn access(&self, at: &Address, values: &[Value]) -> (String, String) {
        let memory = &self.kernel.memories[at.memory];
        let (volatile, cached) = (
            if at.volatile { ".volatile" } else { "" },
            if memory.is_read_only() { ".nc" } else { "" },
        );
        let list = values.iter().copied().map(name).collect::<Vec<_>>().join(", ");
        let (shape, operand) = match (at.bytes, values.len()) {
            (bytes @ (1 | 2), _) => (format!("u{}", 8 * bytes), list),
            (_, 1) => (type_name(values[0].ty()).into(), list),
            (_, count) => {
                (format!("v{count}.{}", type_name(values[0].ty())), format!("{{{list}}}"))
            }
        };
        (format!("{volatile}.{}{cached}.{shape}", space_name(&memory.space)), operand)
    }

    fn unary(&mut self, op: Unary, result: Value, operand: Value) {
        let (to, from, (out, x)) =
            (type_name(result.ty()), type_name(operand.ty()), (name(result), name(operand)));
        let instruction = match op {
            Unary::Not => format!("not.{}", bits(result.ty())),
            Unary::Negate => format!("neg.{to}"),
            Unary::Abs => format!("abs.{to}"),
            Unary::Floor => format!("cvt.rmi.{to}.{to}"),
            Unary::Ceil => format!("cvt.rpi.{to}.{to}"),
            Unary::Trunc => format!("cvt.rzi.{to}.{to}"),
            Unary::Round => format!("cvt.rni.{to}.{to}"),
            Unary::Sqrt => format!("sqrt.rn.{to}"),
            Unary::InverseSqrt => "rsqrt.approx.f32".into(),
            Unary::Exp2 => "ex2.approx.f32".into(),
            Unary::Log2 => "lg2.approx.f32".into(),
            Unary::Sin => "sin.approx.f32".into(),
            Unary::Cos => "cos.approx.f32".into(),
            Unary::CountOnes => "popc.b32".into(),
            Unary::LeadingZeros => "clz.b32".into(),
            Unary::ToHalf => {
                return self.line(format!("cvt.rn.f16.f32 %h, {x}; cvt.u32.u16 {out}, %h"));
            }
            Unary::FromHalf => {
                return self.line(format!("cvt.u16.u32 %h, {x}; cvt.f32.f16 {out}, %h"));
            }
            Unary::Bitcast => format!("mov.{}", bits(result.ty())),
            Unary::Convert => match (operand.ty(), result.ty()) {
                (Ty::F32, Ty::F64) => format!("cvt.{to}.{from}"),
                (_, Ty::F32 | Ty::F64) => format!("cvt.rn.{to}.{from}"),
                (Ty::F32 | Ty::F64, _) => format!("cvt.rzi.{to}.{from}"),
                _ => format!("cvt.{to}.{from}"),
            },
        };
        self.line(format!("{instruction} {out}, {x}"));
    }

    fn operation(&mut self, result: Value, op: &Op) {
        let (out, ty) = (self.register(bits(result.ty()), name(result)), result.ty());
        let instruction = match *op {
            Op::Unary(op, operand) => return self.unary(op, result, operand),
            Op::Binary(op, a, b) => {
                let (own, word) = (type_name(a.ty()), format!("{op:?}").to_lowercase());
                // With no rounding modifier, a multiplication and an addition may be fused, as WGSL
                // allows.
                let instruction = match op {
                    Binary::Mul if !ty.is_float() => format!("mul.lo.{own}"),
                    Binary::Div if ty.is_float() => format!("div.rn.{own}"),
                    Binary::And | Binary::Or | Binary::Xor | Binary::Shl => {
                        format!("{word}.{}", bits(ty))
                    }
                    Binary::Eq | Binary::Lt | Binary::Le => format!("setp.{word}.{own}"),
                    _ => format!("{word}.{own}"),
                };
                format!("{instruction} {out}, {}, {}", name(a), name(b))
            }
            Op::Select(condition, a, b) => {
                format!(
                    "selp.{} {out}, {}, {}, {}",
                    type_name(ty),
                    name(a),
                    name(b),
                    name(condition)
                )
            }
            Op::Get(var) => format!("mov.{} {out}, {}", bits(ty), self.var(var)),
            Op::Input(Input::Word(word)) => format!("ld.param.u32 {out}, [w{word}]"),
            Op::Input(Input::Item(axis)) => format!("mov.u32 {out}, %tid.{}", &"xyz"[axis..=axis]),
            Op::Input(Input::Group(axis)) => {
                format!("mov.u32 {out}, %ctaid.{}", &"xyz"[axis..=axis])
            }
            Op::Input(Input::Groups(axis)) => {
                format!("mov.u32 {out}, %nctaid.{}", &"xyz"[axis..=axis])
            }
            Op::Input(Input::Lane) => format!("mov.u32 {out}, %laneid"),
            // The lanes that a partial warp lacks count as having exited, so the shuffle does not
            // wait for them.
            Op::Shuffle(value, lane) => {
                format!("shfl.sync.idx.b32 {out}, {}, {}, 31, -1", name(value), name(lane))
            }
            Op::Atomic(kind, ref at, value) => {
                let (instruction, expected) = match kind {
                    Atomic::Compare(expected) => ("cas.b32".into(), name(expected) + ", "),
                    Atomic::Exchange => ("exch.b32".into(), String::new()),
                    Atomic::And | Atomic::Or | Atomic::Xor => {
                        (format!("{kind:?}.b32").to_lowercase(), String::new())
                    }
                    _ => (format!("{kind:?}.{}", type_name(ty)).to_lowercase(), String::new()),
                };
                let space = space_name(&self.kernel.memories[at.memory].space);
                format!(
                    "atom.{space}.{instruction} {out}, {}, {expected}{}",
                    self.address(at),
                    name(value)
                )
            }
            Op::Input(_) | Op::Load(_) => {
                unreachable!("{op:?} is expanded, or is a step of its own")
            }
        };
        self.line(instruction);
    }

    fn step(&mut self, step: &Step<'_>) {
        let instruction = match *step {
            Step::Let(value, op) => return self.operation(value, op),
            Step::Label(label) => return self.lines.push(format!("L{label}:")),
            Step::Set(var, value) => {
                format!("mov.{} {}, {}", bits(var.ty), self.var(var), name(value))
            }
            Step::Load(at, ref values) => {
                self.registers.extend(values.iter().map(|&value| (bits(value.ty()), name(value))));
                let (suffixes, operand) = self.access(at, values);
                format!("ld{suffixes} {operand}, {}", self.address(at))
            }
            Step::Store(at, ref values) => {
                let (suffixes, operand) = self.access(at, values);
                format!("st{suffixes} {}, {operand}", self.address(at))
            }
            Step::Barrier { .. } => "bar.sync 0".into(),
            Step::Jump(label) => format!("bra L{label}"),
            Step::Branch(condition, holds, label) => {
                format!("@{}{} bra L{label}", if holds { "" } else { "!" }, name(condition))
            }
        };
        self.line(instruction);
    }
}

pub(super) fn print(kernel: &Kernel) -> String {
    let scratch =
        [("b16", "%h"), ("b32", "%a32"), ("b64", "%a64")].map(|(ty, name)| (ty, name.to_owned()));
    let mut printer = Printer { kernel, registers: scratch.into(), lines: Vec::new() };
    let mut head = vec![".version 6.0\n.target sm_50\n.address_size 64\n".to_owned()];
    for id in 0..kernel.buffers() {
        let base = printer.register("b64", format!("%m{id}"));
        printer.line(format!("ld.param.u64 {base}, [m{id}]; cvta.to.global.u64 {base}, {base}"));
    }
    for (id, memory) in kernel.internal_memories() {
        let array =
            format!(".{} .align 16 .b32 m{id}[{}]", space_name(&memory.space), memory.bytes / 4);
        match &memory.space {
            Space::Constant(data) => {
                let words: Vec<_> = steps::words(data).map(|word| format!("{word:#x}")).collect();
                head.push(format!("{array} = {{{}}};", words.join(", ")));
            }
            _ => printer.line(array),
        }
        let width = address_bits(&memory.space);
        let base = printer.register(if width == 32 { "b32" } else { "b64" }, format!("%m{id}"));
        printer.line(format!("mov.u{width} {base}, m{id}"));
    }
    steps::steps(kernel).iter().for_each(|step| printer.step(step));
    let buffers = (0..kernel.buffers()).map(|id| format!(".param .u64 m{id}"));
    let parameters: Vec<_> =
        buffers.chain((0..kernel.words).map(|word| format!(".param .u32 w{word}"))).collect();
    let [x, y, z] = kernel.size;
    head.push(format!(
        ".visible .entry {}({})\n.reqntid {x}, {y}, {z}\n{{",
        kernel.name,
        parameters.join(", ")
    ));
    head.extend(printer.registers.iter().map(|(ty, name)| format!("    .reg .{ty} {name};")));
    [head, printer.lines].concat().join("\n") + "\n    ret;\n}\n"
}
