//! The adapter on drivers that are absent, newer, limited, failing or lost.
//!
//! These are the variants of the test driver, which `scripts/with-driver levelzero` selects. Each test
//! has a process to itself, and the driver ends that process if a rule is broken.

use std::process::ExitCode;
use std::ptr::null_mut;

use level_zero_sys as ze;
use libtest_mimic::Arguments;
use ur_core::native::Ownership;
use ur_core::{BufferOptions, Context, Device, Error, ErrorKind, Placement, Result};
use ur_levelzero::LevelZero;
use ur_tests::{Subject, Verdict};

fn device() -> Result<Device> {
    let devices = Device::from_adapter(&LevelZero::new())?;
    let found = devices.into_iter().find(|device| device.info().name.contains("test driver"));
    found.ok_or_else(|| Error::new(ErrorKind::DeviceNotFound, "the test driver is not loaded"))
}

fn reason_ends_with(expected: &str) -> Result<()> {
    let error = device().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DeviceNotFound);
    assert!(error.message().ends_with(expected), "{error}");
    Ok(())
}

fn a_loader_without_a_driver_is_reported() -> Result<()> {
    reason_ends_with("the loader found no driver with a device (0x78000001)")
}

fn a_device_that_cannot_compute_is_reported() -> Result<()> {
    reason_ends_with("lacks an engine that both computes and copies")
}

fn commands_keep_their_order() -> Result<()> {
    let subject = Subject::new(&device()?, &[]);
    for case in ur_tests::cases().iter().filter(|case| case.name().starts_with("queue/")) {
        assert_eq!(case.run(&subject), Verdict::Pass, "{}", case.name());
    }
    Ok(())
}

fn a_new_driver_orders_commands_itself() -> Result<()> {
    commands_keep_their_order()
}

fn a_new_driver_works_under_an_old_validation_layer() -> Result<()> {
    commands_keep_their_order()
}

fn shared_buffers_stay_on_the_host_where_they_would_migrate() -> Result<()> {
    let queue = Context::new([&device()?])?.queue()?;
    let options = BufferOptions::new().placement(Placement::Shared);
    let buffer = queue.context().buffer_with::<u8>(4, options)?;
    queue.fill(&buffer, 7)?;
    assert_eq!(*queue.map(&buffer)?, [7; 4]);
    Ok(())
}

fn a_lost_device_makes_every_call_an_error() -> Result<()> {
    let queue = Context::new([&device()?])?.queue()?;
    let buffer = queue.context().buffer::<u8>(4)?;
    let error = queue.fill(&buffer, 0xde).and_then(|()| queue.finish()).unwrap_err();
    assert_eq!((error.kind(), error.native_code()), (ErrorKind::DeviceLost, Some(0x7000_0001)));
    let later = [queue.fill(&buffer, 2), queue.read(&buffer, &mut [0; 4]), queue.finish()];
    assert_eq!(later.map(|call| call.unwrap_err().kind()), [ErrorKind::DeviceLost; 3]);
    Ok(())
}

fn patterns_do_not_pile_up_in_a_list() -> Result<()> {
    const FILLS: u32 = 1200;
    let context = Context::new([&device()?])?;
    let (private, shared) = (context.queue()?, context.queue()?);
    let handle = shared.native()?;
    // SAFETY: `shared` outlives the adopted queue, and the two are not used at the same time.
    let adopted = unsafe { context.adopt_queue(context.device(), handle, Ownership::Borrowed) }?;
    for queue in [&private, &shared, &adopted] {
        // Each fill overwrites all but one number of the one before, so any overtaking shows.
        let numbers = context.buffer::<u32>(FILLS as usize)?;
        (0..FILLS).try_for_each(|at| queue.fill(numbers.slice(at as usize..)?, at + 1))?;
        assert_eq!(queue.read_vec(&numbers)?, (1..=FILLS).collect::<Vec<_>>());
    }
    assert_eq!(shared.native()?, handle);
    Ok(())
}

fn a_copy_that_fails_between_its_pieces_fails_reads_of_its_target() -> Result<()> {
    const PITCH: usize = (1 << 30) + 16;
    let queue = Context::new([&device()?])?.queue()?;
    let (source, target) =
        (queue.context().buffer::<u8>(PITCH + 13)?, queue.context().buffer::<u8>(26)?);
    let error =
        queue.copy_rect(source.rect().row_pitch(PITCH), target.rect(), [13, 2, 1]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Driver);
    assert_eq!(queue.read_vec(&target).unwrap_err().kind(), ErrorKind::DependencyFailed);
    Ok(())
}

fn an_adopted_event_is_destroyed_only_after_its_signal() -> Result<()> {
    let (device, loader) = (device()?, ze::Loader::open().unwrap());
    let (context, native_device) = (device.native()?.context as _, device.native()?.device as _);
    let flags = ze::ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
    let (events, mut pool) =
        (ze::ze_event_pool_desc_t { flags, count: 2, ..Default::default() }, null_mut());
    // SAFETY: the context is the device's, which outlives the calls. The driver ends the
    // process if an event is destroyed too early, or its pool before it.
    unsafe {
        assert_eq!((loader.zeEventPoolCreate)(context, &events, 0, null_mut(), &mut pool), 0);
        let [mut gate, late] = [0, 1].map(|index| {
            let (signal, mut event) = (ze::ZE_EVENT_SCOPE_FLAG_HOST, null_mut());
            let description = ze::ze_event_desc_t { index, signal, ..Default::default() };
            assert_eq!((loader.zeEventCreate)(pool, &description, &mut event), 0);
            event
        });
        let create_list = || {
            let (description, mut list) =
                (ze::ze_command_queue_desc_t { ordinal: 1, ..Default::default() }, null_mut());
            assert_eq!(
                (loader.zeCommandListCreateImmediate)(
                    context,
                    native_device,
                    &description,
                    &mut list
                ),
                0
            );
            list
        };
        let (held, opener) = (create_list(), create_list());
        assert_eq!((loader.zeCommandListAppendBarrier)(held, late, 1, &mut gate), 0);
        drop(device.adopt_event(late as u64, 0, Ownership::Owned)?);
        assert_eq!((loader.zeCommandListAppendBarrier)(opener, gate, 0, null_mut()), 0);
        assert_eq!((loader.zeEventHostSynchronize)(late, u64::MAX), 0);
        drop(device.adopt_event(gate as u64, 0, Ownership::Owned)?);
        assert_eq!((loader.zeEventPoolDestroy)(pool), 0);
        assert_eq!([held, opener].map(|list| (loader.zeCommandListDestroy)(list)), [0; 2]);
    }
    Ok(())
}

fn a_host_wait_has_a_timeout() -> Result<()> {
    let queue = Context::new([&device()?])?.queue()?;
    let buffer = queue.context().buffer::<u8>(4)?;
    queue.with_event().fill(&buffer, 7)?.wait()?;
    assert_eq!(queue.read_vec(&buffer)?, [7; 4]);
    Ok(())
}

fn main() -> Result<ExitCode> {
    const VARIANT: &str = "ZE_TEST_DRIVER";
    let trials = ur_tests::alone![
        a_loader_without_a_driver_is_reported: [("ZE_ENABLE_ALT_DRIVERS", "/nonexistent.so")],
        a_device_that_cannot_compute_is_reported: [(VARIANT, "copy-only")],
        a_new_driver_orders_commands_itself: [(VARIANT, "1.7"), ("ZE_ENABLE_VALIDATION_LAYER", "0")],
        a_new_driver_works_under_an_old_validation_layer: [(VARIANT, "1.7")],
        shared_buffers_stay_on_the_host_where_they_would_migrate: [(VARIANT, "migrating")],
        a_lost_device_makes_every_call_an_error: [(VARIANT, "lost")],
        a_host_wait_has_a_timeout: [(VARIANT, "timed-waits")],
        patterns_do_not_pile_up_in_a_list: [(VARIANT, "few-patterns")],
        a_copy_that_fails_between_its_pieces_fails_reads_of_its_target: [(VARIANT, "refusing")],
        an_adopted_event_is_destroyed_only_after_its_signal,
    ];
    let trials = ur_tests::if_installed(device().map(|_| trials))?;
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
