// A loop that will get a count has its body repeated, with every exit.
// device: vulkan-spirv
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    var value = out[0];
    while value > 1 {
        value = (value * value + i) * (value >> 3) + (value ^ i) * (value | 9) - (value & 5) * i;
        value = (value * value + i) * (value >> 3) + (value ^ i) * (value | 9) - (value & 5) * i;
        value = (value * value + i) * (value >> 3) + (value ^ i) * (value | 9) - (value & 5) * i;
    }
    out[0] = value;
}
