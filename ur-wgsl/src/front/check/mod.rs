//! The type checker: from the syntax tree to the typed tree, or to the first error. It runs once
//! over a whole module, and again over what one entry point uses, when the overrides have values.
//! Each declaration is checked after those that it mentions, so none makes it recurse into another.

mod access;
mod attribute;
mod call;
mod constructor;
mod declaration;
mod entry_point;
mod expression;
mod function;
mod order;
mod print;
mod statement;
mod type_name;

use std::collections::HashMap;

use self::entry_point::Io;
use self::function::{Body, Callee};
use super::constant::{Evaluator, Value};
use super::syntax::{self, DeclarationKind, Name, Path};
use super::tree::{Expr, FunctionId, Program};
use super::types::Type;
use super::{CompileResult, Diagnostic, fail};

/// The extensions that `enable` takes.
const EXTENSIONS: [&str; 8] = [
    "f16",
    "subgroups",
    "clip_distances",
    "dual_source_blending",
    "primitive_index",
    "wgpu_f64",
    "wgpu_cooperative_matrix",
    "wgpu_debug_printf",
];

/// The extensions that `requires` takes. They are always on.
const LANGUAGE_EXTENSIONS: [&str; 12] = [
    "immediate_address_space",
    "linear_indexing",
    "packed_4x8_integer_dot_product",
    "pointer_composite_access",
    "readonly_and_readwrite_storage_textures",
    "subgroup_id",
    "subgroup_uniformity",
    "swizzle_assignment",
    "texture_and_sampler_let",
    "texture_formats_tier1",
    "uniform_buffer_standard_layout",
    "unrestricted_pointer_parameters",
];

/// An entry point, with the values that its caller has given to overrides, by name.
pub(super) struct Pipeline<'a> {
    pub(super) entry_point: &'a str,
    pub(super) overrides: HashMap<&'a str, Value>,
}

/// What a name stands for.
#[derive(Clone)]
enum Entity {
    Type(Type),
    /// A constant, an override, a variable, a `let` or a parameter. The span is its declaration's.
    Value(Expr),
    Function(FunctionId),
}

#[derive(Default)]
struct Checker<'s> {
    pipeline: Option<&'s Pipeline<'s>>,
    /// The extensions that are enabled, each once.
    enabled: Vec<&'s str>,
    /// The declarations at module scope that have been checked.
    names: HashMap<&'s str, Entity>,
    program: Program,
    /// What calls need to know of each of the program's functions.
    callees: Vec<Callee>,
    /// For each struct, the input or output that each member is.
    struct_io: HashMap<&'s str, Vec<Option<Io>>>,
    evaluator: Evaluator,
    /// Whether this is an operand that `&&` or `||` is known to skip, so its value cannot be wrong.
    is_skipped: bool,
    /// Whether the rule `subgroup_uniformity` is turned off here.
    may_diverge: bool,
    /// The function that is being checked.
    body: Body,
}

/// Checks the whole module, or with a `pipeline` only what its entry point uses. The entry point is
/// then the last function.
pub(super) fn check(
    module: &syntax::Module<'_>,
    pipeline: Option<&Pipeline<'_>>,
) -> CompileResult<Program> {
    let mut checker = Checker { pipeline, ..Checker::default() };
    checker.directives(module)?;
    for declaration in order::sort(module, pipeline.map(|pipeline| pipeline.entry_point))? {
        let attributes = &declaration.attributes[..];
        let entity = match &declaration.kind {
            DeclarationKind::Variable(variable) => checker.module_variable(variable, attributes),
            DeclarationKind::Function(function) => checker.function(function, attributes),
            DeclarationKind::Struct(name, members) => {
                attribute::allow(attributes, &[], "a struct")?;
                checker.structure(*name, members).map(Entity::Type)
            }
            DeclarationKind::Alias(_, ty) => {
                attribute::allow(attributes, &[], "an alias")?;
                checker.ty(ty).map(Entity::Type)
            }
            DeclarationKind::Assert(condition) => {
                attribute::allow(attributes, &[], "an assertion")?;
                checker.assertion(condition)?;
                continue;
            }
        };
        if let Some(name) = declaration.name() {
            checker.names.insert(name.text, entity.map_err(|error| error.or_span(name.span))?);
        }
    }
    Ok(checker.program)
}

impl<'s> Checker<'s> {
    fn directives(&mut self, module: &syntax::Module<'s>) -> CompileResult {
        for (names, known) in
            [(&module.enables, &EXTENSIONS[..]), (&module.requires, &LANGUAGE_EXTENSIONS)]
        {
            if let Some(Name { text, span }) = names.iter().find(|name| !known.contains(&name.text))
            {
                return Err(Diagnostic::unsupported(*span, &format!("the extension `{text}` is"))
                    .with_note(format!("this directive takes {}", known.join(", "))));
            }
        }
        let is_enabled = |known: &&str| module.enables.iter().any(|name| name.text == *known);
        self.enabled = EXTENSIONS.into_iter().filter(is_enabled).collect();
        self.may_diverge = attribute::may_diverge(&module.diagnostics)?.unwrap_or(false);
        Ok(())
    }

    /// Fails unless the extension that `name` belongs to is enabled.
    fn require(&self, extension: &str, name: Name<'_>) -> CompileResult {
        if !self.enabled.contains(&extension) {
            fail!(
                name.span,
                "`{}` needs `enable {extension};` at the top of the source",
                name.text
            );
        }
        Ok(())
    }

    /// What the source has declared with this name. Such a name hides a predeclared one.
    fn look_up(&self, path: &Path<'_>) -> CompileResult<Option<Entity>> {
        let entity = match path.local {
            Some(local) => Some(Entity::Value(self.body.named(local, path.name)?)),
            None => self.names.get(path.name.text).cloned(),
        };
        if entity.is_some() && !path.template.is_empty() {
            fail!(path.span, "`{}` takes no template list", path.name.text);
        }
        Ok(entity)
    }
}
