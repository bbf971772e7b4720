// y = a * x + y. Bindings: 0 uniform {a: f32}, 1 x (n f32), 2 y (n f32, updated); n is y's length.
// Any grid covers it (it strides).

struct Params {
    a: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

const WORKGROUP = 256u;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let n = arrayLength(&y);
    for (var i = id.x; i < n; i += groups.x * WORKGROUP) {
        y[i] = params.a * x[i] + y[i];
    }
}
