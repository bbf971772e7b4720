//! Event pools and events.

use std::sync::{Arc, Condvar, Mutex};

use level_zero_sys as ze;

use crate::device::{Context, status};
use crate::{Handle, Outcome, SUCCESS, described, destroy, new_handle, object, require};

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
    raised: Condvar,
}

#[derive(Default)]
struct State {
    raised: bool,
    /// The appended commands that are yet to raise it or wait for it.
    users: usize,
}

/// An event that a command is to raise or wait for.
pub(crate) struct Pending(Arc<Signal>);

impl Pending {
    pub(crate) unsafe fn new(event: Handle, raises: bool) -> Self {
        let signal = Arc::clone(&unsafe { object::<Event>(event) }.signal);
        let mut state = signal.state.lock().unwrap();
        require!(!raises || (!state.raised && state.users == 0), "an event was not reset");
        state.users += 1;
        drop(state);
        Self(signal)
    }

    pub(crate) fn raise(self) {
        let mut state = self.0.state.lock().unwrap();
        (state.raised, state.users) = (true, state.users - 1);
        self.0.raised.notify_all();
    }

    pub(crate) fn wait(self) {
        let state = self.0.state.lock().unwrap();
        self.0.raised.wait_while(state, |state| !state.raised).unwrap().users -= 1;
    }
}

pub(crate) unsafe extern "C" fn create_pool(
    context: Handle,
    description: &ze::ze_event_pool_desc_t,
    _device_count: u32,
    _devices: *mut Handle,
    out: &mut Handle,
) -> Outcome {
    let description = described!(description);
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
    let (pool, description) = (unsafe { object::<Pool>(pool) }, described!(description));
    let index = description.index as usize;
    let was_taken = pool.taken.lock().unwrap().get_mut(index).map(|it| std::mem::replace(it, true));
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
    state.raised = false;
    SUCCESS
}

pub(crate) unsafe extern "C" fn synchronize(event: Handle, nanoseconds: u64) -> Outcome {
    let event = unsafe { object::<Event>(event) };
    require!(event.reaches_host, "the host looked at an event that is not signalled to it");
    let state = event.signal.state.lock().unwrap();
    let limit = std::time::Duration::from_nanos(nanoseconds);
    let (state, _) = event.signal.raised.wait_timeout_while(state, limit, |it| !it.raised).unwrap();
    if state.raised { status() } else { ze::ZE_RESULT_NOT_READY }
}

pub(crate) unsafe extern "C" fn query(event: Handle) -> Outcome {
    unsafe { synchronize(event, 0) }
}
