//! The tables through which the loader finds a driver's functions. A slot's number is its place in
//! `ze_ddi.h`. The loader insists on every table, but a table may stay empty.

use crate::{Outcome, SUCCESS, device, event, kernel, list, memory, module, transfer};

macro_rules! tables {
    ($($name:ident $({ $($slot:literal: $function:path),* $(,)? })?),* $(,)?) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(_version: u32, _table: *mut *const ()) -> Outcome {
            $($(unsafe { _table.add($slot).write($function as *const ()) };)*)?
            SUCCESS
        }
    )*};
}

tables! {
    zeGetGlobalProcAddrTable { 0: device::init },
    zeGetDriverProcAddrTable {
        0: device::drivers, 1: device::api_version, 2: device::driver_properties, 4: device::extensions,
    },
    zeGetDeviceProcAddrTable {
        0: device::devices, 2: device::properties, 3: device::compute_properties,
        4: device::module_properties, 5: device::groups, 6: device::memory_properties,
        7: device::access_properties,
    },
    zeGetContextProcAddrTable { 0: device::create_context, 1: device::destroy_context },
    zeGetCommandListProcAddrTable {
        1: list::create, 2: list::destroy_list, 6: list::barrier, 8: transfer::copy,
        9: transfer::fill, 10: transfer::copy_region, 19: list::wait, 22: kernel::launch,
        5: transfer::timestamp,
    },
    zeGetEventPoolProcAddrTable { 0: event::create_pool, 1: event::destroy_pool },
    zeGetEventProcAddrTable {
        0: event::create, 1: event::destroy_event, 3: event::synchronize, 4: event::query,
        5: event::reset,
    },
    zeGetMemProcAddrTable {
        0: memory::allocate_shared, 1: memory::allocate_device, 2: memory::allocate_host,
        3: memory::free, 5: memory::range,
    },
    zeGetModuleProcAddrTable { 0: module::create, 1: module::destroy_module },
    zeGetModuleBuildLogProcAddrTable { 0: module::destroy_log, 1: module::log_text },
    zeGetKernelProcAddrTable {
        0: kernel::create, 1: kernel::destroy_kernel, 3: kernel::set_group, 4: kernel::suggest,
        6: kernel::set_argument, 7: kernel::set_indirect_access, 10: kernel::properties,
        11: kernel::name,
    },
    zeGetKernelExpProcAddrTable { 0: kernel::set_offset },

    zeGetCommandQueueProcAddrTable, zeGetFenceProcAddrTable, zeGetImageProcAddrTable,
    zeGetPhysicalMemProcAddrTable, zeGetSamplerProcAddrTable, zeGetVirtualMemProcAddrTable,

    zetGetCommandListProcAddrTable, zetGetContextProcAddrTable, zetGetDebugProcAddrTable,
    zetGetDeviceProcAddrTable, zetGetKernelProcAddrTable, zetGetMetricGroupProcAddrTable,
    zetGetMetricProcAddrTable, zetGetMetricQueryPoolProcAddrTable, zetGetMetricQueryProcAddrTable,
    zetGetMetricStreamerProcAddrTable, zetGetModuleProcAddrTable, zetGetTracerExpProcAddrTable,

    zesGetDeviceProcAddrTable, zesGetDiagnosticsProcAddrTable, zesGetDriverProcAddrTable,
    zesGetEngineProcAddrTable, zesGetFabricPortProcAddrTable, zesGetFanProcAddrTable,
    zesGetFirmwareProcAddrTable, zesGetFrequencyProcAddrTable, zesGetLedProcAddrTable,
    zesGetMemoryProcAddrTable, zesGetPerformanceFactorProcAddrTable, zesGetPowerProcAddrTable,
    zesGetPsuProcAddrTable, zesGetRasProcAddrTable, zesGetSchedulerProcAddrTable,
    zesGetStandbyProcAddrTable, zesGetTemperatureProcAddrTable,
}
