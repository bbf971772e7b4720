//! Memory and scheduling: all that lies between a call of the API and an adapter's queue.
//!
//! Each module uses only those above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | [`driver`] | an adapter's device, with its pools of memory and its clock |
//! | [`work`] | what one command does on a device, and the steps that stand in where the adapter cannot |
//! | [`queue`] | numbered commands on an adapter's queue: which are submitted, complete or failed |
//! | [`memory`] | allocations, and for each byte range its current copies and its last users |
//! | [`command`] | validation, and the one function that orders and submits every command |
//!
//! Locks are taken in this order: allocations by address, then one timeline at a time. No thread
//! waits for a device while it holds either.

pub(crate) mod command;
pub(crate) mod driver;
pub(crate) mod memory;
pub(crate) mod queue;
pub(crate) mod work;
