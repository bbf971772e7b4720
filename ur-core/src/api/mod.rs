//! The safe objects that programs hold.

mod buffer;
mod context;
mod device;
mod enqueue;
mod event;
mod graph;
mod grid;
pub(crate) mod group;
mod map;
pub(crate) mod program;
mod queue;
mod rect;
mod slice;
pub(crate) mod source;
mod transfer;

pub use buffer::{Access, Buffer, BufferOptions, Placement};
pub use context::{Context, ContextOptions};
pub use device::Device;
pub use enqueue::{Enqueue, Outcome};
pub use event::{Event, Profile};
pub use graph::{Graph, GraphBuilder};
pub use grid::Grid;
pub use group::{Group, HostKernel};
pub use map::{Map, MapMut};
pub use program::{Arg, Kernel, Program};
pub use queue::{Queue, QueueOptions};
pub use rect::Rect;
pub use slice::Slice;
pub use source::Source;
pub use transfer::{Transfer, TransferError};
