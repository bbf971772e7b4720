//! The order of a command that uses any number of allocations.

use std::ptr;

use smallvec::SmallVec;

use super::Tick;
use super::order::{Replica, Turn, Use};
use crate::Result;
use crate::geometry::Footprint;
use crate::memory::Allocation;

/// Some bytes that a command uses, of which there is at least one.
#[derive(Clone, Copy)]
pub(super) struct Claim<'a> {
    pub(super) allocation: &'a Allocation,
    pub(super) footprint: Footprint,
    pub(super) using: Use,
}

impl Turn<'_> {
    /// Locks and prepares the claims' allocations, and has `push` push the command that makes them.
    /// It makes those on one allocation in the order given.
    #[inline]
    pub(super) fn claim<'b>(
        &mut self,
        claims: impl Iterator<Item = Claim<'b>> + Clone,
        push: impl FnOnce(&mut Self) -> Result<Tick>,
    ) -> Result<Tick> {
        let address = |allocation: &Allocation| ptr::from_ref(allocation).addr();
        let mut uses = SmallVec::<[(Replica<'_>, Use); 8]>::new();
        for Claim { allocation, using, .. } in claims.clone() {
            match uses.binary_search_by_key(&address(allocation), |(it, _)| address(it.allocation))
            {
                Ok(at) if uses[at].1 == Use::Read && using != Use::Read => uses[at].1 = Use::Update,
                Ok(_) => {}
                Err(at) => uses.insert(at, (self.replica(allocation)?, using)),
            }
        }
        let mut locked =
            SmallVec::<[_; 8]>::from_iter(uses.iter().map(|(it, _)| it.allocation.lock()));
        if locked.iter().any(|tracking| tracking.is_mapped()) {
            for Claim { allocation, footprint, using } in claims {
                let at =
                    uses.partition_point(|(it, _)| address(it.allocation) < address(allocation));
                locked[at].check_maps(footprint, using != Use::Read)?;
            }
        }
        for (&(replica, using), tracking) in uses.iter().zip(&mut locked) {
            self.prepare(replica, tracking, using)?;
        }
        for (&(replica, using), tracking) in uses.iter().zip(&mut locked) {
            self.follow(replica, tracking, using)?;
        }
        let (tick, timeline) = (push(self)?, self.order.timeline);
        for (&(replica, using), tracking) in uses.iter().zip(&mut locked) {
            match using {
                Use::Read => tracking.record_read(timeline, tick),
                _ => tracking.record_write(replica.index, timeline, tick),
            }
        }
        Ok(tick)
    }
}
