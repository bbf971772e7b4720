//! Native handles. The other code is the runtime again, which adopts what it has given out.

use ur_core::native::Ownership::Borrowed;
use ur_core::{Arg, Context, ContextOptions, ErrorKind, Queue};

use crate::case::{Checked, Stop, named};
use crate::delay::SlowWork;
use crate::expect::{code, ensure, refused, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    let cases = [
        named!["shared_memory": a_native_buffer_can_be_adopted],
        named!["queue": a_native_queue_can_be_adopted],
        named!["event": a_native_event_can_be_adopted],
    ];
    cases.concat()
}

fn offered<T>(outcome: ur_core::Result<T>) -> Checked<T> {
    outcome.map_err(|error| match error.kind() {
        ErrorKind::Unsupported => Stop::Skip(error.message().into()),
        _ => error.into(),
    })
}

/// Its buffers start at their allocations' first bytes.
fn unpooled(subject: &Subject) -> Checked<Queue> {
    Ok(Context::with_options([subject.device()], ContextOptions::new().pooling(false))?.queue()?)
}

fn a_native_buffer_can_be_adopted(subject: &Subject) -> Checked {
    let (owner, device) = (unpooled(subject)?, subject.device());
    let peer = subject.peers()?.pop().expect("there are peers");
    let (context, buffer) = (Context::new([&peer, device])?, owner.context().buffer::<u32>(1000)?);
    owner.fill(buffer.slice(..500)?, 7)?;
    owner.share(&[Arg::read_write(&buffer)])?;
    owner.finish()?;
    let native = offered(buffer.native(device))?;
    // SAFETY: the buffer is idle until the adopted one is gone, and a null handle is refused.
    let adopt = |handle| unsafe { context.adopt_buffer::<u32>(device, handle, 1000, Borrowed) };
    let adopted = offered(adopt(native.handle + native.offset))?;
    ensure!(offered(device.native())?.context != 0, "the device has no native context");
    refused("a null buffer", code::NULL_HANDLE, adopt(0))?;
    context.queue_on(device)?.fill(adopted.slice(400..600)?, 8)?;
    context.queue_on(&peer)?.fill(adopted.slice(900..)?, 9)?;
    drop(adopted);
    let expected = [vec![7; 400], vec![8; 200], vec![0; 300], vec![9; 100]].concat();
    same("the native buffer", &owner.read_vec(&buffer)?, &expected)
}

/// The two queues know nothing of each other, so only the native one orders their work.
fn a_native_queue_can_be_adopted(subject: &Subject) -> Checked {
    let (owner, device) = (unpooled(subject)?, subject.device());
    let (context, handle) = (owner.context(), offered(owner.native())?);
    // SAFETY: the owner outlives it, and is not used at the same time.
    let twin = offered(unsafe { context.adopt_queue(device, handle, Borrowed) })?;
    let (slow, buffer, copy) =
        (SlowWork::new(&owner)?, context.buffer::<u8>(64)?, context.buffer::<u8>(64)?);
    // SAFETY: the buffer outlives it, and `share` orders their uses.
    let alias =
        unsafe { context.adopt_buffer::<u8>(device, buffer.native(device)?.handle, 64, Borrowed) }?;
    slow.enqueue(&owner)?;
    owner.fill(&buffer, 1)?;
    owner.share(&[Arg::read_write(&buffer)])?;
    twin.copy(&alias, &copy)?;
    slow.enqueue(&twin)?;
    twin.fill(&alias, 2)?;
    twin.share(&[])?;
    owner.share(&[Arg::read_write(&buffer)])?;
    same("what the owner sees", &context.queue()?.read_vec(&buffer)?, &[2; 64])?;
    same("what the twin saw", &twin.read_vec(&copy)?, &[1; 64])?;
    drop((alias, twin));
    same("the owner, afterwards", &owner.read_vec(&buffer)?, &[2; 64])
}

fn a_native_event_can_be_adopted(subject: &Subject) -> Checked {
    let [busy, queue] = subject.queues()?;
    SlowWork::new(&busy)?.enqueue(&busy)?;
    let event = busy.marker()?;
    let native = offered(event.native())?;
    // SAFETY: `native` is kept until all that waits for it has done so.
    let adopted = unsafe { subject.device().adopt_event(native.handle, native.value, Borrowed) }?;
    let later = queue.after(&[&adopted]).with_event().barrier().and_then(|later| later.wait());
    adopted.wait().and(later)?;
    ensure!(event.is_complete()?, "the adopted event ended before the one that it stands for");
    Ok(())
}
