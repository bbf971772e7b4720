//! Dropping an allocation. Its blocks are freed after their last commands. If its bytes came from other
//! code's memory, the latest ones go back there first, and the drop waits.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::prepare::Runs;
use super::submit::submit_unchecked;
use super::{Access, Mode, SubmitOptions};
use crate::engine::memory::{Allocation, Home, Span};
use crate::engine::work::{Memory, Work};
use crate::threads::gate;
use crate::types::error::Result;
use crate::types::geometry::Shape;

impl Drop for Allocation {
    fn drop(&mut self) {
        let home = self.home();
        if gate::is_forked() {
            return;
        }
        if matches!(home, Home::None) {
            return self.retire_replicas();
        }
        let _call = gate::enter();
        let allocation = self.take_contents();
        let (all, mut runs) = (0..allocation.size(), Runs(Vec::new()));
        allocation.lock().ranges.for_each(&all, |range, state| {
            // Otherwise the home still has these bytes, or a failure has left no right ones.
            if let Ok(Some(holder)) = allocation.find_holder(state) {
                runs.push(range, holder);
            }
        });
        for (range, holder) in runs.0 {
            // A drop has nobody to report to.
            let _ = write_back(&allocation, &range, holder, home);
        }
        allocation.wait_for_users(&all);
    }
}

/// Copies a range that is current on the replica `holder` to `home`.
fn write_back(
    allocation: &Arc<Allocation>,
    range: &Range<u64>,
    holder: usize,
    home: Home,
) -> Result<()> {
    let number = if let Home::Replica(number) = home { number } else { holder };
    let device = &allocation.devices()[number];
    let replica = allocation.replica_on(device)?;
    // For a home replica, the access alone causes the migration.
    let work = if let Home::Host(start) = home {
        let shape =
            Shape::linear(replica.bytes(range).offset, range.start, range.end - range.start);
        let source = Memory::Device(Cow::Borrowed(&replica.block.mem));
        Work::Copy { source, target: Memory::Host(start), shape }
    } else {
        Work::Nothing
    };
    let access =
        Access::new(Span::from_range(allocation, range), replica.number, Mode::ReadExclusive);
    device.with_timeline(|timeline| {
        let options = SubmitOptions::new(device, timeline, "bring home");
        submit_unchecked(&SubmitOptions { is_blocking: true, ..options }, work, access).map(drop)
    })
}
