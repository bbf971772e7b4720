// A divergent loop: the steps in which each number reaches 1 by the Collatz rule. There is an item for each.
@group(0) @binding(0) var<storage, read> starts: array<u32>;
@group(0) @binding(1) var<storage, read_write> steps: array<u32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&starts) { return; }
    var value = starts[id.x];
    var count = 0u;
    while value > 1u {
        if value % 2u == 0u { value /= 2u; } else { value = 3u * value + 1u; }
        count++;
    }
    steps[id.x] = count;
}
