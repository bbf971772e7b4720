//! Memory and queues are reused, but never too early, and memory is given back when it is short.

use std::thread;

use ur_core::{Context, ContextOptions, ErrorKind, Result};

use crate::adapter::{MIB, Script, context};

#[test]
fn small_buffers_share_allocations_which_a_trim_gives_back() -> Result<()> {
    let (context, [script]) = context();
    let mut buffers = (0..5000).map(|_| context.buffer::<u8>(1000)).collect::<Result<Vec<_>>>()?;
    assert_eq!(script.state().allocations, 3);
    buffers.truncate(1);
    context.device().trim();
    assert_eq!(script.state().held_bytes, 2 * MIB as u64);
    buffers.clear();
    context.device().trim();
    assert_eq!(script.state().held_bytes, 0);
    Ok(())
}

#[test]
fn memory_is_reused_only_after_its_last_command() -> Result<()> {
    let (context, [script]) = context();
    let queue = context.queue()?;
    let paused = script.pause();
    for made in 1..=3 {
        queue.fill(&context.buffer::<u8>(MIB)?, 1)?;
        assert_eq!(script.state().allocations, made);
    }
    drop(paused);
    for _ in 0..10 {
        queue.fill(&context.buffer::<u8>(MIB)?, 1)?;
    }
    assert_eq!(script.state().allocations, 3);
    Ok(())
}

#[test]
fn a_block_under_a_slow_queue_delays_no_other_block() -> Result<()> {
    let (context, [script]) = context();
    let other = Context::with_options(context.devices(), ContextOptions::new().pooling(true))?;
    let (slow, fast) = (context.queue()?, other.queue()?);
    script.state().unpaused_queue = Some(2);
    let _paused = script.pause();
    // Even more than the budget, which holds back only this context's allocations.
    slow.fill(context.buffer::<u8>(65 * MIB)?.slice(..4)?, 1)?;
    for _ in 0..100 {
        fast.fill(other.buffer::<u8>(4 * MIB)?.slice(..4)?, 1)?;
    }
    assert_eq!(script.state().held_bytes, 69 * MIB as u64);
    Ok(())
}

#[test]
fn without_pooling_each_buffer_is_an_allocation_of_its_exact_size() -> Result<()> {
    let script = Script::default();
    let context = Context::with_options([&script.device()], ContextOptions::new().pooling(false))?;
    let queue = context.queue()?;
    let (buffer, paused) = (context.buffer::<u8>(1001)?, script.pause());
    queue.fill(&buffer, 1)?;
    drop(buffer);
    assert_eq!(script.state().held_bytes, 1001);
    drop(paused);
    queue.finish()?;
    assert_eq!(script.state().held_bytes, 0);
    Ok(())
}

#[test]
fn idle_memory_stays_within_the_budget() -> Result<()> {
    let (context, [script]) = context();
    for mib in 1..30 {
        drop(context.buffer::<u8>(mib * MIB)?);
        assert!(script.state().held_bytes <= 64 * MIB as u64);
    }
    Ok(())
}

#[test]
fn idle_and_retiring_memory_is_given_back_before_a_shortage_is_reported() -> Result<()> {
    let (context, [script]) = context();
    script.state().capacity = Some(10 * MIB as u64 + 1);
    let queue = context.queue()?;
    drop(context.buffer::<u8>(4 * MIB)?);
    let paused = script.pause();
    queue.fill(&context.buffer::<u8>(5 * MIB)?, 1)?;
    let all = thread::scope(|scope| {
        // Its size class would not fit; only the exact size does.
        let allocating = scope.spawn(|| context.buffer::<u8>(10 * MIB + 1));
        script.await_blocked_thread();
        drop(paused);
        allocating.join().unwrap()
    })?;
    assert_eq!(context.buffer::<u8>(1).unwrap_err().kind(), ErrorKind::OutOfDeviceMemory);
    drop(all);
    assert_eq!(queue.read_vec(&context.buffer::<u8>(1)?)?, [0]);
    Ok(())
}

#[test]
fn a_driver_that_overcommits_is_held_to_the_size_of_its_memory() -> Result<()> {
    let (context, _) = context::<1>();
    let _first = context.buffer::<u8>(100 * MIB)?;
    let error = context.buffer::<u8>(1000 * MIB).unwrap_err();
    assert_eq!(
        error.to_string(),
        "buffer: the device has no room for 1048576000 more bytes (104857600 of 1073741824 are in use)"
    );
    assert_eq!(context.buffer::<u8>(1025 * MIB).unwrap_err().kind(), ErrorKind::InvalidBufferSize);
    Ok(())
}

#[test]
fn a_queue_is_reused_only_when_it_is_idle() -> Result<()> {
    let (context, [script]) = context();
    let buffer = context.buffer::<u8>(1)?;
    for _ in 0..100 {
        context.queue()?.fill(&buffer, 1)?;
    }
    assert_eq!(script.state().queues, 1);
    let _paused = script.pause();
    for _ in 0..3 {
        context.queue()?.fill(&buffer, 1)?;
    }
    assert_eq!(script.state().queues, 3);
    Ok(())
}

#[test]
fn dropping_the_context_waits_for_its_work_and_frees_everything() -> Result<()> {
    let (context, [script]) = context();
    let paused = script.pause();
    context.queue()?.fill(&context.buffer::<u8>(MIB)?, 1)?;
    let dropping = thread::spawn(move || drop(context));
    script.await_blocked_thread();
    assert_eq!(script.state().held_bytes, MIB as u64);
    drop(paused);
    dropping.join().unwrap();
    assert_eq!(script.state().held_bytes, 0);
    Ok(())
}

#[test]
fn a_marker_after_work_that_had_already_ended_is_not_reused_in_flight() -> Result<()> {
    let (context, [script]) = context();
    script.state().stages = true;
    script.state().completes_late = true;
    let (queue, buffer, bytes) =
        (context.queue()?, context.buffer::<u8>(8 * MIB)?, vec![7; 8 * MIB]);
    queue.fill(&buffer, 0)?;
    // The last of these is the queue's 128th command, and so gets a marker.
    (1..128).try_for_each(|_| queue.write(buffer.slice(..100_000)?, &bytes[..100_000]))?;
    assert_eq!(script.state().records, 1);
    queue.write(&buffer, &bytes)?;
    assert_eq!(queue.read_vec(&buffer)?, bytes);
    Ok(())
}
