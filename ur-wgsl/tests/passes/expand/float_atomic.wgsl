// Without the instruction, a float is added by compare-and-swap.
// device: opencl-c
@group(0) @binding(0) var<storage, read_write> out: atomic<f32>;

@compute @workgroup_size(8)
fn main() {
    atomicAdd(&out, 1.5);
}
