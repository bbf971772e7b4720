//! Measures the memory and the CPU time of the whole process during a load. Where the system does not
//! report one, the load is skipped.

use std::time::Duration;

use cpu_time::ProcessTime;

use super::Load;
use crate::case::{Checked, Stop};
use crate::expect::ensure;

/// How many times memory is measured during one load.
const SAMPLES: usize = 100;

/// The largest growth of resident memory that has been seen, in bytes.
#[derive(Default)]
pub(super) struct Growth(u64);

impl Growth {
    pub(super) fn peak_bytes(&self) -> u64 {
        self.0
    }

    /// Takes `steps` steps, of which the first hundredth, or the first, are for the driver to load its
    /// compiler and start its threads. The others must not make the process grow much.
    pub(super) fn watch(
        &mut self,
        steps: usize,
        mut step: impl FnMut(usize) -> Checked,
    ) -> Checked {
        let stride = steps.div_ceil(SAMPLES);
        (0..stride).try_for_each(&mut step)?;
        let start = resident_bytes()?;
        for first in (stride..steps).step_by(stride) {
            let end = steps.min(first + stride);
            (first..end).try_for_each(&mut step)?;
            self.0 = self.0.max(resident_bytes()?.saturating_sub(start));
            let (grown, limit) = (self.0 >> 20, Load::MAX_GROWTH >> 20);
            ensure!(
                self.0 <= Load::MAX_GROWTH,
                "after {end} steps it had grown by {grown} MiB, over the limit of {limit}"
            );
        }
        Ok(())
    }
}

fn resident_bytes() -> Checked<u64> {
    let unknown = || Stop::Skip("this system does not tell a process's memory".into());
    memory_stats::memory_stats().map(|stats| stats.physical_mem as u64).ok_or_else(unknown)
}

/// The CPU time that all threads use while `body` runs.
pub(super) fn cpu_time_of(body: impl FnOnce()) -> Checked<Duration> {
    let unknown = |error| Stop::Skip(format!("this system does not tell CPU time: {error}"));
    let start = ProcessTime::try_now().map_err(unknown)?;
    body();
    start.try_elapsed().map_err(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leak_fails_the_load() {
        let mut leaked = Vec::new();
        let outcome = Growth::default().watch(400, |_| {
            leaked.push(vec![1_u8; 8 << 20]);
            Ok(())
        });
        assert!(matches!(outcome, Err(Stop::Fail(reason)) if reason.contains("had grown by")));
    }
}
