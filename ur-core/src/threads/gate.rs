//! The gate in front of the drivers.
//!
//! During `exit` a driver frees its memory and unloads its code while other threads still run, and a
//! thread that is inside it then crashes. So every call into an adapter [`enter`]s the gate, and the
//! exit handler [`close`]s it: that waits for the threads inside and pauses those that arrive.
//!
//! In a child of `fork` the drivers' threads and ours are gone, perhaps with locks held. There every
//! call fails and every drop leaks.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use crate::types::error::{Result, refuse};

/// How long `exit` waits for a call that is inside a driver, such as a kernel's build.
const CALL_LIMIT: Duration = Duration::from_secs(60);
/// How long it waits for a thread that is waiting for a device, whose work may never end.
const WAIT_LIMIT: Duration = Duration::from_secs(1);
/// How long threads stay paused after that. If the process still runs by then, one of its own exit
/// handlers is waiting for them.
const PAUSE_LIMIT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
static IS_FORKED: AtomicBool = AtomicBool::new(false);
/// When `close` returned.
static CLOSED_AT: OnceLock<Instant> = OnceLock::new();

/// The sum of some threads' [`Activity`]. There are several, so that threads share no cache line.
#[repr(align(128))]
struct Counter(AtomicU64);

static COUNTERS: [Counter; 32] = [const { Counter(AtomicU64::new(0)) }; 32];

/// Where a thread is. The value is what it adds to its counter.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
enum Activity {
    Outside = 0,
    Calling = 1,
    Waiting = 1 << 32,
}

struct ThreadState {
    activity: Cell<Activity>,
    counter: Cell<Option<&'static Counter>>,
    /// Whether this thread runs the exit handlers, and so must not pause.
    is_exiting: Cell<bool>,
}

thread_local! {
    static THREAD: ThreadState = const {
        ThreadState {
            activity: Cell::new(Activity::Outside),
            counter: Cell::new(None),
            is_exiting: Cell::new(false),
        }
    };
}

impl ThreadState {
    /// Returns the activity before.
    #[inline]
    fn set(&self, activity: Activity) -> Activity {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let before = self.activity.replace(activity);
        if before != activity {
            let counter = self.counter.get().unwrap_or_else(|| {
                let counter = &COUNTERS[NEXT.fetch_add(1, Relaxed) % COUNTERS.len()];
                self.counter.set(Some(counter));
                counter
            });
            counter.0.fetch_add((activity as u64).wrapping_sub(before as u64), SeqCst);
        }
        before
    }

    /// As `set`, but pauses first if the thread would go on inside a closed gate.
    #[inline]
    fn switch(&self, activity: Activity) -> Activity {
        let before = self.set(activity);
        if before != activity && activity != Activity::Outside && IS_CLOSED.load(SeqCst) {
            self.pause();
        }
        before
    }

    #[cold]
    fn pause(&self) {
        if self.is_exiting.get() || is_forked() {
            return;
        }
        let activity = self.set(Activity::Outside);
        while CLOSED_AT.get().is_none_or(|time| time.elapsed() < PAUSE_LIMIT) {
            thread::sleep(POLL_INTERVAL);
        }
        self.set(activity);
    }
}

/// Counts the thread as inside the gate until it is dropped.
#[must_use]
pub(crate) struct Inside {
    before: Activity,
    not_send: PhantomData<*const ()>,
}

impl Inside {
    fn after(before: Activity) -> Self {
        Self { before, not_send: PhantomData }
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        THREAD.with(|thread| thread.switch(self.before));
    }
}

/// Enters the gate for a call that ends by itself. A thread that is inside already does not pause.
#[inline]
pub(crate) fn enter() -> Inside {
    THREAD.with(|thread| match thread.activity.get() {
        Activity::Outside => Inside::after(thread.switch(Activity::Calling)),
        inside => Inside::after(inside),
    })
}

/// Enters the gate to wait for a device. The thread may pause at both ends, so it holds no lock.
#[inline]
pub(crate) fn enter_to_wait() -> Inside {
    Inside::after(THREAD.with(|thread| thread.switch(Activity::Waiting)))
}

/// Pauses the thread if the process is exiting. An adapter calls this between the timed slices of a
/// long wait, with no lock held, so that the thread is outside its driver when that shuts down.
#[inline]
pub fn pause_if_exiting() {
    if IS_CLOSED.load(SeqCst) {
        THREAD.with(ThreadState::pause);
    }
}

/// Whether the process is exiting or is a child of `fork`.
#[inline]
pub(crate) fn is_closed() -> bool {
    IS_CLOSED.load(SeqCst)
}

#[inline]
pub(crate) fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

#[inline]
pub(crate) fn check_not_forked() -> Result<()> {
    if is_forked() {
        refuse!(
            DeviceLost,
            "this process was forked after a driver was loaded, and no device works in it; \
             fork before the first call, or start a new program"
        );
    }
    Ok(())
}

pub(super) extern "C" fn close_in_forked_child() {
    IS_FORKED.store(true, Relaxed);
    IS_CLOSED.store(true, SeqCst);
}

/// Closes the gate to all other threads, and waits for those inside to leave.
pub(super) fn close() {
    THREAD.with(|thread| {
        thread.is_exiting.set(true);
        thread.set(Activity::Outside);
    });
    IS_CLOSED.store(true, SeqCst);
    let start = Instant::now();
    let is_occupied = || {
        let sum: u64 = COUNTERS.iter().map(|counter| counter.0.load(SeqCst)).sum();
        let (waiting, calling) = (sum / Activity::Waiting as u64, sum % Activity::Waiting as u64);
        let elapsed = start.elapsed();
        (calling > 0 && elapsed < CALL_LIMIT) || (waiting > 0 && elapsed < WAIT_LIMIT)
    };
    while is_occupied() {
        thread::sleep(POLL_INTERVAL);
    }
    CLOSED_AT.get_or_init(Instant::now);
}

/// An adapter's object, which any thread may drop. The drop enters the gate, and leaks the object if
/// the gate is closed.
#[derive(Clone)]
pub(crate) struct Guarded<T>(ManuallyDrop<T>);

impl<T> Guarded<T> {
    pub(crate) fn new(object: T) -> Self {
        Self(ManuallyDrop::new(object))
    }
}

impl<T> Deref for Guarded<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Guarded<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        THREAD.with(|thread| {
            let before = thread.activity.get();
            let _inside = Inside::after(before);
            if before == Activity::Outside {
                thread.set(Activity::Calling);
            }
            if !is_closed() {
                // SAFETY: this is the only place that drops the object, and it runs once.
                unsafe { ManuallyDrop::drop(&mut self.0) };
            }
        });
    }
}
