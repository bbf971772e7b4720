//! Work that fails takes down what depends on it, and nothing else.

use std::fmt::Debug;

use ur_core::ErrorKind::{self, DependencyFailed, DeviceLost, Driver, OutOfResources};
use ur_core::handle::{self, OrderOnly, Request};
use ur_core::{Buffer, Context, Queue, Result};

use crate::adapter::{MIB, context};

fn kind<T: Debug>(outcome: Result<T>) -> ErrorKind {
    outcome.unwrap_err().kind()
}

fn queues(context: &Context) -> [Queue; 2] {
    let devices = context.devices();
    [&devices[0], &devices[devices.len() - 1]].map(|device| context.queue_on(device).unwrap())
}

/// Buffers of four bytes that hold ones.
fn ones<const N: usize>(queue: &Queue) -> [Buffer<u8>; N] {
    std::array::from_fn(|_| {
        let buffer = queue.context().buffer(4).unwrap();
        queue.write(&buffer, &[1; 4]).and_then(|()| queue.finish()).unwrap();
        buffer
    })
}

#[test]
fn a_late_failure_fails_its_event_and_reads_of_its_target() -> Result<()> {
    let (context, [script]) = context();
    let [queue, other] = queues(&context);
    let [earlier, target] = ones(&queue);
    let before = queue.with_event().fill(&earlier, 2)?;
    script.state().fail_next = Some(Driver);
    let failed = queue.with_event().fill(&target, 2)?;

    let error = failed.wait().unwrap_err();
    assert_eq!(error.to_string(), "wait: scripted fault (scripted code 7)");
    assert_eq!(
        (error.kind(), error.backend(), error.native_code()),
        (Driver, Some("scripted"), Some(7))
    );
    assert_eq!(kind(failed.is_complete()), Driver);
    before.wait()?;
    assert_eq!(queue.read_vec(&earlier)?, [2; 4]);
    for queue in [&queue, &other] {
        assert_eq!(kind(queue.read_vec(&target)), DependencyFailed);
        assert_eq!(kind(queue.map(&target)), DependencyFailed);
        assert_eq!(kind(queue.copy(&target, &earlier)), DependencyFailed);
        assert_eq!(kind(queue.map_mut(target.slice(..2)?)), DependencyFailed);
        assert_eq!(kind(queue.after(&[&failed]).barrier()), DependencyFailed);
    }
    Ok(())
}

#[test]
fn finish_reports_a_failure_once_and_a_whole_write_repairs_the_buffer() -> Result<()> {
    let (context, [script]) = context();
    let queue = context.queue()?;
    let [target] = ones(&queue);
    script.state().fail_next = Some(Driver);
    queue.fill(&target, 2)?;
    assert_eq!(kind(queue.finish()), Driver);
    queue.finish()?;
    queue.fill(&target, 3)?;
    assert_eq!(queue.read_vec(&target)?, [3; 4]);
    Ok(())
}

#[test]
fn a_read_behind_a_failure_that_nobody_has_seen_yet_fails() -> Result<()> {
    for stages in [false, true] {
        let (context, [script]) = context();
        script.state().stages = stages;
        let queue = context.queue()?;
        let [target, copy] = ones(&queue);
        script.state().fail_next = Some(Driver);
        queue.fill(&target, 2)?;
        queue.copy(&target, &copy)?;
        assert_eq!(kind(queue.read_vec(&copy)), Driver);
        assert_eq!(kind(queue.read_vec(&target)), DependencyFailed);
    }
    Ok(())
}

/// Fails a fill on the first queue, with a copy of its target, a wait for its event and an
/// unrelated fill enqueued elsewhere before that is known.
fn check_failure_reaches_dependants<const N: usize>() -> Result<()> {
    let (context, scripts) = context::<N>();
    let [first, second] = queues(&context);
    let [_, third] = queues(&context);
    let [_, bystander] = queues(&context);
    let [target, copy, unrelated] = ones(&first);
    let paused = scripts[0].pause();
    scripts[0].state().fail_next = Some(Driver);
    let failed = first.with_event().fill(&target, 2)?;
    let copied = second.with_event().copy(&target, &copy)?;
    let waited = third.after(&[&failed]).with_event().barrier()?;
    bystander.fill(&unrelated, 5)?;
    drop(paused);

    assert_eq!(kind(copied.wait()), DependencyFailed);
    assert_eq!(kind(waited.wait()), DependencyFailed);
    assert_eq!(kind(bystander.read_vec(&copy)), DependencyFailed);
    assert_eq!(bystander.read_vec(&unrelated)?, [5; 4]);
    assert_eq!(kind(failed.wait()), Driver);
    Ok(())
}

#[test]
fn a_failure_reaches_its_dependants_on_other_queues() -> Result<()> {
    check_failure_reaches_dependants::<1>()
}

#[test]
fn a_failure_reaches_its_dependants_on_other_devices() -> Result<()> {
    check_failure_reaches_dependants::<2>()
}

#[test]
fn a_writer_is_not_failed_by_a_reader_that_it_only_followed() -> Result<()> {
    let (context, [script]) = context();
    let [first, second] = queues(&context);
    let [source, target] = ones(&first);
    script.state().fail_next = Some(Driver);
    first.copy(&source, &target)?;
    second.fill(source.slice(..2)?, 2)?;
    assert_eq!(second.read_vec(&source)?, [2, 2, 1, 1]);
    assert_eq!(kind(first.finish()), Driver);
    Ok(())
}

#[test]
fn a_command_that_the_driver_refuses_changes_nothing() -> Result<()> {
    let (context, [script]) = context();
    let queue = context.queue()?;
    let ([old], new) = (ones(&queue), context.buffer::<u8>(4)?);
    for buffer in [&old, &new] {
        script.state().refuse_after = Some(0);
        assert_eq!(kind(queue.fill(buffer, 2)), OutOfResources);
    }
    assert_eq!((queue.read_vec(&old)?, queue.read_vec(&new)?), (vec![1; 4], vec![0; 4]));
    queue.finish()
}

#[test]
fn a_command_that_the_driver_gives_up_half_way_fails_reads_of_its_target() -> Result<()> {
    let (context, [script]) = context();
    let [queue, other] = queues(&context);
    let [source, target] = ones(&queue);
    script.state().refuses_half_way = true;
    script.state().refuse_after = Some(0);
    assert_eq!(kind(queue.copy(&source, &target)), OutOfResources);
    assert_eq!(
        [kind(queue.read_vec(&target)), kind(other.read_vec(&target))],
        [DependencyFailed; 2]
    );
    assert_eq!(queue.read_vec(&source)?, [1; 4]);
    queue.fill(&target, 3)?;
    assert_eq!(other.read_vec(&target)?, [3; 4]);
    Ok(())
}

#[test]
fn a_zeroing_that_fails_with_its_queue_is_done_again() -> Result<()> {
    let (context, [script]) = context();
    let queue = context.queue()?;
    let ([doomed], new) = (ones(&queue), context.buffer::<u8>(4)?);
    script.state().fail_next = Some(Driver);
    queue.fill(&doomed, 2)?;
    assert_eq!(kind(queue.read_vec(&new)), Driver);
    assert_eq!(queue.read_vec(&new)?, [0; 4]);
    Ok(())
}

#[test]
fn a_slice_that_only_orders_a_command_passes_its_failure_on() -> Result<()> {
    let ((first, [script]), (second, _)) = (context(), context::<1>());
    let (owner, queue) = (first.queue()?, second.queue()?);
    let ([shared], [target]) = (ones(&owner), ones(&queue));
    let fill_after = |order: OrderOnly<'_>| {
        let (list, order_only) = (std::ptr::null(), &[order]);
        let request =
            Request { queue: &queue, blocking: true, count: 0, list, event: None, order_only };
        // SAFETY: the wait list is null.
        unsafe { handle::fill_pattern(request, target.as_slice(), &[3]) }
    };
    script.state().fail_next = Some(Driver);
    owner.fill(&shared, 2)?;
    assert_eq!(kind(fill_after(OrderOnly::Read(shared.as_slice()))), DependencyFailed);
    assert_eq!(kind(fill_after(OrderOnly::Write(shared.as_slice()))), DependencyFailed);
    fill_after(OrderOnly::Overwrite(shared.slice(..1)?))?;
    fill_after(OrderOnly::Read(shared.slice(..1)?))?;
    assert_eq!(kind(owner.read_vec(&shared)), DependencyFailed);
    Ok(())
}

#[test]
fn a_wait_list_fails_with_any_of_its_events_on_one_queue() -> Result<()> {
    let (context, [script]) = context();
    let [first, second] = queues(&context);
    let [target] = ones(&first);
    let paused = script.pause();
    let sound = first.marker()?;
    script.state().fail_next = Some(Driver);
    let (failed, later) = (first.with_event().fill(&target, 2)?, first.marker()?);
    let after_sound = second.after(&[&sound]).with_event().barrier()?;
    let after_all = second.after(&[&later, &failed, &sound]).with_event().barrier()?;
    drop(paused);
    assert_eq!(kind(after_all.wait()), DependencyFailed);
    after_sound.wait()
}

#[test]
fn the_next_command_does_not_fail_with_what_a_refused_one_waited_for() -> Result<()> {
    let (context, [script]) = context();
    let [first, second] = queues(&context);
    let [doomed, target] = ones(&first);
    script.state().fail_next = Some(Driver);
    first.fill(&doomed, 2)?;
    script.state().refuse_after = Some(0);
    assert_eq!(kind(second.copy(&doomed, &target)), OutOfResources);
    second.fill(&target, 3)?;
    assert_eq!(second.read_vec(&target)?, [3; 4]);
    Ok(())
}

#[test]
fn a_staged_transfer_that_fails_at_any_step_is_an_error_and_leaks_nothing() -> Result<()> {
    let (context, [script]) = context();
    script.state().stages = true;
    let (queue, data) = (context.queue()?, vec![9u8; 65 * MIB]);
    let buffer = context.buffer::<u8>(data.len())?;
    for step in 0..5 {
        script.state().refuse_after = Some(step);
        assert_eq!(kind(queue.write(&buffer, &data)), OutOfResources);
        assert_eq!(kind(queue.read_vec(&buffer)), DependencyFailed);
        queue.write(&buffer, &data)?;
        script.state().refuse_after = Some(step);
        assert_eq!(kind(queue.read_vec(&buffer).map(drop)), OutOfResources);
        assert!(queue.read_vec(&buffer)? == data);
    }
    drop(buffer);
    context.device().trim();
    assert_eq!(script.state().held_bytes, 0);
    Ok(())
}

#[test]
fn a_failed_migration_loses_no_bytes() -> Result<()> {
    for failing in 0..2 {
        let (context, scripts) = context::<2>();
        let [first, second] = queues(&context);
        let [buffer] = ones(&first);
        scripts[failing].state().fail_next = Some(Driver);
        assert!(second.read_vec(&buffer).is_err());
        assert_eq!(first.read_vec(&buffer)?, [1; 4]);
        assert_eq!(second.read_vec(&buffer)?, [1; 4]);
    }
    Ok(())
}

#[test]
fn changes_of_a_map_that_cannot_be_written_back_are_not_passed_over() -> Result<()> {
    let (context, [script]) = context();
    let queue = context.queue()?;
    let ([old], new) = (ones(&queue), context.buffer::<u8>(4)?);
    for buffer in [old, new] {
        let mut map = queue.map_overwrite(buffer.slice(..1)?)?;
        map[0] = 2;
        script.state().refuse_after = Some(0);
        drop(map);
        assert!(queue.read_vec(&buffer).is_err());
        assert_eq!(kind(queue.read_vec(&buffer)), DependencyFailed);
        queue.fill(&buffer, 3)?;
        assert_eq!(queue.read_vec(&buffer)?, [3; 4]);
    }
    Ok(())
}

#[test]
fn a_lost_device_fails_every_call_and_leaves_the_others_working() -> Result<()> {
    let (context, [script, _]) = context();
    let [lost, survivor] = queues(&context);
    let [stranded, spare] = ones(&lost);
    script.state().fail_next = Some(DeviceLost);
    lost.fill(&spare, 2)?;
    assert_eq!(kind(lost.finish()), DeviceLost);

    assert_eq!(kind(lost.finish()), DeviceLost);
    assert_eq!(kind(lost.flush()), DeviceLost);
    assert_eq!(kind(lost.marker()), DeviceLost);
    assert_eq!(kind(lost.fill(&spare, 2)), DeviceLost);
    assert_eq!(kind(context.queue()), DeviceLost);
    assert_eq!(kind(Context::new([lost.device()])), DeviceLost);
    assert_eq!(kind(survivor.read_vec(&stranded)), DeviceLost);

    for buffer in [spare, context.buffer(4)?] {
        survivor.fill(&buffer, 3)?;
        assert_eq!(survivor.read_vec(&buffer)?, [3; 4]);
    }
    Ok(())
}
