// A matrix product with sums in registers. An item has ITEM_ROWS by ITEM_COLUMNS of them, in runs of RUN, which it
// reads from workgroup memory with one access each. On a GPU the next tiles load while this one is multiplied.

const ACROSS = TILE_b / ITEM_COLUMNS;
const DOWN = TILE_a / ITEM_ROWS;
const ITEMS = ACROSS * DOWN;
const ROW_RUNS = ITEM_COLUMNS / RUN;
const RUNS = ITEM_ROWS * ROW_RUNS;
const PADDING = 4u;
const KEEPS_K_a = IS_SERIAL && ALONG_K_a;
const KEEPS_K_b = false;

fn row_of(item: u32, i: u32) -> u32 { return (i / RUN * DOWN + item / ACROSS) * RUN + i % RUN; }
fn column_of(item: u32, j: u32) -> u32 { return (j / RUN * ACROSS + item % ACROSS) * RUN + j % RUN; }
fn place_of_run(item: u32, run: u32) -> vec2u { return vec2(row_of(item, run / ROW_RUNS), column_of(item, run % ROW_RUNS * RUN)); }

@compute @workgroup_size(ITEMS)
fn product_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) item: u32) {
    let layer = layer_of(group.z);
    let corner = vec2(group.y * TILE_a, group.x * TILE_b);
    var runs: array<Run, RUNS>;
    var next_a: array<Chunk_a, LOADS_a>;
    var next_b: array<Chunk_b, LOADS_b>;
    if !IS_SERIAL {
        next_a = fetch_a(layer, corner.x, layer.begin, item, false);
        next_b = fetch_b(layer, corner.y, layer.begin, item, false);
    }
    for (var k = layer.begin; k < layer.end; k += DEPTH) {
        if IS_SERIAL && k + DEPTH <= layer.end {
            stage_a(fetch_a(layer, corner.x, k, item, true), item);
            stage_b(fetch_b(layer, corner.y, k, item, true), item);
        } else if IS_SERIAL {
            stage_a(fetch_a(layer, corner.x, k, item, false), item);
            stage_b(fetch_b(layer, corner.y, k, item, false), item);
        } else {
            stage_a(next_a, item);
            stage_b(next_b, item);
            next_a = fetch_a(layer, corner.x, k + DEPTH, item, false);
            next_b = fetch_b(layer, corner.y, k + DEPTH, item, false);
        }
        workgroupBarrier();
        for (var step = 0u; step < DEPTH; step++) {
            var from_b: array<Staged, ITEM_COLUMNS>;
            for (var j = 0u; j < ITEM_COLUMNS; j++) { from_b[j] = tile_b[index_b(column_of(item, j), step)]; }
            for (var i = 0u; i < ITEM_ROWS; i++) {
                let from_a = tile_a[index_a(row_of(item, i), step)];
                for (var j = 0u; j < ITEM_COLUMNS; j++) {
                    runs[i * ROW_RUNS + j / RUN][j % RUN] += multiply(from_a, from_b[j]);
                }
            }
        }
        workgroupBarrier();
    }
    var old: array<OldRun, RUNS>;
    for (var run = 0u; run < RUNS; run++) { old[run] = load_run(layer.index, corner + place_of_run(item, run)); }
    for (var run = 0u; run < RUNS; run++) { store_run(layer.index, corner + place_of_run(item, run), runs[run], old[run]); }
}
