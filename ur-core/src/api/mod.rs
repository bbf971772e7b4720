//! The safe objects that programs hold. They count elements, turn them into bytes, and call the engine.

mod buffer;
mod commands;
mod context;
mod device;
mod enqueue;
mod event;
mod graph;
mod map;
pub mod native;
mod program;
mod queue;
mod rect;
mod slice;
mod template;
mod transfer;

pub use buffer::Buffer;
pub use commands::Commands;
pub use context::{Context, ContextOptions};
pub use device::Device;
pub use enqueue::{Enqueue, Outcome};
pub use event::Event;
pub use graph::{Graph, GraphBuilder};
pub use map::{Map, MapMut};
pub use program::{Arg, Kernel, Program, build_cached, build_generated};
pub use queue::{Queue, QueueOptions};
pub use rect::Rect;
pub use slice::Slice;
pub use template::GraphTemplate;
pub use transfer::{Transfer, TransferError};

use crate::threads::gate;
use crate::types::error::{Result, during};

/// Runs an operation that may reach a driver: inside the [gate], and with its name in any error.
#[inline(always)]
pub(crate) fn call<T>(operation: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let _inside = gate::enter();
    during(operation, || gate::check_not_forked().and_then(|()| body()))
}
