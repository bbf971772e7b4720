// The first return becomes a branch. The second leaves the loop, and then the block.
// device: vulkan-spirv
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

fn find(wanted: u32) -> u32 {
    if wanted == 0 { return 9; }
    for (var k = 0u; k < out[0]; k++) {
        if out[k] == wanted { return k; }
    }
    return 8;
}

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    out[1] = find(i);
}
