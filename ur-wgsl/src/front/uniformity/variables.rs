//! Tracks the node of each function variable's contents along the control flow. Changes go into a
//! log, so that a branch or a jump costs as much as has changed, however many variables there are.

use std::collections::{BTreeMap, HashSet};

use super::graph::{Graph, Node};
use crate::front::tree::LocalId;

/// A point where paths meet, such as the end of an `if` or of a loop.
struct Meeting {
    /// The length of the log when the statement began.
    start: usize,
    /// How much of the log the paths so far have brought here.
    seen: usize,
    is_reached: bool,
    /// The contents here of each variable that some path has changed.
    merged: BTreeMap<LocalId, Node>,
}

/// An open meeting point. They are closed in the reverse order of opening.
#[derive(Clone, Copy)]
pub(super) struct Target(usize);

pub(super) struct Variables {
    contents: Vec<Node>,
    /// Each change, with the variable's contents before it.
    log: Vec<(LocalId, Node)>,
    meetings: Vec<Meeting>,
}

impl Variables {
    pub(super) fn new(contents: Vec<Node>) -> Self {
        Self { contents, log: Vec::new(), meetings: Vec::new() }
    }

    pub(super) fn get(&self, variable: LocalId) -> Node {
        self.contents[variable]
    }

    pub(super) fn set(&mut self, variable: LocalId, node: Node) {
        self.log.push((variable, std::mem::replace(&mut self.contents[variable], node)));
    }

    /// A point to `undo` to.
    pub(super) fn mark(&self) -> usize {
        self.log.len()
    }

    /// Gives the variables the contents that they had at the mark.
    pub(super) fn undo(&mut self, mark: usize) {
        for at in (mark..self.log.len()).rev() {
            let (variable, old) = self.log[at];
            self.set(variable, old);
        }
    }

    pub(super) fn open(&mut self) -> Target {
        let start = self.log.len();
        self.meetings.push(Meeting {
            start,
            seen: start,
            is_reached: false,
            merged: BTreeMap::new(),
        });
        Target(self.meetings.len() - 1)
    }

    /// Notes that the current path goes to `target`.
    pub(super) fn jump(&mut self, target: Target, graph: &mut Graph) {
        let meeting = &mut self.meetings[target.0];
        for &(variable, old) in &self.log[meeting.seen..] {
            // At its first change, a variable's old contents are what the earlier paths brought.
            let earlier = meeting.is_reached.then_some(old);
            let merged = *meeting.merged.entry(variable).or_insert_with(|| graph.node(earlier));
            graph.edge(merged, self.contents[variable]);
        }
        (meeting.seen, meeting.is_reached) = (self.log.len(), true);
    }

    /// Goes on from the innermost meeting point.
    pub(super) fn close(&mut self) {
        let Some(Meeting { start, seen, merged, .. }) = self.meetings.pop() else { return };
        for (variable, node) in self.log[seen..].iter().rev().copied().chain(merged) {
            self.contents[variable] = node;
        }
        // To the statements around it, the whole statement is one change of each variable.
        let (mut changes, mut changed) = (self.log.split_off(start), HashSet::new());
        changes.retain(|&(variable, _)| changed.insert(variable));
        self.log.append(&mut changes);
        self.meetings.iter_mut().for_each(|outer| outer.seen = outer.seen.min(start));
    }
}
