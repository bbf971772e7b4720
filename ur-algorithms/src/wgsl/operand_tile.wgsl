// Shares the loading of an operand's tile, of TILE_$ by DEPTH cells, among the items. It is used twice, as
// `operand.wgsl` is.

const LOADS_$ = TILE_$ * DEPTH / CHUNK_$ / ITEMS;
const_assert LOADS_$ * CHUNK_$ * ITEMS == TILE_$ * DEPTH;

// The outer index and the `k`, within the tile, of one of an item's chunks.
fn place_$(item: u32, load: u32) -> vec2u {
    const CHUNKS_IN_LINE = select(TILE_$, DEPTH, ALONG_K_$) / CHUNK_$;
    let chunk = load * ITEMS + item;
    let place = vec2(chunk / CHUNKS_IN_LINE, chunk % CHUNKS_IN_LINE * CHUNK_$);
    return select(place.yx, place, ALONG_K_$);
}

fn fetch_$(layer: Layer, outer: u32, k: u32, item: u32, is_within_k: bool) -> array<Chunk_$, LOADS_$> {
    var chunks: array<Chunk_$, LOADS_$>;
    for (var load = 0u; load < LOADS_$; load++) {
        let place = place_$(item, load);
        chunks[load] = load_$(layer, outer + place.x, k + place.y, is_within_k);
    }
    return chunks;
}

// The tile in workgroup memory has lines along `k` if KEEPS_K_$, and otherwise along the outer index. There, a cell is
// CELL_PARTS steps of `k`.
const PITCH_$ = select(TILE_$, DEPTH * CELL_PARTS, KEEPS_K_$) + PADDING;
const SIZE_$ = select(DEPTH * CELL_PARTS, TILE_$, KEEPS_K_$) * PITCH_$;
var<workgroup> tile_$: array<Staged, SIZE_$>;

fn index_$(outer: u32, k: u32) -> u32 { return select(k * PITCH_$ + outer, outer * PITCH_$ + k, KEEPS_K_$); }

fn stage_$(chunks: array<Chunk_$, LOADS_$>, item: u32) {
    for (var load = 0u; load < LOADS_$; load++) {
        let place = place_$(item, load);
        let start = index_$(place.x, place.y * CELL_PARTS);
        for (var i = 0u; i < CHUNK_$; i++) {
            let parts = staged_parts(cell_$(chunks[load], i));
            for (var part = 0u; part < CELL_PARTS; part++) {
                tile_$[start + select(index_$(i, part), index_$(0, i * CELL_PARTS + part), ALONG_K_$)] = parts[part];
            }
        }
    }
}
