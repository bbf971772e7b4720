// Stages a word of four `i8` as `f16`, with no conversion: 0x6400 is 1024, whose last bit counts 1. The middle bytes
// change places, as they do in the other factor.

alias Staged = f16;
const CELL_PARTS = 4u;

fn staged_parts(cell: u32) -> array<f16, 4> {
    let even = bitcast<vec2h>((cell & 0x00ff00ff) ^ 0x64806480) - 1152;
    let odd = bitcast<vec2h>(((cell >> 8) & 0x00ff00ff) ^ 0x64806480) - 1152;
    return array(even.x, even.y, odd.x, odd.y);
}
