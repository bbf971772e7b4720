//! Checks a call of `debugPrintf`, for `call`. Its arguments must fit its format, which the program
//! keeps. In the typed tree, the call's first argument is the index of that format.

use super::Checker;
use crate::front::builtin::Builtin;
use crate::front::constant::Number;
use crate::front::format::Format;
use crate::front::syntax::{self, Path};
use crate::front::tree::{Expr, ExprKind};
use crate::front::types::{Scalar, Type};
use crate::front::{CompileResult, Diagnostic, Span, fail};
use crate::limits::PRINTED_SCALARS;

impl Checker<'_> {
    pub(super) fn print(
        &mut self,
        path: &Path<'_>,
        arguments: &[syntax::Expr<'_>],
        span: Span,
    ) -> CompileResult<Expr> {
        self.require("wgpu_debug_printf", path.name)?;
        if !path.template.is_empty() {
            fail!(path.span, "`debugPrintf` takes no template list");
        }
        let [syntax::Expr { kind: syntax::ExprKind::String(text), span: at, .. }, rest @ ..] =
            arguments
        else {
            fail!(span, "the first argument of `debugPrintf` is its format, in double quotes");
        };
        let mut format = Format::parse(text).map_err(|message| Diagnostic::new(*at, message))?;
        let (wanted, given) = (format.conversions.len(), rest.len());
        let scalars: u32 = format.conversions.iter().map(|own| own.components).sum();
        if scalars > PRINTED_SCALARS {
            fail!(*at, "this format prints {scalars} scalars, but the limit is {PRINTED_SCALARS}");
        } else if wanted != given {
            fail!(span, "the format has {wanted} conversions, but is given {given} values");
        }
        let mut arguments = Vec::new();
        for (conversion, argument) in format.conversions.iter_mut().zip(rest) {
            let value = self.value(argument)?;
            let value = self.concrete(value)?;
            let (size, takes_floats) = (conversion.components, conversion.takes_floats());
            let fits = |&(own, scalar): &(u32, Scalar)| {
                let is_float = matches!(scalar, Scalar::F16 | Scalar::F32 | Scalar::F64);
                own == size && is_float == takes_floats
            };
            let Some((_, scalar)) = value.ty.components().filter(fits) else {
                let (letter, ty) = (conversion.letter, &value.ty);
                let kind = if takes_floats { "float" } else { "integer" };
                match size {
                    1 => fail!(value.span, "`%{letter}` prints one {kind}, but this is a `{ty}`"),
                    _ => fail!(
                        value.span,
                        "`%v{size}{letter}` prints a vector of {size} {kind}s, but this is a `{ty}`"
                    ),
                }
            };
            conversion.scalar = scalar;
            arguments.push(value);
        }
        let index = Number::Int(self.program.formats.len() as i128);
        arguments.insert(0, Expr::number(Scalar::U32, index, *at));
        self.program.formats.push(format);
        let function = Builtin::DebugPrintf;
        self.fold(
            ExprKind::Builtin { function, arguments, may_diverge: false },
            Type::Nothing,
            span,
        )
    }
}
