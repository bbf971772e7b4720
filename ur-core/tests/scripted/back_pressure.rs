//! A producer that outruns the device waits.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use ur_core::Result;
use ur_core::native::Ownership;

use crate::adapter::{MIB, Script, context};

/// How many of `total` steps had returned when `producer`'s thread blocked on the paused device.
fn steps_until_blocked(script: &Script, total: u64, step: impl Fn() -> Result<()> + Sync) -> u64 {
    let (paused, steps) = (script.pause(), AtomicU64::new(0));
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..total).for_each(|_| step().map(|()| steps.fetch_add(1, Relaxed)).map(drop).unwrap())
        });
        script.await_blocked_thread();
        let seen = steps.load(Relaxed);
        drop(paused);
        seen
    })
}

#[test]
fn a_queue_takes_1024_commands_ahead_of_the_device() -> Result<()> {
    let (context, [script]) = context();
    let (queue, buffer) = (context.queue()?, context.buffer::<u8>(1)?);
    assert_eq!(steps_until_blocked(&script, 5000, || queue.fill(&buffer, 1)), 1024);
    assert_eq!(script.state().commands, 5000);
    Ok(())
}

#[test]
fn held_back_commands_count_too() -> Result<()> {
    let (context, [slow, script]) = context();
    let (queue, buffer) = (context.queue_on(&context.devices()[1])?, context.buffer::<u8>(1)?);
    let (paused, steps) = (slow.pause(), AtomicU64::new(0));
    queue.after(&[&context.queue()?.marker()?]).barrier()?;
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..5000 {
                queue.fill(&buffer, 1).unwrap();
                // Nothing reaches the device until the other one is done, and then the bound is off.
                let ahead = steps.fetch_add(1, Relaxed) + 1 - script.state().commands;
                assert!(ahead <= 1024, "{ahead} commands were held back");
            }
        });
        while steps.load(Relaxed) < 1023 {
            thread::yield_now();
        }
        assert_eq!(script.state().commands, 0);
        drop(paused);
    });
    queue.finish()?;
    assert_eq!(script.state().commands, 5000);
    Ok(())
}

#[test]
fn dropped_buffers_that_are_still_in_use_are_bounded() -> Result<()> {
    let (context, [script]) = context();
    let queue = context.queue()?;
    let step = || queue.fill(context.buffer::<u8>(8 * MIB)?.slice(..)?, 1);
    assert_eq!(steps_until_blocked(&script, 12, step), 9);
    Ok(())
}

#[test]
fn dropped_queues_that_are_still_at_work_are_bounded() -> Result<()> {
    let (context, [script]) = context();
    assert_eq!(steps_until_blocked(&script, 300, || context.queue()?.marker().map(drop)), 256);
    Ok(())
}

/// Only this thread can end the event, so any wait here would never return.
#[test]
fn nothing_waits_for_room_behind_a_foreign_event() -> Result<()> {
    let (context, [script]) = context();
    let _paused = script.pause();
    // SAFETY: the scripted adapter takes any handle.
    let foreign = unsafe { context.device().adopt_event(1, 0, Ownership::Borrowed) }?;
    let queue = context.queue()?;
    for _ in 0..12 {
        queue.after(&[&foreign]).fill(context.buffer::<u8>(8 * MIB)?.slice(..1)?, 1)?;
    }
    (0..2000).try_for_each(|_| queue.after(&[]).barrier())?;
    (0..300).try_for_each(|_| context.queue()?.after(&[&foreign]).barrier())?;
    assert_eq!(script.state().commands, 0);
    Ok(())
}
