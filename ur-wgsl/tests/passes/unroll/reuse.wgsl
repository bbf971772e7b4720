// A value is computed or loaded once, until a store may have changed it.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    let first = i * 3 + out[2] + out[2];
    out[i] = first;
    out[1] = 3 * i + out[2];
}
