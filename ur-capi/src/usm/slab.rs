//! The bookkeeping that cuts a range of addresses into blocks for small allocations. A block's size
//! is a power of two, and its address is a multiple of that size, up to the largest alignment.
//! Every block that is handed out holds zeros: a freed one is dirty until the heap has zeroed it.

use std::mem;
use std::ops::Range;

use super::LARGEST_ALIGNMENT;

/// The size of the largest block, in bytes.
pub(super) const LARGEST_BLOCK: usize = 1 << 20;
/// Dirty blocks are zeroed together, when there are this many or they have `LARGEST_BLOCK` bytes.
const MOST_DIRTY: usize = 64;

pub(super) struct Slab {
    /// The addresses that have never been handed out.
    unused: Range<usize>,
    /// The addresses of the free blocks that hold zeros, by the logarithm of their size.
    clean: [Vec<usize>; LARGEST_BLOCK.ilog2() as usize + 1],
    dirty: Vec<Range<usize>>,
    /// The number of blocks that are handed out.
    live: usize,
}

impl Slab {
    pub(super) fn new(addresses: Range<usize>) -> Self {
        Self { unused: addresses, clean: Default::default(), dirty: Vec::new(), live: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.live == 0
    }

    /// The address of a free block of `size` bytes, a power of two up to `LARGEST_BLOCK`.
    pub(super) fn take(&mut self, size: usize) -> Option<usize> {
        let start = self.clean[size.ilog2() as usize].pop().or_else(|| self.cut(size))?;
        self.live += 1;
        Some(start)
    }

    fn cut(&mut self, size: usize) -> Option<usize> {
        let start = self.unused.start.next_multiple_of(size.min(LARGEST_ALIGNMENT));
        if start + size > self.unused.end {
            return None;
        }
        // The gap before an aligned block becomes smaller blocks.
        while self.unused.start < start {
            let class = self.unused.start.trailing_zeros();
            self.clean[class as usize].push(self.unused.start);
            self.unused.start += 1 << class;
        }
        self.unused.start += size;
        Some(start)
    }

    /// Takes a block back. If it is time to zero the dirty blocks, returns them in the order of
    /// their addresses; [`add_clean`](Self::add_clean) then makes them available again.
    pub(super) fn give_back(&mut self, block: Range<usize>) -> Vec<Range<usize>> {
        self.live -= 1;
        self.dirty.push(block);
        let bytes: usize = self.dirty.iter().map(Range::len).sum();
        if self.dirty.len() < MOST_DIRTY && bytes < LARGEST_BLOCK {
            return Vec::new();
        }
        self.dirty.sort_unstable_by_key(|block| block.start);
        mem::take(&mut self.dirty)
    }

    pub(super) fn add_clean(&mut self, blocks: &[Range<usize>]) {
        for block in blocks {
            self.clean[block.len().ilog2() as usize].push(block.start);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_and_apart_and_are_not_reused_while_dirty() {
        let addresses = 0x10_0080..0x30_0080;
        let (mut slab, mut live) = (Slab::new(addresses.clone()), Vec::new());
        // For each unit of 128 bytes: whether it is handed out or dirty.
        let mut in_use = vec![false; addresses.end / 128];
        let units = |block: &Range<usize>| block.start / 128..block.end / 128;
        let mut taken = 0;
        for step in 0..5000_usize {
            let size = 256 << (step * 7 % 11);
            if let Some(start) = slab.take(size) {
                let block = start..start + size;
                assert!(addresses.start <= block.start && block.end <= addresses.end);
                assert_eq!(start % size.min(LARGEST_ALIGNMENT), 0);
                assert!(!in_use[units(&block)].contains(&true));
                in_use[units(&block)].fill(true);
                live.push(block);
                taken += size;
            }
            if live.len() > 8 {
                let dirty = slab.give_back(live.swap_remove(step % 8));
                dirty.iter().for_each(|block| in_use[units(block)].fill(false));
                slab.add_clean(&dirty);
            }
        }
        assert!(taken > 10 * addresses.len(), "freed blocks are reused");
    }
}
