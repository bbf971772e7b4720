//! Stores of whole cache lines, with the widest vectors that the processor has.

pub(super) const LINE: usize = 64;

type Line = [u8; LINE];

/// Stores `lines` lines of a pattern from its byte `phase` on. `table` is the pattern followed by a
/// line's worth of its repetition.
///
/// # Safety
///
/// The lines at `target` are aligned and writable, and `phase` is within the pattern. Streaming
/// stores are followed by [`fence`].
pub(super) unsafe fn repeat_lines(
    table: &[u8],
    phase: usize,
    target: *mut u8,
    lines: usize,
    streaming: bool,
) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature, and the caller guarantees aligned, writable lines.
        return unsafe { x86::repeat_lines(table, phase, target, lines, streaming) };
    }
    let _ = streaming;
    // SAFETY: the caller guarantees that the lines are aligned and writable.
    unsafe { repeat_with(table, phase, target, lines, |to, line| to.write(line)) }
}

#[inline(always)]
unsafe fn repeat_with(
    table: &[u8],
    mut phase: usize,
    target: *mut u8,
    lines: usize,
    store: impl Fn(*mut Line, Line),
) {
    let length = table.len() - LINE;
    let step = LINE % length;
    // SAFETY: a phase is below `length`, so a line from there is inside the table.
    let line_at = |phase: usize| unsafe { table.as_ptr().add(phase).cast::<Line>().read() };
    let target = target.cast::<Line>();
    if step == 0 {
        let line = line_at(phase);
        return (0..lines).for_each(|index| store(target.wrapping_add(index), line));
    }
    for index in 0..lines {
        store(target.wrapping_add(index), line_at(phase));
        phase = if phase >= length - step { phase - (length - step) } else { phase + step };
    }
}

/// Orders this thread's streaming stores before whatever it does next.
pub(super) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256i, _mm256_stream_si256};
    use std::mem;

    use super::{Line, repeat_with};

    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn stream(target: *mut Line, line: Line) {
        // SAFETY: a line is two vectors, and the caller's target is an aligned, writable line.
        unsafe {
            let [low, high] = mem::transmute::<Line, [__m256i; 2]>(line);
            _mm256_stream_si256(target.cast(), low);
            _mm256_stream_si256(target.cast::<__m256i>().add(1), high);
        }
    }

    #[target_feature(enable = "avx2")]
    pub(super) unsafe fn repeat_lines(
        table: &[u8],
        phase: usize,
        target: *mut u8,
        lines: usize,
        streaming: bool,
    ) {
        // SAFETY: the caller guarantees that the lines are aligned and writable, and the phase in range.
        unsafe {
            if streaming {
                repeat_with(table, phase, target, lines, |to, line| stream(to, line));
            } else {
                repeat_with(table, phase, target, lines, |to, line| to.write(line));
            }
        }
    }
}
