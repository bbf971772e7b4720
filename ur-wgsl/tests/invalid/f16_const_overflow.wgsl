// A source that WGSL calls invalid.
// expect: error at line 6
enable f16;
@group(0) @binding(0) var<storage, read_write> out: array<u32>;

const BIG = f16(70000.0f);

@compute @workgroup_size(1)
fn main() {
    out[0] = u32(BIG);
}
