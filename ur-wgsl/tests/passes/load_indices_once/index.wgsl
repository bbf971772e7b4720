// The loads of an index and of a divisor become volatile. The load of the dividend does not.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main() {
    out[out[0]] = out[3] / out[6];
}
