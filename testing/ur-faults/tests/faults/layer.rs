//! A layer between the adapters and their drivers, which counts objects and makes calls fail.
//!
//! Every function in it takes integers and pointers only, so one signature of [`WORDS`]
//! words can pass any call on.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, MutexGuard, RwLock};
use std::thread::{self, ThreadId};

use crate::apis::APIS;

pub(crate) const WORDS: usize = 14;
pub(crate) type Arguments = [usize; WORDS];
type W = usize;
pub(crate) type Call = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;

pub(crate) struct Api {
    pub(crate) functions: &'static [&'static Function],
    /// Its codes for a shortage, of the host's memory first.
    pub(crate) shortages: &'static [i32],
    pub(crate) lost: i32,
    /// Ends all real work, as a lost device has none. Without this nothing is freed after a loss.
    pub(crate) drain: Option<fn(&State)>,
}

pub(crate) struct Function {
    pub(crate) name: &'static str,
    pub(crate) role: Role,
    pub(crate) hook: Call,
    pub(crate) real: AtomicUsize,
}

/// The kind of what ends with another object.
pub(crate) const UNCOUNTED: &str = "";

/// What a function does. The texts are kinds of object.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Plain,
    /// It has its effect even when it fails.
    Final,
    /// It gives the address of the function that its second argument names.
    Lookup,
    Wait,
    /// The closure answers that the work is still running.
    Poll(fn(&Arguments) -> usize),
    Make(&'static str),
    /// It makes one if the argument with this index asks for that.
    MakeIf(&'static str, usize),
    /// It returns the object or null, and its code through the argument with this index.
    Return(&'static str, Option<usize>),
    Free(&'static str),
    /// It frees its second argument, which may be null, and cannot fail.
    Destroy(&'static str),
}

/// What the layer does to the calls to come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Fault {
    #[default]
    None,
    /// After so many calls, one fails for a shortage. They take turns.
    Shortage(usize),
    /// After so many calls, all fail.
    Loss(usize),
    /// Every wait and poll pleads the last of the shortages, as after a kernel's fault.
    Pleading,
    /// The next wait does not return, and no poll sees progress.
    Stall,
}

#[derive(Default)]
pub(crate) struct State {
    fault: Fault,
    calls: usize,
    is_polling: bool,
    /// The first function that the fault has hit.
    pub(crate) struck: Option<&'static str>,
    /// The thread whose wait or poll was made to fail for a shortage, until it has waited again.
    in_doubt: Option<ThreadId>,
    pub(crate) live: BTreeMap<&'static str, isize>,
    /// What has to be waited for in order to drain: OpenCL's queues and Vulkan's devices.
    pub(crate) busy: BTreeSet<usize>,
}

static STATE: Mutex<State> = Mutex::new(State {
    fault: Fault::None,
    calls: 0,
    is_polling: false,
    struck: None,
    in_doubt: None,
    live: BTreeMap::new(),
    busy: BTreeSet::new(),
});
static CHANGED: Condvar = Condvar::new();
/// Each call holds this, and draining holds it alone.
static CALLING: RwLock<()> = RwLock::new(());

type Locked = MutexGuard<'static, State>;

pub(crate) fn state() -> Locked {
    STATE.lock().unwrap()
}

pub(crate) fn set(fault: Fault) {
    let mut state = state();
    (state.fault, state.calls, state.struck, state.in_doubt) = (fault, 0, None, None);
    state.is_polling = false;
    CHANGED.notify_all();
}

/// Lets all calls through again. Says whether the fault has struck, and has left this thread in doubt.
pub(crate) fn disarm() -> (bool, bool) {
    let mut state = state();
    state.fault = Fault::None;
    (state.struck.is_some(), state.in_doubt == Some(thread::current().id()))
}

unsafe extern "C" {
    #[cfg_attr(not(target_os = "linux"), link_name = "dlsym")]
    pub(crate) fn __real_dlsym(library: *mut c_void, name: *const c_char) -> usize;
}

/// The library in which the last of the layer's functions was found.
pub(crate) static LIBRARY: AtomicUsize = AtomicUsize::new(0);

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_dlsym(library: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: the caller's promise is `dlsym`'s.
    let (name, real) = unsafe { (CStr::from_ptr(name), __real_dlsym(library, name)) };
    if name == c"cuInit" {
        LIBRARY.store(library as usize, SeqCst);
    }
    hooked(name, real)
}

pub(crate) fn find(name: &[u8]) -> Option<&'static Function> {
    APIS.iter().flat_map(|api| api.functions).copied().find(|it| it.name.as_bytes() == name)
}

fn hooked(name: &CStr, real: usize) -> usize {
    let Some(function) = find(name.to_bytes()).filter(|_| real != 0) else { return real };
    function.real.store(real, SeqCst);
    function.hook as usize
}

/// # Safety
///
/// `function` is a driver's, and these are good arguments for it.
pub(crate) unsafe fn forward(function: usize, arguments: &[usize]) -> usize {
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] =
        std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
    // SAFETY: the function ignores the words that it has no parameter for.
    unsafe { transmute::<usize, Call>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n) }
}

impl Function {
    /// # Safety
    ///
    /// The arguments are good for the real function.
    pub(crate) unsafe fn call(&'static self, api: &Api, arguments: &Arguments) -> usize {
        let mut state = state();
        if let (Role::Poll(running), Fault::Stall) = (self.role, state.fault) {
            return running(arguments);
        }
        let failure;
        (state, failure) = self.failure(state, api);
        match self.role {
            Role::Free(kind) => state.count(kind, -1, arguments[0]),
            Role::Destroy(kind) if arguments[1] != 0 => state.count(kind, -1, arguments[1]),
            _ => {}
        }
        // A call that has been let through must not come after the drain.
        let calling = CALLING.read();
        drop(state);
        let real = move || {
            let _calling = calling;
            // SAFETY: the caller's promise is the same.
            unsafe { forward(self.real.load(SeqCst), arguments) }
        };
        match (self.role, failure) {
            // SAFETY: that argument is a name.
            (Role::Lookup, _) => hooked(unsafe { CStr::from_ptr(arguments[1] as _) }, real()),
            (Role::Free(_), Some(code)) if code == api.lost && api.drain.is_none() => code as usize,
            (Role::Final | Role::Free(_), Some(code)) => (real(), code as usize).1,
            (Role::Return(_, place), Some(code)) => {
                // SAFETY: the adapters always ask for the code.
                place.inspect(|&at| unsafe { (arguments[at] as *mut i32).write(code) });
                0
            }
            (_, Some(code)) => code as usize,
            (role, None) => {
                let answer = real();
                let count = |kind, change, object| self::state().count(kind, change, object);
                match role {
                    Role::Return(kind, _) if answer != 0 && kind != UNCOUNTED => {
                        count(kind, 1, answer)
                    }
                    // SAFETY: the call has written the device there.
                    Role::Make(kind @ "VkDevice") if answer as u32 == 0 => unsafe {
                        count(kind, 1, *(arguments[3] as *const usize))
                    },
                    Role::Make(kind) if answer as u32 == 0 => count(kind, 1, 0),
                    Role::MakeIf(kind, at) if answer as u32 == 0 && arguments[at] != 0 => {
                        count(kind, 1, 0)
                    }
                    _ => {}
                }
                answer
            }
        }
    }

    /// The code with which this call is to fail, if it is.
    fn failure(&'static self, mut state: Locked, api: &Api) -> (Locked, Option<i32>) {
        if self.name.starts_with("vkDestroy")
            || matches!(self.role, Role::Destroy(_) | Role::Lookup)
        {
            return (state, None);
        }
        let asks = matches!(self.role, Role::Wait | Role::Poll(_));
        // A run of polls counts as one call, as it may have any length.
        let is_poll = matches!(self.role, Role::Poll(_));
        let is_new = !(std::mem::replace(&mut state.is_polling, is_poll) && is_poll);
        state.calls += usize::from(is_new);
        let code = match state.fault {
            Fault::Shortage(after) if is_new && state.calls == after + 1 => {
                Some(api.shortages[after % api.shortages.len()])
            }
            Fault::Loss(after) if state.calls > after => Some(api.lost),
            Fault::Pleading if asks => api.shortages.last().copied(),
            Fault::Stall if asks && state.struck.is_none() => {
                state.struck = Some(self.name);
                state = CHANGED.wait_while(state, |state| state.fault == Fault::Stall).unwrap();
                None
            }
            _ => None,
        };
        let this_thread = thread::current().id();
        if asks && code.is_some() && matches!(state.fault, Fault::Shortage(_)) {
            state.in_doubt = Some(this_thread);
        } else if let Role::Wait = self.role {
            state.in_doubt.take_if(|it| *it == this_thread);
        }
        if code.is_some() && state.struck.is_none() {
            state.struck = Some(self.name);
            if let Some(drain) = api.drain.filter(|_| !matches!(state.fault, Fault::Shortage(_))) {
                let _alone = CALLING.write();
                drain(&state);
            }
        }
        (state, code)
    }
}

impl State {
    fn count(&mut self, kind: &'static str, change: isize, object: usize) {
        *self.live.entry(kind).or_default() += change;
        match (kind, change) {
            ("cl_command_queue" | "VkDevice", 1) => _ = self.busy.insert(object),
            ("cl_command_queue" | "VkDevice", _) => _ = self.busy.remove(&object),
            _ => {}
        }
    }
}
