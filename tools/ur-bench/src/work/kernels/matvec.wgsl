// y = A x for an n x n row-major matrix. There is an item for each row.
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read> x: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n { return; }
    var sum = 0.0;
    for (var column = 0u; column < n; column++) { sum += a[id.x * n + column] * x[column]; }
    y[id.x] = sum;
}
