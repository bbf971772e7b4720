// Ranks keys without subgroups. The items of a team that have the same digit meet in a word of workgroup memory.

const TEAM = 32u;

var<workgroup> team_peers: array<atomic<u32>, ITEMS / TEAM * RADIX>;

// Counts each item's digit for its team. Returns how many the team had counted before this item's, with the digit above
// those 16 bits.
fn rank_in_team(digit: u32, item: u32) -> u32 {
    let slot = item / TEAM * RADIX + digit;
    let bit = 1u << (item % TEAM);
    atomicOr(&team_peers[slot], bit);
    workgroupBarrier();
    let rank = atomicLoad(&team_counts[slot]) + countOneBits(atomicLoad(&team_peers[slot]) & (bit - 1));
    workgroupBarrier();
    // Each item takes back only its own bit, so the next round may begin at once.
    atomicAnd(&team_peers[slot], ~bit);
    atomicAdd(&team_counts[slot], 1);
    return (digit << 16) | rank;
}
