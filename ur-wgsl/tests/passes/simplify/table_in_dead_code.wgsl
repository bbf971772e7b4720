// The condition removes the clamp before the index is known to be 10, so the arm never runs.
// after: simplify promote
@group(0) @binding(0) var<storage, read_write> out: u32;
const TABLE = array(1u, 2u, 3u, 4u);

@compute @workgroup_size(8)
fn main() {
    var indices: array<u32, 1>;
    indices[0] = 10;
    let index = indices[0];
    if index < (out & 3) {
        out = TABLE[index];
    }
}
