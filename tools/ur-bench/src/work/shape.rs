//! The geometry of a copy, in bytes. Each side turns a `Shape` into its own linear or rect call, and the
//! check walks its rows.

/// A rect in bytes, with the same pitches on both sides. No row reaches beyond its pitch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shape {
    /// Width, height and depth.
    pub(crate) region: [usize; 3],
    pub(crate) row_pitch: usize,
    pub(crate) slice_pitch: usize,
    pub(crate) source_x: usize,
    pub(crate) target_x: usize,
}

impl Shape {
    pub(crate) const fn linear(size: usize) -> Self {
        Self::new_2d(size, 1, size)
    }

    pub(crate) const fn new_2d(width: usize, height: usize, row_pitch: usize) -> Self {
        Self::new_3d([width, height, 1], row_pitch, row_pitch * height)
    }

    pub(crate) const fn new_3d(region: [usize; 3], row_pitch: usize, slice_pitch: usize) -> Self {
        Self { region, row_pitch, slice_pitch, source_x: 0, target_x: 0 }
    }

    /// The length in bytes, if the shape is one contiguous run from the start of both sides.
    #[inline]
    pub(crate) fn as_linear(&self) -> Option<usize> {
        (self.size() == self.region[0]).then_some(self.region[0])
    }

    /// The length in bytes, if the shape is one contiguous run at any offset.
    #[inline]
    pub(crate) fn as_run(&self) -> Option<usize> {
        (self.region[1..] == [1, 1]).then_some(self.region[0])
    }

    /// The size of the memory on each side, in bytes.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.slice_pitch * self.region[2]
    }

    /// The number of bytes that are copied.
    pub(crate) fn payload(&self) -> usize {
        self.region.iter().product()
    }

    /// Where each row starts, before its side's `x` is added.
    pub(crate) fn rows(&self) -> impl Iterator<Item = usize> {
        let Self { region: [_, height, depth], row_pitch, slice_pitch, .. } = *self;
        (0..depth).flat_map(move |z| (0..height).map(move |y| z * slice_pitch + y * row_pitch))
    }

    /// Copies the rows of the side that starts at `x` to the same place in other memory.
    pub(crate) fn copy_rows(&self, x: usize, from: &[u8], to: &mut [u8]) {
        for row in self.rows().map(|row| row + x..row + x + self.region[0]) {
            to[row.clone()].copy_from_slice(&from[row]);
        }
    }

    /// The shape's name in a case, such as `16x1048576` or `4x512x256`.
    pub(crate) fn name(&self) -> String {
        match self.region {
            [width, height, 1] => format!("{width}x{height}"),
            [width, height, depth] => format!("{width}x{height}x{depth}"),
        }
    }
}
