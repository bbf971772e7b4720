//! Finds wgpu's adapters, each GPU once, and opens their devices.

use ur_core::{Error, ErrorKind, Result};
use wgpu::{Adapter, Backend, Backends, DeviceType, Features, InstanceFlags};

use crate::{error, opengl};

/// The features that a device is opened with, if it has them.
const WANTED: Features = Features::IMMEDIATES
    .union(Features::SHADER_F16)
    .union(Features::SHADER_F64)
    .union(Features::SHADER_INT64)
    .union(Features::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Features::SUBGROUP)
    .union(Features::SUBGROUP_BARRIER)
    .union(Features::TIMESTAMP_QUERY)
    .union(Features::TIMESTAMP_QUERY_INSIDE_ENCODERS)
    .union(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);

/// Whether a device with these features may be built for by FXC, Direct3D's older compiler. wgpu does not tell its
/// compiler, but only the newer one has any of three features.
pub(crate) fn may_have_fxc(backend: Backend, features: Features) -> bool {
    let of_dxc = Features::SHADER_INT64 | Features::SHADER_F16 | Features::SUBGROUP;
    backend == Backend::Dx12 && !features.intersects(of_dxc)
}

/// The adapters of Metal, Vulkan and Direct3D.
///
/// Quirk `wrong optimiser`: FXC's gives wrong results, and takes minutes over a large kernel. The flag for debugging
/// turns it off. Shown by `wgsl/random_programs_from_seed_0`.
fn primary_adapters() -> Result<Vec<Adapter>> {
    let has_fxc = |adapter: &Adapter| may_have_fxc(adapter.get_info().backend, adapter.features());
    let mut adapters = enumerate(Backends::PRIMARY, InstanceFlags::empty())?;
    if adapters.extract_if(.., |adapter| has_fxc(adapter)).count() > 0 {
        adapters
            .extend(enumerate(Backends::DX12, InstanceFlags::DEBUG)?.into_iter().filter(has_fxc));
    }
    Ok(adapters)
}

fn enumerate(backends: Backends, flags: InstanceFlags) -> Result<Vec<Adapter>> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // By default a debug build would load the drivers' validation layers.
    descriptor.flags = InstanceFlags::empty();
    let mut descriptor = descriptor.with_env();
    descriptor.flags |= flags;
    descriptor.backends &= backends & wgpu::Instance::enabled_backend_features();
    if descriptor.backends.is_empty() {
        return Ok(Vec::new());
    }
    if descriptor.backends.contains(Backends::GL) {
        opengl::register_thread();
    }
    error::catch("enumerate_adapters", || {
        pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends))
    })
}

fn is_gpu(adapter: &Adapter) -> bool {
    adapter.get_info().device_type != DeviceType::Cpu
}

pub(crate) fn adapters() -> Result<Vec<Adapter>> {
    let mut found = Vec::<Adapter>::new();
    for adapter in primary_adapters()? {
        let own = adapter.get_info();
        let is_same_gpu = |other: wgpu::AdapterInfo| {
            other.backend != own.backend && (other.vendor, other.device) == (own.vendor, own.device)
        };
        if !found.iter().map(Adapter::get_info).any(is_same_gpu) {
            found.push(adapter);
        }
    }
    // OpenGL does not say which GPU it drives, so it counts only where there is no other.
    if !found.iter().any(is_gpu) {
        let takes_cpu = found.is_empty();
        found.extend(
            enumerate(Backends::GL, InstanceFlags::empty())?
                .into_iter()
                .filter(|own| takes_cpu || is_gpu(own)),
        );
    }
    if found.is_empty() {
        let message = "wgpu found no driver for Metal, Direct3D 12, Vulkan or OpenGL";
        return Err(Error::new(ErrorKind::DeviceNotFound, message));
    }
    Ok(found)
}

/// The features that [`open`] turns on.
pub(crate) fn features(adapter: &Adapter) -> Features {
    adapter.features() & WANTED
}

pub(crate) fn open(adapter: &Adapter) -> Result<(wgpu::Device, wgpu::Queue)> {
    let descriptor = wgpu::DeviceDescriptor {
        required_features: features(adapter),
        required_limits: adapter.limits(),
        // SAFETY: the only such feature is cooperative matrices, and the compiler checks their bounds.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    };
    let _turn = (adapter.get_info().backend == Backend::Gl).then(opengl::turn);
    let opened =
        error::catch("request_device", || pollster::block_on(adapter.request_device(&descriptor)))?;
    let failure = |error| Error::new(ErrorKind::Driver, format!("request_device: {error}"));
    opened.map_err(failure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_direct3d_with_no_feature_of_dxc_may_have_fxc() {
        assert!(may_have_fxc(Backend::Dx12, Features::IMMEDIATES | Features::SHADER_F64));
        assert!(!may_have_fxc(Backend::Dx12, Features::IMMEDIATES | Features::SUBGROUP));
        assert!(!may_have_fxc(Backend::Vulkan, Features::empty()));
    }
}
