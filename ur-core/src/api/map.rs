//! Guards over a buffer's bytes in host memory.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use crate::memory::{Allocation, MapKey};
use crate::schedule::{self, MapMode, MapRequest, Order, Tick};
use crate::{Pod, Queue, Result, Slice};

/// A buffer's elements, for the host to read. While it lives, a command that would write any of
/// them is refused. Dropping it unmaps.
pub struct Map<T> {
    elements: NonNull<[T]>,
    allocation: Arc<Allocation>,
    /// Taken once the map has ended.
    key: Option<MapKey>,
    queue: Queue,
}

/// A buffer's elements, for the host to read and write. While it lives, a command that would touch
/// any of them is refused. Dropping it unmaps, and later commands see the changes.
pub struct MapMut<T>(Map<T>);

// SAFETY: the guard alone gives access to the elements, as a `Box<[T]>` would.
unsafe impl<T: Send + Sync> Send for Map<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Map<T> {}

impl<T: Pod> Map<T> {
    pub(crate) fn new(
        queue: &Queue,
        order: Order<'_>,
        slice: Slice<'_, T>,
        mode: MapMode,
    ) -> Result<Self> {
        let request = MapRequest { span: slice.span, mode, align: align_of::<T>(), guarded: true };
        let (_, pointer, key) = schedule::map(Order { blocking: true, ..order }, &request)?;
        let start = NonNull::new(pointer.0.cast()).expect("a map points into an allocation");
        Ok(Self {
            elements: NonNull::slice_from_raw_parts(start, slice.len()),
            allocation: Arc::clone(slice.span.allocation()),
            key: Some(key),
            queue: queue.clone(),
        })
    }
}

impl<T> Map<T> {
    /// Ends the map through `order`. If that is refused, dropping `self` ends it the plain way.
    pub(crate) fn end(mut self, order: Order<'_>) -> Result<Tick> {
        let key = self.key.expect("only `end` and `drop` take the key");
        schedule::unmap(order, &self.allocation, key).inspect(|_| self.key = None)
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
        if let Some(key) = self.key.take()
            && let Err(error) =
                schedule::unmap(self.queue.order("unmap", &[]), &self.allocation, key)
        {
            schedule::abandon_map(&self.allocation, key, &error);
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
        // SAFETY: as for `Map`, and the allocation refuses readers of a writing map too.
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
