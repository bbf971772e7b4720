// device: vulkan-indirect
// The driver gives the id, and only the size of the grid comes from the buffer.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;
var<workgroup> cell: u32;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {
    out[group.y] = groups.z + cell;
}
