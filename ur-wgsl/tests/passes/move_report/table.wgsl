// The report moves behind the buffer of the table.
// checked
@group(0) @binding(0) var<storage, read_write> out: u32;
const TABLE = array(1u, 2u, 3u, 4u);

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    out = TABLE[i];
}
