//! The items of a launch.

/// The groups of a launch and the items in each, in one to three dimensions. Groups run in any
/// order, and a grid with no group runs nothing.
///
/// ```
/// use ur_core::Grid;
///
/// assert_eq!(Grid::covering([1000, 30], [16, 16]), Grid::new([63, 2], [16, 16]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    groups: [u64; 3],
    group_size: [u64; 3],
    offset: [u64; 3],
    dimensions: usize,
}

fn padded<const N: usize>(sizes: [usize; N]) -> [u64; 3] {
    const { assert!(N >= 1 && N <= 3, "a grid has one to three dimensions") };
    [0, 1, 2].map(|dimension| sizes.get(dimension).map_or(1, |&size| size as u64))
}

impl Grid {
    /// So many groups of this size.
    #[inline]
    pub fn new<const N: usize>(groups: [usize; N], group_size: [usize; N]) -> Self {
        Self {
            groups: padded(groups),
            group_size: padded(group_size),
            offset: [0; 3],
            dimensions: N,
        }
    }

    /// The fewest groups of this size that cover `items`. The kernel must leave out those beyond.
    pub fn covering<const N: usize>(items: [usize; N], group_size: [usize; N]) -> Self {
        Self::new(std::array::from_fn(|at| items[at].div_ceil(group_size[at].max(1))), group_size)
    }

    /// The same groups in so many dimensions, whose items count from `offset`.
    pub(crate) fn with_offset(self, dimensions: usize, offset: [u64; 3]) -> Self {
        Self { dimensions, offset, ..self }
    }

    /// As many of its groups from `origin` on as there are, up to `most` in each dimension.
    pub(crate) fn part(self, origin: [u64; 3], most: [u64; 3]) -> Self {
        Self { groups: [0, 1, 2].map(|at| most[at].min(self.groups[at] - origin[at])), ..self }
    }

    /// For adapters: the number of its first item in each dimension. It is 0 unless the launch came
    /// through a handle, and the kernel [takes one](crate::adapter::KernelInfo::takes_offset).
    #[inline]
    pub fn offset(&self) -> [u64; 3] {
        self.offset
    }

    /// The groups in each dimension, with 1 for those that it lacks.
    #[inline]
    pub fn groups(&self) -> [u64; 3] {
        self.groups
    }

    /// The items of a group in each dimension, with 1 for those that it lacks.
    #[inline]
    pub fn group_size(&self) -> [u64; 3] {
        self.group_size
    }

    /// The number of its dimensions.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }
}
