// OpenCL C converts an f16 with integer operations.
// target: opencl-c
// after: simplify prune
enable f16;
@group(0) @binding(0) var<storage, read_write> out: f32;
@group(0) @binding(1) var<storage> half: f16;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    out = f32(half);
}
