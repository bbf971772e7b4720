// Ranks keys with a ballot for each bit of the digit, in subgroups of any size up to 128.

const TEAM = LANES;

// The bits of the lanes before this one.
fn lanes_before(lane: u32) -> vec4u {
    var mask = vec4u();
    for (var word = 0u; word < (LANES + 31) / 32; word++) {
        mask[word] = select(select(0, (1u << (lane % 32)) - 1, lane / 32 == word), 0xffffffff, lane / 32 > word);
    }
    return mask;
}

// Counts each item's digit for its team. Returns how many the team had counted before this item's, with the digit above
// those 16 bits.
fn rank_in_team(digit: u32, item: u32) -> u32 {
    var peers = lanes_before(LANES);
    for (var bit = 0u; bit < 8; bit++) {
        let is_set = (digit & (1u << bit)) != 0;
        peers &= subgroupBallot(is_set) ^ vec4(select(0xffffffff, 0u, is_set));
    }
    let earlier = lanes_before(item % LANES);
    let slot = item / TEAM * RADIX + digit;
    var rank = atomicLoad(&team_counts[slot]) | (digit << 16);
    for (var word = 0u; word < (LANES + 31) / 32; word++) { rank += countOneBits(peers[word] & earlier[word]); }
    subgroupBarrier();
    // The last peer stores the count. As that needs the whole rank, no compiler keeps its parts in registers.
    let is_last = all((peers & ~earlier) == (lanes_before(item % LANES + 1) & ~earlier));
    atomicStore(&team_counts[select(NOWHERE, slot, is_last)], rank + 1);
    subgroupBarrier();
    return rank;
}
