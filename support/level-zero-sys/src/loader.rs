//! The loader's functions.
//!
//! All of them are looked up when the loader is opened, so a missing one is an error there and not at
//! its first call.

use std::ffi::{c_char, c_void};

use libloading::Library;
use ur_system::libraries::LEVEL_ZERO as LIBRARY;

use crate::types::*;

impl Loader {
    /// Opens the system's loader.
    ///
    /// # Errors
    ///
    /// Returns a message if the loader is not installed, or lacks one of the functions.
    pub fn open() -> Result<Self, String> {
        // SAFETY: loading the library runs only its own initialisers.
        let library = unsafe { Library::new(LIBRARY) };
        let library = library.map_err(|_| format!("{LIBRARY} was not found"))?;
        Self::new(library).map_err(|function| format!("{LIBRARY} lacks {function}"))
    }
}

crate::declare::functions! {
    zeInit(u32);
    zeDriverGet(*mut u32, *mut ze_driver_handle_t);
    zeDriverGetApiVersion(ze_driver_handle_t, *mut u32);
    zeDriverGetProperties(ze_driver_handle_t, *mut ze_driver_properties_t);
    zeDriverGetExtensionProperties(ze_driver_handle_t, *mut u32, *mut ze_driver_extension_properties_t);
    zeDeviceGet(ze_driver_handle_t, *mut u32, *mut ze_device_handle_t);
    zeDeviceGetProperties(ze_device_handle_t, *mut ze_device_properties_t);
    zeDeviceGetMemoryProperties(ze_device_handle_t, *mut u32, *mut ze_device_memory_properties_t);
    zeDeviceGetMemoryAccessProperties(ze_device_handle_t, *mut ze_device_memory_access_properties_t);
    zeDeviceGetCommandQueueGroupProperties(
        ze_device_handle_t, *mut u32, *mut ze_command_queue_group_properties_t,
    );
    zeDeviceGetComputeProperties(ze_device_handle_t, *mut ze_device_compute_properties_t);
    zeDeviceGetModuleProperties(ze_device_handle_t, *mut ze_device_module_properties_t);
    zeContextCreate(ze_driver_handle_t, *const ze_context_desc_t, *mut ze_context_handle_t);
    zeContextDestroy(ze_context_handle_t);

    zeMemAllocDevice(
        ze_context_handle_t, *const ze_device_mem_alloc_desc_t, usize, usize, ze_device_handle_t,
        *mut *mut c_void,
    );
    zeMemAllocHost(
        ze_context_handle_t, *const ze_host_mem_alloc_desc_t, usize, usize, *mut *mut c_void,
    );
    zeMemAllocShared(
        ze_context_handle_t, *const ze_device_mem_alloc_desc_t, *const ze_host_mem_alloc_desc_t,
        usize, usize, ze_device_handle_t, *mut *mut c_void,
    );
    zeMemFree(ze_context_handle_t, *mut c_void);
    zeMemGetAddressRange(ze_context_handle_t, *const c_void, *mut *mut c_void, *mut usize);

    zeEventPoolCreate(
        ze_context_handle_t, *const ze_event_pool_desc_t, u32, *mut ze_device_handle_t,
        *mut ze_event_pool_handle_t,
    );
    zeEventPoolDestroy(ze_event_pool_handle_t);
    zeEventCreate(ze_event_pool_handle_t, *const ze_event_desc_t, *mut ze_event_handle_t);
    zeEventDestroy(ze_event_handle_t);
    zeEventHostReset(ze_event_handle_t);
    zeEventHostSynchronize(ze_event_handle_t, u64);
    zeEventQueryStatus(ze_event_handle_t);

    zeModuleCreate(
        ze_context_handle_t, ze_device_handle_t, *const ze_module_desc_t, *mut ze_module_handle_t,
        *mut ze_module_build_log_handle_t,
    );
    zeModuleDestroy(ze_module_handle_t);
    zeModuleGetNativeBinary(ze_module_handle_t, *mut usize, *mut u8);
    zeModuleBuildLogGetString(ze_module_build_log_handle_t, *mut usize, *mut c_char);
    zeModuleBuildLogDestroy(ze_module_build_log_handle_t);
    zeKernelCreate(ze_module_handle_t, *const ze_kernel_desc_t, *mut ze_kernel_handle_t);
    zeKernelDestroy(ze_kernel_handle_t);
    zeKernelGetName(ze_kernel_handle_t, *mut usize, *mut c_char);
    zeKernelGetProperties(ze_kernel_handle_t, *mut ze_kernel_properties_t);
    zeKernelSuggestGroupSize(ze_kernel_handle_t, u32, u32, u32, *mut u32, *mut u32, *mut u32);
    zeKernelSetGroupSize(ze_kernel_handle_t, u32, u32, u32);
    zeKernelSetGlobalOffsetExp(ze_kernel_handle_t, u32, u32, u32);
    zeKernelSetArgumentValue(ze_kernel_handle_t, u32, usize, *const c_void);
    zeKernelSetIndirectAccess(ze_kernel_handle_t, u32);

    zeCommandListCreateImmediate(
        ze_context_handle_t, ze_device_handle_t, *const ze_command_queue_desc_t,
        *mut ze_command_list_handle_t,
    );
    zeCommandListDestroy(ze_command_list_handle_t);
    zeCommandListAppendBarrier(
        ze_command_list_handle_t, ze_event_handle_t, u32, *mut ze_event_handle_t,
    );
    zeCommandListAppendWaitOnEvents(ze_command_list_handle_t, u32, *mut ze_event_handle_t);
    zeCommandListAppendLaunchKernel(
        ze_command_list_handle_t, ze_kernel_handle_t, *const ze_group_count_t,
        ze_event_handle_t, u32, *mut ze_event_handle_t,
    );
    zeCommandListAppendWriteGlobalTimestamp(
        ze_command_list_handle_t, *mut u64, ze_event_handle_t, u32, *mut ze_event_handle_t,
    );
    zeCommandListAppendMemoryFill(
        ze_command_list_handle_t, *mut c_void, *const c_void, usize, usize,
        ze_event_handle_t, u32, *mut ze_event_handle_t,
    );
    zeCommandListAppendMemoryCopy(
        ze_command_list_handle_t, *mut c_void, *const c_void, usize,
        ze_event_handle_t, u32, *mut ze_event_handle_t,
    );
    zeCommandListAppendMemoryCopyRegion(
        ze_command_list_handle_t, *mut c_void, *const ze_copy_region_t, u32, u32,
        *const c_void, *const ze_copy_region_t, u32, u32,
        ze_event_handle_t, u32, *mut ze_event_handle_t,
    );
}
