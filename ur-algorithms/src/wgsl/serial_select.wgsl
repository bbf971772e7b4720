// What `serial` does for a selection. No branch depends on a single element.

@group(0) @binding(1) var<storage, read_write> output: array<Element>;
@group(0) @binding(2) var<storage, read_write> kept_count: u32;

fn term(x: Element, at: u32) -> u32 { return u32(is_kept(x, at)); }

fn visit(position: u32, x: Element, at: u32) -> u32 {
    let kept = term(x, at);
    // With `kept` at 0 the index is NOWHERE.
    output[position | (kept - 1)] = x;
    return position + kept;
}

// The last block of the part that has a kept element, or else its first.
fn last_kept_block(part: Part) -> u32 {
    var block = max(part.blocks.y, part.blocks.x + 1) - 1;
    while (block > part.blocks.x) & has_block(part, block) {
        if block_sum(block) != 0 { break; }
        block--;
    }
    return block;
}

fn visit_blocks(before: u32, part: Part) -> u32 {
    var position = before;
    let last = last_kept_block(part);
    // Before that block every element can be stored, as a later one overwrites it unless it is kept.
    for (var block = part.blocks.x; (block < last) & has_block(part, block); block++) {
        // Neither the `min` nor the test changes anything. They take the place of the stores' checks.
        let first = min(position, LAST_START);
        if first + (BLOCK - 1) >= arrayLength(&output) { break; }
        var count = 0u;
        for (var i = 0u; i < BLOCK; i++) {
            let x = blocks[block][i];
            output[first + count] = x;
            count += term(x, index_in_block(block, i));
        }
        position = first + count;
    }
    for (var at = last * BLOCK; at < min(last + 1, part.blocks.y) * BLOCK; at++) { position = visit(position, input[at], at); }
    return position;
}

fn finish(total: u32) { kept_count = total; }
