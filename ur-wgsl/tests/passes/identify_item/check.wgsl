// The item that reports an index out of bounds writes its ids too.
// checked
@group(0) @binding(0) var<storage, read_write> out: array<u32, 4>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    out[i] = 1;
}
