// The items that return after the barrier do so only after two more.
// device: pocl
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32, @builtin(num_workgroups) groups: vec3u) {
    if groups.x > 1 {
        storageBarrier();
        if i == 3 { return; }
    }
    out[i] = 1;
}
