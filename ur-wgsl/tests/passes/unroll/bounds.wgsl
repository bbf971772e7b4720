// A condition proves the first index in bounds. The second keeps its guard.
@group(0) @binding(0) var<storage, read_write> out: array<u32>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    if i < arrayLength(&out) {
        out[i] = 1;
    }
    out[i] = 2;
}
