// c = a * b, row-major f32. Bindings: 0 uniform {m, n, k: u32}, 1 a (m * k), 2 b (k * n), 3 c (m * n, written).
// The grid is ceil(n / 16), ceil(m / 16).

struct Shape {
    m: u32,
    n: u32,
    k: u32,
}

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> c: array<f32>;

const TILE = 16u;

var<workgroup> tile_a: array<array<f32, TILE>, TILE>;
var<workgroup> tile_b: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) lane: vec3u) {
    let row = id.y;
    let col = id.x;
    var sum = 0.0;
    for (var base = 0u; base < shape.k; base += TILE) {
        var from_a = 0.0;
        var from_b = 0.0;
        if row < shape.m && base + lane.x < shape.k {
            from_a = a[row * shape.k + base + lane.x];
        }
        if col < shape.n && base + lane.y < shape.k {
            from_b = b[(base + lane.y) * shape.n + col];
        }
        tile_a[lane.y][lane.x] = from_a;
        tile_b[lane.y][lane.x] = from_b;
        workgroupBarrier();

        for (var i = 0u; i < TILE; i++) {
            sum += tile_a[lane.y][i] * tile_b[i][lane.x];
        }
        workgroupBarrier();
    }
    if row < shape.m && col < shape.n {
        c[row * shape.n + col] = sum;
    }
}
