//! Devices that do work as late as they may, fail at a chosen call, and panic where the core breaks
//! its side of the adapter contract.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use shuttle::rand::{Rng, thread_rng};
use ur_core::adapter::{
    self, Code, Command, HostLaunch, KernelInfo, Memory, MemoryKind, Shape, Valid, downcast,
    downcast_mut,
};
use ur_core::native::Ownership;
use ur_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Features, Result, Source};

/// How a device's memory can be reached, which decides the routes that the core takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flavour {
    Unified,
    Mapped,
    Discrete,
}

/// The call that is to fail, counted from 0, and the kind of its error.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    pub(crate) call: u32,
    pub(crate) kind: ErrorKind,
}

type Signal = Arc<OnceLock<Result<()>>>;

#[derive(Clone)]
enum Work {
    Fill { start: *mut u8, size: usize, pattern: Vec<u8>, _memory: Option<Bytes> },
    Copy { source: *mut u8, target: *mut u8, shape: Shape, _memory: [Option<Bytes>; 2] },
    Launch { launch: Arc<HostLaunch>, _memory: Vec<Bytes> },
    Wait(usize, Signal),
    Signal(Signal),
    Recover,
}

// SAFETY: shuttle runs one thread at a time.
unsafe impl Send for Work {}
// SAFETY: shuttle runs one thread at a time.
unsafe impl Sync for Work {}

#[derive(Default)]
struct Stream {
    pending: VecDeque<Work>,
    failure: Option<Error>,
    /// The calls that are under way, apart from `finish`, and those of `finish`.
    calls: u32,
    finishes: u32,
}

#[derive(Default)]
pub(crate) struct State {
    streams: Vec<Stream>,
    pub(crate) fault: Option<Fault>,
    /// The step that the fault has struck.
    pub(crate) struck: Option<&'static str>,
    lost: Option<Error>,
    /// The live kernels of programs that the device has adopted.
    pub(crate) borrowing_kernels: u32,
}

impl State {
    /// Counts a step that can fail.
    fn step(&mut self, name: &'static str) -> Result<()> {
        self.lost.clone().map_or(Ok(()), Err)?;
        let Some(Fault { kind, .. }) = self.fault.take_if(|fault| fault.call == 0) else {
            self.fault.iter_mut().for_each(|fault| fault.call -= 1);
            return Ok(());
        };
        let error = Error::new(kind, format!("a fault in {name}"));
        self.lost = (kind == ErrorKind::DeviceLost).then(|| error.clone());
        self.struck = Some(name);
        Err(error)
    }

    /// Does the stream's next work, and of other streams' only what that waits for.
    fn advance(&mut self, stream: usize) {
        match self.streams[stream].pending.pop_front() {
            None => {}
            Some(Work::Wait(other, signal)) => _ = self.reach(other, &signal),
            Some(Work::Signal(signal)) => {
                _ = signal.set(self.streams[stream].failure.clone().map_or(Ok(()), Err));
            }
            Some(Work::Recover) => self.streams[stream].failure = None,
            Some(command) => match (self.step("a command"), command) {
                (Err(error), _) => self.streams[stream].failure = Some(error),
                (_, Work::Fill { start, size, pattern, .. }) => {
                    // SAFETY: the core keeps a command's memory valid until it completes.
                    (0..size)
                        .for_each(|at| unsafe { *start.add(at) = pattern[at % pattern.len()] });
                }
                // SAFETY: the core keeps a command's memory valid until it completes.
                (_, Work::Launch { launch, .. }) => unsafe {
                    launch.run(0..launch.groups()).unwrap()
                },
                // SAFETY: the core keeps a command's memory valid until it completes.
                (_, Work::Copy { source, target, shape, .. }) => unsafe {
                    adapter::copy_rows(source, target, &shape);
                },
                _ => unreachable!("the others are no commands"),
            },
        }
    }

    fn reach(&mut self, stream: usize, signal: &Signal) -> Result<()> {
        loop {
            if let Some(outcome) = signal.get() {
                return outcome.clone();
            }
            assert!(!self.streams[stream].pending.is_empty(), "a wait for an event not recorded");
            self.advance(stream);
        }
    }

    fn mark(&mut self, stream: usize) -> Signal {
        let signal = Signal::default();
        self.streams[stream].pending.push_back(Work::Signal(Arc::clone(&signal)));
        signal
    }
}

/// An adapter and its one device. Its memory, queues and events each hold a clone.
#[derive(Clone)]
pub(crate) struct Simulated {
    flavour: Flavour,
    state: Arc<Mutex<State>>,
}

impl Simulated {
    pub(crate) fn new(flavour: Flavour) -> Self {
        Self { flavour, state: Arc::default() }
    }

    pub(crate) fn device(&self) -> ur_core::Device {
        ur_core::Device::from_adapter(self).unwrap().remove(0)
    }

    /// The lock is never held while shuttle can switch threads.
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the core has let go of the device and of all that it made.
    pub(crate) fn is_released(&self) -> bool {
        Arc::strong_count(&self.state) == 1
    }

    /// Lets other threads run, and now and then the device.
    fn enter(&self) -> MutexGuard<'_, State> {
        shuttle::thread::sleep(Default::default());
        let stream = thread_rng().gen_range(0..16);
        let mut state = self.state();
        if stream < state.streams.len() {
            state.advance(stream);
        }
        state
    }
}

impl adapter::Adapter for Simulated {
    fn name(&self) -> &'static str {
        "simulated"
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        Ok(vec![Arc::new(self.clone())])
    }
}

// SAFETY: each allocation is its own, and shows its pointer where it must.
unsafe impl adapter::Device for Simulated {
    fn info(&self) -> DeviceInfo {
        let mut info = DeviceInfo::new("simulated", DeviceKind::Gpu, 1 << 20);
        info.features.set(Features::DIRECT_MAP, self.flavour != Flavour::Discrete);
        info.features |= Features::CLOSURES;
        adapter::allow_closures(&mut info.limits);
        info
    }

    fn build(&self, source: &Source<'_>) -> Result<Arc<dyn adapter::Program>> {
        let Code::Closures(kernels) = source.code() else { return Err(adapter::lacks("compiler")) };
        Ok(Arc::new(kernels.to_vec()))
    }

    unsafe fn adopt_program(&self, _: u64, _: Ownership) -> Result<Arc<dyn adapter::Program>> {
        Ok(Arc::new(self.clone()))
    }

    fn record_graph(&self) -> Result<Option<Box<dyn adapter::Recorder>>> {
        Ok((self.flavour == Flavour::Discrete).then(|| Box::new(Graph::default()) as _))
    }

    fn allocate(&self, size: u64, kind: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        self.enter().step("allocate")?;
        let bytes = Bytes((0..size.div_ceil(16)).map(|_| UnsafeCell::new(u128::MAX / 3)).collect());
        let visible = kind.staging || self.flavour != Flavour::Discrete;
        Ok(Arc::new(Mem { bytes, visible, _device: self.clone() }))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        let mut state = self.enter();
        state.step("create_queue")?;
        state.streams.push(Stream::default());
        Ok(Box::new(Queue { device: self.clone(), stream: state.streams.len() - 1 }))
    }

    fn takes_fill(&self, fill: &adapter::Fill<'_>) -> bool {
        fill.pattern.len().is_power_of_two()
    }

    fn takes_caller_memory(&self, _: &adapter::Copy<'_>) -> bool {
        self.flavour == Flavour::Unified
    }
}

/// As an adopted program, it has a kernel of every name.
impl adapter::Program for Simulated {
    fn kernel(&self, _: &str) -> Result<Option<Arc<dyn adapter::Kernel>>> {
        self.state().borrowing_kernels += 1;
        Ok(Some(Arc::new(BorrowingKernel(self.clone()))))
    }
}

/// A kernel of an adopted program, which does nothing.
struct BorrowingKernel(Simulated);

impl adapter::Kernel for BorrowingKernel {
    fn info(&self) -> KernelInfo {
        let mut info = KernelInfo::new(None, 1, 1);
        info.borrows_program = true;
        info
    }
}

impl Drop for BorrowingKernel {
    fn drop(&mut self) {
        self.0.enter().borrowing_kernels -= 1;
    }
}

/// An allocation's bytes. Each pending command on them holds a clone.
#[derive(Clone)]
struct Bytes(Arc<[UnsafeCell<u128>]>);

// SAFETY: shuttle runs one thread at a time.
unsafe impl Send for Bytes {}
// SAFETY: shuttle runs one thread at a time.
unsafe impl Sync for Bytes {}

struct Mem {
    bytes: Bytes,
    visible: bool,
    _device: Simulated,
}

// SAFETY: the pointer is the allocation itself, whose words are aligned to 16 bytes.
unsafe impl adapter::Mem for Mem {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.bytes.0.as_ptr().cast_mut().cast()).filter(|_| self.visible)
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        let is_idle = Arc::strong_count(&self.bytes.0) == 1;
        assert!(is_idle || std::thread::panicking(), "memory was freed before its last command");
    }
}

fn resolve(memory: Memory<'_>) -> (*mut u8, Option<Bytes>) {
    match memory {
        Memory::Mem(mem) => {
            let bytes = &downcast::<Mem>(mem).unwrap().bytes;
            (bytes.0.as_ptr().cast_mut().cast(), Some(bytes.clone()))
        }
        Memory::Caller(start) => (start, None),
    }
}

fn work_of(command: &Command<'_>) -> Result<Vec<Work>> {
    Ok(vec![match command {
        Command::Fill(fill) => {
            let (start, _memory) = resolve(Memory::Mem(fill.target));
            let (start, size) = (start.wrapping_add(fill.offset as usize), fill.size as usize);
            Work::Fill { start, size, pattern: fill.pattern.into(), _memory }
        }
        Command::Copy(copy) => {
            let [(source, read), (target, written)] = [copy.source, copy.target].map(resolve);
            Work::Copy { source, target, shape: copy.shape, _memory: [read, written] }
        }
        Command::Launch(launch) if launch.kernel.info().borrows_program => return Ok(Vec::new()),
        Command::Launch(launch) => Work::Launch {
            launch: Arc::new(HostLaunch::new(launch, |mem| Ok(resolve(Memory::Mem(mem)).0))?),
            _memory: launch
                .bindings()
                .filter_map(|binding| resolve(Memory::Mem(binding.mem)).1)
                .collect(),
        },
        Command::Graph(graph) => return Ok(downcast::<Graph>(*graph)?.0.clone()),
        other => return Err(other.unsupported()),
    }])
}

#[derive(Default)]
struct Graph(Vec<Work>);

impl adapter::Graph for Graph {}

impl adapter::Recorder for Graph {
    unsafe fn add(&mut self, command: &Valid<Command<'_>>) -> Result<()> {
        work_of(command).map(|work| self.0.extend(work))
    }

    fn finish(self: Box<Self>) -> Result<Box<dyn adapter::Graph>> {
        Ok(self)
    }
}

struct Queue {
    device: Simulated,
    stream: usize,
}

impl Queue {
    fn call(&self, name: &'static str) -> Result<MutexGuard<'_, State>> {
        self.device.state().streams[self.stream].calls += 1;
        let mut state = self.device.enter();
        let stream = &mut state.streams[self.stream];
        stream.calls -= 1;
        assert_eq!(stream.calls, 0, "{name} ran beside another call");
        assert!(
            stream.finishes == 0 || !["submit", "wait"].contains(&name),
            "{name} beside finish"
        );
        state.step(name).map(|()| state)
    }
}

// SAFETY: a stream does its work in order, and keeps a failure until `recover`.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        let work = work_of(command)?;
        self.call("submit")?.streams[self.stream].pending.extend(work);
        Ok(())
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        drop(self.call("create_event")?);
        let signal = Arc::new(Ok(()).into());
        Ok(Box::new(Event { device: self.device.clone(), stream: self.stream, signal }))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        let event = downcast_mut::<Event>(event)?;
        let mut state = self.call("record")?;
        assert!(event.signal.get().is_some(), "an event in flight was recorded again");
        assert_eq!(Arc::strong_count(&event.signal), 1, "an awaited event was recorded again");
        event.signal = state.mark(self.stream);
        Ok(())
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let event = downcast::<Event>(event)?;
        let work = Work::Wait(event.stream, Arc::clone(&event.signal));
        self.call("wait")?.streams[self.stream].pending.push_back(work);
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        let mut state = self.device.state();
        state.streams[self.stream].finishes += 1;
        let signal = state.mark(self.stream);
        drop(state);
        let mut state = self.device.enter();
        state.streams[self.stream].finishes -= 1;
        let outcome = state.reach(self.stream, &signal);
        outcome.and(state.step("finish"))
    }

    fn recover(&self) {
        self.device.state().streams[self.stream].pending.push_back(Work::Recover);
    }
}

struct Event {
    device: Simulated,
    stream: usize,
    signal: Signal,
}

// SAFETY: its stream sets the signal after all the work before it.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        let mut state = self.device.enter();
        match self.signal.get() {
            Some(outcome) => outcome.clone().and(state.step("poll")).map(|()| true),
            None => Ok(false),
        }
    }

    fn wait(&self) -> Result<()> {
        let mut state = self.device.enter();
        state.reach(self.stream, &self.signal).and(state.step("an event's wait"))
    }
}
