//! Event pools and events.
//!
//! An event counts the commands that are yet to signal it or wait for it. Resetting or destroying it
//! before that count is zero ends the process.

use std::sync::{Arc, Condvar, Mutex};

use level_zero_sys as ze;

use crate::device::{Context, status};
use crate::{
    Handle, Outcome, SUCCESS, destroy, is_variant, new_handle, object, read_checked, require,
};

struct Pool {
    _context: Arc<Context>,
    host_visible: bool,
    taken: Mutex<Vec<bool>>,
}

struct Event {
    pool: Arc<Pool>,
    index: usize,
    /// Whether signalling it makes the device's writes visible to the host.
    reaches_host: bool,
    signal: Arc<Signal>,
}

/// The part of an event that commands hold.
#[derive(Default)]
pub(crate) struct Signal {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    is_signalled: bool,
    has_pending_signal: bool,
    /// The appended commands that are yet to signal it or wait for it.
    users: usize,
}

/// An event that a command is to signal or wait for.
pub(crate) struct Pending(Arc<Signal>);

impl Pending {
    pub(crate) unsafe fn new(event: Handle, is_signal: bool) -> Self {
        let signal = Arc::clone(&unsafe { object::<Event>(event) }.signal);
        let mut state = signal.state.lock().unwrap();
        require!(
            !is_signal || !(state.is_signalled || state.has_pending_signal),
            "an event was not reset"
        );
        state.has_pending_signal |= is_signal;
        state.users += 1;
        drop(state);
        Self(signal)
    }

    pub(crate) fn signal(self) {
        let mut state = self.0.state.lock().unwrap();
        (state.is_signalled, state.users) = (true, state.users - 1);
        state.has_pending_signal = false;
        self.0.changed.notify_all();
    }

    pub(crate) fn wait(self) {
        let state = self.0.state.lock().unwrap();
        self.0.changed.wait_while(state, |state| !state.is_signalled).unwrap().users -= 1;
    }
}

pub(crate) unsafe extern "C" fn create_pool(
    context: Handle,
    description: &ze::ze_event_pool_desc_t,
    _device_count: u32,
    _devices: *mut Handle,
    out: &mut Handle,
) -> Outcome {
    let description = read_checked!(description);
    *out = new_handle(Arc::new(Pool {
        _context: unsafe { object(context) },
        host_visible: description.flags & ze::ZE_EVENT_POOL_FLAG_HOST_VISIBLE != 0,
        taken: vec![false; description.count as usize].into(),
    }));
    SUCCESS
}

pub(crate) unsafe extern "C" fn destroy_pool(pool: Handle) -> Outcome {
    unsafe { destroy::<Pool>(pool, "an event pool") };
    SUCCESS
}

pub(crate) unsafe extern "C" fn create(
    pool: Handle,
    description: &ze::ze_event_desc_t,
    out: &mut Handle,
) -> Outcome {
    let (pool, description) = (unsafe { object::<Pool>(pool) }, read_checked!(description));
    let index = description.index as usize;
    let was_taken =
        pool.taken.lock().unwrap().get_mut(index).map(|taken| std::mem::replace(taken, true));
    require!(was_taken == Some(false), "event {index} of a pool is taken or out of range");
    let reaches_host = pool.host_visible && description.signal & ze::ZE_EVENT_SCOPE_FLAG_HOST != 0;
    *out = new_handle(Arc::new(Event { pool, index, reaches_host, signal: Arc::default() }));
    SUCCESS
}

pub(crate) unsafe extern "C" fn destroy_event(event: Handle) -> Outcome {
    let Event { pool, index, signal, .. } = unsafe { destroy(event, "an event") };
    require!(
        signal.state.lock().unwrap().users == 0,
        "an event was destroyed while a list needs it"
    );
    pool.taken.lock().unwrap()[index] = false;
    SUCCESS
}

pub(crate) unsafe extern "C" fn reset(event: Handle) -> Outcome {
    let event = unsafe { object::<Event>(event) };
    let mut state = event.signal.state.lock().unwrap();
    require!(state.users == 0, "an event was reset while a list needs it");
    state.is_signalled = false;
    SUCCESS
}

pub(crate) unsafe extern "C" fn synchronize(event: Handle, nanoseconds: u64) -> Outcome {
    require!(nanoseconds != u64::MAX || !is_variant("timed-waits"), "a wait has no timeout");
    let event = unsafe { object::<Event>(event) };
    require!(event.reaches_host, "the host looked at an event that is not signalled to it");
    let state = event.signal.state.lock().unwrap();
    let limit = std::time::Duration::from_nanos(nanoseconds);
    let (state, _) =
        event.signal.changed.wait_timeout_while(state, limit, |state| !state.is_signalled).unwrap();
    if state.is_signalled { status() } else { ze::ZE_RESULT_NOT_READY }
}

pub(crate) unsafe extern "C" fn query(event: Handle) -> Outcome {
    unsafe { synchronize(event, 0) }
}
