//! The adapter on Intel's real driver in simulation, which checks each call and executes nothing.
//! So no bytes are compared here: every route has to be accepted, and every wait has to end.

use std::env;
use std::process::Command;

use ur_core::{
    Arg, BufferOptions, Context, Device, DeviceKind, ErrorKind, Grid, Placement, QueueOptions,
    Result, Source,
};
use ur_levelzero::LevelZero;

/// Runs a test of this program again in a child process, on the simulated driver. Returns false in
/// that child.
fn ran_in_child(test: &str) -> bool {
    if env::var_os("SetCommandStreamReceiver").is_some() {
        return false;
    }
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/with-driver"))
        .arg("simulated")
        .arg(env::current_exe().unwrap())
        .args(["--exact", test])
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if printed.contains("run scripts/install-drivers")
        && env::var_os("UR_REQUIRE_DRIVERS").is_none()
    {
        eprintln!("there is nothing to test: {printed}");
    } else {
        assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    }
    true
}

#[test]
fn intels_driver_accepts_every_route() -> Result<()> {
    if ran_in_child("intels_driver_accepts_every_route") {
        return Ok(());
    }
    let device = Device::from_adapter(&LevelZero::new())?.remove(0);
    assert!(device.info().name.starts_with("Intel(R) Graphics"), "{device}");
    assert_eq!(device.info().kind, DeviceKind::Gpu);
    let context = Context::new([&device])?;
    let (first, second) = (context.queue()?, context.queue()?);
    let (a, b) = (context.buffer::<u8>(600_000)?, context.buffer::<u8>(600_000)?);
    for (length, offset) in [(1, 3), (2, 2), (4, 0), (16, 16), (128, 0), (256, 0), (4, 1), (3, 0)] {
        let pattern = (0..length).map(|at| at as u8).collect::<Vec<_>>();
        first.fill_pattern(a.slice(offset..offset + 1000 * length)?, &pattern)?;
    }
    // More patterns than one list takes.
    (0..300_u32)
        .try_for_each(|value| first.fill_pattern(a.slice(..4)?, &(value + 1).to_le_bytes()))?;
    let copied = second.with_event().copy(a.slice(1..1001)?, b.slice(2..1002)?)?;
    for region in [[1, 100, 1], [33, 7, 1], [64, 4, 5]] {
        let source = a.rect().at(3, 1, 0).row_pitch(100).slice_pitch(10_100);
        first.after(&[&copied]).copy_rect(source, b.rect().row_pitch(64), region)?;
        second.read_rect(source, ur_core::Rect::new(&mut [0; 2000]), region)?;
    }
    first.write(&a, &vec![1; a.len()])?;
    assert_eq!(second.map_mut(b.slice(..100)?)?.len(), 100);
    copied.wait()?;

    let timed = context.queue_with(&device, QueueOptions::new().profiling(true))?;
    let shared = context.buffer_with::<u32>(
        1000,
        BufferOptions::new().placement(Placement::Shared).uncached(true),
    )?;
    // SAFETY: `scripts/make-spirv` has validated the module, and nothing runs.
    unsafe {
        let program = context.program(&[Source::kernel_spirv(include_bytes!(
            "../../ur-tests/src/kernels/kernels.spv"
        ))])?;
        assert_eq!(program.kernel("absent").unwrap_err().kind(), ErrorKind::InvalidKernelName);
        let (add, turn, numbers) =
            (program.kernel("add")?, program.kernel("turn")?, Arg::read_write(&shared));
        let arguments = [numbers, Arg::value(&1), Arg::value(&1000), Arg::read(&a).indirect()];
        timed.with_event().launch(&add, add.grid(&device, [1000])?, &arguments)?.wait()?;
        assert_eq!(turn.grid(&device, [640])?, Grid::new([10], [64]));
        let locals = [numbers, Arg::local::<u32>(8), Arg::local::<u32>(8)];
        timed.launch(&program.kernel("reflect")?, Grid::new([2], [8]), &locals)?;
    }
    timed.finish()?;
    first.finish().and(second.finish())
}
