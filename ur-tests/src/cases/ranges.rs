//! Order, zeroing and migration by byte range, and views. A case that waits while a gate is closed never
//! ends if the runtime orders more than it should.

use ur_core::{Arg, Context, Graph, Grid, Queue};

use crate::case::{Checked, named};
use crate::delay::{Gate, SlowWork};
use crate::expect::{During, code, ensure, refused, same};
use crate::mirror::Mirror;
use crate::model::{KIB, Side, noise, shape, side};
use crate::{Case, Subject, kernels};

pub(super) fn cases() -> Vec<Case> {
    let cases = [
        named!["queue":
            commands_on_disjoint_ranges_are_not_ordered,
            one_shared_byte_orders_two_commands,
            queues_write_neighbouring_bytes_at_once,
            a_failed_write_spoils_only_its_own_range,
        ],
        named!["multi_device": devices_work_on_their_own_halves],
        named!["copy_rect": the_gaps_of_a_rect_are_zeroed_and_migrated],
        named!["graph": a_replay_is_ordered_by_the_ranges_of_its_steps],
        named!["kernel": a_launch_is_ordered_by_its_slices],
        named!["validation": a_view_is_a_buffer_with_its_own_bounds],
    ];
    cases.concat()
}

/// Holds `held` back on the low half of a new buffer, while `free` uses the high half in every way.
fn use_the_other_half(held: &Queue, free: &Queue) -> Checked {
    let mirror = Mirror::zeroed(held.context(), 2 * KIB)?;
    let gate = Gate::across(held)?;
    mirror.copy(held, &mirror, 0..100, 500)?;
    mirror.fill(held, 1..KIB, &[1, 2, 3])?;
    mirror.check_range(free, KIB..KIB + 64)?;
    mirror.fill(free, KIB..1500, &[4])?;
    mirror.copy(free, &mirror, 1400..1600, 1700)?;
    mirror.update_mapped(free, 1900, &noise(50, 1))?;
    mirror.check_range(free, KIB..2 * KIB)?;
    gate.open();
    mirror.check(free)?;
    mirror.check(held)
}

fn commands_on_disjoint_ranges_are_not_ordered(subject: &Subject) -> Checked {
    let [held, free] = subject.queues()?;
    use_the_other_half(&held, &free)
}

fn devices_work_on_their_own_halves(subject: &Subject) -> Checked {
    subject.peers()?.iter().try_for_each(|peer| {
        let context = Context::new([subject.device(), peer])?;
        let (ours, theirs) = (context.queue()?, context.queue_on(peer)?);
        use_the_other_half(&ours, &theirs).during(format_args!("beside {peer}"))?;
        use_the_other_half(&theirs, &ours).during(format_args!("on {peer}"))
    })
}

fn one_shared_byte_orders_two_commands(subject: &Subject) -> Checked {
    let [held, second, third] = subject.queues()?;
    let (mirror, other) = (Mirror::noisy(&held, 300, 1)?, Mirror::noisy(&held, 300, 2)?);
    let gate = Gate::across(&held)?;
    other.copy(&held, &mirror, 100..200, 0)?;
    mirror.fill(&second, 199..250, &[7])?;
    other.fill(&third, 99..100, &[8])?;
    for queue in [&second, &third] {
        ensure!(!queue.marker()?.is_complete()?, "a write passed an earlier use of its byte");
    }
    gate.open();
    mirror.check(&third)?;
    other.check(&second)
}

/// No command may touch a byte beside its own, even within one word, as another queue is writing it.
fn queues_write_neighbouring_bytes_at_once(subject: &Subject) -> Checked {
    let queues = subject.queues::<3>()?;
    let (mirror, source) =
        (Mirror::noisy(&queues[0], 64 * KIB, 1)?, Mirror::noisy(&queues[0], KIB, 2)?);
    let slow = SlowWork::new(&queues[0])?;
    slow.enqueue(&queues[0])?;
    let start = queues[0].marker()?;
    queues.iter().try_for_each(|queue| queue.after(&[&start]).barrier())?;
    let mut offset = 0;
    for (index, queue) in queues.iter().cycle().take(300).enumerate() {
        let length = [1, 3, 5, 18, 67, 255, 1021][index % 7];
        match index % 2 {
            0 => mirror.fill(
                queue,
                offset..offset + length,
                &noise(if index % 4 == 0 { 1 } else { length }, index),
            )?,
            _ => mirror.copy(queue, &source, 1..1 + length, offset)?,
        }
        offset += length;
    }
    mirror.check(&queues[1])
}

fn a_failed_write_spoils_only_its_own_range(subject: &Subject) -> Checked {
    let [doomed, queue] = subject.queues()?;
    let mirror = Mirror::noisy(&queue, 300, 1)?;
    let gate = Gate::across(&doomed)?;
    mirror.fill(&doomed, 100..200, &[1])?;
    gate.fail();
    ensure!(doomed.finish().is_err(), "a fill behind a failed event succeeded");
    mirror.check_range(&queue, 0..100)?;
    mirror.check_range(&queue, 200..300)?;
    mirror.fill(&queue, 100..199, &[2])?;
    refused("a read of the byte that is left", code::FAILED_EVENT, queue.read_vec(&mirror.buffer))?;
    mirror.write(&queue, 199, &[3])?;
    mirror.check(&queue)
}

fn the_gaps_of_a_rect_are_zeroed_and_migrated(subject: &Subject) -> Checked {
    let peer = subject.peers()?.pop().expect("there are peers");
    let context = Context::new([subject.device(), &peer])?;
    let (ours, theirs) = (context.queue()?, context.queue_on(&peer)?);
    // The pool gives this memory to the next buffer.
    ours.write(&context.buffer(4 * KIB)?, &[0xee_u8; 4 * KIB])?;
    let mirror = Mirror::zeroed(&context, 4 * KIB)?;
    mirror.fill(&theirs, KIB..2 * KIB, &[5])?;
    mirror.write_rect(
        &ours,
        &noise(KIB, 1),
        shape(Side::PACKED, side([0; 3], 64, 0), [16, 64, 1]),
    )?;
    mirror.check(&ours)?;
    mirror.check(&theirs)
}

fn a_replay_is_ordered_by_the_ranges_of_its_steps(subject: &Subject) -> Checked {
    let [held, free] = subject.queues()?;
    let mirror = Mirror::zeroed(held.context(), 400)?;
    let mut builder = Graph::builder(held.device());
    builder.fill(mirror.slice(0..50)?, 1)?;
    builder.copy(mirror.slice(0..100)?, mirror.slice(300..400)?)?;
    builder.fill(mirror.slice(60..70)?, 2)?;
    let gate = Gate::across(&held)?;
    held.replay(&builder.build()?)?;
    [(0, [1; 50].as_slice()), (300, &[1; 50]), (60, &[2; 10])]
        .into_iter()
        .for_each(|(offset, bytes)| mirror.expect(offset, bytes, "the replay"));
    mirror.write(&free, 100, &noise(200, 1))?;
    mirror.fill(&free, 99..100, &[3])?;
    ensure!(!free.marker()?.is_complete()?, "a write passed a replay that reads its byte");
    gate.open();
    mirror.check(&free)
}

fn a_launch_is_ordered_by_its_slices(subject: &Subject) -> Checked {
    subject.needs_kernels()?;
    let [held, free] = subject.queues()?;
    let (context, half) = (held.context(), KIB);
    let (add, numbers) = (kernels::kernel(context, "add")?, context.buffer::<u32>(2 * half)?);
    let (low, high) = (numbers.view(..half)?, numbers.view(half..)?);
    let gate = Gate::across(&held)?;
    kernels::add(&held, &add, &low, 1)?;
    kernels::add(&free, &add, &high, 2)?;
    same("the free half", &free.read_vec(&high)?, &vec![2; half])?;
    // Through an address a kernel may reach any byte, so an indirect argument counts whole.
    let nothing = kernels::kernel(context, "nothing")?;
    // SAFETY: the kernel does nothing.
    unsafe { free.launch(&nothing, Grid::new([1], [1]), &[Arg::read(&high).indirect()]) }?;
    ensure!(!free.marker()?.is_complete()?, "an indirect argument counted only as its own range");
    gate.open();
    same("both halves", &free.read_vec(&numbers)?, &[vec![1; half], vec![2; half]].concat())
}

fn a_view_is_a_buffer_with_its_own_bounds(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let whole = queue.context().buffer::<u16>(8)?;
    let view = whole.view(2..6)?;
    let inner = view.view(1..3)?.cast::<u8>()?;
    refused("a slice beyond a view", code::SIZE, view.slice(..5))?;
    refused("a view beyond a view", code::SIZE, view.view(3..5))?;
    refused(
        "a copy between overlapping views",
        code::OVERLAP,
        queue.copy(&view, &whole.view(..4)?),
    )?;
    queue.fill(&view, 0x0101)?;
    queue.map_mut(&inner)?.fill(2);
    same("the buffer", &queue.read_vec(&whole)?, &[0, 0, 0x0101, 0x0202, 0x0202, 0x0101, 0, 0])?;
    drop((whole, view));
    same("a view that is left alone", &queue.read_vec(&inner)?, &[2; 4])
}
