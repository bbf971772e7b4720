//! Generates OpenCL C 1.2, or 2.0 where subgroups are used, for the `opencl` backend. All integers
//! are kept in unsigned variables, as C leaves signed overflow undefined.

use super::steps::{self, Step};
use crate::ir::{Address, Atomic, Binary, Input, Kernel, Op, Space, Ty, Unary, Value};

fn storage_type(ty: Ty) -> &'static str {
    if ty.is_signed() { type_name(ty.unsigned()) } else { type_name(ty) }
}

fn type_name(ty: Ty) -> &'static str {
    match ty {
        Ty::Bool => "bool",
        Ty::U32 => "uint",
        Ty::I32 => "int",
        Ty::U64 => "ulong",
        Ty::I64 => "long",
        Ty::F32 => "float",
        Ty::F64 => "double",
    }
}

fn name(value: Value) -> String {
    match value {
        Value::Computed(_, id) => format!("t{id}"),
        Value::Constant(Ty::Bool, bits) => (bits != 0).to_string(),
        Value::Constant(Ty::F32, bits) => format!("as_float({bits:#x}u)"),
        Value::Constant(Ty::F64, bits) => format!("as_double({bits:#x}ul)"),
        Value::Constant(ty, bits) => format!("{bits}u{}", if ty.is_wide() { "l" } else { "" }),
    }
}

/// The value as an expression of its own type, for the operations in which the sign matters.
fn signed(value: Value) -> String {
    if value.ty().is_signed() {
        format!("as_{}({})", type_name(value.ty()), name(value))
    } else {
        name(value)
    }
}

fn qualifier(space: &Space) -> &'static str {
    match space {
        Space::Buffer { writes: true } => "global",
        Space::Buffer { writes: false } => "global const",
        Space::Workgroup => "local",
        Space::Private => "private",
        Space::Constant(_) => "constant",
    }
}

fn pointer(kernel: &Kernel, at: &Address, cell: &str) -> String {
    let space = &kernel.memories[at.memory].space;
    let (wide, qualifier) =
        (if let Space::Buffer { .. } = space { "(size_t)" } else { "" }, qualifier(space));
    let indices: String = at
        .indices
        .iter()
        .map(|&(index, stride)| format!(" + {wide}{} * {stride}u", name(index)))
        .collect();
    let offset = if at.offset == 0 { String::new() } else { format!(" + {}u", at.offset) };
    let volatile = if at.volatile { "volatile " } else { "" };
    format!(
        "({volatile}{qualifier} {cell} *)(({qualifier} uchar *)m{}{indices}{offset})",
        at.memory
    )
}

/// The C type that a load or store moves.
fn cell(at: &Address, values: &[Value]) -> String {
    match (at.bytes, values) {
        (1, _) => "uchar".into(),
        (2, _) => "ushort".into(),
        (_, [one]) => storage_type(one.ty()).into(),
        _ => format!("{}{}", storage_type(values[0].ty()), values.len()),
    }
}

fn unary(op: Unary, ty: Ty, x: Value) -> String {
    let function = match op {
        Unary::Not if ty == Ty::Bool => "!",
        Unary::Not => "~",
        Unary::Negate => "-",
        Unary::Abs => "fabs",
        Unary::Floor => "floor",
        Unary::Ceil => "ceil",
        Unary::Trunc => "trunc",
        Unary::Round => "rint",
        Unary::Sqrt => "sqrt",
        Unary::InverseSqrt => "rsqrt",
        Unary::Exp2 => "exp2",
        Unary::Log2 => "log2",
        Unary::Sin => "sin",
        Unary::Cos => "cos",
        Unary::CountOnes => "popcount",
        Unary::LeadingZeros => "clz",
        Unary::Convert => return format!("({})({})", type_name(ty), signed(x)),
        Unary::Bitcast => return format!("as_{}({})", storage_type(ty), name(x)),
        Unary::ToHalf | Unary::FromHalf => unreachable!("the profile has no halves"),
    };
    format!("{function}({})", name(x))
}

fn binary(op: Binary, a: Value, b: Value) -> String {
    let (float, plain) = (if a.ty().is_float() { "f" } else { "" }, |sign| {
        format!("{} {sign} {}", name(a), name(b))
    });
    let with_signs = |sign| format!("{} {sign} {}", signed(a), signed(b));
    match op {
        Binary::Add => plain("+"),
        Binary::Sub => plain("-"),
        Binary::Mul => plain("*"),
        Binary::And => plain("&"),
        Binary::Or => plain("|"),
        Binary::Xor => plain("^"),
        Binary::Shl => plain("<<"),
        Binary::Eq => plain("=="),
        Binary::Div => with_signs("/"),
        Binary::Shr => with_signs(">>"),
        Binary::Lt => with_signs("<"),
        Binary::Le => with_signs("<="),
        Binary::Min => format!("{float}min({}, {})", signed(a), signed(b)),
        Binary::Max => format!("{float}max({}, {})", signed(a), signed(b)),
    }
}

fn operation(kernel: &Kernel, ty: Ty, op: &Op) -> String {
    match *op {
        Op::Unary(op, x) => unary(op, ty, x),
        Op::Binary(op, a, b) => binary(op, a, b),
        Op::Select(condition, a, b) => format!("{} ? {} : {}", name(condition), name(a), name(b)),
        Op::Get(var) => format!("v{}", var.id),
        Op::Input(Input::Item(axis)) => format!("get_local_id({axis})"),
        Op::Input(Input::Group(axis)) => format!("get_group_id({axis})"),
        Op::Input(Input::Groups(axis)) => format!("get_num_groups({axis})"),
        Op::Input(Input::Word(word)) => format!("w{word}"),
        Op::Input(Input::Lane) => "get_sub_group_local_id()".into(),
        Op::Input(Input::Subgroup) => "get_sub_group_id()".into(),
        Op::Input(Input::Subgroups) => "get_num_sub_groups()".into(),
        Op::Input(Input::SubgroupSize) => "get_max_sub_group_size()".into(),
        Op::Input(Input::Lanes) => "get_sub_group_size()".into(),
        Op::Shuffle(value, lane) => format!("sub_group_shuffle({}, {})", name(value), name(lane)),
        Op::Atomic(kind, ref at, value) => {
            let (function, expected) = match kind {
                Atomic::Compare(expected) => ("cmpxchg".into(), signed(expected) + ", "),
                Atomic::Exchange => ("xchg".into(), String::new()),
                _ => (format!("{kind:?}").to_lowercase(), String::new()),
            };
            format!(
                "atomic_{function}({}, {expected}{})",
                pointer(kernel, at, type_name(ty)),
                signed(value)
            )
        }
        Op::Load(_) => unreachable!("a load is a step of its own"),
    }
}

fn line(kernel: &Kernel, step: &Step<'_>) -> String {
    let define = |value: Value, formula| {
        format!("    {} {} = {formula};", storage_type(value.ty()), name(value))
    };
    match *step {
        Step::Let(value, op) => define(value, operation(kernel, value.ty(), op)),
        Step::Set(var, value) => format!("    v{} = {};", var.id, name(value)),
        Step::Load(at, ref values) => {
            let (cell, first) = (cell(at, values), name(values[0]));
            let load = format!("*{}", pointer(kernel, at, &cell));
            if let [value] = values[..] {
                return define(value, load);
            }
            let parts = values
                .iter()
                .enumerate()
                .map(|(at, &value)| define(value, format!("{first}s.s{at}")));
            format!("    {cell} {first}s = {load};\n{}", parts.collect::<Vec<_>>().join("\n"))
        }
        Step::Store(at, ref values) => {
            let (cell, values) =
                (cell(at, values), values.iter().copied().map(name).collect::<Vec<_>>());
            format!("    *{} = ({cell})({});", pointer(kernel, at, &cell), values.join(", "))
        }
        Step::Barrier { storage: false } => "    barrier(CLK_LOCAL_MEM_FENCE);".into(),
        Step::Barrier { storage: true } => {
            "    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);".into()
        }
        Step::Label(label) => format!("L{label}:;"),
        Step::Jump(label) => format!("    goto L{label};"),
        Step::Branch(condition, holds, label) => {
            format!("    if ({}{}) goto L{label};", if holds { "" } else { "!" }, name(condition))
        }
    }
}

pub(super) fn print(kernel: &Kernel) -> String {
    let (mut lines, mut locals, steps) = (Vec::new(), Vec::new(), steps::steps(kernel));
    if kernel.uses(|ty| ty == Ty::F64) {
        lines.push("#pragma OPENCL EXTENSION cl_khr_fp64 : enable".to_owned());
    }
    for (id, memory) in kernel.internal_memories() {
        let array = format!(
            "{} uint m{id}[{}] __attribute__((aligned(16)))",
            qualifier(&memory.space),
            memory.bytes / 4
        );
        match &memory.space {
            Space::Constant(data) => {
                let words: Vec<_> = steps::words(data).map(|word| format!("{word:#x}u")).collect();
                lines.push(format!("{array} = {{{}}};", words.join(", ")));
            }
            _ => locals.push(format!("    {array};")),
        }
    }
    // A buffer that is written overlaps no other, but `restrict` would also hide other items' writes.
    let buffers = kernel.memories[..kernel.buffers()].iter().enumerate().map(|(id, memory)| {
        format!(
            "{} uchar *{}m{id}",
            qualifier(&memory.space),
            if memory.is_read_only() { "restrict " } else { "" }
        )
    });
    let parameters: Vec<_> =
        buffers.chain((0..kernel.words).map(|word| format!("uint w{word}"))).collect();
    let [x, y, z] = kernel.size;
    lines.push(format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))"));
    lines.push(format!("kernel void {}({}) {{", kernel.name, parameters.join(", ")));
    lines.append(&mut locals);
    lines.extend(
        steps::vars(&steps)
            .iter()
            .map(|var| format!("    {} v{} = 0;", storage_type(var.ty), var.id)),
    );
    lines.extend(steps.iter().map(|step| line(kernel, step)));
    lines.join("\n") + "\n}\n"
}
