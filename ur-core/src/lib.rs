//! The core of Unified Runtime for Rust: the objects that programs hold, one validation and one
//! scheduler for every backend, and the traits that adapters implement. It loads no driver.
//!
//! Programs depend on `unified-runtime`, which re-exports this crate and finds devices.
//!
//! ```
//! # fn run(device: &ur_core::Device) -> ur_core::Result<()> {
//! let context = ur_core::Context::new([device])?;
//! let queue = context.queue()?;
//! let numbers = context.buffer::<u32>(4)?;
//! queue.fill(numbers.slice(1..3)?, 7)?;
//! assert_eq!(queue.read_vec(&numbers)?, [0, 7, 7, 0]);
//! # Ok(()) }
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `api` | the safe objects, exported here at the top |
//! | [`handle`] | the same commands for callers that hold C handles |
//! | [`native`] | the drivers' own handles, for sharing with other code |
//! | `validate`, `geometry` | the rules that a command must meet, and the arithmetic of rects |
//! | `schedule` | order between queues, migration, staging, failure, timing |
//! | `memory` | allocations, where their bytes are, and pools |
//! | [`adapter`] | what a backend implements, and the tools that backends share |

pub mod adapter;
mod api;
mod error;
mod exit;
mod geometry;
pub mod handle;
mod info;
mod memory;
pub mod native;
mod schedule;
mod sync;
mod validate;

pub use api::{
    Access, Arg, Buffer, BufferOptions, Context, ContextOptions, Device, Enqueue, Event, Graph,
    GraphBuilder, Grid, Group, HostKernel, Kernel, Map, MapMut, Outcome, Placement, Profile,
    Program, Queue, QueueOptions, Rect, Slice, Source, Transfer, TransferError,
};
pub use bytemuck::{Pod, Zeroable};
pub use error::{Error, ErrorKind, Result};
pub use info::{DeviceId, DeviceInfo, DeviceKind, Features, Limits};
