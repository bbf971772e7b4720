// Constants are folded through variables, and only the arm that is taken stays.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    var six = 2u * 3u;
    if six > 5 {
        out[0] = i * (six - 5);
    } else {
        out[1] = 1;
    }
}
