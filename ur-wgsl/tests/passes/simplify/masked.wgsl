// The host also computes the arm that an item does not take, so a condition proves nothing.
// target: host
@group(0) @binding(0) var<storage, read_write> out: array<u32, 4>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    if i < 4 {
        out[i] = 1;
    }
}
