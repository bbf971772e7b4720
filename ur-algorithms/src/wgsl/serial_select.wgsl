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

// Every element is stored here, and the next overwrites it unless it is kept. Those go to the output BATCH at a time.
const BATCH = select(1u, 16 * BLOCK, BLOCK > 1);
var<workgroup> waiting: array<Element, BATCH + BLOCK>;

fn visit_blocks(before: u32, part: Part) -> u32 {
    var position = before;
    var count = 0u;
    for (var block = part.blocks.x; has_block(part, block); block++) {
        // No `min` here changes anything. They take the place of bounds checks.
        count = min(count, BATCH - 1);
        for (var i = 0u; i < BLOCK; i++) {
            let x = blocks[block][i];
            waiting[count] = x;
            count += term(x, index_in_block(block, i));
        }
        if count >= BATCH {
            for (var start = 0u; start < BATCH; start += BLOCK) {
                let first = min(position + start, LAST_START);
                if first + (BLOCK - 1) < arrayLength(&output) {
                    for (var i = 0u; i < BLOCK; i++) { output[first + i] = waiting[min(start, BATCH - BLOCK) + i]; }
                }
            }
            for (var i = 0u; i < BLOCK; i++) { waiting[i] = waiting[BATCH + i]; }
            position += BATCH;
            count -= BATCH;
        }
    }
    for (var i = 0u; i < count; i++) { output[position + i] = waiting[i]; }
    return position + count;
}

fn finish(total: u32) { kept_count = total; }
