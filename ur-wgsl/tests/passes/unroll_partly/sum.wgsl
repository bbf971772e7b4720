// Four iterations run at a time while that many are left, and then one at a time.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) i: u32) {
    var sum = 0u;
    for (var k = 0u; k < i; k++) {
        sum ^= k;
    }
    out[0] = sum;
}
