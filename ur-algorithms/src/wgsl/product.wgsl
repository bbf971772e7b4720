// What the kernels of a matrix product share. A has `m` by `k` cells and B has `k` by `n`, where a cell is a
// number, or four `i8` along `k`. A grid's third axis has the batches, and within each the splits of `k`.

struct Own {
    m: u32,
    n: u32,
    k: u32,
    splits: u32,
    split_len: u32,
    // In chunks.
    a_pitch: u32,
    a_batch_pitch: u32,
    b_pitch: u32,
    b_batch_pitch: u32,
    c_row_step: u32,
    c_column_step: u32,
    c_batch_pitch: u32,
    alpha: u32,
    beta: u32,
}

// The layer of the grid, its batch, and its range of `k`.
struct Layer { index: u32, batch: u32, begin: u32, end: u32 }

fn layer_of(index: u32) -> Layer {
    let own = arguments.own;
    let begin = index % own.splits * own.split_len;
    return Layer(index, index / own.splits, begin, begin + min(own.split_len, own.k - begin));
}
