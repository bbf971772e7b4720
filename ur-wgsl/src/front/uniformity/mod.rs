//! The specification's uniformity analysis, which `front::validate` runs on a checked module. It
//! refuses a barrier that only some items of a workgroup may reach, and the like for subgroups. Each
//! function is analysed once, and its callers use a summary of it.

mod expression;
mod graph;
mod statement;
mod variables;

use self::graph::{Dependencies, Graph, Node, Scope};
use self::variables::{Target, Variables};
use super::builtin::Builtin;
use super::tree::{Function, Input, Program, Root};
use super::types::Space;
use super::{CompileResult, Diagnostic, Span};

/// A node that must be uniform, for the sake of a call of a built-in.
#[derive(Clone, Copy)]
struct Requirement {
    node: Node,
    scope: Scope,
    function: Builtin,
    /// The call of the built-in.
    span: Span,
    /// Whether it is the last argument that must be uniform, and not the control flow.
    is_argument: bool,
    /// The call in this function that leads to the built-in, if it is in another.
    through: Option<Span>,
}

/// What a caller needs to know of a function.
struct Summary {
    /// The inputs that must be uniform.
    requirements: Vec<Requirement>,
    result: Dependencies,
    /// Each parameter that points to a function variable and writes it, with what it leaves there.
    written: Vec<(usize, Dependencies)>,
}

struct Analysis<'a> {
    function: &'a Function,
    summaries: &'a [Summary],
    is_strict: bool,
    graph: Graph,
    variables: Variables,
    /// The node of each parameter and `let`.
    values: Vec<Node>,
    /// The control flow at the current statement.
    control: Node,
    result: Node,
    requirements: Vec<Requirement>,
    exit: Target,
    breaks: Vec<Target>,
    continues: Vec<Target>,
}

/// Fails at the first requirement that is not met. Unless `is_strict`, there is none where a
/// `diagnostic` has turned it off.
pub(super) fn analyse(program: &Program, is_strict: bool) -> CompileResult {
    let mut summaries = Vec::new();
    for function in &program.functions {
        let summary = Analysis::new(function, &summaries, is_strict).run()?;
        summaries.push(summary);
    }
    Ok(())
}

/// The items that agree on a built-in input.
fn scope_of(input: Input) -> Scope {
    match input {
        Input::WorkgroupId
        | Input::WorkgroupIndex
        | Input::NumWorkgroups
        | Input::NumSubgroups
        | Input::SubgroupSize => Scope::Workgroup,
        Input::SubgroupId => Scope::Subgroup,
        _ => Scope::Item,
    }
}

impl<'a> Analysis<'a> {
    fn new(function: &'a Function, summaries: &'a [Summary], is_strict: bool) -> Self {
        let mut graph = Graph::new(function.parameters);
        let locals = |input: fn(usize) -> Node| -> Vec<_> {
            let ids = 0..function.locals.len();
            ids.map(|id| if id < function.parameters { input(id) } else { Node::UNIFORM }).collect()
        };
        let (mut values, mut variables) =
            (locals(Node::parameter), Variables::new(locals(Node::pointee)));
        let inputs = function.entry_point.iter().flat_map(|entry_point| &entry_point.inputs);
        for ((members, span), value) in inputs.zip(&mut values) {
            // A struct is as uniform as its least uniform member.
            let scope = members.iter().copied().map(scope_of).min().unwrap_or(Scope::Item);
            *value = graph.cause(scope, *span);
        }
        let (result, exit) = (graph.node([]), variables.open());
        let (requirements, breaks, continues) = Default::default();
        let control = Node::START;
        Self {
            function,
            summaries,
            is_strict,
            graph,
            variables,
            values,
            control,
            result,
            requirements,
            exit,
            breaks,
            continues,
        }
    }

    fn run(mut self) -> CompileResult<Summary> {
        let function = self.function;
        self.arm(&function.body, self.exit);
        self.variables.close();

        let mut requirements = Vec::new();
        for scope in [Scope::Workgroup, Scope::Subgroup] {
            // A node that one requirement has found to be uniform need not be visited for the next.
            let mut visited = self.graph.unvisited();
            for requirement in self.requirements.iter().filter(|own| own.scope == scope) {
                let Dependencies { cause, inputs } =
                    self.graph.search(requirement.node, &mut visited);
                if let Some(cause) = cause.filter(|cause| cause.scope < scope) {
                    return Err(requirement.error(cause.span));
                }
                requirements
                    .extend(inputs.into_iter().map(|node| Requirement { node, ..*requirement }));
            }
        }
        let search = |node| self.graph.search(node, &mut self.graph.unvisited());
        let is_written = |&id: &usize| {
            function.accesses.writes.contains(Root::Local(id))
                && function.locals[id].ty.view().is_some_and(|view| view.space == Space::Function)
        };
        let written = (0..function.parameters).filter(is_written);
        let written = written.map(|id| (id, search(self.variables.get(id)))).collect();
        Ok(Summary { requirements, result: search(self.result), written })
    }
}

impl Requirement {
    fn error(&self, cause: Span) -> Diagnostic {
        let name = self.function.name();
        let who = if self.scope == Scope::Workgroup { "workgroup" } else { "subgroup" };
        let message = if self.is_argument {
            format!(
                "the last argument of `{name}` must be uniform, but it may differ between the items of a {who}"
            )
        } else {
            format!(
                "`{name}` must be in uniform control flow, but some items of a {who} may not get here"
            )
        };
        let mut diagnostic = Diagnostic::new(self.span, message);
        if let Some(call) = self.through {
            diagnostic = diagnostic.with_label(call, "it is reached through this call");
        }
        diagnostic
            .with_label(cause, "that depends on this, which may differ between items")
            .with_note(match self.scope {
                Scope::Workgroup => "`workgroupUniformLoad` reads a value that all items agree on",
                _ => {
                    "if they do agree, `diagnostic(off, subgroup_uniformity);` turns this check off"
                }
            })
    }
}
