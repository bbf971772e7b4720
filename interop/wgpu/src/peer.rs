//! wgpu as a `Peer` of the benchmarks, which `main` adds to each run. It runs over Vulkan, with its usual
//! bounds checks and with no debugging layers.

use std::any::Any;
use std::cell::RefCell;
use std::fmt::Display;

use pollster::block_on;
use unified_runtime::{Error, ErrorKind, Result};
use ur_bench::{Peer, PeerKernel};
use wgpu::{Buffer, BufferUsages, Features};

const EXTENSIONS: [(&str, Features); 3] = [
    ("enable f16;", Features::SHADER_F16),
    ("enable subgroups;", Features::SUBGROUP),
    ("enable wgpu_cooperative_matrix;", Features::EXPERIMENTAL_COOPERATIVE_MATRIX),
];

struct Wgpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// The buffer that reads go through. It is kept, as a program that reads often would keep it.
    download: RefCell<Option<Buffer>>,
}

fn failure(error: impl Display) -> Error {
    Error::new(ErrorKind::Driver, format!("wgpu: {error}"))
}

/// Opens wgpu on the hardware of one of this runtime's devices.
pub(crate) fn open(ours: &unified_runtime::Device) -> Result<Option<Box<dyn Peer>>> {
    let Some(adapter) = crate::adapter::beside(ours) else { return Ok(None) };
    let extensions = EXTENSIONS.iter().fold(Features::empty(), |all, &(_, feature)| all | feature);
    let wanted = wgpu::DeviceDescriptor {
        required_limits: adapter.limits(),
        required_features: adapter.features() & extensions,
        // SAFETY: the kernel that uses cooperative matrices stays within its bindings.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    };
    let (device, queue) = block_on(adapter.request_device(&wanted)).map_err(failure)?;
    Ok(Some(Box::new(Wgpu { device, queue, download: RefCell::default() })))
}

fn own(buffer: &dyn Any) -> Result<&Buffer> {
    buffer.downcast_ref().ok_or_else(|| failure("the buffer is another runtime's"))
}

/// The source as wgpu 31 takes it: with no directive for subgroups, and with the operands of each
/// `coopStoreT` evaluated before that statement.
fn for_wgpu(wgsl: &str) -> String {
    let statements = wgsl.split_inclusive(';').map(|statement| {
        let call = statement.trim().strip_prefix("coopStoreT(").and_then(|rest| rest.strip_suffix(");"));
        match call.map(|operands| operands.split(',').collect::<Vec<_>>()).as_deref() {
            Some([matrix, to, stride]) => format!(
                "{{ let matrix_ = {matrix}; let to_ = {to}; let stride_ = {stride}; coopStoreT(matrix_, to_, stride_); }}"
            ),
            _ => statement.replace("enable subgroups;", ""),
        }
    });
    statements.collect()
}

impl Wgpu {
    fn allocate(&self, size: u64, usage: BufferUsages) -> Buffer {
        let (label, mapped_at_creation) = (None, false);
        let usage = usage | BufferUsages::COPY_DST;
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label,
            size,
            usage,
            mapped_at_creation,
        })
    }
}

impl Peer for Wgpu {
    fn name(&self) -> &'static str {
        "wgpu"
    }

    fn buffer(&self, size: usize) -> Result<Box<dyn Any>> {
        let usage = BufferUsages::STORAGE | BufferUsages::UNIFORM | BufferUsages::COPY_SRC;
        Ok(Box::new(self.allocate(size as u64, usage)))
    }

    fn write(&self, from: &[u8], to: &dyn Any) -> Result<()> {
        self.queue.write_buffer(own(to)?, 0, from);
        self.queue.submit([]);
        self.finish()
    }

    fn read(&self, from: &dyn Any, to: &mut [u8]) -> Result<()> {
        let size = to.len() as u64;
        let kept = self.download.take().filter(|buffer| buffer.size() >= size);
        let download = kept.unwrap_or_else(|| self.allocate(size, BufferUsages::MAP_READ));
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(own(from)?, 0, &download, 0, size);
        self.queue.submit([encoder.finish()]);
        // A map that has failed makes the next call fail.
        download.map_async(wgpu::MapMode::Read, ..size, drop);
        self.finish()?;
        to.copy_from_slice(&download.get_mapped_range(..size).map_err(failure)?);
        download.unmap();
        self.download.replace(Some(download));
        Ok(())
    }

    fn copy(&self, from: &dyn Any, to: &dyn Any, size: usize) -> Result<()> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(own(from)?, 0, own(to)?, 0, size as u64);
        self.queue.submit([encoder.finish()]);
        Ok(())
    }

    fn has_features_for(&self, wgsl: &str) -> bool {
        let mut needed = EXTENSIONS.iter().filter(|(directive, _)| wgsl.contains(directive));
        needed.all(|&(_, feature)| self.device.features().contains(feature))
    }

    fn kernel(&self, wgsl: &str, buffers: &[&dyn Any], [x, y]: [usize; 2]) -> Result<PeerKernel> {
        let (device, queue) = (self.device.clone(), self.queue.clone());
        let source = wgpu::ShaderSource::Wgsl(for_wgpu(wgsl).into());
        let errors = device.push_error_scope(wgpu::ErrorFilter::Validation);
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            module: &device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: Some("main"),
            label: None,
            layout: None,
            cache: None,
            compilation_options: Default::default(),
        });
        if let Some(error) = block_on(errors.pop()) {
            return Err(failure(error));
        }
        let entries = (0..).zip(buffers).map(|(binding, &buffer)| {
            Ok(wgpu::BindGroupEntry { binding, resource: own(buffer)?.as_entire_binding() })
        });
        let entries = &entries.collect::<Result<Vec<_>>>()?;
        let group = (!entries.is_empty()).then(|| {
            let layout = &pipeline.get_bind_group_layout(0);
            device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
        });
        Ok(Box::new(move |launches| {
            let mut encoder = device.create_command_encoder(&Default::default());
            {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(&pipeline);
                if let Some(group) = &group {
                    pass.set_bind_group(0, group, &[]);
                }
                for _ in 0..launches {
                    pass.dispatch_workgroups(x as u32, y as u32, 1);
                }
            }
            queue.submit([encoder.finish()]);
            Ok(())
        }))
    }

    fn finish(&self) -> Result<()> {
        self.device.poll(wgpu::PollType::wait_indefinitely()).map(drop).map_err(failure)
    }
}
