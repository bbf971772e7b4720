//! What must hold on every backend when a driver's calls fail. `main` runs each check on each of the
//! `operations`. No check may leak a native object, or read wrong bytes without an error.

use std::sync::Arc;
use std::time::Duration;

use ur_core::adapter::Adapter;
use ur_core::{Context, Device, Error, ErrorKind, Result};
use ur_host::Host;

use crate::layer::{self, Fault, state};
use crate::operations::{Fixture, Step};

/// One device, which each run opens anew.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) adapter: Arc<dyn Adapter>,
    pub(crate) device: Device,
}

impl Target {
    fn fixture(&self) -> Result<Fixture> {
        let all = Device::from_adapter(&*self.adapter)?;
        let same = all.iter().find(|device| device.info().name == self.device.info().name);
        let device =
            same.ok_or_else(|| Error::new(ErrorKind::DeviceNotFound, "it was left out"))?;
        Fixture::new(device, &Device::from_adapter(&Host::new())?[0])
    }

    /// Repeats `run` with `fault` at each of its driver calls in turn. `run` sets the fault itself.
    fn at_each_call(
        &self,
        fault: fn(usize) -> Fault,
        run: impl Fn(Fault) -> Result<()>,
    ) -> Result<()> {
        for calls in 0.. {
            let before = live_objects();
            let outcome =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(fault(calls))));
            let struck = state().struck;
            layer::set(Fault::None);
            let place = format!("{:?}, in {struck:?}", fault(calls));
            outcome.expect(&place).expect(&place);
            assert_eq!(live_objects(), before, "objects were leaked after {place}");
            if struck.is_none() {
                assert!(calls > 0, "the layer saw no call");
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn opening_fails_cleanly(&self, fault: fn(usize) -> Fault) -> Result<()> {
        self.at_each_call(fault, |fault| {
            layer::set(fault);
            let outcome = self.fixture().map(drop);
            if state().struck.is_some() { Ok(()) } else { outcome }
        })
    }

    pub(crate) fn a_shortage_passes(&self, prepare: Step, operation: Step) -> Result<()> {
        self.at_each_call(Fault::Shortage, |fault| {
            let mut fixture = self.fixture()?;
            prepare(&mut fixture)?;
            layer::set(fault);
            let outcome = operation(&mut fixture);
            let effect = layer::disarm();
            assert!(
                outcome.is_ok() || !effect.is_in_doubt,
                "a failed wait was taken for the end of the work"
            );
            match outcome {
                Ok(()) => fixture.check()?,
                Err(error) if !effect.has_struck || error.kind() == ErrorKind::DeviceLost => {
                    return Err(error);
                }
                Err(_) => drop(fixture.check()),
            }
            // Each queue reports an earlier failure once.
            let _ = (fixture.queue.finish(), fixture.neighbour.finish());
            fixture.overwrite(99)?;
            fixture.check()
        })
    }

    pub(crate) fn a_loss_is_contained(&self, prepare: Step, operation: Step) -> Result<()> {
        self.at_each_call(Fault::Loss, |fault| {
            let mut fixture = self.fixture()?;
            prepare(&mut fixture)?;
            layer::set(fault);
            let outcome = operation(&mut fixture);
            if state().struck.is_none() {
                layer::disarm();
                return outcome.and_then(|()| fixture.check());
            }
            expect_lost(&mut fixture)
        })
    }

    pub(crate) fn an_endless_shortage_is_a_loss(&self) -> Result<()> {
        let mut fixture = self.fixture()?;
        layer::set(Fault::EndlessShortage);
        expect_lost(&mut fixture)
    }

    pub(crate) fn a_queue_that_never_finishes_times_out(&self) -> Result<()> {
        let mut fixture = self.fixture()?;
        let (other, word) =
            (fixture.queue.context().queue()?, fixture.queue.context().buffer::<u32>(1)?);
        layer::set(Fault::Stall);
        fixture.fill(25)?;
        let event = fixture.queue.marker()?;
        assert!(!event.wait_timeout(Duration::from_millis(50))?);
        assert!(state().struck.is_some());
        let read =
            layer::without_stall(|| other.fill(&word, 3).and_then(|()| other.read_vec(&word)));
        assert_eq!(read?, [3]);
        assert!(!event.is_complete()?);
        layer::set(Fault::None);
        event.wait()?;
        fixture.check()
    }

    /// Exhausts the device's real memory. The layer injects no fault here.
    pub(crate) fn real_memory_runs_out_and_comes_back(&self) -> Result<()> {
        let queue = Context::new([&self.device])?.queue()?;
        let info = self.device.info();
        let size = (info.memory_bytes / 32).min(info.limits.buffer_bytes) as usize;
        let used = |byte| {
            let buffer = queue.context().buffer::<u8>(size)?;
            queue.fill(&buffer, byte)?;
            assert_eq!(queue.read_vec(buffer.slice(size - 1..)?)?, [byte]);
            Ok::<_, Error>(buffer)
        };
        let mut buffers = Vec::new();
        let error = loop {
            match used(buffers.len() as u8) {
                Ok(buffer) => buffers.push(buffer),
                Err(error) => break error,
            }
        };
        assert_eq!(error.kind(), ErrorKind::OutOfDeviceMemory, "{error}");
        assert!(buffers.len() * size > info.memory_bytes as usize / 2, "too soon: {error}");
        for (index, buffer) in buffers.into_iter().enumerate() {
            assert_eq!(queue.read_vec(buffer.slice(..1)?)?, [index as u8]);
        }
        used(255).map(drop)
    }
}

fn live_objects() -> Vec<(&'static str, isize)> {
    state()
        .live
        .iter()
        .map(|(kind, count)| (*kind, *count))
        .filter(|&(_, count)| count != 0)
        .collect()
}

fn expect_lost(fixture: &mut Fixture) -> Result<()> {
    fixture.overwrite(2).expect_err("a lost device took work");
    let later = [fixture.overwrite(3), fixture.check(), fixture.queue.context().queue().map(drop)];
    assert_eq!(
        later.map(|outcome| outcome.map_err(|error| error.kind())),
        [Err(ErrorKind::DeviceLost); 3]
    );
    let _reported = fixture.neighbour.finish();
    fixture.neighbour.fill(&fixture.buffer, 4)?;
    assert_eq!(fixture.neighbour.read_vec(fixture.buffer.slice(..2)?)?, [4, 4]);
    Ok(())
}
