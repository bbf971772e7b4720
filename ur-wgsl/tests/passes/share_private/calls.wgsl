// The arrays of the two calls share one place.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

fn pick(at: u32) -> u32 {
    var cells = array(at, 1, 2, 3, out[1]);
    return cells[at];
}

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    out[0] = pick(pick(i));
}
