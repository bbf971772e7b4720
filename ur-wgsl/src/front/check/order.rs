//! Orders a module's declarations so that each follows those that it mentions. WGSL allows any
//! order in the source, and no cycles. The search keeps its own stack, as a chain may be long.

use std::collections::HashMap;

use crate::front::syntax::{Declaration, Module};
use crate::front::{CompileResult, Diagnostic};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    /// On the search's stack.
    Open,
    Sorted,
}

/// All declarations, or only `root` and those that it needs.
pub(super) fn sort<'a, 's>(
    module: &'a Module<'s>,
    root: Option<&str>,
) -> CompileResult<Vec<&'a Declaration<'s>>> {
    let (all, mut indices) = (&module.declarations, HashMap::new());
    for (index, declaration) in all.iter().enumerate() {
        if let Some(name) = declaration.name()
            && let Some((_, first)) = indices.insert(name.text, (index, name.span))
        {
            return Err(name.declared_twice(first));
        }
    }
    let roots = match root.and_then(|root| indices.get(root)) {
        Some(&(index, _)) => index..index + 1,
        None => 0..all.len(),
    };
    let (mut states, mut sorted) = (vec![State::Unseen; all.len()], Vec::new());
    for root in roots {
        if states[root] == State::Sorted {
            continue;
        }
        states[root] = State::Open;
        let mut stack = vec![(root, all[root].mentions.iter())];
        while let Some((index, mentions)) = stack.last_mut() {
            let Some(mention) = mentions.next() else {
                states[*index] = State::Sorted;
                sorted.push(&all[*index]);
                stack.pop();
                continue;
            };
            let Some(&(next, declared)) = indices.get(mention.text) else { continue };
            match states[next] {
                State::Unseen => {
                    states[next] = State::Open;
                    stack.push((next, all[next].mentions.iter()));
                }
                State::Open => {
                    let message =
                        format!("`{}` depends on itself, and WGSL has no recursion", mention.text);
                    return Err(Diagnostic::new(mention.span, message)
                        .with_label(declared, "its declaration"));
                }
                State::Sorted => {}
            }
        }
    }
    Ok(sorted)
}
