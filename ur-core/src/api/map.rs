//! Guards over a buffer's bytes in host memory.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Queue, Slice};
use crate::engine::command::{self, MapMode, MapRequest, SubmitOptions};
use crate::engine::memory::{Allocation, MapId};
use crate::engine::queue::Tick;
use crate::threads::gate;
use crate::types::error::Result;

/// A buffer's elements, for the host to read. While it lives, a command that would write any of
/// them is refused. Dropping it unmaps.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let (queue, buffer) = (context.queue()?, context.buffer::<u8>(4)?);
/// let map = queue.map(buffer.slice(..2)?)?;
/// assert_eq!(*map, [0, 0]);
/// assert!(queue.fill(&buffer, 1).is_err());
/// queue.fill(buffer.slice(2..)?, 1)?;
/// # Ok::<(), ur_core::Error>(())
/// ```
pub struct Map<T> {
    elements: NonNull<[T]>,
    allocation: Arc<Allocation>,
    /// Taken once the map has ended.
    id: Option<MapId>,
    queue: Queue,
}

/// A buffer's elements, for the host to read and write. While it lives, a command that would touch
/// any of them is refused. Dropping it unmaps, and later commands see the changes.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let (queue, buffer) = (context.queue()?, context.buffer::<u8>(2)?);
/// queue.map_mut(&buffer)?[1] = 7;
/// assert_eq!(queue.read_vec(&buffer)?, [0, 7]);
/// # Ok::<(), ur_core::Error>(())
/// ```
pub struct MapMut<T>(Map<T>);

// SAFETY: the guard alone gives access to the elements, as a `Box<[T]>` would.
unsafe impl<T: Send + Sync> Send for Map<T> {}
// SAFETY: a shared guard gives only shared references to the elements.
unsafe impl<T: Sync> Sync for Map<T> {}

impl<T: Pod> Map<T> {
    pub(crate) fn new(
        queue: &Queue,
        options: &SubmitOptions<'_>,
        slice: Slice<'_, T>,
        mode: MapMode,
    ) -> Result<Self> {
        let request =
            MapRequest { span: slice.span, mode, align: align_of::<T>(), has_guard: true };
        let mapping = command::map(&SubmitOptions { is_blocking: true, ..*options }, &request)?;
        let start = NonNull::new(mapping.start.0.cast()).expect("a map points into an allocation");
        Ok(Self {
            elements: NonNull::slice_from_raw_parts(start, slice.len()),
            allocation: Arc::clone(slice.span.allocation()),
            id: Some(mapping.id),
            queue: queue.clone(),
        })
    }
}

impl<T> Map<T> {
    /// Ends the map with these options. If that is refused, dropping `self` ends it the plain way.
    pub(crate) fn end(mut self, options: &SubmitOptions<'_>) -> Result<Tick> {
        command::unmap(options, &self.allocation, self.id).inspect(|_| self.id = None)
    }
}

impl<T> MapMut<T> {
    /// `map` was made in a mode that writes.
    pub(crate) fn new(map: Map<T>) -> Self {
        Self(map)
    }
}

/// Gives up writing through the guard, but keeps its hold on the elements.
impl<T> From<MapMut<T>> for Map<T> {
    fn from(map: MapMut<T>) -> Self {
        map.0
    }
}

impl<T> Drop for Map<T> {
    fn drop(&mut self) {
        let Some(id) = self.id.filter(|_| !gate::is_forked()) else { return };
        let _inside = gate::enter();
        let options = self.queue.options("unmap", &[]);
        if let Err(error) = command::unmap(&options, &self.allocation, Some(id)) {
            command::abandon_map(&self.allocation, id, error);
        }
    }
}

impl<T> Deref for Map<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the elements are aligned, initialised and `Pod`; the allocation keeps them alive,
        // and refuses every command and map that would write them.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> Deref for MapMut<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for MapMut<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the elements are valid as in `deref`, and the allocation refuses every other command
        // and map on the bytes of a map that writes.
        unsafe { self.0.elements.as_mut() }
    }
}

impl<T> fmt::Debug for Map<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Map({} elements)", self.len())
    }
}

impl<T> fmt::Debug for MapMut<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MapMut({} elements)", self.len())
    }
}
