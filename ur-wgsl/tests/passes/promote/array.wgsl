// Unrolling leaves `fixed` only constant indices, so it becomes variables. `indexed` stays in memory.
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    var fixed: array<u32, 2>;
    var indexed: array<u32, 5>;
    for (var k = 0; k < 2; k++) {
        if out[k] > 0 { fixed[k] = i; }
    }
    out[0] = fixed[1] + indexed[i];
}
