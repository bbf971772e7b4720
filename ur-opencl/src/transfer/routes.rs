//! Decides which commands go to the driver's own calls; the rest go to our kernels, or are staged. It
//! also holds the quirks that follow from a platform's name. Every route gives the same bytes.

use ur_core::DeviceKind;
use ur_core::adapter::kernels::Tuning;
use ur_core::adapter::{Copy, Extent, Fill, Layout, Memory, Shape};

/// The longest pattern that `clEnqueueFillBuffer` takes.
pub(super) const LONGEST_PATTERN: usize = 128;
/// Up to this size, a command costs what its launch does, so the driver's call is as good as any
/// and needs no kernel to be built.
const SMALL_COMMAND_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Routes {
    cpu: bool,
    /// Quirk `slow loops`: Intel's CPU runtime 2026.2 fills at a tenth of the memory's speed, and
    /// copies narrow rows slowly too. Shown by `ur bench fill rect`.
    slow_loops: bool,
    /// Quirk `one thread`: Oclgrind 21.10 runs commands within a flush, and aborts if two threads do
    /// so at once. Shown by `scripts/test-memory`.
    pub(crate) has_one_thread: bool,
    /// Quirk `sticky failures`: on NVIDIA's driver 580 an event adds a third to a small command's cost.
    /// None is needed there to find a failure, as a fault fails `clFinish` and every marker from then
    /// on, and a shortage fails the enqueue. Shown by `tests/process` and `ur bench latency`.
    pub(crate) has_sticky_failures: bool,
    compute_units: u32,
}

impl Routes {
    pub(crate) fn new(kind: DeviceKind, platform: &str, compute_units: u32) -> Self {
        let cpu = kind == DeviceKind::Cpu;
        Self {
            cpu,
            slow_loops: cpu && platform.starts_with("Intel"),
            has_one_thread: platform == "Oclgrind",
            has_sticky_failures: platform == crate::device::NVIDIA_PLATFORM,
            compute_units,
        }
    }

    /// Whether tiny commands on an idle queue run on the calling thread.
    pub(crate) fn runs_tiny_commands_inline(self) -> bool {
        self.cpu
    }

    /// The length to which the pattern is repeated for the driver's fill, if that is the route.
    ///
    /// The driver takes powers of two at their own alignment. It stores one pattern at a time, so a
    /// short one is widened: on a GPU to one vector store, beyond which it slows down again.
    /// A CPU's driver has `memset` for single bytes.
    pub(super) fn driver_fill_width(self, fill: &Fill<'_>) -> Option<usize> {
        let length = fill.pattern.len();
        let alignment = 1 << (fill.offset | fill.size | LONGEST_PATTERN as u64).trailing_zeros();
        if !length.is_power_of_two() || length > alignment {
            return None;
        }
        if self.cpu && !self.slow_loops {
            return Some(if length == 1 { 1 } else { alignment });
        }
        let width = alignment.min(if self.cpu { LONGEST_PATTERN } else { 8 }).max(length);
        (fill.size <= SMALL_COMMAND_BYTES).then_some(width)
    }

    /// Whether the driver should copy this rect between buffers.
    pub(super) fn driver_copies_rect(self, shape: &Shape, one_buffer: bool) -> bool {
        // Quirk `false overlap`: within one buffer PoCL 3.1 and 7.1 refuse some disjoint rects, and
        // all with two pitches. Shown by the suite's interleaved rects.
        let accepted = !one_buffer
            && origin(shape.source, shape.extent).is_some()
            && origin(shape.target, shape.extent).is_some();
        let narrow = shape.extent.width <= 8 && shape.extent.rows() > 1024;
        accepted && self.cpu && !(self.slow_loops && narrow)
    }

    /// A CPU's driver copies to and from any memory directly. A GPU's is quick only with
    /// small writes: it stages the rest slowly, and may block meanwhile.
    pub(crate) fn takes_caller_memory(self, copy: &Copy<'_>) -> bool {
        let Shape { source, target, extent } = copy.shape;
        let writes = matches!(copy.source, Memory::Caller(_));
        let buffer = if writes { target } else { source };
        match (self.cpu, copy.shape.is_linear()) {
            (true, linear) => linear || origin(buffer, extent).is_some(),
            (false, linear) => writes && linear && extent.width <= SMALL_COMMAND_BYTES,
        }
    }

    pub(super) fn fill_tuning(self, largest_group: u32, size: u64) -> Tuning {
        if self.cpu {
            // One item walks through each group's memory in order.
            Tuning::new(1, 1024)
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
