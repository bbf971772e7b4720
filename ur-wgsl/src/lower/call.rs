//! Lowers calls of the source's functions. A call is inlined, unless `plan` has chosen the function
//! to be shared: then its body is lowered once, and callers copy arguments in and results out.

use std::mem;

use super::{Frame, Lowerer, Val};
use crate::front::CompileResult;
use crate::front::tree::{self, Behaviour, Expr, ExprKind, Function, FunctionId, Root};
use crate::front::types::{Space, Type};
use crate::ir::{Address, StmtKind};

/// A function that has been lowered once for all its calls.
#[derive(Clone)]
pub(super) struct Shared {
    /// Its index among the kernel's functions.
    index: usize,
    /// The memory that holds each argument, or what it points to.
    parameters: Vec<Address>,
    result: Option<Address>,
}

impl<'a> Lowerer<'a> {
    pub(super) fn call(
        &mut self,
        callee: FunctionId,
        arguments: &'a [Expr],
    ) -> CompileResult<Val<'a>> {
        let function = &self.program.functions[callee];
        // An array or a struct in a variable is not copied if nothing can write it before the call ends.
        let is_written = |parameter| function.accesses.writes.contains(Root::Local(parameter));
        let writes_nothing = !(0..function.parameters).any(is_written);
        let is_call = |expression: &Expr| matches!(expression.kind, ExprKind::Call(..));
        let last_call = arguments.iter().rposition(|argument| argument.any(&is_call));
        let mut values = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let stays = writes_nothing && Some(index) >= last_call && loads_from_function(argument);
            values.push(if stays { self.borrow(argument)? } else { self.value(argument)? });
        }
        // A pointer that may be out of bounds must stay so in the callee.
        let is_guarded =
            |value: &Val<'_>| matches!(value, Val::Pointer(own) if own.at.guard.is_some());
        if self.is_shared[callee] && !values.iter().any(is_guarded) {
            self.call_shared(callee, &values)
        } else {
            self.inline(function, values)
        }
    }

    pub(super) fn inline(
        &mut self,
        function: &'a Function,
        mut locals: Vec<Val<'a>>,
    ) -> CompileResult<Val<'a>> {
        self.count_work(function.locals.len())?;
        locals.resize(function.locals.len(), Val::nothing());
        let caller = mem::replace(&mut self.frame, Frame { locals, ..Frame::default() });
        let result = self.body(function);
        self.frame = caller;
        result
    }

    fn body(&mut self, function: &'a Function) -> CompileResult<Val<'a>> {
        let statements = &function.body.statements[..];
        let returns = |statement: &tree::Stmt| statement.behaviour.contains(Behaviour::RETURN);
        // A function that returns only at its end needs no jump, and no memory for its result.
        if let [before @ .., tree::Stmt { kind: tree::StmtKind::Return(Some(value)), .. }] =
            statements
            && !before.iter().any(returns)
        {
            let first_own = self.memories.len();
            self.statements(before)?;
            return match self.borrow(value)? {
                // The function's own memories end with it, but any other may be about to change.
                Val::Stored(at) if at.memory < first_own => self.load(*at, &function.result),
                result => Ok(result),
            };
        }
        let (label, ty) = (self.builder.label(), &function.result);
        let result = (*ty != Type::Nothing).then(|| self.private(ty)).transpose()?;
        self.frame.exit = Some((label, result.clone()));
        let body = self.list(|lowerer| lowerer.statements(statements))?;
        self.builder.push(StmtKind::Block(label, body));
        Ok(result.map_or_else(Val::nothing, |at| self.read(at, ty)))
    }

    fn call_shared(&mut self, callee: FunctionId, arguments: &[Val<'a>]) -> CompileResult<Val<'a>> {
        let function = &self.program.functions[callee];
        let Shared { index, parameters, result } = match self.shared.get(&callee) {
            Some(known) => known.clone(),
            None => self.share(callee)?,
        };
        let all = || parameters.iter().zip(arguments).zip(&function.locals).enumerate();
        for (id, ((at, argument), parameter)) in all() {
            match parameter.ty.view() {
                None => self.store(at, &parameter.ty, argument)?,
                Some(view) if function.accesses.uses.contains(Root::Local(id)) => {
                    self.copy(at, &view.ty, argument.address())?;
                }
                Some(_) => {}
            }
        }
        self.builder.push(StmtKind::Call(index));
        for (id, ((at, argument), parameter)) in all() {
            if let Some(view) = parameter.ty.view()
                && function.accesses.writes.contains(Root::Local(id))
            {
                self.copy(argument.address(), &view.ty, at)?;
            }
        }
        result.map_or_else(|| Ok(Val::nothing()), |at| self.load(at, &function.result))
    }

    /// Lowers a function's body for all its calls.
    fn share(&mut self, callee: FunctionId) -> CompileResult<Shared> {
        let function = &self.program.functions[callee];
        let types = || function.locals[..function.parameters].iter().map(|parameter| &parameter.ty);
        let parameters = types().map(|ty| self.private(ty.view().map_or(ty, |view| &view.ty)));
        let parameters = parameters.collect::<CompileResult<Vec<_>>>()?;
        let result = (function.result != Type::Nothing)
            .then(|| self.private(&function.result))
            .transpose()?;
        let lower_body = |lowerer: &mut Self| {
            let arguments = parameters.iter().cloned().zip(types()).map(|(at, ty)| match ty {
                Type::Pointer(_) => Val::pointer_to(at),
                _ => lowerer.read(at, ty),
            });
            let value = lowerer.inline(function, arguments.collect())?;
            result.iter().try_for_each(|at| lowerer.store(at, &function.result, &value))
        };
        let body = self.at(function.span, |lowerer| lowerer.list(lower_body))?;
        let shared = Shared { index: self.functions.len(), parameters, result };
        self.functions.push(body);
        self.shared.insert(callee, shared.clone());
        Ok(shared)
    }
}

/// Whether an expression loads from a function's variable.
fn loads_from_function(expression: &Expr) -> bool {
    matches!(&expression.kind, ExprKind::Load(reference)
        if reference.ty.view().is_some_and(|view| view.space == Space::Function))
}
