// A row of A times B, which reads each cell of B once and keeps no tile. TEAM items share the `k` of a column, or of
// a chunk of columns. Neighbouring items read neighbouring chunks, whichever way B lies.

const ACROSS = ITEMS / TEAM;
const ITEM_COLUMNS = select(CHUNK_b, 1, ALONG_K_b);
const ITEM_DEPTH = CHUNK_b / ITEM_COLUMNS;
const WIDTH = ACROSS * ITEM_COLUMNS;
const STEP = LOADS * TEAM * ITEM_DEPTH;

// A line for each member of a team. The extra cell puts the lines into different banks.
var<workgroup> member_sums: array<Sum, TEAM * (WIDTH + 1)>;

fn add_step(sums: ptr<function, array<Sum, ITEM_COLUMNS>>, layer: Layer, corner: vec2u, first: u32, is_within_k: bool) {
    for (var load = 0u; load < LOADS; load++) {
        let k = first + load * TEAM * ITEM_DEPTH;
        let from_b = load_b(layer, corner.y, k, is_within_k);
        for (var step = 0u; step < ITEM_DEPTH; step += CHUNK_a) {
            let from_a = load_a(layer, corner.x, k + step, is_within_k);
            for (var i = 0u; i < CHUNK_a; i++) {
                for (var j = 0u; j < ITEM_COLUMNS; j++) {
                    sums[j] += multiply(Staged(cell_a(from_a, i)), Staged(cell_b(from_b, step + i + j)));
                }
            }
        }
    }
}

@compute @workgroup_size(ITEMS)
fn product_vector(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) item: u32) {
    let layer = layer_of(group.z);
    let member = select(item / ACROSS, item % TEAM, ALONG_K_b);
    let column = select(item % ACROSS, item / TEAM, ALONG_K_b) * ITEM_COLUMNS;
    var sums: array<Sum, ITEM_COLUMNS>;
    let corner = vec2(group.y, group.x * WIDTH + column);
    var k = layer.begin;
    if IS_SERIAL {
        for (; k + STEP <= layer.end; k += STEP) {
            add_step(&sums, layer, corner, k + member * ITEM_DEPTH, true);
            // The thread then runs along the rows of B, and not down a few columns at a time.
            if !ALONG_K_b { workgroupBarrier(); }
        }
    }
    for (; k < layer.end; k += STEP) { add_step(&sums, layer, corner, k + member * ITEM_DEPTH, false); }
    for (var j = 0u; j < ITEM_COLUMNS; j++) { member_sums[member * (WIDTH + 1) + column + j] = sums[j]; }
    workgroupBarrier();
    for (var at = item; at < WIDTH; at += ITEMS) {
        var sum = Sum();
        for (var line = 0u; line < TEAM; line++) { sum += member_sums[line * (WIDTH + 1) + at]; }
        let place = vec2(group.y, group.x * WIDTH + at);
        store_run(layer.index, place, Run(sum), load_run(layer.index, place));
    }
}
