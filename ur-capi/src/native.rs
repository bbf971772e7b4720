//! The native handles that have been given out. An object that is made from one of them shares the
//! first one's state, so the two stay in order, and no handle is released twice.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use unified_runtime::adapter::lock;
use unified_runtime::native::Ownership;

use crate::object::{Object, Shared};

pub(crate) struct Exports<T>(Mutex<Table<T>>);

struct Table<T> {
    /// The objects that gave each handle out. Vulkan's queues share handles, and so does a
    /// sub-buffer at 0 with its parent.
    objects: BTreeMap<usize, Vec<Weak<Object<T>>>>,
    /// The length at which handles of dead objects are next looked for.
    limit: usize,
}

impl<T> Exports<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Table { objects: BTreeMap::new(), limit: 0 }))
    }

    pub(crate) fn add(&self, handle: usize, object: &Shared<T>) {
        let (table, object) = (&mut *lock(&self.0), Arc::downgrade(object));
        if table.objects.len() >= table.limit {
            table.objects.retain(|_, all| all.iter().any(|known| known.strong_count() > 0));
            table.limit = 2 * table.objects.len() + 16;
        }
        let all = table.objects.entry(handle).or_default();
        all.retain(|known| known.strong_count() > 0 && !known.ptr_eq(&object));
        all.push(object);
    }

    /// The live object that last gave `handle` out.
    pub(crate) fn find(&self, handle: usize) -> Option<Shared<T>> {
        lock(&self.0).objects.get(&handle)?.iter().rev().find_map(Weak::upgrade)
    }
}

pub(crate) fn ownership(is_owned: bool) -> Ownership {
    if is_owned { Ownership::Owned } else { Ownership::Borrowed }
}
