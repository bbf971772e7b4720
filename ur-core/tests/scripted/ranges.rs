//! Only the bytes that a command needs are zeroed or moved, and a long history costs nothing.

use ur_core::{Arg, BufferOptions, Rect, Result};

use crate::adapter::{MIB, Script, context};
use crate::cost::live_bytes;

/// The bytes that the device's commands have written since the last call.
fn written(script: &Script) -> u64 {
    std::mem::take(&mut script.state().bytes_written)
}

#[test]
fn zeroing_is_skipped_for_exactly_the_bytes_that_a_command_covers() -> Result<()> {
    let (context, [script]) = context();
    let (queue, buffer) = (context.queue()?, context.buffer::<u8>(1000)?);
    queue.fill(buffer.slice(100..200)?, 1)?;
    assert_eq!(written(&script), 100);
    // The 90 bytes from the rect's first to its last are zeroed, as it has gaps.
    queue.write_rect(buffer.slice(500..)?.rect().row_pitch(20), Rect::new([2; 50]), [10, 5, 1])?;
    assert_eq!(written(&script), 90 + 50);
    let mut expected = vec![0; 1000];
    expected[100..200].fill(1);
    expected[500..600].chunks_mut(20).for_each(|row| row[..10].fill(2));
    assert_eq!(queue.read_vec(&buffer)?, expected);
    assert_eq!(written(&script), (1000 - 100 - 90) + 1000);
    Ok(())
}

#[test]
fn only_stale_bytes_move_between_devices() -> Result<()> {
    let (context, [first, second]) = context();
    let queues = [context.queue()?, context.queue_on(&context.devices()[1])?];
    let buffer = context.buffer::<u8>(MIB)?;
    queues[0].fill(&buffer, 1)?;
    queues[1].read_vec(&buffer)?;
    written(&first);
    written(&second);
    for round in 2..5 {
        queues[0].fill(buffer.slice(..10)?, round)?;
        queues[1].fill(buffer.slice(MIB - 20..)?, round)?;
    }
    assert_eq!([written(&first), written(&second)], [30, 60]);
    let found = queues[1].read_vec(&buffer)?;
    assert!(found == [vec![4; 10], vec![1; MIB - 30], vec![4; 20]].concat());
    assert_eq!([written(&first), written(&second)], [10, 10 + MIB as u64]);
    Ok(())
}

#[test]
fn a_buffer_that_is_shared_with_other_code_counts_whole() -> Result<()> {
    let (context, [script]) = context();
    let (first, second, buffer) = (context.queue()?, context.queue()?, context.buffer::<u8>(8)?);
    let _paused = script.pause();
    first.fill(buffer.slice(..4)?, 1)?;
    second.fill(buffer.slice(4..)?, 1)?;
    assert_eq!(script.state().device_waits, 0);
    second.share(&[Arg::read(buffer.slice(4..)?)])?;
    assert_eq!(script.state().device_waits, 1);
    Ok(())
}

#[test]
fn a_wait_for_a_write_of_the_whole_covers_no_later_command_on_a_part() -> Result<()> {
    let (context, [script]) = context();
    let (first, second, arena) = (context.queue()?, context.queue()?, context.buffer::<u8>(8)?);
    let _paused = script.pause();
    first.fill(&arena, 1)?;
    first.fill(arena.slice(..2)?, 2)?;
    first.fill(arena.slice(2..4)?, 3)?;
    assert_eq!(script.state().records, 1);
    second.fill(arena.slice(4..)?, 4)?;
    // The one new marker is the second queue's own.
    let state = script.state();
    assert_eq!((state.device_waits, state.records), (1, 2));
    Ok(())
}

#[test]
fn no_address_or_handle_leaves_while_zeroing_is_owed() -> Result<()> {
    let (context, _) = context::<1>();
    let (queue, device) = (context.queue()?, context.device());
    for by_address in [true, false] {
        let buffer = context.buffer_with::<u8>(4, BufferOptions::new().addressable(true))?;
        queue.write(buffer.slice(..1)?, &[1])?;
        let view = buffer.view(2..)?;
        let address = match by_address {
            true => view.address(device)?,
            false => view.native(device).map(|native| native.handle + native.offset)?,
        };
        // SAFETY: the adapter's addresses are the host's, and no command is in flight.
        unsafe { std::ptr::with_exposed_provenance_mut::<u8>(address as usize).write(7) };
        assert_eq!(queue.read_vec(&buffer)?, [1, 0, 7, 0]);
    }
    Ok(())
}

#[test]
fn an_address_waits_for_a_zeroing_that_is_in_flight() -> Result<()> {
    let (context, [script]) = context();
    let new = context.buffer_with::<u8>(4, BufferOptions::new().addressable(true))?;
    let (queue, paused) = (context.queue()?, script.pause());
    queue.copy(&new, &context.buffer(4)?)?;
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| new.address(context.device()));
        script.await_blocked_thread();
        drop(paused);
        asking.join().unwrap().map(drop)
    })
}

#[test]
fn the_record_of_a_buffer_follows_the_work_in_flight_and_not_its_history() -> Result<()> {
    let (context, _) = context::<1>();
    let (queues, buffer) = ([context.queue()?, context.queue()?], context.buffer::<u8>(100_000)?);
    queues[0].fill(&buffer, 0)?;
    let before = live_bytes();
    for at in 0..buffer.len() / 2 {
        queues[at % 2].fill(buffer.slice(2 * at..=2 * at)?, 1)?;
    }
    // A record of every range would take over ten megabytes.
    assert!(live_bytes() - before < MIB as i64, "{} bytes", live_bytes() - before);
    assert!(queues[1].read_vec(&buffer)? == [1, 0].repeat(buffer.len() / 2));
    Ok(())
}
