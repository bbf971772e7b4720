//! The adapter on drivers that are absent, new, feeble or lost: the variants of the test driver,
//! which `scripts/with-driver levelzero` names.

use std::process::ExitCode;

use libtest_mimic::Arguments;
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

fn a_loader_without_a_driver_is_a_reason() -> Result<()> {
    reason_ends_with("the loader found no driver with a device (0x78000001)")
}

fn a_device_that_cannot_compute_is_a_reason() -> Result<()> {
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

fn main() -> Result<ExitCode> {
    const VARIANT: &str = "ZE_TEST_DRIVER";
    let trials = ur_tests::alone![
        a_loader_without_a_driver_is_a_reason: [("ZE_ENABLE_ALT_DRIVERS", "/nonexistent.so")],
        a_device_that_cannot_compute_is_a_reason: [(VARIANT, "copy-only")],
        a_new_driver_orders_commands_itself: [(VARIANT, "1.7"), ("ZE_ENABLE_VALIDATION_LAYER", "0")],
        a_new_driver_works_under_an_old_validation_layer: [(VARIANT, "1.7")],
        shared_buffers_stay_on_the_host_where_they_would_migrate: [(VARIANT, "migrating")],
        a_lost_device_makes_every_call_an_error: [(VARIANT, "lost")],
    ];
    let trials = ur_tests::if_installed(device().map(|_| trials))?;
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
