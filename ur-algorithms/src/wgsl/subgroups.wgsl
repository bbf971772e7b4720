// For devices whose subgroups all have LANES items. Items are numbered by subgroup, since WGSL does not say
// which local indices a subgroup has.

struct Ids { @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32 }

fn item_of(ids: Ids) -> u32 { return (ids.subgroup * LANES + ids.lane) % ITEMS; }
fn from_lane_before(value: Sum, distance: u32) -> Sum { return subgroupShuffleUp(value, distance); }
fn from_last_lane(value: Sum) -> Sum { return subgroupShuffle(value, LANES - 1); }
fn least_of_lanes(value: u32) -> u32 { return subgroupMin(value); }
