//! Cases for futures, callbacks, time-outs, and transfers that do not block. Most hold a queue behind a
//! closed gate, so a call that wrongly blocks never returns.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::{mem, thread};

use ur_core::TransferError;

use crate::case::{Checked, Stop, named};
use crate::delay::{Gate, SlowWork};
use crate::expect::{code, ensure, refused, same};
use crate::model::{KIB, MIB, noise};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    let events = named!["event":
        is_a_future_that_ignores_later_work,
        a_wait_can_time_out,
        callbacks_run_once_and_in_order,
        a_late_callback_may_release_the_last_reference,
        callbacks_may_enqueue_wait_and_drop,
        callbacks_and_futures_get_a_failure,
    ];
    let transfers =
        named!["transfer": owned_vectors_do_not_block, a_dropped_or_forgotten_one_still_ends];
    [events, transfers, named!["queue": room_can_be_awaited]].concat()
}

/// A waker that sends a message.
struct Signal(mpsc::Sender<()>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// An executor that polls only when it is woken. It calls `pending` the first time that it must wait.
fn block_on<T>(future: impl Future<Output = T>, pending: impl FnOnce()) -> T {
    let ((sender, woken), mut future, mut pending) = (mpsc::channel(), pin!(future), Some(pending));
    let waker = Waker::from(Arc::new(Signal(sender)));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        pending.take().into_iter().for_each(|pending| pending());
        woken.recv().expect("the waker is held here");
    }
}

fn received<T>(receiver: &mpsc::Receiver<T>) -> Checked<T> {
    receiver.recv().map_err(|_| Stop::Fail("a callback was dropped and never called".into()))
}

fn is_a_future_that_ignores_later_work(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (slow, first) = (SlowWork::new(&queue)?, Gate::across(&queue)?);
    slow.enqueue(&queue)?;
    let (early, second) = (queue.marker()?, Gate::across(&queue)?);
    let late = queue.marker()?;
    // The later event is watched first.
    late.on_complete(drop);
    block_on(early.clone(), || first.open())?;
    ensure!(early.is_complete()? && !late.is_complete()?, "the wrong event is complete");
    Ok(block_on(late, || second.open())?)
}

fn a_wait_can_time_out(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (slow, gate) = (SlowWork::new(&queue)?, Gate::across(&queue)?);
    slow.enqueue(&queue)?;
    let event = queue.marker()?;
    for limit in [Duration::ZERO, Duration::from_millis(20)] {
        ensure!(!event.wait_timeout(limit)?, "an event behind a closed gate ended in {limit:?}");
    }
    gate.open();
    ensure!(
        event.wait_timeout(Duration::MAX)? && event.is_complete()?,
        "an endless wait timed out"
    );
    Ok(())
}

fn callbacks_run_once_and_in_order(subject: &Subject) -> Checked {
    let (queue, (sender, receiver)) = (subject.queue()?, mpsc::channel());
    let (buffer, gate) = (queue.context().buffer::<u8>(64 * KIB)?, Gate::across(&queue)?);
    for index in 0..200 {
        let (event, sender) = (queue.with_event().fill(&buffer, index)?, sender.clone());
        event.clone().on_complete(move |outcome| {
            let _ =
                sender.send((index, outcome.is_ok() && matches!(event.is_complete(), Ok(true))));
        });
    }
    ensure!(receiver.try_recv().is_err(), "a callback ran before its event");
    drop((gate, sender));
    same(
        "the callbacks",
        &receiver.iter().collect::<Vec<_>>(),
        &(0..200).map(|index| (index, true)).collect::<Vec<_>>(),
    )
}

fn a_late_callback_may_release_the_last_reference(subject: &Subject) -> Checked {
    let (event, (sender, receiver)) = (subject.queue()?.marker()?, mpsc::channel());
    event.wait()?;
    let (last, (dropped, wait_for_drop)) = (event.clone(), mpsc::channel::<()>());
    event.on_complete(move |outcome| {
        let _ = wait_for_drop.recv();
        drop(last);
        let _ = sender.send((outcome, thread::current().id()));
    });
    drop((event, dropped));
    let (outcome, caller) = received(&receiver)?;
    ensure!(caller != thread::current().id(), "the callback ran on the thread that added it");
    ensure!(receiver.recv().is_err(), "the callback ran twice");
    Ok(outcome?)
}

/// A callback must not wait for room in the queue: behind the gate, that would never end.
fn callbacks_may_enqueue_wait_and_drop(subject: &Subject) -> Checked {
    let (queue, (sender, receiver)) = (subject.queue()?, mpsc::channel());
    let buffer = queue.context().buffer::<u32>(1)?;
    queue.marker()?.on_complete(move |_| {
        let body = move || -> Checked<Vec<u32>> {
            let gate = Gate::across(&queue)?;
            (1..=3000).try_for_each(|value| queue.fill(&buffer, value))?;
            gate.open();
            Ok(queue.read_vec(&buffer)?)
        };
        let _ = sender.send(body());
    });
    same("what the callback read", &received(&receiver)??, &[3000])
}

/// Expects an error with this oneAPI result code, which gives the vector back unchanged.
fn refused_with_data<T>(
    what: &str,
    code: u32,
    outcome: Result<T, TransferError<u8>>,
    data: &[u8],
) -> Checked {
    if let Err(failure) = &outcome {
        same(what, &failure.data, data)?;
    }
    refused(what, code, outcome.map_err(Into::into)).map(drop)
}

fn callbacks_and_futures_get_a_failure(subject: &Subject) -> Checked {
    let (queue, (sender, receiver)) = (subject.queue()?, mpsc::channel());
    let gate = Gate::across(&queue)?;
    let transfer = queue.write_async(&queue.context().buffer::<u8>(4)?, vec![1, 2, 3, 4])?;
    let read = queue.read_async(&queue.context().buffer::<u8>(4)?, vec![0; 4])?;
    transfer.event().on_complete(move |outcome| _ = sender.send(outcome));
    refused_with_data(
        "the transfer",
        code::FAILED_EVENT,
        block_on(transfer, || gate.fail()),
        &[1, 2, 3, 4],
    )?;
    refused("the read", code::FAILED_EVENT, block_on(read, || ()).map_err(Into::into))?;
    refused("the callback's outcome", code::FAILED_EVENT, received(&receiver)?).map(drop)
}

/// Any call here that blocked on the gate would never return.
fn owned_vectors_do_not_block(subject: &Subject) -> Checked {
    let [upload, download] = subject.queues()?;
    for size in [1, 100 * KIB, 9 * MIB] {
        let (buffer, bytes) = (upload.context().buffer::<u8>(size)?, noise(size, size));
        let longer = noise(size + 1, 1);
        refused_with_data(
            "a longer write",
            code::SIZE,
            upload.write_async(&buffer, longer.clone()),
            &longer,
        )?;
        refused_with_data(
            "a longer read",
            code::SIZE,
            upload.read_async(&buffer, longer.clone()),
            &longer,
        )?;
        let gate = Gate::across(&upload)?;
        let (write, read) = (
            upload.write_async(&buffer, bytes.clone())?,
            download.read_async(&buffer, vec![0; size])?,
        );
        same("what was read", &block_on(read, || gate.open())?, &bytes)?;
        same("what was written", &write.wait()?, &bytes)?;
    }
    Ok(())
}

fn a_dropped_or_forgotten_one_still_ends(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (buffer, bytes) = (queue.context().buffer::<u8>(8 * KIB)?, noise(8 * KIB, 1));
    let gate = Gate::across(&queue)?;
    drop(queue.write_async(buffer.slice(..4 * KIB)?, bytes[..4 * KIB].into())?);
    mem::forget(queue.write_async(buffer.slice(4 * KIB..)?, bytes[4 * KIB..].into())?);
    drop(queue.read_async(buffer.slice(..4 * KIB)?, vec![0; 4 * KIB])?);
    // These would get the vectors' memory if it had been freed.
    let new_vectors = [(); 4].map(|()| vec![0xee_u8; 4 * KIB]);
    gate.open();
    same("the buffer", &queue.read_vec(&buffer)?, &bytes)?;
    same("other vectors", &new_vectors.concat(), &[0xee; 16 * KIB])
}

fn room_can_be_awaited(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (buffer, gate) = (queue.context().buffer::<u32>(1)?, Gate::across(&queue)?);
    let producer = async {
        for value in 1..=3000 {
            queue.room().await;
            queue.fill(&buffer, value)?;
        }
        queue.read_async(&buffer, vec![0])?.await.map_err(Stop::from)
    };
    same("the last fill", &block_on(producer, || gate.open())?, &[3000])
}
