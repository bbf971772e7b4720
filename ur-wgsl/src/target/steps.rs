//! A kernel as one row of steps with jumps, for the targets that have no need of structure.

use crate::ir::{Address, Kernel, Label, Op, Space, Stmt, Value, Var};

pub(super) enum Step<'a> {
    /// Anything but a load.
    Let(Value, &'a Op),
    Set(Var, Value),
    /// Of 1, 2 or 4 cells in a row, aligned as a whole.
    Load(&'a Address, Vec<Value>),
    Store(&'a Address, Vec<Value>),
    Barrier {
        storage: bool,
    },
    Mark(Label),
    Jump(Label),
    /// Jumps if the condition has this value.
    Branch(Value, bool, Label),
}

struct Row<'a> {
    kernel: &'a Kernel,
    steps: Vec<Step<'a>>,
    labels: usize,
}

pub(super) fn steps(kernel: &Kernel) -> Vec<Step<'_>> {
    let mut row = Row { kernel, steps: Vec::new(), labels: kernel.counts.labels };
    row.list(&kernel.body);
    row.steps
}

/// The cell that a load or store touches, its value, and whether it stores.
fn access(statement: &Stmt) -> Option<(&Address, Value, bool)> {
    match statement {
        Stmt::Let(value, Op::Load(at)) => Some((at, *value, false)),
        Stmt::Store(at, value) => Some((at, *value, true)),
        _ => None,
    }
}

impl<'a> Row<'a> {
    fn label(&mut self) -> Label {
        self.labels += 1;
        self.labels - 1
    }

    /// Whether the list starts with `count` accesses that can be one.
    fn is_vector(&self, list: &[Stmt], count: u32) -> bool {
        let Some((first, value, stores)) = access(&list[0]) else { return false };
        let (memory, bytes) = (&self.kernel.memories[first.memory], 4 * count);
        let mut distances =
            first.indices.iter().map(|(_, stride)| *stride).chain([first.offset, memory.alignment]);
        let follows = |at: u32| {
            let next = Address { offset: first.offset + 4 * at, ..first.clone() };
            list.get(at as usize)
                .and_then(access)
                .is_some_and(|it| (it.0, it.1.ty(), it.2) == (&next, value.ty(), stores))
        };
        matches!(memory.space, Space::Buffer { .. } | Space::Workgroup)
            && first.bytes == 4
            && !first.volatile
            && distances.all(|it| it.is_multiple_of(bytes))
            && (1..count).all(follows)
    }

    fn list(&mut self, mut list: &'a [Stmt]) {
        while let Some(statement) = list.first() {
            let count =
                [4, 2].into_iter().find(|&count| self.is_vector(list, count)).unwrap_or(1) as usize;
            let values = || list[..count].iter().filter_map(access).map(|it| it.1).collect();
            match statement {
                Stmt::Let(_, Op::Load(at)) => self.steps.push(Step::Load(at, values())),
                Stmt::Store(at, _) => self.steps.push(Step::Store(at, values())),
                Stmt::Let(value, op) => self.steps.push(Step::Let(*value, op)),
                Stmt::Set(var, value) => self.steps.push(Step::Set(*var, *value)),
                Stmt::Barrier { storage, .. } => {
                    self.steps.push(Step::Barrier { storage: *storage })
                }
                Stmt::Break(label) => self.steps.push(Step::Jump(*label)),
                Stmt::If(condition, then, otherwise) => self.branch(*condition, then, otherwise),
                Stmt::Block(label, body) => {
                    self.list(body);
                    self.steps.push(Step::Mark(*label));
                }
                Stmt::Loop(label, body) => {
                    let top = self.label();
                    self.steps.push(Step::Mark(top));
                    self.list(body);
                    self.steps.extend([Step::Jump(top), Step::Mark(*label)]);
                }
                Stmt::Converged(..) => {}
            }
            list = &list[count..];
        }
    }

    fn branch(&mut self, condition: Value, then: &'a [Stmt], otherwise: &'a [Stmt]) {
        let (holds, first, second) =
            if then.is_empty() { (false, otherwise, then) } else { (true, then, otherwise) };
        if let [Stmt::Break(label)] = first {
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
            self.steps.extend([Step::Jump(end), Step::Mark(middle)]);
            self.list(second);
        }
        self.steps.push(Step::Mark(end));
    }
}

/// A constant memory's bytes, as words.
pub(super) fn words(data: &[u8]) -> impl Iterator<Item = u32> {
    data.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
}

/// Each variable that the steps use, once.
pub(super) fn vars(steps: &[Step<'_>]) -> Vec<Var> {
    let used = steps.iter().filter_map(|step| match *step {
        Step::Set(var, _) | Step::Let(_, &Op::Get(var)) => Some(var),
        _ => None,
    });
    let mut vars = Vec::from_iter(used);
    vars.sort_unstable_by_key(|var| var.id);
    vars.dedup();
    vars
}
