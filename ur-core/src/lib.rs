//! The core of Unified Runtime for Rust: the objects that programs hold, one validation and one
//! scheduler for every backend, and the traits that adapters implement. It loads no driver.
//!
//! Programs depend on `unified-runtime`, which re-exports these objects and finds devices.
//!
//! ```
//! # let device = &ur_core::Device::from_adapter(&ur_host::Host::new())?[0];
//! let context = ur_core::Context::new([device])?;
//! let queue = context.queue()?;
//! let numbers = context.buffer::<u32>(4)?;
//! queue.fill(numbers.slice(1..3)?, 7)?;
//! assert_eq!(queue.read_vec(&numbers)?, [0, 7, 7, 0]);
//! # Ok::<(), ur_core::Error>(())
//! ```
//!
//! Each layer imports only from those above it in this table.
//!
//! | Layer | Job |
//! |---|---|
//! | `types` | plain values: errors, descriptions, settings, sources, the arithmetic of rects |
//! | `threads` | the runtime's threads, and what `exit` and `fork` mean for them |
//! | [`adapter`] | what a backend implements, and the tools that backends share |
//! | `engine` | validation, order between queues, memory, migration, staging, failure, timing |
//! | `api` | the safe objects, exported here at the top, and the drivers' [`native`] handles |
//! | [`handle`] | the same commands for callers that hold C handles |

pub mod adapter;
mod api;
mod engine;
pub mod handle;
mod threads;
mod types;

/// The calling convention of generated kernels. Only `ur-wgsl` uses it, and it is not stable.
#[doc(hidden)]
pub mod generated {
    pub use crate::api::{build_cached, build_generated as build};
    pub use crate::types::convention::{Convention, Indirect, Report, lead_bytes};
}

pub use api::{
    Arg, Buffer, Commands, Context, ContextOptions, Device, Enqueue, Event, Graph, GraphBuilder,
    GraphTemplate, Kernel, Map, MapMut, Outcome, Program, Queue, QueueOptions, Rect, Slice,
    Transfer, TransferError, native,
};
pub use bytemuck::{Pod, Zeroable};
pub use types::architecture::{Architecture, Instructions, MatrixScalar, MatrixShape, Quirks};
pub use types::closure::{Group, HostKernel};
pub use types::error::{Error, ErrorKind, Result};
pub use types::grid::Grid;
pub use types::info::{DeviceId, DeviceInfo, DeviceKind, Features, Limits};
pub use types::memory::{Access, BufferOptions, Placement};
pub use types::profile::Profile;
pub use types::source::Source;
