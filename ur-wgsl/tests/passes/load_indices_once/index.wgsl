// The loads of an index and of a divisor become volatile. The load of the dividend does not.
// after: simplify prune
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    out[out[0]] = out[1] / out[2];
}
