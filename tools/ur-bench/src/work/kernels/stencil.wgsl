// One five-point heat step. Bindings: 0 uniform {width, height: u32}, 1 before, 2 after (width * height f32 each).
// The grid is ceil(width / 32), ceil(height / 8).

struct Size {
    width: u32,
    height: u32,
}

@group(0) @binding(0) var<uniform> size: Size;
@group(0) @binding(1) var<storage, read> before: array<f32>;
@group(0) @binding(2) var<storage, read_write> after: array<f32>;

@compute @workgroup_size(32, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= size.width || id.y >= size.height {
        return;
    }
    let i = id.y * size.width + id.x;
    if id.x == 0u || id.y == 0u || id.x == size.width - 1u || id.y == size.height - 1u {
        after[i] = before[i];
        return;
    }
    let around = before[i - 1u] + before[i + 1u] + before[i - size.width] + before[i + size.width];
    after[i] = 0.5 * before[i] + 0.125 * around;
}
