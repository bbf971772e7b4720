// Four aligned neighbours are one access. The two that may be misaligned stay apart.
@group(0) @binding(0) var<storage, read_write> out: array<vec4f, 8>;
var<workgroup> tile: array<f32, 32>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    for (var k = 0u; k < 4; k++) {
        tile[4 * i + k] = out[i][k];
    }
    workgroupBarrier();
    out[i].x = tile[i] + tile[i + 1];
}
