//! The adapter on a simulated discrete card: the suite, and what can be counted or made to fail.

#[expect(non_snake_case, reason = "the wrappers have Vulkan's names")]
#[expect(
    clippy::undocumented_unsafe_blocks,
    reason = "each passes on what a Vulkan call was given"
)]
mod card;

use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use ash::vk;
use ur_core::{Context, ContextOptions, Device, ErrorKind, Queue, Result};

fn device() -> Result<Device> {
    let absent = || ur_core::Error::new(ErrorKind::DeviceNotFound, "there is no Vulkan loader");
    let devices = Device::from_adapter(&card::adapter().ok_or_else(absent)?)?;
    let on_cpu = devices.into_iter().find(|device| device.info().name.starts_with("llvmpipe"));
    on_cpu.ok_or_else(|| ur_core::Error::new(ErrorKind::DeviceNotFound, "there is no lavapipe"))
}

fn queue() -> Result<Queue> {
    Context::new([&device()?])?.queue()
}

fn commands_start_by_themselves_and_share_submits_while_the_device_is_busy() -> Result<()> {
    let queue = queue()?;
    let buffer = queue.context().buffer::<u32>(500)?;
    queue.fill(&buffer, 0)?;
    assert_eq!(card::SUBMITS.swap(0, Relaxed), 1, "an idle device should be given work at once");
    queue.fill(&buffer, 1)?;
    while card::SUBMITS.swap(0, Relaxed) == 0 {
        thread::yield_now();
    }
    card::BUSY.store(true, Relaxed);
    let filled = (0..500).try_for_each(|at| queue.fill(buffer.slice(at..=at)?, at as u32));
    let while_busy = card::SUBMITS.load(Relaxed);
    card::BUSY.store(false, Relaxed);
    filled.and(queue.finish())?;
    let in_all = card::SUBMITS.load(Relaxed);
    assert!(
        while_busy <= 1 && in_all <= 2,
        "500 fills took {while_busy} and then {in_all} submits"
    );
    assert_eq!(queue.read_vec(&buffer)?, Vec::from_iter(0..500));
    Ok(())
}

fn only_conflicts_get_barriers() -> Result<()> {
    let queue = queue()?;
    let buffer = queue.context().buffer::<u32>(200)?;
    queue.fill(&buffer, 1)?;
    queue.finish()?;
    for at in 1..40 {
        queue.copy(buffer.slice(..1)?, buffer.slice(at..=at)?)?;
        queue.fill_pattern(buffer.bytes().slice(400 + 3 * at..403 + 3 * at)?, &[1, 2, 3])?;
    }
    queue.finish()?;
    assert_eq!(card::BARRIERS.load(Relaxed), 0);
    card::BUSY.store(true, Relaxed);
    let filled = (0..20).try_for_each(|value| queue.fill(&buffer, value));
    card::BUSY.store(false, Relaxed);
    // Up to three of them begin a batch, which follows the barrier that ended the one before.
    assert!((16..20).contains(&card::BARRIERS.load(Relaxed)));
    filled
}

fn command_buffers_and_staging_memory_are_recycled() -> Result<()> {
    let queue = queue()?;
    let buffer = queue.context().buffer::<u8>(3000)?;
    let allocations = || Vec::from_iter(card::ALLOCATIONS.lock().unwrap().keys().copied());
    let round = |value| -> Result<()> {
        queue.fill_pattern(&buffer, &[value, 1, 2])?;
        assert_eq!(queue.read_vec(&buffer)?, [value, 1, 2].repeat(1000));
        Ok(())
    };
    round(0)?;
    let before = allocations();
    (0..=255).try_for_each(round)?;
    assert_eq!(allocations(), before);
    assert!(card::COMMAND_BUFFERS.load(Relaxed) <= 2);
    Ok(())
}

fn thousands_of_buffers_share_a_few_allocations_and_give_them_back() -> Result<()> {
    let device = device()?;
    for (pooling, size) in [(true, 64 << 10), (true, 300 << 10), (false, 100), (false, 300 << 10)] {
        let context = Context::with_options([&device], ContextOptions::new().pooling(pooling))?;
        let buffers = (0..5000).map(|_| context.buffer::<u8>(size)).collect::<Result<Vec<_>>>()?;
        assert!(card::ALLOCATIONS.lock().unwrap().len() < card::MOST_ALLOCATIONS / 4);
        drop(buffers);
        device.trim();
        assert_eq!(card::ALLOCATIONS.lock().unwrap().len(), 0);
    }
    Ok(())
}

fn a_failed_submit_fails_its_work_and_the_queue_goes_on() -> Result<()> {
    let queue = queue()?;
    let (buffer, other) = (queue.context().buffer::<u32>(4)?, queue.context().queue()?);
    card::SUBMIT_FAILURE.store(vk::Result::ERROR_OUT_OF_HOST_MEMORY.as_raw(), Relaxed);
    let event = queue.with_event().fill(&buffer, 1)?;
    card::SUBMIT_FAILURE.store(0, Relaxed);
    assert_eq!(other.read_vec(&buffer).unwrap_err().kind(), ErrorKind::DependencyFailed);
    assert_eq!(event.wait().unwrap_err().kind(), ErrorKind::OutOfHostMemory);
    assert_eq!(queue.finish().unwrap_err().kind(), ErrorKind::OutOfHostMemory);
    queue.fill(&buffer, 2)?;
    assert_eq!(queue.read_vec(&buffer)?, [2; 4]);
    Ok(())
}

fn a_lost_device_makes_every_call_an_error() -> Result<()> {
    let queue = queue()?;
    let buffer = queue.context().buffer::<u32>(4)?;
    card::SUBMIT_FAILURE.store(vk::Result::ERROR_DEVICE_LOST.as_raw(), Relaxed);
    let error = queue.fill(&buffer, 1).and_then(|()| queue.finish()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "finish: vkQueueSubmit failed: ERROR_DEVICE_LOST (vulkan code -4)"
    );
    let later = [
        queue.fill(&buffer, 2),
        queue.read_vec(&buffer).map(drop),
        queue.context().queue().map(drop),
        queue.context().buffer::<u8>(1).map(drop),
    ];
    assert_eq!(later.map(|call| call.unwrap_err().kind()), [ErrorKind::DeviceLost; 4]);
    Ok(())
}

fn a_device_without_a_required_feature_is_a_reason() -> Result<()> {
    card::LACKS_BYTE_ACCESS.store(true, Relaxed);
    let error = device().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DeviceNotFound);
    assert!(error.message().ends_with("lacks the feature storageBuffer8BitAccess"), "{error}");
    Ok(())
}

fn main() -> Result<ExitCode> {
    let alone = ur_tests::alone![
        commands_start_by_themselves_and_share_submits_while_the_device_is_busy,
        only_conflicts_get_barriers,
        command_buffers_and_staging_memory_are_recycled,
        thousands_of_buffers_share_a_few_allocations_and_give_them_back,
        a_failed_submit_fails_its_work_and_the_queue_goes_on,
        a_lost_device_makes_every_call_an_error,
        a_device_without_a_required_feature_is_a_reason,
    ];
    let (alone, devices) = ur_tests::if_installed(device().map(|device| (alone, vec![device])))?;
    Ok(ur_tests::main_with(alone, &devices))
}
