//! The calling convention, which is the same on every backend. Lowering and the code generators
//! read the hidden arguments that `Kernel::launch` writes.
//!
//! A kernel takes its bindings' buffers; then a buffer of constant tables, if it has any; then the
//! buffer that sizes an indirect launch; then a report buffer, if it can fail its launch or print; and last one value that consists of these 32-bit words:
//!
//! | Words | Hold |
//! |---|---|
//! | 3 | where this part of the grid starts, in workgroups. A grid beyond the device's limit is split |
//! | 3 | the size of the whole grid, in workgroups |
//! | 2 for each binding | its offset from the start of its buffer, in bytes, and its array's length |
//! | as many as it fills | the immediate data |
//! | 10 for each binding that is a texture | its size, its pitches and its format |
//! | 1 for each sampler | its filter, its comparison and its addressing |

/// The index of the word that holds the origin of this part of the grid along an axis.
pub(crate) const fn origin(axis: usize) -> usize {
    axis
}

/// The index of the word that holds the number of workgroups along an axis.
pub(crate) const fn groups(axis: usize) -> usize {
    3 + axis
}

/// In an indirect launch, the index of the word that holds the number of workgroups that are launched.
/// This and the next two take the place of the grid's size.
pub(crate) const LAUNCHED_GROUPS: usize = groups(0);
/// That of the word which is 1 if each of them runs consecutive workgroups, and 0 if they take turns.
pub(crate) const RUNS_CONSECUTIVE: usize = groups(1);
/// That of the word which holds the offset of the counts in their buffer, in `u32`.
pub(crate) const COUNTS_OFFSET: usize = groups(2);

/// The index of the word that holds a binding's offset. A driver can bind only at a multiple of its
/// own alignment, and this is the rest.
pub(crate) const fn offset(binding: usize) -> usize {
    6 + 2 * binding
}

/// The index of the word that holds the length of a binding's runtime-sized array.
pub(crate) const fn length(binding: usize) -> usize {
    offset(binding) + 1
}

/// The index of the first word of immediate data, in a kernel with this many bindings.
pub(crate) const fn immediates(bindings: usize) -> usize {
    offset(bindings)
}

/// The words of the report buffer. It has only the first, unless the kernel has checks or prints.
pub(crate) mod report {
    use crate::front::format::Format;
    use crate::ir::{Address, Ordering};
    use crate::limits::PRINTED_MESSAGES;

    /// The index of the word that holds the next three flags.
    pub(crate) const STATUS: u32 = 0;
    /// Set if the driver has cut a loop short.
    pub(crate) const LOOP_CUT_SHORT: u32 = 1;
    /// Set if a check has failed. The item that sets it writes the words from `SITE` to `GROUP`.
    pub(crate) const OUT_OF_BOUNDS: u32 = 1 << 1;
    /// Set if there are messages.
    pub(crate) const PRINTED: u32 = 1 << 2;

    /// The index of the number of the check that has failed, counted from 1.
    pub(crate) const SITE: u32 = 1;
    /// The index of that check's two operands.
    pub(crate) const OPERANDS: u32 = 2;
    /// The index of the length that they exceed.
    pub(crate) const LENGTH: u32 = 4;
    /// The index of the item's linear index in its workgroup.
    pub(crate) const ITEM: u32 = 5;
    /// The index of the workgroup's three ids.
    pub(crate) const GROUP: u32 = 6;
    /// The index of the low and high words of the number of messages, dropped ones included.
    pub(crate) const COUNT: u32 = 9;
    /// The index of the first message. Each is the index of its format, and then its arguments.
    pub(crate) const MESSAGES: u32 = 11;

    /// The words from one message to the next, in a kernel with these formats.
    pub(crate) fn message_words(formats: &[Format]) -> u32 {
        formats.iter().map(|format| 1 + format.words()).max().unwrap_or(0)
    }

    /// The length of the buffer of a kernel that has checks or prints.
    pub(crate) fn words(formats: &[Format]) -> u32 {
        MESSAGES + PRINTED_MESSAGES * message_words(formats)
    }

    /// The address of a word of the report in this memory.
    pub(crate) fn address(memory: usize, word: u32) -> Address {
        Address { offset: 4 * word, bytes: 4, ordering: Ordering::Atomic, ..Address::of(memory) }
    }
}

/// The index of the first word that describes a texture, after this much immediate data.
pub(crate) const fn textures(bindings: usize, immediate_bytes: usize) -> usize {
    immediates(bindings) + immediate_bytes.div_ceil(4)
}

/// The number of words that describe a texture.
pub(crate) const TEXTURE_WORDS: usize = 10;

/// The words that describe a texture: numbers for a launch, and terms for lowering.
pub(crate) struct TextureWords<T> {
    /// The width, the height, and the depth or number of layers. None is zero.
    pub(crate) size: [T; 3],
    /// The texels from one row to the next, and from one layer to the next.
    pub(crate) pitches: [T; 2],
    pub(crate) format: FormatWords<T>,
}

/// The words that describe a texel format.
pub(crate) struct FormatWords<T> {
    /// The `Encoding` in the low byte, and above it the binary logarithm of a texel's size in bytes.
    pub(crate) kind: T,
    /// A byte for each of red, green, blue and alpha, with its first bit in a texel.
    pub(crate) offsets: T,
    /// A byte for each channel, with its width in bits. One that the format lacks has none.
    pub(crate) widths: T,
    /// The bits of the `f32` that makes a whole number a fraction, for colours and for alpha.
    pub(crate) scales: [T; 2],
}

impl<T> TextureWords<T> {
    /// Makes each word from its index.
    pub(crate) fn from_fn(word: impl Fn(usize) -> T) -> Self {
        let format = FormatWords::from_fn(|index| word(5 + index));
        Self { size: [0, 1, 2].map(&word), pitches: [3, 4].map(&word), format }
    }

    pub(crate) fn into_array(self) -> [T; TEXTURE_WORDS] {
        let Self { size: [width, height, depth], pitches: [row, layer], format } = self;
        let [kind, offsets, widths, colour, alpha] = format.into_array();
        [width, height, depth, row, layer, kind, offsets, widths, colour, alpha]
    }
}

impl<T> FormatWords<T> {
    /// Makes each word from its index.
    pub(crate) fn from_fn(word: impl Fn(usize) -> T) -> Self {
        Self { kind: word(0), offsets: word(1), widths: word(2), scales: [3, 4].map(word) }
    }

    pub(crate) fn into_array(self) -> [T; 5] {
        let Self { kind, offsets, widths, scales: [colour, alpha] } = self;
        [kind, offsets, widths, colour, alpha]
    }
}

/// The bits of a sampler's word.
pub(crate) mod sampler {
    /// Set if the filter is linear.
    pub(crate) const LINEAR: u32 = 1;
    /// Set if a comparison holds where the reference is less than the texel.
    pub(crate) const LESS: u32 = 1 << 1;
    /// Set if it holds where they are equal.
    pub(crate) const EQUAL: u32 = 1 << 2;
    /// Set if it holds where the reference is greater.
    pub(crate) const GREATER: u32 = 1 << 3;
    /// The first bit of the `Addressing` along the width. Those of the other axes follow.
    pub(crate) const ADDRESSING: u32 = 4;
    pub(crate) const ADDRESSING_BITS: u32 = 2;
}
