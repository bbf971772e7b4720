// What `serial` does for a scan.

@group(0) @binding(1) var<storage, read_write> output: array<Sum>;

fn term(x: Element, at: u32) -> Sum { return Sum(x); }

fn visit(sum: Sum, x: Element, at: u32) -> Sum {
    let next = combine(sum, Sum(x));
    output[at] = select(sum, next, IS_INCLUSIVE);
    return next;
}

fn visit_blocks(before: Sum, part: Part) -> Sum {
    var sum = before;
    // The last test always holds, and takes the place of the stores' checks.
    for (var block = part.blocks.x; has_block(part, block) & is_block_within(block, arrayLength(&output)); block++) {
        for (var i = 0u; i < BLOCK; i++) { sum = visit(sum, blocks[block][i], index_in_block(block, i)); }
    }
    return sum;
}

fn finish(total: Sum) {}
