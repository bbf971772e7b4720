//! Generates machine code for the `host` backend, through Cranelift.
//!
//! One call runs one workgroup, as batches of 4, 8 or 16 items in vector lanes. A value that is
//! uniform in a batch stays scalar, and a divergent branch runs under a mask. A barrier ends a loop
//! over the batches, and values that are live across it are spilled to the batch's frame.

mod code;
mod control;
mod lanes;
mod layout;
mod memory;
mod operation;

use std::cell::RefCell;
use std::mem;

use crate::front::Span;
use cranelift_codegen::ir::{AbiParam, types};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use smallvec::SmallVec;
use ur_core::{Group, HostKernel};

use self::code::Code;
use self::layout::Layout;
use crate::convention;
use crate::front::{CompileResult, Diagnostic, fail};
use crate::ir::{Kernel, Ty, walk};
use crate::pass::{Profile, SubgroupInputs, Subgroups};

/// The number of lanes in one of Cranelift's vectors.
const VECTOR_LANES: u32 = 4;
/// Beyond this many statements, wider batches cost more compile time than they save.
const MAX_WIDE_BATCH_STATEMENTS: usize = 1500;
/// The most stack that a kernel may use: a quarter of a thread's usual stack.
const MAX_STACK_BYTES: u32 = 512 << 10;

/// A compiled kernel. It takes the call's arguments, the layout's table, and scratch memory of the
/// layout's size.
type Entry = unsafe extern "C" fn(*const u64, *const u8, *mut u8);

fn cranelift_error(error: impl std::fmt::Debug) -> Diagnostic {
    Diagnostic::new(Span::UNDEFINED, format!("Cranelift failed: {error:?}"))
}

/// Describes the target to the passes.
pub(crate) fn profile() -> Profile {
    let subgroups = Subgroups {
        size: Some(VECTOR_LANES),
        inputs: SubgroupInputs::Lane,
        has_ballot: true,
        ..Subgroups::default()
    };
    Profile { has_f64: true, subgroups, unroll_budget: 256, ..Profile::default() }
}

fn batch_lanes(kernel: &Kernel, uses_subgroups: bool) -> u32 {
    let mut statements = 0;
    walk(&kernel.body, &mut |_| statements += 1);
    let is_narrow =
        uses_subgroups || statements > MAX_WIDE_BATCH_STATEMENTS || kernel.uses(Ty::is_wide);
    [16, 8]
        .into_iter()
        .find(|&lanes| !is_narrow && kernel.size[0].is_multiple_of(lanes))
        .unwrap_or(VECTOR_LANES)
}

/// Translates a kernel to a Cranelift function for this processor, and lays out its memory.
fn translate(
    kernel: &Kernel,
) -> CompileResult<(OwnedTargetIsa, cranelift_codegen::Context, Layout)> {
    let mut flags = settings::builder();
    let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
    let chosen = [
        ("opt_level", "speed"),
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
    let mut context = cranelift_codegen::Context::new();
    context.func.signature.call_conv = isa.default_call_conv();
    context.func.signature.params = vec![AbiParam::new(types::I64); 3];
    let lanes = batch_lanes(kernel, kernel.uses_subgroups());
    let layout = Layout::new(kernel, lanes);
    control::translate(kernel, &layout, &mut context.func, isa.frontend_config())?;
    Ok((isa, context, layout))
}

pub(crate) fn print(kernel: &Kernel) -> CompileResult<String> {
    translate(kernel).map(|(_, context, _)| context.func.display().to_string())
}

/// Compiles a kernel to a closure. Launching that is sound only with arguments that
/// `Kernel::launch` has checked.
pub(crate) fn compile(kernel: &Kernel) -> CompileResult<HostKernel> {
    let (isa, mut context, Layout { table, scratch_bytes, .. }) = translate(kernel)?;
    let compiled = context
        .compile(&*isa, &mut Default::default())
        .map_err(|error| cranelift_error(error.inner))?;
    let stack = compiled.buffer.frame_layout().map_or(0, |frame| frame.frame_to_fp_offset);
    if stack > MAX_STACK_BYTES {
        fail!(
            Span::UNDEFINED,
            "on the host its values need {stack} bytes of stack, but may have {MAX_STACK_BYTES}"
        );
    }
    let code = Code::load(compiled, &*isa)?;
    let (buffers, bindings) = (kernel.buffers().count(), kernel.bindings);
    Ok(HostKernel::new(&kernel.name, buffers + 1, move |group: &Group<'_>| {
        thread_local!(static SCRATCH: RefCell<Vec<u128>> = const { RefCell::new(Vec::new()) });
        // SAFETY: `translate` gave the function this signature, in the platform's calling convention.
        let entry = unsafe { mem::transmute::<*const u8, Entry>(code.start()) };
        let mut arguments: SmallVec<[u64; 32]> =
            group.id().into_iter().map(|id| id as u64).collect();
        let words = group.bytes(buffers).as_chunks().0;
        let word = |at: usize| u64::from(u32::from_ne_bytes(words[at]));
        arguments.extend((0..buffers).map(|at| {
            let offset = if at < bindings { word(convention::offset(at)) } else { 0 };
            group.pointer(at).expose_provenance() as u64 + offset
        }));
        arguments.extend((0..words.len()).map(word));
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.resize(scratch.len().max(scratch_bytes.div_ceil(size_of::<u128>())), 0);
            // SAFETY: the code keeps within its scratch memory, its table, and the buffers by the lengths
            // that the launch has given it.
            unsafe { entry(arguments.as_ptr(), table.as_ptr(), scratch.as_mut_ptr().cast()) }
        });
    }))
}
