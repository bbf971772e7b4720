//! The trait through which another runtime, such as wgpu, joins a run. It is measured in the same batches
//! as this one, and appears among a row's references.

use std::any::Any;

use unified_runtime::{Device, Result};

/// Opens a peer on the hardware of one of this runtime's devices, if the peer can use that hardware.
pub type OpenPeer = fn(&Device) -> Result<Option<Box<dyn Peer>>>;

/// Submits the given number of launches together, and does not wait for them.
pub type PeerKernel = Box<dyn Fn(usize) -> Result<()>>;

/// Another runtime with one queue and WGSL kernels. It joins the cells that it has the operations for.
///
/// ```
/// use unified_runtime::{Device, Result};
/// use ur_bench::{Options, Peer};
///
/// // A real one returns its `Peer` for each device whose hardware it can use.
/// fn open(_: &Device) -> Result<Option<Box<dyn Peer>>> {
///     Ok(None)
/// }
/// let options = Options::new().peer(open);
/// ```
pub trait Peer {
    /// The peer's name among a row's references.
    fn name(&self) -> &'static str;

    /// Creates a buffer that can be written, read and bound.
    ///
    /// # Errors
    ///
    /// Fails if the peer has no room for it.
    fn buffer(&self, size: usize) -> Result<Box<dyn Any>>;

    /// Writes the start of one of its buffers, and waits for that.
    ///
    /// # Errors
    ///
    /// Fails if the buffer is not the peer's own, or the write fails.
    fn write(&self, from: &[u8], to: &dyn Any) -> Result<()>;

    /// Reads the start of one of its buffers.
    ///
    /// # Errors
    ///
    /// Fails if the buffer is not the peer's own, or the read fails.
    fn read(&self, from: &dyn Any, to: &mut [u8]) -> Result<()>;

    /// Submits a copy of the first `size` bytes between two of its buffers.
    ///
    /// # Errors
    ///
    /// Fails if a buffer is not the peer's own.
    fn copy(&self, from: &dyn Any, to: &dyn Any, size: usize) -> Result<()>;

    /// Whether its device has the extensions that this source enables.
    fn has_features_for(&self, _wgsl: &str) -> bool {
        true
    }

    /// Builds the entry point `main`, with these buffers as the bindings of group 0, in order.
    ///
    /// # Errors
    ///
    /// Fails if a buffer is not the peer's own, or the source does not build.
    fn kernel(&self, wgsl: &str, buffers: &[&dyn Any], groups: [usize; 2]) -> Result<PeerKernel>;

    /// Waits for all that has been submitted.
    ///
    /// # Errors
    ///
    /// Fails if any of that work has failed.
    fn finish(&self) -> Result<()>;
}
