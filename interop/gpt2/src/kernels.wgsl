// The kernels of GPT-2 beside its matrix products. `Stored` is f32 or f16, and the constants in capitals that are not
// declared here are the model's.

const HEAD_WIDTH = WIDTH / HEADS;
const ITEMS = 64u;
// The items of a workgroup that has much to do while the device has little.
const MANY = 256u;

// What an item loads at once. It loads all its chunks before it uses any, so that it waits only once.
alias Chunk = array<Stored, 8>;

// The position of the first token that a launch works on.
@group(0) @binding(0) var<storage> position: u32;
@group(0) @binding(1) var<storage> input: array<Stored>;
@group(0) @binding(2) var<storage, read_write> output: array<Stored>;
@group(0) @binding(3) var<storage> tokens: array<u32>;
@group(0) @binding(4) var<storage> words: array<Stored>;
@group(0) @binding(5) var<storage> places: array<Stored>;
@group(0) @binding(6) var<storage> gain: array<Stored>;
@group(0) @binding(7) var<storage> bias: array<Stored>;
// For each position, its queries, keys and values.
@group(0) @binding(8) var<storage> cache: array<array<array<Chunk, WIDTH / 8>, 3>>;
@group(0) @binding(9) var<storage> floats: array<f32>;
// A linear layer's weights, with a row for each output, and its biases.
@group(0) @binding(10) var<storage> layer: array<array<Chunk, WIDTH / 8>>;
@group(0) @binding(11) var<storage> layer_bias: array<Stored>;
// `input`, `gain` and `bias` as chunks.
@group(0) @binding(12) var<storage> token: array<Chunk, WIDTH / 8>;
@group(0) @binding(13) var<storage> gain_chunks: array<Chunk, WIDTH / 8>;
@group(0) @binding(14) var<storage> bias_chunks: array<Chunk, WIDTH / 8>;
var<immediate> rows: u32;

// Converts a tensor of `rows` rows, and transposes it. A product with one row then reads its weights in order.
@compute @workgroup_size(ITEMS) fn transpose_weights(@builtin(global_invocation_id) id: vec3u) {
    let columns = arrayLength(&floats) / rows;
    if id.x < arrayLength(&output) { output[id.x] = Stored(floats[id.x % rows * columns + id.x / rows]); }
}

@compute @workgroup_size(ITEMS) fn random_weights(@builtin(global_invocation_id) id: vec3u) {
    let mixed = (id.x ^ (id.x >> 15)) * 0x9e3779b1;
    let bits = (mixed ^ (mixed >> 13)) * 0x85ebca6b;
    if id.x < arrayLength(&output) { output[id.x] = Stored(f32(i32(bits)) * 0x1p-36); }
}

@compute @workgroup_size(ITEMS) fn embed(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= WIDTH { return; }
    output[id.y * WIDTH + id.x] = words[tokens[id.y] * WIDTH + id.x] + places[(position + id.y) * WIDTH + id.x];
}

var<workgroup> of_items: array<f32, MANY>;
var<workgroup> of_leaders: array<vec2f, 16>;

// The sum and the greatest of the values of a workgroup of `items`. It is also a barrier.
fn sum_and_max(value: f32, item: u32, items: u32) -> vec2f {
    let leaders = items / 16;
    of_items[item] = value;
    workgroupBarrier();
    if item < leaders {
        var both = vec2(value);
        for (var i = 1u; i < 16; i++) { both = merge(both, vec2(of_items[item + i * leaders])); }
        of_leaders[item] = both;
    }
    workgroupBarrier();
    var both = of_leaders[0];
    for (var i = 1u; i < leaders; i++) { both = merge(both, of_leaders[i]); }
    return both;
}

fn merge(a: vec2f, b: vec2f) -> vec2f { return vec2(a.x + b.x, max(a.y, b.y)); }

// A workgroup for each token.
@compute @workgroup_size(MANY)
fn normalize_rows(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) item: u32) {
    const SHARE = (WIDTH + MANY - 1) / MANY;
    // A number of the row, its gain and its bias. Beyond the row, the number is zero.
    var own: array<vec3f, SHARE>;
    var sum = 0.0;
    for (var i = 0u; i < SHARE; i++) {
        let at = i * MANY + item;
        own[i] = vec3f(vec3(select(0, input[group.x * WIDTH + at], at < WIDTH), gain[at], bias[at]));
        sum += own[i].x;
    }
    let mean = sum_and_max(sum, item, MANY).x / f32(WIDTH);
    var squares = 0.0;
    for (var i = 0u; i < SHARE; i++) { squares += select(0, (own[i].x - mean) * (own[i].x - mean), i * MANY + item < WIDTH); }
    let scale = inverseSqrt(sum_and_max(squares, item, MANY).x / f32(WIDTH) + EPSILON);
    for (var i = 0u; i < SHARE; i++) {
        let at = i * MANY + item;
        if at < WIDTH { output[group.x * WIDTH + at] = Stored((own[i].x - mean) * scale * own[i].y + own[i].z); }
    }
}

// Whether the layer's result goes into the cache at `position`. Otherwise it passes through GELU.
override IS_CACHED = false;
var<workgroup> team_parts: array<array<f32, TEAM + 1>, 5 * ITEMS / TEAM>;

// Normalises one token and applies a linear layer to it, which saves a launch. The mean and the
// scale are the same for all inputs, so they are applied to the sums.
@compute @workgroup_size(ITEMS)
fn normalize_and_apply(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) item: u32) {
    const SHARE = (WIDTH / 8 + TEAM - 1) / TEAM;
    let team = item / TEAM;
    let row = group.x * (ITEMS / TEAM) + team;
    var chunks: array<Chunk, SHARE>;
    for (var i = 0u; i < SHARE; i++) { chunks[i] = layer[row][i * TEAM + item % TEAM]; }
    // Of the numbers, their squares, and the weights' products with the scaled numbers, the gains and the biases.
    var sums: array<f32, 5>;
    for (var i = 0u; i < SHARE; i++) {
        let at = i * TEAM + item % TEAM;
        let numbers = token[at];
        let gains = gain_chunks[at];
        let biases = bias_chunks[at];
        for (var j = 0u; j < 8; j++) {
            let x = f32(numbers[j]);
            let weight = f32(chunks[i][j]);
            let gained = weight * f32(gains[j]);
            sums = array(sums[0] + x, sums[1] + x * x, sums[2] + gained * x, sums[3] + gained, sums[4] + weight * f32(biases[j]));
        }
    }
    for (var i = 0u; i < 5; i++) { team_parts[team * 5 + i][item % TEAM] = sums[i]; }
    workgroupBarrier();
    if item % TEAM < 5 {
        var total = 0.0;
        for (var i = 0u; i < TEAM; i++) { total += team_parts[team * 5 + item % TEAM][i]; }
        team_parts[team * 5 + item % TEAM][TEAM] = total;
    }
    workgroupBarrier();
    for (var i = 0u; i < 5; i++) { sums[i] = team_parts[team * 5 + i][TEAM]; }
    let mean = sums[0] / f32(WIDTH);
    let scale = inverseSqrt(max(sums[1] / f32(WIDTH) - mean * mean, 0) + EPSILON);
    let value = (sums[2] - mean * sums[3]) * scale + sums[4] + f32(layer_bias[row]);
    if item % TEAM != 0 { return; }
    if IS_CACHED { output[position * 3 * WIDTH + row] = Stored(value); } else { output[row] = Stored(gelu(value)); }
}

// Turns a prompt's scores into weights, in place. A workgroup has one token's row for one head, and the tokens after
// that one get no weight.
@compute @workgroup_size(ITEMS)
fn softmax(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) item: u32) {
    const SHARE = (POSITIONS + ITEMS - 1) / ITEMS;
    let row = (group.y * rows + group.x) * rows;
    var scores: array<Stored, SHARE>;
    for (var i = 0u; i < SHARE; i++) {
        if i * ITEMS + item <= group.x { scores[i] = output[row + i * ITEMS + item]; }
    }
    var own: array<f32, SHARE>;
    var greatest = -3e38;
    for (var i = 0u; i < SHARE; i++) {
        own[i] = select(-3e38, f32(scores[i]), i * ITEMS + item <= group.x);
        greatest = max(greatest, own[i]);
    }
    greatest = sum_and_max(greatest, item, ITEMS).y;
    var total = 0.0;
    for (var i = 0u; i < SHARE; i++) {
        own[i] = exp(own[i] - greatest);
        total += own[i];
    }
    let scale = 1 / sum_and_max(total, item, ITEMS).x;
    for (var i = 0u; i < SHARE; i++) {
        if i * ITEMS + item < rows { output[row + i * ITEMS + item] = Stored(own[i] * scale); }
    }
}

const HEAD_CHUNKS = HEAD_WIDTH / 8;
// The teams that share the positions, each with an item for every chunk of a value.
const TEAMS = MANY / HEAD_CHUNKS;

var<workgroup> weights: array<f32, POSITIONS>;
var<workgroup> team_sums: array<array<f32, HEAD_WIDTH>, TEAMS>;

// The attention of the newest token in the cache to itself and to those before it. A workgroup has one head.
@compute @workgroup_size(MANY)
fn attend(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) item: u32) {
    let head = group.x * HEAD_CHUNKS;
    let last = min(position, POSITIONS - 1);
    var query: array<Chunk, HEAD_CHUNKS>;
    for (var i = 0u; i < HEAD_CHUNKS; i++) { query[i] = cache[last][0][head + i]; }
    var greatest = -3e38;
    for (var key = item; key <= last; key += MANY) {
        var chunks: array<Chunk, HEAD_CHUNKS>;
        for (var i = 0u; i < HEAD_CHUNKS; i++) { chunks[i] = cache[key][1][head + i]; }
        var score = 0.0;
        for (var i = 0u; i < HEAD_WIDTH; i++) { score += f32(query[i / 8][i % 8]) * f32(chunks[i / 8][i % 8]); }
        weights[key] = score * inverseSqrt(f32(HEAD_WIDTH));
        greatest = max(greatest, weights[key]);
    }
    greatest = sum_and_max(greatest, item, MANY).y;
    var total = 0.0;
    for (var key = item; key <= last; key += MANY) {
        weights[key] = exp(weights[key] - greatest);
        total += weights[key];
    }
    total = sum_and_max(total, item, MANY).x;

    const AT_ONCE = 5u;
    let team = item / HEAD_CHUNKS;
    var sums: array<f32, 8>;
    for (var first = team; first <= last; first += AT_ONCE * TEAMS) {
        var chunks: array<Chunk, AT_ONCE>;
        // The tokens after the last have no weight.
        for (var step = 0u; step < AT_ONCE; step++) { chunks[step] = cache[min(first + step * TEAMS, last)][2][head + item % HEAD_CHUNKS]; }
        for (var step = 0u; step < AT_ONCE; step++) {
            for (var i = 0u; i < 8; i++) { sums[i] += weights[first + step * TEAMS] * f32(chunks[step][i]); }
        }
    }
    for (var i = 0u; i < 8; i++) { team_sums[team][item % HEAD_CHUNKS * 8 + i] = sums[i]; }
    workgroupBarrier();
    for (var i = item; i < HEAD_WIDTH; i += MANY) {
        var sum = 0.0;
        for (var other = 0u; other < TEAMS; other++) { sum += team_sums[other][i]; }
        output[head * 8 + i] = Stored(sum / total);
    }
}
