//! Immediate command lists, and the threads that run them.
//!
//! Each list's thread holds commands back for a moment and then runs them in the worst order that the
//! specification allows, so a missing barrier gives wrong bytes.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use level_zero_sys as ze;

use crate::device::{COMPUTE_GROUP, Context, ENGINES, status};
use crate::event::Pending;
use crate::{
    Handle, Outcome, SUCCESS, destroy, is_variant, new_handle, object, opencl, read_checked,
    require,
};

/// How long commands are held back, so that a later one can run before them.
const DELAY: Duration = Duration::from_millis(2);
const MOST_PATTERNS: usize = 1000;

pub(crate) type Work = Box<dyn FnOnce() + Send>;

/// What a command does to the order of those around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// It may run before or after its neighbours.
    Unordered,
    /// It holds later commands back.
    Wait,
    /// It holds later commands back, and follows earlier ones.
    Barrier,
}

struct Command {
    order: Order,
    waits: Vec<Pending>,
    work: Work,
    signal: Option<Pending>,
}

struct List {
    context: Arc<Context>,
    in_order: bool,
    commands: Mutex<Sender<Command>>,
    unfinished: Arc<AtomicUsize>,
    patterns: AtomicUsize,
    thread: JoinHandle<()>,
}

/// The last three arguments of an append: the event to signal, and those to wait for.
pub(crate) type Events = (Handle, u32, *const Handle);

fn run(commands: &Receiver<Command>, unfinished: &AtomicUsize) {
    let run = |Command { waits, work, signal, .. }| {
        waits.into_iter().for_each(Pending::wait);
        let memory = opencl::EXIT_GUARD.read().unwrap();
        if status() == SUCCESS {
            work()
        } else {
            drop(work)
        }
        drop(memory);
        unfinished.fetch_sub(1, SeqCst);
        signal.map(Pending::signal)
    };
    let mut held = Vec::new();
    loop {
        let next = commands.recv_timeout(if held.is_empty() { Duration::MAX } else { DELAY });
        match next {
            Ok(command) if command.order == Order::Unordered => held.push(command),
            // Earlier commands stay held, so that later ones overtake them. Nothing can be waiting
            // for them, unless they have an event.
            Ok(command)
                if command.order == Order::Wait
                    && held.iter().all(|earlier| earlier.signal.is_none()) =>
            {
                run(command);
            }
            Ok(command) => {
                held.drain(..).rev().chain([command]).for_each(|command| _ = run(command))
            }
            Err(RecvTimeoutError::Timeout) => {
                held.drain(..).rev().for_each(|command| _ = run(command))
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

/// Counts a fill's pattern against the list's room for those, where that room is limited.
pub(crate) unsafe fn keep_pattern(list: Handle) {
    let kept = unsafe { object::<List>(list) }.patterns.fetch_add(1, SeqCst);
    let has_room = kept < MOST_PATTERNS || !is_variant("few-patterns");
    require!(has_room, "patterns pile up in a list that is never destroyed");
}

/// Appends the work that `prepare` makes for the list's context.
pub(crate) unsafe fn append(
    list: Handle,
    order: Order,
    (signal, count, waits): Events,
    prepare: impl FnOnce(&Arc<Context>) -> Work,
) -> Outcome {
    let list = unsafe { object::<List>(list) };
    let commands = list.commands.try_lock();
    require!(commands.is_ok(), "two threads appended to one list at once");
    if status() != SUCCESS {
        return status();
    }
    let command = Command {
        order: if list.in_order { Order::Barrier } else { order },
        waits: (0..count as usize)
            .map(|at| unsafe { Pending::new(*waits.add(at), false) })
            .collect(),
        work: prepare(&list.context),
        signal: (!signal.is_null()).then(|| unsafe { Pending::new(signal, true) }),
    };
    list.unfinished.fetch_add(1, SeqCst);
    commands.unwrap().send(command).unwrap();
    SUCCESS
}

pub(crate) unsafe extern "C" fn create(
    context: Handle,
    _device: Handle,
    description: &ze::ze_command_queue_desc_t,
    out: &mut Handle,
) -> Outcome {
    let ze::ze_command_queue_desc_t { ordinal, index, flags, .. } = read_checked!(description);
    require!(ordinal == COMPUTE_GROUP && index < ENGINES, "engine {index} of group {ordinal}");
    let in_order = flags & ze::ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0;
    require!(!in_order || is_variant("1.7"), "this version has no in-order lists");
    let ((sender, receiver), unfinished) = (mpsc::channel(), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&unfinished);
    let thread = thread::spawn(move || run(&receiver, &counter));
    let context = unsafe { object(context) };
    *out = new_handle(Arc::new(List {
        context,
        in_order,
        commands: sender.into(),
        unfinished,
        patterns: AtomicUsize::new(0),
        thread,
    }));
    SUCCESS
}

pub(crate) unsafe extern "C" fn destroy_list(list: Handle) -> Outcome {
    let List { commands, unfinished, thread, .. } = unsafe { destroy(list, "a list") };
    require!(
        unfinished.load(SeqCst) == 0 || status() != SUCCESS,
        "a list was destroyed with work left"
    );
    drop(commands);
    thread.join().unwrap();
    SUCCESS
}

/// A barrier that has events to wait for does not wait for earlier commands.
pub(crate) unsafe extern "C" fn barrier(
    list: Handle,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Outcome {
    let order = if count == 0 { Order::Barrier } else { Order::Wait };
    unsafe { append(list, order, (signal, count, waits), |_| Box::new(|| ())) }
}

pub(crate) unsafe extern "C" fn wait(list: Handle, count: u32, waits: *const Handle) -> Outcome {
    unsafe { barrier(list, std::ptr::null_mut(), count, waits) }
}
