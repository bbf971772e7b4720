// A source that WGSL calls invalid.
// expect: error at line 5
@group(0) @binding(0) var<storage, read_write> out: array<u32>;

const NEVER = false && undefined_name;

@compute @workgroup_size(1)
fn main() {
    out[0] = u32(NEVER);
}
