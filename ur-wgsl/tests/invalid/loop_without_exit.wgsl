// A source that WGSL calls invalid.
// expect: error at line 9
@group(0) @binding(0) var<storage, read_write> out: array<u32>;

@compute @workgroup_size(1)
fn main() {
    out[0] = 1u;
    if out[0] == 2u {
        loop { out[0] += 1u; }
    }
}
