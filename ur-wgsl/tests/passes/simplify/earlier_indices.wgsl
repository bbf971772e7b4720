// The condition covers the first three loads, as `i + 2` cannot wrap. The fourth keeps its guard.
@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: u32;

@compute @workgroup_size(1)
fn main() {
    let i = out & 0xffff;
    if i + 2 < arrayLength(&input) {
        out = input[i] ^ input[i + 1] ^ input[i + 2] ^ input[i + 3];
    }
}
