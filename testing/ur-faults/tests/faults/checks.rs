//! What must hold when a driver fails.

use std::sync::Arc;
use std::time::Duration;

use ur_core::adapter::Adapter;
use ur_core::{Context, Device, Error, ErrorKind, Result};
use ur_host::Host;

use crate::layer::{self, Fault, state};
use crate::operations::{Rig, Step};

/// One device, which each run opens anew.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) adapter: Arc<dyn Adapter>,
    pub(crate) device: Device,
}

impl Target {
    fn rig(&self) -> Result<Rig> {
        let all = Device::from_adapter(&*self.adapter)?;
        let same = all.iter().find(|it| it.info().name == self.device.info().name);
        let device =
            same.ok_or_else(|| Error::new(ErrorKind::DeviceNotFound, "it was left out"))?;
        Rig::new(device, &Device::from_adapter(&Host::new())?[0])
    }

    /// Has `fault` strike at each call of `run` in turn, which sets it when it is ready.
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
            let outcome = self.rig().map(drop);
            if state().struck.is_some() { Ok(()) } else { outcome }
        })
    }

    pub(crate) fn a_shortage_passes(&self, prepare: Step, operation: Step) -> Result<()> {
        self.at_each_call(Fault::Shortage, |fault| {
            let mut rig = self.rig()?;
            prepare(&mut rig)?;
            layer::set(fault);
            let outcome = operation(&mut rig);
            let (struck, in_doubt) = layer::disarm();
            assert!(
                outcome.is_ok() || !in_doubt,
                "a failed wait was taken for the end of the work"
            );
            match outcome {
                Ok(()) => rig.check()?,
                Err(error) if !struck || error.kind() == ErrorKind::DeviceLost => {
                    return Err(error);
                }
                Err(_) => drop(rig.check()),
            }
            // Each reports an earlier failure once.
            let _ = (rig.queue.finish(), rig.neighbour.finish());
            rig.overwrite(99)?;
            rig.check()
        })
    }

    pub(crate) fn a_loss_is_contained(&self, prepare: Step, operation: Step) -> Result<()> {
        self.at_each_call(Fault::Loss, |fault| {
            let mut rig = self.rig()?;
            prepare(&mut rig)?;
            layer::set(fault);
            let outcome = operation(&mut rig);
            if state().struck.is_none() {
                layer::disarm();
                return outcome.and_then(|()| rig.check());
            }
            expect_lost(&mut rig)
        })
    }

    pub(crate) fn endless_pleading_is_a_loss(&self) -> Result<()> {
        let mut rig = self.rig()?;
        layer::set(Fault::Pleading);
        expect_lost(&mut rig)
    }

    pub(crate) fn a_queue_that_never_finishes_times_out(&self) -> Result<()> {
        let mut rig = self.rig()?;
        let (other, word) = (rig.queue.context().queue()?, rig.queue.context().buffer::<u32>(1)?);
        layer::set(Fault::Stall);
        rig.fill(25)?;
        let event = rig.queue.marker()?;
        while state().struck.is_none() {
            assert!(!event.wait_timeout(Duration::from_millis(20))?);
        }
        other.fill(&word, 3)?;
        assert_eq!(other.read_vec(&word)?, [3]);
        assert!(!event.is_complete()?);
        layer::set(Fault::None);
        event.wait()?;
        rig.check()
    }

    /// The layer has no part in this.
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
    state().live.iter().map(|(kind, count)| (*kind, *count)).filter(|it| it.1 != 0).collect()
}

fn expect_lost(rig: &mut Rig) -> Result<()> {
    rig.overwrite(2).expect_err("a lost device took work");
    let later = [rig.overwrite(3), rig.check(), rig.queue.context().queue().map(drop)];
    assert_eq!(later.map(|it| it.map_err(|it| it.kind())), [Err(ErrorKind::DeviceLost); 3]);
    let _reported = rig.neighbour.finish();
    rig.neighbour.fill(&rig.buffer, 4)?;
    assert_eq!(rig.neighbour.read_vec(rig.buffer.slice(..2)?)?, [4, 4]);
    Ok(())
}
