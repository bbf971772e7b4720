// Decoupled look-back: a tile finds the sum of the tiles before it, in the same launch. Each tile publishes its
// total. A span is LANES tiles, which a subgroup adds up at once, and its first tile also publishes its prefix: the
// sum of all the spans before it.
//
// - No tile depends on another's progress. After a short wait it computes the missing total itself.
// - Spans are added from left to right, starting at a prefix that was made the same way. So the bits of a
//   float do not depend on which prefix a tile happens to find.
// - WGSL's atomics order nothing else. So each `StateWord` has a flag above PART_BITS of the value, which are half its
//   bits, and a state counts only if all its flags are set.

const PARTS = SUM_WORDS * 32 / PART_BITS;
// The spans that are read at once.
const WINDOW = min(min(ITEMS, 128) / LANES, 16);
// The rounds that a tile waits for others, in all.
const PATIENCE = 32u;

// The tiles' totals, and from the end backwards the spans' prefixes.
@group(1) @binding(1) var<storage, read_write> states: array<array<atomic<StateWord>, PARTS>>;

struct State { is_set: bool, sum: Sum }
// `missing` is a tile whose total is not there yet, or NOWHERE.
struct Span { has_prefix: u32, missing: u32, prefix: Sum, total: Sum }
// `sum` covers the spans before `next`, which is NOWHERE until a prefix has been found. `stop` is the tile that
// keeps it from going on: a missing one, or at the end the workgroup's own. Otherwise it is NOWHERE.
struct LookBack { next: u32, stop: u32, sum: Sum }

var<workgroup> window: array<Span, WINDOW>;
var<workgroup> looked_back: LookBack;

fn prefix_index(span: u32) -> u32 { return arrayLength(&states) - 1 - span; }

fn publish(index: u32, sum: Sum) {
    let words = sum_to_words(sum);
    for (var i = 0u; i < PARTS; i++) {
        let part = extractBits(words[i * PART_BITS / 32], i * PART_BITS % 32, PART_BITS);
        atomicStore(&states[index][i], (StateWord(1) << PART_BITS) | StateWord(part));
    }
}

fn read_state(index: u32) -> State {
    var words = vec2u();
    var flags = 1u;
    for (var i = 0u; i < PARTS; i++) {
        let word = atomicLoad(&states[index][i]);
        flags &= u32(word >> PART_BITS);
        words[i * PART_BITS / 32] |= extractBits(u32(word), 0, PART_BITS) << (i * PART_BITS % 32);
    }
    return State(flags != 0, sum_from_words(words));
}

// Each subgroup reads a span, as far as it comes before this tile.
fn read_window(first: u32, tile: u32, item: u32) {
    let other = first * LANES + item;
    let is_wanted = (other < tile) & (item < WINDOW * LANES);
    let state = read_state(select(NOWHERE, other, is_wanted));
    let prefix = read_state(select(NOWHERE, prefix_index(other / LANES), is_wanted & (item % LANES == 0)));
    let total = from_last_lane(scan_lanes(select(identity(), state.sum, is_wanted), item % LANES));
    let missing = least_of_lanes(select(NOWHERE, other, is_wanted & !state.is_set));
    window[select(NOWHERE, item / LANES, item % LANES == 0)] = Span(u32(prefix.is_set), missing, prefix.sum, total);
}

// Adds the spans from the last prefix on, or else from where the window before has ended.
fn add_window(first: u32, tile: u32, before: LookBack) -> LookBack {
    var found = before;
    for (var i = 0u; i < WINDOW; i++) { found.next = select(found.next, first + i, window[i].has_prefix != 0); }
    if found.next == NOWHERE { return found; }
    if window[found.next - first].has_prefix != 0 { found.sum = window[found.next - first].prefix; }
    for (; found.next * LANES < tile; found.next++) {
        if found.next - first == WINDOW { return found; }
        found.stop = window[found.next - first].missing;
        if found.stop != NOWHERE { return found; }
        found.sum = combine(found.sum, window[found.next - first].total);
    }
    found.stop = tile;
    return found;
}

fn first_chunk(tile: u32, item: u32) -> u32 { return tile * ITEMS * ROWS + first_position(item); }

// The total of another workgroup's tile, which is a whole one, by the same operations as there. The loop's bounds
// keep it from being unrolled, which would cost every tile the registers of a second share.
fn total_of_tile(tile: u32, item: u32) -> Sum {
    var running = identity();
    for (var row = tile * ROWS; row < (tile + 1) * ROWS; row++) {
        let at = (first_chunk(tile, item) + row % ROWS * LANES) * CHUNK;
        var sum = term(input[at], at);
        for (var i = 1u; i < CHUNK; i++) { sum = combine(sum, term(input[at + i], at + i)); }
        running = combine(running, from_last_lane(scan_lanes(sum, item % LANES)));
    }
    return scan_subgroups(running, item).total;
}

// Lets PAUSE rounds of arithmetic pass, and returns 0 or 1, so that no compiler removes them. The tiles just before
// this one publish at about the same time, and on an H100 reading their states too early delays all of them.
fn pause(tile: u32) -> u32 {
    var x = tile;
    for (var round = 0u; round < PAUSE; round++) { x = x * x + round; }
    return x >> 31;
}

// Returns the sum of the tiles before this one, and is a barrier. Nobody reads the last tile's states.
fn look_back(tile: u32, is_last: bool, total: Sum, item: u32) -> Sum {
    let publishes = item == 0 && !is_last;
    if publishes { publish(tile, total); }
    var next = NOWHERE;
    var sum = identity();
    var first = tile / LANES - min(tile / LANES, WINDOW - 1);
    var waits = pause(tile);
    loop {
        if first == 0 { next = 0; }
        read_window(first, tile, item);
        workgroupBarrier();
        if item == 0 { looked_back = add_window(first, tile, LookBack(next, NOWHERE, sum)); }
        let found = workgroupUniformLoad(&looked_back);
        next = found.next;
        sum = found.sum;
        if found.stop == tile { break; }
        waits += u32(found.stop != NOWHERE);
        if found.stop != NOWHERE && waits > PATIENCE {
            let missing = total_of_tile(found.stop, item);
            if item == 0 { publish(found.stop, missing); }
            workgroupBarrier();
        }
        first = select(next, first - min(first, WINDOW), next == NOWHERE);
    }
    if publishes && tile % LANES == 0 { publish(prefix_index(tile / LANES), sum); }
    return sum;
}
