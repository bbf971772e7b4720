//! Executable memory for one compiled function.
//!
//! `host::compile` loads its machine code here rather than through Cranelift's `JITModule`, which logs
//! every function that it defines at the level INFO, into the log of whatever program embeds us. The
//! memory is never writable and executable at once, and is freed when its `Code` is dropped.

use std::slice;
use std::sync::Mutex;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{ExternalName, LibCall};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CompiledCode, FinalizedMachReloc, FinalizedRelocTarget};
use cranelift_jit::{BranchProtection, JITMemoryKind, JITMemoryProvider, SystemMemoryProvider};

use super::cranelift_error;
use crate::front::CompileResult;

/// A function in executable memory.
pub(super) struct Code {
    /// The mutex is never locked: it only makes the provider `Sync`.
    memory: Mutex<SystemMemoryProvider>,
    address: usize,
}

impl Code {
    pub(super) fn load(compiled: &CompiledCode, isa: &dyn TargetIsa) -> CompileResult<Self> {
        let bytes = compiled.code_buffer();
        let alignment = compiled.buffer.alignment.max(isa.function_alignment().minimum);
        let mut code = Self { memory: Mutex::new(SystemMemoryProvider::new()), address: 0 };
        let memory = code.memory.get_mut().map_err(cranelift_error)?;
        let start = memory
            .allocate(bytes.len(), alignment.into(), JITMemoryKind::Executable)
            .map_err(cranelift_error)?;
        // SAFETY: `start` points to `bytes.len()` newly mapped bytes, which are writable until
        // `finalize` and which nothing else refers to.
        let loaded = unsafe { slice::from_raw_parts_mut(start, bytes.len()) };
        loaded.copy_from_slice(bytes);
        for relocation in compiled.buffer.relocs() {
            let address = resolve(relocation).ok_or_else(|| cranelift_error(relocation))?;
            loaded[relocation.offset as usize..][..size_of::<usize>()]
                .copy_from_slice(&address.to_ne_bytes());
        }
        // Cranelift marks branch targets only if its setting `use_bti` is on, which we leave off.
        memory.finalize(BranchProtection::None).map_err(cranelift_error)?;
        code.address = start.expose_provenance();
        Ok(code)
    }

    /// The function's first instruction, which is valid while `self` lives.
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

/// The address for a relocation. Kernels have them only on x86 processors without SSE 4.1, where
/// Cranelift rounds floats by calling a function.
fn resolve(relocation: &FinalizedMachReloc) -> Option<usize> {
    macro_rules! address_of {
        ($float:ident::$method:ident) => {{
            extern "C" fn call(value: $float) -> $float {
                value.$method()
            }
            call as *const ()
        }};
    }
    let (Reloc::Abs8, FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call))) =
        (relocation.kind, &relocation.target)
    else {
        return None;
    };
    let function = match call {
        LibCall::CeilF32 => address_of!(f32::ceil),
        LibCall::CeilF64 => address_of!(f64::ceil),
        LibCall::FloorF32 => address_of!(f32::floor),
        LibCall::FloorF64 => address_of!(f64::floor),
        LibCall::TruncF32 => address_of!(f32::trunc),
        LibCall::TruncF64 => address_of!(f64::trunc),
        LibCall::NearestF32 => address_of!(f32::round_ties_even),
        LibCall::NearestF64 => address_of!(f64::round_ties_even),
        _ => return None,
    };
    function.expose_provenance().checked_add_signed(relocation.addend.try_into().ok()?)
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::cursor::{Cursor, FuncCursor};
    use cranelift_codegen::ir::{AbiParam, InstBuilder, types};
    use cranelift_codegen::{Context, settings};

    use super::*;

    #[test]
    fn floats_are_rounded_on_a_processor_without_extensions() {
        let baseline = cranelift_native::builder_with_options(false).unwrap();
        let isa = baseline.finish(settings::Flags::new(settings::builder())).unwrap();
        let mut context = Context::new();
        let function = &mut context.func;
        function.signature.call_conv = isa.default_call_conv();
        function.signature.params = vec![AbiParam::new(types::F32)];
        function.signature.returns = vec![AbiParam::new(types::F32)];
        let block = function.dfg.make_block();
        let value = function.dfg.append_block_param(block, types::F32);
        function.layout.append_block(block);
        let mut cursor = FuncCursor::new(function).at_bottom(block);
        let rounded = cursor.ins().nearest(value);
        cursor.ins().return_(&[rounded]);

        let compiled = context.compile(&*isa, &mut Default::default()).unwrap();
        assert_eq!(compiled.buffer.relocs().len(), usize::from(cfg!(target_arch = "x86_64")));
        let code = Code::load(compiled, &*isa).unwrap();
        // SAFETY: the function was compiled with this signature, and `code` outlives the calls.
        let round: extern "C" fn(f32) -> f32 = unsafe { std::mem::transmute(code.start()) };
        assert_eq!([2.5, -3.5, 0.75].map(|value| round(value)), [2.0, -4.0, 1.0]);
    }
}
