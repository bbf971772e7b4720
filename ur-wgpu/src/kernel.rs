//! Programs and kernels, which are WGSL. A kernel has a pipeline for each group size, and another for launches
//! that read and write parts of one buffer through different bindings.
//!
//! wgpu's run-time checks are off. Generated code has its own, and a native launch is `unsafe`.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};
use std::{mem, thread};

use smallvec::SmallVec;
use ur_core::adapter::{self, Argument, KernelInfo, Parameter, build_failure, downcast, lock};
use ur_core::{Error, ErrorKind, Result};
use wgpu::BufferBindingType;

use crate::bind_groups::{self, Binding};
use crate::context::{Context, new_id};
use crate::memory::{GRANULE, Mem};
use crate::operations::{Dispatch, Groups, Operation, Operations, Values};
use crate::quirks;
use crate::reflect::{self, GroupSize, Interface};

/// wgpu's compiler recurses as deep as a shader nests, which a caller's stack may not have room for.
const COMPILER_STACK_BYTES: usize = 64 << 20;
const PREFERRED_GROUP_ITEMS: u32 = 128;

fn on_compiler_thread<T: Send>(body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("ur-wgpu-build".into());
        let started = builder.stack_size(COMPILER_STACK_BYTES).spawn_scoped(scope, body);
        let thread = started.map_err(|error| {
            Error::new(ErrorKind::OutOfHostMemory, format!("no thread for the build: {error}"))
        })?;
        thread.join().unwrap_or_else(|payload| {
            let message = format!("wgpu's compiler panicked: {}", adapter::panic_text(&*payload));
            Err(Error::new(ErrorKind::BuildFailed, message))
        })
    })
}

#[derive(Clone)]
pub(crate) struct Program {
    context: Arc<Context>,
    module: Arc<naga::Module>,
    interface: Arc<Interface>,
}

impl Program {
    pub(crate) fn parse(context: &Arc<Context>, text: &str) -> Result<Self> {
        let mut module = on_compiler_thread(|| {
            naga::front::wgsl::parse_str(text).map_err(|error| {
                let refusal = Error::new(ErrorKind::BuildFailed, "wgpu refused the WGSL");
                build_failure(refusal, &error.emit_to_string(text))
            })
        })?;
        let interface = reflect::bind_parameters(&mut module, context.immediate_bytes)?;
        let adapter = context.device.adapter_info();
        if adapter.backend == wgpu::Backend::Vulkan {
            if quirks::is_nvidia(&adapter) {
                quirks::check_nvidia_private_memory(interface.private_bytes)?;
            }
            quirks::mend_subgroup_barriers(&mut module, quirks::is_llvmpipe(&adapter));
        }
        let most = context.device.limits().max_storage_buffers_per_shader_stage;
        if interface.buffers.len() > most as usize {
            let count = interface.buffers.len();
            let message = format!("the kernel takes {count} buffers, but the device binds {most}");
            return Err(Error::new(ErrorKind::OutOfResources, message));
        }
        Ok(Self {
            context: Arc::clone(context),
            module: module.into(),
            interface: interface.into(),
        })
    }

    fn entry_points(&self) -> impl Iterator<Item = &naga::EntryPoint> {
        self.module.entry_points.iter().filter(|own| own.stage == naga::ShaderStage::Compute)
    }

    /// Builds the entry point with this name, if there is one.
    fn build(&self, name: &str) -> Result<Option<Kernel>> {
        let Some(entry_point) = self.entry_points().find(|own| own.name == name) else {
            return Ok(None);
        };
        let group_size = reflect::group_size(&self.module, entry_point)?;
        let size = match group_size {
            GroupSize::Fixed(size) => size,
            GroupSize::Overrides(_) => [PREFERRED_GROUP_ITEMS, 1, 1],
        };
        let (program, pipelines) = (self.clone(), Mutex::default());
        let kernel = Kernel { program, name: name.into(), group_size, pipelines };
        kernel.pipeline(Variant { size, is_aliased: false })?;
        Ok(Some(kernel))
    }
}

impl adapter::Program for Program {
    fn kernel(&self, name: &str) -> Result<Option<Arc<dyn adapter::Kernel>>> {
        Ok(self.build(name)?.map(|kernel| Arc::new(kernel) as _))
    }

    fn kernel_names(&self) -> Option<Vec<String>> {
        Some(self.entry_points().map(|entry_point| entry_point.name.clone()).collect())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Variant {
    size: [u32; 3],
    /// Whether one buffer is bound both to be read and to be written.
    is_aliased: bool,
}

pub(crate) struct Pipeline {
    pub(crate) id: u64,
    pub(crate) native: wgpu::ComputePipeline,
    pub(crate) layout: wgpu::BindGroupLayout,
}

pub(crate) struct Kernel {
    program: Program,
    name: String,
    group_size: GroupSize,
    pipelines: Mutex<Vec<(Variant, Arc<Pipeline>)>>,
}

/// A pipeline with its buffers, which only lacks its values and its grid.
pub(crate) struct Bound {
    pipeline: Arc<Pipeline>,
    bind_group: Option<wgpu::BindGroup>,
    has_uniform_values: bool,
}

impl Kernel {
    /// Builds one of the adapter's own, whose entry point is `main`.
    pub(crate) fn built_in(context: &Arc<Context>, text: &str) -> Result<Self> {
        Program::parse(context, text)?.build("main")?.ok_or_else(|| adapter::lacks("such kernel"))
    }

    fn pipeline(&self, variant: Variant) -> Result<Arc<Pipeline>> {
        let mut pipelines = lock(&self.pipelines);
        if let Some((_, pipeline)) = pipelines.iter().find(|(known, _)| *known == variant) {
            return Ok(Arc::clone(pipeline));
        }
        let context = &self.program.context;
        let mut log = String::new();
        let compile = || self.compile(variant, &mut log);
        let built = on_compiler_thread(|| context.call("the build", compile));
        let pipeline = Arc::new(built.map_err(|error| build_failure(error, &log))?);
        pipelines.push((variant, Arc::clone(&pipeline)));
        Ok(pipeline)
    }

    fn layout(&self, is_aliased: bool) -> wgpu::BindGroupLayout {
        let Program { context, interface, .. } = &self.program;
        let buffers = interface.buffers.iter().map(|buffer| {
            let read_only = !buffer.is_written && !is_aliased;
            (BufferBindingType::Storage { read_only }, buffer.least_bytes)
        });
        let values = (BufferBindingType::Uniform, interface.value_bytes);
        let all = (0..).zip(buffers.chain(interface.has_uniform_values.then_some(values)));
        let entries = all.map(|(binding, (ty, least_bytes))| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty,
                has_dynamic_offset: ty == BufferBindingType::Uniform,
                min_binding_size: NonZeroU64::new(least_bytes.into()),
            },
            count: None,
        });
        let entries = &entries.collect::<Vec<_>>();
        let descriptor = wgpu::BindGroupLayoutDescriptor { label: None, entries };
        context.device.create_bind_group_layout(&descriptor)
    }

    fn compile(&self, Variant { size, is_aliased }: Variant, log: &mut String) -> Pipeline {
        let Program { context, module, interface } = &self.program;
        let (device, mut module) = (&context.device, naga::Module::clone(module));
        if is_aliased {
            reflect::declare_written(&mut module);
        }
        let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
        // SAFETY: whoever launches a kernel guarantees that it stays within its arguments, and has no
        // other undefined behaviour. The adapter's own kernels do so for every valid command.
        let module = unsafe {
            device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked())
        };
        let messages = pollster::block_on(module.get_compilation_info()).messages;
        log.extend(messages.into_iter().map(|message| message.message + "\n"));
        let layout = self.layout(is_aliased);
        let has_bindings = interface.has_uniform_values || !interface.buffers.is_empty();
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&layout)][..has_bindings.into()],
            immediate_size: if interface.has_uniform_values { 0 } else { interface.value_bytes },
        });
        let constants: Vec<_> = match &self.group_size {
            GroupSize::Fixed(_) => Vec::new(),
            GroupSize::Overrides(keys) => {
                keys.iter().map(String::as_str).zip(size.map(f64::from)).collect()
            }
        };
        let native = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(&self.name),
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: Some(&self.name),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &constants,
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Pipeline { id: new_id(), native, layout }
    }

    /// Finds or makes the pipeline and the bind group for groups of this size and these buffers.
    pub(crate) fn bind(&self, size: [u32; 3], buffers: &[Binding<'_>]) -> Result<Bound> {
        let Program { context, interface, .. } = &self.program;
        let with_access = |is_written: bool| {
            let all = buffers.iter().zip(&interface.buffers);
            all.filter(move |(_, own)| own.is_written == is_written).map(|(own, _)| own.storage.id)
        };
        let is_aliased = with_access(true).any(|id| with_access(false).any(|other| other == id));
        let pipeline = self.pipeline(Variant { size, is_aliased })?;
        let mut bindings = SmallVec::<[_; 16]>::from_slice(buffers);
        let Interface { has_uniform_values, value_bytes, .. } = **interface;
        if has_uniform_values {
            let size = u64::from(value_bytes).next_multiple_of(GRANULE);
            bindings.push(Binding { storage: &context.values, offset: 0, size });
        }
        let get = || bind_groups::get(context, &pipeline, &bindings);
        let bind_group = (!bindings.is_empty()).then(get).transpose()?;
        Ok(Bound { pipeline, bind_group, has_uniform_values })
    }

    /// Binds a launch's buffers, and lays out its values.
    pub(crate) fn prepare(
        &self,
        launch: &adapter::Launch<'_>,
    ) -> Result<(Bound, SmallVec<[u8; 256]>)> {
        let interface = &self.program.interface;
        let (mut buffers, mut places) = (SmallVec::<[_; 16]>::new(), interface.values.iter());
        let mut values = SmallVec::from_elem(0, interface.value_bytes as usize);
        for argument in launch.arguments {
            match *argument {
                Argument::Buffer(adapter::Binding { mem, offset, size, .. }) => {
                    let storage = &downcast::<Mem>(mem)?.storage;
                    buffers.push(Binding { storage, offset, size: size.next_multiple_of(GRANULE) });
                }
                Argument::Value(bytes)
                    if let Some(place) = places.next().filter(|own| own.len() == bytes.len()) =>
                {
                    values[place.clone()].copy_from_slice(bytes);
                }
                _ => return Err(adapter::lacks(&format!("argument such as {argument:?}"))),
            }
        }
        Ok((self.bind(launch.grid.group_size().map(|items| items as u32), &buffers)?, values))
    }
}

impl Bound {
    pub(crate) fn dispatch(self, operations: &mut Operations, groups: Groups, values: &[u8]) {
        let values = match self.has_uniform_values {
            true => Values::Uniform(operations.add_value(values) as u32),
            false => Values::Immediate(operations.add_immediates(values)),
        };
        let Self { pipeline, bind_group, .. } = self;
        operations.push(Operation::Dispatch(Dispatch { pipeline, bind_group, values, groups }));
    }
}

impl adapter::Kernel for Kernel {
    fn info(&self) -> KernelInfo {
        let Program { context, interface, .. } = &self.program;
        let buffers = interface.buffers.iter().map(|_| Parameter::Buffer);
        let values = interface.values.iter().map(|place| Parameter::Value(Some(place.len())));
        let (parameters, most) = (buffers.chain(values).collect(), context.limits.group_items);
        let mut info = KernelInfo::new(Some(parameters), most, PREFERRED_GROUP_ITEMS);
        if let GroupSize::Fixed(size) = self.group_size {
            info.required_group = Some(size);
        }
        info.local_bytes = interface.local_bytes;
        info
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        let pipelines = mem::take(&mut *lock(&self.pipelines));
        let _turn = self.program.context.turn();
        drop(pipelines);
    }
}
