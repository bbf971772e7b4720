// A scan in one pass, with a tile for each workgroup.

struct Own { unused: u32 }

const STRIDE = LANES;
const SUMS = ROWS;

@group(0) @binding(1) var<storage, read_write> output: array<Sum>;

fn term(x: Element, at: u32) -> Sum { return Sum(x); }

// Elements beyond the sequence's end take part too. They come last, so they reach no result that is stored.
fn chunk_sums(share: Share) -> array<Sum, ROWS> {
    var sums: array<Sum, ROWS>;
    for (var row = 0u; row < ROWS; row++) {
        sums[row] = Sum(share[row * CHUNK]);
        for (var i = 1u; i < CHUNK; i++) { sums[row] = combine(sums[row], Sum(share[row * CHUNK + i])); }
    }
    return sums;
}

@compute @workgroup_size(ITEMS)
fn scan(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, ids: Ids) {
    const TILE = ITEMS * ROWS * CHUNK;
    let item = item_of(ids);
    let tile = tile_of(group.x, groups.x);
    let len = sequence_len();
    if tile * TILE >= len { return; }
    let is_last = len - tile * TILE <= TILE;

    let share = load_share(first_chunk(tile, item));
    var sums = chunk_sums(share);
    let before = look_back(tile, is_last, scan_tile(&sums, item), item);
    // That is `tile` again. The compiler cannot tell, and so keeps no index of the loads in a register until here.
    let chunk = first_chunk(looked_back.stop, item);

    var results: array<Sum, ROWS * CHUNK>;
    for (var row = 0u; row < ROWS; row++) {
        var sum = combine(before, sums[row]);
        for (var i = 0u; i < CHUNK; i++) {
            let next = combine(sum, Sum(share[row * CHUNK + i]));
            results[row * CHUNK + i] = select(sum, next, IS_INCLUSIVE);
            sum = next;
        }
    }
    if !is_last & is_inside(chunk, arrayLength(&output)) {
        for (var i = 0u; i < ROWS * CHUNK; i++) { output[index_in_share(chunk, i)] = results[i]; }
    } else {
        for (var i = 0u; i < ROWS * CHUNK; i++) {
            let at = index_in_share(chunk, i);
            output[select(NOWHERE, at, at < len)] = results[i];
        }
    }
}
