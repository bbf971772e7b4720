// A 64-bit cell of a private array is two words.
// device: vulkan-spirv
enable wgpu_f64;
@group(0) @binding(0) var<storage, read_write> out: f64;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    var cells = array(out, 1, 2, 3, 4);
    out = cells[i];
}
