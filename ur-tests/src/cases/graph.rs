//! Cases for recording and replaying graphs. A replay must give the same bytes, and keep the same order
//! with other queues, as enqueuing its commands one by one.

use ur_core::{Arg, Buffer, Context, Graph, GraphBuilder, Kernel, Queue, Result};

use super::kernel::{adder, counts_from, numbers};
use super::on_threads;
use crate::case::{Checked, named};
use crate::delay::{Gate, SlowWork};
use crate::expect::{During, code, refused, same};
use crate::kernels;
use crate::mirror::Mirror;
use crate::model::{noise, shape, side};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["graph":
        every_command_replays_in_order,
        a_hundred_launches_many_times,
        a_new_buffer_is_zeroed_before_its_first_replay,
        a_replay_is_ordered_with_other_queues,
        a_replay_migrates_its_buffers,
        threads_replay_one_graph,
        it_outlives_what_it_was_made_of,
        each_replay_checks_maps,
        refused_commands_are_left_out,
    ]
}

fn add(
    builder: &mut GraphBuilder,
    queue: &Queue,
    kernel: &Kernel,
    buffer: &Buffer<u32>,
    amount: u32,
) -> Result<()> {
    let (grid, count) = (kernel.grid(queue.device(), [buffer.len()])?, buffer.len() as u32);
    // SAFETY: the kernel touches only the first `count` numbers.
    unsafe {
        builder.launch(
            kernel,
            grid,
            &[Arg::read_write(buffer), Arg::value(&amount), Arg::value(&count)],
        )
    }
}

/// A graph that adds each of `amounts`.
fn adding(
    queue: &Queue,
    buffer: &Buffer<u32>,
    amounts: impl IntoIterator<Item = u32>,
) -> Result<Graph> {
    let (mut builder, kernel) =
        (Graph::builder(queue.device()), kernels::kernel(queue.context(), "add")?);
    amounts.into_iter().try_for_each(|amount| add(&mut builder, queue, &kernel, buffer, amount))?;
    builder.build()
}

/// The longest pattern is one that no adapter takes.
fn every_command_replays_in_order(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    for length in [4, 3, 300] {
        let (a, b) = (Mirror::noisy(&queue, 200_000, 1)?, Mirror::noisy(&queue, 200_000, 2)?);
        let (pattern, rows) = (
            noise(length, 3),
            shape(side([1, 0, 0], 50, 0), side([9, 273, 0], 33, 0), [21, 70, 1]),
        );
        let mut builder = Graph::builder(queue.device());
        builder.copy(a.slice(0..100_000)?, b.slice(7..100_007)?)?;
        builder.fill_pattern(b.slice(12..1212)?, &pattern)?;
        builder.fill(b.slice(5..5)?, 1)?;
        builder.copy_rect(
            rows.source.of(b.buffer.as_slice()),
            rows.target.of(a.buffer.as_slice()),
            rows.region,
        )?;
        builder.copy(a.slice(9000..10_000)?, a.slice(2000..3000)?)?;
        let graph = builder.build()?;
        a.check(&queue).and_then(|()| b.check(&queue)).during("before a replay")?;
        for round in 0..3 {
            a.fill(&queue, 1500..2500, &[round])?;
            queue.replay(&graph)?;
            b.expect(7, &a.expected(0..100_000), "the graph's copy");
            b.expect(12, &pattern.repeat(1200 / length), "the graph's fill");
            a.expect_rect(rows, &rows.gather(&b.expected(0..200_000)), "the graph's rect copy");
            a.expect(2000, &a.expected(9000..10_000), "the graph's last copy");
        }
        a.check(&queue)
            .and_then(|()| b.check(&queue))
            .during(format_args!("a {length}-byte pattern"))?;
    }
    Ok(())
}

fn a_hundred_launches_many_times(subject: &Subject) -> Checked {
    let (queue, kernel) = adder(subject)?;
    let buffer = numbers(&queue, 5000)?;
    let graph = adding(&queue, &buffer, 1..=100)?;
    for _ in 0..10 {
        kernels::add(&queue, &kernel, &buffer, 1)?;
        queue.replay(&graph)?;
        queue.replay(&graph)?;
    }
    counts_from(&queue, &buffer, 10 * (1 + 2 * 5050))
}

fn a_new_buffer_is_zeroed_before_its_first_replay(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    queue.fill(&queue.context().buffer::<u8>(64)?, 0xee)?;
    queue.finish()?;
    let (new, copy) = (queue.context().buffer::<u8>(64)?, queue.context().buffer::<u8>(64)?);
    let mut builder = Graph::builder(queue.device());
    builder.copy(&new, &copy)?;
    builder.fill(&new, 1)?;
    queue.replay(&builder.build()?)?;
    same("what the graph read first", &queue.read_vec(&copy)?, &[0; 64])?;
    same("what it wrote then", &queue.read_vec(&new)?, &[1; 64])
}

fn a_replay_is_ordered_with_other_queues(subject: &Subject) -> Checked {
    let (busy, _) = adder(subject)?;
    let (queue, slow, buffer) =
        (busy.context().queue()?, SlowWork::new(&busy)?, numbers(&busy, 1000)?);
    let graph = adding(&queue, &buffer, [1, 2])?;
    for gated in [false, true] {
        let gate = gated.then(|| Gate::across(&busy)).transpose()?;
        slow.enqueue(&busy)?;
        busy.fill(&buffer, 10)?;
        queue.replay(&graph)?;
        busy.replay(&graph)?;
        drop(gate);
        same("the numbers", &queue.read_vec(&buffer)?, &[16; 1000])?;
    }
    Ok(())
}

fn a_replay_migrates_its_buffers(subject: &Subject) -> Checked {
    subject.needs_kernels()?;
    subject.peers()?.iter().try_for_each(|peer| {
        let context = Context::new([subject.device(), peer])?;
        let (here, there, buffer) =
            (context.queue()?, context.queue_on(peer)?, context.buffer(100)?);
        let graph = adding(&here, &buffer, [1, 2])?;
        refused("a replay on another device", code::DEVICE, there.replay(&graph))?;
        [10, 20].into_iter().try_for_each(|value| {
            there.fill(&buffer, value)?;
            here.replay(&graph)?;
            same(peer, &there.read_vec(&buffer)?, &[value + 3; 100])
        })
    })
}

fn threads_replay_one_graph(subject: &Subject) -> Checked {
    let (queue, _) = adder(subject)?;
    let buffer = numbers(&queue, 1000)?;
    let graph = adding(&queue, &buffer, [1, 2, 3])?;
    on_threads(4, |_| {
        let own = queue.context().queue()?;
        (0..25).try_for_each(|_| Ok(own.replay(&graph)?))
    })?;
    counts_from(&queue, &buffer, 600)
}

fn it_outlives_what_it_was_made_of(subject: &Subject) -> Checked {
    let (queue, _) = adder(subject)?;
    let (slow, result) = (SlowWork::new(&queue)?, queue.context().buffer(1000)?);
    let graph = {
        let (mut builder, between) = (Graph::builder(queue.device()), numbers(&queue, 1000)?);
        add(&mut builder, &queue, &kernels::kernel(queue.context(), "add")?, &between, 5)?;
        builder.copy(&between, &result)?;
        builder.build()?
    };
    let other = queue.context().queue()?;
    let newer = numbers(&other, 1000)?;
    slow.enqueue(&queue)?;
    queue.replay(&graph)?;
    queue.replay(&graph)?;
    drop(graph);
    let newest = numbers(&other, 1000)?;
    counts_from(&queue, &result, 10)?;
    [newer, newest].iter().try_for_each(|newer| counts_from(&queue, newer, 0))
}

fn each_replay_checks_maps(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let mirror = Mirror::noisy(&queue, 100, 1)?;
    let mut builder = Graph::builder(queue.device());
    builder.fill(mirror.slice(0..10)?, 1)?;
    builder.fill(mirror.slice(90..100)?, 2)?;
    let graph = builder.build()?;
    let map = queue.map(mirror.slice(50..91)?)?;
    refused("a replay over a live map", code::OPERATION, queue.replay(&graph))?;
    drop(map);
    mirror.check(&queue)?;
    let between = queue.map_mut(mirror.slice(10..90)?)?;
    queue.replay(&graph)?;
    drop(between);
    mirror.expect(0, &[1; 10], "the first fill");
    mirror.expect(90, &[2; 10], "the second fill");
    mirror.check(&queue)
}

fn refused_commands_are_left_out(subject: &Subject) -> Checked {
    let queue = subject.queue()?;
    let (mirror, mut builder) = (Mirror::noisy(&queue, 100, 1)?, Graph::builder(queue.device()));
    let foreign = Context::new(subject.peers()?.last())?.buffer::<u8>(100)?;
    refused("a fill", code::SIZE, builder.fill_pattern(&mirror.buffer, &[1, 2, 3]))?;
    refused("a copy", code::OVERLAP, builder.copy(mirror.slice(0..10)?, mirror.slice(9..19)?))?;
    refused(
        "a rect",
        code::SIZE,
        builder.copy_rect(mirror.buffer.rect(), mirror.buffer.rect(), [11, 10, 1]),
    )?;
    refused("a foreign buffer", code::MEM_OBJECT, builder.copy(&foreign, &mirror.buffer))?;
    queue.with_event().replay(&builder.build()?)?.wait()?;
    mirror.check(&queue)
}
