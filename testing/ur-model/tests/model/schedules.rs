//! Threads that share queues and buffers, on devices that work.

use shuttle::rand::{Rng, thread_rng};
use shuttle::thread;
use ur_core::native::Ownership;
use ur_core::{Graph, Grid, handle};

use crate::actor::Actor;
use crate::world::{World, explore};

fn play(mut actor: Actor, acts: usize) -> Actor {
    for _ in 0..acts {
        let act = actor.choose();
        actor.act(act).unwrap_or_else(|trouble| panic!("{act:?}: {trouble:?}"));
    }
    actor
}

#[test]
fn threads_that_share_queues_and_buffers_read_what_they_wrote() {
    explore(2000, || {
        let world = World::random();
        let threads = world
            .actors::<3>(&world.queues)
            .map(|actor| thread::spawn(|| play(actor, 10).check_all().for_each(Result::unwrap)));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        world.end();
    });
}

#[test]
fn any_thread_may_drop_the_last_of_anything_with_work_pending() {
    explore(2000, || {
        let world = World::random();
        for actor in world.actors::<3>(&world.queues) {
            thread::spawn(|| drop(play(actor, 6)));
        }
        world.end();
    });
}

#[test]
fn a_future_on_each_queue_resolves() {
    explore(1000, || {
        let world = World::random();
        let [actor] = world.actors(&world.queues);
        let actor = play(actor, 8);
        let threads = world.queues.clone().map(|queue| {
            thread::spawn(move || shuttle::future::block_on(queue.marker().unwrap()).unwrap())
        });
        drop(play(actor, 2));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        world.end();
    });
}

#[test]
fn racing_writers_take_effect_whole_and_in_one_order_for_all_devices() {
    explore(1000, || {
        let world = World::random();
        let [a, b] = [(); 2].map(|()| world.queues[0].context().buffer::<u8>(32).unwrap());
        let mut sides =
            [(a.clone(), b.clone()), (b.clone(), a.clone()), (a, b.clone())].into_iter();
        let threads = world.queues.iter().zip(1..).map(|(queue, value)| {
            let (queue, (source, target)) = (queue.clone(), sides.next().unwrap());
            thread::spawn(move || queue.fill(&source, value).and(queue.copy(&source, &target)))
        });
        threads.collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap().unwrap());
        let reads = world.queues.each_ref().map(|queue| queue.read_vec(&b).unwrap());
        assert!((1..=3).any(|value| reads == [[value; 32]; 3]), "{reads:?}");
        drop(b);
        world.end();
    });
}

#[test]
fn a_borrowed_program_has_no_kernel_left_once_any_thread_sees_its_launches_end() {
    explore(500, || {
        let world = World::random();
        let (queue, grid) = (&world.queues[0], Grid::new([1], [1]));
        // SAFETY: the simulated device reads no handle, and the kernel touches nothing.
        let event = unsafe {
            let program = handle::adopt_program(queue.device(), 1, Ownership::Borrowed).unwrap();
            let kernel = program.kernel("any").unwrap();
            if thread_rng().gen_bool(0.5) {
                queue.with_event().launch(&kernel, grid, &[]).unwrap()
            } else {
                let mut graph = Graph::builder(queue.device());
                graph.launch(&kernel, grid, &[]).unwrap();
                queue.with_event().replay(&graph.build().unwrap()).unwrap()
            }
        };
        let threads = [event.clone(), event].map(|event| {
            let device = world.devices[0].clone();
            thread::spawn(move || {
                event.wait().unwrap();
                device.state().borrowing_kernels
            })
        });
        assert_eq!(threads.map(|thread| thread.join().unwrap()), [0, 0]);
        world.end();
    });
}
