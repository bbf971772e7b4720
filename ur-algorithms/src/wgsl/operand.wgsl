// Loads from one operand. This file is used twice, with `a` or `b` in place of each dollar sign. An operand's outer
// index is a row of A or a column of B. A chunk is CHUNK_$ cells that are neighbours in memory: along `k` if
// ALONG_K_$, and otherwise along the outer index. It is either all inside the matrix, or all outside and zero.

// A pack is PACK_$ cells that share a register.
alias Chunk_$ = array<Pack_$, CHUNK_$ / PACK_$>;

@group(0) @binding(BINDING_$) var<storage> operand_$: array<Chunk_$>;

fn cell_$(chunk: Chunk_$, i: u32) -> Cell {
    let pack = chunk[i / PACK_$];
    return pack[i % PACK_$];
}

// `is_within_k` is a constant, which only a CPU sets, where `k` is in the layer for the whole workgroup.
fn load_$(layer: Layer, outer: u32, k: u32, is_within_k: bool) -> Chunk_$ {
    let own = arguments.own;
    let place = select(vec2(k, outer), vec2(outer, k), ALONG_K_$);
    let at = layer.batch * own.$_batch_pitch + place.x * own.$_pitch + place.y / CHUNK_$;
    // A CPU loads whole vectors where no item has a test of its own. What it finds beyond the outer index reaches
    // no result that is stored.
    if is_within_k { return operand_$[at]; }
    let is_inside = (outer < select(own.n, own.m, BINDING_$ == 0)) & (k < layer.end);
    return operand_$[select(NOWHERE, at, is_inside)];
}
