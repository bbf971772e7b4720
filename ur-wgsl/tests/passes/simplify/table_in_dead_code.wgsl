// The condition removes the guard before the index is known to be 32, so the arm never runs.
enable subgroups;
@group(0) @binding(0) var<storage, read_write> out: u32;
const TABLE = array(1u, 2u, 3u, 4u);

@compute @workgroup_size(1024)
fn main(@builtin(num_subgroups) size: u32) {
    if size < (out & 3) {
        out = TABLE[size];
    }
}
