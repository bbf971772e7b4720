//! Computes the points of a curve with the runtime, and draws them with wgpu, off screen, to a PNG. The device is
//! the program's own, and the points never leave it.
//!
//! Usage: `cargo run -p ur-wgpu --example draw [OUTPUT.png]`. With the feature `wgpu`, the functions of `ur_wgpu`
//! are in `unified_runtime::wgpu`.

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;

use unified_runtime::wgsl::{Bind, Module};
use unified_runtime::{Arg, Context};

const SIDE: u32 = 512;
const POINTS: u32 = 100_000;
const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

/// A rose with five petals, whose radius is 0.9.
const COMPUTE: &str = "
    @group(0) @binding(0) var<storage, read_write> points: array<vec2f>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        let angle = 3.14159265 * f32(id.x) / f32(arrayLength(&points));
        points[id.x] = 0.9 * cos(5 * angle) * vec2(cos(angle), sin(angle));
    }";

const DRAW: &str = "
    @vertex fn vertex(@location(0) point: vec2f) -> @builtin(position) vec4f { return vec4(point, 0, 1); }
    @fragment fn fragment() -> @location(0) vec4f { return vec4(1, 0.6, 0.2, 1); }";

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "rose.png".into());
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    // On Direct3D this feature shows that the compiler is DXC, which an adopted device needs for kernels.
    let required_features = adapter.features() & wgpu::Features::SHADER_INT64;
    let wanted = wgpu::DeviceDescriptor { required_features, ..Default::default() };
    let (gpu, gpu_queue) = pollster::block_on(adapter.request_device(&wanted))?;

    let device = ur_wgpu::adopt_device(&gpu, &gpu_queue)?;
    let context = Context::new([&device])?;
    let queue = context.queue()?;
    let points = context.buffer::<[f32; 2]>(POINTS as usize)?;
    let kernel = Module::new(COMPUTE)?.kernel(&context, "main")?;
    kernel.launch(&queue, kernel.groups([points.len()]), &[Bind::name("points", &points)])?;

    // One of our buffers goes to wgpu, and one of wgpu's comes to us.
    let (vertices, bytes) = ur_wgpu::export_buffer(&points, &device)?;
    let picture = gpu.create_buffer(&wgpu::BufferDescriptor {
        label: Some("picture"),
        size: u64::from(4 * SIDE * SIDE),
        usage: wgpu::BufferUsages::STORAGE
            | wgpu::BufferUsages::COPY_SRC
            | wgpu::BufferUsages::COPY_DST,
        mapped_at_creation: false,
    });
    let pixels = ur_wgpu::adopt_buffer::<[u8; 4]>(&context, &device, &picture)?;
    let shared = [Arg::read(&points), Arg::write(&pixels)];
    queue.share(&shared)?;
    gpu_queue.submit([draw(&gpu, vertices.slice(bytes), &picture)]);
    queue.share(&shared)?;
    let pixels = queue.read_vec(&pixels)?;

    let mut encoder = png::Encoder::new(BufWriter::new(File::create(&path)?), SIDE, SIDE);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    writer.finish()?;
    let lit = pixels.iter().filter(|[red, ..]| *red > 0).count();
    println!("{device} drew {lit} pixels to {path}");
    // The curve is some 2,400 pixels long.
    if (1_500..4_000).contains(&lit) { Ok(()) } else { Err("that is no rose".into()) }
}

/// Plain wgpu: draws a line through the vertices, and copies the picture to a buffer.
fn draw(
    gpu: &wgpu::Device,
    vertices: wgpu::BufferSlice<'_>,
    picture: &wgpu::Buffer,
) -> wgpu::CommandBuffer {
    let source = wgpu::ShaderSource::Wgsl(DRAW.into());
    let module = &gpu.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let pipeline = gpu.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[Some(wgpu::VertexBufferLayout {
                array_stride: size_of::<[f32; 2]>() as u64,
                step_mode: wgpu::VertexStepMode::Vertex,
                attributes: &wgpu::vertex_attr_array![0 => Float32x2],
            })],
        },
        primitive: wgpu::PrimitiveState {
            topology: wgpu::PrimitiveTopology::LineStrip,
            ..Default::default()
        },
        depth_stencil: None,
        multisample: Default::default(),
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(FORMAT.into())],
        }),
        multiview_mask: None,
        cache: None,
    });
    let size = wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 };
    let texture = gpu.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size,
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: FORMAT,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    let mut encoder = gpu.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(wgpu::RenderPassColorAttachment {
            view: &texture.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations {
                load: wgpu::LoadOp::Clear(wgpu::Color::BLACK),
                store: wgpu::StoreOp::Store,
            },
        })],
        ..Default::default()
    });
    pass.set_pipeline(&pipeline);
    pass.set_vertex_buffer(0, vertices);
    pass.draw(0..POINTS, 0..1);
    drop(pass);
    let layout = wgpu::TexelCopyBufferLayout {
        offset: 0,
        bytes_per_row: Some(4 * SIDE),
        rows_per_image: None,
    };
    let target = wgpu::TexelCopyBufferInfo { buffer: picture, layout };
    encoder.copy_texture_to_buffer(texture.as_image_copy(), target, size);
    encoder.finish()
}
