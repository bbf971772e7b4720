//! What the algorithms know of a device when they choose variants and tiles. It comes from the device's
//! description alone, so the same call on the same device always runs the same kernels.

use ur_core::{DeviceInfo, DeviceKind, Features, MatrixScalar, MatrixShape};

use crate::blocks::Blocks;

/// The bytes of a GPU's widest access.
const CHUNK_BYTES: usize = 16;
/// The compute units that a Vulkan driver for CPUs is taken to have. Few units would give it the largest tiles,
/// which it is slow to compile and has no registers for.
const EMULATED_UNITS: usize = 64;
/// The fewest elements that are worth a thread of a CPU.
const LEAST_SERIAL_PART: usize = 1 << 15;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tuning {
    pub(crate) is_gpu: bool,
    /// Whether kernels become PTX, as on CUDA and NVIDIA's OpenCL.
    pub(crate) runs_ptx: bool,
    /// Whether one thread runs a whole workgroup, so that long loops suit it better than cooperation.
    pub(crate) is_serial: bool,
    /// Whether atomics can have 64 bits.
    pub(crate) has_wide_atomics: bool,
    /// The items in a subgroup, or 1 unless all kernels get the same number.
    pub(crate) lanes: usize,
    /// The items in a large workgroup, which are a power of two.
    pub(crate) items: usize,
    pub(crate) most_items: usize,
    pub(crate) local_bytes: usize,
    pub(crate) units: usize,
    /// The side of the matrices of `f16` that its tensor cores multiply into `f32`.
    pub(crate) matrix_side: Option<usize>,
    /// Whether those are known to add whole numbers exactly up to 2²⁴. No API promises that.
    pub(crate) has_exact_matrix_sums: bool,
}

/// A sequence cut into parts of equal length, but for the last. There is at least one.
#[derive(Clone, Copy)]
pub(crate) struct Parts {
    pub(crate) count: usize,
    pub(crate) len: usize,
}

impl Parts {
    /// Up to `most` parts, each a multiple of `step` long.
    pub(crate) fn new(len: usize, step: usize, most: usize) -> Self {
        let part_len = len.div_ceil(most.max(1)).max(1).next_multiple_of(step);
        Self { count: len.div_ceil(part_len).max(1), len: part_len }
    }
}

/// How a workgroup that only reads walks through its part: the constants of `chunks.wgsl`.
#[derive(Clone, Copy)]
pub(crate) struct Walk {
    pub(crate) items: usize,
    pub(crate) rows: usize,
    pub(crate) chunk: usize,
}

impl Walk {
    pub(crate) fn step(self) -> usize {
        self.items * self.rows * self.chunk
    }

    pub(crate) fn constants(self) -> [(&'static str, usize); 3] {
        [("ITEMS", self.items), ("ROWS", self.rows), ("CHUNK", self.chunk)]
    }
}

impl Tuning {
    pub(crate) fn of(device: &DeviceInfo) -> Self {
        let DeviceInfo { limits, features, architecture, .. } = device;
        let is_cpu = device.kind == DeviceKind::Cpu;
        // Vulkan's drivers for CPUs run shaders as a GPU does, and may limit the rounds of a loop.
        let is_serial = is_cpu && !features.contains(Features::VULKAN_SPIRV);
        let items = 1 << limits.group_items.clamp(1, 256).ilog2();
        let lanes = limits.subgroup_size.map(|size| size as usize).filter(|&size| {
            features.contains(Features::SUBGROUPS)
                && size.is_power_of_two()
                && (4..=items.min(128)).contains(&size)
        });
        let has_side = |&side: &usize| {
            let shape = MatrixShape::new([side as u32; 3], MatrixScalar::F16, MatrixScalar::F32);
            lanes.is_some() && !is_serial && architecture.matrix_shapes.contains(&shape)
        };
        let units = device.compute_units.max(1) as usize;
        Self {
            is_gpu: !is_cpu,
            runs_ptx: architecture.compute_capability.is_some(),
            is_serial,
            has_wide_atomics: features.contains(Features::INT64 | Features::INT64_ATOMICS),
            lanes: lanes.unwrap_or(1),
            items,
            most_items: limits.group_items as usize,
            local_bytes: limits.local_bytes.min(1 << 20) as usize,
            units: if is_cpu && !is_serial { EMULATED_UNITS } else { units },
            matrix_side: [16, 8].into_iter().find(has_side),
            has_exact_matrix_sums: architecture.compute_capability.is_some()
                || device.name.starts_with("NVIDIA"),
        }
    }

    /// The elements that an item accesses at once. On a CPU, neighbouring items make up a vector instead.
    pub(crate) fn chunk(&self, element_bytes: usize) -> usize {
        if self.is_serial || !element_bytes.is_power_of_two() {
            return 1;
        }
        (CHUNK_BYTES / element_bytes).max(1)
    }

    /// The rows of a tile that an item may hold, where a large GPU's holds `rows`. Devices with narrow subgroups
    /// have few registers for an item.
    pub(crate) fn most_rows(&self, rows: usize) -> usize {
        if (2..16).contains(&self.lanes) && !self.is_serial { rows.div_ceil(4) } else { rows }
    }

    pub(crate) fn walk(&self, element_bytes: usize) -> Walk {
        let items = if self.is_serial { 16 } else { self.items };
        Walk { items, rows: self.most_rows(4), chunk: self.chunk(element_bytes) }
    }

    /// Parts for a walk through each of `rows` sequences, which together fill the device.
    pub(crate) fn walk_parts(&self, walk: Walk, len: usize, rows: usize) -> Parts {
        let (step, most) = match self.is_serial {
            true => (LEAST_SERIAL_PART, 1024),
            false => (walk.step(), 4 * self.units),
        };
        Parts::new(len, step, most / rows)
    }

    /// Parts for the threads of a CPU, with enough for each to even out their times. Parts must be added up before
    /// they are walked, so one thread gets one.
    pub(crate) fn serial_parts(&self, len: usize, blocks: Blocks) -> Parts {
        let most = if self.units == 1 { 1 } else { 4 * self.units };
        Parts::new(len, LEAST_SERIAL_PART.next_multiple_of(blocks.len), most)
    }

    /// The items of a workgroup that scans: eight subgroups, or as many items as can each add all their totals.
    pub(crate) fn scanning_items(&self) -> usize {
        self.items.min(if self.lanes == 1 { 64 } else { 8 * self.lanes })
    }
}
