// The host has a square root, but not its reciprocal.
// target: host
// after: simplify
@group(0) @binding(0) var<storage, read_write> out: f32;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    out = inverseSqrt(out);
}
