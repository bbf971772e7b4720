//! The graph of one function's uniformity analysis. A node is a value or a point in the control
//! flow, and its edges lead to what it depends on.

use smallvec::SmallVec;

use crate::front::Span;

/// A set of items that must run together, or that agree on a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Item,
    Subgroup,
    Workgroup,
}

/// A cause of non-uniformity: a value that only the items of this scope agree on.
#[derive(Clone, Copy)]
pub(super) struct Cause {
    pub(super) scope: Scope,
    pub(super) span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Node(pub(super) u32);

impl Node {
    /// Depends on nothing.
    pub(super) const UNIFORM: Self = Self(0);
    /// The control flow in which the function is called.
    pub(super) const START: Self = Self(1);

    /// A parameter's value, which for a pointer is the address.
    pub(super) fn parameter(index: usize) -> Self {
        Self(2 + 2 * index as u32)
    }

    /// What a pointer parameter points to when the function is called.
    pub(super) fn pointee(index: usize) -> Self {
        Self(3 + 2 * index as u32)
    }
}

/// What a node depends on, as far as a caller needs to know.
#[derive(Default)]
pub(super) struct Dependencies {
    /// The cause with the narrowest scope.
    pub(super) cause: Option<Cause>,
    /// The nodes of the function's start and of its parameters.
    pub(super) inputs: Vec<Node>,
}

pub(super) struct Graph {
    nodes: Vec<(SmallVec<[Node; 4]>, Option<Cause>)>,
    /// The first node that is not an input.
    first_own: Node,
}

impl Graph {
    pub(super) fn new(parameters: usize) -> Self {
        let first_own = Node::parameter(parameters);
        Self { nodes: vec![Default::default(); first_own.0 as usize], first_own }
    }

    /// A new node, which may get more edges later.
    pub(super) fn node(&mut self, edges: impl IntoIterator<Item = Node>) -> Node {
        self.nodes.push((edges.into_iter().collect(), None));
        Node(self.nodes.len() as u32 - 1)
    }

    pub(super) fn edge(&mut self, from: Node, to: Node) {
        self.nodes[from.0 as usize].0.push(to);
    }

    pub(super) fn cause(&mut self, scope: Scope, span: Span) -> Node {
        let node = self.node([]);
        self.nodes[node.0 as usize].1 = Some(Cause { scope, span });
        node
    }

    /// A node that depends on both.
    pub(super) fn join(&mut self, a: Node, b: Node) -> Node {
        if a == b || a.min(b) == Node::UNIFORM { a.max(b) } else { self.node([a, b]) }
    }

    /// A mark for each node, for `search`.
    pub(super) fn unvisited(&self) -> Vec<bool> {
        vec![false; self.nodes.len()]
    }

    /// What `start` depends on, through the nodes that are not yet marked as visited.
    pub(super) fn search(&self, start: Node, visited: &mut [bool]) -> Dependencies {
        let (mut found, mut stack) = (Dependencies::default(), vec![start]);
        while let Some(node) = stack.pop() {
            if node == Node::UNIFORM || std::mem::replace(&mut visited[node.0 as usize], true) {
                continue;
            }
            let (edges, cause) = &self.nodes[node.0 as usize];
            found.cause = found.cause.into_iter().chain(*cause).min_by_key(|cause| cause.scope);
            found.inputs.extend((node < self.first_own).then_some(node));
            stack.extend(edges);
        }
        found
    }
}
