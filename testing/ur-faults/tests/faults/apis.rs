//! The functions of each API that the layer replaces, each with its role, and that API's error codes.
//! A function that is not listed here reaches the driver directly, and never fails.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::layer::Role::*;
use crate::layer::{__real_dlsym, Api, Function, LIBRARY, State, UNCOUNTED, call_real, forward};

pub(crate) static APIS: [&Api; 4] = [&OPENCL, &CUDA, &LEVEL_ZERO, &VULKAN];

const CL_RUNNING: i32 = 1;
const CUDA_NOT_READY: usize = 600;
const ZE_NOT_READY: usize = 1;

macro_rules! functions {
    ($api:ident; $($role:expr => $($name:ident)+;)*) => {
        &[$($({
            static FUNCTION: Function =
                Function { name: stringify!($name), role: $role, hook, real: AtomicUsize::new(0) };
            type W = usize;
            unsafe extern "C" fn hook(
                a: W, b: W, c: W, d: W, e: W, f: W, g: W, h: W, i: W, j: W, k: W, l: W, m: W, n: W,
            ) -> W {
                // SAFETY: the adapter passes arguments that are valid for the real function.
                unsafe { FUNCTION.call(&$api, &[a, b, c, d, e, f, g, h, i, j, k, l, m, n]) }
            }
            &FUNCTION
        },)+)*]
    };
}

/// Writes `value` to the caller's output pointer, and returns the code for success.
fn answer<T>(place: usize, value: T) -> usize {
    // SAFETY: the adapters poll with room for the answer.
    unsafe { (place as *mut T).write(value) };
    0
}

fn call_for_each_busy(name: &str, state: &State) {
    // SAFETY: each object is alive, and no other call is under way.
    state.busy.iter().for_each(|&object| _ = unsafe { call_real(name, &[object]) });
}

static OPENCL: Api = Api {
    shortages: &[-6, -4, -5],
    lost: -2,
    drain: Some(|state| call_for_each_busy("clFinish", state)),
    functions: functions! { OPENCL;
        Plain => clGetDeviceInfo clGetPlatformInfo clBuildProgram clGetKernelInfo
        clGetKernelArgInfo clGetKernelWorkGroupInfo clSetKernelArg clEnqueueBarrierWithWaitList
        clFlush clGetEventProfilingInfo clGetMemObjectInfo;
        Final => clEnqueueUnmapMemObject;
        Wait => clFinish clWaitForEvents;
        Poll(|arguments| answer(arguments[3], CL_RUNNING)) => clGetEventInfo;
        Return("cl_context", Some(5)) => clCreateContext;
        Free("cl_context") => clReleaseContext;
        Return("cl_command_queue", Some(3)) => clCreateCommandQueue;
        Free("cl_command_queue") => clReleaseCommandQueue;
        Return("cl_mem", Some(4)) => clCreateBuffer clCreateSubBuffer;
        Free("cl_mem") => clReleaseMemObject;
        Return("virtual memory", None) => clSVMAlloc;
        Destroy("virtual memory") => clSVMFree;
        Return("cl_program", Some(4)) => clCreateProgramWithSource;
        Return("cl_program", Some(3)) => clCreateProgramWithIL;
        Free("cl_program") => clReleaseProgram;
        Return("cl_kernel", Some(2)) => clCreateKernel;
        Free("cl_kernel") => clReleaseKernel;
        Make("cl_event") => clEnqueueMarkerWithWaitList clRetainEvent;
        MakeIf("cl_event", 8) => clEnqueueNDRangeKernel clEnqueueFillBuffer clEnqueueCopyBuffer
        clEnqueueReadBuffer clEnqueueWriteBuffer;
        MakeIf("cl_event", 12) => clEnqueueCopyBufferRect;
        MakeIf("cl_event", 13) => clEnqueueReadBufferRect clEnqueueWriteBufferRect;
        Free("cl_event") => clReleaseEvent;
        Return(UNCOUNTED, Some(9)) => clEnqueueMapBuffer;
    },
};

static CUDA: Api = Api {
    shortages: &[2],
    lost: 719,
    // SAFETY: the library is open, and the call takes no argument.
    drain: Some(|_| unsafe {
        forward(__real_dlsym(LIBRARY.load(SeqCst) as _, c"cuCtxSynchronize".as_ptr()), &[]);
    }),
    functions: functions! { CUDA;
        Plain => cuDeviceGet cuDeviceGetAttribute cuDeviceGetName cuDeviceTotalMem_v2
        cuEventRecord cuFuncGetAttribute cuFuncSetAttribute cuGraphLaunch cuLaunchKernel
        cuMemHostGetDevicePointer_v2 cuMemcpyDtoDAsync_v2 cuMemcpyDtoHAsync_v2
        cuMemcpyHtoDAsync_v2 cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async cuModuleGetFunction
        cuOccupancyMaxPotentialBlockSize cuStreamBeginCapture_v2 cuStreamWaitEvent;
        Wait => cuEventSynchronize cuStreamSynchronize;
        Poll(|_| CUDA_NOT_READY) => cuEventQuery cuStreamQuery;
        Make("CUcontext") => cuDevicePrimaryCtxRetain;
        Free("CUcontext") => cuDevicePrimaryCtxRelease_v2;
        Make("CUstream") => cuStreamCreate;
        Free("CUstream") => cuStreamDestroy_v2;
        Make("CUevent") => cuEventCreate;
        Free("CUevent") => cuEventDestroy_v2;
        Make("CUdeviceptr") => cuMemAlloc_v2;
        Free("CUdeviceptr") => cuMemFree_v2;
        Make("page-locked memory") => cuMemHostAlloc;
        Free("page-locked memory") => cuMemFreeHost;
        Make("CUmodule") => cuModuleLoadData cuModuleLoadDataEx;
        Free("CUmodule") => cuModuleUnload;
        Make("CUgraphExec") => cuGraphInstantiateWithFlags;
        Free("CUgraphExec") => cuGraphExecDestroy;
    },
};

static LEVEL_ZERO: Api = Api {
    shortages: &[0x7000_0002, 0x7000_0003],
    lost: 0x7000_0001,
    drain: None,
    functions: functions! { LEVEL_ZERO;
        Plain => zeDriverGet zeDriverGetApiVersion zeDriverGetProperties zeDeviceGet
        zeDeviceGetProperties zeDeviceGetComputeProperties zeDeviceGetModuleProperties
        zeDeviceGetMemoryProperties zeDeviceGetMemoryAccessProperties
        zeDeviceGetCommandQueueGroupProperties zeEventHostReset zeKernelGetProperties
        zeKernelSuggestGroupSize zeKernelSetGroupSize zeKernelSetArgumentValue
        zeCommandListAppendBarrier zeCommandListAppendWaitOnEvents zeCommandListAppendLaunchKernel
        zeCommandListAppendWriteGlobalTimestamp zeCommandListAppendMemoryFill
        zeCommandListAppendMemoryCopy zeCommandListAppendMemoryCopyRegion;
        Wait => zeEventHostSynchronize;
        Poll(|_| ZE_NOT_READY) => zeEventQueryStatus;
        Make("ze_context") => zeContextCreate;
        Free("ze_context") => zeContextDestroy;
        Make("ze_command_list") => zeCommandListCreateImmediate;
        Free("ze_command_list") => zeCommandListDestroy;
        Make("ze_memory") => zeMemAllocDevice zeMemAllocHost zeMemAllocShared;
        Free("ze_memory") => zeMemFree;
        Make("ze_event_pool") => zeEventPoolCreate;
        Free("ze_event_pool") => zeEventPoolDestroy;
        Make("ze_event") => zeEventCreate;
        Free("ze_event") => zeEventDestroy;
        Make("ze_module") => zeModuleCreate;
        Free("ze_module") => zeModuleDestroy;
        Make("ze_kernel") => zeKernelCreate;
        Free("ze_kernel") => zeKernelDestroy;
    },
};

static VULKAN: Api = Api {
    shortages: &[-1, -2],
    lost: -4,
    drain: Some(|state| call_for_each_busy("vkDeviceWaitIdle", state)),
    functions: functions! { VULKAN;
        Lookup => vkGetInstanceProcAddr vkGetDeviceProcAddr;
        Plain => vkEnumerateInstanceExtensionProperties vkEnumeratePhysicalDevices
        vkEnumerateDeviceExtensionProperties vkAllocateCommandBuffers vkAllocateDescriptorSets
        vkBeginCommandBuffer vkBindBufferMemory vkMapMemory vkFlushMappedMemoryRanges
        vkInvalidateMappedMemoryRanges vkQueueSubmit vkGetQueryPoolResults vkDeviceWaitIdle;
        Final => vkEndCommandBuffer;
        Wait => vkWaitSemaphores;
        Poll(|arguments| answer(arguments[2], 0_u64)) => vkGetSemaphoreCounterValue;
        Make("VkInstance") => vkCreateInstance;
        Free("VkInstance") => vkDestroyInstance;
        Make("VkDevice") => vkCreateDevice;
        Free("VkDevice") => vkDestroyDevice;
        Make("VkDeviceMemory") => vkAllocateMemory;
        Destroy("VkDeviceMemory") => vkFreeMemory;
        Make("VkPipeline") => vkCreateComputePipelines;
        Destroy("VkPipeline") => vkDestroyPipeline;
        Make("VkBuffer") => vkCreateBuffer;
        Destroy("VkBuffer") => vkDestroyBuffer;
        Make("VkCommandPool") => vkCreateCommandPool;
        Destroy("VkCommandPool") => vkDestroyCommandPool;
        Make("VkDescriptorPool") => vkCreateDescriptorPool;
        Destroy("VkDescriptorPool") => vkDestroyDescriptorPool;
        Make("VkDescriptorSetLayout") => vkCreateDescriptorSetLayout;
        Destroy("VkDescriptorSetLayout") => vkDestroyDescriptorSetLayout;
        Make("VkPipelineLayout") => vkCreatePipelineLayout;
        Destroy("VkPipelineLayout") => vkDestroyPipelineLayout;
        Make("VkQueryPool") => vkCreateQueryPool;
        Destroy("VkQueryPool") => vkDestroyQueryPool;
        Make("VkSemaphore") => vkCreateSemaphore;
        Destroy("VkSemaphore") => vkDestroySemaphore;
        Make("VkShaderModule") => vkCreateShaderModule;
        Destroy("VkShaderModule") => vkDestroyShaderModule;
    },
};
