//! Checks calls of the source's functions and of built-ins, and uses of operators, which are
//! built-ins too.

use super::access::Use;
use super::type_name::{self, Generator};
use super::{Checker, Entity};
use crate::front::builtin::{Builtin, Kind};
use crate::front::syntax::{self, Name, Path};
use crate::front::tree::{Expr, ExprKind, FunctionId, Phase, ShaderStage};
use crate::front::types::{Scalar, Type};
use crate::front::{CompileResult, Diagnostic, Span, fail};

/// The most argument types that an error lists.
const LISTED: usize = 16;

/// The types of a call's arguments, for an error.
pub(super) fn types_of(arguments: &[Expr]) -> String {
    let types = arguments.iter().take(LISTED).map(|argument| argument.ty.to_string());
    let more = (arguments.len() > LISTED).then(|| "...".to_owned());
    types.chain(more).collect::<Vec<_>>().join(", ")
}

impl Checker<'_> {
    pub(super) fn call(
        &mut self,
        path: &Path<'_>,
        arguments: &[syntax::Expr<'_>],
        span: Span,
    ) -> CompileResult<Expr> {
        if path.name.text == Builtin::DebugPrintf.name() && self.look_up(path)?.is_none() {
            return self.print(path, arguments, span);
        }
        let (Name { text: name, span: at }, arguments) = (path.name, self.values(arguments)?);
        match self.look_up(path)? {
            Some(Entity::Function(callee)) => self.call_function(callee, arguments, span),
            Some(Entity::Type(ty)) => self.construct(ty, arguments, span),
            Some(Entity::Value(value)) => {
                Err(Diagnostic::new(at, format!("`{name}` is not a function"))
                    .with_label(value.span, "its declaration"))
            }
            None if let Some(function) = Builtin::named(name) => {
                let template = match (&path.template[..], function.takes_template()) {
                    ([], false) => None,
                    ([ty], true) => Some(self.type_argument(ty)?),
                    (_, false) => fail!(path.span, "`{name}` takes no template list"),
                    (_, true) => {
                        fail!(path.span, "`{name}` is written with its result's type: `{name}<T>`")
                    }
                };
                self.builtin(function, template.as_ref(), arguments, span)
            }
            None => match (type_name::predeclared(name), path.template.is_empty()) {
                (None, _) => fail!(at, "there is no function `{name}`"),
                (Some(Generator::Numeric(shape)), true) => {
                    self.infer_numeric(&shape, arguments, span)
                }
                (Some(Generator::Array), true) => self.infer_array(arguments, span),
                (Some(_), _) => {
                    let ty = self.ty(path)?;
                    self.construct(ty, arguments, span)
                }
            },
        }
    }

    /// Whether it is an error to drop the result of a call.
    pub(super) fn must_use(&self, call: &Expr) -> bool {
        match call.kind {
            _ if call.ty == Type::Nothing => false,
            ExprKind::Call(callee, _) => self.callees[callee].must_use,
            ExprKind::Builtin { function, .. } => function.kind() != Kind::Atomic,
            _ => true,
        }
    }

    fn call_function(
        &mut self,
        callee: FunctionId,
        arguments: Vec<Expr>,
        span: Span,
    ) -> CompileResult<Expr> {
        let function = &self.program.functions[callee];
        let (name, count, result) = (&function.name, function.parameters, function.result.clone());
        if function.entry_point.is_some() {
            fail!(span, "`{name}` is an entry point, so it cannot be called");
        } else if arguments.len() != count {
            let message =
                format!("`{name}` has {count} parameters, but is given {}", arguments.len());
            return Err(Diagnostic::new(span, message).with_label(function.span, "its declaration"));
        }
        let parameters: Vec<_> =
            function.locals[..count].iter().map(|local| local.ty.clone()).collect();
        let arguments = self.convert_all(arguments, &parameters)?;
        self.note_call(callee, &arguments)?;
        for &(stage, what, at) in &self.callees[callee].stages.0 {
            self.body.stages.add(stage, what, at);
        }
        self.fold(ExprKind::Call(callee, arguments), result, span)
    }

    pub(super) fn convert_all<'t>(
        &mut self,
        values: Vec<Expr>,
        types: impl IntoIterator<Item = &'t Type>,
    ) -> CompileResult<Vec<Expr>> {
        values.into_iter().zip(types).map(|(value, ty)| self.convert(value, ty)).collect()
    }

    pub(super) fn builtin(
        &mut self,
        function: Builtin,
        template: Option<&Type>,
        mut arguments: Vec<Expr>,
        span: Span,
    ) -> CompileResult<Expr> {
        if function == Builtin::Bitcast {
            arguments = arguments
                .into_iter()
                .map(|bits| self.bit_pattern(bits))
                .collect::<CompileResult<_>>()?;
        }
        let types: Vec<_> = arguments.iter().map(|argument| &argument.ty).collect();
        let is_const = arguments.iter().all(|argument| argument.phase == Phase::Const);
        let Some(signature) = function.signature(template, &types, is_const) else {
            return Err(mismatch(function, template, &arguments, span));
        };
        let arguments = self.convert_all(arguments, &signature.parameters)?;
        self.note_builtin(function, &arguments, span);
        let kind = ExprKind::Builtin { function, arguments, may_diverge: self.may_diverge };
        self.fold(kind, signature.result, span)
    }

    /// Makes abstract integers `u32`s if one is too large for the `i32` that they would become.
    fn bit_pattern(&mut self, bits: Expr) -> CompileResult<Expr> {
        let numbers = bits.value().map_or(&[][..], |value| value.numbers());
        let is_large = numbers.iter().any(|number| number.int() > i32::MAX.into());
        if !is_large || bits.ty.scalar() != Some(Scalar::AbstractInt) {
            return Ok(bits);
        }
        let ty = bits.ty.with_scalar(Scalar::U32);
        self.cast(bits, &ty)
    }

    /// Notes the memory that a built-in accesses, and the stage that it needs.
    fn note_builtin(&mut self, function: Builtin, arguments: &[Expr], span: Span) {
        use Builtin::{AtomicLoad, AtomicStore, CoopStore, CoopStoreT, TextureStore};
        let used = match (function, function.kind()) {
            (_, Kind::Operator | Kind::Pure) => return,
            (_, Kind::Query) => Use::default(),
            (AtomicStore | CoopStore | CoopStoreT | TextureStore, _) => Use::WRITE,
            (_, Kind::Atomic) => Use { reads: true, writes: function != AtomicLoad },
            _ => Use::READ,
        };
        arguments.iter().for_each(|argument| self.note(argument, used));
        let stage = match function.kind() {
            Kind::Derivative => ShaderStage::Fragment,
            Kind::Barrier | Kind::Cooperative => ShaderStage::Compute,
            _ => return,
        };
        self.body.stages.add(stage, function.name(), span);
    }
}

/// The error for arguments that fit none of a built-in's signatures.
fn mismatch(
    function: Builtin,
    template: Option<&Type>,
    arguments: &[Expr],
    span: Span,
) -> Diagnostic {
    let name = function.name();
    let message = match (function.kind(), arguments, template) {
        (Kind::Operator, [left, right], _) => {
            format!("there is no operator `{} {name} {}`", left.ty, right.ty)
        }
        (Kind::Operator, [operand], _) => format!("there is no operator `{name}{}`", operand.ty),
        (_, _, Some(ty)) => format!("there is no function `{name}<{ty}>({})`", types_of(arguments)),
        _ => format!("there is no function `{name}({})`", types_of(arguments)),
    };
    let mut scalars = arguments.iter().map(|argument| argument.ty.scalar());
    let first = scalars.next().flatten();
    let are_mixed = scalars.any(|other| first.zip(other).is_some_and(|(a, b)| a.join(b).is_none()));
    let diagnostic = Diagnostic::new(span, message);
    if are_mixed {
        diagnostic.with_note("WGSL converts a number's type only when asked to, as by `f32(x)`")
    } else {
        diagnostic
    }
}
