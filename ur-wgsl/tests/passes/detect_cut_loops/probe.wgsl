// A kernel with a loop ends with one of its own, and reports if that is cut short.
// device: lavapipe-22
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main() {
    for (var k = 0u; k < out[0]; k++) {}
}
