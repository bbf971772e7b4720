// Adds the sums of the splits of `k`, always in the same order.

@group(0) @binding(0) var<storage> split_sums: array<Sum>;

@compute @workgroup_size(ITEMS)
fn add_splits(@builtin(global_invocation_id) id: vec3u) {
    let own = arguments.own;
    if id.x >= own.m * own.n { return; }
    var sum = Sum();
    for (var split = 0u; split < own.splits; split++) {
        sum += split_sums[(id.z * own.splits + split) * own.m * own.n + id.x];
    }
    let place = vec2(id.x / own.n, id.x % own.n);
    store_run(id.z, place, Run(sum), load_run(id.z, place));
}
