//! Ways for a case to delay a queue, so that a missing wait gives wrong bytes. A `Gate` tests the order
//! that the core keeps, and `SlowWork` the order that the device keeps.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ur_core::{Buffer, Context, Error, ErrorKind, Event, Queue};

use crate::case::Checked;
use crate::model::MIB;
use crate::reference::{Flavour, Reference, Work};

/// An event of another device that completes when the case opens or drops the gate. The
/// core holds back whatever waits for it, so it shows what the core orders.
pub(crate) struct Gate {
    result: Arc<OnceLock<ur_core::Result<()>>>,
    pub(crate) event: Event,
    _queue: Queue,
}

impl Gate {
    pub(crate) const FAILURE: &str = "the gate was broken";

    /// A gate whose event is pending. Declare it after the queues that it holds back, as dropping their
    /// context waits for them.
    pub(crate) fn closed() -> Checked<Self> {
        let result = Arc::new(OnceLock::<ur_core::Result<()>>::new());
        let awaited = Arc::clone(&result);
        let adapter = Reference::with_hook(Flavour::Unified, move |work| {
            if matches!(work, Work::Fill { .. }) {
                *work = Work::Report(awaited.wait().clone());
            }
        });
        let context = Context::new([&adapter.device()?])?;
        let queue = context.queue()?;
        let event = queue.with_event().fill(&context.buffer::<u8>(1)?, 0)?;
        Ok(Self { result, event, _queue: queue })
    }

    /// A closed gate that all later commands of `queue` wait for.
    pub(crate) fn across(queue: &Queue) -> Checked<Self> {
        let gate = Self::closed()?;
        queue.after(&[&gate.event]).barrier()?;
        Ok(gate)
    }

    /// Completes the event with success.
    pub(crate) fn open(&self) {
        let _ = self.result.set(Ok(()));
    }

    /// Completes the event with the error [`Self::FAILURE`].
    pub(crate) fn fail(&self) {
        let _ = self.result.set(Err(Error::new(ErrorKind::Driver, Self::FAILURE)));
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}

/// Fills that keep a queue busy for a while. The core submits later commands at once, so only the
/// device keeps them in order. No verdict depends on how long they take.
pub(crate) struct SlowWork {
    scratch: Buffer<u32>,
    fills: u32,
}

impl SlowWork {
    /// About how long the fills take together.
    const TIME: Duration = Duration::from_millis(15);
    /// Far fewer than a queue takes before enqueuing waits.
    const MAX_FILLS: u32 = 200;

    /// Measures the device, to choose the size and the number of the fills.
    pub(crate) fn new(queue: &Queue) -> Checked<Self> {
        let largest = (queue.device().info().limits.buffer_bytes / 8).min(256 * MIB as u64);
        let mut size = largest.min(2 * MIB as u64);
        loop {
            let mut work = Self { scratch: queue.context().buffer(size as usize / 4)?, fills: 1 };
            let once = || -> Checked<Duration> {
                let start = Instant::now();
                work.enqueue(queue)?;
                queue.finish()?;
                Ok(start.elapsed())
            };
            let fills = Self::TIME.div_duration_f64(once()?.min(once()?)) as u32;
            if fills <= Self::MAX_FILLS / 2 || size == largest {
                work.fills = fills.clamp(2, Self::MAX_FILLS);
                return Ok(work);
            }
            size = largest.min(4 * size);
        }
    }

    pub(crate) fn enqueue(&self, queue: &Queue) -> Checked {
        (0..self.fills).try_for_each(|fill| Ok(queue.fill(&self.scratch, 0x0102_0300 + fill)?))
    }
}
