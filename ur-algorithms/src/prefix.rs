//! The launches that a scan and a selection share, since each needs the sum of all that comes before an element.
//! A GPU makes one pass, with decoupled look-back. A CPU adds up a few long parts first, and then walks each.

use ur_core::{Commands, Result, Slice};

use crate::algorithms::{Call, Header};
use crate::blocks::Blocks;
use crate::number::Sealed;
use crate::source::{File, Source, wgsl};
use crate::tuning::{Parts, Tuning, Walk};

/// The most of a tile that an item holds.
const HELD_BYTES: usize = 128;
/// The workgroup memory that is kept for all but the packed tile of a selection.
const RESERVED_BYTES: usize = 2048;
/// The largest element that a selection packs in workgroup memory. Larger ones fill whole sectors by themselves.
const LARGEST_PACKED: usize = 16;
/// The rounds of arithmetic before a GPU's tile looks back, which take about a microsecond.
const PAUSE: usize = 300;
/// Up to this length, one thread of a CPU is done before several have added up their parts.
const LONGEST_SINGLE_PART: usize = 1 << 16;

/// The variant of a scan or a selection.
#[derive(Clone, Copy)]
pub(crate) struct Prefix {
    /// The tile of one pass, or none for a CPU.
    tile: Option<Walk>,
    packs: bool,
    blocks: Blocks,
    sum_bytes: usize,
}

impl Prefix {
    /// A variant that `may_pack` its tile in workgroup memory, for these sizes of types.
    pub(crate) fn new(
        tuning: &Tuning,
        element_bytes: usize,
        sum_bytes: usize,
        may_pack: bool,
    ) -> Self {
        let items = tuning.scanning_items();
        // The registers hold sums, which may be wider than the elements.
        let held_bytes = element_bytes.max(sum_bytes);
        let chunk = tuning.chunk(held_bytes);
        let packs = may_pack && element_bytes <= LARGEST_PACKED;
        let mut rows = (HELD_BYTES / (chunk * held_bytes)).clamp(1, tuning.most_rows(8));
        if packs {
            let room = tuning.local_bytes.saturating_sub(RESERVED_BYTES);
            rows = rows.min(room / (items * chunk * element_bytes)).max(1);
        }
        Self {
            tile: (!tuning.is_serial).then_some(Walk { items, rows, chunk }),
            packs,
            blocks: Blocks::new(element_bytes),
            sum_bytes,
        }
    }

    /// The source of the algorithm with these files, still without its types and its operator.
    pub(crate) fn source(&self, tuning: &Tuning, tiled: File, serial: File) -> Source {
        let Some(tile) = self.tile else {
            return self.blocks.define(Source::new(wgsl!("serial")).file(serial));
        };
        let pause = if tuning.is_gpu { PAUSE } else { 0 };
        let word = if tuning.has_wide_atomics { u64::TYPE } else { u32::TYPE };
        let source = Source::new(tiled).file(wgsl!("chunks")).file(wgsl!("look_back"));
        source
            .scanning(tuning)
            .constants(tile.constants())
            .alias("StateWord", word)
            .constants([("PAUSE", pause), ("PART_BITS", 4 * word.bytes)])
            .flag("PACKS", self.packs)
    }

    /// Runs the algorithm. The first binding is the input.
    pub(crate) fn launch<C: Commands>(
        &self,
        call: &mut Call<'_, C>,
        source: Source,
        header: Header<'_>,
        bindings: &[(&str, Slice<'_, u8>)],
    ) -> Result<C::Outcome> {
        let kernel = call.kernel(source)?;
        let parts = match header.len {
            len @ ..=LONGEST_SINGLE_PART => Parts::new(len, 1, 1),
            len => call.tuning.serial_parts(len, self.blocks),
        };
        let groups = match self.tile {
            Some(tile) => header.len.div_ceil(tile.step()).max(1),
            None => parts.count,
        };
        let spans = groups.div_ceil(call.tuning.lanes);
        // SAFETY: `clear` or the first launch writes what is kept of each group but the last, which nobody reads.
        let states = unsafe { call.scratch::<u32>((groups + spans) * self.sum_bytes / 2) }?;
        let bindings =
            [bindings, &[("states", states.bytes()), self.blocks.binding(bindings[0].1)]].concat();
        if self.tile.is_some() {
            if groups > 1 {
                call.clear(&states)?;
            }
            return call.launch(&kernel, [groups, 1, 1], header, &[0], &bindings);
        }
        let part_len = parts.len as u32;
        if groups > 1 {
            call.launch(&kernel, [groups - 1, 1, 1], header, &[part_len, 1], &bindings)?;
        }
        call.launch(&kernel, [groups, 1, 1], header, &[part_len, 0], &bindings)
    }
}
