// What every kernel is passed. `Own` is the algorithm's part.

struct Arguments {
    len: u32,
    is_counted: u32,
    reverses_tiles: u32,
    parameter_low: u32,
    parameter_high: u32,
    own: Own,
}

var<immediate> arguments: Arguments;
@group(1) @binding(0) var<storage> device_count: u32;

// An index at which a load gives zero and a store does nothing.
const NOWHERE = 0xffffffffu;
// No sequence is longer. The `min` of an index and this tells the compiler that adding a tile's length does not wrap.
const LAST_START = 0xffff8000u;

fn sequence_len() -> u32 {
    if arguments.is_counted != 0 { return min(arguments.len, device_count); }
    return arguments.len;
}

// No kernel needs its tiles to start in order. Tests start them in the worst one.
fn tile_of(group: u32, groups: u32) -> u32 {
    return select(group, groups - 1 - group, arguments.reverses_tiles != 0);
}
