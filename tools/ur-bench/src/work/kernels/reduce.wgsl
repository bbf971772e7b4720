// One partial sum a workgroup. Bindings: 0 values (n f32), 1 sums (one f32 a workgroup, written).
// Any grid covers it (it strides).

@group(0) @binding(0) var<storage, read> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;

const WORKGROUP = 256u;

var<workgroup> partial: array<f32, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(local_invocation_index) lane: u32,
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let n = arrayLength(&values);
    var sum = 0.0;
    for (var i = group.x * WORKGROUP + lane; i < n; i += groups.x * WORKGROUP) {
        sum += values[i];
    }
    partial[lane] = sum;
    workgroupBarrier();

    for (var stride = WORKGROUP / 2u; stride > 0u; stride /= 2u) {
        if lane < stride {
            partial[lane] += partial[lane + stride];
        }
        workgroupBarrier();
    }
    if lane == 0u {
        sums[group.x] = partial[0];
    }
}
