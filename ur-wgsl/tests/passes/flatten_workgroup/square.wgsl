// A workgroup that uses subgroups becomes one row, and its ids are computed.
// device: opencl-c
enable subgroups;
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(4, 2)
fn main(@builtin(local_invocation_id) id: vec3u) {
    out[id.y] = subgroupAdd(id.x);
}
