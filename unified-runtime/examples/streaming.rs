//! Streams more data than its buffers hold through upload, kernel and download, each on its own
//! queue. No event is passed: the buffers order the work. `UR_TRACE=trace.json` shows the overlap.

mod support;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use unified_runtime::{Arg, Context, Kernel, QueueOptions, Result, Transfer};

const CHUNK: u32 = 1 << 22;
const CHUNKS: usize = 48;

/// Returns the time that it took, and that for which the three queues were busy, added up.
async fn stream(context: &Context, saxpy: &Kernel, slots: usize) -> Result<(Duration, Duration)> {
    let queue = || context.queue_with(context.device(), QueueOptions::new().profiling(true));
    let (upload, compute, download) = (queue()?, queue()?, queue()?);
    let pair =
        |_| Ok((context.buffer::<f32>(CHUNK as usize)?, context.buffer::<f32>(CHUNK as usize)?));
    let buffers = (0..slots).map(pair).collect::<Result<Vec<_>>>()?;
    let grid = saxpy.grid(context.device(), [CHUNK as usize])?;
    let (mut in_flight, mut events) =
        (VecDeque::<(usize, Transfer<f32>, Transfer<f32>)>::new(), Vec::new());
    let mut spare = vec![vec![1.0; CHUNK as usize]; 2 * slots];
    let start = Instant::now();
    for chunk in 0..CHUNKS + slots {
        // The vectors of the oldest chunk serve the next.
        let (mut input, output) = match in_flight.pop_front_if(|_| chunk >= slots) {
            Some((done, sent, received)) => {
                let result = received.await?;
                assert_eq!([result[0], result[result.len() - 1]], [2.0 * done as f32, 2.0]);
                (sent.await?, result)
            }
            None => (spare.swap_remove(0), spare.swap_remove(0)),
        };
        if chunk < CHUNKS {
            let (x, y) = &buffers[chunk % slots];
            input[0] = chunk as f32;
            let sent = upload.write_async(x, input)?;
            compute.fill(y, 0.0)?;
            let arguments =
                [Arg::read_write(y), Arg::read(x), Arg::value(&2.0_f32), Arg::value(&CHUNK)];
            // SAFETY: the kernel keeps to one chunk, and each item has its own element.
            let launched = unsafe { compute.with_event().launch(saxpy, grid, &arguments) }?;
            let received = download.read_async(y, output)?;
            events.extend([sent.event().clone(), launched, received.event().clone()]);
            in_flight.push_back((chunk, sent, received));
        }
    }
    let time = start.elapsed();
    let busy = events.iter().map(|event| Ok(event.profile()?.duration())).sum::<Result<_>>()?;
    Ok((time, busy))
}

fn main() -> Result<()> {
    let context = unified_runtime::default_context()?;
    let saxpy = support::saxpy(&context)?;
    pollster::block_on(stream(&context, &saxpy, 3))?;
    for slots in [1, 3] {
        let (time, busy) = pollster::block_on(stream(&context, &saxpy, slots))?;
        let overlap = busy.div_duration_f64(time);
        println!(
            "{}, {slots} chunks in flight: {time:.1?}, with {overlap:.2} queues busy",
            context.device()
        );
    }
    Ok(())
}
