// Zeroes scratch memory. NVIDIA's OpenCL and Vulkan take several microseconds to go from their own fill to a kernel.

struct Own { unused: u32 }

@group(0) @binding(1) var<storage, read_write> output: array<u32>;

@compute @workgroup_size(ITEMS)
fn clear(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var at = id.x; at < arrayLength(&output); at += groups.x * ITEMS) { output[at] = 0; }
}
