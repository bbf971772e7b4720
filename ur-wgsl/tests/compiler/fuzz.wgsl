enable f16, subgroups, wgpu_cooperative_matrix;
requires pointer_composite_access;
diagnostic(off, subgroup_uniformity);
struct Ids { @builtin(local_invocation_id) own: vec3u, @builtin(workgroup_index) group: u32 }
struct List { @align(16) @size(8) count: atomic<u32>, items: array<vec2f> }
alias Tile = coop_mat8x8<f32, C>;
@id(3) override width = 4u;
const TABLE = array(array(1, 2), array(3, 4.5));
const_assert TABLE[1][1] > 4;
@group(0) @binding(0) var<storage, read_write> list: List;
@group(0) @binding(1) var picture: texture_2d_array<f32>;
@group(0) @binding(2) var result: texture_storage_2d<r16float, write>;
@group(0) @binding(3) var blend: sampler;
var<immediate> scale: vec2h;
var<workgroup> tile: array<f32, width * 16>;
var<private> flags = vec2(true, width > 2);

@must_use fn look(t: texture_2d_array<f32>, at: ptr<function, vec2f>) -> vec4f {
    at.yx += vec2f(scale);
    return textureSampleLevel(t, blend, *at, 1, 0.0, vec2(1, -1));
}

fn append(to: ptr<storage, List, read_write>, item: vec2f) -> bool {
    let slot = atomicCompareExchangeWeak(&to.count, 0, 1);
    if !slot.exchanged { return false; } else if slot.old_value < arrayLength(&to.items) {
        to.items[slot.old_value] = item;
    }
    return true;
}

@compute @workgroup_size(width, 2) fn main(ids: Ids) {
    var at = vec2f(ids.own.xy) * TABLE[ids.group][0];
    var sum: Tile;
    while flags.x && append(&list, at) {
        textureStore(result, ids.own.xy, look(picture, &at));
        flags = !flags.yx;
    }
    loop {
        sum += coopLoad<Tile>(&tile[0], 8) * 2;
        continuing { break if workgroupUniformLoad(&tile[1]) > frexp(0.5).fract; }
    }
    coopStoreT(sum, &list.items[subgroupBroadcast(ids.group, 0)]);
}

@fragment fn shade(@location(0) at: vec2f) -> @location(0) vec4f {
    if at.x < 0 { discard; }
    return textureSample(picture, blend, dpdx(at), 0);
}
