//! Finds the wgpu adapter that one of this runtime's devices is compared with.

use unified_runtime::{Device, DeviceKind};

/// wgpu's Vulkan adapter of the same name for a GPU, and a Vulkan driver on the CPU for any CPU device.
pub(crate) fn beside(ours: &Device) -> Option<wgpu::Adapter> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN));
    adapters.into_iter().find(|adapter| match ours.info().kind {
        DeviceKind::Cpu => adapter.get_info().device_type == wgpu::DeviceType::Cpu,
        _ => adapter.get_info().name == ours.info().name,
    })
}
