// Only a product with one use is fused.
@group(0) @binding(0) var<storage, read_write> out: array<f32, 8>;

@compute @workgroup_size(8)
fn main() {
    let shared_product = out[0] * out[1];
    out[2] = out[3] - out[0] * out[4];
    out[3] = shared_product + 1;
    out[4] = shared_product;
}
