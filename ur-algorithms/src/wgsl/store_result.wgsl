// Finishes sums of products and stores them in C, by runs of RUN along a row. A chunk is CHUNK_c results that are
// neighbours in memory, and is either all inside C or all outside. Kernels load the old results of all their runs
// before they finish any, so that those loads overlap.

alias Run = array<Sum, RUN>;
alias OldRun = array<Output, RUN>;
alias Chunk_c = array<Output, CHUNK_c>;

@group(0) @binding(2) var<storage, read_write> results: array<Chunk_c>;

// The chunk that has element `i` of the run which starts at this row and column.
fn chunk_index(layer: u32, place: vec2u, i: u32) -> u32 {
    let own = arguments.own;
    let column = place.y + i / CHUNK_c * CHUNK_c;
    let at = layer * own.c_batch_pitch + place.x * own.c_row_step + column / CHUNK_c * own.c_column_step;
    return select(NOWHERE, at, (place.x < own.m) & (column < own.n));
}

fn load_run(layer: u32, place: vec2u) -> OldRun {
    var old: OldRun;
    if ADDS_OLD {
        for (var i = 0u; i < RUN; i++) { old[i] = results[chunk_index(layer, place, i)][i % CHUNK_c]; }
    }
    return old;
}

fn store_run(layer: u32, place: vec2u, sums: Run, old: OldRun) {
    let own = arguments.own;
    var run: Run;
    for (var i = 0u; i < RUN; i++) {
        var value = bitcast<Sum>(own.alpha) * sums[i];
        if ADDS_OLD { value += bitcast<Sum>(own.beta) * Sum(old[i]); }
        let callers = select(place, place.yx, IS_TRANSPOSED);
        let column = callers.y + i / CHUNK_c * CHUNK_c;
        run[i] = epilogue(with_bias(value, column / CHUNK_c, i % CHUNK_c), callers.x, callers.y + i, layer);
    }
    for (var i = 0u; i < RUN; i++) { results[chunk_index(layer, place, i)][i % CHUNK_c] = Output(run[i]); }
}
