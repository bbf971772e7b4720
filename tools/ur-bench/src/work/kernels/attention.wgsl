// softmax(Q transpose(K) / 8) V for heads of n rows of 64 numbers, in one pass with a running maximum.
// n is a multiple of 64. There is an item for each query, and the grid's y is the head.
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> queries: array<vec4f>;
@group(0) @binding(2) var<storage, read> keys: array<vec4f>;
@group(0) @binding(3) var<storage, read> values: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> results: array<vec4f>;
var<workgroup> tile_k: array<vec4f, 512>; // 32 rows
var<workgroup> tile_v: array<vec4f, 512>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32) {
    let head = id.y * n * 16u;
    let own = head + id.x * 16u;
    var query: array<vec4f, 16>;
    var sums: array<vec4f, 16>;
    for (var i = 0u; i < 16u; i++) { query[i] = queries[own + i] * 0.125; }
    var highest = -1e4;
    var total = 0.0;
    for (var first = 0u; first < n; first += 32u) {
        for (var at = t; at < 512u; at += 64u) {
            tile_k[at] = keys[head + first * 16u + at];
            tile_v[at] = values[head + first * 16u + at];
        }
        workgroupBarrier();
        for (var row = 0u; row < 32u; row++) {
            var products = vec4f();
            for (var i = 0u; i < 16u; i++) { products += query[i] * tile_k[row * 16u + i]; }
            let score = products.x + products.y + products.z + products.w;
            if score > highest {
                let shrink = exp(highest - score);
                for (var i = 0u; i < 16u; i++) { sums[i] *= shrink; }
                total *= shrink;
                highest = score;
            }
            let weight = exp(score - highest);
            for (var i = 0u; i < 16u; i++) { sums[i] += weight * tile_v[row * 16u + i]; }
            total += weight;
        }
        workgroupBarrier();
    }
    for (var i = 0u; i < 16u; i++) { results[own + i] = sums[i] / total; }
}
