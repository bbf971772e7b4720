//! Memory that C callers name by pointers, where Rust can see more of it than they do.

use unified_runtime::handle::usm::Usm;
use unified_runtime::{BufferOptions, Context, Placement, Result, Selector};

#[test]
fn the_bytes_around_an_aligned_allocation_are_zeros_too() -> Result<()> {
    const ALIGNMENT: usize = 1 << 20;
    let context = Context::new([&"host".parse::<Selector>()?.device()?])?;
    let (queue, options) = (context.queue()?, BufferOptions::new().placement(Placement::Host));
    // The second round gets the first one's memory from the pool.
    for _ in 0..2 {
        let memory = Usm::new(&context, None, options.clone(), 16, ALIGNMENT)?;
        let (buffer, _) = memory.buffer().expect("`host` shares memory");
        assert!(queue.read_vec(&buffer)?.iter().all(|&byte| byte == 0));
        queue.fill(&buffer, 0xff)?;
        memory.free()?;
    }
    Ok(())
}
