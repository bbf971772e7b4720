// The acceleration of each body by all the others. A body is its position and its mass.
// The number of bodies is a multiple of 256, and there is an item for each.
@group(0) @binding(0) var<storage, read> bodies: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> accelerations: array<vec4f>;
var<workgroup> tile: array<vec4f, 256>;

const SOFTENING = 0.01;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32) {
    let position = bodies[id.x].xyz;
    var sum = vec3f();
    for (var first = 0u; first < arrayLength(&bodies); first += 256u) {
        tile[t] = bodies[first + t];
        workgroupBarrier();
        for (var j = 0u; j < 256u; j++) {
            let other = tile[j];
            let towards = other.xyz - position;
            let closeness = inverseSqrt(dot(towards, towards) + SOFTENING);
            sum += towards * (other.w * closeness * closeness * closeness);
        }
        workgroupBarrier();
    }
    accelerations[id.x] = vec4f(sum, 0.0);
}
