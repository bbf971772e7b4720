//! An adapter that moves bytes at once, and completes, fails or runs out when a test says so.

use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use ur_core::adapter::{
    self, Command, Memory, MemoryKind, Valid, copy_rows, downcast, downcast_mut,
};
use ur_core::native::Ownership;
use ur_core::{Context, ContextOptions, Device, DeviceInfo, DeviceKind, Error, ErrorKind, Result};

pub(crate) const MIB: usize = 1 << 20;
/// The pool keeps a sixteenth of this.
const MEMORY_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub(crate) struct State {
    /// Commands are submitted, but none is reported complete.
    paused: bool,
    /// The queue, by its number from 1 up, whose events poll as complete even then.
    pub(crate) unpaused_queue: Option<u64>,
    /// So many more commands succeed, and then one is refused by `submit`.
    pub(crate) refuse_after: Option<u64>,
    /// Whether such a refusal says that a part of the command has run.
    pub(crate) refuses_half_way: bool,
    /// The next command is accepted, does nothing, and fails with this kind.
    pub(crate) fail_next: Option<ErrorKind>,
    /// The bytes beyond which the driver has no memory.
    pub(crate) capacity: Option<u64>,
    /// Whether host memory has to be staged.
    pub(crate) stages: bool,
    /// Whether an event ends only once it, a later one or its queue has been waited for.
    pub(crate) completes_late: bool,
    /// The last record that has ended in that way.
    settled: u64,
    pub(crate) held_bytes: u64,
    pub(crate) allocations: u64,
    pub(crate) queues: u64,
    pub(crate) commands: u64,
    pub(crate) bytes_written: u64,
    pub(crate) records: u64,
    pub(crate) device_waits: u64,
    /// Threads that are blocked on the device.
    pub(crate) blocked: u64,
    /// The pattern's length or the extent, of the last command.
    pub(crate) last_command: [u64; 3],
}

#[derive(Clone, Default)]
pub(crate) struct Script(Arc<(Mutex<State>, Condvar)>);

impl Script {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap()
    }

    /// Holds back completion until the guard is dropped, also by a failing test.
    pub(crate) fn pause(&self) -> Paused {
        self.state().paused = true;
        Paused(self.clone())
    }

    /// Returns once a thread is blocked on the paused device.
    pub(crate) fn await_blocked_thread(&self) {
        let start = Instant::now();
        while self.state().blocked == 0 {
            assert!(start.elapsed() < Duration::from_secs(60), "no thread waited for the device");
            std::thread::yield_now();
        }
    }

    pub(crate) fn device(&self) -> Device {
        Device::from_adapter(self).unwrap().remove(0)
    }

    fn block(&self) {
        let mut state = self.state();
        state.blocked += 1;
        self.0.1.wait_while(state, |state| state.paused).unwrap().blocked -= 1;
    }
}

pub(crate) struct Paused(Script);

impl Drop for Paused {
    fn drop(&mut self) {
        self.0.state().paused = false;
        self.0.0.1.notify_all();
    }
}

/// A pooled context of `N` new devices, and their scripts.
pub(crate) fn context<const N: usize>() -> (Context, [Script; N]) {
    let scripts: [Script; N] = std::array::from_fn(|_| Script::default());
    let devices = scripts.each_ref().map(Script::device);
    (Context::with_options(&devices, ContextOptions::new().pooling(true)).unwrap(), scripts)
}

impl adapter::Adapter for Script {
    fn name(&self) -> &'static str {
        "scripted"
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        Ok(vec![Arc::new(self.clone())])
    }
}

// SAFETY: each allocation is its own, and host ones have a pointer.
unsafe impl adapter::Device for Script {
    fn info(&self) -> DeviceInfo {
        let mut info = DeviceInfo::new("scripted", DeviceKind::Gpu, MEMORY_BYTES);
        info.features = ur_core::Features::CLOSURES;
        adapter::allow_closures(&mut info.limits);
        info
    }

    /// Its kernels are never run.
    fn build(&self, source: &ur_core::Source<'_>) -> Result<Arc<dyn adapter::Program>> {
        let adapter::Code::Closures(kernels) = source.code() else { unreachable!() };
        Ok(Arc::new(kernels.to_vec()))
    }

    fn allocate(&self, size: u64, kind: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        let mut state = self.state();
        if state.capacity.is_some_and(|capacity| state.held_bytes + size > capacity) {
            return Err(Error::new(ErrorKind::OutOfDeviceMemory, "scripted shortage"));
        }
        state.held_bytes += size;
        state.allocations += 1;
        let words = (0..size.div_ceil(16)).map(|_| UnsafeCell::new(u128::MAX / 3)).collect();
        Ok(Arc::new(Mem { words, size, kind, script: self.clone() }))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        self.state().queues += 1;
        Ok(Box::new(Queue {
            script: self.clone(),
            number: self.state().queues,
            failure: Mutex::new(None),
        }))
    }

    /// The event of other code's ends when the device is not paused.
    unsafe fn adopt_event(&self, _: u64, _: u64, _: Ownership) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event { script: self.clone(), queue: 0, failure: None, record: 0 }))
    }

    fn takes_caller_memory(&self, _: &adapter::Copy<'_>) -> bool {
        !self.state().stages
    }
}

struct Mem {
    words: Box<[UnsafeCell<u128>]>,
    size: u64,
    kind: MemoryKind,
    script: Script,
}

// SAFETY: the core orders all use of the bytes.
unsafe impl Sync for Mem {}

// SAFETY: the pointer is the allocation itself, whose words are aligned to 16 bytes.
unsafe impl adapter::Mem for Mem {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.words.as_ptr().cast_mut().cast()).filter(|_| self.kind.staging)
    }

    fn address(&self) -> Option<u64> {
        Some(self.words.as_ptr().expose_provenance() as u64)
    }

    fn native(&self) -> Option<u64> {
        self.address()
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        self.script.state().held_bytes -= self.size;
    }
}

fn start_of(memory: Memory<'_>) -> *mut u8 {
    match memory {
        Memory::Mem(mem) => downcast::<Mem>(mem).unwrap().words.as_ptr().cast_mut().cast(),
        Memory::Caller(start) => start,
    }
}

struct Queue {
    script: Script,
    number: u64,
    failure: Mutex<Option<ErrorKind>>,
}

fn outcome(failure: Option<ErrorKind>) -> Result<()> {
    failure.map_or(Ok(()), |kind| {
        Err(Error::new(kind, "scripted fault").with_native_code("scripted", 7))
    })
}

// SAFETY: every command has run, or been dropped, by the time `submit` returns.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        let mut state = self.script.state();
        if let Some(left) = state.refuse_after {
            state.refuse_after = left.checked_sub(1);
            let refusal = outcome((left == 0).then_some(ErrorKind::OutOfResources));
            refusal.map_err(|error| {
                if state.refuses_half_way { error.after_partial_run() } else { error }
            })?;
        }
        state.commands += 1;
        if let Some(kind) = state.fail_next.take() {
            *self.failure.lock().unwrap() = Some(kind);
            return Ok(());
        }
        match &**command {
            Command::Fill(fill) => {
                state.last_command = [fill.pattern.len() as u64, 0, 0];
                state.bytes_written += fill.size;
                let start = start_of(Memory::Mem(fill.target));
                for (at, byte) in
                    (fill.offset..fill.offset + fill.size).zip(fill.pattern.iter().cycle())
                {
                    // SAFETY: the fill is in bounds.
                    unsafe { start.add(at as usize).write(*byte) };
                }
            }
            Command::Copy(copy) => {
                let extent = copy.shape.extent;
                state.last_command = [extent.width, extent.height, extent.depth];
                state.bytes_written += extent.bytes();
                // SAFETY: the copy is in bounds, and its sides are disjoint.
                unsafe { copy_rows(start_of(copy.source), start_of(copy.target), &copy.shape) };
            }
            Command::Launch(_) => {}
            other => return Err(other.unsupported()),
        }
        Ok(())
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event {
            script: self.script.clone(),
            queue: self.number,
            failure: None,
            record: 0,
        }))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        let (event, mut state) = (downcast_mut::<Event>(event)?, self.script.state());
        if state.completes_late && event.record > state.settled {
            return Err(Error::new(ErrorKind::Driver, "an event in flight was recorded again"));
        }
        state.records += 1;
        (event.failure, event.record) = (*self.failure.lock().unwrap(), state.records);
        Ok(())
    }

    fn wait(&self, _: &dyn adapter::Event) -> Result<()> {
        self.script.state().device_waits += 1;
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        self.script.block();
        let mut state = self.script.state();
        state.settled = state.records;
        outcome(*self.failure.lock().unwrap())
    }

    fn recover(&self) {
        *self.failure.lock().unwrap() = None;
    }
}

struct Event {
    script: Script,
    queue: u64,
    failure: Option<ErrorKind>,
    record: u64,
}

// SAFETY: every command before the event has run, or been dropped, by the time it is recorded.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        let state = self.script.state();
        let is_paused = state.paused && state.unpaused_queue != Some(self.queue);
        let is_late = is_paused || state.completes_late && self.record > state.settled;
        if is_late { Ok(false) } else { outcome(self.failure).map(|()| true) }
    }

    fn wait(&self) -> Result<()> {
        self.script.block();
        let mut state = self.script.state();
        state.settled = state.settled.max(self.record);
        outcome(self.failure)
    }
}
