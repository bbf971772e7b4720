//! Generates PTX, for the `cuda` backend and for NVIDIA's OpenCL, whose driver compiles it to machine
//! code. This file has the functions and their control flow.

mod memory;
mod operation;
mod register;

use std::collections::BTreeSet;
use std::mem;

use ur_core::Features;

use super::{Description, workgroup_layout};
use crate::convention;
use crate::ir::{Kernel, Space, Stmt, StmtKind, Value};

/// The architectures that have instructions which the one before lacks, or a machine language of
/// their own, each with the first version of PTX that has all that we use for it.
const ARCHITECTURES: [(u32, &str); 11] = [
    (50, "6.5"),
    (53, "6.5"),
    (61, "6.5"),
    (70, "6.5"),
    (75, "6.5"),
    (80, "7.0"),
    (86, "7.1"),
    (89, "7.8"),
    (90, "7.8"),
    (100, "8.6"),
    (120, "8.7"),
];
/// The most workgroup memory that PTX can declare, in bytes. More must be an argument.
const MAX_STATIC_SHARED_BYTES: u32 = 48 << 10;

struct Printer<'a> {
    kernel: &'a Kernel,
    is_opencl: bool,
    /// The memories that each function takes.
    parameters: Vec<Vec<usize>>,
    /// The type and name of each register of the current function.
    registers: BTreeSet<(&'static str, String)>,
    lines: Vec<String>,
}

/// The size of the workgroup memory that the kernel takes as its last argument, or 0 if it takes none.
pub(super) fn dynamic_shared_bytes(kernel: &Kernel) -> u32 {
    Some(workgroup_layout(kernel).1).filter(|&bytes| bytes > MAX_STATIC_SHARED_BYTES).unwrap_or(0)
}

impl Printer<'_> {
    fn line(&mut self, instruction: impl AsRef<str>) {
        self.lines.push(format!("    {};", instruction.as_ref()));
    }

    fn list(&mut self, list: &[Stmt]) {
        list.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Stmt) {
        match &statement.kind {
            StmtKind::Let(value, op) => self.operation(*value, op),
            StmtKind::Set(var, value) => {
                let (to, from) = (self.var(*var), self.components(*value));
                self.copy(var.ty, &to, &from);
            }
            StmtKind::Store(at, value) => self.store(at, *value),
            StmtKind::Barrier { .. } => self.line("bar.sync 0"),
            StmtKind::SubgroupBarrier => {
                let lanes = self.member_mask();
                self.line(format!("bar.warp.sync {lanes}"));
            }
            StmtKind::Break(label) => self.line(format!("bra end{label}")),
            StmtKind::Call(function) => {
                let memories = self.parameters[*function].iter().map(|id| format!("%m{id}"));
                self.line(format!(
                    "call f{function}, ({})",
                    memories.collect::<Vec<_>>().join(", ")
                ));
            }
            StmtKind::If(condition, then, otherwise) => self.branch(*condition, then, otherwise),
            StmtKind::Block(label, body) => {
                self.list(body);
                self.lines.push(format!("end{label}:"));
            }
            StmtKind::Loop(label, body) => {
                self.lines.push(format!("top{label}:"));
                self.list(body);
                self.lines.push(format!("    bra top{label};\nend{label}:"));
            }
            StmtKind::StoreMatrix(..) => {
                unreachable!("the passes remove {statement}")
            }
        }
    }

    fn branch(&mut self, condition: Value, then: &[Stmt], otherwise: &[Stmt]) {
        let ([taken, skipped], first, second) = if then.is_empty() {
            (["@!", "@"], otherwise, then)
        } else {
            (["@", "@!"], then, otherwise)
        };
        let condition = self.operand(condition);
        if let [Stmt { kind: StmtKind::Break(label), .. }] = first {
            self.line(format!("{taken}{condition} bra end{label}"));
            return self.list(second);
        }
        let own = self.lines.len();
        self.line(format!("{skipped}{condition} bra else{own}"));
        self.list(first);
        if !second.is_empty() {
            self.line(format!("bra endif{own}"));
        }
        self.lines.push(format!("else{own}:"));
        self.list(second);
        self.lines.push(format!("endif{own}:"));
    }

    /// Prints a body after what has been printed for its start, and returns all that with its
    /// declarations.
    fn body(&mut self, body: &[Stmt]) -> String {
        self.list(body);
        let registers = mem::take(&mut self.registers).into_iter();
        let declarations: String =
            registers.map(|(ty, name)| format!("    .reg .{ty} {name};\n")).collect();
        format!("{{\n{declarations}{}\n    ret;\n}}\n", mem::take(&mut self.lines).join("\n"))
    }

    /// Puts the address of each memory into its register.
    fn find_memories(&mut self, device: &Description) {
        let kernel = self.kernel;
        for id in kernel.buffers() {
            let base = self.register("b64", format!("%m{id}"));
            self.line(format!("ld.param.u64 {base}, [m{id}]"));
            if !self.is_opencl {
                self.line(format!("cvta.to.global.u64 {base}, {base}"));
            }
            if device.has_offset(kernel, id) {
                let offset = self.register("b64", "%offset".into());
                self.line(format!("ld.param.u32 {offset}, [words+{}]", 4 * convention::offset(id)));
                self.line(format!("add.u64 {base}, {base}, {offset}"));
            }
        }
        for (id, memory) in
            kernel.internal_memories().filter(|(_, own)| own.space == Space::Private)
        {
            let base = self.register("b64", format!("%m{id}"));
            self.line(format!(".local .align 16 .b8 m{id}[{}]", memory.bytes));
            self.line(format!("mov.u64 {base}, m{id}"));
        }
        let (offsets, bytes) = workgroup_layout(kernel);
        if (1..=MAX_STATIC_SHARED_BYTES).contains(&bytes) {
            self.line(format!(".shared .align 16 .b8 workgroup[{bytes}]"));
        }
        for (id, offset) in offsets {
            let base = self.register("b32", format!("%m{id}"));
            self.line(format!("mov.u32 {base}, workgroup; add.u32 {base}, {base}, {offset}"));
        }
    }
}

pub(super) fn print(kernel: &Kernel, device: &Description) -> String {
    let is_opencl = device.features.contains(Features::OPENCL_C);
    let known = ARCHITECTURES.iter().rfind(|(own, _)| *own <= device.compute_capability());
    let (architecture, version) = known.unwrap_or(&ARCHITECTURES[0]);
    let (mode, pointer) =
        if is_opencl { (", texmode_independent", " .ptr .global .align 16") } else { ("", "") };
    let mut text =
        format!(".version {version}\n.target sm_{architecture}{mode}\n.address_size 64\n\n");
    let (parameters, (registers, lines)) = (kernel.memories_of_functions(), Default::default());
    let mut printer = Printer { kernel, is_opencl, parameters, registers, lines };
    for (index, body) in kernel.functions.iter().enumerate() {
        let parameters = printer.parameters[index].iter().map(|id| format!(".reg .b64 %m{id}"));
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        text += &format!(".func f{index}({parameters})\n{}", printer.body(body));
    }
    let mut parameters: Vec<_> =
        kernel.buffers().map(|id| format!(".param .u64{pointer} m{id}")).collect();
    parameters.push(format!(".param .align 4 .b8 words[{}]", 4 * kernel.words));
    if dynamic_shared_bytes(kernel) > 0 {
        // The argument is the offset of the only such block, and so always 0.
        text += ".extern .shared .align 16 .b8 workgroup[];\n";
        parameters.push(".param .u32 workgroup_offset".into());
    }
    printer.find_memories(device);
    let ([x, y, z], name, parameters) = (kernel.size, &kernel.name, parameters.join(", "));
    let linkage = if is_opencl { "" } else { ".visible " };
    format!(
        "{text}{linkage}.entry {name}({parameters})\n.reqntid {x}, {y}, {z}\n{}",
        printer.body(&kernel.body)
    )
}
