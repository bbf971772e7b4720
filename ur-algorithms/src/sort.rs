//! A stable radix sort, by one byte in each pass. Passes move the keys to scratch memory and back, and their number
//! is even. A GPU counts all digits first, and then makes each pass in one launch. A CPU counts before each pass.

use ur_core::{Commands, Pod, Result, Slice};

use crate::algorithms::{Call, Header};
use crate::blocks::Blocks;
use crate::check::{self, refuse};
use crate::number::{Class, NumberType};
use crate::source::{Source, wgsl};
use crate::tuning::{Parts, Tuning};
use crate::{Algorithms, Number, Sequence};

const RADIX: usize = 256;

/// The direction of a sort. Equal keys keep their order in both.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// use ur_algorithms::{Algorithms, Order};
///
/// let (queue, algorithms) = (context.queue()?, Algorithms::new(&context)?);
/// let (scores, ids) = (context.buffer_from(&[1_i64, 9, 1])?, context.buffer_from(&[0_u32, 1, 2])?);
/// algorithms.sort_pairs(&queue, &scores, &ids, Order::Descending)?;
/// assert_eq!(queue.read_vec(&ids)?, [1, 0, 2]);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The least key first.
    Ascending,
    /// The greatest key first.
    Descending,
}

impl Algorithms {
    /// Sorts `keys` in place. Floats are ordered as by [`f32::total_cmp`]. Keys of 64 bits need nothing of the
    /// device. It takes scratch memory for a copy of the keys.
    ///
    /// # Errors
    ///
    /// `Unsupported` for `f16`, and [those of every call](Self#errors).
    pub fn sort<'a, K: Number, C: Commands>(
        &self,
        commands: C,
        keys: impl Into<Sequence<'a, K>>,
        order: Order,
    ) -> Result<C::Outcome> {
        let keys = keys.into();
        self.call("sort", commands, |call| {
            let header = keys.header(&[("the keys", keys.slice.bytes())])?;
            call.sort(
                &Sort::new(K::TYPE, 0, order)?,
                header,
                keys.slice.bytes(),
                keys.slice.slice(..0)?.bytes(),
            )
        })
    }

    /// As [`sort`](Self::sort), and moves each of `values` with the key at its place.
    ///
    /// # Errors
    ///
    /// `InvalidSize` unless `values` is as long as the keys' slice, `Unsupported` unless a value is whole 32-bit
    /// words of up to 4 KiB, and as for [`sort`](Self::sort).
    pub fn sort_pairs<'a, K: Number, V: Pod, C: Commands>(
        &self,
        commands: C,
        keys: impl Into<Sequence<'a, K>>,
        values: impl Into<Slice<'a, V>>,
        order: Order,
    ) -> Result<C::Outcome> {
        let (keys, values) = (keys.into(), values.into());
        self.call("sort_pairs", commands, |call| {
            let outputs = [("the keys", keys.slice.bytes()), ("the values", values.bytes())];
            let header = keys.header(&outputs)?;
            check::has_len("the values", values, header.len)?;
            check::apart(&outputs, &[])?;
            let sort = Sort::new(K::TYPE, check::whole_words::<V>("the values")?, order)?;
            call.sort(&sort, header, keys.slice.bytes(), values.bytes())
        })
    }
}

struct Sort {
    key_words: usize,
    /// With no values, 0.
    value_words: usize,
    /// The first words of `Own` in `digits.wgsl`.
    flips: [u32; 2],
    is_float: bool,
}

impl Sort {
    fn new(key: NumberType, value_words: usize, order: Order) -> Result<Self> {
        if key.bytes < 4 {
            refuse!(Unsupported, "a key has 32 or 64 bits, so {key} cannot be one");
        }
        let bits = |bits, is_flipped| if is_flipped { bits } else { 0 };
        let flips = [
            bits(u32::MAX, order == Order::Descending),
            bits(1 << 31, key.class != Class::Unsigned),
        ];
        Ok(Self {
            key_words: key.bytes / 4,
            value_words,
            flips,
            is_float: key.class == Class::Float,
        })
    }

    fn places(&self) -> usize {
        4 * self.key_words
    }

    fn own(&self, place: usize, part_len: usize, only_counts: bool) -> [u32; 5] {
        let [flip, top_flip] = self.flips;
        [flip, top_flip, place as u32, part_len as u32, only_counts.into()]
    }

    fn with_keys(&self, source: Source) -> Source {
        source
            .file(wgsl!("digits"))
            .constants([("KEY_WORDS", self.key_words)])
            .flag("IS_FLOAT", self.is_float)
    }

    fn with_pairs(&self, source: Source) -> Source {
        let source = self.with_keys(source).flag("HAS_VALUES", self.value_words > 0);
        match self.value_words {
            0 => source.line(
                "fn take_value(at: u32) -> u32 { return 0; } fn put_value(at: u32, taken: u32) {}
                fn values_len() -> u32 { return NOWHERE; }",
            ),
            words => source.file(wgsl!("sort_values")).constants([("VALUE_WORDS", words)]),
        }
    }

    /// The source of a GPU's pass, and the keys in its tile.
    fn tiled(&self, tuning: &Tuning, len: usize) -> (Source, usize) {
        let (rank, items) = match tuning.lanes {
            1 => (wgsl!("rank_by_atomics"), tuning.items.min(128)),
            _ => (wgsl!("rank_by_ballots"), tuning.scanning_items()),
        };
        // Beside the keys, workgroup memory has up to eight sets of counters, the displacements and a scan's totals.
        let room = tuning.local_bytes.saturating_sub(11 * 4 * RADIX);
        // Large tiles look back less often, which pays once the small ones do not all run at once. With values they
        // are slower on NVIDIA's Vulkan.
        let is_long = len > 2 * tuning.units * items * 16;
        let is_large = tuning.is_gpu && is_long && (tuning.runs_ptx || self.value_words == 0);
        let wanted = match (tuning.lanes, self.key_words) {
            (1, _) => 8,
            (_, 1) if is_large => 28,
            (_, 1) => 16,
            _ => 12,
        };
        let most_rows = tuning.most_rows(wanted);
        let rows = (room / (items * 4 * self.key_words)).clamp(1, most_rows);
        let source = self.with_pairs(Source::new(wgsl!("sort_tiles"))).file(rank).scanning(tuning);
        (source.constants([("ITEMS", items), ("ROWS", rows)]), items * rows)
    }
}

impl<C: Commands> Call<'_, C> {
    fn sort(
        &mut self,
        sort: &Sort,
        header: Header<'_>,
        keys: Slice<'_, u8>,
        values: Slice<'_, u8>,
    ) -> Result<C::Outcome> {
        if header.len == 0 {
            return self.nothing(keys);
        }
        let (tuning, places) = (self.tuning, sort.places());
        let blocks = Blocks::new(4 * sort.key_words);
        let (source, Parts { count: groups, len: part_len }) = if tuning.is_serial {
            let source = sort.with_pairs(Source::new(wgsl!("serial_sort")));
            (blocks.define(source), tuning.serial_parts(header.len, blocks))
        } else {
            let (source, tile) = sort.tiled(&tuning, header.len);
            (source, Parts::new(header.len, tile, usize::MAX))
        };
        let kernel = self.kernel(source)?;
        // SAFETY: each pass writes all the keys and values that the next reads. A launch that counts writes a CPU's
        // states. `clear` writes those of a GPU's first pass, and each pass those of the next.
        let (spare_keys, spare_values, states) = unsafe {
            let spare = |slice: Slice<'_, u8>| self.scratch::<u8>(slice.len());
            let states = || self.scratch::<u32>((places + groups) * RADIX);
            (spare(keys)?, spare(values)?, [states()?, states()?])
        };
        if !tuning.is_serial {
            self.clear(&states[0])?;
            self.count_digits(sort, header, keys, states[0].bytes())?;
        }
        // The first launch that writes the caller's memory follows one that has read it. So every later launch is
        // one whose arguments the core has accepted.
        let sides = [[keys, values], [spare_keys.as_slice(), spare_values.as_slice()]];
        let mut pass = |place: usize| {
            let ([input, input_values], [output, output_values]) =
                (sides[place % 2], sides[1 - place % 2]);
            let bindings = [
                ("input", input),
                ("output", output),
                ("input_values", input_values),
                ("output_values", output_values),
                blocks.binding(input),
                ("states", states[place % 2].bytes()),
                ("next_states", states[1 - place % 2].bytes()),
            ];
            if tuning.is_serial {
                self.launch(
                    &kernel,
                    [groups, 1, 1],
                    header,
                    &sort.own(place, part_len, true),
                    &bindings,
                )?;
            }
            self.launch(
                &kernel,
                [groups, 1, 1],
                header,
                &sort.own(place, part_len, false),
                &bindings,
            )
        };
        (0..places - 1).try_for_each(|place| pass(place).map(drop))?;
        pass(places - 1)
    }

    fn count_digits(
        &mut self,
        sort: &Sort,
        header: Header<'_>,
        keys: Slice<'_, u8>,
        states: Slice<'_, u8>,
    ) -> Result<()> {
        let walk = self.tuning.walk(4 * sort.key_words);
        let parts = self.tuning.walk_parts(walk, header.len, 1);
        let source = sort.with_keys(Source::new(wgsl!("sort_count"))).file(wgsl!("chunks"));
        let kernel = self.kernel(source.constants(walk.constants()))?;
        let (own, bindings) = (sort.own(0, parts.len, true), [("input", keys), ("states", states)]);
        self.launch(&kernel, [parts.count, 1, 1], header, &own, &bindings).map(drop)
    }
}
