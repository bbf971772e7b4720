//! The interpreter's state. Each piece of a random program is made both as WGSL and as a closure over an `Item`,
//! and the closures share no code with the compiler.

use std::ops::Range;
use std::rc::Rc;

use super::types::Value;

/// All that one item can see. WGSL has no recursion, so each variable has one fixed address.
#[derive(Clone)]
pub(super) struct Item {
    pub(super) memory: Value,
    /// The item's share of the arrays that are too short to give every item one.
    pub(super) missing: Vec<Range<usize>>,
    /// Its subgroup and its lane, as the device reported them.
    pub(super) lane: [u32; 2],
}

/// The address of a reference, or `None` if one of its indices is out of bounds.
pub(super) type Address = Option<usize>;

impl Item {
    pub(super) fn load(&self, address: Address, count: usize) -> Value {
        address.map_or_else(|| vec![0; count], |start| self.memory[start..][..count].to_vec())
    }

    pub(super) fn store(&mut self, address: Address, value: &[i128]) {
        for (at, &number) in address.into_iter().flat_map(|start| start..).zip(value) {
            if !self.missing.iter().any(|range| range.contains(&at)) {
                self.memory[at] = number;
            }
        }
    }
}

/// How a statement ends.
#[derive(PartialEq)]
pub(super) enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
}

pub(super) type Run<T> = Rc<dyn Fn(&mut Item) -> T>;

/// A piece of WGSL, and the closure that models it.
#[derive(Clone)]
pub(super) struct Code<T>(pub(super) String, pub(super) Run<T>);

pub(super) fn code<T>(text: String, run: impl Fn(&mut Item) -> T + 'static) -> Code<T> {
    Code(text, Rc::new(run))
}

/// A statement that does not change the flow of control.
pub(super) fn effect(text: String, run: impl Fn(&mut Item) + 'static) -> Code<Flow> {
    code(text, move |item| {
        run(item);
        Flow::Next
    })
}

/// Statements in turn, until one changes the flow of control.
pub(super) fn sequence(statements: Vec<Code<Flow>>) -> Code<Flow> {
    code(statements.iter().map(|statement| &*statement.0).collect(), move |item| {
        let mut flows = statements.iter().map(|Code(_, run)| run(item));
        flows.find(|flow| *flow != Flow::Next).unwrap_or(Flow::Next)
    })
}

impl<T: 'static> Code<T> {
    /// Puts the text into `form` in place of each `$`, and applies `apply` to the result.
    pub(super) fn map<U>(self, form: &str, apply: impl Fn(T) -> U + 'static) -> Code<U> {
        code(form.replace('$', &self.0), move |item| apply(self.1(item)))
    }

    /// Changes the text alone.
    pub(super) fn within(self, form: &str) -> Self {
        Self(form.replace('$', &self.0), self.1)
    }
}

/// Puts the operands into `form` in place of `$0`, `$1` and so on, and applies `apply` to their values.
pub(super) fn combine(
    form: &str,
    operands: Vec<Code<Value>>,
    apply: impl Fn(Vec<Value>) -> Value + 'static,
) -> Code<Value> {
    let numbered = operands.iter().enumerate().rev();
    let text = numbered
        .fold(form.to_owned(), |text, (at, operand)| text.replace(&format!("${at}"), &operand.0));
    code(text, move |item| apply(operands.iter().map(|operand| operand.1(item)).collect()))
}
