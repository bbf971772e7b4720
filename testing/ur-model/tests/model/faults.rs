//! A driver call that fails, at each step of each operation.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use shuttle::rand::{Rng, thread_rng};
use shuttle::thread;
use ur_core::ErrorKind::{self, DependencyFailed, DeviceLost, Driver, OutOfDeviceMemory};
use ur_core::{Error, Queue};

use crate::actor::{Act, Actor};
use crate::device::Fault;
use crate::world::{World, explore, tolerate};

const KINDS: [ErrorKind; 3] = [OutOfDeviceMemory, Driver, DeviceLost];

fn assert_caused(error: Option<Error>, kind: ErrorKind) {
    if let Some(error) = error {
        assert!([kind, DependencyFailed].contains(&error.kind()), "{error:?} after {kind:?}");
    }
}

fn assert_works(queue: &Queue) {
    // That reports what has failed so far.
    let _ = queue.finish();
    let buffer = queue.context().buffer::<u8>(3).unwrap();
    queue.fill(buffer.slice(1..).unwrap(), 7).unwrap();
    assert_eq!(queue.read_vec(&buffer).unwrap(), [0, 7, 7]);
    queue.finish().unwrap();
}

/// Checks what is left after a fault of this kind on the first device, and returns what that struck.
fn check_after_fault(world: World, actors: Vec<Actor>, kind: ErrorKind) -> Option<&'static str> {
    for mut actor in actors {
        actor.check_all().for_each(|outcome| assert_caused(tolerate(outcome), kind));
    }
    let mut state = world.devices[0].state();
    state.fault = None;
    let struck = state.struck;
    drop(state);
    assert_works(&world.queues[2]);
    for queue in &world.queues[..2] {
        if kind == DeviceLost && struck.is_some() {
            assert!(queue.marker().and_then(|event| event.wait()).is_err());
        } else {
            assert_works(queue);
        }
    }
    world.end();
    struck
}

#[test]
fn a_fault_at_each_step_of_each_operation_gives_an_error_or_the_right_bytes() {
    let struck = Arc::new(Mutex::new(BTreeSet::new()));
    for (act, kind) in Act::ALL.into_iter().flat_map(|act| KINDS.map(|kind| (act, kind))) {
        let struck = Arc::clone(&struck);
        explore(8, move || {
            for call in 0.. {
                let world = World::random();
                let [mut actor] = world.actors(&world.queues);
                for _ in 0..thread_rng().gen_range(0..4) {
                    actor.act(Act::Fill).unwrap();
                }
                world.devices[0].state().fault = Some(Fault { call, kind });
                assert_caused(tolerate(actor.act(act)), kind);
                match check_after_fault(world, vec![actor], kind) {
                    Some(step) => _ = struck.lock().unwrap().insert(step),
                    None if call >= 24 => break,
                    None => {}
                }
            }
        });
    }
    let steps = [
        "a command",
        "allocate",
        "an event's wait",
        "create_event",
        "create_queue",
        "finish",
        "poll",
        "record",
        "submit",
        "wait",
    ];
    assert_eq!(*struck.lock().unwrap(), steps.into());
}

#[test]
fn a_fault_among_racing_threads_gives_errors_or_the_right_bytes() {
    explore(4000, || {
        let (world, kind) = (World::random(), KINDS[thread_rng().gen_range(0..3)]);
        let actors = world.actors::<2>(&world.queues);
        let call = thread_rng().gen_range(0..80);
        world.devices[0].state().fault = Some(Fault { call, kind });
        let threads = actors.map(|mut actor| {
            thread::spawn(move || {
                for _ in 0..12 {
                    let act = actor.choose();
                    assert_caused(tolerate(actor.act(act)), kind);
                }
                actor
            })
        });
        check_after_fault(world, threads.map(|thread| thread.join().unwrap()).into(), kind);
    });
}
