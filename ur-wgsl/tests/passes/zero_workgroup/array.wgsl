// Five of the eight items zero 16 bytes each.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;
var<workgroup> cells: array<u32, 20>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    out[0] = cells[i];
}
