//! Generates WGSL in wgpu's dialect, for the `wgpu` backend. This file has the declarations and the
//! control flow. The code makes every check itself, so the adapter turns wgpu's off.
//!
//! wgpu cannot take our SPIR-V on Metal or Direct3D, as that views one buffer as arrays of several types.

mod atomic;
mod memory;
mod operation;

use std::collections::{BTreeSet, HashMap};

use self::memory::View;
use self::operation::{name, type_name};
use super::Description;
use crate::convention;
use crate::ir::{
    Input, Kernel, Label, MatrixOp, Op, Space, Stmt, StmtKind, Ty, Value, assigned, ends_in_break,
};

/// WGSL lets braces nest 127 deep, and a guarded atomic adds a few levels to the kernel's own.
pub(super) const MAX_NESTING: usize = 120;
/// Deeper lines are indented no further, which keeps the text's size linear in the kernel's.
const MAX_INDENT: usize = 16;

struct Printer<'a> {
    kernel: &'a Kernel,
    device: &'a Description,
    /// The element type of each memory.
    views: Vec<View>,
    /// The scalar of each matrix whose elements are all the same. Such a matrix is only a factor.
    splats: HashMap<Value, Value>,
    /// The label of the block that is the current function's body.
    end: Option<Label>,
    /// Whether a workgroup barrier has come since the last brace, so that all items are at this line.
    follows_barrier: bool,
    temporaries: usize,
    depth: usize,
    text: String,
}

pub(super) fn print(kernel: &Kernel, device: &Description) -> String {
    let mut printer = Printer {
        kernel,
        device,
        views: memory::views(kernel, device),
        splats: HashMap::new(),
        end: None,
        follows_barrier: false,
        temporaries: 0,
        depth: 0,
        text: String::new(),
    };
    printer.declarations();
    for (index, body) in kernel.functions.iter().enumerate() {
        printer.braced(format!("fn f{index}()"), |printer| printer.body(body));
    }
    printer.entry_point();
    printer.text
}

/// The name of the built-in value that has this input, which is also that of the entry point's parameter.
fn built_in(input: Input) -> Option<&'static str> {
    Some(match input {
        Input::Item(_) => "local_invocation_id",
        Input::Group(_) => "workgroup_id",
        Input::Lane => "subgroup_invocation_id",
        Input::Subgroup => "subgroup_id",
        Input::Subgroups => "num_subgroups",
        Input::SubgroupSize => "subgroup_size",
        Input::Word(_) | Input::Lanes => return None,
    })
}

fn input(input: Input) -> String {
    match (input, built_in(input)) {
        (Input::Word(word), _) => format!("hidden.words.w{word}"),
        (Input::Item(axis) | Input::Group(axis), Some(vector)) => format!("{vector}[{axis}]"),
        (_, Some(scalar)) => scalar.into(),
        (_, None) => unreachable!("{input} is expanded"),
    }
}

impl Printer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("  ", self.depth.min(MAX_INDENT)));
        self.text.extend([line.as_ref(), "\n"]);
    }

    fn braced(&mut self, head: impl AsRef<str>, inside: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()));
        (self.depth, self.follows_barrier) = (self.depth + 1, false);
        inside(self);
        (self.depth, self.follows_barrier) = (self.depth - 1, false);
        self.line("}");
    }

    /// Declares a `let` or a `var` with this value, and returns its name.
    fn temporary(&mut self, keyword: &str, value: impl AsRef<str>) -> String {
        self.temporaries += 1;
        let name = format!("x{}", self.temporaries);
        self.line(format!("{keyword} {name} = {};", value.as_ref()));
        name
    }

    fn declarations(&mut self) {
        let kernel = self.kernel;
        let is_half_matrix = |ty| matches!(ty, Ty::Matrix(matrix) if matrix.is_half);
        let has_halves = kernel.uses(|ty| ty.is_half() || is_half_matrix(ty));
        let extensions = [
            ("f16", has_halves || self.views.contains(&View::Halves)),
            ("wgpu_f64", kernel.uses(|ty| ty == Ty::F64)),
            ("wgpu_cooperative_matrix", kernel.uses(Ty::is_matrix)),
        ];
        for (extension, _) in extensions.into_iter().filter(|&(_, is_used)| is_used) {
            self.line(format!("enable {extension};"));
        }
        if kernel.uses(Ty::is_matrix) {
            // By this rule wgpu wants matrices in control flow that it can see is uniform for a whole
            // workgroup. The front end has checked that it is for each subgroup.
            self.line("diagnostic(off, derivative_uniformity);");
        }
        // Immediate data cannot hold an array, and each of its members is one argument.
        let words: Vec<_> = (0..kernel.words).map(|word| format!("w{word}: u32")).collect();
        self.line(format!("struct Words {{ {} }}", words.join(", ")));
        self.line("struct Hidden { words: Words }");
        self.line("var<immediate> hidden: Hidden;");
        for (slot, id) in kernel.buffers().enumerate() {
            let access = if kernel.memories[id].is_read_only() { "read" } else { "read_write" };
            let element = self.views[id].element();
            self.line(format!(
                "@group(0) @binding({slot}) var<storage, {access}> m{id}: array<{element}>;"
            ));
        }
        let has_matrices = kernel.uses(Ty::is_matrix);
        for (id, memory) in kernel.internal_memories() {
            let space = if memory.space == Space::Workgroup { "workgroup" } else { "private" };
            let (element, bytes) = (self.views[id].element(), self.views[id].bytes());
            // Matrices need aligned rows, but WGSL cannot align a variable, and NVIDIA's driver packs them.
            let multiple = if has_matrices { memory.alignment } else { bytes };
            let length = memory.bytes.next_multiple_of(multiple) / bytes;
            self.line(format!("var<{space}> m{id}: array<{element}, {length}>;"));
        }
        self.line("var<private> zero: u32;");
    }

    fn entry_point(&mut self) {
        let (kernel, mut parameters) = (self.kernel, BTreeSet::new());
        kernel.walk(|statement| {
            if let StmtKind::Let(_, Op::Input(input)) = statement.kind
                && let Some(name) = built_in(input)
            {
                let is_vector = matches!(input, Input::Item(_) | Input::Group(_));
                let ty = if is_vector { "vec3<u32>" } else { "u32" };
                parameters.insert(format!("@builtin({name}) {name}: {ty}"));
            }
        });
        let (parameters, [x, y, z]) = (parameters.into_iter().collect::<Vec<_>>(), kernel.size);
        self.line(format!("@compute @workgroup_size({x}, {y}, {z})"));
        self.braced(format!("fn {}({})", kernel.name, parameters.join(", ")), |printer| {
            // No grid that runs has a size of zero, but a driver's compiler cannot know that.
            let [across, down] = [0, 1].map(|axis| input(Input::Word(convention::groups(axis))));
            printer.line(format!("zero = select(0u, {down}, {across} == 0u);"));
            printer.body(&kernel.body);
        });
    }

    fn body(&mut self, body: &[Stmt]) {
        let [Stmt { kind: StmtKind::Block(end, list), .. }] = body else {
            unreachable!("`structure` makes each body one block")
        };
        for var in assigned(list) {
            self.line(format!("var v{}: {};", var.id, type_name(var.ty)));
        }
        self.end = Some(*end);
        self.list(list);
    }

    fn list(&mut self, list: &[Stmt]) {
        list.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Stmt) {
        match &statement.kind {
            StmtKind::If(condition, then, otherwise) => {
                self.braced(format!("if {}", name(*condition)), |printer| printer.list(then));
                if !otherwise.is_empty() {
                    self.braced("else", |printer| printer.list(otherwise));
                }
            }
            StmtKind::Block(_, body) => self.braced("loop", |printer| {
                printer.list(body);
                if !ends_in_break(body) {
                    printer.line("break;");
                }
            }),
            StmtKind::Loop(_, body) => self.braced("loop", |printer| printer.list(body)),
            _ => self.simple_statement(statement),
        }
    }

    /// Kept out of `statement`, whose frames pile up as deep as the kernel nests.
    #[inline(never)]
    fn simple_statement(&mut self, statement: &Stmt) {
        let guard = statement.address().and_then(|at| at.guard).map(name);
        match (&statement.kind, guard) {
            (&StmtKind::Let(value, Op::Matrix(MatrixOp::Splat(scalar))), _) => {
                self.splats.insert(value, scalar);
            }
            (StmtKind::Let(value, op), None) => {
                let result = self.operation(value.ty(), op);
                self.line(format!("let {} = {result};", name(*value)));
            }
            (StmtKind::Let(value, op), Some(guard)) => {
                let found = self.temporary("var", format!("{}()", type_name(value.ty())));
                self.braced(format!("if {guard}"), |printer| {
                    let result = printer.operation(value.ty(), op);
                    printer.line(format!("{found} = {result};"));
                });
                self.line(format!("let {} = {found};", name(*value)));
            }
            (StmtKind::Store(at, value), None) => self.store(at, *value),
            (StmtKind::Store(at, value), Some(guard)) => {
                self.braced(format!("if {guard}"), |printer| printer.store(at, *value));
            }
            (StmtKind::StoreMatrix(access, value), _) => {
                let (order, place) = self.matrix_place(access);
                let matrix = self.temporary("let", name(*value));
                self.line(format!("coopStore{order}({matrix}, {place});"));
            }
            (StmtKind::Set(var, value), _) => self.line(format!("v{} = {};", var.id, name(*value))),
            (StmtKind::Break(label), _) if self.end == Some(*label) => self.line("return;"),
            (StmtKind::Break(_), _) => self.line("break;"),
            (StmtKind::Call(function), _) => self.line(format!("f{function}();")),
            (StmtKind::Barrier { storage }, _) => {
                let first = if *storage { "storageBarrier(); " } else { "" };
                self.line(format!("{first}workgroupBarrier();"));
                self.follows_barrier = true;
            }
            (StmtKind::SubgroupBarrier, _) => self.line("subgroupBarrier();"),
            (StmtKind::If(..) | StmtKind::Block(..) | StmtKind::Loop(..), _) => {
                unreachable!("`statement` prints those that have lists")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ur_core::Architecture;

    use crate::codegen::{Description, emit};
    use crate::{Module, Target};

    #[test]
    fn arrays_beside_matrices_are_multiples_of_16_bytes() {
        let source = "enable f16; enable wgpu_cooperative_matrix;
            @group(0) @binding(0) var<storage, read_write> out: array<f16>;
            var<workgroup> tile: array<f16, 259>;
            @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) i: u32) {
                tile[i] = out[i];
                workgroupBarrier();
                coopStore(coopLoad<coop_mat16x16<f16, A> >(&tile[0]), &out[0]);
            }";
        let mut device = Description::typical(Target::Wgsl);
        device.architecture.matrix_shapes = Architecture::nvidia(90).matrix_shapes;
        device.subgroup_size = Some(32);
        let shader = Module::new(source).unwrap().compile("main", &[]).unwrap();
        let text = emit(&shader.lowered().unwrap().kernel, &device).ok().unwrap();
        let text = String::from_utf8(text).unwrap();
        assert!(text.contains("coopLoad") && text.contains("array<f16, 264>"), "{text}");
    }
}
