//! Lowering from naga's module to the IR, which `Module::compile` does once for all targets. Calls
//! are inlined, vectors and matrices become scalars, and arrays and structs are laid out in memory.
//! Every index is checked, by the guard of its address.

mod arithmetic;
mod bits;
mod expression;
mod geometry;
mod math;
mod memory;
mod statement;
mod subgroup;

use std::collections::HashMap;
use std::sync::Arc;

use naga::valid::FunctionInfo;
use naga::{AddressSpace, BuiltIn, Expression, Function, Handle, Span, TypeInner};
use smallvec::{SmallVec, smallvec};

use crate::front::{self, CompileResult, Diagnostic, Resource, ValidModule, fail};
use crate::ir::{Address, Builder, Input, Kernel, Label, Level, Memory, Space, Term, Ty};
use crate::limits::{GROUP_PRIVATE_BYTES, OPERATIONS, PRIVATE_BYTES};
use crate::pass::{self, uniformity};
use crate::{Interface, convention};

/// A scalar, a vector, or a matrix column by column.
type Scalars<'a> = SmallVec<[Term<'a>; 4]>;

/// An expression's value.
#[derive(Clone)]
enum Val<'a> {
    Scalars(Scalars<'a>),
    /// A pointer, or an array or struct that is stored at this address and does not change.
    Address(Address),
}

struct Lowerer<'a> {
    builder: &'a Builder,
    valid: &'a ValidModule,
    size: [u32; 3],
    memories: Vec<Memory>,
    globals: HashMap<Resource, Address>,
    bindings: usize,
    tables: HashMap<Arc<[u8]>, usize>,
    constants: HashMap<Handle<Expression>, Val<'a>>,
    /// A count of the work that produced no statement, which has a limit too.
    steps: usize,
    depth: usize,
}

/// The state of one inlined call of a function.
struct Frame<'a> {
    function: &'a Function,
    info: &'a FunctionInfo,
    arguments: Vec<Val<'a>>,
    locals: Vec<Address>,
    values: Vec<Evaluation<'a>>,
    result: Option<(Address, &'a TypeInner)>,
    exit: Label,
    breaks: Vec<Label>,
    continues: Vec<Label>,
}

#[derive(Clone)]
enum Evaluation<'a> {
    NotYet,
    Done(Val<'a>),
    /// A `continue` may have skipped the expression.
    Bypassed,
}

fn ty_of(scalar: naga::Scalar) -> Ty {
    match (scalar.kind, scalar.width) {
        (naga::ScalarKind::Bool, _) => Ty::Bool,
        (naga::ScalarKind::Uint, 8) => Ty::U64,
        (naga::ScalarKind::Uint, _) => Ty::U32,
        (naga::ScalarKind::Sint, 8) => Ty::I64,
        (naga::ScalarKind::Sint, _) => Ty::I32,
        (_, 8) => Ty::F64,
        (_, 2) => Ty::F16,
        _ => Ty::F32,
    }
}

/// Lowers the module's one entry point, whose name is at `span`.
pub(crate) fn lower(
    valid: &ValidModule,
    interface: &Interface,
    resources: &[Resource],
    span: Span,
) -> CompileResult<Kernel> {
    let builder = Builder::default();
    let mut lowerer = Lowerer {
        builder: &builder,
        valid,
        size: interface.workgroup_size,
        memories: Vec::new(),
        globals: HashMap::new(),
        bindings: interface.bindings.len(),
        tables: HashMap::new(),
        constants: HashMap::new(),
        steps: 0,
        depth: 0,
    };
    for (binding, &resource) in interface.bindings.iter().zip(resources) {
        let (bytes, alignment) = (binding.ty.size as u32, binding.ty.alignment as u32);
        let at = lowerer.memory(Memory {
            space: Space::Buffer { writes: binding.is_written() },
            bytes,
            alignment,
        });
        lowerer.globals.insert(resource, at);
    }
    let (body, outcome) = builder.at(span, || builder.list(|| lowerer.entry_point()));
    outcome?;
    let immediate_words = interface.immediates.as_ref().map_or(0, |data| data.ty.size.div_ceil(4));
    let name = interface
        .name
        .chars()
        .map(|character| if character.is_ascii_alphanumeric() { character } else { '_' });
    let mut kernel = Kernel {
        // OpenCL C forbids the name `main`, and each target has reserved words.
        name: "wgsl_".chars().chain(name.take(100)).collect(),
        span,
        size: interface.workgroup_size,
        bindings: lowerer.bindings,
        words: convention::immediates(lowerer.bindings) + immediate_words as usize,
        memories: lowerer.memories,
        body,
        counts: builder.counts(),
        ..Kernel::default()
    };
    let usage = pass::after_lowering(&mut kernel);
    check_private(usage.private_bytes, kernel.size)?;
    memory::check_constants(usage.constant_bytes)?;
    match uniformity::analyse(&kernel, uniformity::View::Language).divergence {
        None => Ok(kernel),
        Some((level, span)) => {
            let who = if level == Level::Group { "workgroup" } else { "subgroup" };
            Err(Diagnostic::new(span, format!("this must be in uniform control flow, but some items of a {who} may not get here"))
                .with_note("a branch, a loop or a return before it depends on an item's id, or on memory that items write")
                .with_note("`workgroupUniformLoad` reads a value that all items agree on"))
        }
    }
}

fn check_private(bytes: u64, size: [u32; 3]) -> CompileResult {
    let items = size.iter().product::<u32>();
    let limit = PRIVATE_BYTES.min(GROUP_PRIVATE_BYTES / items);
    if bytes > limit.into() {
        fail!(
            Span::UNDEFINED,
            "an item needs {bytes} bytes of private memory, but the limit is {limit} in a workgroup of {items}"
        );
    }
    Ok(())
}

impl<'a> Lowerer<'a> {
    fn ty(&self, handle: Handle<naga::Type>) -> &'a TypeInner {
        &self.valid.module.types[handle].inner
    }

    fn ty_in(&self, frame: &Frame<'a>, expression: Handle<Expression>) -> &'a TypeInner {
        frame.info[expression].ty.inner_with(&self.valid.module.types)
    }

    /// Counts work, and fails if the entry point has grown beyond the limit on operations.
    fn count_work(&mut self, steps: usize) -> CompileResult {
        self.steps += steps;
        if self.builder.written() > OPERATIONS || self.steps > 8 * OPERATIONS {
            fail!(
                Span::UNDEFINED,
                "after inlining, the entry point has more than {OPERATIONS} operations"
            );
        }
        Ok(())
    }

    fn entry_point(&mut self) -> CompileResult {
        let ValidModule { module, info } = self.valid;
        for (handle, _) in module.global_variables.iter() {
            if !info.get_entry_point(0)[handle].is_empty() {
                let span = module.global_variables.get_span(handle);
                self.builder
                    .at(span, || self.global(handle))
                    .map_err(|diagnostic| diagnostic.or_span(span))?;
            }
        }
        let function = &module.entry_points[0].function;
        let mut arguments = Vec::new();
        for argument in &function.arguments {
            arguments.push(match self.ty(argument.ty) {
                ty @ TypeInner::Struct { members, .. } => {
                    let parts = members
                        .iter()
                        .map(|member| self.built_in(&member.binding))
                        .collect::<CompileResult<_>>()?;
                    self.compose(ty, parts)?
                }
                _ => self.built_in(&argument.binding)?,
            });
        }
        self.call(function, info.get_entry_point(0), arguments, None)
    }

    fn global(&mut self, handle: Resource) -> CompileResult {
        let global = &self.valid.module.global_variables[handle];
        let ty = self.ty(global.ty);
        let at = match global.space {
            AddressSpace::Uniform | AddressSpace::Storage { .. } => return Ok(()),
            AddressSpace::WorkGroup => {
                let bytes = front::size_of(&self.valid.module, ty)? as u32;
                self.memory(Memory::new(Space::Workgroup, bytes))
            }
            AddressSpace::Private => {
                let at = self.private(ty)?;
                let first = match global.init {
                    Some(first) => self.constant(first)?,
                    None => self.zero(ty)?,
                };
                self.store(&at, ty, &first)?;
                at
            }
            AddressSpace::Immediate => {
                let at = self.private(ty)?;
                self.store_words(&at, ty, convention::immediates(self.bindings))?;
                at
            }
            space => {
                return Err(Diagnostic::unsupported(
                    Span::UNDEFINED,
                    &format!("the address space {space:?} is"),
                ));
            }
        };
        self.globals.insert(handle, at);
        Ok(())
    }

    fn built_in(&self, binding: &Option<naga::Binding>) -> CompileResult<Val<'a>> {
        let builder = self.builder;
        let axes = |each: &dyn Fn(usize) -> Term<'a>| (0..3).map(each).collect();
        let one = |input| smallvec![builder.input(input)];
        let Some(naga::Binding::BuiltIn(built_in)) = binding else {
            return Err(Diagnostic::unsupported(
                Span::UNDEFINED,
                "inputs other than built-ins are",
            ));
        };
        Ok(Val::Scalars(match built_in {
            BuiltIn::GlobalInvocationId => axes(&|axis| {
                builder.input(Input::Item(axis)) + builder.group_id(axis) * self.size[axis]
            }),
            BuiltIn::LocalInvocationId => axes(&|axis| builder.input(Input::Item(axis))),
            BuiltIn::WorkGroupId => axes(&|axis| builder.group_id(axis)),
            BuiltIn::NumWorkGroups => {
                axes(&|axis| builder.input(Input::Word(convention::groups(axis))))
            }
            BuiltIn::LocalInvocationIndex => smallvec![builder.item_index(self.size)],
            BuiltIn::SubgroupInvocationId => one(Input::Lane),
            BuiltIn::SubgroupId => one(Input::Subgroup),
            BuiltIn::NumSubgroups => one(Input::Subgroups),
            BuiltIn::SubgroupSize => one(Input::SubgroupSize),
            other => {
                return Err(Diagnostic::unsupported(
                    Span::UNDEFINED,
                    &format!("the built-in {other:?} is"),
                ));
            }
        }))
    }
}
