// A warp has 32 lanes.
// target: ptx
// after: simplify
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main(@builtin(subgroup_size) size: u32) {
    out[0] = size;
}
