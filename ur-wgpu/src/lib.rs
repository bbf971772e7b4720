//! The `wgpu` backend, for Metal, Direct3D 12, OpenGL, and the Vulkan devices that the `vulkan` backend
//! refuses. It also shares a device and its buffers with a program that uses wgpu 31 itself: start at
//! [`adopt_device`].
//!
//! ```
//! match ur_core::Device::from_adapter(&ur_wgpu::Wgpu::new()) {
//!     Ok(devices) => println!("{devices:?}"),
//!     Err(reason) => println!("wgpu has no device here: {reason}"),
//! }
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `driver`, `device`, `description` | wgpu's adapters, and what each offers |
//! | `context`, `error`, `exit` | the open device, and calls of wgpu that return their errors |
//! | `opengl` | the rules for threads that call OpenGL |
//! | `memory`, `bind_groups` | buffers, and the cache of their bindings |
//! | `command`, `transfer`, `kernel`, `indirect` | turn fills, copies and launches into operations |
//! | `reflect`, `quirks` | read a shader's parameters, and work round wgpu's compiler |
//! | `operations`, `batch`, `stream` | gather operations, submit them, and learn when they end |
//! | `graph` | keeps operations, and encodes them for each replay |
//! | `queue`, `event` | a queue's view of its device's one stream |
//! | `interop` | the functions that have wgpu's types |

mod batch;
mod bind_groups;
mod command;
mod context;
mod description;
mod device;
mod driver;
mod error;
mod event;
mod exit;
mod graph;
mod indirect;
mod interop;
mod kernel;
mod memory;
mod opengl;
mod operations;
mod queue;
mod quirks;
mod reflect;
mod stream;
mod transfer;

use std::sync::Arc;

use ur_core::{Result, adapter};

pub use crate::interop::{adopt_buffer, adopt_device, export_buffer, export_device};

const NAME: &str = "wgpu";

/// The wgpu adapter. It lists each GPU once, through the best of wgpu's backends that has it, or through
/// those that `WGPU_BACKEND` names.
///
/// ```
/// use ur_core::adapter::Adapter;
///
/// assert_eq!(ur_wgpu::Wgpu::new().name(), "wgpu");
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Wgpu {}

impl Wgpu {
    /// Creates the adapter. It loads nothing until it is asked for its devices.
    pub fn new() -> Self {
        Self::default()
    }
}

impl adapter::Adapter for Wgpu {
    fn name(&self) -> &'static str {
        NAME
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        adapter::usable(driver::adapters()?.into_iter().map(device::Device::of_adapter))
    }
}
