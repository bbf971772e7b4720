// y = A x for an n x n matrix of 4-bit weights from -8 to 7, eight to a word, with a scale for each 32.
// n is a multiple of 32. A workgroup makes four elements of y.
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> weights: array<u32>;
@group(0) @binding(2) var<storage, read> scales: array<f32>;
@group(0) @binding(3) var<storage, read> x: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> y: array<vec4f>;
var<workgroup> tree: array<vec4f, 128>;

fn four_weights(bits: u32) -> vec4f {
    return vec4f((vec4u(bits) >> vec4u(0u, 4u, 8u, 12u)) & vec4u(15u)) - 8.0;
}

@compute @workgroup_size(128)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    let words = n / 8u;
    var sums = vec4f();
    for (var word = t; word < words; word += 128u) {
        let low = x[2u * word];
        let high = x[2u * word + 1u];
        for (var row = 0u; row < 4u; row++) {
            let at = (group.x * 4u + row) * words + word;
            let bits = weights[at];
            sums[row] += scales[at / 4u] * (dot(four_weights(bits), low) + dot(four_weights(bits >> 16u), high));
        }
    }
    tree[t] = sums;
    workgroupBarrier();
    for (var half = 64u; half > 0u; half /= 2u) {
        if t < half { tree[t] += tree[t + half]; }
        workgroupBarrier();
    }
    if t == 0u { y[group.x] = tree[0]; }
}
