//! A kernel that launches the next step itself, for as long as there is one: the Collatz sequence.

use unified_runtime::{Arg, Grid, Group, HostKernel, Result, Source};

const OPENCL_C: &str = "
void advance(__global uint *state) {
    if (state[0] == 1) return;
    state[0] = state[0] % 2 ? 3 * state[0] + 1 : state[0] / 2;
    state[1]++;
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{ advance(state); });
}
__kernel void collatz(__global uint *state) { advance(state); }";

const CUDA_C: &str = r#"
extern "C" __global__ void collatz(unsigned *state) {
    if (state[0] == 1) return;
    state[0] = state[0] % 2 ? 3 * state[0] + 1 : state[0] / 2;
    state[1]++;
    collatz<<<1, 1, 0, (cudaStream_t)3 /* cudaStreamTailLaunch */>>>(state);
}"#;

fn collatz(group: &Group<'_>) {
    if let [number, steps] = group.cells::<u32>(0)
        && number.get() != 1
    {
        number.update(|n| if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
        steps.update(|steps| steps + 1);
        group.enqueue(group.grid(), collatz);
    }
}

fn main() -> Result<()> {
    let context = unified_runtime::default_context()?;
    let closure = [HostKernel::new("collatz", 1, collatz)];
    let sources = [Source::closures(&closure), Source::opencl_c(OPENCL_C), Source::cuda_c(CUDA_C)];
    let kernel = context.program(&sources.map(Source::with_device_enqueue))?.kernel("collatz")?;
    let (queue, state) = (context.queue()?, context.buffer::<u32>(2)?);
    queue.write(&state, &[7, 0])?;
    // SAFETY: each kernel has one item, which keeps to the two numbers, and follows its parent.
    unsafe { queue.launch(&kernel, Grid::new([1], [1]), &[Arg::read_write(&state)]) }?;
    assert_eq!(queue.read_vec(&state)?, [1, 16]);
    println!("{} went from 7 to 1 in 16 launches of its own", queue.device());
    Ok(())
}
