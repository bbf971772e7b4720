//! Checks what makes a function an entry point: its stage, its workgroup size, its inputs and
//! outputs, and the variables that it uses. Vertex and fragment functions are checked, and never
//! compiled.

use std::collections::{HashMap, HashSet};

use super::{Checker, attribute};
use crate::front::syntax::{self, Attribute, Field, Name};
use crate::front::tree::ShaderStage::{self, Compute, Fragment, Vertex};
use crate::front::tree::{EntryPoint, Input, Phase, Root};
use crate::front::types::{Scalar, Space, Type};
use crate::front::{CompileResult, Diagnostic, Span, fail};
use crate::limits::PARAMETERS;

pub(super) const IO_ATTRIBUTES: [&str; 5] =
    ["builtin", "location", "blend_src", "interpolate", "invariant"];

/// A built-in value: its name, its type, what it is to a kernel, and the stages that have it as an
/// input and as an output.
type BuiltinValue =
    (&'static str, &'static str, Input, &'static [ShaderStage], &'static [ShaderStage]);

const BUILTIN_VALUES: [BuiltinValue; 20] = [
    ("local_invocation_id", "vec3<u32>", Input::LocalInvocationId, &[Compute], &[]),
    ("local_invocation_index", "u32", Input::LocalInvocationIndex, &[Compute], &[]),
    ("global_invocation_id", "vec3<u32>", Input::GlobalInvocationId, &[Compute], &[]),
    ("global_invocation_index", "u32", Input::GlobalInvocationIndex, &[Compute], &[]),
    ("workgroup_id", "vec3<u32>", Input::WorkgroupId, &[Compute], &[]),
    ("workgroup_index", "u32", Input::WorkgroupIndex, &[Compute], &[]),
    ("num_workgroups", "vec3<u32>", Input::NumWorkgroups, &[Compute], &[]),
    ("subgroup_id", "u32", Input::SubgroupId, &[Compute], &[]),
    ("num_subgroups", "u32", Input::NumSubgroups, &[Compute], &[]),
    ("subgroup_invocation_id", "u32", Input::SubgroupInvocationId, &[Compute, Fragment], &[]),
    ("subgroup_size", "u32", Input::SubgroupSize, &[Compute, Fragment], &[]),
    ("vertex_index", "u32", Input::Graphics, &[Vertex], &[]),
    ("instance_index", "u32", Input::Graphics, &[Vertex], &[]),
    ("clip_distances", "array<f32, ", Input::Graphics, &[], &[Vertex]),
    ("position", "vec4<f32>", Input::Graphics, &[Fragment], &[Vertex]),
    ("front_facing", "bool", Input::Graphics, &[Fragment], &[]),
    ("frag_depth", "f32", Input::Graphics, &[], &[Fragment]),
    ("primitive_index", "u32", Input::Graphics, &[Fragment], &[]),
    ("sample_index", "u32", Input::Graphics, &[Fragment], &[]),
    ("sample_mask", "u32", Input::Graphics, &[Fragment], &[Fragment]),
];

/// An input or an output of an entry point.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Io {
    /// An index into the table of built-in values.
    Builtin(usize),
    /// A `@location`, and its `@blend_src`.
    Location(u32, Option<u32>),
}

fn name_of(stage: ShaderStage) -> String {
    format!("{stage:?}").to_lowercase()
}

impl Checker<'_> {
    /// The input or output that a member, a parameter or a result is declared to be.
    pub(super) fn io(&mut self, field: &Field<'_>, ty: &Type) -> CompileResult<Option<Io>> {
        let attributes = &field.attributes[..];
        let builtin = attribute::find(attributes, "builtin").map(|attribute| attribute.words[0]);
        match (builtin, self.number_in(attributes, "location")?) {
            (Some(name), Some(_)) => fail!(name.span, "a built-in value has no `@location`"),
            (Some(Name { text, span }), None) => {
                let Some(index) = BUILTIN_VALUES.iter().position(|(name, ..)| *name == text) else {
                    fail!(span, "there is no built-in value `{text}`");
                };
                let wanted = BUILTIN_VALUES[index].1;
                if matches!(ty, Type::Struct(_)) || !ty.to_string().starts_with(wanted) {
                    fail!(field.ty.span, "`{text}` is a `{wanted}`, and not a `{ty}`");
                }
                Ok(Some(Io::Builtin(index)))
            }
            (None, Some(location)) => {
                if ty.components().is_none_or(|(_, scalar)| scalar == Scalar::Bool) {
                    fail!(field.ty.span, "a `@location` holds a number or a vector of numbers");
                }
                Ok(Some(Io::Location(location, self.number_in(attributes, "blend_src")?)))
            }
            (None, None) => Ok(None),
        }
    }

    /// Checks the function whose body has just been checked, and describes it if it has a stage.
    pub(super) fn entry_point(
        &mut self,
        function: &syntax::Function<'_>,
        attributes: &[Attribute<'_>],
    ) -> CompileResult<Option<EntryPoint>> {
        let Name { text: name, span } = function.name;
        let mut stages = [("compute", Compute), ("vertex", Vertex), ("fragment", Fragment)]
            .into_iter()
            .filter(|(name, _)| attribute::find(attributes, name).is_some());
        let (stage, size) = (stages.next(), attribute::find(attributes, "workgroup_size"));
        if stages.next().is_some() {
            fail!(span, "a function can have only one stage");
        } else if size.is_some() != matches!(stage, Some((_, Compute))) {
            fail!(span, "`@compute` and `@workgroup_size` need each other");
        }
        let Some((_, stage)) = stage else {
            let fields = function.parameters.iter().chain(&function.result);
            if let Some(attribute) = fields.flat_map(|field| &field.attributes).next() {
                fail!(attribute.name.span, "`@{}` is for an entry point", attribute.name.text);
            }
            return Ok(None);
        };
        if let Some(&(only, what, at)) = self.body.stages.0.iter().find(|(only, ..)| *only != stage)
        {
            return Err(Diagnostic::new(
                at,
                format!("`{what}` is only for {} shaders", name_of(only)),
            )
            .with_label(span, format!("a {} shader that uses it", name_of(stage))));
        }
        self.check_variables(function.name, stage)?;

        let (mut inputs, mut outputs) = (HashSet::new(), HashSet::new());
        let mut parameters = Vec::new();
        for (id, field) in function.parameters.iter().enumerate() {
            let ty = self.body.locals[id].ty.clone();
            let members = self.interface_field(field, &ty, stage, true, &mut inputs)?;
            parameters.push((members, field.name.span));
        }
        if let Some((field, ty)) = function.result.as_ref().zip(self.body.result.clone()) {
            self.interface_field(field, &ty, stage, false, &mut outputs)?;
        }
        let is_position =
            |io: &Io| matches!(io, &Io::Builtin(at) if BUILTIN_VALUES[at].0 == "position");
        if stage == Vertex && !outputs.iter().any(is_position) {
            fail!(span, "`{name}` is a vertex shader, so it must return `@builtin(position)`");
        }
        let workgroup_size = self.workgroup_size(size.map_or(&[], |size| &size.arguments))?;
        Ok(Some(EntryPoint { stage, workgroup_size, inputs: parameters }))
    }

    /// Checks a parameter or the result of an entry point, and returns what it consists of.
    fn interface_field(
        &mut self,
        field: &Field<'_>,
        ty: &Type,
        stage: ShaderStage,
        is_input: bool,
        seen: &mut HashSet<Io>,
    ) -> CompileResult<Vec<Input>> {
        let (own, span) = ([self.io(field, ty)?], field.name.span.to(field.ty.span));
        let all = match ty {
            Type::Struct(structure) => {
                self.struct_io.get(&*structure.name).map_or(&own[..], |io| io)
            }
            _ => &own,
        };
        let direction = if is_input { "input" } else { "output" };
        if all.len() > PARAMETERS {
            fail!(
                span,
                "this struct is an entry point's {direction}, and has more than {PARAMETERS} members"
            );
        }
        let check = |io: &Option<Io>| match *io {
            None => {
                fail!(span, "each {direction} of an entry point needs `@builtin` or `@location`")
            }
            Some(io) if !seen.insert(io) => {
                fail!(span, "the entry point has this {direction} twice")
            }
            Some(Io::Location(..)) if stage == Compute => {
                fail!(span, "a compute shader has no `@location`")
            }
            Some(Io::Location(..)) => Ok(Input::Graphics),
            Some(Io::Builtin(index)) => {
                let (name, _, input, inputs, outputs) = BUILTIN_VALUES[index];
                if !(if is_input { inputs } else { outputs }).contains(&stage) {
                    fail!(span, "`{name}` is not an {direction} of a {} shader", name_of(stage));
                }
                Ok(input)
            }
        };
        all.iter().map(check).collect()
    }

    fn workgroup_size(&mut self, arguments: &[syntax::Expr<'_>]) -> CompileResult<[u32; 3]> {
        let (mut size, mut common) = ([1; 3], Scalar::AbstractInt);
        for (argument, size) in arguments.iter().zip(&mut size) {
            let value = self.value(argument)?;
            if value.phase == Phase::Runtime {
                fail!(
                    value.span,
                    "a workgroup's size must be a constant or an override expression"
                );
            }
            *size = self.count(&value, "a workgroup's size", 1)?.unwrap_or(1);
            let Some(joined) = value.ty.scalar().and_then(|scalar| scalar.join(common)) else {
                fail!(value.span, "a workgroup's sizes must be all `i32` or all `u32`");
            };
            common = joined;
        }
        Ok(size)
    }

    /// Checks that the variables that an entry point uses can be used together, and in its stage.
    fn check_variables(&self, entry_point: Name<'_>, stage: ShaderStage) -> CompileResult {
        // Immediate data has no slot, so two variables of it clash as well.
        let mut slots = HashMap::<_, Span>::new();
        for (id, global) in self.program.globals.iter().enumerate() {
            let (name, user) = (&global.name, entry_point.text);
            if !self.body.accesses.uses.contains(Root::Global(id)) || global.space == Space::Private
            {
                continue;
            } else if global.space != Space::Workgroup {
                let Some(first) = slots.insert(global.slot, global.span) else { continue };
                let what =
                    global.slot.map_or("immediate data".into(), |slot| format!("slot {slot}"));
                let message = format!("`{user}` uses two variables for {what}");
                return Err(
                    Diagnostic::new(global.span, message).with_label(first, "the other one")
                );
            } else if stage != Compute {
                fail!(
                    entry_point.span,
                    "`{user}` uses `{name}`, but only compute shaders have workgroups"
                );
            }
        }
        Ok(())
    }
}
