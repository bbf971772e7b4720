//! Generates machine code for the `host` backend, through Cranelift.
//!
//! One call runs one workgroup, as batches of up to 16 items in vector lanes. The code between two
//! barriers is a loop over the batches, and what lives across a barrier is kept in the batch's frame.
//!
//! | Step | Modules |
//! |---|---|
//! | Rewrite the IR | `split` makes functions of it, and `schedule` orders their statements |
//! | Analyse it | `order`, `width`, `uniformity` with its `shape`s, `layout` and `idle` |
//! | Translate it | `function`, `control` and `values`, over a batch's `lanes`, `mask`, `operation`s and `memory` |
//! | Compile and load | `code` |

mod address;
mod code;
mod control;
mod function;
mod idle;
mod lanes;
mod layout;
mod mask;
mod memory;
mod operation;
mod order;
mod schedule;
mod shape;
mod split;
mod uniformity;
mod values;
mod width;

use std::cell::RefCell;
use std::mem;

use cranelift_codegen::ir::{Function, types};
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use serde::{Deserialize, Serialize};
use ur_core::{Group, HostKernel, Instructions};

use self::code::Linker;
use self::idle::Batches;
use self::layout::{GROUP_ID, Layout, POINTERS, UNUSED_CELL, ZERO_CELL};
use self::order::Order;
use self::split::Program;
use self::uniformity::Uniformity;
use crate::convention;
use crate::front::{CompileResult, Diagnostic, fail};
use crate::ir::{Kernel, Span};
use crate::pass::{Accesses, Profile, SubgroupInputs, Subgroups};

/// The number of lanes in one of Cranelift's vectors.
const VECTOR_LANES: u32 = 4;
/// The number of lanes in the widest batch.
const MAX_LANES: u32 = 16;
/// Beyond this many statements, wide batches and second copies cost more build time than they save.
const LARGE_STATEMENTS: usize = 3000;
/// Unrolling saves only a loop's scalar counter here, so its use is to make indices constant.
const UNROLL_BUDGET: usize = 128;
/// With one item in a workgroup, an operation is one instruction and not four, and the counter costs as much.
const SCALAR_UNROLL_BUDGET: usize = 4 * UNROLL_BUDGET;
/// The most stack that a kernel may use: a quarter of a thread's usual stack.
const MAX_STACK_BYTES: u32 = 512 << 10;

/// A program, with all that its translation needs to know of it.
struct Plan<'a> {
    program: &'a Program,
    shapes: Uniformity,
    layout: Layout,
    batches: Vec<Batches>,
    is_large: bool,
}

/// A kernel's machine code before it is loaded. It holds no address, so another process can load it.
#[derive(Serialize, Deserialize)]
pub(super) struct Image {
    name: String,
    linker: Linker,
    buffers: usize,
    bindings: usize,
    /// The offset of the hidden arguments in scratch memory.
    words: usize,
    /// The size of the hidden arguments, in bytes.
    word_bytes: usize,
    /// The size of scratch memory, in cache lines.
    lines: usize,
}

/// A cache line of scratch memory.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Describes this processor to the passes, as it runs `kernel`.
pub(crate) fn profile(kernel: &Kernel) -> Profile {
    #[cfg(target_arch = "x86_64")]
    let has_fma = is_x86_feature_detected!("fma") && is_x86_feature_detected!("avx");
    #[cfg(not(target_arch = "x86_64"))]
    let has_fma = true;
    let mut instructions = Instructions::PACKED_DOT;
    instructions.set(Instructions::FMA, has_fma);
    let subgroups = Subgroups {
        size: Some(VECTOR_LANES),
        inputs: SubgroupInputs::Lane,
        has_ballot: true,
        ..Subgroups::default()
    };
    Profile {
        instructions,
        has_f64: true,
        subgroups,
        accesses: Accesses::Wide,
        unroll_budget: if kernel.items() == 1 { SCALAR_UNROLL_BUDGET } else { UNROLL_BUDGET },
        has_calls: true,
        ..Profile::default()
    }
}

/// Cranelift's version, and the processor and features that it compiles for.
pub(super) fn compiler() -> String {
    let target = native_isa().ok().map(|isa| {
        let features: Vec<_> = isa.isa_flags().iter().map(ToString::to_string).collect();
        format!("{} {}", isa.triple(), features.join(" "))
    });
    format!("{} {}", cranelift_codegen::VERSION, target.unwrap_or_default())
}

fn cranelift_error(error: impl std::fmt::Debug) -> Diagnostic {
    Diagnostic::new(Span::UNDEFINED, format!("Cranelift failed: {error:?}"))
}

fn native_isa() -> CompileResult<OwnedTargetIsa> {
    let mut flags = settings::builder();
    let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
    let chosen = [
        ("opt_level", "none"),
        ("enable_verifier", verifies),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ];
    chosen
        .into_iter()
        .try_for_each(|(name, value)| flags.set(name, value))
        .map_err(cranelift_error)?;
    let isa = cranelift_native::builder()
        .map_err(cranelift_error)?
        .finish(settings::Flags::new(flags))
        .map_err(cranelift_error)?;
    if isa.pointer_type() != types::I64 {
        return Err(Diagnostic::unsupported(
            Span::UNDEFINED,
            "a processor with 32-bit addresses is",
        ));
    }
    Ok(isa)
}

/// Gives `each` the kernel's functions in Cranelift's IR, with the entry point last.
fn translate(
    kernel: &Kernel,
    mut each: impl FnMut(Function, &dyn TargetIsa) -> CompileResult,
) -> CompileResult<Layout> {
    let isa = native_isa()?;
    let program = split::split(kernel.clone());
    let order = Order::new(&program);
    let is_large = order.entries.len() > LARGE_STATEMENTS;
    let lanes = width::choose(&program, &order, is_large);
    let shapes = uniformity::analyse(&program, &order, lanes);
    let layout = Layout::new(&program, &order, &shapes, lanes);
    let mut plan = Plan { program: &program, shapes, layout, batches: Vec::new(), is_large };
    plan.batches = idle::busy_batches(&plan);
    for index in 0..=program.kinds.len() {
        each(function::translate(&plan, index, &*isa), &*isa)?;
    }
    Ok(plan.layout)
}

pub(crate) fn print(kernel: &Kernel) -> CompileResult<String> {
    let mut text = String::new();
    translate(kernel, |function, _| {
        text += &function.display().to_string();
        Ok(())
    })?;
    Ok(text)
}

pub(super) fn compile(kernel: &Kernel) -> CompileResult<Image> {
    let mut linker = Linker::default();
    let layout = translate(kernel, |function, isa| linker.add(function, isa))?;
    let stack = linker.stack_bytes();
    if stack > MAX_STACK_BYTES {
        fail!(
            Span::UNDEFINED,
            "on the host its values need {stack} bytes of stack, but may have {MAX_STACK_BYTES}"
        );
    }
    Ok(Image {
        name: kernel.name.clone(),
        linker,
        buffers: kernel.buffers().count(),
        bindings: kernel.bindings,
        words: layout.words,
        word_bytes: 4 * kernel.words,
        lines: layout.scratch_bytes(kernel.items()).div_ceil(size_of::<Line>()),
    })
}

impl Image {
    /// Loads the code as a closure. Launching that is sound only with arguments that `Kernel::launch`
    /// has checked.
    pub(super) fn load(&self) -> CompileResult<HostKernel> {
        let Self { buffers, bindings, words, word_bytes, lines, .. } = *self;
        let code = self.linker.load()?;
        Ok(HostKernel::new(&self.name, buffers + 1, move |group: &Group<'_>| {
            thread_local!(static SCRATCH: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) });
            SCRATCH.with_borrow_mut(|scratch| {
                if scratch.len() < lines {
                    scratch.resize(lines, Line([0; _]));
                }
                // SAFETY: a line is 64 initialised bytes, and there are at least `lines` of them.
                let bytes = unsafe {
                    std::slice::from_raw_parts_mut(
                        scratch.as_mut_ptr().cast::<u8>(),
                        lines * size_of::<Line>(),
                    )
                };
                let mut put =
                    |at: usize, value: &[u8]| bytes[at..at + value.len()].copy_from_slice(value);
                let values = &group.bytes(buffers)[..word_bytes];
                put(ZERO_CELL, &[0; UNUSED_CELL - ZERO_CELL]);
                put(GROUP_ID, bytemuck::bytes_of(&group.id().map(|id| id as u32)));
                put(words, values);
                for buffer in 0..buffers {
                    let word = |index: usize| u32::from_ne_bytes(values.as_chunks().0[index]);
                    let offset =
                        if buffer < bindings { word(convention::offset(buffer)) } else { 0 };
                    let address = group.pointer(buffer).expose_provenance() + offset as usize;
                    put(POINTERS + 8 * buffer, &address.to_ne_bytes());
                }
                // SAFETY: the entry point has this signature, in the platform's calling convention. It
                // keeps within its scratch memory, and within the buffers by the lengths in the words.
                unsafe {
                    mem::transmute::<*const u8, unsafe extern "C" fn(*mut u8)>(code.start())(
                        bytes.as_mut_ptr(),
                    );
                }
            });
        }))
    }
}
