//! The safe objects that programs hold.

mod buffer;
mod context;
mod device;
mod enqueue;
mod event;
mod map;
mod queue;
mod rect;
mod slice;

pub use buffer::{Access, Buffer, BufferOptions};
pub use context::{Context, ContextOptions};
pub use device::Device;
pub use enqueue::{Enqueue, Outcome};
pub use event::Event;
pub use map::{Map, MapMut};
pub use queue::Queue;
pub use rect::Rect;
pub use slice::Slice;
