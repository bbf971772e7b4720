// The first loop loads each tile an iteration early, and none after the last. The second may end after its load, so
// it stays as it is.
@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32, 8>;
var<immediate> n: u32;
var<workgroup> tile: array<u32, 8>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    for (var k = 0u; k < n; k += 8) {
        tile[i] = input[k + i];
        workgroupBarrier();
        out[i] += tile[7 - i];
        workgroupBarrier();
    }
    for (var k = 0u; k < n; k += 8) {
        tile[i] = input[k + i];
        if workgroupUniformLoad(&tile[0]) == 0 { break; }
    }
}
