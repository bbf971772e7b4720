// The sum goes into the chain of packed dot products.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main() {
    out[0] += dot4U8Packed(out[1], out[2]) + dot4U8Packed(out[3], out[4]);
}
