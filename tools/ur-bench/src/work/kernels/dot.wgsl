// A dot product, as one partial sum for each workgroup. There is an item for each element.
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> y: array<f32>;
@group(0) @binding(2) var<storage, read_write> sums: array<f32>;
var<workgroup> tree: array<f32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
        @builtin(local_invocation_index) t: u32) {
    if id.x < arrayLength(&x) { tree[t] = x[id.x] * y[id.x]; }
    workgroupBarrier();
    for (var half = 128u; half > 0u; half /= 2u) {
        if t < half { tree[t] += tree[t + half]; }
        workgroupBarrier();
    }
    if t == 0u { sums[group.x] = tree[0]; }
}
