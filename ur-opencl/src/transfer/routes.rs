//! Which commands go to the driver's own calls. The rest go to our kernels, or are staged.

use ur_core::DeviceKind;
use ur_core::adapter::kernels::{Tuning, knob};
use ur_core::adapter::{Copy, Extent, Fill, Layout, Memory, Shape};

/// The longest pattern that `clEnqueueFillBuffer` takes.
pub(super) const LONGEST_PATTERN: usize = 128;

#[derive(Clone, Copy)]
pub(crate) struct Routes {
    cpu: bool,
    compute_units: u32,
}

impl Routes {
    pub(crate) fn new(kind: DeviceKind, compute_units: u32) -> Self {
        Self { cpu: kind == DeviceKind::Cpu, compute_units }
    }

    /// The length to which the pattern is repeated for the driver's fill, if that is the route.
    ///
    /// The driver takes powers of two at their own alignment. It stores one pattern at a time, so a
    /// short one is widened: on a GPU to one vector store, beyond which it slows down again.
    pub(super) fn driver_fill_width(self, fill: &Fill<'_>) -> Option<usize> {
        let length = fill.pattern.len();
        let alignment = 1 << (fill.offset | fill.size | LONGEST_PATTERN as u64).trailing_zeros();
        if !length.is_power_of_two() || length > alignment {
            return None;
        }
        let width = alignment.min(if self.cpu { LONGEST_PATTERN } else { 8 }).max(length);
        match knob("FILL", 0) {
            1 => return Some(width),
            2 => return None,
            _ => {}
        }
        let brief = fill.size <= if self.cpu { 16 << 10 } else { 64 << 10 };
        brief.then_some(width)
    }

    /// Whether the driver should copy this rect between buffers.
    pub(super) fn driver_copies_rect(self, shape: &Shape, one_buffer: bool) -> bool {
        // Quirk `false overlap`: within one buffer PoCL 3.1 and 7.1 refuse some disjoint rects, and
        // all with two pitches. Shown by the suite's interleaved rects.
        let accepted = !one_buffer
            && origin(shape.source, shape.extent).is_some()
            && origin(shape.target, shape.extent).is_some();
        match knob("RECT", 0) {
            1 => return accepted,
            2 => return false,
            _ => {}
        }
        accepted && self.cpu && (shape.extent.width >= 256 || shape.extent.rows() <= 1024)
    }

    /// A CPU's driver copies to and from any memory directly. A GPU's stages it slowly, and may
    /// block meanwhile.
    pub(crate) fn takes_caller_memory(self, copy: &Copy<'_>) -> bool {
        let Shape { source, target, extent } = copy.shape;
        let buffer = if matches!(copy.source, Memory::Caller(_)) { target } else { source };
        match (self.cpu, copy.shape.is_linear()) {
            (true, linear) => linear || origin(buffer, extent).is_some(),
            (false, linear) => linear && extent.width <= knob("DIRECT", 64 << 10).into(),
        }
    }

    pub(super) fn fill_tuning(self, largest_group: u32, size: u64) -> Tuning {
        if self.cpu {
            // One item walks through each group's memory in order.
            Tuning::new(knob("CGROUP", 1), knob("CDEPTH", 1024))
        } else {
            Tuning::for_gpu(largest_group.min(256), self.compute_units, size)
        }
    }

    pub(super) fn copy_tuning(self, largest_group: u32) -> Tuning {
        Tuning::new(largest_group.min(256), 1)
    }
}

/// A rect's origin as the driver's calls take it, if its rows and slices stay within their pitches.
///
/// Quirk `row within pitch`: the specification allows more, but drivers refuse a row that runs over
/// its pitch. Shown by the suite's rects with x + width above the row pitch.
pub(super) fn origin(layout: Layout, extent: Extent) -> Option<[usize; 3]> {
    let Layout { offset, row_pitch, slice_pitch } = layout;
    let (x, row) = (offset % row_pitch, offset / row_pitch);
    // With one slice the slice pitch is the core's own choice, and says nothing about the buffer.
    let rows_per_slice = if extent.depth == 1 { u64::MAX } else { slice_pitch / row_pitch };
    let (y, z) = (row % rows_per_slice, row / rows_per_slice);
    (x + extent.width <= row_pitch && y + extent.height <= rows_per_slice)
        .then(|| [x, y, z].map(|number| number as usize))
}
