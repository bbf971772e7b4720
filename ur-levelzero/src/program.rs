//! Modules: built from SPIR-V or the driver's binary, linked from several parts, or adopted from other code.
//! The device makes them, and each of their kernels keeps its module alive.

use std::ffi::{CStr, CString};
use std::ptr::{self, null_mut};
use std::sync::Arc;

use level_zero_sys as ze;
use ur_core::adapter::{self, Binary, Code};
use ur_core::native::Ownership;
use ur_core::{Result, Source};

use crate::context::Context;
use crate::driver::{call, enumerate};
use crate::kernel::Kernel;
use crate::owned::{Kind, Owned};

pub(crate) struct Program(Arc<Owned>);

impl Program {
    pub(crate) fn build(context: &Arc<Context>, source: &Source<'_>) -> Result<Self> {
        let (format, bytes) = match (source.binary(), source.code()) {
            (Binary::Cached(bytes), _) | (_, Code::DriverBinary(bytes)) => {
                (ze::ZE_MODULE_FORMAT_NATIVE, bytes)
            }
            (_, Code::KernelSpirv(bytes)) => (ze::ZE_MODULE_FORMAT_IL_SPIRV, bytes),
            (_, Code::Linked(parts)) => return Self::link(context, parts, source.options()),
            _ => return Err(adapter::lacks("compiler for this source")),
        };
        let options = CString::new(source.options()).unwrap_or_default();
        let description = ze::ze_module_desc_t {
            format,
            inputSize: bytes.len(),
            pInputModule: bytes.as_ptr(),
            pBuildFlags: options.as_ptr(),
            ..Default::default()
        };
        // SAFETY: whoever made the source guarantees that it is valid for the device.
        unsafe { Self::create(context, &description) }
    }

    /// Makes one module of `parts`, of which the core has checked that there are some. Level Zero has no options
    /// for its linker, so each part gets `options` after its own.
    fn link(context: &Arc<Context>, parts: &[Source<'_>], options: &str) -> Result<Self> {
        if !has_extension(context, ze::ZE_MODULE_PROGRAM_EXP_NAME)? {
            return Err(adapter::lacks("linker"));
        }
        let spirv = parts.iter().map(|part| match part.code() {
            Code::KernelSpirv(bytes) => Ok((bytes.as_ptr(), bytes.len())),
            _ => Err(adapter::lacks("linker for this source")),
        });
        let (starts, sizes): (Vec<_>, Vec<_>) = spirv.collect::<Result<_>>()?;
        let flags_of = |part: &Source<'_>| {
            CString::new([part.options(), options].join(" ").trim()).unwrap_or_default()
        };
        let flags: Vec<_> = parts.iter().map(flags_of).collect();
        let flag_pointers: Vec<_> = flags.iter().map(|flags| flags.as_ptr()).collect();
        let program = ze::ze_module_program_exp_desc_t {
            count: parts.len() as u32,
            inputSizes: sizes.as_ptr(),
            pInputModules: starts.as_ptr(),
            pBuildFlags: flag_pointers.as_ptr(),
            ..Default::default()
        };
        // The driver ignores the description's own input, but the validation layer refuses an empty one.
        let description = ze::ze_module_desc_t {
            pNext: ptr::from_ref(&program).cast(),
            format: ze::ZE_MODULE_FORMAT_IL_SPIRV,
            inputSize: sizes[0],
            pInputModule: starts[0],
            ..Default::default()
        };
        // SAFETY: each list has `count` items, and whoever made the parts guarantees that they are valid.
        unsafe { Self::create(context, &description) }
    }

    /// # Safety
    ///
    /// The description's pointers are valid, and so is its code for the device.
    unsafe fn create(context: &Arc<Context>, description: &ze::ze_module_desc_t) -> Result<Self> {
        let (mut handle, mut log, mut size, mut text) =
            (null_mut(), null_mut(), 0, Vec::<u8>::new());
        // SAFETY: the caller guarantees the description, and `text` has the size that the driver asked for.
        let built = unsafe {
            let built = call!(zeModuleCreate(
                context.handle,
                context.device,
                description,
                &mut handle,
                &mut log
            ));
            if !log.is_null() {
                let _ = call!(zeModuleBuildLogGetString(log, &mut size, null_mut()));
                text.resize(size + 1, 0);
                let _ = call!(zeModuleBuildLogGetString(log, &mut size, text.as_mut_ptr().cast()));
                let _ = call!(zeModuleBuildLogDestroy(log));
            }
            built
        };
        let log = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        built.map_err(|error| adapter::build_failure(error, &log))?;
        Ok(Self(Owned::new(handle, Kind::Module { _context: Arc::clone(context) })))
    }

    /// # Safety
    ///
    /// `handle` is a live module of the context, and stays so while it is only borrowed.
    pub(crate) unsafe fn adopt(
        context: &Arc<Context>,
        handle: ze::ze_module_handle_t,
        ownership: Ownership,
    ) -> Self {
        let kind = Kind::Module { _context: Arc::clone(context) };
        // SAFETY: the caller guarantees that `handle` is a live module.
        Self(unsafe { Owned::adopt(handle, kind, ownership) })
    }
}

fn has_extension(context: &Context, name: &CStr) -> Result<bool> {
    // SAFETY: `enumerate` passes a null array, or one with room for the count.
    let extensions = enumerate(|count, extensions| unsafe {
        call!(zeDriverGetExtensionProperties(context.driver, count, extensions))
    })?;
    Ok(extensions.iter().any(|extension| extension.name.starts_with(name.to_bytes_with_nul())))
}

impl adapter::Program for Program {
    fn kernel(&self, name: &str) -> Result<Option<Arc<dyn adapter::Kernel>>> {
        match Kernel::new(&self.0, CString::new(name).unwrap_or_default()) {
            Err(error)
                if error.native_code() == Some(ze::ZE_RESULT_ERROR_INVALID_KERNEL_NAME.into()) =>
            {
                Ok(None)
            }
            kernel => Ok(Some(Arc::new(kernel?))),
        }
    }

    fn binary(&self) -> Option<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the module is alive, and `bytes` has the size that the driver asked for.
        unsafe {
            call!(zeModuleGetNativeBinary(self.0.get(), &mut size, null_mut())).ok()?;
            let mut bytes = vec![0; size];
            call!(zeModuleGetNativeBinary(self.0.get(), &mut size, bytes.as_mut_ptr())).ok()?;
            Some(bytes)
        }
    }

    fn native(&self) -> Result<u64> {
        Ok(self.0.share())
    }

    unsafe fn adopt_kernel(
        &self,
        handle: u64,
        ownership: Ownership,
    ) -> Result<(String, Arc<dyn adapter::Kernel>)> {
        // SAFETY: the caller guarantees that `handle` is a live kernel of this module.
        let (name, kernel) = unsafe { Kernel::adopt(&self.0, handle as _, ownership) }?;
        Ok((name, Arc::new(kernel)))
    }
}
