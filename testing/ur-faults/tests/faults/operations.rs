//! What is done while the driver fails. Each operation keeps a model of one buffer's bytes, in which
//! it notes a command once that has been accepted.

use ur_core::{
    Buffer, BufferOptions, Context, Device, Features, Graph, Placement, Queue, QueueOptions, Result,
};
use ur_wgsl::{Bind, Kernel, Module};

/// A transfer of all of it is staged in four pieces, so that a stage is used again.
const LENGTH: usize = 7 << 19;

const SOURCE: &str = "
    @group(0) @binding(0) var<storage, read_write> word: u32;
    @compute @workgroup_size(1) fn main() { word = 0x07070707; }";

pub(crate) struct Rig {
    pub(crate) queue: Queue,
    /// Of `host`, in the same context.
    pub(crate) neighbour: Queue,
    pub(crate) buffer: Buffer<u8>,
    pub(crate) model: Vec<u8>,
    kernel: Option<Kernel>,
}

pub(crate) type Step = fn(&mut Rig) -> Result<()>;

/// Each has a name, what comes before the fault is set, and what comes after.
pub(crate) const OPERATIONS: &[(&str, Step, Step)] = &[
    ("allocate", nothing, allocate),
    ("fill", nothing, fill),
    ("rect", nothing, rect),
    ("write", nothing, write),
    ("read", nothing, read),
    ("map", nothing, map),
    ("two_queues", nothing, two_queues),
    ("migrate", nothing, migrate),
    ("profile", nothing, profile),
    ("graph", nothing, graph),
    ("build", nothing, build),
    ("launch", build, launch),
];

impl Rig {
    pub(crate) fn new(device: &Device, host: &Device) -> Result<Self> {
        let context = Context::new([device, host])?;
        let (queue, neighbour) = (context.queue()?, context.queue_on(host)?);
        let buffer = context.buffer(LENGTH)?;
        let mut rig = Self { queue, neighbour, buffer, model: Vec::new(), kernel: None };
        rig.overwrite(1).map(|()| rig)
    }

    pub(crate) fn overwrite(&mut self, byte: u8) -> Result<()> {
        let bytes = vec![byte; LENGTH];
        self.queue.write(&self.buffer, &bytes)?;
        self.model = bytes;
        self.fill(byte + 1)?;
        self.queue.finish()
    }

    /// Leaves a command in flight, which no driver needs a kernel for.
    pub(crate) fn fill(&mut self, byte: u8) -> Result<()> {
        self.queue.fill(self.buffer.slice(..8000)?, byte)?;
        self.model[..8000].fill(byte);
        Ok(())
    }

    /// A read may fail, but must not give any other bytes.
    pub(crate) fn check(&mut self) -> Result<()> {
        assert!(self.queue.read_vec(&self.buffer)? == self.model, "a read gave wrong bytes");
        Ok(())
    }
}

fn nothing(_: &mut Rig) -> Result<()> {
    Ok(())
}

fn allocate(rig: &mut Rig) -> Result<()> {
    [Placement::Device, Placement::Host, Placement::Shared].into_iter().try_for_each(|placement| {
        let options = BufferOptions::new().placement(placement).addressable(true);
        let buffer = rig.queue.context().buffer_with::<u8>(4, options)?;
        assert_eq!(rig.queue.read_vec(&buffer)?, [0; 4]);
        Ok(())
    })
}

fn fill(rig: &mut Rig) -> Result<()> {
    rig.fill(20)?;
    rig.queue.fill_pattern(rig.buffer.slice(1..7)?, &[3, 4, 5])?;
    rig.model[1..7].copy_from_slice(&[3, 4, 5, 3, 4, 5]);
    rig.queue.finish()
}

fn rect(rig: &mut Rig) -> Result<()> {
    let zeros = rig.queue.context().buffer::<u8>(4)?;
    rig.queue.copy_rect(zeros.rect(), rig.buffer.rect().row_pitch(5), [2, 2, 1])?;
    [0, 1, 5, 6].into_iter().for_each(|at| rig.model[at] = 0);
    rig.queue.finish()
}

fn write(rig: &mut Rig) -> Result<()> {
    rig.fill(21)?;
    [16, LENGTH - 1].into_iter().try_for_each(|length| {
        let bytes = vec![length as u8; length];
        rig.queue.write(rig.buffer.slice(..length)?, &bytes)?;
        rig.model[..length].copy_from_slice(&bytes);
        Ok(())
    })
}

fn read(rig: &mut Rig) -> Result<()> {
    rig.fill(22)?;
    rig.check()
}

fn map(rig: &mut Rig) -> Result<()> {
    rig.fill(23)?;
    let mut map = rig.queue.map_mut(rig.buffer.slice(..100)?)?;
    assert_eq!(*map, rig.model[..100]);
    map.fill(6);
    rig.model[..100].fill(6);
    rig.queue.unmap(map)?;
    rig.queue.finish()
}

fn two_queues(rig: &mut Rig) -> Result<()> {
    let other = rig.queue.context().queue()?;
    let first = other.with_event().fill(rig.buffer.slice(..9000)?, 8)?;
    rig.model[..9000].fill(8);
    let (source, target) = (rig.buffer.slice(..9000)?, rig.buffer.slice(9000..18000)?);
    let second = rig.queue.after(&[&first]).with_event().copy(source, target)?;
    rig.model[9000..18000].fill(8);
    first.is_complete()?;
    second.wait()
}

fn migrate(rig: &mut Rig) -> Result<()> {
    rig.fill(24)?;
    rig.neighbour.fill(rig.buffer.slice(..5)?, 9)?;
    rig.model[..5].fill(9);
    rig.neighbour.finish()?;
    rig.check()
}

fn profile(rig: &mut Rig) -> Result<()> {
    let device = rig.queue.device();
    let options =
        QueueOptions::new().profiling(device.info().features.contains(Features::PROFILING));
    let event = rig
        .queue
        .context()
        .queue_with(device, options)?
        .with_event()
        .fill(rig.buffer.slice(..8000)?, 10)?;
    rig.model[..8000].fill(10);
    event.wait()?;
    event.profile().map(drop)
}

fn graph(rig: &mut Rig) -> Result<()> {
    let mut builder = Graph::builder(rig.queue.device());
    builder.fill(rig.buffer.slice(..8000)?, 11)?;
    builder.copy(rig.buffer.slice(..8000)?, rig.buffer.slice(8000..16000)?)?;
    rig.queue.replay(&builder.build()?)?;
    rig.model[..16000].fill(11);
    rig.queue.finish()
}

fn build(rig: &mut Rig) -> Result<()> {
    rig.kernel = Some(Module::new(SOURCE)?.kernel(&Context::new([rig.queue.device()])?, "main")?);
    Ok(())
}

fn launch(rig: &mut Rig) -> Result<()> {
    let kernel = rig.kernel.take().expect("it has been built");
    kernel.launch(&rig.queue, [1], &[Bind::name("word", rig.buffer.slice(1024..1028)?)])?;
    rig.model[1024..1028].fill(7);
    drop(kernel);
    rig.queue.finish()
}
