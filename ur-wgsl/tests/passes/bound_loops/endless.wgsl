// Only the second loop may be endless, so only it gets a count.
// device: opencl-c
@group(0) @binding(0) var<storage, read_write> out: array<u32, 8>;

@compute @workgroup_size(8)
fn main() {
    let n = out[0];
    for (var k = 0u; k < n; k++) {
        for (var j = k; j <= n; j++) {
            for (var m = 0u; m < j; m++) {
                if out[m] == 0 { break; }
            }
        }
    }
}
