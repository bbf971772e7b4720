// A pair is two floats, each rounded after the operation.
// device: host
enable f16;
@group(0) @binding(0) var<storage, read_write> out: vec2h;

@compute @workgroup_size(8)
fn main() {
    out = out * out;
}
