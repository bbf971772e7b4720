// One pass of a radix sort, which reads and writes each key once. A workgroup ranks its tile, orders it in workgroup
// memory, finds by look-back how many keys of each digit come before the tile, and stores runs of equal digits.
//
// `states` starts with the totals of `sort_count`. Then each tile has a state for each digit: 0, or 1 plus the tile's
// count, or FIRST_PREFIX plus the count of this tile and all before it. A pass leaves the totals and cleared states in
// `next_states`. A workgroup that waits too long for a tile counts that tile itself.

const TILE = ITEMS * ROWS;
const TEAMS = ITEMS / TEAM;
// The digits that each item looks after.
const SUMS = RADIX / ITEMS;
const FIRST_PREFIX = TILE + 2;
// The times that an item finds a state empty before it stops waiting.
const PATIENCE = 64u;
// The states of a digit that an item reads at once.
const AT_ONCE = select(4u, 2u, HAS_VALUES);

// A digit's count in the tile, and in all tiles.
alias Sum = vec2u;
fn identity() -> Sum { return Sum(); }
fn combine(a: Sum, b: Sum) -> Sum { return a + b; }

@group(0) @binding(0) var<storage> input: array<Element>;
@group(0) @binding(1) var<storage, read_write> output: array<Element>;
@group(1) @binding(1) var<storage, read_write> states: array<atomic<u32>>;
@group(1) @binding(2) var<storage, read_write> next_states: array<u32>;

// A count has 16 bits, and its digit may be above those.
var<workgroup> team_counts: array<atomic<u32>, TEAMS * RADIX>;
// The keys word by word. Afterwards the values pass through the first word.
var<workgroup> ordered: array<array<u32, TILE>, KEY_WORDS>;
// For each digit, a key's index in the output less its index in `ordered`.
var<workgroup> displacements: array<u32, RADIX>;
// One more than the last tile for which an item has stopped waiting.
var<workgroup> stalled: atomic<u32>;

// The index of an item's key. The `min` changes no valid one, and tells the compiler that the sum does not wrap.
fn index_of(start: u32, first: u32, row: u32) -> u32 { return min(start + first, LAST_START) + row * TEAM; }

// The index in the output of the key with this digit and this index in `ordered`.
fn destination(digit: u32, at: u32, present: u32) -> u32 { return select(NOWHERE, displacements[digit] + at, at < present); }

fn state_index(tile: u32, digit: u32) -> u32 { return (PLACES + tile) * RADIX + digit; }

// Publishes the counts of another workgroup's tile, which is a whole one.
fn count_for(tile: u32, item: u32) {
    let place = arguments.own.place;
    for (var i = 0u; i < SUMS; i++) { atomicStore(&team_counts[first_position(item) + i * LANES], 0); }
    if item == 0 { atomicStore(&stalled, 0); }
    workgroupBarrier();
    for (var at = item; at < TILE; at += ITEMS) { atomicAdd(&team_counts[digit_of(input[tile * TILE + at], place)], 1); }
    workgroupBarrier();
    for (var i = 0u; i < SUMS; i++) {
        let digit = first_position(item) + i * LANES;
        atomicMax(&states[state_index(tile, digit)], 1 + atomicLoad(&team_counts[digit]));
    }
}

// A digit's states in the tiles before this one, from the nearest on. The totals stand in for tiles before the first.
fn states_before(tile: u32, digit: u32) -> array<u32, AT_ONCE> {
    var found: array<u32, AT_ONCE>;
    let farthest = min(state_index(tile - AT_ONCE, digit), LAST_START);
    // This always holds. It takes the place of a check for each load, which some compilers make wait for the one before.
    if farthest + (AT_ONCE - 1) * RADIX < arrayLength(&states) {
        for (var j = 0u; j < AT_ONCE; j++) { found[j] = atomicLoad(&states[farthest + (AT_ONCE - 1 - j) * RADIX]); }
    }
    return found;
}

// For each of the item's digits, the keys in the tiles before this one.
fn look_back(tile: u32, counts: array<u32, SUMS>, item: u32) -> array<u32, SUMS> {
    var before: array<u32, SUMS>;
    var tiles_left: array<u32, SUMS>;
    for (var i = 0u; i < SUMS; i++) { tiles_left[i] = tile; }
    var waits = 0u;
    loop {
        for (var i = 0u; i < SUMS; i++) {
            let digit = first_position(item) + i * LANES;
            while tiles_left[i] > 0 {
                let found = states_before(tiles_left[i], digit);
                var is_counted = true;
                for (var j = 0u; j < AT_ONCE; j++) {
                    let is_prefix = found[j] >= FIRST_PREFIX;
                    is_counted &= (found[j] != 0) & (tiles_left[i] > 0);
                    before[i] += select(0, found[j] - select(1, FIRST_PREFIX, is_prefix), is_counted);
                    tiles_left[i] -= select(0, select(1, tiles_left[i], is_prefix), is_counted);
                }
                waits += u32(found[0] == 0);
                if found[0] == 0 && waits > PATIENCE { break; }
            }
            if tiles_left[i] > 0 {
                atomicMax(&stalled, tiles_left[i]);
            } else {
                atomicStore(&states[state_index(tile, digit)], FIRST_PREFIX + before[i] + counts[i]);
            }
        }
        let missing = workgroupUniformLoad(&stalled);
        if missing == 0 { break; }
        count_for(missing - 1, item);
    }
    return before;
}

@compute @workgroup_size(ITEMS)
fn sort_tiles(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, ids: Ids) {
    let item = item_of(ids);
    let tile = tile_of(group.x, groups.x);
    let place = arguments.own.place;
    let len = sequence_len();
    let start = tile * TILE;
    if start >= len { return; }
    let present = min(len - start, TILE);

    // A team has consecutive keys. Those beyond the end get the last digit, and so stay at the end.
    let first = item / TEAM * TEAM * ROWS + item % TEAM;
    var keys: array<Element, ROWS>;
    var ranks: array<u32, ROWS>;
    for (var row = 0u; row < ROWS; row++) {
        keys[row] = input[index_of(start, first, row)];
        ranks[row] = digit_of(keys[row], place);
    }
    if present < TILE {
        for (var row = 0u; row < ROWS; row++) { ranks[row] = select(RADIX - 1, ranks[row], first + row * TEAM < present); }
    }
    for (var row = 0u; row < ROWS; row++) { ranks[row] = rank_in_team(ranks[row] % RADIX, item); }
    workgroupBarrier();

    var counts: array<u32, SUMS>;
    var starts: array<Sum, SUMS>;
    for (var i = 0u; i < SUMS; i++) {
        let digit = first_position(item) + i * LANES;
        for (var team = 0u; team < TEAMS; team++) { counts[i] += atomicLoad(&team_counts[team * RADIX + digit]) & 0xffff; }
        atomicStore(&states[state_index(tile, digit)], 1 + counts[i]);
        next_states[state_index(tile, digit)] = 0;
        starts[i] = Sum(counts[i], atomicLoad(&states[place * RADIX + digit]));
    }
    scan_tile(&starts, item);
    // Each team's count becomes the position of its first key with that digit.
    for (var i = 0u; i < SUMS; i++) {
        var position = starts[i].x;
        for (var team = 0u; team < TEAMS; team++) {
            let slot = team * RADIX + first_position(item) + i * LANES;
            let count = atomicLoad(&team_counts[slot]) & 0xffff;
            atomicStore(&team_counts[slot], position);
            position += count;
        }
    }
    workgroupBarrier();
    for (var row = 0u; row < ROWS; row++) {
        ranks[row] = (ranks[row] & 0xffff) + atomicLoad(&team_counts[item / TEAM * RADIX + (ranks[row] >> 16) % RADIX]);
        for (var word = 0u; word < KEY_WORDS; word++) { ordered[word][ranks[row]] = keys[row][word]; }
    }

    let before = look_back(tile, counts, item);
    for (var i = 0u; i < SUMS; i++) {
        displacements[first_position(item) + i * LANES] = starts[i].y + before[i] - starts[i].x;
    }
    workgroupBarrier();
    // All the loads come first, as some compilers make a branch of each store.
    var destinations: array<u32, ROWS>;
    var digits: array<u32, (ROWS + 3) / 4>;
    for (var row = 0u; row < ROWS; row++) {
        for (var word = 0u; word < KEY_WORDS; word++) { keys[row][word] = ordered[word][row * ITEMS + item]; }
        let digit = digit_of(keys[row], place);
        destinations[row] = destination(digit, row * ITEMS + item, present);
        digits[row / 4] |= digit << (row % 4 * 8);
    }
    for (var row = 0u; row < ROWS; row++) { output[destinations[row]] = keys[row]; }

    if HAS_VALUES {
        // That is `start` again. The compiler cannot tell, and so keeps no values in registers until here.
        let again = start + workgroupUniformLoad(&stalled);
        var values: array<u32, ROWS>;
        for (var row = 0u; row < ROWS; row++) { values[row] = take_value(index_of(again, first, row)); }
        for (var row = 0u; row < ROWS; row++) { ordered[0][ranks[row]] = values[row]; }
        workgroupBarrier();
        for (var row = 0u; row < ROWS; row++) {
            values[row] = ordered[0][row * ITEMS + item];
            destinations[row] = destination(extractBits(digits[row / 4], row % 4 * 8, 8), row * ITEMS + item, present);
        }
        for (var row = 0u; row < ROWS; row++) { put_value(destinations[row], values[row]); }
    }
    if tile == 0 {
        for (var at = item; at < PLACES * RADIX; at += ITEMS) { next_states[at] = atomicLoad(&states[at]); }
    }
}
