// One pass of a radix sort for CPUs, where one item walks through each of a few long parts. A first launch counts
// the digits of each part, and the second moves the keys.

@group(0) @binding(1) var<storage, read_write> output: array<Element>;
@group(1) @binding(1) var<storage, read_write> states: array<array<u32, RADIX>>;
var<workgroup> positions: array<u32, RADIX>;

fn count_key(key: Element) { positions[digit_of(key, arguments.own.place)]++; }

fn move_key(key: Element, at: u32) {
    let digit = digit_of(key, arguments.own.place);
    let position = positions[digit];
    positions[digit] = position + 1;
    output[position] = key;
    put_value(position, take_value(at));
}

@compute @workgroup_size(1)
fn serial_sort(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let part = part_of(group.x);
    if arguments.own.only_counts != 0 {
        for (var block = part.blocks.x; has_block(part, block); block++) {
            for (var i = 0u; i < BLOCK; i++) { count_key(blocks[block][i]); }
        }
        for (var at = part.rest.x; at < part.rest.y; at++) { count_key(input[at]); }
        for (var digit = 0u; digit < RADIX; digit++) { states[group.x][digit] = positions[digit]; }
        return;
    }
    var position = 0u;
    for (var digit = 0u; digit < RADIX; digit++) {
        for (var other = 0u; other < groups.x; other++) {
            if other == group.x { positions[digit] = position; }
            position += states[other][digit];
        }
    }
    for (var block = part.blocks.x; has_block(part, block) & is_block_within(block, values_len()); block++) {
        for (var i = 0u; i < BLOCK; i++) { move_key(blocks[block][i], index_in_block(block, i)); }
    }
    for (var at = part.rest.x; at < part.rest.y; at++) { move_key(input[at], at); }
}
