//! Futures, callbacks and held-back commands, which the runtime's own threads serve.

use std::collections::HashSet;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{self, Wake, Waker};
use std::thread::{self, ThreadId};
use std::time::Duration;

use ur_core::{Event, Result};

use crate::adapter::{MIB, context};
use crate::cost::{was_freed, watch_for_free};

/// Only a test that fails waits this long.
const LIMIT: Duration = Duration::from_secs(60);

/// Reports the thread that wakes it, and then perhaps panics.
struct Reporter {
    woken_on: mpsc::Sender<ThreadId>,
    panics: bool,
}

impl Wake for Reporter {
    fn wake(self: Arc<Self>) {
        self.woken_on.send(thread::current().id()).unwrap();
        assert!(!self.panics, "this waker is meant to panic");
    }
}

/// Polls a pending event as a task would.
fn await_with(mut event: Event, woken_on: &mpsc::Sender<ThreadId>, panics: bool) {
    let waker = Waker::from(Arc::new(Reporter { woken_on: woken_on.clone(), panics }));
    assert!(Pin::new(&mut event).poll(&mut task::Context::from_waker(&waker)).is_pending());
}

#[test]
fn a_waker_that_panics_stops_no_later_future_or_callback() -> Result<()> {
    let (context, [script]) = context();
    let (sender, woken) = mpsc::channel();
    for _ in 0..3 {
        let (queue, paused, called) = (context.queue()?, script.pause(), sender.clone());
        await_with(queue.marker()?, &sender, true);
        await_with(queue.marker()?, &sender, false);
        queue.marker()?.on_complete(move |_| called.send(thread::current().id()).unwrap());
        drop(paused);
        (0..3).for_each(|_| _ = woken.recv_timeout(LIMIT).unwrap());
    }
    Ok(())
}

#[test]
fn one_thread_wakes_the_futures_of_all_of_a_devices_queues() -> Result<()> {
    let (context, [script]) = context();
    let ((sender, woken), paused) = (mpsc::channel(), script.pause());
    let queues = (0..200).map(|_| context.queue()).collect::<Result<Vec<_>>>()?;
    for queue in &queues {
        await_with(queue.marker()?, &sender, false);
    }
    drop(paused);
    let threads: HashSet<_> = queues.iter().map(|_| woken.recv_timeout(LIMIT).unwrap()).collect();
    assert_eq!(threads.len(), 1);
    Ok(())
}

#[test]
fn queues_that_wait_for_another_device_take_few_threads_and_hold_up_no_other() -> Result<()> {
    let (context, [slow, script]) = context();
    script.state().stages = true;
    let (device, paused) = (&context.devices()[1], slow.pause());
    let (late, buffer) = (context.queue()?.marker()?, context.buffer::<u8>(1)?);
    let queues = (0..200).map(|_| context.queue_on(device)).collect::<Result<Vec<_>>>()?;
    queues.iter().try_for_each(|queue| queue.after(&[&late]).barrier())?;

    let transfer = context.queue_on(device)?.write_async(&buffer, vec![1])?;
    assert!(transfer.event().wait_timeout(LIMIT)?);
    assert!(slow.state().blocked <= 3, "{} threads are waiting", slow.state().blocked);
    drop(paused);
    queues.iter().try_for_each(|queue| queue.finish())
}

#[test]
fn a_long_chain_of_queues_takes_no_deep_stack() {
    let chain = || -> Result<()> {
        let (context, [script]) = context();
        let queues = (0..3000).map(|_| context.queue()).collect::<Result<Vec<_>>>()?;
        let paused = script.pause();
        let mut last = queues[0].marker()?;
        for queue in &queues[1..] {
            last = queue.after(&[&last]).with_event().barrier()?;
        }
        drop(paused);
        queues[2999].finish()?;
        assert_eq!(script.state().device_waits, 2999);
        Ok(())
    };
    thread::Builder::new().stack_size(256 << 10).spawn(chain).unwrap().join().unwrap().unwrap();
}

#[test]
fn a_dropped_transfer_frees_its_memory_while_a_callback_blocks() -> Result<()> {
    let (context, [script]) = context();
    let (queue, buffer) = (context.queue()?, context.buffer::<u8>(MIB)?);
    let (release, released) = mpsc::channel::<()>();
    queue.marker()?.on_complete(move |_| _ = released.recv());
    let (data, paused) = (vec![1; MIB], script.pause());
    watch_for_free(data.as_ptr());
    drop(queue.write_async(&buffer, data)?);
    assert!(!was_freed());
    drop(paused);
    let is_freed_soon = (0..LIMIT.as_millis()).any(|_| {
        thread::sleep(Duration::from_millis(1));
        was_freed()
    });
    drop(release);
    assert!(is_freed_soon);
    Ok(())
}
