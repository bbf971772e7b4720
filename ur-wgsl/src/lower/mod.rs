//! Lowering from naga's module to the IR, which `Module::compile` does once for all targets. Calls
//! are inlined, vectors and matrices become scalars, and arrays and structs are laid out in memory.
//! Every index is clamped, so no address in the result is out of bounds.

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

use crate::Interface;
use crate::front::{self, CompileResult, Diagnostic, Resource, ValidModule, fail};
use crate::ir::{Address, Builder, Input, Kernel, Label, Level, Memory, Space, StmtKind, Term, Ty};
use crate::limits::{GROUP_PRIVATE_BYTES, OPERATIONS, PRIVATE_BYTES};
use crate::pass::{self, Pass, Profile, Stage, uniformity};

/// A scalar, a vector, or a matrix column by column.
type Scalars<'a> = SmallVec<[Term<'a>; 4]>;

/// An expression's value.
#[derive(Clone)]
enum Val<'a> {
    Scalars(Scalars<'a>),
    /// A pointer, or an array or struct that is stored at this address and does not change.
    Address(Address),
}

/// The place in the source that needs a private memory. Functions do not recurse, so all calls can
/// share one large memory for a site.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Site {
    Global(Resource),
    Local(Option<Handle<Function>>, Handle<naga::LocalVariable>),
    Result(Option<Handle<Function>>, Handle<Expression>),
    Argument(usize),
    Discarded(Handle<Function>),
}

struct Lowerer<'a> {
    builder: &'a Builder,
    valid: &'a ValidModule,
    size: [u32; 3],
    memories: Vec<Memory>,
    globals: HashMap<Resource, Address>,
    /// For each buffer that ends in a runtime-sized array, the index of the word that holds its
    /// length.
    lengths: HashMap<usize, usize>,
    large: HashMap<Site, usize>,
    tables: HashMap<Arc<[u8]>, usize>,
    constants: HashMap<Handle<Expression>, Val<'a>>,
    private_bytes: u64,
    /// A count of the work that produced no statement, which has a limit too.
    steps: usize,
    depth: usize,
}

/// The state of one inlined call of a function.
struct Frame<'a> {
    handle: Option<Handle<Function>>,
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
        _ => Ty::F32,
    }
}

/// Lowers the module's one entry point, whose name is at `span`. Its words are the length of each
/// runtime-sized array, followed by the immediate data.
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
        lengths: HashMap::new(),
        large: HashMap::new(),
        tables: HashMap::new(),
        constants: HashMap::new(),
        private_bytes: 0,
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
        if binding.ty.runtime_array().is_some() {
            lowerer.lengths.insert(at.memory, lowerer.lengths.len());
        }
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
        words: lowerer.lengths.len() + immediate_words as usize,
        memories: lowerer.memories,
        body,
        counts: builder.counts(),
    };
    pass::debug_verify(&kernel, Stage::Lowering);
    Pass::Promote.run(&mut kernel, Profile::default());
    let bytes = |test: fn(&Space) -> bool| {
        kernel
            .internal_memories()
            .filter(|(_, memory)| test(&memory.space))
            .map(|(_, memory)| u64::from(memory.bytes))
            .sum()
    };
    check_private(bytes(|space| *space == Space::Private), kernel.size)?;
    memory::check_constants(bytes(|space| matches!(space, Space::Constant(_))))?;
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
        if self.memories.iter().any(|memory| memory.space == Space::Workgroup) {
            self.barrier(false);
        }
        let function = &module.entry_points[0].function;
        let mut arguments = Vec::new();
        for (index, argument) in function.arguments.iter().enumerate() {
            arguments.push(match self.ty(argument.ty) {
                ty @ TypeInner::Struct { members, .. } => {
                    let parts = members
                        .iter()
                        .map(|member| self.built_in(&member.binding))
                        .collect::<CompileResult<_>>()?;
                    self.compose(Some(Site::Argument(index)), ty, parts)?
                }
                _ => self.built_in(&argument.binding)?,
            });
        }
        self.call(None, function, info.get_entry_point(0), arguments, None)
    }

    fn global(&mut self, handle: Resource) -> CompileResult {
        let global = &self.valid.module.global_variables[handle];
        let ty = self.ty(global.ty);
        let at = match global.space {
            AddressSpace::Uniform | AddressSpace::Storage { .. } => return Ok(()),
            AddressSpace::WorkGroup => {
                self.workgroup_variable(front::size_of(&self.valid.module, ty)? as u32)
            }
            AddressSpace::Private => {
                let at = self.private(Site::Global(handle), ty)?;
                let first = match global.init {
                    Some(first) => self.constant(first)?,
                    None => self.zero(ty)?,
                };
                self.store(&at, ty, &first)?;
                at
            }
            AddressSpace::Immediate => {
                let at = self.private(Site::Global(handle), ty)?;
                self.store_words(&at, ty, self.lengths.len())?;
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

    /// Declares a workgroup variable, which the items zero together, one word each per iteration.
    fn workgroup_variable(&mut self, bytes: u32) -> Address {
        let (builder, words, items) =
            (self.builder, bytes.div_ceil(4), self.size.iter().product::<u32>());
        let (at, own) = (
            self.memory(Memory { space: Space::Workgroup, bytes: 4 * words, alignment: 16 }),
            builder.item_index(self.size),
        );
        builder.repeat(words.div_ceil(items), |iteration| {
            let word = own + iteration * items;
            let indices = smallvec![(word.min(words - 1).value, 4)];
            let cell = Address { indices, bytes: 4, ..at.clone() };
            let store = builder.statement(StmtKind::Store(cell, word.constant(0).value));
            builder.push(StmtKind::If(word.lt(words).value, vec![store], Vec::new()));
        });
        at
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
                builder.input(Input::Item(axis))
                    + builder.input(Input::Group(axis)) * self.size[axis]
            }),
            BuiltIn::LocalInvocationId => axes(&|axis| builder.input(Input::Item(axis))),
            BuiltIn::WorkGroupId => axes(&|axis| builder.input(Input::Group(axis))),
            BuiltIn::NumWorkGroups => axes(&|axis| builder.input(Input::Groups(axis))),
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
