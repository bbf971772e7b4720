// Only the second loop may be endless, so only it gets a counter.
// after: simplify prune
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    let n = out[0];
    for (var k = 0u; k < n; k++) {}
    for (var k = 0u; k <= n; k++) {}
}
