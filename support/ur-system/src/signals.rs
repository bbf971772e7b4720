//! Keeps the program's signal handlers while a driver starts or compiles: LLVM, inside PoCL and Intel's
//! runtime, replaces some fifteen of them. A `Guard` saves the handlers and restores them when it is
//! dropped. LLVM installs its handlers only once, so they stay away.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{mem, ptr, slice};

use libc::{SIG_DFL, SIG_IGN, SIGFPE, SIGILL, sigaction, sighandler_t, siginfo_t};

/// The action of each standard signal, by its number. No driver takes a real-time signal.
type Actions = [sigaction; 32];

/// The program's actions, and the number of live guards. Guards that overlap share one copy, as a
/// later one would otherwise save the handlers that an earlier one is about to remove.
static SAVED: Mutex<Option<(Actions, usize)>> = Mutex::new(None);
static ARITHMETIC_FAULTS: OnceLock<ArithmeticFaults> = OnceLock::new();

pub(crate) struct Guard(());

impl Guard {
    pub(crate) fn new() -> Self {
        let mut saved = SAVED.lock().unwrap_or_else(PoisonError::into_inner);
        saved.get_or_insert_with(|| (current_actions(), 0)).1 += 1;
        Self(())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let mut saved = SAVED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((actions, guards)) = &mut *saved {
            restore(actions);
            *guards -= 1;
        }
        saved.take_if(|(_, guards)| *guards == 0);
    }
}

fn current_actions() -> Actions {
    std::array::from_fn(|signal| {
        // SAFETY: all zeros is the default action, and the call only writes to this local.
        unsafe {
            let mut action = mem::zeroed();
            libc::sigaction(signal as c_int, ptr::null(), &mut action);
            action
        }
    })
}

fn restore(saved: &mut Actions) {
    let current = current_actions();
    for (signal, (saved, now)) in (0..).zip(saved.iter_mut().zip(current)) {
        if now.sa_sigaction == saved.sa_sigaction {
            continue;
        }
        // Another thread of the program has changed it meanwhile.
        if is_the_programs(now.sa_sigaction) {
            *saved = now;
            continue;
        }
        // LLVM's crash handler takes all faults alike. One for `SIGFPE` alone is there for kernels.
        if signal == SIGFPE && now.sa_sigaction != current[SIGILL as usize].sa_sigaction {
            *saved = ArithmeticFaults::share(*saved, now);
        }
        // SAFETY: the handler is the one that the program had installed, or `dispatch`.
        unsafe { libc::sigaction(signal, saved, ptr::null_mut()) };
    }
}

/// Whether a handler is no function, or a function of the executable or of the library with this code.
fn is_the_programs(handler: sighandler_t) -> bool {
    let is_own = |(index, object): (usize, &Range<usize>)| {
        object.contains(&handler) && (index == 0 || object.contains(&(&raw const SAVED).addr()))
    };
    [SIG_DFL, SIG_IGN].contains(&handler) || loaded_objects().iter().enumerate().any(is_own)
}

/// The addresses of the executable, and then those of each loaded library.
fn loaded_objects() -> Vec<Range<usize>> {
    unsafe extern "C" fn add(
        object: *mut libc::dl_phdr_info,
        _: usize,
        list: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description with that many headers, and the list from below.
        let (base, headers, list) = unsafe {
            let headers = slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            ((*object).dlpi_addr as usize, headers, &mut *list.cast::<Vec<Range<usize>>>())
        };
        let segments =
            headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|header| {
                let start = base.wrapping_add(header.p_vaddr as usize);
                start..start + header.p_memsz as usize
            });
        let whole = segments.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end));
        list.push(whole.unwrap_or_default());
        0
    }
    let mut list = Vec::<Range<usize>>::new();
    // SAFETY: `add` takes the pointer for this type of list, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut list).cast()) };
    list
}

/// The two owners of `SIGFPE`. OpenCL C lets a kernel divide by zero, which PoCL survives by a handler
/// that skips the instruction. PoCL 3.1 does that for any code, and so would hide the program's own faults.
struct ArithmeticFaults {
    program: sigaction,
    driver: sigaction,
    /// The code that was loaded when the driver started. A kernel is a library that is loaded later.
    not_kernels: Vec<Range<usize>>,
}

impl ArithmeticFaults {
    /// The action that passes each signal on to one of the two.
    fn share(program: sigaction, driver: sigaction) -> sigaction {
        ARITHMETIC_FAULTS.get_or_init(|| Self { program, driver, not_kernels: loaded_objects() });
        let mut action = program;
        action.sa_sigaction = dispatch as *const () as sighandler_t;
        action.sa_flags = program.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO;
        action
    }
}

/// # Safety
///
/// Only the system calls it, as the handler of `SIGFPE`.
unsafe extern "C" fn dispatch(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    type Plain = unsafe extern "C" fn(c_int);
    type WithInfo = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    let Some(owners) = ARITHMETIC_FAULTS.get() else { return };
    // SAFETY: the system passes a valid description. A fault has a positive code, and the address of
    // its instruction.
    let fault = unsafe { ((*info).si_code > 0).then(|| (*info).si_addr().addr()) };
    let is_in_kernel =
        fault.is_some_and(|address| !owners.not_kernels.iter().any(|code| code.contains(&address)));
    let action = if is_in_kernel { &owners.driver } else { &owners.program };
    // SAFETY: `signal` and `raise` may be called in a handler, and the flag gives a handler's type.
    unsafe {
        match action.sa_sigaction {
            SIG_IGN if fault.is_none() => {}
            SIG_DFL | SIG_IGN => {
                libc::signal(signal, SIG_DFL);
                libc::raise(signal);
            }
            handler if action.sa_flags & libc::SA_SIGINFO == 0 => {
                mem::transmute::<sighandler_t, Plain>(handler)(signal);
            }
            handler => mem::transmute::<sighandler_t, WithInfo>(handler)(signal, info, context),
        }
    }
}

#[cfg(test)]
mod tests {
    use libc::{SIGUSR1, SIGUSR2};

    use super::*;

    extern "C" fn own_handler(_: c_int) {}

    #[test]
    fn a_librarys_handler_is_removed_and_the_programs_own_is_kept() {
        // SAFETY: the name is a C string, and neither signal is ever sent.
        let (own, foreign) = unsafe {
            let foreign = libc::dlsym(libc::RTLD_NEXT, c"abort".as_ptr()) as sighandler_t;
            let (own, first_guard) = (own_handler as *const () as sighandler_t, Guard::new());
            libc::signal(SIGUSR1, foreign);
            let overlapping_guard = Guard::new();
            libc::signal(SIGUSR2, own);
            drop((first_guard, overlapping_guard));
            (own, foreign)
        };
        assert_ne!(foreign, SIG_DFL);
        let handlers =
            [SIGUSR1, SIGUSR2].map(|signal| current_actions()[signal as usize].sa_sigaction);
        assert_eq!(handlers, [SIG_DFL, own]);
    }
}
