//! What the core and the WGSL compiler are told of a device, from what wgpu tells of it.

use ur_core::adapter::Details;
use ur_core::{
    Architecture, DeviceInfo, DeviceKind, Error, ErrorKind, Features, Instructions, MatrixScalar,
    MatrixShape, Quirks, Result,
};
use ur_system::machine;
use wgpu::{AdapterInfo, Backend, CooperativeScalarType, DeviceType, Features as Has};

use crate::memory::GRANULE;
use crate::{quirks, transfer};

/// wgpu does not count compute units. This many keeps any GPU busy.
const GPU_COMPUTE_UNITS: u32 = 128;
/// The workgroup memory that the compiler counts on where it uses wgpu's matrices.
const MATRIX_LOCAL_BYTES: u32 = 32 << 10;

/// What a wgpu device offers, or will once it is open.
pub(crate) struct Offer {
    pub(crate) adapter: AdapterInfo,
    pub(crate) features: Has,
    pub(crate) limits: wgpu::Limits,
    pub(crate) matrices: Vec<wgpu::CooperativeMatrixProperties>,
}

impl Offer {
    /// Fails if the device cannot run the adapter's own kernels.
    pub(crate) fn describe(&self) -> Result<DeviceInfo> {
        let Self { adapter, limits: has, .. } = self;
        let widest =
            has.max_compute_workgroup_size_x.min(has.max_compute_invocations_per_workgroup);
        if widest < transfer::GROUP_ITEMS || has.max_storage_buffers_per_shader_stage < 2 {
            let message = format!("{} lacks compute shaders", adapter.name);
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let is_cpu = adapter.device_type == DeviceType::Cpu;
        let kind = if is_cpu { DeviceKind::Cpu } else { DeviceKind::Gpu };
        // wgpu does not tell the size of a device's memory, so its driver reports a shortage.
        let memory_bytes = machine::memory_bytes().unwrap_or(has.max_buffer_size);
        let mut info = DeviceInfo::new(&adapter.name, kind, memory_bytes);
        let driver = [&*format!("{:?}", adapter.backend), &adapter.driver, &adapter.driver_info];
        info.driver = driver.join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
        info.compute_units = match std::thread::available_parallelism() {
            Ok(cores) if is_cpu => cores.get() as u32,
            _ => GPU_COMPUTE_UNITS,
        };
        info.features = self.kernel_features();
        let is_unified = is_cpu || adapter.device_type == DeviceType::IntegratedGpu;
        info.features.set(Features::UNIFIED_MEMORY, is_unified);
        let timestamps = Has::TIMESTAMP_QUERY | Has::TIMESTAMP_QUERY_INSIDE_ENCODERS;
        info.features.set(Features::PROFILING, self.features.contains(timestamps));

        let (limits, whole) = (&mut info.limits, |bytes: u64| bytes - bytes % GRANULE);
        limits.buffer_bytes = whole(memory_bytes.min(has.max_buffer_size));
        // Generated code counts a binding's bytes in 32 bits.
        limits.binding_bytes = whole(
            limits.buffer_bytes.min(has.max_storage_buffer_binding_size).min(u32::MAX.into()),
        );
        limits.slice_alignment = GRANULE.max(has.min_storage_buffer_offset_alignment.into());
        limits.group_items = has.max_compute_invocations_per_workgroup;
        limits.group_size = [
            has.max_compute_workgroup_size_x,
            has.max_compute_workgroup_size_y,
            has.max_compute_workgroup_size_z,
        ];
        limits.groups = [has.max_compute_workgroups_per_dimension; 3];
        limits.local_bytes = has.max_compute_workgroup_storage_size.into();
        let is_fixed = adapter.subgroup_min_size == adapter.subgroup_max_size;
        limits.subgroup_size = (is_fixed && info.features.contains(Features::SUBGROUPS))
            .then_some(adapter.subgroup_min_size);
        info.architecture = self.architecture(limits.subgroup_size.is_some());
        Ok(info)
    }

    fn kernel_features(&self) -> Features {
        let optional = [
            (Features::INT64, Has::SHADER_INT64),
            // WGSL reaches the bits of an `f64` only through a `u64`.
            (Features::F64, Has::SHADER_F64 | Has::SHADER_INT64),
            (Features::INT64_ATOMICS, Has::SHADER_INT64_ATOMIC_ALL_OPS | Has::SHADER_INT64),
            (Features::SUBGROUPS, Has::SUBGROUP | Has::SUBGROUP_BARRIER),
        ];
        let present = optional.into_iter().filter(|&(_, needs)| self.features.contains(needs));
        present.fold(Features::WGSL | Features::F16, |all, (feature, _)| all | feature)
    }

    fn architecture(&self, has_fixed_subgroups: bool) -> Architecture {
        let Self { adapter, features, limits, .. } = self;
        let mesa = adapter.driver_info.split_once("Mesa ").map(|(_, version)| version);
        let mut architecture = Architecture::default();
        architecture.has_indirect_launch = true;
        // wgpu writes the dot product out for a device that lacks it.
        architecture.instructions = Instructions::PACKED_DOT;
        architecture.instructions.set(Instructions::F16, features.contains(Has::SHADER_F16));
        // WGSL's `fma` may round twice, and Mesa splits it. Metal and NVIDIA's own driver do not.
        let is_nvidia = quirks::is_nvidia(adapter);
        let fuses =
            adapter.backend == Backend::Metal || (adapter.backend == Backend::Vulkan && is_nvidia);
        architecture.instructions.set(Instructions::FMA, fuses);
        if has_fixed_subgroups
            && features.contains(Has::EXPERIMENTAL_COOPERATIVE_MATRIX | Has::SHADER_F16)
            && limits.max_compute_workgroup_storage_size >= MATRIX_LOCAL_BYTES
        {
            architecture.matrix_shapes = self.matrices.iter().filter_map(matrix_shape).collect();
        }
        // The `vulkan` backend names this one too.
        architecture.quirks.set(Quirks::PARTIAL_REDUCTIONS, is_nvidia);
        // The quirks of lavapipe, which the `vulkan` backend names, are those of its compiler. OpenGL's
        // llvmpipe has the same one.
        if quirks::is_llvmpipe(adapter) {
            let major = mesa.and_then(|version| version.split('.').next()?.parse::<u32>().ok());
            architecture.quirks = Quirks::DOUBLE_ROUNDING | Quirks::SHALLOW_NESTING;
            architecture.quirks.set(Quirks::SHORT_LOOPS, major < Some(26));
        }
        architecture
    }

    pub(crate) fn details(&self, info: &DeviceInfo) -> Details {
        let mut details = Details::new(info);
        details.platform.name = "wgpu".into();
        details.set_vendor_id(self.adapter.vendor);
        details.device_id = Some(self.adapter.device).filter(|&id| id != 0);
        details
    }
}

fn matrix_shape(product: &wgpu::CooperativeMatrixProperties) -> Option<MatrixShape> {
    let [factors, sum] = [product.ab_type, product.cr_type].map(|scalar| match scalar {
        CooperativeScalarType::F16 => Some(MatrixScalar::F16),
        CooperativeScalarType::F32 => Some(MatrixScalar::F32),
        _ => None,
    });
    let shape = MatrixShape::new([product.m_size, product.n_size, product.k_size], factors?, sum?);
    (!product.saturating_accumulation).then_some(shape)
}
