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
        // The block's own sums do not wait for those before it, so a processor works on several blocks at once.
        let start = sum;
        var own = identity();
        for (var i = 0u; i < BLOCK; i++) {
            own = combine(own, Sum(blocks[block][i]));
            let next = combine(start, own);
            output[index_in_block(block, i)] = select(sum, next, IS_INCLUSIVE);
            sum = next;
        }
    }
    return sum;
}

fn finish(total: Sum) {}
