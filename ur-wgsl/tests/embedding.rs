//! What WGSL kernels cost a program that embeds them: lines in its log, and allocations in a launch.
//! A process has one logger and one allocator, so these tests have a process of their own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;

use log::{LevelFilter, Log, Metadata, Record};
use ur_core::{Context, Device};
use ur_wgsl::{Bind, Module, Target};

struct Recorder(Mutex<Vec<String>>);

impl Log for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        // The runtime's own few lines, such as which devices it has found, are meant.
        if !record.target().starts_with("ur") {
            self.0.lock().unwrap().push(format!("{}: {}", record.target(), record.args()));
        }
    }

    fn flush(&self) {}
}

#[test]
fn building_a_kernel_logs_nothing_at_info() -> ur_core::Result<()> {
    static RECORDER: Recorder = Recorder(Mutex::new(Vec::new()));
    log::set_logger(&RECORDER).unwrap();
    log::set_max_level(LevelFilter::Info);

    let source = "@group(0) @binding(0) var<storage, read_write> out: f32;
        @compute @workgroup_size(1) fn main() { out = floor(out + 2.5); }";
    let shader = Module::new(source)?.compile("main", &[])?;
    Target::ALL.iter().try_for_each(|&target| shader.emit(target).map(drop))?;
    let context = Context::new(&Device::from_adapter(&ur_host::Host::new())?)?;
    let (queue, out) = (context.queue()?, context.buffer::<f32>(1)?);
    shader.build(&context)?.launch(&queue, [1], &[Bind::name("out", &out)])?;
    assert_eq!(queue.read_vec(&out)?, [2.0]);

    log::info!(target: "program", "done");
    assert_eq!(*RECORDER.0.lock().unwrap(), ["program: done"]);
    Ok(())
}

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct CountingAllocator;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller guarantees that the layout's size is not zero.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller guarantees that `alloc` returned this pointer for this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
fn checking_the_arguments_of_a_launch_allocates_nothing() -> ur_core::Result<()> {
    let source = "var<immediate> scale: vec3f;
        @group(0) @binding(0) var<storage, read_write> turns: array<mat3x3f>;
        @compute @workgroup_size(1) fn main() { turns[0][0] *= scale; }";
    let context = Context::new(&Device::from_adapter(&ur_host::Host::new())?)?;
    let kernel = Module::new(source)?.kernel(&context, "main")?;
    let (queue, turns) = (context.queue()?, context.buffer::<[[f32; 4]; 3]>(2)?);
    // An empty grid is checked like any other, but leaves out what the adapter allocates.
    let launch = || {
        kernel.launch(&queue, [0], &[Bind::name("turns", &turns), Bind::immediates(&[2_f32; 3])])
    };
    launch()?;
    let before = ALLOCATIONS.get();
    launch()?;
    assert_eq!(ALLOCATIONS.get(), before);

    let wrong = [Bind::name("turns", &turns), Bind::immediates(&[2_i32; 3])];
    assert!(kernel.launch(&queue, [0], &wrong).is_err());
    assert!(ALLOCATIONS.get() > before, "the error's message is not counted");
    Ok(())
}
