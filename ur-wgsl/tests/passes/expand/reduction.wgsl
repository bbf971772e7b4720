// A full warp adds floats in five exchanges.
enable subgroups;
@group(0) @binding(0) var<storage, read_write> out: array<f32, 32>;

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) i: u32) {
    out[i] = subgroupAdd(f32(i));
}
