//! oneAPI's validation layers. Parameters and bounds are always checked. Leak checking and lifetime
//! validation keep a table of objects by address, which `object` updates from the moment that a
//! `urLoaderInit` enables either of them until the process ends.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};

use unified_runtime::adapter::lock;

use crate::error::{Result, refuse};

/// A set of the checks that are off unless a layer asks for them.
pub(crate) type Checks = u8;

const LEAKS: Checks = 1;
const LIFETIMES: Checks = 2;

const LAYERS: [(&str, Checks); 5] = [
    ("UR_LAYER_FULL_VALIDATION", LEAKS | LIFETIMES),
    ("UR_LAYER_PARAMETER_VALIDATION", 0),
    ("UR_LAYER_BOUNDS_CHECKING", 0),
    ("UR_LAYER_LEAK_CHECKING", LEAKS),
    ("UR_LAYER_LIFETIME_VALIDATION", LIFETIMES),
];

static ENABLED: AtomicU8 = AtomicU8::new(0);
static OBJECTS: Mutex<BTreeMap<usize, State>> = Mutex::new(BTreeMap::new());

enum State {
    /// The object is of the kind `name`, and its reference count is at the address `count`.
    Live { name: &'static str, count: usize },
    /// The object has been destroyed, and no other has had its address since.
    Destroyed,
}

/// The names of all layers, joined by `separator`.
pub(crate) fn names(separator: &str) -> String {
    LAYERS.map(|(name, _)| name).join(separator)
}

pub(crate) fn checks_of(layer: &str) -> Result<Checks> {
    match LAYERS.iter().find(|(name, _)| *name == layer) {
        Some(&(_, checks)) => Ok(checks),
        None => refuse!(UR_RESULT_ERROR_LAYER_NOT_PRESENT, "{layer:?} is none of {}", names(", ")),
    }
}

pub(crate) fn enable(checks: Checks) {
    ENABLED.fetch_or(checks, Relaxed);
}

/// Notes a new object.
///
/// # Safety
///
/// `count` stays where it is until [`note_destroyed`] is called with the same address.
#[inline]
pub(crate) unsafe fn note_created(address: usize, name: &'static str, count: &AtomicU32) {
    if ENABLED.load(Relaxed) != 0 {
        let count = ptr::from_ref(count).expose_provenance();
        lock(&OBJECTS).insert(address, State::Live { name, count });
    }
}

#[inline]
pub(crate) fn note_destroyed(address: usize) {
    if ENABLED.load(Relaxed) != 0 {
        lock(&OBJECTS).insert(address, State::Destroyed);
    }
}

/// Whether lifetime validation is on, and knows that the object at `address` has been destroyed.
#[inline]
pub(crate) fn is_destroyed(address: usize) -> bool {
    ENABLED.load(Relaxed) & LIFETIMES != 0
        && matches!(lock(&OBJECTS).get(&address), Some(State::Destroyed))
}

/// If leak checking is on, prints a line for each object that the client still has references to.
pub(crate) fn report_leaks() {
    if ENABLED.load(Relaxed) & LEAKS == 0 {
        return;
    }
    for (address, state) in &*lock(&OBJECTS) {
        let &State::Live { name, count } = state else { continue };
        // SAFETY: an object is marked as destroyed, under this lock, before its memory is freed.
        let count = unsafe { &*ptr::with_exposed_provenance::<AtomicU32>(count) }.load(Relaxed);
        if count > 0 {
            let line = format!("leaked {count} reference(s) to the {name} {address:#x}");
            let _ = writeln!(io::stderr(), "libur_loader: {line}");
        }
    }
}
