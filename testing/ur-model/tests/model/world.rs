//! Two simulated devices in one context, and running a test under many schedules.

use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, FailurePersistence, Runner};
use ur_core::{Context, ContextOptions, Queue};

use crate::actor::{Actor, SHARE, Trouble};
use crate::device::{Flavour, Simulated};

pub(crate) struct World {
    pub(crate) devices: [Simulated; 2],
    /// Two on the first device, and one on the second.
    pub(crate) queues: [Queue; 3],
}

impl World {
    pub(crate) fn random() -> Self {
        let flavours = [Flavour::Unified, Flavour::Mapped, Flavour::Discrete];
        let devices = [(); 2].map(|()| Simulated::new(flavours[thread_rng().gen_range(0..3)]));
        let options = ContextOptions::new().pooling(thread_rng().gen_bool(0.5));
        let context = Context::with_options(&devices.each_ref().map(Simulated::device), options);
        let context = context.unwrap();
        let queues = [0, 0, 1].map(|index| context.queue_on(&context.devices()[index]).unwrap());
        Self { devices, queues }
    }

    /// Actors that share the queues and two buffers.
    pub(crate) fn actors<const N: usize>(&self, queues: &[Queue]) -> [Actor; N] {
        let shared = [(); 2].map(|()| self.queues[0].context().buffer(N * SHARE).unwrap());
        let seed = || thread_rng().gen_range(0..u64::MAX);
        std::array::from_fn(|number| Actor::new(seed(), number, queues, &shared).unwrap())
    }

    /// Drops what is left, after which the core must come to hold nothing of either device.
    pub(crate) fn end(self) {
        drop(self.queues);
        // Another thread may have the last reference.
        let is_released = |_| {
            shuttle::thread::yield_now();
            self.devices.iter().all(Simulated::is_released)
        };
        assert!((0..100_000).any(is_released), "a device is still held");
    }
}

/// Passes over a reported error, but not over wrong bytes.
pub(crate) fn tolerate(outcome: Result<(), Trouble>) -> Option<ur_core::Error> {
    match outcome {
        Ok(()) => None,
        Err(Trouble::Failed(error)) => Some(error),
        Err(Trouble::WrongBytes(which)) => panic!("{which}"),
    }
}

/// Runs `test` that often, times `UR_MODEL_EFFORT`, under each of two kinds of schedule: one switches
/// threads anywhere, and one lets a thread run far ahead.
pub(crate) fn explore(runs: usize, test: impl Fn() + Clone + Send + Sync + 'static) {
    let effort = std::env::var("UR_MODEL_EFFORT").map_or(1, |text| text.parse().unwrap());
    let mut config = Config::new();
    (config.stack_size, config.silence_warnings) = (1 << 20, true);
    config.failure_persistence = FailurePersistence::None;
    let anywhere = RandomScheduler::new_from_seed(1, runs * effort);
    Runner::new(anywhere, config.clone()).run(test.clone());
    Runner::new(PctScheduler::new_from_seed(1, 4, runs * effort), config).run(test);
}
