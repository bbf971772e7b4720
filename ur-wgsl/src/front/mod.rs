//! The front end: from WGSL text to a validated naga module with one entry point and no overrides
//! left. `Module` calls it, and `lower` takes its result. The limits on nesting are checked before
//! naga sees a source, so that naga cannot overflow the stack.

mod align;
mod diagnostic;
mod reflect;
mod scan;

use std::thread;

pub(crate) use align::Alignments;
pub(crate) use diagnostic::{CompileResult, Diagnostic, fail};
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::front::Typifier;
use naga::proc::ResolveContext;
use naga::valid::{Capabilities, ModuleInfo, SubgroupOperationSet, ValidationFlags, Validator};
use naga::{Expression, MathFunction, Scalar, ScalarKind, ShaderStage, Span, TypeInner};
pub(crate) use reflect::{Resource, interface, length_of, overrides, size_of};
pub(crate) use scan::declaration;
use ur_core::{Error, ErrorKind, Result};

/// The compiler thread's stack: several times what an unoptimised naga needs at the limits. Only
/// the pages that are used take memory.
const STACK_BYTES: usize = 256 << 20;

/// A module that has passed naga's validation.
pub(crate) struct ValidModule {
    pub(crate) module: naga::Module,
    pub(crate) info: ModuleInfo,
}

/// Runs `compile` on a thread whose stack no source within the limits can fill. A panic becomes an
/// error.
pub(crate) fn on_compiler_thread<T: Send>(compile: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("ur-wgsl".into()).stack_size(STACK_BYTES);
        let thread = builder.spawn_scoped(scope, compile).map_err(|error| {
            Error::new(
                ErrorKind::OutOfResources,
                format!("the compiler's thread did not start: {error}"),
            )
        })?;
        thread.join().unwrap_or_else(|payload| {
            let text = ur_core::adapter::panic_text(&*payload);
            Err(Error::new(ErrorKind::BuildFailed, format!("the compiler failed: {text}")))
        })
    })
}

fn validator() -> Validator {
    let capabilities = Capabilities::default()
        | Capabilities::IMMEDIATES
        | Capabilities::FLOAT64
        | Capabilities::SHADER_INT64
        | Capabilities::SHADER_FLOAT16
        | Capabilities::SUBGROUP;
    let mut validator = Validator::new(ValidationFlags::all(), capabilities);
    validator.subgroup_operations(SubgroupOperationSet::all());
    validator
}

pub(crate) fn parse(source: &str) -> CompileResult<(ValidModule, Alignments)> {
    let (module, alignments) = align::parse(&scan::prepare(source)?)?;
    refuse_unsupported_frexp(&module)?;
    let info = validator().validate(&module).map_err(|error| Diagnostic::from_validator(&error))?;
    Ok((ValidModule { module, info }, alignments))
}

/// Refuses `frexp` of `f16` and `f64`: naga makes its exponent as wide as its argument, where WGSL
/// has an `i32`.
fn refuse_unsupported_frexp(module: &naga::Module) -> CompileResult {
    let functions = module.functions.iter().map(|(_, function)| function);
    for function in
        functions.chain(module.entry_points.iter().map(|entry_point| &entry_point.function))
    {
        let all = &function.expressions;
        let context =
            ResolveContext::with_locals(module, &function.local_variables, &function.arguments);
        let mut types = Typifier::new();
        for (handle, expression) in all.iter() {
            if let Expression::Math { fun: MathFunction::Frexp, arg, .. } = *expression
                && types.grow(arg, all, &context).is_ok()
                && types.get(arg, &module.types).scalar_width() != Some(4)
            {
                return Err(Diagnostic::unsupported(
                    all.get_span(handle),
                    "frexp of f16 or f64 is",
                ));
            }
        }
    }
    Ok(())
}

impl ValidModule {
    /// Returns a module with only what this compute entry point uses, and with these values for its
    /// overrides.
    pub(crate) fn specialise(
        &self,
        entry_point: &str,
        constants: &[(&str, f64)],
    ) -> CompileResult<Self> {
        let mut values = naga::back::PipelineConstants::default();
        for &(name, value) in constants {
            if values.insert(self.key_of(name, value)?, value).is_some() {
                fail!(Span::UNDEFINED, "the override constant {name:?} is set twice");
            }
        }
        let chosen = Some((ShaderStage::Compute, entry_point));
        let (module, _) = process_overrides(&self.module, &self.info, chosen, &values)
            .map_err(|error| self.explain(error))?;
        let mut module = module.into_owned();
        naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
        Self::resolved(module)
    }

    /// Validates a module that has no overrides left.
    pub(crate) fn resolved(module: naga::Module) -> CompileResult<Self> {
        let info = validator().validate_resolved_overrides(&module);
        Ok(Self { info: info.map_err(|error| Diagnostic::from_validator(&error))?, module })
    }

    /// Returns naga's key for the override with this name, after checking that its type can hold
    /// `value`.
    fn key_of(&self, name: &str, value: f64) -> CompileResult<String> {
        let all = &self.module.overrides;
        let Some((handle, found)) =
            all.iter().find(|(_, constant)| constant.name.as_deref() == Some(name))
        else {
            let names: Vec<_> =
                all.iter().filter_map(|(_, constant)| constant.name.as_deref()).collect();
            let has = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            fail!(Span::UNDEFINED, "there is no override constant {name:?} (the source has {has})");
        };
        let TypeInner::Scalar(scalar @ Scalar { kind, width }) = self.module.types[found.ty].inner
        else {
            fail!(all.get_span(handle), "{name:?} is not a scalar");
        };
        let span = 2_f64.powi(8 * i32::from(width));
        let fits = match kind {
            ScalarKind::Bool => value == 0.0 || value == 1.0,
            ScalarKind::Uint => value.fract() == 0.0 && (0.0..span).contains(&value),
            ScalarKind::Sint => value.fract() == 0.0 && (-span / 2.0..span / 2.0).contains(&value),
            _ if width == 2 => half::f16::from_f64(value).is_finite(),
            _ if width == 4 => (value as f32).is_finite(),
            _ => value.is_finite(),
        };
        if !fits {
            let ty = reflect::scalar(scalar);
            fail!(
                all.get_span(handle),
                "the override constant {name:?} is a {ty}, which cannot hold {value}"
            );
        }
        Ok(found.id.map_or_else(|| name.to_owned(), |id| id.to_string()))
    }

    fn explain(&self, error: PipelineConstantError) -> Diagnostic {
        let all = &self.module.overrides;
        match error {
            PipelineConstantError::MissingValue(key) => {
                let is_match = |constant: &naga::Override| {
                    constant.id.map(|id| id.to_string()).or(constant.name.clone()).as_ref()
                        == Some(&key)
                };
                let found = all.iter().find(|(_, constant)| is_match(constant));
                let name = found.and_then(|(_, constant)| constant.name.as_ref()).unwrap_or(&key);
                let span = found.map(|(handle, _)| all.get_span(handle)).unwrap_or_default();
                Diagnostic::new(span, format!("the override constant {name:?} needs a value"))
            }
            PipelineConstantError::ValidationError(error) => Diagnostic::from_validator(&error),
            error => Diagnostic::from_error(Span::UNDEFINED, &error)
                .with_note("with these override constants"),
        }
    }
}
