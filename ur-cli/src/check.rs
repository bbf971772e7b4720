//! `ur check`: compiles a WGSL file for every target, with no device, and describes its entry points.
//!
//! With `--emit` it prints one target's code or the IR instead. The structs below are the JSON
//! output, which scripts depend on.

use std::io::{self, IsTerminal};
use std::iter;
use std::sync::LazyLock;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rspirv::binary::Disassemble;
use serde::Serialize;
use unified_runtime::Access;
use unified_runtime::wgsl::{AddressSpace, Interface, Module, Parts, Shader, Target, Type};

use crate::output;
use crate::source::Source;

/// What `--emit` prints.
#[derive(Clone, Copy)]
pub(crate) enum Emit {
    Code(Target),
    /// The IR before and after the passes, which are those of the target if there is one.
    Ir(Option<Target>),
}

impl Emit {
    fn all() -> impl Iterator<Item = Self> {
        let targets = || Target::ALL.iter().copied();
        targets().map(Self::Code).chain([Self::Ir(None)]).chain(targets().map(Some).map(Self::Ir))
    }

    fn name(self) -> String {
        match self {
            Self::Code(target) => target.name().into(),
            Self::Ir(None) => "ir".into(),
            Self::Ir(Some(target)) => format!("ir-{target}"),
        }
    }

    /// A parser that lists the names in its errors and in `--help`.
    pub(crate) fn parser() -> impl TypedValueParser<Value = Self> {
        // clap takes only names that live as long as the program.
        static NAMES: LazyLock<Vec<String>> =
            LazyLock::new(|| Emit::all().map(Emit::name).collect());
        PossibleValuesParser::new(NAMES.iter().map(String::as_str))
            .try_map(|given| Self::all().find(|emit| emit.name() == given).ok_or("no such name"))
    }
}

#[derive(Serialize)]
struct Report {
    entry_points: Vec<EntryPoint>,
    /// The override constants that have no value, and were taken as 1.
    assumed_constants: Vec<String>,
}

#[derive(Serialize)]
struct EntryPoint {
    name: String,
    workgroup_size: [u32; 3],
    workgroup_bytes: u64,
    features: Vec<String>,
    bindings: Vec<Binding>,
    immediates: Option<Variable>,
    structs: Vec<Struct>,
}

#[derive(Serialize)]
struct Binding {
    group: u32,
    binding: u32,
    space: &'static str,
    access: &'static str,
    #[serde(flatten)]
    variable: Variable,
}

#[derive(Serialize)]
struct Variable {
    name: String,
    r#type: String,
    /// Size in bytes. A runtime-sized array counts as one element. A texture or a sampler has none.
    bytes: Option<u64>,
    /// The bytes that each further element of a runtime-sized array adds.
    stride: Option<u64>,
}

#[derive(Serialize)]
struct Struct {
    name: String,
    bytes: u64,
    alignment: u64,
    members: Vec<Member>,
}

#[derive(Serialize)]
struct Member {
    offset: u64,
    #[serde(flatten)]
    variable: Variable,
}

#[derive(Serialize)]
struct Emitted {
    target: String,
    code: String,
}

pub(crate) fn run(source: &Source, emit: Option<Emit>, json: bool) -> Result<()> {
    let module = source.module()?;
    let overrides = module.overrides();
    let mut constants = source.constants(&overrides);
    if let Some(emit) = emit {
        return print_code(&module.compile(source.entry_point(&module)?, &constants)?, emit, json);
    }
    // A source can be checked before its constants are chosen. Unlike `--emit`, this keeps no code.
    let mut assumed_constants = Vec::new();
    for unset in overrides.iter().filter(|constant| !constant.has_default) {
        if constants.iter().all(|(name, _)| *name != unset.name) {
            assumed_constants.push(unset.name.clone());
            constants.push((&unset.name, 1.0));
            output::remark(format_args!(
                "note: the override constant {:?} has no value, so it is taken as 1",
                unset.name
            ));
        }
    }
    let entry_points =
        source.entry_points(&module)?.into_iter().map(|name| check(&module, name, &constants));
    let report = Report { entry_points: entry_points.collect::<Result<_>>()?, assumed_constants };
    output::print(&report, json, |report| {
        let assumed = report.assumed_constants.iter().map(|name| format!("with {name} = 1\n"));
        iter::once(assumed.collect()).chain(report.entry_points.iter().map(paragraph)).collect()
    })
}

fn print_code(shader: &Shader, emit: Emit, json: bool) -> Result<()> {
    let code = match emit {
        Emit::Ir(target) => shader.ir(target)?,
        Emit::Code(target @ (Target::VulkanSpirv | Target::KernelSpirv)) => {
            let code = shader.emit(target)?;
            if !json && !io::stdout().is_terminal() {
                return output::write(code);
            }
            rspirv::dr::load_bytes(code).map_err(|error| anyhow::anyhow!("{error}"))?.disassemble()
                + "\n"
        }
        Emit::Code(target) => String::from_utf8(shader.emit(target)?)?,
    };
    output::print(&Emitted { target: emit.name(), code }, json, |emitted| {
        vec![emitted.code.clone()]
    })
}

fn variable(name: &str, ty: &Type) -> Variable {
    Variable {
        name: name.into(),
        r#type: ty.name.clone(),
        bytes: Some(ty.size),
        stride: ty.runtime_array().map(|array| array.stride),
    }
}

/// A texture or a sampler.
fn handle(name: &str, ty: &str) -> Variable {
    Variable { name: name.into(), r#type: ty.into(), bytes: None, stride: None }
}

/// Adds each struct in `ty` to `structs`, unless it is there already.
fn collect_structs(ty: &Type, structs: &mut Vec<Struct>) {
    match &ty.parts {
        Parts::Elements { ty, .. } => collect_structs(ty, structs),
        Parts::Members(members) if structs.iter().all(|known| known.name != ty.name) => {
            let described = members.iter().map(|member| Member {
                offset: member.offset,
                variable: variable(&member.name, &member.ty),
            });
            structs.push(Struct {
                name: ty.name.clone(),
                bytes: ty.size,
                alignment: ty.alignment,
                members: described.collect(),
            });
            members.iter().for_each(|member| collect_structs(&member.ty, structs));
        }
        _ => {}
    }
}

fn check(module: &Module, name: &str, constants: &[(&str, f64)]) -> Result<EntryPoint> {
    let shader = module.compile(name, constants)?;
    Target::ALL.iter().try_for_each(|&target| shader.emit(target).map(drop))?;
    let Interface {
        workgroup_size, bindings, samplers, immediates, workgroup_bytes, features, ..
    } = shader.interface();
    let mut structs = Vec::new();
    bindings
        .iter()
        .map(|binding| &binding.ty)
        .chain(immediates.iter().map(|data| &data.ty))
        .for_each(|ty| collect_structs(ty, &mut structs));
    let bindings = bindings.iter().map(|binding| Binding {
        group: binding.slot.group,
        binding: binding.slot.binding,
        space: match binding.space {
            AddressSpace::Uniform => "uniform",
            AddressSpace::Handle => "texture",
            _ => "storage",
        },
        access: match binding.access {
            Access::ReadOnly => "read",
            Access::WriteOnly => "write",
            _ => "read_write",
        },
        variable: match binding.texture {
            Some(_) => handle(&binding.name, &binding.ty.name),
            None => variable(&binding.name, &binding.ty),
        },
    });
    let samplers = samplers.iter().map(|sampler| Binding {
        group: sampler.slot.group,
        binding: sampler.slot.binding,
        space: "sampler",
        access: "read",
        variable: handle(
            &sampler.name,
            if sampler.compares { "sampler_comparison" } else { "sampler" },
        ),
    });
    let mut bindings: Vec<_> = bindings.chain(samplers).collect();
    bindings.sort_by_key(|binding| (binding.group, binding.binding));
    Ok(EntryPoint {
        name: name.into(),
        workgroup_size: *workgroup_size,
        workgroup_bytes: *workgroup_bytes,
        features: features.names().collect(),
        bindings,
        immediates: immediates.as_ref().map(|data| variable(&data.name, &data.ty)),
        structs,
    })
}

fn paragraph(entry_point: &EntryPoint) -> String {
    let EntryPoint { name, workgroup_size: [x, y, z], workgroup_bytes, features, .. } = entry_point;
    let describe = |Variable { name, r#type, bytes, stride }: &Variable| {
        let more = stride
            .map(|stride| format!(" with one element, and {stride} for each more"))
            .unwrap_or_default();
        let size = bytes.map(|bytes| format!(", {bytes} bytes")).unwrap_or_default();
        format!("{name}: {type}{size}{more}")
    };
    let needs = if features.is_empty() {
        String::new()
    } else {
        format!("; needs {}", features.join(", "))
    };
    let mut lines = vec![format!(
        "{name}: workgroups of {x}x{y}x{z} with {workgroup_bytes} bytes of workgroup memory{needs}"
    )];
    for Binding { group, binding, space, access, variable } in &entry_point.bindings {
        lines.push(format!(
            "  {:<5} {space} {access:<10} {}",
            format!("{group}.{binding}"),
            describe(variable)
        ));
    }
    lines.extend(
        entry_point.immediates.iter().map(|variable| format!("  immediate {}", describe(variable))),
    );
    for Struct { name, bytes, alignment, members } in &entry_point.structs {
        lines.push(format!("  struct {name}: {bytes} bytes, aligned to {alignment}"));
        lines.extend(members.iter().map(|member| {
            format!("    offset {:<5} {}", member.offset, describe(&member.variable))
        }));
    }
    lines.join("\n") + "\n"
}
