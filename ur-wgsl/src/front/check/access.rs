//! Notes which memory a function reads and writes. Reflection takes each binding's access from
//! that, and each call is checked for pointers that alias, as the specification demands.

use std::collections::HashMap;

use super::Checker;
use crate::front::tree::{Expr, FunctionId, Root};
use crate::front::{CompileResult, Diagnostic, Span};

/// What is done to the memory behind a reference, a pointer or a texture. With neither a read nor a
/// write, only its size is asked for.
#[derive(Clone, Copy, Default)]
pub(super) struct Use {
    pub(super) reads: bool,
    pub(super) writes: bool,
}

impl Use {
    pub(super) const READ: Self = Self { reads: true, writes: false };
    pub(super) const WRITE: Self = Self { reads: false, writes: true };

    fn conflicts_with(self, other: Self) -> bool {
        self.writes && (other.reads || other.writes) || self.reads && other.writes
    }
}

impl Checker<'_> {
    pub(super) fn note(&mut self, target: &Expr, Use { reads, writes }: Use) {
        let Some(place) = target.place(&self.body.locals) else { return };
        let accesses = &mut self.body.accesses;
        accesses.uses.insert(place.root);
        if reads {
            accesses.reads.insert(place.root);
        }
        if writes {
            accesses.writes.insert(place.root);
            if let Root::Local(id) = place.root {
                self.body.assigned.push(id);
            }
        }
    }

    /// Notes what a call accesses, and refuses it if the callee could write memory by one name and
    /// access it by another.
    pub(super) fn note_call(&mut self, callee: FunctionId, arguments: &[Expr]) -> CompileResult {
        let mut earlier = HashMap::<Root, (Use, Span)>::new();
        for (index, argument) in arguments.iter().enumerate() {
            let function = &self.program.functions[callee];
            let (accesses, parameter) = (&function.accesses, Root::Local(index));
            let Some(place) = argument.place(&self.body.locals) else { continue };
            if !accesses.uses.contains(parameter) {
                continue;
            }
            let use_of = |root| Use {
                reads: accesses.reads.contains(root),
                writes: accesses.writes.contains(root),
            };
            let own = use_of(parameter);
            let (others, at) = earlier.entry(place.root).or_insert_with(|| match place.root {
                Root::Global(id) => (use_of(place.root), self.program.globals[id].span),
                Root::Local(_) => (Use::default(), argument.span),
            });
            if argument.ty.view().is_some() && own.conflicts_with(*others) {
                let message = format!(
                    "this pointer is an alias: `{}` reaches the same variable in another way, and writes it",
                    function.name
                );
                return Err(
                    Diagnostic::new(argument.span, message).with_label(*at, "the other way")
                );
            }
            if !others.reads && !others.writes {
                (*others, *at) = (own, argument.span);
            }
            self.note(argument, own);
        }
        let (own, theirs) = (&mut self.body.accesses, &self.program.functions[callee].accesses);
        own.uses.add_globals_of(&theirs.uses);
        own.reads.add_globals_of(&theirs.reads);
        own.writes.add_globals_of(&theirs.writes);
        Ok(())
    }
}
