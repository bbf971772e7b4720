//! Checks a function's declaration, and holds what is known about its body while `statement` and
//! `expression` go through it.

use std::ops::Range;

use super::{Checker, Entity, attribute, entry_point};
use crate::front::syntax::{self, Attribute, Name};
use crate::front::tree::{
    Accesses, Behaviour, Expr, ExprKind, Function, Local, LocalId, Phase, Place, Root, ShaderStage,
};
use crate::front::types::Type;
use crate::front::{CompileResult, Span, fail};

/// What a call needs to know of a function, beyond what the typed tree keeps.
pub(super) struct Callee {
    pub(super) must_use: bool,
    pub(super) stages: StageUses,
}

/// For each shader stage, a use of something that only this stage has.
#[derive(Clone, Default)]
pub(super) struct StageUses(pub(super) Vec<(ShaderStage, &'static str, Span)>);

impl StageUses {
    pub(super) fn add(&mut self, stage: ShaderStage, what: &'static str, span: Span) {
        if self.0.iter().all(|(known, ..)| *known != stage) {
            self.0.push((stage, what, span));
        }
    }
}

/// A statement that `break` or `continue` has to do with.
pub(super) enum Enclosing {
    Switch,
    /// A loop's body, with the first local that is declared after a `continue`, once there is one.
    Loop(Option<LocalId>),
    /// A `continuing` block, with the locals whose declarations a `continue` may skip.
    Continuing(Range<LocalId>),
}

#[derive(Default)]
pub(super) struct Body {
    /// The source's locals, followed by those that the checker adds.
    pub(super) locals: Vec<Local>,
    /// What the name of each of the source's locals stands for, as far as they are declared.
    pub(super) declared: Vec<Expr>,
    pub(super) result: Option<Type>,
    pub(super) accesses: Accesses,
    /// The locals that have been written so far, for the loops around the writes.
    pub(super) assigned: Vec<LocalId>,
    pub(super) enclosing: Vec<Enclosing>,
    pub(super) stages: StageUses,
}

impl Body {
    /// Declares a local, and returns the expression that stands for it.
    pub(super) fn define(&mut self, id: LocalId, local: Local, span: Span) -> Expr {
        let ty = local.ty.clone();
        if id == self.locals.len() {
            self.locals.push(local);
        } else {
            self.locals[id] = local;
        }
        Expr { kind: ExprKind::Local(id), ty, phase: Phase::Runtime, span }
    }

    pub(super) fn named(&self, local: LocalId, name: Name<'_>) -> CompileResult<Expr> {
        let skips = |around: &Enclosing| matches!(around, Enclosing::Continuing(skipped) if skipped.contains(&local));
        if self.enclosing.iter().any(skips) {
            fail!(
                name.span,
                "a `continue` skips `{}`, but the `continuing` block uses it",
                name.text
            );
        }
        Ok(self.declared[local].clone())
    }
}

impl Local {
    /// A local that is the root of what it refers to.
    pub(super) fn root(id: LocalId, ty: Type) -> Self {
        Self { ty, place: Some(Place { root: Root::Local(id), is_whole: true }) }
    }
}

impl Checker<'_> {
    pub(super) fn function(
        &mut self,
        function: &syntax::Function<'_>,
        attributes: &[Attribute<'_>],
    ) -> CompileResult<Entity> {
        let Name { text: name, span } = function.name;
        let allowed = ["compute", "vertex", "fragment", "workgroup_size", "must_use", "diagnostic"];
        attribute::allow(attributes, &allowed, "a function")?;
        self.body.locals = vec![Local { ty: Type::Nothing, place: None }; function.locals];
        self.signature(function)?;
        let result = self.body.result.clone().unwrap_or(Type::Nothing);
        let must_use = attribute::find(attributes, "must_use").is_some();
        if must_use && result == Type::Nothing {
            fail!(span, "`@must_use` is for a function that returns a value");
        }

        let outer = self.may_diverge;
        self.may_diverge = attribute::may_diverge(attributes)?.unwrap_or(outer);
        let block = self.block(&function.body)?;
        self.may_diverge = outer;
        if result != Type::Nothing && block.behaviour.contains(Behaviour::NEXT) {
            fail!(function.body.end, "`{name}` can reach its end without returning a `{result}`");
        }

        let entry_point = self.entry_point(function, attributes)?;
        let Body { locals, accesses, stages, .. } = std::mem::take(&mut self.body);
        self.callees.push(Callee { must_use, stages });
        self.program.functions.push(Function {
            name: name.to_owned(),
            span,
            parameters: function.parameters.len(),
            locals,
            result,
            body: block,
            accesses,
            entry_point,
        });
        Ok(Entity::Function(self.callees.len() - 1))
    }

    fn signature(&mut self, function: &syntax::Function<'_>) -> CompileResult {
        for (id, field) in function.parameters.iter().enumerate() {
            attribute::allow(&field.attributes, &entry_point::IO_ATTRIBUTES, "a parameter")?;
            let local = match self.ty(&field.ty)? {
                ty @ (Type::Pointer(_) | Type::Texture(_) | Type::Sampler { .. }) => {
                    Local::root(id, ty)
                }
                ty if ty.is_constructible() => Local { ty, place: None },
                ty => {
                    fail!(field.ty.span, "a parameter cannot be a `{ty}`, but it can point to one")
                }
            };
            let parameter = self.body.define(id, local, field.name.span);
            self.body.declared.push(parameter);
        }
        if let Some(field) = &function.result {
            attribute::allow(&field.attributes, &entry_point::IO_ATTRIBUTES, "a result")?;
            let ty = self.ty(&field.ty)?;
            if !ty.is_constructible() {
                fail!(field.ty.span, "a function cannot return a `{ty}`");
            }
            self.body.result = Some(ty);
        }
        Ok(())
    }
}
