// A short loop is unrolled, and the constants in its indices become offsets.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 24>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    for (var k = 0u; k < 3; k++) {
        out[k * 8 + i] = k;
    }
}
