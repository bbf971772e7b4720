// For devices with no subgroups of a known size. Each item counts as a subgroup of one lane.

struct Ids { @builtin(local_invocation_index) item: u32 }

fn item_of(ids: Ids) -> u32 { return ids.item; }
fn from_lane_before(value: Sum, distance: u32) -> Sum { return value; }
fn from_last_lane(value: Sum) -> Sum { return value; }
fn least_of_lanes(value: u32) -> u32 { return value; }
