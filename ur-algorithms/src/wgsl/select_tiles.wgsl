// Selects elements in one pass, with a tile for each workgroup. Small elements are packed in workgroup memory
// first, so that neighbouring items store neighbouring elements.

struct Own { unused: u32 }

const STRIDE = LANES;
const SUMS = ROWS;
const TILE = ITEMS * ROWS * CHUNK;
const PACKED = select(1, TILE, PACKS);
const AT_ONCE = 4u;
const_assert ROWS * CHUNK <= 32;

@group(0) @binding(1) var<storage, read_write> output: array<Element>;
@group(0) @binding(2) var<storage, read_write> kept_count: u32;
var<workgroup> packed_tile: array<Element, PACKED>;

fn term(x: Element, at: u32) -> u32 { return u32(is_kept(x, at)); }

fn test_share(share: Share, chunk: u32) -> u32 {
    var mask = 0u;
    for (var i = 0u; i < ROWS * CHUNK; i++) { mask |= select(0, 1u << i, is_kept(share[i], index_in_share(chunk, i))); }
    return mask;
}

// A bit for each element of the share that passes the test.
fn passing_mask(share: Share, chunk: u32) -> u32 {
    if is_inside(chunk, flags_len()) { return test_share(share, chunk); }
    return test_share(share, chunk);
}

// A bit for each element of the share that is in the sequence.
fn present_mask(chunk: u32, len: u32) -> u32 {
    var mask = 0u;
    for (var row = 0u; row < ROWS; row++) {
        let present = min(len - min(index_in_share(chunk, row * CHUNK), len), CHUNK);
        mask |= ((1u << present) - 1) << (row * CHUNK);
    }
    return mask;
}

// Finds where each of the item's chunks goes within the tile, and returns the tile's count. The counts of several rows
// share a word, and so one scan.
fn place_chunks(positions: ptr<function, array<u32, ROWS>>, mask: u32, item: u32) -> u32 {
    const BITS = select(16u, 8u, LANES * CHUNK < 256);
    var running = 0u;
    for (var first = 0u; first < ROWS; first += 32 / BITS) {
        var counts = 0u;
        for (var i = 0u; i < 32 / BITS; i++) { counts += countOneBits(extractBits(mask, (first + i) * CHUNK, CHUNK)) << (i * BITS); }
        let inclusive = scan_lanes(counts, item % LANES);
        let totals = from_last_lane(inclusive);
        for (var i = 0u; i < 32 / BITS; i++) {
            positions[first + i] = running + extractBits(inclusive - counts, i * BITS, BITS);
            running += extractBits(totals, i * BITS, BITS);
        }
    }
    let subgroups = scan_subgroups(running, item);
    for (var row = 0u; row < ROWS; row++) { positions[row] += subgroups.before; }
    return subgroups.total;
}

@compute @workgroup_size(ITEMS)
fn select_tiles(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, ids: Ids) {
    let item = item_of(ids);
    let tile = tile_of(group.x, groups.x);
    let len = sequence_len();
    if tile > 0 && tile * TILE >= len { return; }
    let is_last = len - tile * TILE <= TILE;

    let chunk = first_chunk(tile, item);
    let share = load_share(chunk);
    var mask = passing_mask(share, chunk);
    if is_last { mask &= present_mask(chunk, len); }
    var positions: array<u32, ROWS>;
    let total = place_chunks(&positions, mask, item);
    if PACKS {
        for (var i = 0u; i < ROWS * CHUNK; i++) {
            let bit = (mask >> i) & 1;
            packed_tile[select(NOWHERE, positions[i / CHUNK], bit != 0)] = share[i];
            positions[i / CHUNK] += bit;
        }
    }
    let before = look_back(tile, is_last, total, item);
    if PACKS {
        // Several loads come first, as some compilers make a branch of each store.
        for (var first = item; first < total; first += AT_ONCE * ITEMS) {
            var elements: array<Element, AT_ONCE>;
            for (var i = 0u; i < AT_ONCE; i++) { elements[i] = packed_tile[min(first + i * ITEMS, PACKED - 1)]; }
            for (var i = 0u; i < AT_ONCE; i++) {
                output[select(NOWHERE, before + first + i * ITEMS, first + i * ITEMS < total)] = elements[i];
            }
        }
    } else {
        for (var row = 0u; row < ROWS; row++) {
            if ((mask >> row) & 1) != 0 { output[before + positions[row]] = share[row]; }
        }
    }
    if is_last && item == 0 { kept_count = before + total; }
}
