// A store to one of two components becomes a choice for each.
@group(0) @binding(0) var<storage, read_write> out: vec2u;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    var both = out;
    both[i] = 7;
    out = both;
}
