// The factor is a zero that the driver cannot see. The one that is only compared stays.
// device: lavapipe-22
@group(0) @binding(0) var<storage, read_write> out: f32;

@compute @workgroup_size(8)
fn main() {
    if out < 0 {
        out *= 0;
    }
}
