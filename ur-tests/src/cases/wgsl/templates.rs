//! Functions that record commands anywhere, and graphs whose launches depend on parameters.

use ur_core::{Buffer, Commands, Graph, GraphTemplate, QueueOptions, Result};
use ur_wgsl::{Bind, Groups, Kernel};

use super::{filled, kernel};
use crate::case::{Checked, named};
use crate::delay::Gate;
use crate::expect::{code, ensure, refused, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["graph":
        one_function_serves_queues_and_builders,
        values_grids_and_bindings_change_between_replays,
        unfit_parameters_are_refused,
        a_template_is_ordered_by_all_its_parts,
        a_template_has_indirect_launches,
    ]
}

/// Appends a decimal digit to the number of each workgroup, so a result shows the order of its launches.
const APPEND: &str = "var<immediate> digit: u32;
    @group(0) @binding(0) var<storage, read_write> numbers: array<u32>;
    @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
        numbers[id.x] = 10 * numbers[id.x] + digit;
    }";

fn append<'a, C: Commands>(
    to: C,
    kernel: &Kernel,
    groups: impl Into<Groups<'a>>,
    numbers: &Buffer<u32>,
    digit: u32,
) -> Result<C::Outcome> {
    kernel.launch(to, groups, &[Bind::name("numbers", numbers), Bind::immediates(&digit)])
}

fn one_function_serves_queues_and_builders(subject: &Subject) -> Checked {
    fn steps<C: Commands>(
        mut to: C,
        kernel: &Kernel,
        six: &Buffer<u32>,
    ) -> Result<[C::Outcome; 6]> {
        Ok([
            to.fill(six, 1)?,
            to.fill_pattern(six.slice(..2)?, &[2, 3])?,
            append(&mut to, kernel, [3], six, 4)?,
            to.copy(six.slice(..1)?, six.slice(3..4)?)?,
            to.copy_rect(six.slice(1..)?.rect(), six.slice(4..)?.rect(), [1, 1, 1])?,
            append(&mut to, kernel, [6], six, 5)?,
        ])
    }
    let (queue, kernel) = kernel(subject, APPEND)?;
    let [a, b, c] = [(); 3].map(|()| filled(&queue, &[9_u32; 6]));
    let (a, b, c, mut builder) = (a?, b?, c?, Graph::builder(queue.device()));
    steps(&queue, &kernel, &a)?;
    steps(&mut builder, &kernel, &b)?;
    queue.replay(&builder.build()?)?;
    let is_timed = queue.device().info().features.contains(ur_core::Features::PROFILING);
    let other =
        queue.context().queue_with(queue.device(), QueueOptions::new().profiling(is_timed))?;
    let gate = Gate::closed()?;
    let events = steps(other.after(&[&gate.event]).with_event(), &kernel, &c)?;
    ensure!(!events[0].is_complete()?, "a command ended before its wait list");
    gate.open();
    events[5].wait()?;
    if is_timed {
        let (first, last) = (events[0].profile()?, events[5].profile()?);
        ensure!(first != last, "two commands have the same times: {first:?}");
    }
    [("a queue", a), ("a graph", b), ("events", c)].iter().try_for_each(|(what, numbers)| {
        same(what, &queue.read_vec(numbers)?, &[245, 345, 145, 245, 345, 15])
    })
}

/// A buffer, a number of workgroups and a digit.
type Parameters = (Buffer<u32>, usize, u32);

/// Appends 1 to all of `numbers`, then the parameters' digit to their buffer, and then 2 to `numbers`.
fn between_1_and_2(
    subject: &Subject,
    kernel: &Kernel,
    numbers: &Buffer<u32>,
) -> Result<GraphTemplate<Parameters>> {
    let own = kernel.clone();
    GraphTemplate::new(subject.device())
        .fixed(|graph| append(graph, kernel, [numbers.len()], numbers, 1))?
        .varying(move |graph, (target, groups, digit): &Parameters| {
            append(graph, &own, [*groups], target, *digit)
        })
        .fixed(|graph| append(graph, kernel, [numbers.len()], numbers, 2))
}

/// All the replays are enqueued before the first runs, and the template is gone by then.
fn values_grids_and_bindings_change_between_replays(subject: &Subject) -> Checked {
    let (queue, kernel) = kernel(subject, APPEND)?;
    let (numbers, other) = (filled(&queue, &[0_u32; 3])?, queue.context().buffer::<u32>(3)?);
    let (template, gate) = (between_1_and_2(subject, &kernel, &numbers)?, Gate::across(&queue)?);
    queue.replay(&template.with(&(numbers.clone(), 1, 7))?)?;
    queue.replay(&template.with(&(other.clone(), 2, 8))?)?;
    queue.replay(&template.with(&(numbers.view(1..)?, 2, 9))?)?;
    queue.replay(&template.with(&(other.view(..0)?, 0, 6))?)?;
    drop((template, kernel));
    gate.open();
    same("the fixed buffer", &queue.read_vec(&numbers)?, &[172_121_212, 121_219_212, 121_219_212])?;
    same("the other", &queue.read_vec(&other)?, &[8, 8, 0])
}

fn unfit_parameters_are_refused(subject: &Subject) -> Checked {
    let (queue, kernel) = kernel(subject, APPEND)?;
    let (numbers, other) = (filled(&queue, &[0_u32; 2])?, filled(&queue, &[0_u32; 2])?);
    let template = between_1_and_2(subject, &kernel, &numbers)?;
    refused("an empty buffer", code::SIZE, template.with(&(other.view(..0)?, 1, 3)))?;
    refused("a huge grid", code::GRID, template.with(&(other.clone(), 1 << 33, 3)))?;
    let graph = template.with(&(other.clone(), 1, 3))?;
    for buffer in [&numbers, &other] {
        let _map = queue.map(buffer.slice(1..)?)?;
        refused("a replay under a map", code::OPERATION, queue.replay(&graph))?;
    }
    queue.replay(&graph)?;
    same("the fixed buffer", &queue.read_vec(&numbers)?, &[12, 12])?;
    same("the other", &queue.read_vec(&other)?, &[3, 0])
}

fn a_template_is_ordered_by_all_its_parts(subject: &Subject) -> Checked {
    let (queue, kernel) = kernel(subject, APPEND)?;
    let (held, buffers) =
        (queue.context().queue()?, [filled(&queue, &[0])?, filled(&queue, &[0])?]);
    let graph =
        between_1_and_2(subject, &kernel, &buffers[0])?.with(&(buffers[1].clone(), 1, 3))?;
    buffers.iter().zip([512, 53]).try_for_each(|(buffer, expected)| {
        let gate = Gate::across(&held)?;
        held.fill(buffer, 5)?;
        let replayed = queue.with_event().replay(&graph)?;
        ensure!(!replayed.is_complete()?, "the replay ended before the fill that it follows");
        gate.open();
        same("the number", &held.read_vec(buffer)?, &[expected])
    })
}

fn a_template_has_indirect_launches(subject: &Subject) -> Checked {
    let (queue, kernel) = kernel(subject, APPEND)?;
    let (numbers, counts) = (filled(&queue, &[0_u32; 3])?, filled(&queue, &[1_u32; 3])?);
    let (own, target) = (kernel.clone(), numbers.clone());
    let template = GraphTemplate::new(queue.device())
        .fixed(|graph| append(graph, &kernel, &counts, &numbers, 1))?
        .varying(move |graph, counts: &Buffer<u32>| append(graph, &own, counts, &target, 2));
    let (sound, huge) = (filled(&queue, &[2, 1, 1])?, filled(&queue, &[!0; 3])?);
    queue.replay(&template.with(&sound)?)?;
    same("the numbers", &queue.read_vec(&numbers)?, &[12, 2, 0])?;
    for (fixed, varying) in [(1, &huge), (!0, &sound)] {
        queue.fill(&numbers, 0)?;
        queue.fill(&counts, fixed)?;
        let replayed = queue.with_event().replay(&template.with(varying)?)?;
        refused("a replay with a huge grid", code::GRID, replayed.wait())?;
    }
    Ok(())
}
