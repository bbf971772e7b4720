//! Records one step of a calculation, and replays it.

mod support;

use unified_runtime::{Arg, Graph, Result};

const N: u32 = 4096;

fn main() -> Result<()> {
    let context = unified_runtime::default_context()?;
    let (queue, saxpy) = (context.queue()?, support::saxpy(&context)?);
    let (now, before) = (context.buffer::<f32>(N as usize)?, context.buffer::<f32>(N as usize)?);

    let mut step = Graph::builder(queue.device());
    step.copy(&now, &before)?;
    let arguments =
        [Arg::read_write(&now), Arg::read(&before), Arg::value(&1.0_f32), Arg::value(&N)];
    // SAFETY: the kernel keeps to the first N elements, and each item has its own.
    unsafe { step.launch(&saxpy, saxpy.grid(queue.device(), [now.len()])?, &arguments) }?;
    let step = step.build()?;

    queue.fill(&now, 1.0)?;
    (0..20).try_for_each(|_| queue.replay(&step))?;
    assert_eq!(queue.read_vec(&now)?, [1_048_576.0; N as usize]);
    println!("{} doubled twenty times", queue.device());
    Ok(())
}
