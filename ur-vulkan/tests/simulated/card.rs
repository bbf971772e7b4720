//! A discrete card, simulated over the system's CPU driver by wrapping a few of its functions.
//!
//! Its own memory cannot be mapped, its cached host memory is really incoherent, and its limits are
//! tiny. The statics count its calls and make it fail.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use ash::vk::{self, MemoryPropertyFlags as Flags};
use ur_vulkan::Vulkan;

pub(crate) const MOST_ALLOCATIONS: usize = 100;
const INCOHERENT_TYPE: u32 = 2;

pub(crate) static SUBMITS: AtomicUsize = AtomicUsize::new(0);
pub(crate) static BARRIERS: AtomicUsize = AtomicUsize::new(0);
pub(crate) static COMMAND_BUFFERS: AtomicUsize = AtomicUsize::new(0);
/// What submits return, if it is not success.
pub(crate) static SUBMIT_FAILURE: AtomicI32 = AtomicI32::new(0);
/// While it is set, no work is seen to end.
pub(crate) static BUSY: AtomicBool = AtomicBool::new(false);
pub(crate) static LACKS_BYTE_ACCESS: AtomicBool = AtomicBool::new(false);

pub(crate) static ALLOCATIONS: Mutex<BTreeMap<vk::DeviceMemory, Allocation>> =
    Mutex::new(BTreeMap::new());
static LOADER: LazyLock<Option<ash::Entry>> = LazyLock::new(|| unsafe { ash::Entry::load() }.ok());
/// The loader's functions, which dispatch on their first argument.
static REAL: Mutex<BTreeMap<&str, usize>> = Mutex::new(BTreeMap::new());

pub(crate) struct Allocation {
    memory_type: u32,
    /// For mapped incoherent memory: the device's bytes, and the host's.
    views: Option<(usize, Box<[u128]>)>,
}

/// The adapter on the card, if the system has a Vulkan loader.
pub(crate) fn adapter() -> Option<Vulkan> {
    let entry_point = NonNull::new(vkGetInstanceProcAddr as *mut c_void)?;
    LOADER.as_ref().map(|_| unsafe { Vulkan::with_entry_point(entry_point) })
}

/// Defines wrappers, in which `$real` is the function that they wrap.
macro_rules! wrap {
    ($(fn $name:ident[$real:ident]($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        $(unsafe extern "system" fn $name($($argument: $type),*) $(-> $result)? {
            let address = REAL.lock().unwrap()[stringify!($name)];
            unsafe {
                let $real = transmute::<usize, unsafe extern "system" fn($($type),*) $(-> $result)?>(address);
                $body
            }
        })*

        unsafe fn wrapper(name: *const c_char) -> Option<(&'static str, unsafe extern "system" fn())> {
            let name = unsafe { CStr::from_ptr(name) }.to_str().ok()?;
            let wrappers = [$((stringify!($name), $name as *const ())),*];
            let (name, function) = wrappers.into_iter().find(|(known, _)| *known == name)?;
            Some((name, unsafe { transmute::<*const (), unsafe extern "system" fn()>(function) }))
        }
    };
}

unsafe extern "system" fn vkGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let real = unsafe { LOADER.as_ref()?.get_instance_proc_addr(instance, name) }?;
    let Some((name, wrapper)) = (unsafe { wrapper(name) }) else { return Some(real) };
    REAL.lock().unwrap().insert(name, real as usize);
    Some(wrapper)
}

/// Copies ranges from the host's view to the device's, or back.
unsafe fn publish(count: u32, ranges: *const vk::MappedMemoryRange<'_>, to_device: bool) {
    for range in unsafe { std::slice::from_raw_parts(ranges, count as usize) } {
        let mut allocations = ALLOCATIONS.lock().unwrap();
        let (device, host) = allocations.get_mut(&range.memory).unwrap().views.as_mut().unwrap();
        let views = [*device as *mut u8, host.as_mut_ptr().cast()];
        let [device, host] = views.map(|start| start.wrapping_add(range.offset as usize));
        let (from, to) = if to_device { (host, device) } else { (device, host) };
        unsafe { ptr::copy(from, to, range.size as usize) };
    }
}

wrap! {
    fn vkGetDeviceProcAddr[real](device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
        let function = real(device, name)?;
        let Some((name, wrapper)) = wrapper(name) else { return Some(function) };
        REAL.lock().unwrap().insert(name, function as usize);
        Some(wrapper)
    }

    fn vkGetPhysicalDeviceProperties[real](device: vk::PhysicalDevice, out: &mut vk::PhysicalDeviceProperties) {
        real(device, out);
        out.device_type = vk::PhysicalDeviceType::DISCRETE_GPU;
        out.limits.max_compute_work_group_count[0] = 4001;
    }

    fn vkGetPhysicalDeviceFeatures2[real](device: vk::PhysicalDevice, out: &mut vk::PhysicalDeviceFeatures2<'_>) {
        real(device, out);
        if LACKS_BYTE_ACCESS.load(Relaxed) {
            let chained = &mut *out.p_next.cast::<vk::PhysicalDeviceVulkan12Features<'_>>();
            chained.storage_buffer8_bit_access = vk::FALSE;
        }
    }

    fn vkGetPhysicalDeviceMemoryProperties[real](device: vk::PhysicalDevice, out: &mut vk::PhysicalDeviceMemoryProperties) {
        real(device, out);
        out.memory_type_count = 3;
        out.memory_types[0].property_flags = Flags::DEVICE_LOCAL;
        out.memory_types[1].property_flags = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        out.memory_types[2].property_flags = Flags::HOST_VISIBLE | Flags::HOST_CACHED;
    }

    fn vkGetBufferMemoryRequirements[real](device: vk::Device, buffer: vk::Buffer, out: &mut vk::MemoryRequirements) {
        real(device, buffer, out);
        out.memory_type_bits = 0b111;
    }

    fn vkAllocateMemory[real](device: vk::Device, info: &vk::MemoryAllocateInfo<'_>, callbacks: *const c_void, out: &mut vk::DeviceMemory) -> vk::Result {
        let mut allocations = ALLOCATIONS.lock().unwrap();
        if allocations.len() == MOST_ALLOCATIONS {
            return vk::Result::ERROR_TOO_MANY_OBJECTS;
        }
        let result = real(device, &info.memory_type_index(0), callbacks, out);
        allocations.insert(*out, Allocation { memory_type: info.memory_type_index, views: None });
        result
    }

    fn vkFreeMemory[real](device: vk::Device, memory: vk::DeviceMemory, callbacks: *const c_void) {
        ALLOCATIONS.lock().unwrap().remove(&memory);
        real(device, memory, callbacks);
    }

    fn vkMapMemory[real](device: vk::Device, memory: vk::DeviceMemory, offset: u64, size: u64, flags: u32, out: &mut *mut c_void) -> vk::Result {
        let mut allocations = ALLOCATIONS.lock().unwrap();
        let allocation = allocations.get_mut(&memory).unwrap();
        if allocation.memory_type == 0 {
            return vk::Result::ERROR_MEMORY_MAP_FAILED;
        }
        let result = real(device, memory, offset, size, flags, out);
        if allocation.memory_type == INCOHERENT_TYPE {
            let host = vec![u128::MAX / 3; size.div_ceil(16) as usize].into();
            *out = allocation.views.insert((*out as usize, host)).1.as_mut_ptr().cast();
        }
        result
    }

    fn vkFlushMappedMemoryRanges[real](device: vk::Device, count: u32, ranges: *const vk::MappedMemoryRange<'_>) -> vk::Result {
        publish(count, ranges, true);
        real(device, count, ranges)
    }

    fn vkInvalidateMappedMemoryRanges[real](device: vk::Device, count: u32, ranges: *const vk::MappedMemoryRange<'_>) -> vk::Result {
        publish(count, ranges, false);
        real(device, count, ranges)
    }

    fn vkAllocateCommandBuffers[real](device: vk::Device, info: *const c_void, out: *mut c_void) -> vk::Result {
        COMMAND_BUFFERS.fetch_add(1, Relaxed);
        real(device, info, out)
    }

    fn vkCmdPipelineBarrier[real](commands: vk::CommandBuffer, before: u32, after: vk::PipelineStageFlags, flags: u32, a: u32, b: *const c_void, c: u32, d: *const c_void, e: u32, f: *const c_void) {
        // The one that ends each batch is not counted.
        BARRIERS.fetch_add(usize::from(!after.contains(vk::PipelineStageFlags::HOST)), Relaxed);
        real(commands, before, after, flags, a, b, c, d, e, f);
    }

    fn vkQueueSubmit[real](queue: vk::Queue, count: u32, infos: *const c_void, fence: vk::Fence) -> vk::Result {
        let result = match SUBMIT_FAILURE.load(Relaxed) {
            0 => real(queue, count, infos, fence),
            code => vk::Result::from_raw(code),
        };
        SUBMITS.fetch_add(1, Relaxed);
        result
    }

    fn vkWaitSemaphores[real](device: vk::Device, info: *const c_void, timeout: u64) -> vk::Result {
        while BUSY.load(Relaxed) {
            std::thread::yield_now();
        }
        real(device, info, timeout)
    }

    fn vkGetSemaphoreCounterValue[real](device: vk::Device, semaphore: vk::Semaphore, out: &mut u64) -> vk::Result {
        let result = real(device, semaphore, out);
        *out *= u64::from(!BUSY.load(Relaxed));
        result
    }
}
