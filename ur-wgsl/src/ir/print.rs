//! Prints the IR as text, for `Shader::ir`, the verifier's messages and the file tests. Each
//! statement takes one line. `%1` is a value, `$1` a variable, `m1` a memory and `L1` a label.

use std::fmt::{self, Display, Formatter};

use half::f16;

use super::{
    Address, Atomic, Input, Kernel, MatrixAccess, MatrixOp, Op, Ordering, Space, Stmt, StmtKind,
    Ty, Value, Var,
};

impl Kernel {
    /// The kernel as text, with positions in `source`. Memories that it no longer accesses are left
    /// out, except for buffers.
    pub(crate) fn text(&self, source: &str) -> String {
        let ([x, y, z], words) = (self.size, self.words);
        let mut lines = vec![format!("kernel {} size({x}, {y}, {z}) words({words}) {{", self.name)];
        let buffers = self.buffers().map(|id| (id, &self.memories[id]));
        for (id, memory) in buffers.chain(self.internal_memories()) {
            let space = match memory.space {
                Space::Buffer { writes: true } => "buffer read_write",
                Space::Buffer { writes: false } => "buffer read",
                Space::Workgroup => "workgroup",
                Space::Private => "private",
                Space::Constant(_) => "constant",
            };
            let (bytes, alignment) = (memory.bytes, memory.alignment);
            lines.push(format!("  m{id}: {space} bytes({bytes}) align({alignment})"));
            if let Space::Constant(data) = &memory.space {
                for row in data.as_chunks().0.chunks(8) {
                    let words =
                        row.iter().map(|&word| format!(" {:08x}", u32::from_le_bytes(word)));
                    lines.push(format!("   {}", words.collect::<String>()));
                }
            }
        }
        let mut printer = Printer { lines, positions: positions(source), last: None };
        for (index, body) in self.functions.iter().enumerate() {
            printer.lines.push(format!("  function f{index} {{"));
            printer.list(body, 2);
            printer.lines.push("  }".into());
        }
        printer.list(&self.body, 1);
        printer.lines.join("\n") + "\n}\n"
    }
}

/// A place in the source. Both numbers count from 1, and columns count characters, as in errors.
#[derive(Clone, Copy, PartialEq)]
struct Position {
    line: u32,
    column: u32,
}

/// The position of each byte of a source.
fn positions(source: &str) -> Vec<Position> {
    let (mut all, mut next) = (Vec::new(), Position { line: 1, column: 1 });
    for (at, character) in source.char_indices() {
        all.resize(at + character.len_utf8(), next);
        next.column += 1;
        if matches!(character, '\n' | '\r') && !source[at..].starts_with("\r\n") {
            next = Position { line: next.line + 1, column: 1 };
        }
    }
    all
}

struct Printer {
    lines: Vec<String>,
    positions: Vec<Position>,
    /// The position of the statement before. A position is shown only where it changes.
    last: Option<Position>,
}

impl Printer {
    fn list(&mut self, list: &[Stmt], depth: usize) {
        let indent = "  ".repeat(depth);
        for statement in list {
            let is_compound = statement.is_compound();
            let text = format!("{indent}{statement}{}", if is_compound { " {" } else { "" });
            let start = statement.span.is_defined().then_some(statement.span.start as usize);
            let position = start.and_then(|start| self.positions.get(start).copied());
            self.lines.push(match position {
                _ if position == self.last => text,
                Some(Position { line, column }) => format!("{text:<47} // {line}:{column}"),
                None => format!("{text:<47} // no position"),
            });
            self.last = position;
            let [first, second] = statement.lists();
            self.list(first, depth + 1);
            if !second.is_empty() {
                self.lines.push(format!("{indent}}} else {{"));
                self.list(second, depth + 1);
            }
            if is_compound {
                self.lines.push(format!("{indent}}}"));
            }
        }
    }
}

/// The name of an enum's variant in snake case, such as `count_ones`.
pub(crate) fn snake_case(variant: impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

/// A statement's own line, without its nested lists.
impl Display for Stmt {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.kind {
            StmtKind::Let(value, op) => write!(f, "{value}: {} = {op}", value.ty()),
            StmtKind::Set(var, value) => write!(f, "set {var}, {value}"),
            StmtKind::Store(at, value) => write!(f, "store{at}, {value}"),
            StmtKind::StoreMatrix(access, value) => write!(f, "store_matrix{access}, {value}"),
            StmtKind::Call(function) => write!(f, "call f{function}"),
            StmtKind::SubgroupBarrier => f.write_str("barrier subgroup"),
            StmtKind::If(condition, ..) => write!(f, "if {condition}"),
            StmtKind::Block(label, _) => write!(f, "block L{label}"),
            StmtKind::Loop(label, _) => write!(f, "loop L{label}"),
            StmtKind::Break(label) => write!(f, "break L{label}"),
            StmtKind::Barrier { storage: false } => f.write_str("barrier workgroup"),
            StmtKind::Barrier { storage: true } => f.write_str("barrier workgroup, storage"),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unary(op, operand) => write!(f, "{} {operand}", snake_case(op)),
            Self::Binary(op, left, right) => write!(f, "{} {left}, {right}", snake_case(op)),
            Self::Select(condition, then, otherwise) => {
                write!(f, "select {condition}, {then}, {otherwise}")
            }
            Self::Input(input) => write!(f, "input {input}"),
            Self::Get(var) => write!(f, "get {var}"),
            Self::Load(at) => write!(f, "load{at}"),
            Self::Atomic(Atomic::Compare(expected), at, value) => {
                write!(f, "atomic_compare{at}, {expected}, {value}")
            }
            Self::Atomic(op, at, value) => write!(f, "atomic_{}{at}, {value}", snake_case(op)),
            Self::Fma(a, b, c) => write!(f, "fma {a}, {b}, {c}"),
            Self::Dot4(a, b, c) => write!(f, "dot4 {a}, {b}, {c}"),
            Self::Construct(components) => {
                let components: Vec<_> = components.iter().map(Value::to_string).collect();
                write!(f, "construct {}", components.join(", "))
            }
            Self::Extract(vector, index) => write!(f, "extract {vector}, {index}"),
            Self::Shuffle(value, lane) => write!(f, "shuffle {value}, {lane}"),
            Self::Ballot(condition, word) => write!(f, "ballot {condition}, {word}"),
            Self::Collective(op, extent, value) => {
                write!(f, "{}_{} {value}", snake_case(extent), snake_case(op))
            }
            Self::Matrix(op) => op.fmt(f),
        }
    }
}

impl Display for MatrixOp {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Splat(value) => write!(f, "splat {value}"),
            Self::Load(access) => write!(f, "load_matrix{access}"),
            Self::MultiplyAdd(a, b, c) => write!(f, "multiply_add {a}, {b}, {c}"),
            Self::Length(matrix) => write!(f, "length {}", Ty::Matrix(*matrix)),
            Self::Element(matrix, index) => write!(f, "element {matrix}, {index}"),
            Self::Replace(matrix, index, value) => write!(f, "replace {matrix}, {index}, {value}"),
            Self::Mma(a, b, c) => write!(f, "mma {a}, {b}, {c}"),
            Self::LoadTiles(at, false) => write!(f, "load_tiles{at}"),
            Self::LoadTiles(at, true) => write!(f, "load_tiles_transposed{at}"),
        }
    }
}

impl Display for MatrixAccess {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { array, first, stride, length, is_row_major } = self;
        let lines = if *is_row_major { "rows" } else { "columns" };
        write!(f, "{array} from {first}, {lines} {stride} apart")?;
        length.map_or(Ok(()), |length| write!(f, ", below {length}"))
    }
}

/// What follows the name of an access: its width in bits, its flags, its place and its guard, such
/// as `.b32 volatile m0[16 + %1 * 4] if %2`.
impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ordering = match self.ordering {
            Ordering::Plain => "",
            Ordering::Volatile => " volatile",
            Ordering::Atomic => " atomic",
        };
        let uniform = if self.is_uniform { " uniform" } else { "" };
        let offset = (self.offset > 0 || self.indices.is_empty()).then(|| self.offset.to_string());
        let indices = self.indices.iter().map(|(index, stride)| format!("{index} * {stride}"));
        let place = offset.into_iter().chain(indices).collect::<Vec<_>>().join(" + ");
        write!(f, ".b{}{ordering}{uniform} m{}[{place}]", 8 * self.bytes, self.memory)?;
        self.guard.map_or(Ok(()), |guard| write!(f, " if {guard}"))
    }
}

impl Display for Input {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Item(axis) => write!(f, "item[{axis}]"),
            Self::Group(axis) => write!(f, "group[{axis}]"),
            Self::Word(index) => write!(f, "word[{index}]"),
            _ => f.write_str(&snake_case(self)),
        }
    }
}

/// A constant has the suffix that its type has in WGSL.
impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Computed(_, id) => write!(f, "%{id}"),
            Self::Constant(Ty::Bool, bits) => write!(f, "{}", bits != 0),
            Self::Constant(Ty::U32, bits) => write!(f, "{bits}u"),
            Self::Constant(Ty::I32, bits) => write!(f, "{}i", bits as i32),
            Self::Constant(Ty::U64, bits) => write!(f, "{bits}lu"),
            Self::Constant(Ty::I64, bits) => write!(f, "{}li", bits as i64),
            Self::Constant(Ty::F32, bits) => write!(f, "{:?}f", f32::from_bits(bits as u32)),
            Self::Constant(Ty::F64, bits) => write!(f, "{:?}lf", f64::from_bits(bits)),
            Self::Constant(Ty::F16, bits) => write!(f, "{:?}h", f16::from_bits(bits as u16)),
            Self::Constant(Ty::F16x2, bits) => {
                let [low, high] =
                    [bits & 0xffff, bits >> 16].map(|half| Self::Constant(Ty::F16, half));
                write!(f, "({low}, {high})")
            }
            Self::Constant(..) => f.write_str("zeros"),
        }
    }
}

impl Display for Var {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.id)
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Matrix(matrix) => {
                write!(f, "matrix{}<{}, {:?}>", matrix.size, matrix.element(), matrix.role)
            }
            _ => f.write_str(&snake_case(self)),
        }
    }
}
