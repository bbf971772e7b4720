//! What the compiler adds to the log of a program that embeds it. A process has one logger, so this
//! test has a process of its own.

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
