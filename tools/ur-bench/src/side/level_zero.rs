//! The baseline of the `level_zero` backend: the same driver, called directly. It uses an immediate
//! command list, with a barrier after each command.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr::null_mut;
use std::rc::Rc;

use level_zero_sys::{self as ze, Loader};
use unified_runtime::{Access, Error, ErrorKind, Result};

use super::{Launcher, Side, empty};
use crate::work::Shape;

pub(crate) struct LevelZero {
    /// Host memory that the device can reach, which grows to the largest transfer.
    staging: RefCell<Option<Buffer>>,
    gpu: Rc<Gpu>,
    device: ze::ze_device_handle_t,
    group: u32,
    longest_pattern: usize,
}

struct Gpu {
    loader: Loader,
    context: ze::ze_context_handle_t,
}

pub(crate) struct Queue {
    gpu: Rc<Gpu>,
    list: ze::ze_command_list_handle_t,
    pool: ze::ze_event_pool_handle_t,
    event: ze::ze_event_handle_t,
}

pub(crate) struct Buffer {
    gpu: Rc<Gpu>,
    start: *mut c_void,
    size: usize,
}

/// Calls the driver, and names the function in the error.
macro_rules! call {
    ($loader:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match ($loader.$function)($($argument),*) {
            ze::ZE_RESULT_SUCCESS => Ok(()),
            code => {
                let message = format!("the baseline's {} gave {code:#x}", stringify!($function));
                Err(Error::new(ErrorKind::Driver, message).with_native_code("level_zero", code.into()))
            }
        }
    };
}

/// Appends a command with no events, and the barrier that keeps the list in order.
macro_rules! append {
    ($queue:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let Queue { gpu, list, .. } = $queue;
        call!(gpu.loader, $function(*list, $($argument),*, null_mut(), 0, null_mut()))
            .and_then(|()| call!(gpu.loader, zeCommandListAppendBarrier(*list, null_mut(), 0, null_mut())))
    }};
}

/// The first 64 answers of a function that takes a count and an array.
fn list<T: Copy + Default>(get: impl FnOnce(&mut u32, *mut T) -> Result<()>) -> Result<Vec<T>> {
    let (mut items, mut count) = ([T::default(); 64], 64);
    get(&mut count, items.as_mut_ptr()).map(|()| items[..count as usize].to_vec())
}

impl LevelZero {
    pub(crate) fn open(index: usize, name: &str) -> Result<Self> {
        let missing = |what: String| Error::new(ErrorKind::DeviceNotFound, what);
        let loader = Loader::open().map_err(missing)?;
        // SAFETY: each handle comes from a call before, and each pointer has room for its answer.
        unsafe {
            call!(loader, zeInit(0))?;
            let mut all = Vec::new();
            for driver in list(|count, out| call!(loader, zeDriverGet(count, out)))? {
                let devices = list(|count, out| call!(loader, zeDeviceGet(driver, count, out)))?;
                all.extend(devices.into_iter().map(|device| (driver, device)));
            }
            let named = |&(_, device): &(_, _)| {
                let mut properties = ze::ze_device_properties_t::default();
                (loader.zeDeviceGetProperties)(device, &mut properties);
                CStr::from_bytes_until_nul(&properties.name)
                    .is_ok_and(|found| found.to_string_lossy() == name)
            };
            let found = all.into_iter().skip(index).find(named);
            let (driver, device) =
                found.ok_or_else(|| missing("Level Zero has no such device".into()))?;
            let groups = list(|count, out| {
                call!(loader, zeDeviceGetCommandQueueGroupProperties(device, count, out))
            })?;
            let computes = ze::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
            let (group, engines) = (0..)
                .zip(groups)
                .find(|(_, group)| group.flags & computes != 0)
                .unwrap_or_default();
            let mut context = null_mut();
            call!(loader, zeContextCreate(driver, &Default::default(), &mut context))?;
            let (gpu, longest_pattern) =
                (Rc::new(Gpu { loader, context }), engines.maxMemoryFillPatternSize);
            Ok(Self { staging: RefCell::default(), gpu, device, group, longest_pattern })
        }
    }

    /// Runs `body` with host memory of at least this size.
    fn staged(&self, size: usize, body: impl FnOnce(&Buffer) -> Result<()>) -> Result<()> {
        let mut staging = self.staging.borrow_mut();
        staging.take_if(|buffer| buffer.size < size);
        if staging.is_none() {
            let (Gpu { loader, context }, mut start) = (&*self.gpu, null_mut());
            // SAFETY: the pointers are to locals.
            unsafe {
                call!(loader, zeMemAllocHost(*context, &Default::default(), size, 0, &mut start))
            }?;
            *staging = Some(Buffer { gpu: Rc::clone(&self.gpu), start, size });
        }
        staging.as_ref().map_or(Ok(()), body)
    }
}

impl Side for LevelZero {
    const NAME: &'static str = "the Level Zero driver";

    type Queue = Queue;
    type Buffer = Buffer;

    fn fills(&self, pattern: usize, _: usize) -> bool {
        pattern.is_power_of_two() && pattern <= self.longest_pattern
    }

    fn queue(&self) -> Result<Queue> {
        let (Gpu { loader, context }, mut device) = (&*self.gpu, self.device);
        let [mut list, mut pool, mut event] = [null_mut(); 3];
        let (ordinal, mode) = (self.group, ze::ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
        let (flags, signal) = (ze::ZE_EVENT_POOL_FLAG_HOST_VISIBLE, ze::ZE_EVENT_SCOPE_FLAG_HOST);
        let queue = ze::ze_command_queue_desc_t { ordinal, mode, ..Default::default() };
        let events = ze::ze_event_pool_desc_t { flags, count: 1, ..Default::default() };
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(loader, zeCommandListCreateImmediate(*context, device, &queue, &mut list))?;
            call!(loader, zeEventPoolCreate(*context, &events, 1, &mut device, &mut pool))?;
            call!(
                loader,
                zeEventCreate(
                    pool,
                    &ze::ze_event_desc_t { signal, ..Default::default() },
                    &mut event
                )
            )?;
        }
        Ok(Queue { gpu: Rc::clone(&self.gpu), list, pool, event })
    }

    fn buffer(&self, size: usize, _: Access) -> Result<Buffer> {
        let (Gpu { loader, context }, mut start) = (&*self.gpu, null_mut());
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(
                loader,
                zeMemAllocDevice(*context, &Default::default(), size, 0, self.device, &mut start)
            )
        }?;
        Ok(Buffer { gpu: Rc::clone(&self.gpu), start, size })
    }

    fn shared_buffer(&self, size: usize) -> Result<Buffer> {
        let (Gpu { loader, context }, mut start) = (&*self.gpu, null_mut());
        let (on_device, on_host) = (&Default::default(), &Default::default());
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(
                loader,
                zeMemAllocShared(*context, on_device, on_host, size, 0, self.device, &mut start)
            )
        }?;
        Ok(Buffer { gpu: Rc::clone(&self.gpu), start, size })
    }

    fn launcher(&self, launches: usize) -> Result<Launcher<Queue>> {
        let (gpu, code, [mut module, mut kernel]) =
            (Rc::clone(&self.gpu), empty::KERNEL_SPIRV, [null_mut(); 2]);
        let source = ze::ze_module_desc_t {
            inputSize: code.len(),
            pInputModule: code.as_ptr(),
            ..Default::default()
        };
        let entry =
            ze::ze_kernel_desc_t { pKernelName: empty::NAME.as_ptr(), ..Default::default() };
        let one = ze::ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };
        // SAFETY: the code is valid, and both handles are released after the last launch.
        unsafe {
            call!(
                gpu.loader,
                zeModuleCreate(gpu.context, self.device, &source, &mut module, null_mut())
            )?;
            call!(gpu.loader, zeKernelCreate(module, &entry, &mut kernel))?;
            call!(gpu.loader, zeKernelSetGroupSize(kernel, 1, 1, 1))?;
            let made = empty::Release(move || {
                _ = [(gpu.loader.zeKernelDestroy)(kernel), (gpu.loader.zeModuleDestroy)(module)]
            });
            Ok(Box::new(move |queue| {
                let _kept = &made;
                (0..launches)
                    .try_for_each(|_| append!(queue, zeCommandListAppendLaunchKernel(kernel, &one)))
            }))
        }
    }

    fn fill(&self, queue: &Queue, to: &Buffer, bytes: Range<usize>, pattern: &[u8]) -> Result<()> {
        assert!(bytes.end <= to.size);
        // SAFETY: the range is within the buffer.
        unsafe {
            append!(
                queue,
                zeCommandListAppendMemoryFill(
                    to.start.byte_add(bytes.start),
                    pattern.as_ptr().cast(),
                    pattern.len(),
                    bytes.len()
                )
            )
        }
    }

    #[rustfmt::skip]
    fn copy(&self, queue: &Queue, from: &Buffer, to: &Buffer, shape: &Shape) -> Result<()> {
        assert!(shape.size() <= from.size.min(to.size));
        let [width, height, depth] = shape.region.map(|size| size as u32);
        let [source, target] = [shape.source_x, shape.target_x].map(|x| {
            ze::ze_copy_region_t { originX: x as u32, width, height, depth, ..Default::default() }
        });
        let (row, slice) = (shape.row_pitch as u32, shape.slice_pitch as u32);
        // SAFETY: both buffers hold the shape.
        unsafe {
            match shape.as_run() {
                Some(size) => append!(queue, zeCommandListAppendMemoryCopy(
                    to.start.byte_add(shape.target_x), from.start.byte_add(shape.source_x), size,
                )),
                None => append!(queue, zeCommandListAppendMemoryCopyRegion(
                    to.start, &target, row, slice, from.start, &source, row, slice,
                )),
            }
        }
    }

    fn write(&self, queue: &Queue, from: &[u8], to: &Buffer, shape: &Shape) -> Result<()> {
        self.staged(shape.size(), |staging| {
            // SAFETY: the staging buffer has these bytes, and the device is done with them.
            let bytes =
                unsafe { std::slice::from_raw_parts_mut(staging.start.cast(), shape.size()) };
            shape.copy_rows(shape.source_x, from, bytes);
            self.copy(queue, staging, to, shape).and_then(|()| self.finish(queue))
        })
    }

    fn read(&self, queue: &Queue, from: &Buffer, to: &mut [u8], shape: &Shape) -> Result<()> {
        self.staged(shape.size(), |staging| {
            self.copy(queue, from, staging, shape).and_then(|()| self.finish(queue))?;
            // SAFETY: the staging buffer has these bytes, and the device has finished writing them.
            let bytes = unsafe { std::slice::from_raw_parts(staging.start.cast(), shape.size()) };
            shape.copy_rows(shape.target_x, bytes, to);
            Ok(())
        })
    }

    fn finish(&self, Queue { gpu, list, event, .. }: &Queue) -> Result<()> {
        // SAFETY: the event is this queue's, and is reset after each use.
        unsafe {
            call!(gpu.loader, zeCommandListAppendBarrier(*list, *event, 0, null_mut()))?;
            call!(gpu.loader, zeEventHostSynchronize(*event, u64::MAX))?;
            call!(gpu.loader, zeEventHostReset(*event))
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: queues and buffers hold this value, so none of them is left.
        unsafe { (self.loader.zeContextDestroy)(self.context) };
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the list, the event and its pool are ours, and the list's work has been waited for.
        unsafe {
            (self.gpu.loader.zeCommandListDestroy)(self.list);
            (self.gpu.loader.zeEventDestroy)(self.event);
            (self.gpu.loader.zeEventPoolDestroy)(self.pool);
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and its commands have been waited for.
        unsafe { (self.gpu.loader.zeMemFree)(self.gpu.context, self.start) };
    }
}
