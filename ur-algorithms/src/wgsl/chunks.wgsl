// Loads an item's share of the input: ROWS chunks of CHUNK elements, which are STRIDE chunks apart.
// The compiler makes one wide access of a chunk where it knows that all of it is in bounds. So callers
// put the same accesses into both arms of a test of `is_inside`.

@group(0) @binding(0) var<storage> input: array<Element>;

alias Share = array<Element, ROWS * CHUNK>;

// The index of element `i` of the share that starts at this chunk. The `min` changes only indices beyond the
// longest sequence, and tells the compiler that the sum does not wrap.
fn index_in_share(chunk: u32, i: u32) -> u32 {
    return min(chunk, LAST_START / CHUNK) * CHUNK + (i / CHUNK * STRIDE * CHUNK + i % CHUNK);
}

fn is_inside(chunk: u32, len: u32) -> bool { return (CHUNK > 1) & (index_in_share(chunk, ROWS * CHUNK - 1) < len); }

fn load_share(chunk: u32) -> Share {
    var share: Share;
    if is_inside(chunk, arrayLength(&input)) {
        for (var i = 0u; i < ROWS * CHUNK; i++) { share[i] = input[index_in_share(chunk, i)]; }
    } else {
        for (var i = 0u; i < ROWS * CHUNK; i++) { share[i] = input[index_in_share(chunk, i)]; }
    }
    return share;
}
