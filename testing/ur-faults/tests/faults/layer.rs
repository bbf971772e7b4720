//! A layer between the adapters and their drivers, which counts objects and makes calls fail. The
//! linker sends the adapters' `dlsym` calls here, and they get a hook for each function of `apis`.
//!
//! Every such function takes integers and pointers only, so one signature of [`WORDS`]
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
    /// The API's codes for a shortage, the one for host memory first.
    pub(crate) shortages: &'static [i32],
    /// The API's code for a lost device.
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

/// The kind of an object that is released with another, and so is not counted.
pub(crate) const UNCOUNTED: &str = "";

/// What a function does. Each string names a kind of object.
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
    /// It creates an object, or a reference to one.
    Make(&'static str),
    /// It creates an object if the argument with this index is not null.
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
    /// After this many calls, one fails for a shortage. The count also picks the API's code.
    Shortage(usize),
    /// After this many calls, all fail.
    Loss(usize),
    /// Every wait and poll fails with the API's last shortage code, as after a kernel's fault.
    EndlessShortage,
    /// No wait returns and no poll sees progress, except within `without_stall`.
    Stall,
}

/// Runs in place of each real function, with arguments that are valid for that function.
pub(crate) type Interceptor = unsafe fn(&Function, &Arguments) -> usize;

#[derive(Default)]
pub(crate) struct State {
    fault: Fault,
    calls: usize,
    is_polling: bool,
    /// The first function that the fault has hit.
    pub(crate) struck: Option<&'static str>,
    /// The thread whose wait or poll was made to fail for a shortage, until it has waited again.
    in_doubt: Option<ThreadId>,
    /// The thread that is within `without_stall`.
    unstalled: Option<ThreadId>,
    interceptor: Option<Interceptor>,
    /// The number of live objects of each kind.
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
    unstalled: None,
    interceptor: None,
    live: BTreeMap::new(),
    busy: BTreeSet::new(),
});
static CHANGED: Condvar = Condvar::new();
/// Each call holds this lock for reading, and draining holds it for writing.
static CALLING: RwLock<()> = RwLock::new(());

pub(crate) fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap()
}

pub(crate) fn set(fault: Fault) {
    let mut state = state();
    (state.fault, state.calls, state.struck, state.in_doubt) = (fault, 0, None, None);
    (state.is_polling, state.interceptor) = (false, None);
    CHANGED.notify_all();
}

/// Sends every call that the layer lets through to `interceptor`, until the next `set`.
pub(crate) fn intercept(interceptor: Interceptor) {
    state().interceptor = Some(interceptor);
}

/// Runs `body` with this thread's waits and polls exempt from a stall.
pub(crate) fn without_stall<T>(body: impl FnOnce() -> T) -> T {
    state().unstalled = Some(thread::current().id());
    let outcome = body();
    state().unstalled = None;
    outcome
}

/// What a fault has done.
pub(crate) struct Effect {
    /// Whether it has made a call fail.
    pub(crate) has_struck: bool,
    /// Whether that call was a wait or poll of this thread, which has not waited again since.
    pub(crate) is_in_doubt: bool,
}

/// Lets all calls through again.
pub(crate) fn disarm() -> Effect {
    let mut state = state();
    state.fault = Fault::None;
    Effect {
        has_struck: state.struck.is_some(),
        is_in_doubt: state.in_doubt == Some(thread::current().id()),
    }
}

unsafe extern "C" {
    #[cfg_attr(not(target_os = "linux"), link_name = "dlsym")]
    pub(crate) fn __real_dlsym(library: *mut c_void, name: *const c_char) -> usize;
}

/// The handle of NVIDIA's driver, once the adapter has looked `cuInit` up in it.
pub(crate) static LIBRARY: AtomicUsize = AtomicUsize::new(0);

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_dlsym(library: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: the caller passes what `dlsym` takes: a library handle and a C string.
    let (name, real) = unsafe { (CStr::from_ptr(name), __real_dlsym(library, name)) };
    if name == c"cuInit" {
        LIBRARY.store(library as usize, SeqCst);
    }
    hooked(name, real)
}

fn find(name: &[u8]) -> Option<&'static Function> {
    APIS.iter()
        .flat_map(|api| api.functions)
        .copied()
        .find(|function| function.name.as_bytes() == name)
}

fn hooked(name: &CStr, real: usize) -> usize {
    let Some(function) = find(name.to_bytes()).filter(|_| real != 0) else { return real };
    function.real.store(real, SeqCst);
    function.hook as usize
}

/// # Safety
///
/// `function` is a driver's, and the arguments are valid for it.
pub(crate) unsafe fn forward(function: usize, arguments: &[usize]) -> usize {
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] =
        std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    // SAFETY: the function ignores the words that it has no parameter for.
    unsafe { transmute::<usize, Call>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n) }
}

/// Calls the driver's own function of this name, past the layer.
///
/// # Safety
///
/// The arguments are valid for that function.
pub(crate) unsafe fn call_real(name: &str, arguments: &[usize]) -> usize {
    // SAFETY: the address is the driver's, and the caller guarantees valid arguments.
    unsafe { forward(find(name.as_bytes()).unwrap().real.load(SeqCst), arguments) }
}

impl Function {
    /// # Safety
    ///
    /// The arguments are valid for the real function.
    pub(crate) unsafe fn call(&'static self, api: &Api, arguments: &Arguments) -> usize {
        let mut state = state();
        if state.fault == Fault::Stall && state.unstalled != Some(thread::current().id()) {
            match self.role {
                Role::Poll(running) => {
                    state.struck = Some(self.name);
                    return running(arguments);
                }
                Role::Wait => {
                    state.struck = Some(self.name);
                    state = CHANGED.wait_while(state, |state| state.fault == Fault::Stall).unwrap();
                }
                _ => {}
            }
        }
        let failure = self.failure(&mut state, api);
        match self.role {
            Role::Free(kind) => state.count(kind, -1, arguments[0]),
            Role::Destroy(kind) if arguments[1] != 0 => state.count(kind, -1, arguments[1]),
            _ => {}
        }
        // A call that has been let through must not come after the drain.
        let (calling, interceptor) = (CALLING.read(), state.interceptor);
        drop(state);
        let real = move || {
            let _calling = calling;
            // SAFETY: the caller guarantees that the arguments are valid for the real function.
            unsafe {
                match interceptor {
                    Some(interceptor) => interceptor(self, arguments),
                    None => forward(self.real.load(SeqCst), arguments),
                }
            }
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
    fn failure(&'static self, state: &mut State, api: &Api) -> Option<i32> {
        if self.name.starts_with("vkDestroy")
            || matches!(self.role, Role::Destroy(_) | Role::Lookup)
        {
            return None;
        }
        let is_wait_or_poll = matches!(self.role, Role::Wait | Role::Poll(_));
        // A run of polls counts as one call, as it may have any length.
        let is_poll = matches!(self.role, Role::Poll(_));
        let is_new = !(std::mem::replace(&mut state.is_polling, is_poll) && is_poll);
        state.calls += usize::from(is_new);
        let code = match state.fault {
            Fault::Shortage(after) if is_new && state.calls == after + 1 => {
                Some(api.shortages[after % api.shortages.len()])
            }
            Fault::Loss(after) if state.calls > after => Some(api.lost),
            Fault::EndlessShortage if is_wait_or_poll => api.shortages.last().copied(),
            _ => None,
        };
        let this_thread = thread::current().id();
        if is_wait_or_poll && code.is_some() && matches!(state.fault, Fault::Shortage(_)) {
            state.in_doubt = Some(this_thread);
        } else if let Role::Wait = self.role {
            state.in_doubt.take_if(|doubter| *doubter == this_thread);
        }
        if code.is_some() && state.struck.is_none() {
            state.struck = Some(self.name);
            if let Some(drain) = api.drain.filter(|_| !matches!(state.fault, Fault::Shortage(_))) {
                let _alone = CALLING.write();
                drain(state);
            }
        }
        code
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
