// An unused value, an overwritten variable and a store that nothing loads go. An atomic stays.
@group(0) @binding(0) var<storage, read_write> out: atomic<u32>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    let unused = i * 7;
    var unread: array<u32, 5>;
    unread[i] = 1;
    var kept = 5u;
    kept = 6;
    if i == 0 {
        kept = 7;
    }
    let old = atomicAdd(&out, kept);
}
