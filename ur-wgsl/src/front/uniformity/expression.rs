//! The uniformity of values, and what calls require. The node of a reference or a pointer is that of
//! its address.

use ur_core::Access;

use super::graph::{Dependencies, Node, Scope};
use super::{Analysis, Requirement, Summary};
use crate::front::Span;
use crate::front::builtin::{Builtin, Kind};
use crate::front::texture::{Texels, Texture};
use crate::front::tree::{Expr, ExprKind, LocalId, Place, Root};
use crate::front::types::{Space, Type};

impl Analysis<'_> {
    /// The function variable that a reference or a pointer leads to, and whether to all of it.
    fn variable(&self, target: &Expr) -> Option<(LocalId, bool)> {
        target.ty.view().filter(|view| view.space == Space::Function)?;
        let Place { root: Root::Local(id), is_whole } = target.place(&self.function.locals)? else {
            return None;
        };
        Some((id, is_whole))
    }

    /// The node of what a reference or a pointer leads to. Only function variables are tracked:
    /// any other memory that can be written may hold anything.
    fn contents(&mut self, target: &Expr) -> Node {
        match (self.variable(target), target.ty.view()) {
            (Some((id, _)), _) => self.variables.get(id),
            (None, Some(view)) if view.is_writable => self.graph.cause(Scope::Item, target.span),
            _ => Node::UNIFORM,
        }
    }

    pub(super) fn store(&mut self, target: &Expr, address: Node, value: Node) {
        if let Some((id, is_whole)) = self.variable(target) {
            let kept = (!is_whole).then(|| self.variables.get(id));
            let node = self.graph.node([self.control, address, value].into_iter().chain(kept));
            self.variables.set(id, node);
        }
    }

    pub(super) fn expression(&mut self, expression: &Expr) -> Node {
        use Builtin::{LogicalAnd, LogicalOr};
        if let ExprKind::Builtin { function: LogicalAnd | LogicalOr, arguments, .. } =
            &expression.kind
        {
            return self.short_circuit(&arguments[0], &arguments[1]);
        }
        let operands: Vec<_> =
            expression.kind.operands().iter().map(|operand| self.expression(operand)).collect();
        let own = match &expression.kind {
            ExprKind::Local(id) => self.values[*id],
            ExprKind::Load(reference) => self.contents(reference),
            ExprKind::Call(callee, arguments) => {
                return self.call(&self.summaries[*callee], arguments, &operands, expression.span);
            }
            &ExprKind::Builtin { function, ref arguments, may_diverge } => {
                self.require(function, &operands, may_diverge && !self.is_strict, expression.span);
                match result_scope(function, arguments) {
                    Some(scope) => return self.graph.cause(scope, expression.span),
                    None => Node::UNIFORM,
                }
            }
            _ => Node::UNIFORM,
        };
        operands.into_iter().fold(own, |all, operand| self.graph.join(all, operand))
    }

    /// The right operand is evaluated in control flow that depends on the left.
    fn short_circuit(&mut self, left: &Expr, right: &Expr) -> Node {
        let (before, left) = (self.control, self.value_here(left));
        let end = self.variables.open();
        self.jump(Some(end));
        self.control = left;
        let both = self.value_here(right);
        self.jump(Some(end));
        self.variables.close();
        self.control = before;
        both
    }

    fn require(&mut self, function: Builtin, arguments: &[Node], may_diverge: bool, span: Span) {
        use Builtin::{
            SubgroupShuffleDown, SubgroupShuffleUp, SubgroupShuffleXor, WorkgroupUniformLoad,
        };
        let scope = match function.kind() {
            Kind::Barrier => Scope::Workgroup,
            Kind::Subgroup | Kind::SubgroupUniform | Kind::Cooperative if !may_diverge => {
                Scope::Subgroup
            }
            _ => return,
        };
        let control = Requirement {
            node: self.control,
            scope,
            function,
            span,
            is_argument: false,
            through: None,
        };
        self.requirements.push(control);
        if let WorkgroupUniformLoad | SubgroupShuffleDown | SubgroupShuffleUp | SubgroupShuffleXor =
            function
        {
            let last =
                arguments.last().map(|&node| Requirement { node, is_argument: true, ..control });
            self.requirements.extend(last);
        }
    }

    fn call(&mut self, callee: &Summary, arguments: &[Expr], values: &[Node], span: Span) -> Node {
        // The caller's node for each of the callee's inputs, in their order.
        let mut inputs = vec![Node::UNIFORM, self.control];
        for (argument, &value) in arguments.iter().zip(values) {
            let contents = self.contents(argument);
            inputs.extend([value, self.graph.join(value, contents)]);
        }
        let here = |input: Node| inputs[input.0 as usize];
        let moved =
            |own: &Requirement| Requirement { node: here(own.node), through: Some(span), ..*own };
        self.requirements.extend(callee.requirements.iter().map(moved));
        let node_of = |analysis: &mut Self, Dependencies { cause, inputs }: &Dependencies| {
            let cause = cause.map(|cause| analysis.graph.cause(cause.scope, cause.span));
            analysis.graph.node(inputs.iter().copied().map(here).chain(cause))
        };
        for (index, dependencies) in &callee.written {
            let contents = node_of(self, dependencies);
            self.store(&arguments[*index], values[*index], contents);
        }
        node_of(self, &callee.result)
    }
}

/// The items that agree on a built-in's result, if that does not follow from its arguments.
fn result_scope(function: Builtin, arguments: &[Expr]) -> Option<Scope> {
    match (function.kind(), arguments.first().map(|first| &first.ty)) {
        (Kind::Barrier, _) => Some(Scope::Workgroup),
        (Kind::SubgroupUniform | Kind::Cooperative, _) => Some(Scope::Subgroup),
        (Kind::Subgroup | Kind::Atomic | Kind::Derivative, _) => Some(Scope::Item),
        (
            Kind::Texture,
            Some(Type::Texture(Texture { texels: Texels::Storage(_, Access::ReadWrite), .. })),
        ) => Some(Scope::Item),
        _ => None,
    }
}
