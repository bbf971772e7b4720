// The digits of a radix sort's keys. Flipping some bits makes any key order like an unsigned integer, so one kernel
// serves all integers of one size in both directions, and another the floats.

struct Own {
    // The bits to flip in every word, and in the top word. A negative float has all its other bits flipped too.
    flip: u32,
    top_flip: u32,
    // Which digit this launch sorts by, from the lowest.
    place: u32,
    part_len: u32,
    only_counts: u32,
}

const RADIX = 256u;
const PLACES = 4 * KEY_WORDS;

alias Element = array<u32, KEY_WORDS>;

fn digit_of(key: Element, place: u32) -> u32 {
    let own = arguments.own;
    let top = key[KEY_WORDS - 1];
    let is_top = KEY_WORDS == 1 || place >= 4;
    let shift = place % 4 * 8;
    let flip = (own.flip ^ select(0, own.top_flip, is_top)) >> shift;
    let negative_flip = select(0, u32(i32(top) >> 31) & select(0xffffffffu, 0x7fffffff, is_top), IS_FLOAT);
    return (((select(key[0], top, is_top) ^ negative_flip) >> shift) ^ flip) % RADIX;
}
