//! Churn: objects are created, used across queues and dropped as soon as the API allows.
//!
//! An adapter that frees a native object while its driver still uses it crashes or hangs here, most
//! readily with `MALLOC_PERTURB_` set. Profiling queues are used wherever the device has them,
//! because the core does not pool those, so dropping one reaches the adapter.

use ur_core::{Context, Features, Graph, Queue, QueueOptions};

use super::on_threads;
use crate::case::{Checked, named};
use crate::expect::same;
use crate::{Case, Subject, kernels};

pub(super) fn cases() -> Vec<Case> {
    named!["queue":
        a_queue_can_be_dropped_once_its_waiter_has_finished,
        a_queue_can_be_dropped_while_another_waits_for_it,
        kernels_and_graphs_can_be_dropped_right_after_their_use,
    ]
}

/// A new queue that the core will not keep for reuse, if the device has such queues.
fn unpooled_queue(context: &Context) -> Checked<Queue> {
    let device = context.device();
    let profiling = device.info().features.contains(Features::PROFILING);
    Ok(context.queue_with(device, QueueOptions::new().profiling(profiling))?)
}

/// A driver's own thread may still be releasing the wait after the waiting work is seen to end.
/// Several threads make it likelier that this thread is preempted just then.
fn a_queue_can_be_dropped_once_its_waiter_has_finished(subject: &Subject) -> Checked {
    const ROUNDS: u32 = 150;
    on_threads(4, |_| {
        let waiter = subject.queue()?;
        let context = waiter.context();
        let (value, copies) = (context.buffer::<u32>(1)?, context.buffer::<u32>(ROUNDS as usize)?);
        for round in 0..ROUNDS {
            let producer = unpooled_queue(context)?;
            producer.fill(&value, round)?;
            waiter.copy(&value, copies.slice(round as usize..=round as usize)?)?;
            waiter.finish()?;
            // Until another queue writes it, the buffer refers to the producer.
            waiter.fill(&value, 0)?;
            drop(producer);
        }
        same("the copies", &waiter.read_vec(&copies)?, &(0..ROUNDS).collect::<Vec<_>>())
    })
}

fn a_queue_can_be_dropped_while_another_waits_for_it(subject: &Subject) -> Checked {
    const LINKS: usize = 100;
    let context = Context::new([subject.device()])?;
    let chain = context.buffer::<u32>(LINKS + 1)?;
    let mut queue = unpooled_queue(&context)?;
    queue.fill(chain.slice(..1)?, 7)?;
    for link in 0..LINKS {
        let next = unpooled_queue(&context)?;
        next.copy(chain.slice(link..=link)?, chain.slice(link + 1..=link + 1)?)?;
        queue = next;
    }
    same("the chain", &queue.read_vec(&chain)?, &[7; LINKS + 1])
}

fn kernels_and_graphs_can_be_dropped_right_after_their_use(subject: &Subject) -> Checked {
    const ROUNDS: u32 = 4;
    subject.needs_kernels()?;
    let context = Context::new([subject.device()])?;
    let (sums, copy) = (context.buffer::<u32>(64)?, context.buffer::<u32>(64)?);
    let program = context.program(&kernels::sources("add"))?;
    for _ in 0..ROUNDS {
        kernels::add(&unpooled_queue(&context)?, &program.kernel("add")?, &sums, 3)?;
        let mut builder = Graph::builder(subject.device());
        builder.copy(&sums, &copy)?;
        unpooled_queue(&context)?.replay(&builder.build()?)?;
    }
    drop(program);
    same("the last copy", &context.queue()?.read_vec(&copy)?, &[3 * ROUNDS; 64])
}
