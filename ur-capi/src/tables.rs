//! The tables of `ur_ddi.h`, through which Intel's loader, and so a SYCL program, uses this library as
//! an adapter. One list of all entry points makes the tables, their exports, and the exports of the
//! entry points that are unsupported.
//!
//! With one adapter, the loader copies its tables and calls through the copies. With several, it takes
//! the first word of a handle as a pointer to all the tables, laid end to end.

use crate::abi::*;
use crate::adapter::*;
use crate::call::{Out, symbol};
use crate::context::*;
use crate::device::*;
use crate::enqueue::buffer::*;
use crate::enqueue::launch::*;
use crate::enqueue::usm::*;
use crate::enqueue::*;
use crate::error::{Result, refuse};
use crate::event::*;
use crate::loader;
use crate::logger::*;
use crate::memory::*;
use crate::platform::*;
use crate::program::kernel::*;
use crate::program::link::*;
use crate::program::native::*;
use crate::program::*;
use crate::queue::*;
use crate::unsupported::unsupported;
use crate::usm::*;

/// The address of an entry point.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct Entry(*const ());

// SAFETY: it points to code, which is never written.
unsafe impl Sync for Entry {}

/// Copies one table to the loader.
///
/// # Safety
///
/// `table` is null, or has room for the table of this `version`.
unsafe fn fill<const N: usize>(
    version: ur_api_version_t,
    table: *mut Entry,
    entries: [Entry; N],
) -> Result<()> {
    // SAFETY: it is written only for our version, in which the table has `N` entries.
    let out = unsafe { Out::new(table.cast()) }?;
    // Each version before 1.0 lays the tables out in its own way.
    if version != UR_API_VERSION_CURRENT {
        let (major, minor) = (version >> 16, version & 0xffff);
        refuse!(
            UR_RESULT_ERROR_UNSUPPORTED_VERSION,
            "the loader is of version {major}.{minor}, but this library is of 0.{UR_API_VERSION_CURRENT}"
        );
    }
    loader::start_as_adapter();
    out.set(entries)
}

macro_rules! entry {
    ([$name:ident]) => {
        entry!($name)
    };
    ($name:ident) => {
        Entry($name as *const ())
    };
}

macro_rules! export_if_unsupported {
    ([$name:ident]) => {
        unsupported!($name);
    };
    ($name:ident) => {};
}

/// Takes each table's export and entries, all in the order of `ur_ddi.h`. A name in brackets is
/// unsupported.
macro_rules! tables {
    ($($export:ident { $($entry:tt)* })*) => {
        /// All the tables, which is oneAPI's `ur_dditable_t`.
        pub(crate) static ALL: &[Entry] = &[$($(entry!($entry),)*)*];

        $(
            symbol!(fn $export(version: ur_api_version_t, table: *mut Entry) {
                fill(version, table, [$(entry!($entry)),*])
            });
            $(export_if_unsupported!($entry);)*
        )*
    };
}

tables! {
    urGetAdapterProcAddrTable {
        get_adapter_for_loader urAdapterRelease urAdapterRetain urAdapterGetLastError
        urAdapterGetInfo urAdapterSetLoggerCallback urAdapterSetLoggerCallbackLevel
    }
    urGetPlatformProcAddrTable {
        urPlatformGet urPlatformGetInfo urPlatformGetNativeHandle urPlatformCreateWithNativeHandle
        urPlatformGetApiVersion urPlatformGetBackendOption
    }
    urGetContextProcAddrTable {
        urContextCreate urContextRetain urContextRelease urContextGetInfo urContextGetNativeHandle
        urContextCreateWithNativeHandle urContextSetExtendedDeleter
    }
    urGetEventProcAddrTable {
        urEventGetInfo urEventGetProfilingInfo urEventWait urEventRetain urEventRelease
        urEventGetNativeHandle urEventCreateWithNativeHandle urEventSetCallback
    }
    urGetEventExpProcAddrTable { [urEventCreateExp] }
    urGetProgramProcAddrTable {
        urProgramCreateWithIL urProgramCreateWithBinary urProgramBuild urProgramCompile
        urProgramLink urProgramRetain urProgramRelease [urProgramGetFunctionPointer]
        [urProgramGetGlobalVariablePointer] urProgramGetInfo urProgramGetBuildInfo
        [urProgramSetSpecializationConstants] urProgramGetNativeHandle
        urProgramCreateWithNativeHandle
    }
    urGetProgramExpProcAddrTable {
        [urProgramDynamicLinkExp] urProgramBuildExp [urProgramCompileExp] [urProgramLinkExp]
    }
    urGetKernelProcAddrTable {
        urKernelCreate urKernelGetInfo urKernelGetGroupInfo urKernelGetSubGroupInfo urKernelRetain
        urKernelRelease urKernelGetNativeHandle urKernelCreateWithNativeHandle
        [urKernelGetSuggestedLocalWorkSize] [urKernelGetSuggestedLocalWorkSizeWithArgs]
        urKernelSetExecInfo [urKernelSetSpecializationConstants]
        [urKernelSuggestMaxCooperativeGroupCount]
    }
    urGetQueueProcAddrTable {
        urQueueGetInfo urQueueCreate urQueueRetain urQueueRelease urQueueGetNativeHandle
        urQueueCreateWithNativeHandle urQueueFinish urQueueFlush
    }
    urGetQueueExpProcAddrTable {
        [urQueueBeginGraphCaptureExp] [urQueueBeginCaptureIntoGraphExp] [urQueueEndGraphCaptureExp]
        urQueueIsGraphCaptureEnabledExp [urQueueGetGraphExp]
    }
    urGetSamplerProcAddrTable {
        [urSamplerCreate] [urSamplerRetain] [urSamplerRelease] [urSamplerGetInfo]
        [urSamplerGetNativeHandle] [urSamplerCreateWithNativeHandle]
    }
    urGetMemProcAddrTable {
        [urMemImageCreate] urMemBufferCreate urMemRetain urMemRelease urMemBufferPartition
        urMemGetNativeHandle urMemBufferCreateWithNativeHandle [urMemImageCreateWithNativeHandle]
        urMemGetInfo [urMemImageGetInfo]
    }
    urGetPhysicalMemProcAddrTable {
        [urPhysicalMemCreate] [urPhysicalMemRetain] [urPhysicalMemRelease] [urPhysicalMemGetInfo]
    }
    urGetEnqueueProcAddrTable {
        urEnqueueEventsWait urEnqueueEventsWaitWithBarrier urEnqueueMemBufferRead
        urEnqueueMemBufferWrite urEnqueueMemBufferReadRect urEnqueueMemBufferWriteRect
        urEnqueueMemBufferCopy urEnqueueMemBufferCopyRect urEnqueueMemBufferFill
        [urEnqueueMemImageRead] [urEnqueueMemImageWrite] [urEnqueueMemImageCopy]
        urEnqueueMemBufferMap urEnqueueMemUnmap urEnqueueUSMFill urEnqueueUSMMemcpy
        urEnqueueUSMPrefetch urEnqueueUSMAdvise urEnqueueUSMFill2D urEnqueueUSMMemcpy2D
        [urEnqueueDeviceGlobalVariableWrite] [urEnqueueDeviceGlobalVariableRead]
        [urEnqueueReadHostPipe] [urEnqueueWriteHostPipe] urEnqueueEventsWaitWithBarrierExt
    }
    urGetEnqueueExpProcAddrTable {
        urEnqueueKernelLaunchWithArgsExp [urEnqueueUSMDeviceAllocExp] [urEnqueueUSMSharedAllocExp]
        [urEnqueueUSMHostAllocExp] [urEnqueueUSMFreeExp] [urEnqueueTimestampRecordingExp]
        [urEnqueueCommandBufferExp] [urEnqueueHostTaskExp] [urEnqueueNativeCommandExp]
        [urEnqueueGraphExp]
    }
    urGetUSMProcAddrTable {
        urUSMHostAlloc urUSMDeviceAlloc urUSMSharedAlloc urUSMFree urUSMGetMemAllocInfo
        [urUSMPoolCreate] [urUSMPoolRetain] [urUSMPoolRelease] [urUSMPoolGetInfo]
    }
    urGetUSMExpProcAddrTable {
        [urUSMPoolCreateExp] [urUSMPoolDestroyExp] [urUSMPoolGetDefaultDevicePoolExp]
        [urUSMPoolGetInfoExp] [urUSMPoolSetInfoExp] [urUSMPoolSetDevicePoolExp]
        [urUSMPoolGetDevicePoolExp] [urUSMPoolTrimToExp] [urUSMPitchedAllocExp]
        [urUSMContextMemcpyExp] [urUSMHostAllocUnregisterExp] [urUSMHostAllocRegisterExp]
        [urUSMImportExp] [urUSMReleaseExp]
    }
    urGetBindlessImagesExpProcAddrTable {
        [urBindlessImagesUnsampledImageHandleDestroyExp]
        [urBindlessImagesSampledImageHandleDestroyExp] [urBindlessImagesImageAllocateExp]
        [urBindlessImagesImageFreeExp] [urBindlessImagesUnsampledImageCreateExp]
        [urBindlessImagesSampledImageCreateExp] [urBindlessImagesImageCopyExp]
        [urBindlessImagesImageGetInfoExp] [urBindlessImagesGetImageMemoryHandleTypeSupportExp]
        [urBindlessImagesGetImageUnsampledHandleSupportExp]
        [urBindlessImagesGetImageSampledHandleSupportExp] [urBindlessImagesMipmapGetLevelExp]
        [urBindlessImagesMipmapFreeExp] [urBindlessImagesImportExternalMemoryExp]
        [urBindlessImagesMapExternalArrayExp] [urBindlessImagesMapExternalLinearMemoryExp]
        [urBindlessImagesReleaseExternalMemoryExp] [urBindlessImagesFreeMappedLinearMemoryExp]
        [urBindlessImagesSupportsImportingHandleTypeExp]
        [urBindlessImagesImportExternalSemaphoreExp] [urBindlessImagesReleaseExternalSemaphoreExp]
        [urBindlessImagesWaitExternalSemaphoreExp] [urBindlessImagesSignalExternalSemaphoreExp]
    }
    urGetCommandBufferExpProcAddrTable {
        [urCommandBufferCreateExp] [urCommandBufferRetainExp] [urCommandBufferReleaseExp]
        [urCommandBufferFinalizeExp] [urCommandBufferAppendKernelLaunchExp]
        [urCommandBufferAppendKernelLaunchWithArgsExp] [urCommandBufferAppendUSMMemcpyExp]
        [urCommandBufferAppendUSMFillExp] [urCommandBufferAppendMemBufferCopyExp]
        [urCommandBufferAppendMemBufferWriteExp] [urCommandBufferAppendMemBufferReadExp]
        [urCommandBufferAppendMemBufferCopyRectExp] [urCommandBufferAppendMemBufferWriteRectExp]
        [urCommandBufferAppendMemBufferReadRectExp] [urCommandBufferAppendMemBufferFillExp]
        [urCommandBufferAppendUSMPrefetchExp] [urCommandBufferAppendUSMAdviseExp]
        [urCommandBufferAppendNativeCommandExp] [urCommandBufferUpdateKernelLaunchExp]
        [urCommandBufferUpdateSignalEventExp] [urCommandBufferUpdateWaitEventsExp]
        [urCommandBufferGetInfoExp] [urCommandBufferGetNativeHandleExp]
    }
    urGetGraphExpProcAddrTable {
        [urGraphCreateExp] [urGraphInstantiateGraphExp] [urGraphDestroyExp]
        [urGraphExecutableGraphDestroyExp] [urGraphIsEmptyExp] [urGraphGetIdExp]
        [urGraphSetDestructionCallbackExp] [urGraphDumpContentsExp] [urGraphGetNativeHandleExp]
        [urGraphExecutableGraphGetNativeHandleExp]
    }
    urGetIPCExpProcAddrTable {
        [urIPCGetMemHandleExp] [urIPCPutMemHandleExp] [urIPCOpenMemHandleExp]
        [urIPCCloseMemHandleExp] [urIPCGetPhysMemHandleExp] [urIPCPutPhysMemHandleExp]
        [urIPCOpenPhysMemHandleExp] [urIPCClosePhysMemHandleExp] [urIPCGetEventHandleExp]
        [urIPCPutEventHandleExp] [urIPCOpenEventHandleExp]
    }
    urGetMemoryExportExpProcAddrTable {
        [urMemoryExportAllocExportableMemoryExp] [urMemoryExportFreeExportableMemoryExp]
        [urMemoryExportExportMemoryHandleExp]
    }
    urGetUsmP2PExpProcAddrTable {
        [urUsmP2PEnablePeerAccessExp] [urUsmP2PDisablePeerAccessExp] [urUsmP2PPeerAccessGetInfoExp]
    }
    urGetVirtualMemProcAddrTable {
        [urVirtualMemGranularityGetInfo] [urVirtualMemReserve] [urVirtualMemFree] [urVirtualMemMap]
        [urVirtualMemUnmap] [urVirtualMemSetAccess] [urVirtualMemGetInfo]
    }
    urGetDeviceProcAddrTable {
        urDeviceGet urDeviceGetInfo urDeviceRetain urDeviceRelease urDevicePartition
        urDeviceSelectBinary urDeviceGetNativeHandle urDeviceCreateWithNativeHandle
        urDeviceGetGlobalTimestamps
    }
    urGetDeviceExpProcAddrTable { [urDeviceWaitExp] }
}
