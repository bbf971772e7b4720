//! Intel's OpenCL runtime for CPUs, whose pointers this driver hands out.
//!
//! It is opened by `zeInit`, and also compiles and runs the kernels. No command runs once the process
//! has begun to exit.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, RwLock};

use cl3::device::{self, get_device_info};
use cl3::types::{cl_command_queue, cl_context, cl_device_id, cl_platform_id};
use cl3::{command_queue, context, platform};

pub(crate) struct Runtime {
    platform: cl_platform_id,
    pub(crate) device: cl_device_id,
    pub(crate) context: cl_context,
    pub(crate) queue: cl_command_queue,
}

unsafe impl Send for Runtime {}
unsafe impl Sync for Runtime {}

/// The first CPU device with Intel's extension for unified shared memory.
pub(crate) static RUNTIME: LazyLock<Option<Runtime>> = LazyLock::new(|| {
    platform::get_platform_ids().ok()?.into_iter().find_map(|platform| {
        let device = *device::get_device_ids(platform, device::CL_DEVICE_TYPE_CPU).ok()?.first()?;
        let extensions = String::from(get_device_info(device, device::CL_DEVICE_EXTENSIONS).ok()?);
        extensions.find("cl_intel_unified_shared_memory")?;
        let context = context::create_context(&[device], null(), None, null_mut()).ok()?;
        let queue = unsafe { command_queue::create_command_queue(context, device, 0) }.ok()?;
        ur_system::at_exit(stop_commands);
        Some(Runtime { platform, device, context, queue })
    })
});

/// Each command holds this for reading, and the exit handler takes it for good, because the runtime
/// frees all its memory when the process exits.
pub(crate) static EXIT_GUARD: RwLock<()> = RwLock::new(());

extern "C" fn stop_commands() {
    std::mem::forget(EXIT_GUARD.write());
}

pub(crate) fn runtime() -> &'static Runtime {
    RUNTIME.as_ref().expect("zeInit has succeeded")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    Host,
    Shared,
}

impl Runtime {
    pub(crate) fn device_number(&self, name: u32) -> u64 {
        get_device_info(self.device, name).unwrap().into()
    }

    /// Returns an extension's function, as the type `F`.
    pub(crate) unsafe fn extension<F: Copy>(&self, name: &CStr) -> F {
        let loader = cl3::load_library().as_ref().unwrap();
        let address = loader.clGetExtensionFunctionAddressForPlatform(self.platform, name.as_ptr());
        unsafe { std::mem::transmute_copy(&address.filter(|address| !address.is_null()).unwrap()) }
    }

    /// Returns null if there is no room. The runtime aligns to 128 bytes at most.
    pub(crate) fn allocate(&self, kind: Kind, size: usize) -> *mut c_void {
        type Pointer = *mut c_void;
        type OnHost = unsafe extern "C" fn(cl_context, Pointer, usize, u32, Pointer) -> Pointer;
        type OnDevice =
            unsafe extern "C" fn(cl_context, cl_device_id, Pointer, usize, u32, Pointer) -> Pointer;
        let name = match kind {
            Kind::Device => c"clDeviceMemAllocINTEL",
            Kind::Host => c"clHostMemAllocINTEL",
            Kind::Shared => c"clSharedMemAllocINTEL",
        };
        let none = null_mut();
        unsafe {
            match kind {
                Kind::Host => self.extension::<OnHost>(name)(self.context, none, size, 0, none),
                _ => {
                    self.extension::<OnDevice>(name)(self.context, self.device, none, size, 0, none)
                }
            }
        }
    }

    pub(crate) unsafe fn free(&self, pointer: *mut c_void) {
        type Free = unsafe extern "C" fn(cl_context, *mut c_void) -> i32;
        assert_eq!(unsafe { self.extension::<Free>(c"clMemFreeINTEL")(self.context, pointer) }, 0);
    }
}
