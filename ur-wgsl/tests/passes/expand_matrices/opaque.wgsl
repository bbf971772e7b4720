// Vulkan's instruction runs where the whole matrix is in bounds. Otherwise elements are stored one by one.
// device: lavapipe-26
enable wgpu_cooperative_matrix;
@group(0) @binding(0) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(8)
fn main() {
    var sum: coop_mat8x8<f32, C>;
    coopStoreT(sum, &out[0], 8);
}
