//! The baseline of the `vulkan` backend: the same driver, called through ash. Commands are recorded with
//! a barrier between them, and each wait is one submit.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use unified_runtime::{Access, Error, ErrorKind, Result};

use super::{Launcher, Side, empty};
use crate::work::Shape;

const SMALL: u64 = 64 << 10;
const BLOCK: u64 = 16 << 20;

pub(crate) struct Vulkan {
    /// Grows to the largest transfer, and stays mapped.
    staging: RefCell<Option<(Buffer, *mut u8)>>,
    /// The regions of the last rect, which a program would not work out anew for each copy.
    regions: RefCell<(Option<Shape>, Vec<vk::BufferCopy>)>,
    /// The block from which small buffers are being cut, and how much of it is taken.
    block: RefCell<Option<(Rc<Memory>, u64)>>,
    gpu: Rc<Gpu>,
    uuid: [u8; 16],
}

struct Gpu {
    device: ash::Device,
    family: u32,
    memory: vk::PhysicalDeviceMemoryProperties,
    instance: ash::Instance,
    _entry: ash::Entry,
}

pub(crate) struct Queue {
    gpu: Rc<Gpu>,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    recording: Cell<bool>,
}

pub(crate) struct Buffer {
    gpu: Rc<Gpu>,
    handle: vk::Buffer,
    memory: Option<Rc<Memory>>,
    size: usize,
}

struct Memory(Rc<Gpu>, vk::DeviceMemory);

fn failure(code: vk::Result) -> Error {
    Error::new(ErrorKind::Driver, format!("a Vulkan call of the baseline gave {code:?}"))
        .with_native_code("vulkan", code.as_raw().into())
}

fn missing(what: impl ToString) -> Error {
    Error::new(ErrorKind::DeviceNotFound, what.to_string())
}

impl Vulkan {
    pub(crate) fn open(index: usize, name: &str) -> Result<Self> {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        // SAFETY: each handle comes from the call before, and no extension or feature is asked for.
        unsafe {
            let entry = ash::Entry::load().map_err(missing)?;
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = entry.create_instance(&info, None).map_err(failure)?;
            let all = instance.enumerate_physical_devices().map_err(failure)?;
            let named = |&physical: &vk::PhysicalDevice| {
                let properties = instance.get_physical_device_properties(physical);
                properties.device_name_as_c_str().is_ok_and(|found| found.to_string_lossy() == name)
            };
            let physical = all
                .into_iter()
                .skip(index)
                .find(named)
                .ok_or_else(|| missing("Vulkan has no such device"))?;
            let mut id = vk::PhysicalDeviceIDProperties::default();
            let properties = &mut vk::PhysicalDeviceProperties2::default().push_next(&mut id);
            instance.get_physical_device_properties2(physical, properties);
            let families = instance.get_physical_device_queue_family_properties(physical);
            let family = families
                .iter()
                .position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
            let family = family.ok_or_else(|| missing("the device has no compute queue"))? as u32;
            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&[0.5])];
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            let device = instance.create_device(physical, &info, None).map_err(failure)?;
            let memory = instance.get_physical_device_memory_properties(physical);
            let gpu = Rc::new(Gpu { device, family, memory, instance, _entry: entry });
            Ok(Self {
                staging: RefCell::default(),
                regions: RefCell::default(),
                block: RefCell::default(),
                gpu,
                uuid: id.device_uuid,
            })
        }
    }

    pub(crate) fn uuid(&self) -> [u8; 16] {
        self.uuid
    }

    fn allocate(&self, size: usize, wishes: &[Flags]) -> Result<Buffer> {
        let Gpu { device, memory, .. } = &*self.gpu;
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size as u64).usage(usage);
        // SAFETY: the memory is made to the buffer's requirements.
        unsafe {
            let handle = device.create_buffer(&info, None).map_err(failure)?;
            let mut buffer = Buffer { gpu: Rc::clone(&self.gpu), handle, memory: None, size };
            let needs = device.get_buffer_memory_requirements(handle);
            let suits = |index: u32, flags| {
                needs.memory_type_bits & 1 << index != 0
                    && memory.memory_types[index as usize].property_flags.contains(flags)
            };
            let index = wishes.iter().find_map(|&flags| (0..32).find(|&index| suits(index, flags)));
            let index = index.ok_or_else(|| missing("no memory type suits the baseline"))?;
            let allocate = |size| {
                let info = vk::MemoryAllocateInfo::default()
                    .allocation_size(size)
                    .memory_type_index(index);
                let handle = device.allocate_memory(&info, None).map_err(failure)?;
                Ok::<_, Error>(Rc::new(Memory(Rc::clone(&self.gpu), handle)))
            };
            let (memory, offset) = if wishes == [Flags::DEVICE_LOCAL] && needs.size <= SMALL {
                let block = self.block.take().filter(|(_, taken)| *taken < BLOCK);
                let (memory, taken) =
                    block.map_or_else(|| allocate(BLOCK).map(|memory| (memory, 0)), Ok)?;
                self.block.replace(Some((Rc::clone(&memory), taken + SMALL)));
                (memory, taken)
            } else {
                (allocate(needs.size)?, 0)
            };
            device.bind_buffer_memory(handle, memory.1, offset).map_err(failure)?;
            buffer.memory = Some(memory);
            Ok(buffer)
        }
    }

    /// Runs `body` with the staging buffer and its first `size` bytes.
    fn staged(&self, size: usize, body: impl FnOnce(&Buffer, *mut u8) -> Result<()>) -> Result<()> {
        let mut staging = self.staging.borrow_mut();
        staging.take_if(|(buffer, _)| buffer.size < size);
        if staging.is_none() {
            let buffer = self.shared_buffer(size)?;
            let memory = buffer.memory.as_ref().map(|memory| memory.1).unwrap_or_default();
            let whole = (vk::WHOLE_SIZE, vk::MemoryMapFlags::empty());
            // SAFETY: the memory is visible to the host, and not mapped yet.
            let start = unsafe { self.gpu.device.map_memory(memory, 0, whole.0, whole.1) };
            *staging = Some((buffer, start.map_err(failure)?.cast()));
        }
        staging.as_ref().map_or(Ok(()), |(buffer, start)| body(buffer, *start))
    }
}

impl Queue {
    /// The command buffer, ready for a command that follows all before it.
    fn next(&self) -> Result<vk::CommandBuffer> {
        if self.recording.replace(true) {
            self.barrier(vk::PipelineStageFlags::TRANSFER);
        } else {
            let once = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
            let info = vk::CommandBufferBeginInfo::default().flags(once);
            // SAFETY: the last submit has been waited for.
            unsafe { self.gpu.device.begin_command_buffer(self.commands, &info) }
                .map_err(failure)?;
        }
        Ok(self.commands)
    }

    fn barrier(&self, after: vk::PipelineStageFlags) {
        let barrier = [vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)];
        let (before, flags) = (vk::PipelineStageFlags::TRANSFER, vk::DependencyFlags::empty());
        // SAFETY: the buffer is recording.
        unsafe {
            self.gpu.device.cmd_pipeline_barrier(
                self.commands,
                before,
                after,
                flags,
                &barrier,
                &[],
                &[],
            )
        }
    }
}

impl Side for Vulkan {
    const NAME: &'static str = "the Vulkan driver";

    type Queue = Queue;
    type Buffer = Buffer;

    fn fills(&self, pattern: usize, start: usize) -> bool {
        4 % pattern == 0 && start.is_multiple_of(4)
    }

    /// A device's queues come with it, so what a program makes is a command pool and a fence.
    fn queue(&self) -> Result<Queue> {
        let device = &self.gpu.device;
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(self.gpu.family);
        // SAFETY: the family is the device's.
        unsafe {
            let pool = device.create_command_pool(&info, None).map_err(failure)?;
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info).map_err(failure)?[0];
            let fence =
                device.create_fence(&vk::FenceCreateInfo::default(), None).map_err(failure)?;
            Ok(Queue {
                gpu: Rc::clone(&self.gpu),
                pool,
                commands,
                fence,
                recording: Cell::new(false),
            })
        }
    }

    fn buffer(&self, size: usize, _: Access) -> Result<Buffer> {
        self.allocate(size.next_multiple_of(4), &[Flags::DEVICE_LOCAL])
    }

    fn shared_buffer(&self, size: usize) -> Result<Buffer> {
        let coherent = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        self.allocate(size, &[coherent | Flags::HOST_CACHED, coherent])
    }

    /// The launches touch no memory, so they need no barrier.
    fn launcher(&self, launches: usize) -> Result<Launcher<Queue>> {
        let code =
            ash::util::read_spv(&mut std::io::Cursor::new(empty::VULKAN_SPIRV)).map_err(missing)?;
        let (device, gpu) = (&self.gpu.device, Rc::clone(&self.gpu));
        // SAFETY: the code is valid, and the pipeline is released after its last launch.
        unsafe {
            let module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)
                .map_err(failure)?;
            let layout =
                device.create_pipeline_layout(&Default::default(), None).map_err(failure)?;
            let stage =
                vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stage.module(module).name(empty::NAME))
                .layout(layout);
            let pipelines =
                device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            device.destroy_shader_module(module, None);
            let pipeline = pipelines.map_err(|(_, code)| failure(code))?[0];
            let made = empty::Release(move || {
                gpu.device.destroy_pipeline(pipeline, None);
                gpu.device.destroy_pipeline_layout(layout, None);
            });
            Ok(Box::new(move |queue| {
                let (_kept, device) = (&made, &queue.gpu.device);
                if !queue.recording.get() {
                    device.cmd_bind_pipeline(
                        queue.next()?,
                        vk::PipelineBindPoint::COMPUTE,
                        pipeline,
                    );
                }
                (0..launches).for_each(|_| device.cmd_dispatch(queue.commands, 1, 1, 1));
                Ok(())
            }))
        }
    }

    fn fill(&self, queue: &Queue, to: &Buffer, bytes: Range<usize>, pattern: &[u8]) -> Result<()> {
        let word = u32::from_le_bytes([0, 1, 2, 3].map(|at| pattern[at % pattern.len()]));
        let [start, end] =
            [bytes.start, bytes.end.next_multiple_of(4).min(to.size)].map(|offset| offset as u64);
        // SAFETY: the range is within the buffer.
        unsafe {
            self.gpu.device.cmd_fill_buffer(queue.next()?, to.handle, start, end - start, word)
        };
        Ok(())
    }

    fn copy(&self, queue: &Queue, from: &Buffer, to: &Buffer, shape: &Shape) -> Result<()> {
        assert!(shape.size() <= from.size.min(to.size));
        let (known, regions) = &mut *self.regions.borrow_mut();
        if known.replace(*shape) != Some(*shape) {
            regions.clear();
            regions.extend(shape.rows().map(|row| vk::BufferCopy {
                src_offset: (row + shape.source_x) as u64,
                dst_offset: (row + shape.target_x) as u64,
                size: shape.region[0] as u64,
            }));
        }
        // SAFETY: both buffers hold the shape.
        unsafe { self.gpu.device.cmd_copy_buffer(queue.next()?, from.handle, to.handle, regions) };
        Ok(())
    }

    fn write(&self, queue: &Queue, from: &[u8], to: &Buffer, shape: &Shape) -> Result<()> {
        self.staged(shape.size(), |staging, start| {
            // SAFETY: the staging buffer has these bytes, and the device is done with them.
            let bytes = unsafe { std::slice::from_raw_parts_mut(start, shape.size()) };
            shape.copy_rows(shape.source_x, from, bytes);
            self.copy(queue, staging, to, shape).and_then(|()| self.finish(queue))
        })
    }

    fn read(&self, queue: &Queue, from: &Buffer, to: &mut [u8], shape: &Shape) -> Result<()> {
        self.staged(shape.size(), |staging, start| {
            self.copy(queue, from, staging, shape).and_then(|()| self.finish(queue))?;
            // SAFETY: the staging buffer has these bytes, and the device has finished writing them.
            let bytes = unsafe { std::slice::from_raw_parts(start, shape.size()) };
            shape.copy_rows(shape.target_x, bytes, to);
            Ok(())
        })
    }

    fn finish(&self, queue: &Queue) -> Result<()> {
        if !queue.recording.replace(false) {
            return Ok(());
        }
        queue.barrier(vk::PipelineStageFlags::TRANSFER | vk::PipelineStageFlags::HOST);
        let (device, commands) = (&self.gpu.device, [queue.commands]);
        let submit = [vk::SubmitInfo::default().command_buffers(&commands)];
        // SAFETY: only this thread uses the device's queue, and the fence is not signalled.
        unsafe {
            device.end_command_buffer(queue.commands).map_err(failure)?;
            device
                .queue_submit(device.get_device_queue(self.gpu.family, 0), &submit, queue.fence)
                .map_err(failure)?;
            device.wait_for_fences(&[queue.fence], true, u64::MAX).map_err(failure)?;
            device.reset_fences(&[queue.fence]).map_err(failure)
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: queues and buffers hold this value, so none of them is left.
        unsafe {
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the command pool and the fence are ours, and every submit has been waited for.
        unsafe {
            self.gpu.device.destroy_fence(self.fence, None);
            self.gpu.device.destroy_command_pool(self.pool, None);
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the buffer is ours, and every submit that uses it has been waited for.
        unsafe { self.gpu.device.destroy_buffer(self.handle, None) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: its buffers held this value, so none of them is left.
        unsafe { self.0.device.free_memory(self.1, None) }
    }
}
