// A pure operation is computed once, but a load from a written buffer is repeated.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    out[0] = i * 3 + out[2];
    out[1] = 3 * i + out[2];
}
