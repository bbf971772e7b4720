//! The core's part of the calling convention, shown with closures in place of generated code.

use std::sync::atomic::Ordering::Relaxed;

use ur_core::generated::{self, Convention, Report};
use ur_core::{
    Arg, Buffer, Context, Device, Error, ErrorKind, Graph, Grid, Group, HostKernel, Kernel, Queue,
    Result, Source,
};

fn queue() -> Result<Queue> {
    Context::new(&Device::from_adapter(&ur_host::Host::new())?)?.queue()
}

/// A kernel of one buffer, the report if there is one, and four words.
fn build(queue: &Queue, report: Option<Report>, body: fn(&Group<'_>)) -> Result<Kernel> {
    let closures = [HostKernel::new("main", 2 + usize::from(report.is_some()), body)];
    let convention = Convention { buffers: vec!["the binding out".into()], report, indirect: None };
    generated::build(queue.device(), Source::closures(&closures), "main", convention)
}

/// A kernel that adds 1 to its buffer's first element, and reports its fourth word unless that is 0.
fn reporter(queue: &Queue) -> Result<Kernel> {
    let read = |words: &[u32]| Err(Error::new(ErrorKind::KernelFailed, format!("{words:?}")));
    build(queue, Some(Report { words: 2, read: Box::new(read) }), |group| {
        group.atomics(0)[0].fetch_add(1, Relaxed);
        group.atomics(1)[0].fetch_add(group.value::<[u32; 4]>(2)[3], Relaxed);
        group.atomics(1)[1].fetch_add(1, Relaxed);
    })
}

fn arguments<'a>(out: &'a Buffer<u32>, words: &'a [u32; 4]) -> [Arg<'a>; 2] {
    [Arg::read_write(out), Arg::value(words)]
}

#[test]
fn a_grid_beyond_the_limits_runs_each_group_once_on_a_queue_and_in_a_graph() -> Result<()> {
    let queue = queue()?;
    let kernel = build(&queue, None, |group| {
        let [x, _, z, across] = group.value::<[u32; 4]>(1).map(|word| word as usize);
        let index = (z + group.id()[2]) * across + x + group.id()[0];
        group.atomics(0)[index].fetch_add(1, Relaxed);
    })?;
    let deep = 2 * queue.device().info().limits.groups[2] as usize + 5;
    let (grid, out) = (Grid::new([3, 1, deep], [1; 3]), queue.context().buffer(3 * deep + 1)?);
    let mut graph = Graph::builder(queue.device());
    // SAFETY: each group adds to its own element.
    unsafe {
        queue.launch(&kernel, grid, &arguments(&out, &[0, 0, 0, 3]))?;
        graph.launch(&kernel, grid, &arguments(&out, &[0, 0, 0, 3]))?;
    }
    queue.replay(&graph.build()?)?;
    assert!(queue.read_vec(&out)? == [vec![2; 3 * deep], vec![0]].concat());
    Ok(())
}

#[test]
fn a_grid_of_more_parts_than_may_be_in_flight_runs_them_all() -> Result<()> {
    let queue = queue()?;
    let kernel = build(&queue, None, |group| {
        if group.id() == [0; 3] {
            let part = group.value::<[u32; 4]>(1)[2] as usize >> 15;
            group.atomics(0)[part].fetch_add(group.grid().groups()[2] as u32, Relaxed);
        }
    })?;
    assert_eq!(queue.device().info().limits.groups[2], 1 << 15);
    let (grid, out) = (Grid::new([1, 1, (1025 << 15) + 9], [1; 3]), queue.context().buffer(1027)?);
    // SAFETY: the kernel uses its buffer only through atomics.
    unsafe { queue.launch(&kernel, grid, &arguments(&out, &[0; 4])) }?;
    assert!(queue.read_vec(&out)? == [vec![1 << 15; 1025], vec![9, 0]].concat());
    Ok(())
}

#[test]
fn a_report_fails_the_event_its_dependents_reads_and_finish() -> Result<()> {
    let (queue, grid) = (queue()?, Grid::new([3], [1]));
    let (kernel, other) = (reporter(&queue)?, queue.context().queue()?);
    let (good, bad) = (queue.context().buffer(1)?, queue.context().buffer(1)?);
    // SAFETY: the kernel uses its buffers only through atomics.
    let launch = |out, word| unsafe {
        queue.with_event().launch(&kernel, grid, &arguments(out, &[0, 0, 0, word]))
    };
    launch(&good, 0)?.wait()?;
    let failed = launch(&bad, 7)?;
    let dependent = other.after(&[&failed]).with_event().barrier();
    assert!(dependent.and_then(|event| event.wait()).is_err());
    let error = failed.wait().unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::KernelFailed, "[21, 3]"));
    assert!(queue.read_vec(&bad).is_err());
    assert_eq!(queue.finish().unwrap_err().kind(), ErrorKind::KernelFailed);
    // The report's memory is reused, and must be zero again.
    launch(&good, 0)?.wait()?;
    assert_eq!(queue.read_vec(&good)?, [6]);
    Ok(())
}

#[test]
fn a_report_fails_each_replay_of_a_graph() -> Result<()> {
    let queue = queue()?;
    let (kernel, out) = (reporter(&queue)?, queue.context().buffer(1)?);
    let mut graph = Graph::builder(queue.device());
    graph.fill(&out, 0)?;
    // SAFETY: the kernel uses its buffers only through atomics.
    unsafe { graph.launch(&kernel, Grid::new([1], [1]), &arguments(&out, &[0, 0, 0, 5])) }?;
    let graph = graph.build()?;
    for _ in 0..2 {
        assert_eq!(queue.with_event().replay(&graph)?.wait().unwrap_err().message(), "[5, 1]");
    }
    Ok(())
}

#[test]
fn a_launch_without_room_for_the_origin_is_refused() -> Result<()> {
    let queue = queue()?;
    let (kernel, out) = (build(&queue, None, |_| ())?, queue.context().buffer::<u32>(1)?);
    let arguments = [Arg::read(&out), Arg::value(&[0_u32; 2])];
    // SAFETY: the kernel does nothing.
    let outcome = unsafe { queue.launch(&kernel, Grid::new([1], [1]), &arguments) };
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::InvalidArguments);
    Ok(())
}
