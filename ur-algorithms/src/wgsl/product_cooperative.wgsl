// A product on tensor cores. Subgroups stand in two columns, and each has ROWS by COLUMNS matrices of SIDE by SIDE
// sums. Tiles keep the layout that they have in memory, and the next ones load while these are multiplied.
//
// Factors of `i8` are staged as `f16`. Their sums are exact in `f32` for EXACT_CELLS of `k`, and then become integers.

const ITEMS = SUBGROUPS * LANES;
const ROWS = TILE_a / SIDE / (SUBGROUPS / 2);
const COLUMNS = TILE_b / SIDE / 2;
// It keeps lines at multiples of 16 bytes, and in different banks.
const PADDING = 8u;
const KEEPS_K_a = ALONG_K_a;
const KEEPS_K_b = ALONG_K_b;
// That many words have 2^10 products of up to 2^14.
const EXACT_CELLS = 256u;
// The runs that a lane has of each matrix, and of all.
const MATRIX_RUNS = (SIDE * SIDE / RUN + LANES - 1) / LANES;
const RUNS = ROWS * COLUMNS * MATRIX_RUNS;

// A matrix has no elements that an item could name, so each passes through here on its way to C.
var<workgroup> passing: array<f32, SUBGROUPS * SIDE * SIDE>;

fn left_matrix(row: u32, k: u32) -> Left {
    if ALONG_K_a { return coopLoadT<Left>(&tile_a[index_a(row, k)], PITCH_a); }
    return coopLoad<Left>(&tile_a[index_a(row, k)], PITCH_a);
}

fn right_matrix(column: u32, k: u32) -> Right {
    if ALONG_K_b { return coopLoad<Right>(&tile_b[index_b(column, k)], PITCH_b); }
    return coopLoadT<Right>(&tile_b[index_b(column, k)], PITCH_b);
}

// Where one of a lane's runs starts in its matrix.
fn start_of_run(run: u32, lane: u32) -> u32 { return (run % MATRIX_RUNS * LANES + lane) * RUN; }

// The row and column in C of one of a lane's runs. Where a matrix has too few, the row is beyond C.
fn place_of_run(corner: vec2u, run: u32, lane: u32) -> vec2u {
    let matrix = run / MATRIX_RUNS;
    let start = start_of_run(run, lane);
    let place = corner + vec2(matrix / COLUMNS, matrix % COLUMNS) * SIDE + vec2(start / SIDE, start % SIDE);
    return vec2(select(NOWHERE, place.x, start < SIDE * SIDE), place.y);
}

// Only `i8` has more than one part.
fn add_part(total: Sum, part: f32) -> Sum { return select(Sum(part), total + Sum(part), CELL_PARTS > 1); }

@compute @workgroup_size(ITEMS)
fn product_cooperative(
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) subgroup_id: u32,
    @builtin(subgroup_invocation_id) lane_id: u32,
) {
    let subgroup = subgroup_id % SUBGROUPS;
    let lane = lane_id % LANES;
    let item = subgroup * LANES + lane;
    let layer = layer_of(group.z);
    let corner = vec2(group.y * TILE_a, group.x * TILE_b);
    let own = vec2(subgroup / 2 * ROWS, subgroup % 2 * COLUMNS) * SIDE;
    var runs: array<Run, RUNS>;
    var next_a = fetch_a(layer, corner.x, layer.begin, item, false);
    var next_b = fetch_b(layer, corner.y, layer.begin, item, false);
    var k = layer.begin;
    loop {
        var sums: array<Sums, ROWS * COLUMNS>;
        let end = select(layer.end, min(layer.end, k + EXACT_CELLS), CELL_PARTS > 1);
        for (; k < end; k += DEPTH) {
            stage_a(next_a, item);
            stage_b(next_b, item);
            next_a = fetch_a(layer, corner.x, k + DEPTH, item, false);
            next_b = fetch_b(layer, corner.y, k + DEPTH, item, false);
            workgroupBarrier();
            for (var step = 0u; step < DEPTH * CELL_PARTS; step += SIDE) {
                var lefts: array<Left, ROWS>;
                for (var i = 0u; i < ROWS; i++) { lefts[i] = left_matrix(own.x + i * SIDE, step); }
                for (var j = 0u; j < COLUMNS; j++) {
                    let right = right_matrix(own.y + j * SIDE, step);
                    for (var i = 0u; i < ROWS; i++) {
                        sums[i * COLUMNS + j] = coopMultiplyAdd(lefts[i], right, sums[i * COLUMNS + j]);
                    }
                }
            }
            workgroupBarrier();
        }
        let first = subgroup * SIDE * SIDE;
        for (var matrix = 0u; matrix < ROWS * COLUMNS; matrix++) {
            coopStoreT(sums[matrix], &passing[first], SIDE);
            workgroupBarrier();
            for (var run = matrix * MATRIX_RUNS; run < (matrix + 1) * MATRIX_RUNS; run++) {
                let start = first + start_of_run(run, lane) % (SIDE * SIDE);
                for (var i = 0u; i < RUN; i++) { runs[run][i] = add_part(runs[run][i], passing[start + i]); }
            }
            workgroupBarrier();
        }
        if CELL_PARTS == 1 || k >= layer.end { break; }
    }
    var old: array<OldRun, RUNS>;
    for (var run = 0u; run < RUNS; run++) { old[run] = load_run(layer.index, place_of_run(corner + own, run, lane)); }
    for (var run = 0u; run < RUNS; run++) {
        store_run(layer.index, place_of_run(corner + own, run, lane), runs[run], old[run]);
    }
}
