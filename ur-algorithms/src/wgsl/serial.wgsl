// A scan or a selection for CPUs, where one item walks through each of a few long parts. A first launch adds up
// every part but the last. The second starts from the sum of the parts before its own.

struct Own { part_len: u32, only_adds: u32 }

// The sum of each part.
@group(1) @binding(1) var<storage, read_write> states: array<Sum>;

fn block_sum(block: u32) -> Sum {
    var sum = term(blocks[block][0], index_in_block(block, 0));
    for (var i = 1u; i < BLOCK; i++) { sum = combine(sum, term(blocks[block][i], index_in_block(block, i))); }
    return sum;
}

@compute @workgroup_size(1)
fn serial(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let part = part_of(group.x);
    var sum = identity();
    if arguments.own.only_adds != 0 {
        for (var block = part.blocks.x; has_block(part, block); block++) { sum = combine(sum, block_sum(block)); }
        for (var at = part.rest.x; at < part.rest.y; at++) { sum = combine(sum, term(input[at], at)); }
        states[group.x] = sum;
        return;
    }
    for (var earlier = 0u; earlier < group.x; earlier++) { sum = combine(sum, states[earlier]); }
    sum = visit_blocks(sum, part);
    for (var at = part.rest.x; at < part.rest.y; at++) { sum = visit(sum, input[at], at); }
    if group.x == groups.x - 1 { finish(sum); }
}
