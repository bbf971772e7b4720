// A source that WGSL calls invalid.
// expect: error at line 12
@group(0) @binding(0) var<storage, read_write> out: array<u32>;

fn add_into(sum: ptr<function, u32>, term: ptr<function, u32>) {
    *sum += *term;
}

@compute @workgroup_size(1)
fn main() {
    var n = 4u;
    add_into(&n, &n);
    out[0] = n;
}
