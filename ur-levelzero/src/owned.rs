//! Modules and kernels that other code may have too. Level Zero counts no references, so all that share
//! a handle share one [`Owned`], which destroys it once, after the last of them.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use ur_core::adapter::lock;
use ur_core::native::Ownership;

use crate::context::Context;
use crate::driver::call;

/// The handles that have been given out or adopted, by their [keys](Kind::key).
static SHARED: Mutex<BTreeMap<(usize, bool), Weak<Owned>>> = Mutex::new(BTreeMap::new());

/// What a handle is, with the object that must outlive it.
pub(crate) enum Kind {
    Module { _context: Arc<Context> },
    Kernel { _module: Arc<Owned> },
}

impl Kind {
    /// Once other code has destroyed a borrowed kernel, a module may get its address.
    fn key(&self, handle: usize) -> (usize, bool) {
        (handle, matches!(self, Self::Module { .. }))
    }
}

pub(crate) struct Owned {
    handle: usize,
    /// False while it is only borrowed from other code.
    must_destroy: AtomicBool,
    kind: Kind,
}

impl Owned {
    /// Takes over a handle that a call has just made.
    pub(crate) fn new(handle: *mut c_void, kind: Kind) -> Arc<Self> {
        Arc::new(Self { handle: handle as usize, must_destroy: true.into(), kind })
    }

    /// # Safety
    ///
    /// `handle` is a live object of this kind, and stays so while it is only borrowed.
    pub(crate) unsafe fn adopt(handle: *mut c_void, kind: Kind, ownership: Ownership) -> Arc<Self> {
        let (handle, mut shared) = (handle as usize, lock(&SHARED));
        let key = kind.key(handle);
        let owned = match shared.get(&key).and_then(Weak::upgrade) {
            Some(known) => known,
            None => Arc::new(Self { handle, must_destroy: false.into(), kind }),
        };
        shared.insert(key, Arc::downgrade(&owned));
        owned.must_destroy.fetch_or(ownership == Ownership::Owned, Relaxed);
        owned
    }

    #[inline]
    pub(crate) fn get(&self) -> *mut c_void {
        self.handle as _
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        !self.must_destroy.load(Relaxed)
    }

    /// The handle, for other code that may bring it back.
    pub(crate) fn share(self: &Arc<Self>) -> u64 {
        lock(&SHARED).insert(self.kind.key(self.handle), Arc::downgrade(self));
        self.handle as u64
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let (key, mut shared) = (self.kind.key(self.handle), lock(&SHARED));
        if shared.get(&key).is_some_and(|known| known.strong_count() == 0) {
            shared.remove(&key);
        }
        drop(shared);
        if *self.must_destroy.get_mut() {
            // SAFETY: the handle is ours. The core keeps a kernel until its launches have ended, and
            // each kernel holds its module.
            let _ = unsafe {
                match self.kind {
                    Kind::Module { .. } => call!(zeModuleDestroy(self.get())),
                    Kind::Kernel { .. } => call!(zeKernelDestroy(self.get())),
                }
            };
        }
    }
}
