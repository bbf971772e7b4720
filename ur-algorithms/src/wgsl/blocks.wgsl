// The input of a kernel whose one item walks through a part. It is bound a second time as blocks, which need one
// bounds check each. Parts start at whole blocks.

@group(0) @binding(0) var<storage> input: array<Element>;
@group(0) @binding(4) var<storage> blocks: array<array<Element, BLOCK>>;

// A part's whole blocks, and the elements after those.
struct Part { blocks: vec2u, rest: vec2u }

fn part_of(group: u32) -> Part {
    let len = sequence_len();
    let begin = min(group * arguments.own.part_len, len);
    let end = begin + min(arguments.own.part_len, len - begin);
    return Part(vec2(begin, end) / BLOCK, vec2(max(begin, end - end % BLOCK), end));
}

// The index of an element of a block. The `min` changes no valid one, and tells the compiler that nothing wraps.
fn index_in_block(block: u32, i: u32) -> u32 { return min(block, LAST_START / BLOCK) * BLOCK + i; }

// Loops test this, so that the compiler drops the checks of the block's loads.
fn has_block(part: Part, block: u32) -> bool { return (block < part.blocks.y) & (block < arrayLength(&blocks)); }
fn is_block_within(block: u32, len: u32) -> bool { return index_in_block(block, BLOCK - 1) < len; }
