//! Checks statements, and works out the ways in which control can leave each. `for`, `while`,
//! `break if` and compound assignments become the few statements that the typed tree has.

use std::collections::HashSet;

use super::Checker;
use super::access::Use;
use super::function::Enclosing;
use super::type_name::check_view;
use crate::front::builtin::Builtin;
use crate::front::constant::Number;
use crate::front::syntax::{self, Keyword, Variable};
use crate::front::tree::{
    Behaviour, Block, Clause, Expr, ExprKind, Local, LocalId, Phase, ShaderStage, Stmt, StmtKind,
};
use crate::front::types::{Scalar, Space, Type, View};
use crate::front::{CompileResult, Span, fail};

impl Stmt {
    fn new(kind: StmtKind, span: Span) -> Self {
        use Behaviour as B;
        let exits =
            |inner: B| if inner.contains(B::BREAK) { (inner - B::BREAK) | B::NEXT } else { inner };
        let behaviour = match &kind {
            StmtKind::Break => B::BREAK,
            StmtKind::Continue => B::CONTINUE,
            StmtKind::Return(_) => B::RETURN,
            StmtKind::Block(block) => block.behaviour,
            StmtKind::If(arms, otherwise) => {
                arms.iter().fold(otherwise.behaviour, |all, (_, arm)| all | arm.behaviour)
            }
            StmtKind::Switch(_, clauses) => {
                exits(clauses.iter().map(|clause| clause.body.behaviour).collect())
            }
            StmtKind::Loop { body, continuing, .. } => {
                exits((body.behaviour | continuing.behaviour) - B::NEXT - B::CONTINUE)
            }
            _ => B::NEXT,
        };
        Self { kind, behaviour, span }
    }

    /// A `break` that is taken if the condition has the value `when`.
    fn break_when(condition: Expr, when: bool) -> Self {
        let span = condition.span;
        let (leave, stay) = (Block::of([Self::new(StmtKind::Break, span)]), Block::of([]));
        let (then, otherwise) = if when { (leave, stay) } else { (stay, leave) };
        Self::new(StmtKind::If(vec![(condition, then)], otherwise), span)
    }
}

impl Block {
    /// A block of those statements that can be reached.
    fn of(statements: impl IntoIterator<Item = Stmt>) -> Self {
        let mut block = Self { statements: Vec::new(), behaviour: Behaviour::NEXT };
        for statement in statements {
            if block.behaviour.contains(Behaviour::NEXT) {
                block.behaviour = (block.behaviour - Behaviour::NEXT) | statement.behaviour;
                block.statements.push(statement);
            }
        }
        block
    }
}

impl Checker<'_> {
    pub(super) fn block(&mut self, block: &syntax::Block<'_>) -> CompileResult<Block> {
        self.with_diagnostics(&block.attributes, |checker| checker.statements(&block.statements))
    }

    fn statements<'a, 's: 'a>(
        &mut self,
        statements: impl IntoIterator<Item = &'a syntax::Stmt<'s>>,
    ) -> CompileResult<Block> {
        let mut checked = Vec::new();
        for statement in statements {
            let kind = self
                .with_diagnostics(&statement.attributes, |checker| checker.statement(statement))?;
            checked.extend(kind.map(|kind| Stmt::new(kind, statement.span)));
        }
        Ok(Block::of(checked))
    }

    /// Checks what stands inside a `switch`, a loop's body or a `continuing` block.
    fn inside<T>(
        &mut self,
        enclosing: Enclosing,
        check: impl FnOnce(&mut Self) -> CompileResult<T>,
    ) -> CompileResult<(T, Option<Enclosing>)> {
        self.body.enclosing.push(enclosing);
        Ok((check(self)?, self.body.enclosing.pop()))
    }

    /// Checks a statement. One that does nothing at run time gives `None`.
    fn statement(&mut self, statement: &syntax::Stmt<'_>) -> CompileResult<Option<StmtKind>> {
        use syntax::StmtKind as Syntax;
        let span = statement.span;
        Ok(Some(match &statement.kind {
            Syntax::Declare(id, variable) => return self.declare(*id, variable),
            Syntax::Assign(target, operator, value) => {
                self.assign(target, *operator, span, |checker, _| checker.value(value))?
            }
            Syntax::Step(target, operator) => {
                self.assign(target, Some(*operator), span, |_, ty| {
                    if !matches!(ty, Type::Scalar(scalar) if scalar.is_integer()) {
                        fail!(span, "`++` and `--` are for integers, but this is a `{ty}`");
                    }
                    Ok(Expr::number(Scalar::AbstractInt, Number::Int(1), span))
                })?
            }
            Syntax::Ignore(value) => {
                let value = self.value(value)?;
                return Ok((value.phase == Phase::Runtime).then_some(StmtKind::Evaluate(value)));
            }
            Syntax::Call(call) => {
                let call = self.expression(call)?;
                if self.must_use(&call) {
                    fail!(span, "the result of this call must be used, or be assigned to `_`");
                }
                StmtKind::Evaluate(call)
            }
            Syntax::Assert(condition) => return self.assertion(condition).map(|()| None),
            Syntax::Block(block) => StmtKind::Block(self.block(block)?),
            Syntax::If(arms, otherwise) => {
                let arms = arms.iter().map(|(condition, block)| {
                    Ok((self.value_of(condition, &Type::BOOL)?, self.block(block)?))
                });
                StmtKind::If(arms.collect::<CompileResult<_>>()?, self.block(otherwise)?)
            }
            Syntax::Switch(selector, attributes, clauses) => {
                let selector = self.value(selector)?;
                self.with_diagnostics(attributes, |checker| checker.switch(selector, clauses))?
            }
            Syntax::Loop(body, continuing) => {
                self.with_diagnostics(&body.attributes, |checker| {
                    checker.repeat(
                        span,
                        |checker| checker.statements(&body.statements),
                        |checker| checker.block(continuing),
                    )
                })?
            }
            Syntax::For(parts) => self.for_loop(parts, span)?,
            Syntax::BreakIf(condition) => {
                Stmt::break_when(self.value_of(condition, &Type::BOOL)?, true).kind
            }
            Syntax::Break => match self.body.enclosing.last() {
                Some(Enclosing::Loop(_) | Enclosing::Switch) => StmtKind::Break,
                Some(Enclosing::Continuing(_)) => {
                    fail!(span, "a `continuing` block is left only by `break if`")
                }
                None => fail!(span, "`break` is only for loops and `switch`"),
            },
            Syntax::Continue => {
                let mut around = self.body.enclosing.iter_mut();
                let Some(Enclosing::Loop(first)) =
                    around.rfind(|around| !matches!(around, Enclosing::Switch))
                else {
                    fail!(span, "`continue` is only for the body of a loop");
                };
                first.get_or_insert(self.body.declared.len());
                StmtKind::Continue
            }
            Syntax::Return(value) => self.return_statement(value.as_ref(), span)?,
            Syntax::Discard => {
                self.body.stages.add(ShaderStage::Fragment, "discard", span);
                return Ok(None);
            }
        }))
    }

    fn declare(&mut self, id: LocalId, variable: &Variable<'_>) -> CompileResult<Option<StmtKind>> {
        let span = variable.name.span;
        if variable.keyword == Keyword::Const {
            let value = self.named_constant(variable)?;
            self.body.declared.push(Expr { span, ..value });
            return Ok(None);
        }
        let (local, kind) = match self.initialise(variable)? {
            (ty, Some(value)) if variable.keyword == Keyword::Let => {
                (Local { ty, place: value.place(&self.body.locals) }, StmtKind::Let(id, value))
            }
            (ty, value) => {
                let view = match &variable.template[..] {
                    [] => View { space: Space::Function, ty, is_writable: true },
                    [space, access @ ..] => self.view(space, ty, access)?,
                };
                if view.space != Space::Function {
                    fail!(
                        span,
                        "a variable in `{}` must be declared outside functions",
                        view.space
                    );
                }
                check_view(&view, span)?;
                let first = value.unwrap_or_else(|| Expr::zero(view.ty.clone(), span));
                (Local::root(id, Type::Reference(view.into())), StmtKind::Var(id, first))
            }
        };
        let name = self.body.define(id, local, span);
        self.body.declared.push(name);
        Ok(Some(kind))
    }

    /// Checks an assignment. `value` is given the type of the target.
    fn assign(
        &mut self,
        target: &syntax::Expr<'_>,
        operator: Option<Builtin>,
        span: Span,
        value: impl FnOnce(&mut Self, &Type) -> CompileResult<Expr>,
    ) -> CompileResult<StmtKind> {
        let mut target = self.expression(target)?;
        let ty = assigned_type(&target)?;
        self.note(&target, Use::WRITE);
        let value = value(self, &ty)?;
        let Some(operator) = operator else {
            return Ok(StmtKind::Assign(target, self.convert(value, &ty)?));
        };
        // The target is evaluated once, into a new local.
        let reference = match &mut target.kind {
            ExprKind::Swizzle(vector, _) => &mut **vector,
            _ => &mut target,
        };
        let (id, place) = (self.body.locals.len(), reference.place(&self.body.locals));
        let name = self.body.define(id, Local { ty: reference.ty.clone(), place }, reference.span);
        let evaluate = StmtKind::Let(id, std::mem::replace(reference, name));
        let old = self.load(target.clone())?;
        let new = self.builtin(operator, None, vec![old, value], span)?;
        let store = StmtKind::Assign(target, self.convert(new, &ty)?);
        Ok(StmtKind::Block(Block::of([evaluate, store].map(|kind| Stmt::new(kind, span)))))
    }

    fn return_statement(
        &mut self,
        value: Option<&syntax::Expr<'_>>,
        span: Span,
    ) -> CompileResult<StmtKind> {
        if self.body.enclosing.iter().any(|around| matches!(around, Enclosing::Continuing(_))) {
            fail!(span, "a `continuing` block cannot return");
        }
        Ok(StmtKind::Return(match (value, self.body.result.clone()) {
            (Some(value), Some(ty)) => Some(self.value_of(value, &ty)?),
            (None, None) => None,
            (Some(value), None) => {
                fail!(value.span, "this function has no `->`, so it returns no value")
            }
            (None, Some(ty)) => fail!(span, "this function must return a `{ty}`"),
        }))
    }

    fn switch(
        &mut self,
        selector: Expr,
        clauses: &[syntax::Clause<'_>],
    ) -> CompileResult<StmtKind> {
        let mut defaults = clauses.iter().flat_map(|clause| &clause.defaults);
        match (defaults.next(), defaults.next()) {
            (None, _) => fail!(selector.span, "this `switch` needs a `default`"),
            (_, Some(&second)) => fail!(second, "a `switch` can have only one `default`"),
            _ => {}
        }
        let mut checked = Vec::new();
        for clause in clauses {
            let values = self.values(&clause.values)?;
            let (body, _) =
                self.inside(Enclosing::Switch, |checker| checker.block(&clause.body))?;
            checked.push(Clause { values, is_default: !clause.defaults.is_empty(), body });
        }
        let all = [&selector].into_iter().chain(checked.iter().flat_map(|clause| &clause.values));
        let concrete =
            all.map(|value| &value.ty).find(|ty| **ty != Type::Scalar(Scalar::AbstractInt));
        let ty = match concrete {
            Some(&Type::U32) => Type::U32,
            _ => Type::Scalar(Scalar::I32),
        };
        let (selector, mut seen) = (self.convert(selector, &ty)?, HashSet::new());
        for value in checked.iter_mut().flat_map(|clause| &mut clause.values) {
            let constant = self.constant(value.clone(), "a case's value")?;
            *value = self.convert(constant, &ty)?;
            if !seen.insert(value.value().map(|value| value.numbers()[0].int())) {
                fail!(value.span, "an earlier case has this value too");
            }
        }
        Ok(StmtKind::Switch(selector, checked))
    }

    fn repeat(
        &mut self,
        span: Span,
        body: impl FnOnce(&mut Self) -> CompileResult<Block>,
        continuing: impl FnOnce(&mut Self) -> CompileResult<Block>,
    ) -> CompileResult<StmtKind> {
        let earlier = self.body.assigned.len();
        let (body, enclosing) = self.inside(Enclosing::Loop(None), body)?;
        let end = self.body.declared.len();
        let skipped =
            if let Some(Enclosing::Loop(Some(first))) = enclosing { first..end } else { 0..0 };
        let (mut continuing, _) = self.inside(Enclosing::Continuing(skipped), continuing)?;
        if !body.behaviour.intersects(Behaviour::NEXT | Behaviour::CONTINUE) {
            continuing = Block::of([]);
        }
        if !(body.behaviour | continuing.behaviour).intersects(Behaviour::BREAK | Behaviour::RETURN)
        {
            fail!(span, "this loop has no `break` or `return`, so it cannot end");
        }
        let mut assigned = self.body.assigned.split_off(earlier);
        assigned.sort_unstable();
        assigned.dedup();
        self.body.assigned.extend(&assigned);
        Ok(StmtKind::Loop { body, continuing, assigned })
    }

    fn for_loop(&mut self, parts: &syntax::For<'_>, span: Span) -> CompileResult<StmtKind> {
        let first = self.statements(&parts.first)?;
        let body = |checker: &mut Self| {
            let condition =
                parts.condition.as_ref().map(|value| checker.value_of(value, &Type::BOOL));
            let test = condition.transpose()?.map(|condition| Stmt::break_when(condition, false));
            Ok(Block::of(test.into_iter().chain(checker.block(&parts.body)?.statements)))
        };
        let repeat = self.repeat(span, body, |checker| checker.statements(&parts.update))?;
        Ok(StmtKind::Block(Block::of(
            first.statements.into_iter().chain([Stmt::new(repeat, span)]),
        )))
    }
}

/// The type of what can be assigned to `target`.
fn assigned_type(target: &Expr) -> CompileResult<Type> {
    let span = target.span;
    let view = match &target.ty {
        Type::Reference(view) => view,
        Type::Pointer(_) => fail!(span, "this is a pointer: assign to what it points to, with `*`"),
        _ => fail!(
            span,
            "only a `var` can be assigned to, and not a `let`, a `const` or a parameter"
        ),
    };
    match (&target.kind, &view.ty) {
        _ if view.space == Space::Storage && !view.is_writable => {
            fail!(span, "this variable is read-only: declare it `var<storage, read_write>`")
        }
        _ if !view.is_writable => fail!(span, "a variable in `{}` is read-only", view.space),
        (_, Type::Atomic(_)) => fail!(span, "an atomic is written with `atomicStore`"),
        (_, ty) if !ty.is_constructible() => {
            fail!(span, "a `{ty}` cannot be assigned to as a whole")
        }
        (ExprKind::Swizzle(_, picks), _)
            if (1..picks.len()).any(|at| picks[..at].contains(&picks[at])) =>
        {
            fail!(span, "this assigns to a component twice")
        }
        (_, ty) => Ok(ty.clone()),
    }
}
