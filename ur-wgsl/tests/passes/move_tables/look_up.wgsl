// A table that is indexed at run time becomes a buffer.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;
const TABLE = array(1u, 2u, 3u, 4u);

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    out[0] = TABLE[i];
}
