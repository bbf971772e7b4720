//! Executable memory for the functions of one kernel.
//!
//! `Image::load` loads its machine code here rather than through Cranelift's `JITModule`, which logs
//! every function that it defines at the level INFO, into the log of whatever program embeds us. The
//! memory is never writable and executable at once, and is freed when its `Code` is dropped.

use std::slice;
use std::sync::Mutex;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{ExternalName, Function, LibCall};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{Context, FinalizedRelocTarget};
use cranelift_jit::{BranchProtection, JITMemoryKind, JITMemoryProvider, SystemMemoryProvider};
use serde::{Deserialize, Serialize};

use super::cranelift_error;
use crate::front::CompileResult;

/// Functions start at a cache line, so that their loops are aligned alike in every build.
const FUNCTION_ALIGNMENT: usize = 64;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Target {
    /// The function with this index.
    Function(usize),
    /// The function with this index in `library`.
    Library(usize),
}

/// Compiles functions one by one. A call names its callee by its index in that order.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Linker {
    bytes: Vec<u8>,
    /// The offset of each function in `bytes`.
    starts: Vec<usize>,
    /// The offset of each address that is to be filled in.
    relocations: Vec<(usize, Target)>,
    /// For each function, the size of its stack frame and its callees.
    frames: Vec<(u32, Vec<usize>)>,
}

/// Functions in executable memory.
pub(super) struct Code {
    /// The mutex is never locked: it only makes the provider `Sync`.
    memory: Mutex<SystemMemoryProvider>,
    address: usize,
}

impl Linker {
    pub(super) fn add(&mut self, function: Function, isa: &dyn TargetIsa) -> CompileResult {
        let names = function.params.user_named_funcs().clone();
        let mut context = Context::for_function(function);
        let compiled = context
            .compile(isa, &mut Default::default())
            .map_err(|error| cranelift_error(error.inner))?;
        let start = self.bytes.len().next_multiple_of(FUNCTION_ALIGNMENT);
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(compiled.code_buffer());
        self.starts.push(start);
        for relocation in compiled.buffer.relocs() {
            let target = match (relocation.kind, &relocation.target, relocation.addend) {
                (Reloc::Abs8, FinalizedRelocTarget::ExternalName(name), 0) => match *name {
                    ExternalName::User(name) => Some(Target::Function(names[name].index as usize)),
                    ExternalName::LibCall(call) => {
                        library().iter().position(|&(known, _)| known == call).map(Target::Library)
                    }
                    _ => None,
                },
                _ => None,
            };
            let target = target.ok_or_else(|| cranelift_error(relocation))?;
            self.relocations.push((start + relocation.offset as usize, target));
        }
        let frame = compiled.buffer.frame_layout().map_or(0, |frame| frame.frame_to_fp_offset);
        self.frames.push((frame, names.values().map(|name| name.index as usize).collect()));
        Ok(())
    }

    /// The most stack that a call of the last function can use. No function is recursive.
    pub(super) fn stack_bytes(&self) -> u32 {
        fn depth(index: usize, frames: &[(u32, Vec<usize>)], known: &mut [Option<u32>]) -> u32 {
            known[index].unwrap_or_else(|| {
                let (own, callees) = &frames[index];
                let deepest = callees.iter().map(|&callee| depth(callee, frames, known)).max();
                // The return address and the frame pointer.
                *known[index].insert(deepest.unwrap_or(0).saturating_add(own + 16))
            })
        }
        depth(self.frames.len() - 1, &self.frames, &mut vec![None; self.frames.len()])
    }

    pub(super) fn load(&self) -> CompileResult<Code> {
        let mut code = Code { memory: Mutex::new(SystemMemoryProvider::new()), address: 0 };
        let memory = code.memory.get_mut().map_err(cranelift_error)?;
        let start = memory
            .allocate(self.bytes.len(), FUNCTION_ALIGNMENT as u64, JITMemoryKind::Executable)
            .map_err(cranelift_error)?;
        // SAFETY: `start` points to `bytes.len()` newly mapped bytes, which are writable until
        // `finalize` and which nothing else refers to.
        let loaded = unsafe { slice::from_raw_parts_mut(start, self.bytes.len()) };
        loaded.copy_from_slice(&self.bytes);
        let address_of = |function: usize| start.expose_provenance() + self.starts[function];
        for &(offset, target) in &self.relocations {
            let address = match target {
                Target::Function(index) => address_of(index),
                Target::Library(index) => library()[index].1.expose_provenance(),
            };
            loaded[offset..][..size_of::<usize>()].copy_from_slice(&address.to_ne_bytes());
        }
        // Cranelift marks branch targets only if its setting `use_bti` is on, which we leave off.
        memory.finalize(BranchProtection::None).map_err(cranelift_error)?;
        code.address = address_of(self.starts.len() - 1);
        Ok(code)
    }
}

impl Code {
    /// The first instruction of the last function, which is valid while `self` lives.
    pub(super) fn start(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.address)
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Ok(memory) = self.memory.get_mut() {
            // SAFETY: the function is called only through a borrow of `self`, so no call is running.
            unsafe { memory.free_memory() }
        }
    }
}

/// The addresses of the functions of Cranelift's library. Kernels call them only on x86 processors without
/// SSE 4.1, to round floats.
fn library() -> [(LibCall, *const ()); 8] {
    macro_rules! address_of {
        ($float:ident::$method:ident) => {{
            extern "C" fn call(value: $float) -> $float {
                value.$method()
            }
            call as *const ()
        }};
    }
    [
        (LibCall::CeilF32, address_of!(f32::ceil)),
        (LibCall::CeilF64, address_of!(f64::ceil)),
        (LibCall::FloorF32, address_of!(f32::floor)),
        (LibCall::FloorF64, address_of!(f64::floor)),
        (LibCall::TruncF32, address_of!(f32::trunc)),
        (LibCall::TruncF64, address_of!(f64::trunc)),
        (LibCall::NearestF32, address_of!(f32::round_ties_even)),
        (LibCall::NearestF64, address_of!(f64::round_ties_even)),
    ]
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::cursor::{Cursor, FuncCursor};
    use cranelift_codegen::ir::{AbiParam, InstBuilder, types};
    use cranelift_codegen::settings;

    use super::*;

    #[test]
    fn floats_are_rounded_on_a_processor_without_extensions() {
        let baseline = cranelift_native::builder_with_options(false).unwrap();
        let isa = baseline.finish(settings::Flags::new(settings::builder())).unwrap();
        let mut function = Function::new();
        function.signature.call_conv = isa.default_call_conv();
        function.signature.params = vec![AbiParam::new(types::F32)];
        function.signature.returns = vec![AbiParam::new(types::F32)];
        let block = function.dfg.make_block();
        let value = function.dfg.append_block_param(block, types::F32);
        function.layout.append_block(block);
        let mut cursor = FuncCursor::new(&mut function).at_bottom(block);
        let rounded = cursor.ins().nearest(value);
        cursor.ins().return_(&[rounded]);

        let mut linker = Linker::default();
        linker.add(function, &*isa).unwrap();
        assert_eq!(linker.relocations.len(), usize::from(cfg!(target_arch = "x86_64")));
        let code = linker.load().unwrap();
        // SAFETY: the function was compiled with this signature, and `code` outlives the calls.
        let round: extern "C" fn(f32) -> f32 = unsafe { std::mem::transmute(code.start()) };
        assert_eq!([2.5, -3.5, 0.75].map(|value| round(value)), [2.0, -4.0, 1.0]);
    }
}
