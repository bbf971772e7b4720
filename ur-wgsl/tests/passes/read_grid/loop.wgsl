// device: ptx-indirect
// The loop gives the id, and zeroes workgroup memory in each round.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;
var<workgroup> cell: u32;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {
    out[group.y] = groups.z + cell;
}
