//! What only closures can do: panic, run on several threads, and be timed apart from their children.

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "the closures are safe code, and do not race"
)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use ur_core::{
    Arg, Context, Device, ErrorKind, Grid, Group, HostKernel, Kernel, Queue, QueueOptions, Result,
    Source,
};

fn queue() -> Result<Queue> {
    let devices = Device::from_adapter(&ur_host::Host::new().device_count(1))?;
    Context::new(&devices)?.queue_with(&devices[0], QueueOptions::new().profiling(true))
}

fn kernel(queue: &Queue, body: impl Fn(&Group<'_>) + Send + Sync + 'static) -> Result<Kernel> {
    queue.context().program(&[Source::closures(&[HostKernel::new("k", 1, body)])])?.kernel("k")
}

#[test]
fn a_panic_fails_its_launch_and_the_queue_works_on() -> Result<()> {
    let queue = queue()?;
    let buffer = queue.context().buffer::<u32>(8)?;
    let bodies: [(fn(&Group<'_>), _); 3] = [
        (|group| assert!(group.id()[0] != 70, "group 70"), "group 70"),
        (|group| group.enqueue(Grid::new([1], [1]), |_| panic!("a child")), "a child"),
        (|group| _ = group.slice::<u32>(0), "argument 0 is no buffer that the launch only reads"),
    ];
    for (body, cause) in bodies {
        let (kernel, grid) = (kernel(&queue, body)?, Grid::new([100], [1]));
        let error = unsafe { queue.with_event().launch(&kernel, grid, &[Arg::write(&buffer)]) }?
            .wait()
            .unwrap_err();
        assert_eq!(error.to_string(), format!("wait: the kernel \"k\" panicked: {cause}"));
        assert_eq!(queue.read_vec(&buffer).unwrap_err().kind(), ErrorKind::DependencyFailed);
        assert_eq!(queue.finish().unwrap_err().kind(), ErrorKind::KernelFailed);
        queue.fill(&buffer, 3)?;
        assert_eq!(queue.read_vec(&buffer)?, [3; 8]);
    }
    Ok(())
}

#[test]
fn a_launch_that_panics_after_an_earlier_failure_was_seen_fails_no_later_command() -> Result<()> {
    let queue = queue()?;
    let (buffer, grid) = (queue.context().buffer::<u32>(1)?, Grid::new([1], [1]));
    let (is_enqueued, is_seen) = (Arc::new(Barrier::new(2)), Arc::new(Barrier::new(2)));
    let [first, second] = [&is_enqueued, &is_seen].map(Arc::clone).map(|barrier| {
        kernel(&queue, move |_| {
            barrier.wait();
            panic!("this kernel is meant to panic")
        })
    });
    let event = unsafe { queue.with_event().launch(&first?, grid, &[Arg::write(&buffer)]) }?;
    unsafe { queue.launch(&second?, grid, &[Arg::write(&buffer)]) }?;
    is_enqueued.wait();
    assert!(event.wait().is_err());
    is_seen.wait();
    assert!(queue.finish().is_err());
    queue.fill(&buffer, 3)?;
    assert_eq!(queue.read_vec(&buffer)?, [3]);
    Ok(())
}

#[test]
fn a_panic_in_a_callback_ends_only_that_callback() -> Result<()> {
    let (event, (sender, receiver)) = (queue()?.marker()?, mpsc::channel());
    event.on_complete(|_| panic!("the first callback"));
    event.on_complete(move |outcome| sender.send(outcome).unwrap());
    receiver.recv().unwrap()
}

/// With fewer threads than groups, the barrier would never open.
#[test]
fn groups_spread_over_the_cores() -> Result<()> {
    let queue = queue()?;
    let cores = queue.device().info().compute_units as usize;
    let (count, all_at_once) = (queue.context().buffer::<u32>(1)?, Barrier::new(cores));
    let kernel = kernel(&queue, move |group| {
        all_at_once.wait();
        group.atomics(0)[0].fetch_add(1, Relaxed);
    })?;
    unsafe { queue.launch(&kernel, Grid::new([cores], [1]), &[Arg::read_write(&count)]) }?;
    assert_eq!(queue.read_vec(&count)?, [cores as u32]);
    Ok(())
}

#[test]
fn a_launch_ends_before_its_children_and_completes_after_them() -> Result<()> {
    let (queue, nap) = (queue()?, Duration::from_millis(30));
    let kernel =
        kernel(&queue, move |group| group.enqueue(group.grid(), move |_| thread::sleep(nap)))?;
    let profile =
        unsafe { queue.with_event().launch(&kernel, Grid::new([1], [1]), &[Arg::value(&0)]) }?
            .profile()?;
    assert!(profile.complete - profile.end >= nap.as_nanos() as u64, "{profile:?}");
    Ok(())
}
