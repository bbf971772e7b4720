// The bound leaves the loop, and so does the load under the branch.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;
@group(0) @binding(1) var<uniform> sizes: vec2u;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    for (var k = 0u; k < sizes.x / 4; k++) {
        if k > i {
            out[0] += sizes.y;
        }
    }
}
