// Only the load for the next iteration becomes volatile.
@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32, 8>;
var<immediate> n: u32;
var<workgroup> tile: array<u32, 8>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    var next = input[i];
    for (var k = 0u; k < n; k += 8) {
        tile[i] = next + input[k];
        next = input[k + 8 + i];
        workgroupBarrier();
        out[i] += tile[7 - i];
        workgroupBarrier();
    }
}
