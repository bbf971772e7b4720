//! Launches a kernel on shared memory, and sees where the time went.

mod support;

use unified_runtime::{Arg, BufferOptions, Placement, QueueOptions, Result};

const N: u32 = 1_000_003;

fn main() -> Result<()> {
    let context = unified_runtime::default_context()?;
    let queue = context.queue_with(context.device(), QueueOptions::new().profiling(true))?;
    let saxpy = support::saxpy(&context)?;
    let x = context.buffer::<f32>(N as usize)?;
    let y = context
        .buffer_with::<f32>(N as usize, BufferOptions::new().placement(Placement::Shared))?;
    queue.fill(&x, 2.0)?;
    queue.map_mut(&y)?.fill(1.0);

    let grid = saxpy.grid(queue.device(), [y.len()])?;
    let arguments = [Arg::read_write(&y), Arg::read(&x), Arg::value(&3.0_f32), Arg::value(&N)];
    // SAFETY: the kernel keeps to the first N elements, and each item has its own.
    let event = unsafe { queue.with_event().launch(&saxpy, grid, &arguments) }?;

    // The guard waits for the kernel.
    assert!(queue.map(&y)?.iter().all(|&y| y == 7.0));
    println!("{} took {:?} for {grid:?}", queue.device(), event.profile()?.duration());
    Ok(())
}
