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
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, compiler_fence};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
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
/// Far longer than a store takes to reach the other cores.
const SETTLE_TIME: Duration = Duration::from_micros(200);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
static IS_FORKED: AtomicBool = AtomicBool::new(false);
/// When `close` returned.
static CLOSED_AT: OnceLock<Instant> = OnceLock::new();

/// Where a thread is.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Activity {
    Outside,
    Calling,
    Waiting,
}

/// One thread's [`Activity`], for `close` to read. It has a cache line to itself.
///
/// A command cannot afford a fence, so the thread writes this with a plain store and then reads
/// `IS_CLOSED`. `close` makes up for that: it sets `IS_CLOSED`, and reads the slots only after
/// [`SETTLE_TIME`].
#[repr(align(128))]
struct Slot {
    activity: AtomicU8,
    has_thread: AtomicBool,
}

/// A slot is never freed. The next thread takes over that of one which has ended.
static SLOTS: Mutex<Vec<&'static Slot>> = Mutex::new(Vec::new());

struct ThreadState {
    activity: Cell<Activity>,
    slot: Cell<Option<&'static Slot>>,
    /// Whether this thread runs the exit handlers, and so must not pause.
    is_exiting: Cell<bool>,
}

/// Frees the thread's slot when the thread ends.
struct SlotOwner;

impl Drop for SlotOwner {
    fn drop(&mut self) {
        THREAD
            .with(|thread| thread.slot.take())
            .inspect(|slot| slot.has_thread.store(false, Release));
    }
}

thread_local! {
    /// It has no destructor, so it still works in those of other thread-local values.
    static THREAD: ThreadState = const {
        ThreadState {
            activity: Cell::new(Activity::Outside),
            slot: Cell::new(None),
            is_exiting: Cell::new(false),
        }
    };
    static SLOT_OWNER: SlotOwner = const { SlotOwner };
}

fn lock_slots() -> MutexGuard<'static, Vec<&'static Slot>> {
    SLOTS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ThreadState {
    /// Returns the activity before.
    #[inline]
    fn set(&self, activity: Activity) -> Activity {
        if let Some(slot) = self.slot.get().or_else(|| self.take_slot()) {
            slot.activity.store(activity as u8, Release);
        }
        compiler_fence(SeqCst);
        self.activity.replace(activity)
    }

    #[cold]
    fn take_slot(&self) -> Option<&'static Slot> {
        if is_forked() {
            return None;
        }
        let mut slots = lock_slots();
        let free = slots.iter().copied().find(|slot| !slot.has_thread.swap(true, Acquire));
        self.slot.set(free.or_else(|| {
            let slot = Slot { activity: AtomicU8::new(0), has_thread: AtomicBool::new(true) };
            slots.push(Box::leak(Box::new(slot)));
            slots.last().copied()
        }));
        // If the thread is ending already, it keeps the slot.
        let _ = SLOT_OWNER.try_with(|_| ());
        self.slot.get()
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
/// long wait or of a [`Background`](super::Background) job, with no lock held, so that the thread is outside its driver when that shuts down.
#[inline]
pub fn pause_if_exiting() {
    // Within any other call the core may hold a lock, and `exit` waits for that call instead.
    if is_closed() && THREAD.with(|thread| thread.activity.get()) == Activity::Waiting {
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
    thread::sleep(SETTLE_TIME);
    let start = Instant::now();
    let is_occupied = || {
        let any = |activity| {
            lock_slots().iter().any(|slot| slot.activity.load(Acquire) == activity as u8)
        };
        let elapsed = start.elapsed();
        // A thread that changes from one to the other from now on pauses.
        (any(Activity::Calling) && elapsed < CALL_LIMIT)
            || (any(Activity::Waiting) && elapsed < WAIT_LIMIT)
    };
    while is_occupied() {
        thread::sleep(POLL_INTERVAL);
    }
    CLOSED_AT.get_or_init(Instant::now);
}

/// An adapter's object, which any thread may drop. The drop enters the gate, and leaks the object if
/// the gate is closed.
#[derive(Clone, Debug)]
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
