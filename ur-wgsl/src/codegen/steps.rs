//! Flattens a kernel into a list of steps with labels and jumps. The PTX, OpenCL C and kernel
//! SPIR-V generators use it, as they need no structured control flow. Adjacent loads or stores are
//! merged only where the whole vector is aligned.

use crate::ir::{Address, Kernel, Label, Op, Space, Stmt, StmtKind, Value, Var};

pub(super) enum Step<'a> {
    /// Any operation but a load.
    Let(Value, &'a Op),
    Set(Var, Value),
    /// A load of 1, 2 or 4 adjacent cells, which are aligned as a whole.
    Load(&'a Address, Vec<Value>),
    Store(&'a Address, Vec<Value>),
    Barrier {
        storage: bool,
    },
    Label(Label),
    Jump(Label),
    /// Jumps if the condition has this value.
    Branch(Value, bool, Label),
}

struct Flattener<'a> {
    kernel: &'a Kernel,
    steps: Vec<Step<'a>>,
    labels: usize,
}

pub(super) fn steps(kernel: &Kernel) -> Vec<Step<'_>> {
    let mut flattener = Flattener { kernel, steps: Vec::new(), labels: kernel.counts.labels };
    flattener.list(&kernel.body);
    flattener.steps
}

/// The address and value of a load or store, and whether it is a store.
fn access(statement: &Stmt) -> Option<(&Address, Value, bool)> {
    match &statement.kind {
        StmtKind::Let(value, Op::Load(at)) => Some((at, *value, false)),
        StmtKind::Store(at, value) => Some((at, *value, true)),
        _ => None,
    }
}

impl<'a> Flattener<'a> {
    fn label(&mut self) -> Label {
        self.labels += 1;
        self.labels - 1
    }

    /// Whether the list starts with `count` accesses that can be merged into one vector access.
    fn is_vector(&self, list: &[Stmt], count: u32) -> bool {
        let Some((first, value, stores)) = access(&list[0]) else { return false };
        let (memory, bytes) = (&self.kernel.memories[first.memory], 4 * count);
        let mut distances =
            first.indices.iter().map(|(_, stride)| *stride).chain([first.offset, memory.alignment]);
        let follows = |at: u32| {
            let next = Address { offset: first.offset + 4 * at, ..first.clone() };
            list.get(at as usize).and_then(access).is_some_and(|(address, other, is_store)| {
                (address, other.ty(), is_store) == (&next, value.ty(), stores)
            })
        };
        matches!(memory.space, Space::Buffer { .. } | Space::Workgroup)
            && first.bytes == 4
            && !first.volatile
            && distances.all(|distance| distance.is_multiple_of(bytes))
            && (1..count).all(follows)
    }

    fn list(&mut self, mut list: &'a [Stmt]) {
        while let Some(statement) = list.first() {
            let count =
                [4, 2].into_iter().find(|&count| self.is_vector(list, count)).unwrap_or(1) as usize;
            let values =
                || list[..count].iter().filter_map(access).map(|(_, value, _)| value).collect();
            match &statement.kind {
                StmtKind::Let(_, Op::Load(at)) => self.steps.push(Step::Load(at, values())),
                StmtKind::Store(at, _) => self.steps.push(Step::Store(at, values())),
                StmtKind::Let(value, op) => self.steps.push(Step::Let(*value, op)),
                StmtKind::Set(var, value) => self.steps.push(Step::Set(*var, *value)),
                StmtKind::Barrier { storage } => {
                    self.steps.push(Step::Barrier { storage: *storage })
                }
                StmtKind::Break(label) => self.steps.push(Step::Jump(*label)),
                StmtKind::If(condition, then, otherwise) => {
                    self.branch(*condition, then, otherwise)
                }
                StmtKind::Block(label, body) => {
                    self.list(body);
                    self.steps.push(Step::Label(*label));
                }
                StmtKind::Loop(label, body) => {
                    let top = self.label();
                    self.steps.push(Step::Label(top));
                    self.list(body);
                    self.steps.extend([Step::Jump(top), Step::Label(*label)]);
                }
                StmtKind::Converged(..) => {}
            }
            list = &list[count..];
        }
    }

    fn branch(&mut self, condition: Value, then: &'a [Stmt], otherwise: &'a [Stmt]) {
        let (holds, first, second) =
            if then.is_empty() { (false, otherwise, then) } else { (true, then, otherwise) };
        if let [Stmt { kind: StmtKind::Break(label), .. }] = first {
            self.steps.push(Step::Branch(condition, holds, *label));
            return self.list(second);
        }
        let (middle, end) = (self.label(), self.label());
        self.steps.push(Step::Branch(
            condition,
            !holds,
            if second.is_empty() { end } else { middle },
        ));
        self.list(first);
        if !second.is_empty() {
            self.steps.extend([Step::Jump(end), Step::Label(middle)]);
            self.list(second);
        }
        self.steps.push(Step::Label(end));
    }
}

/// The bytes of a constant memory, as 32-bit words.
pub(super) fn words(data: &[u8]) -> impl Iterator<Item = u32> {
    data.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
}

/// The variables that the steps use, each once.
pub(super) fn vars(steps: &[Step<'_>]) -> Vec<Var> {
    let used = steps.iter().filter_map(|step| match *step {
        Step::Set(var, _) | Step::Let(_, &Op::Get(var)) => Some(var),
        _ => None,
    });
    let mut vars: Vec<_> = used.collect();
    vars.sort_unstable_by_key(|var| var.id);
    vars.dedup();
    vars
}
