//! Seeded random commands over several queues and devices, against the model.

use std::ops::Range;

use fastrand::Rng;
use ur_core::{Context, Device, Event, Queue};

use crate::case::Checked;
use crate::expect::During;
use crate::mirror::Mirror;
use crate::model::{KIB, Shape, noise};
use crate::{Case, Subject};

const SEEDS: Range<u64> = 1..5;
const STEPS: usize = 600;
/// Holds any of the random shapes.
const SMALLEST: usize = 16 * KIB;
const WIDEST_ROW: usize = 80;

pub(super) fn cases() -> Vec<Case> {
    let both = |seed| {
        let name = |group| format!("{group}/random_commands_{seed}");
        let alone = move |subject: &Subject| run(seed, &[subject.device().clone()]);
        let together = move |subject: &Subject| {
            run(seed, &[vec![subject.device().clone()], subject.peers()?].concat())
        };
        [Case::new(name("queue"), alone), Case::new(name("multi_device"), together)]
    };
    SEEDS.flat_map(both).collect()
}

struct World {
    rng: Rng,
    context: Context,
    queues: Vec<Queue>,
    mirrors: Vec<Mirror>,
    events: Vec<Event>,
}

fn run(seed: u64, devices: &[Device]) -> Checked {
    let (mut rng, context) = (Rng::with_seed(seed), Context::new(devices)?);
    let owners = [&devices[0]; 3].into_iter().chain(devices);
    let queues = owners.map(|device| context.queue_on(device)).collect::<Result<_, _>>()?;
    let mirrors = (0..5).map(|_| new_mirror(&mut rng, &context)).collect::<Checked<_>>()?;
    let mut world = World { rng, context, queues, mirrors, events: Vec::new() };
    for step in 0..STEPS {
        world.step().during(format_args!("step {step}"))?;
    }
    let mut checks = world.mirrors.iter().zip(world.queues.iter().cycle());
    checks.try_for_each(|(mirror, queue)| mirror.check(queue))
}

fn new_mirror(rng: &mut Rng, context: &Context) -> Checked<Mirror> {
    Mirror::zeroed(context, (SMALLEST << rng.u32(..6)) + rng.usize(..1000))
}

/// A range within `size` bytes: all of them, or a run of any scale, often aligned.
fn range_within(rng: &mut Rng, size: usize) -> Range<usize> {
    if rng.u8(..8) == 0 {
        return 0..size;
    }
    let (scale, unit) = (rng.u32(..=size.ilog2()), 1 << (2 * rng.u32(..3)));
    let length = rng.usize(..=size >> scale) / unit * unit;
    let start = rng.usize(..=size - length) / unit * unit;
    start..start + length
}

impl World {
    fn step(&mut self) -> Checked {
        let Self { rng, context, queues, mirrors, events } = self;
        let (on, to) = (rng.usize(..queues.len()), rng.usize(..mirrors.len()));
        let (queue, target) = (&queues[on], &mirrors[to]);
        let source = &mirrors[rng.usize(..mirrors.len())];
        let one_buffer = std::ptr::eq(source, target);
        let (range, seed) = (range_within(rng, target.len()), rng.usize(..));
        let shape = Shape::random(rng, WIDEST_ROW);
        match rng.u8(..100) {
            0..25 => {
                let length = [1, 2, 4, 16, rng.usize(1..40), rng.usize(1..600)][rng.usize(..6)];
                let whole = range.start..range.end - range.len() % length;
                target.fill(queue, whole, &noise(length, seed))?;
            }
            25..50 => {
                let length = range.len().min(source.len());
                let from = rng.usize(..=source.len() - length);
                if !one_buffer || from.abs_diff(range.start) >= length {
                    target.copy(queue, source, from..from + length, range.start)?;
                }
            }
            50..68 if one_buffer && shape.overlaps() => {}
            50..68 => target.copy_rect(queue, source, shape)?,
            68..72 => target.write(queue, range.start, &noise(range.len(), seed))?,
            72..74 => target.write_rect(queue, &noise(SMALLEST, seed), shape)?,
            74..76 => target.update_mapped(queue, range.start, &noise(range.len(), seed))?,
            76..78 => target.overwrite_mapped(queue, range.start, &noise(range.len(), seed))?,
            78..82 => target.check(queue)?,
            82 if rng.bool() => target.check_range(queue, range)?,
            82 => target.check_rect(queue, shape)?,
            83 => target.check_mapped(queue, range)?,
            84..92 => {
                let list: Vec<_> = events.iter().filter(|_| rng.u8(..4) == 0).collect();
                let event = queue.after(&list).with_event().barrier()?;
                events.truncate(7);
                events.insert(0, event);
            }
            92 => events.last().map_or(Ok(()), Event::wait)?,
            93 => queue.flush()?,
            94 => queue.finish()?,
            95..98 => queues[on] = context.queue_on(queue.device())?,
            _ => mirrors[to] = new_mirror(rng, context)?,
        }
        Ok(())
    }
}
