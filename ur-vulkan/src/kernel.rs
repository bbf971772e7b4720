//! Users' shaders, and their launches.
//!
//! A launch's buffers go to the shader's bindings in order, and its values to the members of the push
//! constants. Without push constants, a last binding that is a small uniform block takes a value too.
//! A kernel that exceeds a limit of the device is refused before the driver sees it.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, OnceLock};

use ash::vk;
use rspirv::spirv::Capability;
use smallvec::SmallVec;
use ur_core::adapter::{
    self, Argument, Binary, Code, KernelInfo, Launch, Parameter, downcast, lock, log,
};
use ur_core::{Error, ErrorKind, Result, Source};

use crate::batch::TABLE_PAGE;
use crate::context::Context;
use crate::descriptors::DESCRIPTORS_PER_POOL;
use crate::error::Check;
use crate::features::EnabledFeatures;
use crate::hazards::BufferUse;
use crate::memory::Mem;
use crate::operation::{Action, Descriptor, Dispatch, Groups, Operation, TableUse};
use crate::pipeline::{self, Shader, Specialisation, SubgroupDemands, invocations};
use crate::reflect::{self, Binding, Declarations, EntryPoint, Interface};
use crate::run_time::{Cost, RunTimes};

struct Module {
    context: Arc<Context>,
    handle: vk::ShaderModule,
    /// Holds the pipelines of this module alone. It is null unless the build is cached.
    cache: vk::PipelineCache,
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: this value owns both handles, and pipelines do not need them once they are compiled.
        unsafe {
            self.context.native.destroy_pipeline_cache(self.cache, None);
            self.context.native.destroy_shader_module(self.handle, None);
        }
    }
}

pub(crate) struct Program {
    module: Arc<Module>,
    entry_points: HashMap<String, EntryPoint>,
}

impl Program {
    pub(crate) fn build(context: &Arc<Context>, source: &Source<'_>) -> Result<Self> {
        let Code::VulkanSpirv(bytes) = source.code() else {
            return Err(adapter::lacks("compiler for this source"));
        };
        let code = pipeline::words(bytes);
        let declarations = Declarations::parse(&code)?;
        let entry_points = declarations.entry_points();
        if entry_points.is_empty() {
            return Err(Error::new(ErrorKind::BuildFailed, "the SPIR-V has no compute shader"));
        }
        check_capabilities(&declarations, &context.physical.features)?;
        if context.physical.is_apple_mesa {
            check_exits(&code)?;
        }
        // SAFETY: whoever made the source guarantees that it is valid for the device.
        let handle = unsafe { pipeline::create_module(&context.native, &code) }?;
        let mut module =
            Module { context: Arc::clone(context), handle, cache: vk::PipelineCache::null() };
        let info = match source.binary() {
            Binary::Unwanted => None,
            Binary::Wanted => Some(vk::PipelineCacheCreateInfo::default()),
            Binary::Cached(bytes) => {
                Some(vk::PipelineCacheCreateInfo::default().initial_data(bytes))
            }
        };
        if let Some(info) = info {
            // SAFETY: the data is empty, or is what `vkGetPipelineCacheData` gave.
            let cache = unsafe { context.native.create_pipeline_cache(&info, None) };
            module.cache = cache.check("vkCreatePipelineCache")?;
        }
        Ok(Self { module: Arc::new(module), entry_points })
    }
}

/// Refuses a module that declares a width of number that the device lacks. A driver may crash on it.
fn check_capabilities(declarations: &Declarations, features: &EnabledFeatures) -> Result<()> {
    let EnabledFeatures { v10, v11, v12, .. } = features;
    let needs = [
        (Capability::Int8, v12.shader_int8),
        (Capability::Int16, v10.shader_int16),
        (Capability::Int64, v10.shader_int64),
        (Capability::Float16, v12.shader_float16),
        (Capability::Float64, v10.shader_float64),
        (Capability::StorageBuffer8BitAccess, v12.storage_buffer8_bit_access),
        (Capability::UniformAndStorageBuffer8BitAccess, v12.uniform_and_storage_buffer8_bit_access),
        (Capability::StoragePushConstant8, v12.storage_push_constant8),
        (Capability::StorageBuffer16BitAccess, v11.storage_buffer16_bit_access),
        (
            Capability::UniformAndStorageBuffer16BitAccess,
            v11.uniform_and_storage_buffer16_bit_access,
        ),
        (Capability::StoragePushConstant16, v11.storage_push_constant16),
    ];
    for (capability, has) in needs {
        if has == vk::FALSE && declarations.capabilities().any(|declared| declared == capability) {
            let message = format!("the device lacks the shader's capability {capability:?}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}

/// Quirk `many exits`: Mesa 26.1 for Apple's GPUs counts the operands of a phi in 8 bits, and corrupts the heap
/// on a loop with 255 exits. Shown by `wgsl/items_leave_a_very_long_loop_at_different_places`.
fn check_exits(code: &[u32]) -> Result<()> {
    /// The driver may add a few of its own.
    const MOST: usize = 240;
    let exits = reflect::most_branches_to_a_block(code)?;
    if exits > MOST {
        let message = format!("a loop or block has {exits} exits, but this driver takes {MOST}");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    Ok(())
}

impl adapter::Program for Program {
    fn kernel(&self, name: &str) -> Result<Option<Arc<dyn adapter::Kernel>>> {
        let Some(interface) = self.entry_points.get(name) else { return Ok(None) };
        let unsupported =
            |what: &str| Error::new(ErrorKind::Unsupported, format!("{name:?} has {what}"));
        let interface = interface.clone().map_err(unsupported)?;
        let limits = &self.module.context.physical.limits;
        if let Some(excess) = interface.exceeded_limit(limits) {
            return Err(unsupported(&excess));
        }
        let kernel = Kernel::new(&self.module, name, interface)?;
        // A group size that the device does not take is refused at a launch, and must not be compiled.
        let fits = |size: &[u32; 3]| {
            size.iter().zip(limits.max_compute_work_group_size).all(|(size, most)| *size <= most)
                && invocations(*size) <= limits.max_compute_work_group_invocations.into()
        };
        if let Some(size) = kernel.interface.fixed_group().filter(fits) {
            kernel.pipeline(size)?;
        }
        Ok(Some(Arc::new(kernel)))
    }

    fn binary(&self) -> Option<Vec<u8>> {
        let Module { context, cache, .. } = &*self.module;
        if *cache == vk::PipelineCache::null() {
            return None;
        }
        // SAFETY: the cache is this device's, and the driver synchronises access to it.
        unsafe { context.native.get_pipeline_cache_data(*cache) }.ok()
    }
}

impl Binding {
    fn descriptor_type(self) -> vk::DescriptorType {
        if self.uniform_bytes.is_some() {
            vk::DescriptorType::UNIFORM_BUFFER
        } else {
            vk::DescriptorType::STORAGE_BUFFER
        }
    }
}

impl Interface {
    fn push_constant_bytes(&self) -> usize {
        self.push_constants.iter().map(|bytes| bytes.end).max().unwrap_or(0).next_multiple_of(4)
    }

    fn set_count(&self) -> u32 {
        self.bindings.last().map_or(0, |last| last.set.saturating_add(1))
    }

    /// The group size, unless a specialisation constant can change it.
    fn fixed_group(&self) -> Option<[u32; 3]> {
        let is_fixed = self.group.iter().all(|dimension| dimension.constant.is_none());
        is_fixed.then(|| self.group.map(|dimension| dimension.size))
    }

    /// Describes the first of the device's limits that the entry point exceeds.
    fn exceeded_limit(&self, limits: &vk::PhysicalDeviceLimits) -> Option<String> {
        let buffers = self.bindings.len();
        let uniform_sizes = self.bindings.iter().filter_map(|binding| binding.uniform_bytes);
        let (uniforms, largest) = (uniform_sizes.clone().count(), uniform_sizes.max().unwrap_or(0));
        let most_uniforms = limits
            .max_per_stage_descriptor_uniform_buffers
            .min(limits.max_descriptor_set_uniform_buffers);
        let most_storage = limits
            .max_per_stage_descriptor_storage_buffers
            .min(limits.max_descriptor_set_storage_buffers);
        let most_local = limits.max_compute_shared_memory_size;
        let needs = [
            (self.push_constant_bytes(), limits.max_push_constants_size, "bytes of push constants"),
            (self.set_count() as usize, limits.max_bound_descriptor_sets, "descriptor sets"),
            (uniforms, most_uniforms, "uniform buffers"),
            (largest, limits.max_uniform_buffer_range, "bytes in a uniform buffer"),
            (buffers - uniforms, most_storage, "storage buffers"),
            (buffers, limits.max_per_stage_resources.min(DESCRIPTORS_PER_POOL), "buffers"),
            (self.local_bytes as usize, most_local, "bytes of workgroup memory"),
        ];
        let (has, limit, what) =
            needs.into_iter().find(|(has, limit, _)| *has > *limit as usize)?;
        Some(format!("{has} {what}, but the device takes {limit}"))
    }
}

pub(crate) struct Kernel {
    module: Arc<Module>,
    name: CString,
    interface: Interface,
    push_constant_bytes: usize,
    set_layouts: Vec<vk::DescriptorSetLayout>,
    layout: vk::PipelineLayout,
    /// One pipeline for each group size that the kernel has been launched with.
    pipelines: Mutex<Vec<SizedPipeline>>,
    /// The first of those pipelines, which is usually the only one, and is found without a lock.
    first_pipeline: OnceLock<SizedPipeline>,
    /// How long its launches take, by their number of invocations.
    run_times: Arc<RunTimes>,
}

#[derive(Clone, Copy)]
struct SizedPipeline {
    group: [u32; 3],
    handle: vk::Pipeline,
}

impl Kernel {
    /// `interface` is within the device's limits.
    fn new(module: &Arc<Module>, name: &str, interface: Interface) -> Result<Self> {
        // The kernel exists before its layouts, so that it destroys them if a later one fails.
        let mut kernel = Self {
            module: Arc::clone(module),
            name: CString::new(name).unwrap_or_default(),
            push_constant_bytes: interface.push_constant_bytes(),
            interface,
            set_layouts: Vec::new(),
            layout: vk::PipelineLayout::null(),
            pipelines: Mutex::default(),
            first_pipeline: OnceLock::new(),
            run_times: Arc::default(),
        };
        let (device, stage_flags) = (&module.context.native, vk::ShaderStageFlags::COMPUTE);
        for set in 0..kernel.interface.set_count() {
            let bindings = kernel.interface.bindings.iter().filter(|binding| binding.set == set);
            let bindings = bindings.map(|binding| {
                vk::DescriptorSetLayoutBinding::default()
                    .binding(binding.number)
                    .descriptor_count(1)
                    .descriptor_type(binding.descriptor_type())
                    .stage_flags(stage_flags)
            });
            let bindings: Vec<_> = bindings.collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: the bindings are within the device's limits.
            let layout = unsafe { device.create_descriptor_set_layout(&info, None) };
            kernel.set_layouts.push(layout.check("vkCreateDescriptorSetLayout")?);
        }
        let size = kernel.push_constant_bytes as u32;
        let range = (size > 0).then_some(vk::PushConstantRange { stage_flags, offset: 0, size });
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&kernel.set_layouts)
            .push_constant_ranges(range.as_slice());
        // SAFETY: the sets and the push constants are within the device's limits.
        kernel.layout = unsafe { device.create_pipeline_layout(&info, None) }
            .check("vkCreatePipelineLayout")?;
        Ok(kernel)
    }

    #[inline]
    fn pipeline(&self, group: [u32; 3]) -> Result<vk::Pipeline> {
        match self.first_pipeline.get() {
            Some(first) if first.group == group => Ok(first.handle),
            _ => self.find_or_compile(group),
        }
    }

    fn find_or_compile(&self, group: [u32; 3]) -> Result<vk::Pipeline> {
        let mut pipelines = lock(&self.pipelines);
        if let Some(known) = pipelines.iter().find(|known| known.group == group) {
            return Ok(known.handle);
        }
        let mut constants = Vec::new();
        for (axis, (dimension, size)) in self.interface.group.into_iter().zip(group).enumerate() {
            if dimension.constant.is_none() && dimension.size != size {
                let message = format!(
                    "the group size is {size} in dimension {axis}, but {:?} fixes that at {}",
                    self.name, dimension.size
                );
                return Err(Error::new(ErrorKind::InvalidGroupSize, message));
            }
            constants.extend(dimension.constant.map(|id| Specialisation { id, value: size }));
        }
        let Module { context, handle: module, cache } = &*self.module;
        let subgroups = if self.interface.uses_subgroups {
            context.physical.subgroup_control.demands(group)
        } else {
            SubgroupDemands::default()
        };
        let (name, layout) = (&self.name, self.layout);
        let shader = Shader { module: *module, name, layout, constants: &constants, subgroups };
        // SAFETY: the layout was made from this entry point's interface, and the demands from `group`.
        let handle = unsafe { shader.compile(&context.native, *cache) }?;
        let pipeline = SizedPipeline { group, handle };
        pipelines.push(pipeline);
        self.first_pipeline.get_or_init(|| pipeline);
        Ok(pipeline.handle)
    }
}

impl adapter::Kernel for Kernel {
    fn info(&self) -> KernelInfo {
        let Interface { bindings, push_constants, local_bytes, .. } = &self.interface;
        let values = push_constants.iter().map(|bytes| Parameter::Value(Some(bytes.len())));
        let buffers = bindings.iter().map(|_| Parameter::Buffer);
        let mut parameters: Vec<_> = buffers.chain(values).collect();
        if let (Some(&Binding { uniform_bytes: Some(size @ 1..=TABLE_PAGE), .. }), []) =
            (bindings.last(), &push_constants[..])
        {
            parameters[bindings.len() - 1] = Parameter::Uniform(size);
        }
        let mut info = KernelInfo::new(Some(parameters), u32::MAX, 256);
        info.required_group = self.interface.fixed_group();
        info.local_bytes = *local_bytes;
        info
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        let device = &self.module.context.native;
        // SAFETY: each handle is this kernel's or null, and the core keeps a kernel until its launches
        // have ended and its graphs are gone.
        unsafe {
            for pipeline in lock(&self.pipelines).iter() {
                device.destroy_pipeline(pipeline.handle, None);
            }
            device.destroy_pipeline_layout(self.layout, None);
            for &set_layout in &self.set_layouts {
                device.destroy_descriptor_set_layout(set_layout, None);
            }
        }
    }
}

#[inline]
fn buffer_use(bound: adapter::Binding<'_>) -> Result<BufferUse> {
    let (buffer, bytes) =
        (downcast::<Mem>(bound.mem)?.buffer, bound.offset..bound.offset + bound.size);
    Ok(BufferUse { buffer, bytes, writes: bound.writes })
}

/// Calls `record` with the launch's one operation.
///
/// # Safety
///
/// The core has validated `launch`, and its memory and kernel outlive every run of the operation.
#[inline]
pub(crate) unsafe fn launch(
    context: &Context,
    launch: &Launch<'_>,
    record: impl FnOnce(&Operation<'_>) -> Result<()>,
) -> Result<()> {
    let kernel = downcast::<Kernel>(launch.kernel)?;
    let Interface { bindings, push_constants: members, .. } = &kernel.interface;
    let group = launch.grid.group_size().map(|size| size as u32);
    let groups = launch.grid.groups().map(|count| count as u32);
    let pipeline = kernel.pipeline(group)?;
    let mut push_constants = SmallVec::<[u8; 256]>::from_elem(0, kernel.push_constant_bytes);
    for (member, argument) in members.iter().zip(&launch.arguments[bindings.len()..]) {
        if let Argument::Value(bytes) = argument {
            push_constants[member.clone()].copy_from_slice(bytes);
        }
    }
    let (mut uses, mut descriptors) = (SmallVec::<[_; 8]>::new(), SmallVec::<[_; 8]>::new());
    let (mut table, mut table_use) = (&[][..], TableUse::Address);
    for (binding, argument) in bindings.iter().zip(launch.arguments) {
        let bound = match *argument {
            Argument::Buffer(bound) => bound,
            Argument::Value(bytes) => {
                table = bytes;
                table_use = TableUse::Uniform { set: binding.set, binding: binding.number };
                continue;
            }
            _ => return Err(adapter::lacks("such argument")),
        };
        let used = buffer_use(bound)?;
        // A uniform block has a fixed size, so it cannot reach the bytes that are cut off.
        let most_uniform = context.physical.limits.max_uniform_buffer_range.into();
        let range = bound.size.min(binding.uniform_bytes.map_or(u64::MAX, |_| most_uniform));
        descriptors.push(Descriptor {
            set: binding.set,
            binding: binding.number,
            kind: binding.descriptor_type(),
            buffer: vk::DescriptorBufferInfo { buffer: used.buffer, offset: bound.offset, range },
        });
        uses.push(used);
    }
    for &bound in launch.indirect {
        uses.push(buffer_use(bound)?);
    }
    let (groups, size) = if let Some(from) = launch.groups_from {
        log("by vkCmdDispatchIndirect");
        let counts = downcast::<Mem>(from.mem)?.address + from.offset;
        // The host does not know the size, so all of a kernel's indirect launches share one estimate.
        (Groups::At { counts, most: from.most }, u64::MAX)
    } else {
        log("by vkCmdDispatch");
        (Groups::Given(groups), invocations(groups).saturating_mul(invocations(group)))
    };
    record(&Operation {
        action: Action::Dispatch(Dispatch {
            pipeline,
            layout: kernel.layout,
            groups,
            push_constants: push_constants[..].into(),
            set_layouts: kernel.set_layouts[..].into(),
            descriptors: descriptors[..].into(),
            table: table.into(),
            table_use,
        }),
        uses: uses[..].into(),
        cost: Cost::measured(&kernel.run_times, size),
    })
}
