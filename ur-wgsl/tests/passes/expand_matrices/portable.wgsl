// Each lane holds one column, and fills it in a loop.
// device: opencl-c
enable wgpu_cooperative_matrix;
@group(0) @binding(0) var<storage, read_write> out: array<f32, 64>;

@compute @workgroup_size(8)
fn main() {
    let sum = coopLoadT<coop_mat8x8<f32, C>>(&out[0], 8);
    let twice = sum + sum;
    coopStoreT(twice, &out[0], 8);
}
