//! Users' shaders, and their launches. Buffers go to the bindings in order, and values to the
//! members of the push constants.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, OnceLock};

use ash::vk;
use smallvec::SmallVec;
use ur_core::adapter::{self, Argument, Code, KernelInfo, Launch, Parameter, downcast, lock, log};
use ur_core::{Error, ErrorKind, Result, Source};

use crate::batch::Record;
use crate::context::Context;
use crate::error::Failed;
use crate::hazards::{Stages, Use};
use crate::memory::Mem;
use crate::reflect::{self, Binding, Interface};

pub(crate) struct Module {
    context: Arc<Context>,
    handle: vk::ShaderModule,
}

pub(crate) struct Program {
    module: Arc<Module>,
    entry_points: HashMap<String, Result<Interface, &'static str>>,
}

pub(crate) struct Kernel {
    module: Arc<Module>,
    name: CString,
    interface: Interface,
    constant_bytes: usize,
    sets: Vec<vk::DescriptorSetLayout>,
    layout: vk::PipelineLayout,
    /// One for each group size that it has been launched with.
    pipelines: Mutex<Vec<([u32; 3], vk::Pipeline)>>,
    /// The first of those, which is mostly the only one, and needs no lock.
    usual: OnceLock<([u32; 3], vk::Pipeline)>,
}

impl Module {
    /// # Safety
    ///
    /// The code is valid for the device.
    pub(crate) unsafe fn create(device: &ash::Device, code: &[u32]) -> Result<vk::ShaderModule> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)
        }
        .failed("vkCreateShaderModule")
    }
}

pub(crate) fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect()
}

/// Compiles an entry point with these ids and values of specialisation constants.
///
/// # Safety
///
/// The module has that entry point, and the layout suits it.
pub(crate) unsafe fn compile(
    device: &ash::Device,
    (module, name): (vk::ShaderModule, &std::ffi::CStr),
    layout: vk::PipelineLayout,
    constants: &[(u32, u32)],
) -> Result<vk::Pipeline> {
    let entry = |(at, &(constant_id, _)): (u32, &(u32, u32))| vk::SpecializationMapEntry {
        constant_id,
        offset: 4 * at,
        size: 4,
    };
    let entries = Vec::from_iter((0..).zip(constants).map(entry));
    let values = Vec::from_iter(constants.iter().flat_map(|(_, value)| value.to_ne_bytes()));
    let special = vk::SpecializationInfo::default().map_entries(&entries).data(&values);
    let stage = vk::PipelineShaderStageCreateInfo::default()
        .stage(vk::ShaderStageFlags::COMPUTE)
        .module(module)
        .name(name)
        .specialization_info(&special);
    let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
    // SAFETY: the caller's promise is the same.
    let pipelines =
        unsafe { device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) };
    Ok(pipelines.map_err(|(_, code)| code).failed("vkCreateComputePipelines")?[0])
}

impl Program {
    pub(crate) fn build(context: &Arc<Context>, source: &Source<'_>) -> Result<Self> {
        let Code::VulkanSpirv(bytes) = source.code() else {
            return Err(adapter::lacks("compiler for this source"));
        };
        let code = words(bytes);
        let Some(entry_points) = reflect::entry_points(&code).filter(|found| !found.is_empty())
        else {
            return Err(Error::new(
                ErrorKind::BuildFailed,
                "the SPIR-V is cut short, or has no compute shader",
            ));
        };
        // SAFETY: whoever made the source has vouched for it.
        let handle = unsafe { Module::create(&context.native, &code) }?;
        Ok(Self { module: Arc::new(Module { context: Arc::clone(context), handle }), entry_points })
    }
}

impl Binding {
    fn descriptor_type(self) -> vk::DescriptorType {
        if self.uniform {
            vk::DescriptorType::UNIFORM_BUFFER
        } else {
            vk::DescriptorType::STORAGE_BUFFER
        }
    }
}

impl adapter::Program for Program {
    fn kernel(&self, name: &str) -> Result<Option<Arc<dyn adapter::Kernel>>> {
        let Some(interface) = self.entry_points.get(name) else { return Ok(None) };
        let beyond =
            |what: &str| Error::new(ErrorKind::Unsupported, format!("{name:?} has {what}"));
        let interface = interface.clone().map_err(beyond)?;
        let Context { native: device, hardware, .. } = &*self.module.context;
        let constant_bytes = interface
            .values
            .iter()
            .map(|(at, size)| at + size)
            .max()
            .unwrap_or(0)
            .next_multiple_of(4);
        let set_count = interface.bindings.last().map_or(0, |last| last.set.saturating_add(1));
        let uniforms = interface.bindings.iter().filter(|it| it.uniform).count();
        let limits = &hardware.limits;
        let needs = [
            (constant_bytes, limits.max_push_constants_size, "bytes of push constants"),
            (set_count as usize, limits.max_bound_descriptor_sets, "descriptor sets"),
            (uniforms, limits.max_per_stage_descriptor_uniform_buffers, "uniform buffers"),
            (interface.uniform_bytes, limits.max_uniform_buffer_range, "bytes in a uniform buffer"),
            (
                interface.bindings.len() - uniforms,
                limits.max_per_stage_descriptor_storage_buffers,
                "storage buffers",
            ),
            (interface.bindings.len(), crate::descriptors::PER_POOL, "buffers"),
            (
                interface.local_bytes as usize,
                limits.max_compute_shared_memory_size,
                "bytes of workgroup memory",
            ),
        ];
        if let Some((has, limit, what)) =
            needs.into_iter().find(|(has, limit, _)| *has > *limit as usize)
        {
            return Err(beyond(&format!("{has} {what}, but the device takes {limit}")));
        }
        let mut kernel = Kernel {
            module: Arc::clone(&self.module),
            name: CString::new(name).unwrap_or_default(),
            interface,
            constant_bytes,
            sets: Vec::new(),
            layout: vk::PipelineLayout::null(),
            pipelines: Mutex::default(),
            usual: OnceLock::new(),
        };
        let stage_flags = vk::ShaderStageFlags::COMPUTE;
        for set in 0..set_count {
            let bindings = kernel.interface.bindings.iter().filter(|it| it.set == set).map(|it| {
                let binding = vk::DescriptorSetLayoutBinding::default()
                    .binding(it.number)
                    .descriptor_count(1);
                binding.descriptor_type(it.descriptor_type()).stage_flags(stage_flags)
            });
            let bindings = Vec::from_iter(bindings);
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: the bindings are within the device's limits.
            kernel.sets.push(
                unsafe { device.create_descriptor_set_layout(&info, None) }
                    .failed("vkCreateDescriptorSetLayout")?,
            );
        }
        let range = (constant_bytes > 0).then_some(vk::PushConstantRange {
            stage_flags,
            offset: 0,
            size: constant_bytes as u32,
        });
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&kernel.sets)
            .push_constant_ranges(range.as_slice());
        // SAFETY: so are the sets and the constants.
        kernel.layout = unsafe { device.create_pipeline_layout(&info, None) }
            .failed("vkCreatePipelineLayout")?;
        // A group size that the device does not take is refused at a launch, and must not be compiled.
        let fits = |size: &[u32; 3]| {
            (0..3).all(|at| size[at] <= limits.max_compute_work_group_size[at])
                && size.iter().map(|&it| u64::from(it)).product::<u64>()
                    <= limits.max_compute_work_group_invocations.into()
        };
        if let Some(size) = adapter::Kernel::info(&kernel).required_group.filter(fits) {
            kernel.pipeline(size)?;
        }
        Ok(Some(Arc::new(kernel)))
    }
}

impl adapter::Kernel for Kernel {
    fn info(&self) -> KernelInfo {
        let Interface { bindings, values, group, local_bytes, .. } = &self.interface;
        let values = values.iter().map(|&(_, size)| Parameter::Value(Some(size)));
        let parameters = bindings.iter().map(|_| Parameter::Buffer).chain(values).collect();
        let mut info = KernelInfo::new(Some(parameters), u32::MAX, 256);
        info.required_group = group
            .iter()
            .all(|(_, constant)| constant.is_none())
            .then(|| group.map(|(size, _)| size));
        info.local_bytes = *local_bytes;
        info
    }
}

impl Kernel {
    #[inline]
    fn pipeline(&self, size: [u32; 3]) -> Result<vk::Pipeline> {
        match self.usual.get() {
            Some(&(usual, pipeline)) if usual == size => Ok(pipeline),
            _ => self.find_or_compile(size).inspect(|&it| _ = self.usual.set((size, it))),
        }
    }

    fn find_or_compile(&self, size: [u32; 3]) -> Result<vk::Pipeline> {
        let mut pipelines = lock(&self.pipelines);
        if let Some(&(_, pipeline)) = pipelines.iter().find(|(known, _)| *known == size) {
            return Ok(pipeline);
        }
        let mut constants = Vec::new();
        for (dimension, ((fixed, constant), size)) in
            self.interface.group.into_iter().zip(size).enumerate()
        {
            if constant.is_none() && fixed != size {
                let message = format!(
                    "the group size is {size} in dimension {dimension}, but {:?} fixes that at {fixed}",
                    self.name
                );
                return Err(Error::new(ErrorKind::InvalidGroupSize, message));
            }
            constants.extend(constant.map(|id| (id, size)));
        }
        let Module { context, handle } = &*self.module;
        // SAFETY: the layout was made from the entry point's interface.
        let pipeline =
            unsafe { compile(&context.native, (*handle, &self.name), self.layout, &constants) }?;
        pipelines.push((size, pipeline));
        Ok(pipeline)
    }
}

/// # Safety
///
/// `launch` is valid, and has its memory until it completes.
pub(crate) unsafe fn launch(recorder: &dyn Record, launch: &Launch<'_>) -> Result<()> {
    let (kernel, context) = (downcast::<Kernel>(launch.kernel)?, recorder.context());
    let (device, bindings) = (&context.native, &kernel.interface.bindings);
    let pipeline = kernel.pipeline(launch.grid.group_size().map(|size| size as u32))?;
    let mut constants = SmallVec::<[u8; 256]>::from_elem(0, kernel.constant_bytes);
    for (&(at, size), argument) in
        kernel.interface.values.iter().zip(&launch.arguments[bindings.len()..])
    {
        if let Argument::Value(bytes) = argument {
            constants[at..at + size].copy_from_slice(bytes);
        }
    }
    let (mut uses, mut buffers) = (SmallVec::<[_; 8]>::new(), SmallVec::<[_; 8]>::new());
    for it in launch.bindings() {
        let buffer = downcast::<Mem>(it.mem)?.buffer;
        uses.push(Use { buffer, bytes: it.offset..it.offset + it.size, writes: it.writes });
        buffers.push([vk::DescriptorBufferInfo { buffer, offset: it.offset, range: it.size }]);
    }
    for (_, [buffer]) in bindings.iter().zip(&mut buffers).filter(|(it, _)| it.uniform) {
        // A uniform block has a fixed size, so it cannot reach what is cut off.
        buffer.range = buffer.range.min(context.hardware.limits.max_uniform_buffer_range.into());
    }
    log("by vkCmdDispatch");
    recorder.record(&mut |batch| {
        let sets = batch.descriptors.allocate(context, &kernel.sets)?;
        let writes =
            SmallVec::<[_; 8]>::from_iter(bindings.iter().zip(&buffers).map(|(it, buffer)| {
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(sets[it.set as usize])
                    .dst_binding(it.number);
                write.descriptor_type(it.descriptor_type()).buffer_info(buffer)
            }));
        batch.order(device, Stages::Shaders, &uses);
        batch.bind(device, pipeline);
        let ([x, y, z], commands) =
            (launch.grid.groups().map(|count| count as u32), batch.commands);
        // SAFETY: the batch is recording, the sets are new, and the core has checked the arguments.
        unsafe {
            if !sets.is_empty() {
                device.update_descriptor_sets(&writes, &[]);
                device.cmd_bind_descriptor_sets(
                    commands,
                    vk::PipelineBindPoint::COMPUTE,
                    kernel.layout,
                    0,
                    &sets,
                    &[],
                );
            }
            if !constants.is_empty() {
                device.cmd_push_constants(
                    commands,
                    kernel.layout,
                    vk::ShaderStageFlags::COMPUTE,
                    0,
                    &constants,
                );
            }
            device.cmd_dispatch(commands, x, y, z);
        }
        Ok(())
    })
}

impl Drop for Kernel {
    fn drop(&mut self) {
        let device = &self.module.context.native;
        // SAFETY: all of these are ours or null, and the core keeps a kernel until its launches end.
        unsafe {
            lock(&self.pipelines)
                .iter()
                .for_each(|&(_, pipeline)| device.destroy_pipeline(pipeline, None));
            device.destroy_pipeline_layout(self.layout, None);
            self.sets.iter().for_each(|&set| device.destroy_descriptor_set_layout(set, None));
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours.
        unsafe { self.context.native.destroy_shader_module(self.handle, None) }
    }
}
