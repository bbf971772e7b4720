//! The cost of a bilinear sample of an `rgba8unorm` texture: in our generated code on each device that
//! `UR_BACKEND` selects, and through wgpu on the same hardware. Both run one source, and must agree.

#[path = "../src/adapter.rs"]
mod adapter;

use std::time::Instant;

use anyhow::{Result, ensure};
use unified_runtime::wgsl::{Bind, Module, Sampler, TexelFormat, Texture};
use unified_runtime::{Context, Device, DeviceKind};
use wgpu::util::DeviceExt;
use wgpu::{BindingResource, BufferUsages};

/// The texels along each side, and the items.
const SIDE: usize = 1024;
const SAMPLES_PER_ITEM: usize = 16;
const BATCHES: usize = 7;

/// A blur along a slanted line.
fn source() -> String {
    format!(
        "@group(0) @binding(0) var picture: texture_2d<f32>;
        @group(0) @binding(1) var blend: sampler;
        @group(0) @binding(2) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(16, 16) fn main(@builtin(global_invocation_id) id: vec3u) {{
            var sum = vec4f();
            for (var k = 0; k < {SAMPLES_PER_ITEM}; k++) {{
                let at = (vec2f(id.xy) + f32(k) * vec2(1.3, 0.7)) / {SIDE};
                sum += textureSampleLevel(picture, blend, at, 0.0);
            }}
            out[id.y * {SIDE} + id.x] = pack4x8unorm(sum / {SAMPLES_PER_ITEM});
        }}"
    )
}

/// A function that runs a batch of launches to its end, and one that reads the result.
type Side = (Box<dyn Fn() -> Result<()>>, Box<dyn Fn() -> Result<Vec<u8>>>);

fn ours(device: &Device, texels: &[u8], launches: usize) -> Result<Side> {
    let context = Context::new([device])?;
    let (queue, kernel) = (context.queue()?, Module::new(&source())?.kernel(&context, "main")?);
    let (picture, out) = (context.buffer(texels.len())?, context.buffer::<u8>(texels.len())?);
    queue.write(&picture, texels)?;
    let (reader, result) = (context.queue()?, out.view(..)?);
    let batch = move || {
        let texture = Texture::new(&picture, TexelFormat::Rgba8Unorm, [SIDE, SIDE])?;
        let binds = [
            Bind::texture("picture", texture),
            Bind::sampler("blend", Sampler::LINEAR),
            Bind::name("out", &out),
        ];
        (0..launches)
            .try_for_each(|_| kernel.launch(&queue, kernel.groups([SIDE, SIDE]), &binds))?;
        Ok(queue.finish()?)
    };
    Ok((Box::new(batch), Box::new(move || Ok(reader.read_vec(&result)?))))
}

fn theirs(adapter: &wgpu::Adapter, texels: &[u8], launches: usize) -> Result<Side> {
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let descriptor = wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: SIDE as u32, height: SIDE as u32, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8Unorm,
        usage: wgpu::TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
        texture_binding_view_dimension: None,
    };
    let picture = device.create_texture_with_data(&queue, &descriptor, Default::default(), texels);
    let (view, linear) = (picture.create_view(&Default::default()), wgpu::FilterMode::Linear);
    let blend = device.create_sampler(&wgpu::SamplerDescriptor {
        mag_filter: linear,
        min_filter: linear,
        ..Default::default()
    });
    let size = texels.len() as u64;
    let [out, download] = [
        BufferUsages::STORAGE | BufferUsages::COPY_SRC,
        BufferUsages::MAP_READ | BufferUsages::COPY_DST,
    ]
    .map(|usage| {
        device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    });
    let source = wgpu::ShaderSource::Wgsl(source().into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: Some("main"),
        label: None,
        layout: None,
        cache: None,
        compilation_options: Default::default(),
    });
    let resources = [
        BindingResource::TextureView(&view),
        BindingResource::Sampler(&blend),
        out.as_entire_binding(),
    ];
    let entries: Vec<_> = (0..)
        .zip(resources)
        .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
        .collect();
    let layout = &pipeline.get_bind_group_layout(0);
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout,
        entries: &entries,
    });
    let (reading_device, reading_queue) = (device.clone(), queue.clone());
    let batch = move || {
        let mut encoder = device.create_command_encoder(&Default::default());
        {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &group, &[]);
            (0..launches)
                .for_each(|_| pass.dispatch_workgroups(SIDE as u32 / 16, SIDE as u32 / 16, 1));
        }
        queue.submit([encoder.finish()]);
        Ok(device.poll(wgpu::PollType::wait_indefinitely()).map(drop)?)
    };
    let read = move || {
        let mut encoder = reading_device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&out, 0, &download, 0, size);
        reading_queue.submit([encoder.finish()]);
        download.map_async(wgpu::MapMode::Read, .., drop);
        reading_device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(download.get_mapped_range(..)?.to_vec())
    };
    Ok((Box::new(batch), Box::new(read)))
}

fn main() -> Result<()> {
    let texels: Vec<_> = (0..4 * SIDE * SIDE).map(|at| (at * at % 251) as u8).collect();
    for device in unified_runtime::devices()? {
        let Some(adapter) = adapter::beside(&device) else { continue };
        let launches = if device.info().kind == DeviceKind::Cpu { 1 } else { 100 };
        let (sides, mut seconds) = (
            [ours(&device, &texels, launches)?, theirs(&adapter, &texels, launches)?],
            [vec![], vec![]],
        );
        for _ in 0..BATCHES {
            for ((batch, _), seconds) in sides.iter().zip(&mut seconds) {
                let start = Instant::now();
                batch()?;
                seconds.push(start.elapsed().as_secs_f64());
            }
        }
        // A texture unit's weights have only 8 bits.
        let (own, other) = (sides[0].1()?, sides[1].1()?);
        ensure!(
            own.iter().zip(other).all(|(own, other)| own.abs_diff(other) <= 2),
            "the pictures differ"
        );
        let [own, other] = seconds.map(|mut seconds| {
            seconds.sort_by(f64::total_cmp);
            (SIDE * SIDE * SAMPLES_PER_ITEM * launches) as f64 / seconds[BATCHES / 2] / 1e9
        });
        let (id, name) = (device.id(), &device.info().name);
        println!(
            "{id} ({name}): {own:.3} billion samples a second, wgpu {other:.3}: {:.2} times its time",
            other / own
        );
    }
    Ok(())
}
