// The host has a square root, but not its reciprocal.
// device: host
@group(0) @binding(0) var<storage, read_write> out: f32;

@compute @workgroup_size(8)
fn main() {
    out = inverseSqrt(out);
}
