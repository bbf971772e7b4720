//! Lowering from the typed tree to the IR, which `Module::compile` does once for all targets. Most
//! calls are inlined, vectors and matrices become scalars, and arrays and structs are laid out in
//! memory. Every index is checked, by the guard of its address.

mod arithmetic;
mod bits;
mod builtin;
mod call;
mod constant;
mod cooperative;
mod double;
mod expression;
mod geometry;
mod math;
mod memory;
mod plan;
mod report;
mod statement;
mod subgroup;
mod texture;

use std::collections::HashMap;

use smallvec::{SmallVec, smallvec};

use self::call::Shared;
use self::constant::Tables;
use self::memory::Pointer;
use self::report::Checks;
use crate::front::tree::{self, FunctionId, GlobalId, Program};
use crate::front::types::{self, Scalar, Type};
use crate::front::{CompileResult, Resources, Span, fail};
use crate::ir::{Address, Builder, Input, Kernel, Label, Memory, Space, Stmt, Term, Ty};
use crate::limits::{self, OPERATIONS};
use crate::report::Reporter;
use crate::{Interface, convention, pass};

/// A scalar, a vector, a matrix column by column, or one cooperative matrix.
type Scalars<'a> = SmallVec<[Term<'a>; 4]>;

/// An expression's value.
#[derive(Clone)]
enum Val<'a> {
    Scalars(Scalars<'a>),
    /// An array or a struct that is stored at this address, and does not change while it is in use.
    Stored(Box<Address>),
    /// A pointer or a reference.
    Pointer(Box<Pointer<'a>>),
    /// A texture's memory, and the index of the first of its hidden arguments.
    Texture {
        memory: usize,
        word: usize,
    },
    /// The index of a sampler's hidden argument.
    Sampler {
        word: usize,
    },
}

impl<'a> Val<'a> {
    /// The result of a function that returns no value.
    fn nothing() -> Self {
        Self::Scalars(Scalars::new())
    }

    fn pointer_to(at: Address) -> Self {
        Self::Pointer(Box::new(Pointer { at, element: None }))
    }

    fn scalars(self) -> Scalars<'a> {
        let Self::Scalars(scalars) = self else {
            unreachable!("the checker has found a number here")
        };
        scalars
    }

    fn address(&self) -> &Address {
        match self {
            Self::Stored(at) => at,
            Self::Pointer(pointer) => &pointer.at,
            _ => unreachable!("the checker has found something in memory here"),
        }
    }
}

impl<'a> From<Term<'a>> for Val<'a> {
    fn from(term: Term<'a>) -> Self {
        Self::Scalars(smallvec![term])
    }
}

struct Lowerer<'a> {
    builder: &'a Builder,
    program: &'a Program,
    size: [u32; 3],
    memories: Vec<Memory>,
    globals: HashMap<GlobalId, Val<'a>>,
    tables: Tables,
    /// For each function, whether its calls share one copy of its code.
    is_shared: Vec<bool>,
    shared: HashMap<FunctionId, Shared>,
    /// The bodies of the shared functions.
    functions: Vec<Vec<Stmt>>,
    frame: Frame<'a>,
    /// Set in checked mode.
    checks: Option<Checks>,
    /// The report buffer's memory, once the kernel needs it.
    report: Option<usize>,
    /// The words from one message of `debugPrintf` to the next.
    message_words: u32,
    /// A count of the work that produced no statement, which has a limit too.
    steps: usize,
}

/// The state of the call whose body is being lowered.
#[derive(Default)]
struct Frame<'a> {
    locals: Vec<Val<'a>>,
    /// Where `return` jumps to, and where it stores its value.
    exit: Option<(Label, Option<Address>)>,
    breaks: Vec<Label>,
    continues: Vec<Label>,
}

fn ty_of(scalar: Scalar) -> Ty {
    match scalar {
        Scalar::Bool => Ty::Bool,
        Scalar::U32 => Ty::U32,
        Scalar::I32 | Scalar::AbstractInt => Ty::I32,
        Scalar::U64 => Ty::U64,
        Scalar::I64 => Ty::I64,
        Scalar::F16 => Ty::F16,
        Scalar::F32 | Scalar::AbstractFloat => Ty::F32,
        Scalar::F64 => Ty::F64,
    }
}

/// Lowers a specialised program.
pub(crate) fn lower(
    program: &Program,
    interface: &Interface,
    Resources { bindings, samplers }: &Resources,
    is_checked: bool,
) -> CompileResult<(Kernel, Reporter)> {
    let (builder, span) = (Builder::default(), program.entry_point().0.span);
    let mut lowerer = Lowerer {
        builder: &builder,
        program,
        size: interface.workgroup_size,
        memories: Vec::new(),
        globals: HashMap::new(),
        tables: Tables::default(),
        is_shared: plan::shared_functions(program)?,
        shared: HashMap::new(),
        functions: Vec::new(),
        frame: Frame::default(),
        checks: None,
        report: None,
        message_words: convention::report::message_words(&program.formats),
        steps: 0,
    };
    let immediate_bytes = interface.immediates.as_ref().map_or(0, |data| data.ty.size as usize);
    let mut word = convention::textures(bindings.len(), immediate_bytes);
    for (binding, &global) in interface.bindings.iter().zip(bindings) {
        let (bytes, alignment) = (binding.ty.size as u32, binding.ty.alignment as u32);
        let space = Space::Buffer { writes: binding.is_written() };
        let at = lowerer.memory(Memory { space, bytes, alignment });
        if binding.texture.is_some() {
            lowerer.globals.insert(global, Val::Texture { memory: at.memory, word });
            word += convention::TEXTURE_WORDS;
        } else {
            lowerer.globals.insert(global, Val::pointer_to(at));
        }
    }
    lowerer
        .globals
        .extend(samplers.iter().zip(word..).map(|(&id, word)| (id, Val::Sampler { word })));
    let first_immediate = convention::immediates(bindings.len());
    let body = lowerer.at(span, |lowerer| {
        lowerer.list(|lowerer| lowerer.entry_point(first_immediate, is_checked))
    })?;
    let name = interface
        .name
        .chars()
        .map(|character| if character.is_ascii_alphanumeric() { character } else { '_' });
    let mut kernel = Kernel {
        // OpenCL C forbids the name `main`, and each target has reserved words.
        name: "wgsl_".chars().chain(name.take(100)).collect(),
        span,
        size: interface.workgroup_size,
        bindings: bindings.len(),
        words: word + samplers.len(),
        memories: lowerer.memories,
        body,
        functions: lowerer.functions,
        subgroups_diverge: program.subgroups_diverge,
        report: lowerer.report,
        counts: builder.counts(),
        ..Kernel::default()
    };
    let usage = pass::after_lowering(&mut kernel);
    check_private(usage.private_bytes, kernel.size)
        .and_then(|()| constant::check_size(usage.constant_bytes))
        .map_err(|diagnostic| diagnostic.or_span(span))?;
    let sites = lowerer.checks.map_or_else(Vec::new, |checks| checks.sites);
    Ok((kernel, Reporter { sites, formats: program.formats.clone() }))
}

fn check_private(bytes: u64, size: [u32; 3]) -> CompileResult {
    let items = size.iter().product::<u32>();
    let limit = limits::private_bytes(items);
    if bytes > limit.into() {
        fail!(
            Span::UNDEFINED,
            "an item needs {bytes} bytes of private memory, but the limit is {limit} in a workgroup of {items}"
        );
    }
    Ok(())
}

impl<'a> Lowerer<'a> {
    /// Counts work, and fails if the entry point has grown beyond the limit on operations.
    fn count_work(&mut self, steps: usize) -> CompileResult {
        self.steps += steps;
        let checks = self.checks.as_ref().map_or(0, |checks| checks.operations);
        if self.builder.written() - checks > OPERATIONS || self.steps > 8 * OPERATIONS {
            fail!(Span::UNDEFINED, "the entry point compiles to more than {OPERATIONS} operations");
        }
        Ok(())
    }

    /// Lowers a part of the source. Its statements and its errors get this span.
    fn at<T>(
        &mut self,
        span: Span,
        part: impl FnOnce(&mut Self) -> CompileResult<T>,
    ) -> CompileResult<T> {
        let builder = self.builder;
        let result = self.count_work(1).and_then(|()| builder.at(span, || part(self)));
        result.map_err(|diagnostic| diagnostic.or_span(span))
    }

    /// Collects the statements that `part` appends into a list of their own.
    fn list(&mut self, part: impl FnOnce(&mut Self) -> CompileResult) -> CompileResult<Vec<Stmt>> {
        let (list, outcome) = self.builder.list(|| part(self));
        outcome.map(|()| list)
    }

    fn entry_point(&mut self, first_immediate: usize, is_checked: bool) -> CompileResult {
        let program = self.program;
        for id in program.used_globals() {
            let global = &program.globals[id];
            if global.slot.is_none() {
                let at = self.at(global.span, |lowerer| lowerer.global(global, first_immediate))?;
                self.globals.insert(id, Val::pointer_to(at));
            }
        }
        if is_checked {
            self.start_checks();
        }
        let (function, entry_point) = program.entry_point();
        let mut arguments = Vec::new();
        for ((inputs, _), parameter) in entry_point.inputs.iter().zip(&function.locals) {
            let parts = inputs.iter().map(|&input| Val::Scalars(self.input(input))).collect();
            arguments.push(self.construct(&parameter.ty, parts)?);
        }
        self.inline(function, arguments)?;
        self.finish_checks();
        Ok(())
    }

    /// Makes and initialises the memory of a variable that is no binding.
    fn global(
        &mut self,
        global: &'a tree::Global,
        first_immediate: usize,
    ) -> CompileResult<Address> {
        let ty = &global.ty;
        if global.space == types::Space::Workgroup {
            return Ok(self.memory(Memory::new(Space::Workgroup, ty.size())));
        }
        let at = self.private(ty)?;
        if global.space == types::Space::Immediate {
            self.store_words(&at, ty, first_immediate);
        } else {
            let first = match &global.initialiser {
                Some(first) => self.value(first)?,
                None => self.read(Address::zeros(), ty),
            };
            self.store(&at, ty, &first)?;
        }
        Ok(at)
    }

    fn input(&self, input: tree::Input) -> Scalars<'a> {
        use tree::Input::*;
        let (builder, size) = (self.builder, self.size);
        let item = |axis| builder.input(Input::Item(axis));
        let groups = |axis| builder.input(Input::Word(convention::groups(axis)));
        let global = |axis| item(axis) + builder.group_id(axis) * size[axis];
        let axes = |each: &dyn Fn(usize) -> Term<'a>| (0..3).map(each).collect();
        let linear = |id: &dyn Fn(usize) -> Term<'a>, count: &dyn Fn(usize) -> Term<'a>| {
            smallvec![id(0) + (id(1) + id(2) * count(1)) * count(0)]
        };
        match input {
            LocalInvocationId => axes(&item),
            LocalInvocationIndex => smallvec![builder.item_index(size)],
            GlobalInvocationId => axes(&global),
            GlobalInvocationIndex => linear(&global, &|axis| groups(axis) * size[axis]),
            WorkgroupId => axes(&|axis| builder.group_id(axis)),
            WorkgroupIndex => linear(&|axis| builder.group_id(axis), &groups),
            NumWorkgroups => axes(&groups),
            SubgroupInvocationId => smallvec![builder.input(Input::Lane)],
            SubgroupId => smallvec![builder.input(Input::Subgroup)],
            NumSubgroups => smallvec![builder.input(Input::Subgroups)],
            SubgroupSize => smallvec![builder.input(Input::SubgroupSize)],
            Graphics => unreachable!("the checker gives a compute shader no such input"),
        }
    }
}

/// The IR type of the scalars in a `ty`, or of a cooperative matrix.
fn term_type(ty: &Type) -> Ty {
    match ty {
        &Type::Cooperative(matrix) => cooperative::ty_of(matrix),
        _ => ty_of(ty.scalar().expect("a value that is held in terms has scalars")),
    }
}
