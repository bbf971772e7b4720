//! When semaphores and the device are destroyed.
//!
//! The card takes a driver to be using every submitted semaphore until `vkDeviceWaitIdle`, as Mesa's
//! submit thread may.

use ash::vk::{self, Handle};
use libtest_mimic::Trial;
use ur_core::native::Ownership;
use ur_core::{Context, QueueOptions, Result};

use crate::{card, device};

pub(crate) fn trials() -> Vec<Trial> {
    ur_tests::alone![
        semaphores_are_reused_and_destroyed_only_with_the_idle_device,
        an_adopted_semaphore_is_destroyed_only_after_its_signal,
    ]
}

fn semaphores_are_reused_and_destroyed_only_with_the_idle_device() -> Result<()> {
    {
        let context = Context::new([&device()?])?;
        let (waiter, buffer) = (context.queue()?, context.buffer::<u32>(1)?);
        for round in 0..20 {
            let options = QueueOptions::new().profiling(true);
            context.queue_with(context.device(), options)?.fill(&buffer, round)?;
            assert_eq!(waiter.read_vec(&buffer)?, [round]);
        }
        assert!(card::calls().live_semaphores.len() < 10);
    }
    let calls = card::calls();
    assert_eq!(calls.destroyed_in_use, [""; 0]);
    assert_eq!(calls.live_semaphores.len(), 0);
    Ok(())
}

fn an_adopted_semaphore_is_destroyed_only_after_its_signal() -> Result<()> {
    let device = device()?;
    let functions = card::functions(device.native()?);
    let adopt_and_drop = |value| {
        let mut timeline =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
        // SAFETY: the device is alive, and the new semaphore is left to the runtime.
        unsafe {
            let semaphore = functions.create_semaphore(&info, None).unwrap();
            device.adopt_event(semaphore.as_raw(), value, Ownership::Owned).map(|_| semaphore)
        }
    };
    let semaphore = adopt_and_drop(1)?;
    assert!(card::calls().live_semaphores.contains(&semaphore));
    let signal = vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(1);
    // SAFETY: the semaphore is still alive, and its value is 0.
    unsafe { functions.signal_semaphore(&signal) }.unwrap();
    adopt_and_drop(0)?;
    assert_eq!(card::calls().live_semaphores.len(), 0);
    Ok(())
}
