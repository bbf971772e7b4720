//! The operations that `checks` runs while the driver fails. Each keeps a model of one buffer's bytes, in
//! which it notes a command once that has been accepted.

use ur_core::{
    Buffer, BufferOptions, Context, Device, Features, Graph, Placement, Queue, QueueOptions, Result,
};
use ur_wgsl::{Bind, Kernel, Module};

/// The buffer's length. A transfer of all of it takes four pieces, so a staging buffer is used again.
const LENGTH: usize = 7 << 19;

const SOURCE: &str = "
    @group(0) @binding(0) var<storage, read_write> word: u32;
    @compute @workgroup_size(1) fn main() { word = 0x07070707; }";

pub(crate) struct Fixture {
    pub(crate) queue: Queue,
    /// A queue of `host`, in the same context.
    pub(crate) neighbour: Queue,
    pub(crate) buffer: Buffer<u8>,
    pub(crate) model: Vec<u8>,
    kernel: Option<Kernel>,
}

pub(crate) type Step = fn(&mut Fixture) -> Result<()>;

/// Each operation's name, its step before the fault is set, and its step under the fault.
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

impl Fixture {
    pub(crate) fn new(device: &Device, host: &Device) -> Result<Self> {
        let context = Context::new([device, host])?;
        let (queue, neighbour) = (context.queue()?, context.queue_on(host)?);
        let buffer = context.buffer(LENGTH)?;
        let mut fixture = Self { queue, neighbour, buffer, model: Vec::new(), kernel: None };
        fixture.overwrite(1).map(|()| fixture)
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

fn nothing(_: &mut Fixture) -> Result<()> {
    Ok(())
}

fn allocate(fixture: &mut Fixture) -> Result<()> {
    [Placement::Device, Placement::Host, Placement::Shared].into_iter().try_for_each(|placement| {
        let options = BufferOptions::new().placement(placement).addressable(true);
        let buffer = fixture.queue.context().buffer_with::<u8>(4, options)?;
        assert_eq!(fixture.queue.read_vec(&buffer)?, [0; 4]);
        Ok(())
    })
}

fn fill(fixture: &mut Fixture) -> Result<()> {
    fixture.fill(20)?;
    fixture.queue.fill_pattern(fixture.buffer.slice(1..7)?, &[3, 4, 5])?;
    fixture.model[1..7].copy_from_slice(&[3, 4, 5, 3, 4, 5]);
    fixture.queue.finish()
}

fn rect(fixture: &mut Fixture) -> Result<()> {
    let zeros = fixture.queue.context().buffer::<u8>(4)?;
    fixture.queue.copy_rect(zeros.rect(), fixture.buffer.rect().row_pitch(5), [2, 2, 1])?;
    [0, 1, 5, 6].into_iter().for_each(|at| fixture.model[at] = 0);
    fixture.queue.finish()
}

fn write(fixture: &mut Fixture) -> Result<()> {
    fixture.fill(21)?;
    [16, LENGTH - 1].into_iter().try_for_each(|length| {
        let bytes = vec![length as u8; length];
        fixture.queue.write(fixture.buffer.slice(..length)?, &bytes)?;
        fixture.model[..length].copy_from_slice(&bytes);
        Ok(())
    })
}

fn read(fixture: &mut Fixture) -> Result<()> {
    fixture.fill(22)?;
    fixture.check()
}

fn map(fixture: &mut Fixture) -> Result<()> {
    fixture.fill(23)?;
    let mut map = fixture.queue.map_mut(fixture.buffer.slice(..100)?)?;
    assert_eq!(*map, fixture.model[..100]);
    map.fill(6);
    fixture.model[..100].fill(6);
    fixture.queue.unmap(map)?;
    fixture.queue.finish()
}

fn two_queues(fixture: &mut Fixture) -> Result<()> {
    let other = fixture.queue.context().queue()?;
    let first = other.with_event().fill(fixture.buffer.slice(..9000)?, 8)?;
    fixture.model[..9000].fill(8);
    let (source, target) = (fixture.buffer.slice(..9000)?, fixture.buffer.slice(9000..18000)?);
    let second = fixture.queue.after(&[&first]).with_event().copy(source, target)?;
    fixture.model[9000..18000].fill(8);
    first.is_complete()?;
    second.wait()
}

fn migrate(fixture: &mut Fixture) -> Result<()> {
    fixture.fill(24)?;
    fixture.neighbour.fill(fixture.buffer.slice(..5)?, 9)?;
    fixture.model[..5].fill(9);
    fixture.neighbour.finish()?;
    fixture.check()
}

fn profile(fixture: &mut Fixture) -> Result<()> {
    let device = fixture.queue.device();
    let options =
        QueueOptions::new().profiling(device.info().features.contains(Features::PROFILING));
    let event = fixture
        .queue
        .context()
        .queue_with(device, options)?
        .with_event()
        .fill(fixture.buffer.slice(..8000)?, 10)?;
    fixture.model[..8000].fill(10);
    event.wait()?;
    event.profile().map(drop)
}

fn graph(fixture: &mut Fixture) -> Result<()> {
    let mut builder = Graph::builder(fixture.queue.device());
    builder.fill(fixture.buffer.slice(..8000)?, 11)?;
    builder.copy(fixture.buffer.slice(..8000)?, fixture.buffer.slice(8000..16000)?)?;
    fixture.queue.replay(&builder.build()?)?;
    fixture.model[..16000].fill(11);
    fixture.queue.finish()
}

fn build(fixture: &mut Fixture) -> Result<()> {
    fixture.kernel =
        Some(Module::new(SOURCE)?.kernel(&Context::new([fixture.queue.device()])?, "main")?);
    Ok(())
}

fn launch(fixture: &mut Fixture) -> Result<()> {
    let kernel = fixture.kernel.take().expect("it has been built");
    kernel.launch(&fixture.queue, [1], &[Bind::name("word", fixture.buffer.slice(1024..1028)?)])?;
    fixture.model[1024..1028].fill(7);
    drop(kernel);
    fixture.queue.finish()
}
