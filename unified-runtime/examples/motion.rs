//! Finds what moves in a stream of video frames. While one frame is uploaded, the one before it is
//! cropped and compared with its forerunner, and the result of a third is downloaded.
//!
//! `cargo run --release --example motion`

use std::collections::VecDeque;

use unified_runtime::wgsl::{Bind, Kernel, Module};
use unified_runtime::{Buffer, Context, Graph, Queue, Result, Transfer};

type Pixel = [u8; 4];

const FRAME: [usize; 2] = [320, 200];
/// The part of a frame that is watched: its corner and its size.
const CORNER: [usize; 2] = [37, 21];
const WINDOW: [usize; 2] = [250, 160];
const WATCHED: usize = WINDOW[0] * WINDOW[1];
/// The change of brightness beyond which a pixel has moved.
const THRESHOLD: u32 = 24;
const FRAMES: usize = 40;
const IN_FLIGHT: usize = 3;

/// Sets a bit for each pixel that has moved, and keeps the brightness for the next frame.
const COMPARE: &str = "
    override threshold: u32;
    @group(0) @binding(0) var<storage> window: array<u32>;
    @group(0) @binding(1) var<storage, read_write> brightness: array<u32>;
    @group(0) @binding(2) var<storage, read_write> moved: array<atomic<u32>>;

    @compute @workgroup_size(128)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        let at = id.x;
        if at >= arrayLength(&window) { return; }
        let now = dot(unpack4xU8(window[at]).rgb, vec3u(54, 183, 19)) / 256;
        let before = brightness[at];
        brightness[at] = now;
        if max(now, before) - min(now, before) > threshold {
            atomicOr(&moved[at / 32], 1u << (at % 32));
        }
    }";

/// The buffers of one frame in flight, and the recorded work between them.
struct Lane {
    frame: Buffer<Pixel>,
    moved: Buffer<u32>,
    work: Graph,
}

impl Lane {
    fn new(context: &Context, compare: &Kernel, brightness: &Buffer<u32>) -> Result<Self> {
        let (frame, window) = (context.buffer(FRAME[0] * FRAME[1])?, context.buffer(WATCHED)?);
        let moved = context.buffer(WATCHED.div_ceil(32))?;
        let mut work = Graph::builder(context.device());
        let watched = frame.rect().at(CORNER[0], CORNER[1], 0).row_pitch(FRAME[0]);
        work.copy_rect(watched, window.rect(), [WINDOW[0], WINDOW[1], 1])?;
        work.fill(&moved, 0)?;
        let bindings = [
            Bind::name("window", &window),
            Bind::name("brightness", brightness),
            Bind::name("moved", &moved),
        ];
        compare.launch(&mut work, compare.groups([WATCHED]), &bindings)?;
        Ok(Self { work: work.build()?, frame, moved })
    }

    /// Starts `frame` on its way, and returns at once. The buffers order the three queues.
    fn start(&self, queues: &[Queue; 3], frame: Vec<Pixel>) -> Result<Transfer<u32>> {
        let [upload, compute, download] = queues;
        // Nothing waits for this transfer, which frees the frame when it ends.
        drop(upload.write_async(&self.frame, frame)?);
        compute.replay(&self.work)?;
        Ok(download.read_async(&self.moved, vec![0; self.moved.len()])?)
    }
}

/// Gives `found` the bits of each frame, in order. The first is compared with a black one.
fn detect(
    context: &Context,
    frames: impl Iterator<Item = Vec<Pixel>>,
    mut found: impl FnMut(Vec<u32>),
) -> Result<()> {
    let overrides = [("threshold", THRESHOLD.into())];
    let compare = Module::new(COMPARE)?.compile("main", &overrides)?.build(context)?;
    let brightness = context.buffer(WATCHED)?;
    let lanes = (0..IN_FLIGHT).map(|_| Lane::new(context, &compare, &brightness));
    let lanes = lanes.collect::<Result<Vec<_>>>()?;
    let queues = [context.queue()?, context.queue()?, context.queue()?];
    let mut pending = VecDeque::<Transfer<u32>>::new();
    for (index, frame) in frames.enumerate() {
        if let Some(oldest) = pending.pop_front_if(|_| index >= IN_FLIGHT) {
            found(oldest.wait()?);
        }
        pending.push_back(lanes[index % IN_FLIGHT].start(&queues, frame)?);
    }
    for transfer in pending {
        found(transfer.wait()?);
    }
    Ok(())
}

/// A yellow ball that crosses a dim, flickering background.
fn camera(time: usize) -> Vec<Pixel> {
    let pixel = |at: usize| {
        let (x, y) = ((at % FRAME[0]).abs_diff(8 * time), (at / FRAME[0]).abs_diff(20 + 4 * time));
        let noise = ((7 * at + 13 * time) % 20) as u8;
        if x * x + y * y < 900 { [250, 220, 40, 255] } else { [noise, noise, noise, 255] }
    };
    (0..FRAME[0] * FRAME[1]).map(pixel).collect()
}

fn detect_plainly(frame: &[Pixel], brightness: &mut [u32]) -> Vec<u32> {
    let mut moved = vec![0; WATCHED.div_ceil(32)];
    for (at, before) in brightness.iter_mut().enumerate() {
        let (x, y) = (CORNER[0] + at % WINDOW[0], CORNER[1] + at / WINDOW[0]);
        let [red, green, blue, _] = frame[y * FRAME[0] + x].map(u32::from);
        let now = (54 * red + 183 * green + 19 * blue) / 256;
        moved[at / 32] |= u32::from(now.abs_diff(*before) > THRESHOLD) << (at % 32);
        *before = now;
    }
    moved
}

fn main() -> Result<()> {
    let context = unified_runtime::default_context()?;
    let (mut time, mut pixels, mut brightness) = (0, 0, vec![0; WATCHED]);
    detect(&context, (0..FRAMES).map(camera), |moved| {
        assert!(moved == detect_plainly(&camera(time), &mut brightness), "frame {time} differs");
        pixels += moved.iter().map(|bits| bits.count_ones()).sum::<u32>();
        time += 1;
    })?;
    assert!(time == FRAMES && pixels > 0, "{pixels} pixels moved in {time} frames");
    println!("{}: {pixels} pixels moved in {time} frames, as a plain loop finds", context.device());
    Ok(())
}
