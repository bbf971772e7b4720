//! Another runtime, measured in the same batches as this one.

use std::any::Any;

use unified_runtime::{Device, Result};

/// Opens a peer on the hardware of one of this runtime's devices, if it reaches that.
pub type OpenPeer = fn(&Device) -> Result<Option<Box<dyn Peer>>>;

/// Submits so many launches together, and does not wait for them.
pub type PeerKernel = Box<dyn Fn(usize) -> Result<()>>;

/// Another runtime with one queue and WGSL kernels. It joins the cells that it has the operations for.
pub trait Peer {
    /// Its name among a row's references.
    fn name(&self) -> &'static str;

    /// A buffer that can be written, read and bound.
    fn buffer(&self, size: usize) -> Result<Box<dyn Any>>;

    /// Writes the start of one of its buffers, and waits for that.
    fn write(&self, from: &[u8], to: &dyn Any) -> Result<()>;

    /// Reads the start of one of its buffers.
    fn read(&self, from: &dyn Any, to: &mut [u8]) -> Result<()>;

    /// The entry point `main`, with these buffers as the bindings of group 0, in order.
    fn kernel(&self, wgsl: &str, buffers: &[&dyn Any], groups: [usize; 2]) -> Result<PeerKernel>;

    /// Waits for all that has been submitted.
    fn finish(&self) -> Result<()>;
}
