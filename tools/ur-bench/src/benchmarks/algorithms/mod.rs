//! The algorithms, each timed as a call and its wait. On `cuda` they stand beside CUB and cuBLAS. On `host` they stand
//! beside plain Rust on one thread, and beside the `gemm` crate if the feature of that name is on. Every result is
//! checked against the host's.

mod products;
mod sequences;

use std::ffi::CStr;
use std::hint::black_box;
use std::rc::Rc;
use std::time::{Duration, Instant};

use half::f16;
use unified_runtime::algorithms::Algorithms;
use unified_runtime::{
    Buffer, Context, Device, DeviceKind, Error, ErrorKind, Features, Pod, Queue, Result,
};

use crate::measure::Trial;
use crate::runner::{Cell, Runner, Trials, Unit};
use crate::side::{Libraries, LibraryCall};

/// The shapes of products, as m, n and k.
const SHAPES: [[usize; 3]; 5] =
    [[4096; 3], [1024; 3], [512, 3072, 768], [1000, 999, 1001], [1, 8192, 8192]];
const CPU_SHAPES: [[usize; 3]; 5] =
    [[1024; 3], [256; 3], [128, 3072, 768], [500, 499, 501], [1, 4096, 4096]];

pub(super) fn run(runner: &mut Runner<'_>, device: &Device) -> Result<()> {
    let (context, info, id) = (Context::new([device])?, device.info(), device.id());
    let libraries = (id.backend == "cuda").then(|| Libraries::open(id.index)).transpose()?;
    let bench = Bench {
        queue: context.queue()?,
        algorithms: Algorithms::new(&context)?,
        is_host: id.backend == "host",
        libraries: libraries
            .and_then(|opened| opened.map_err(|reason| runner.leave_out("baselines", reason)).ok()),
    };
    let (exponents, shapes): (&[u32], _) = match (info.kind, runner.options.quick) {
        (DeviceKind::Cpu, true) => {
            (&[16], CPU_SHAPES.map(|shape| shape.map(|side| side.div_ceil(4))))
        }
        (DeviceKind::Cpu, false) => (&[16, 20, 24], CPU_SHAPES),
        (_, true) => (&[16, 20, 24], SHAPES),
        (_, false) => (&[16, 20, 26], SHAPES),
    };
    runner.plan(sequences::ALL.len() * exponents.len() + 2 * shapes.len(), 14.0);
    for (name, sides) in sequences::ALL {
        for exponent in exponents {
            let case = format!("{name}/2^{exponent}");
            if info.limits.binding_bytes < 4 << exponent {
                runner.leave_out(case, "the device cannot bind so many elements");
            } else {
                runner.measure(Cell::new(case, Unit::Milliseconds, 20), || {
                    sides(&bench, 1 << exponent)
                });
            }
        }
    }
    products::run(runner, &bench, c"matmul_f32", shapes, |number| number);
    if info.features.contains(Features::F16) {
        products::run(runner, &bench, c"matmul_f16", shapes, f16::from_f32);
    } else {
        runner.leave_out("matmul_f16/geomean", "the device lacks the feature f16");
    }
    Ok(())
}

struct Bench {
    queue: Queue,
    algorithms: Algorithms,
    is_host: bool,
    libraries: Option<Libraries>,
}

/// Tests the words of an output.
type IsRight = Rc<dyn Fn(&[u32]) -> bool>;

fn check(is_right: &IsRight, output: &[u32]) -> Result<()> {
    let wrong = || Error::new(ErrorKind::Driver, "the result differs from the host's");
    is_right(output).then_some(()).ok_or_else(wrong)
}

/// This runtime's side of a cell.
struct Ours<'a> {
    queue: &'a Queue,
    /// Restores the input before each repetition, and is not timed.
    reset: Option<Box<dyn Fn() -> Result<()> + 'a>>,
    work: Box<dyn Fn() -> Result<()> + 'a>,
    output: Buffer<u32>,
    is_right: IsRight,
}

impl Trial for Ours<'_> {
    fn warm_up(&mut self) -> Result<()> {
        self.batch(1).map(drop)
    }

    fn batch(&mut self, count: usize) -> Result<Duration> {
        let round = |_| {
            self.reset.as_ref().map_or(Ok(()), |reset| reset().and(self.queue.finish()))?;
            let start = Instant::now();
            (self.work)()?;
            self.queue.finish().map(|()| start.elapsed())
        };
        (0..count).map(round).sum()
    }

    fn check(&mut self, _: &mut Vec<u8>) -> Result<()> {
        check(&self.is_right, &self.queue.read_vec(&self.output)?)
    }
}

/// CUB's or cuBLAS's side.
struct Library<'a>(LibraryCall<'a>, IsRight);

impl Trial for Library<'_> {
    fn warm_up(&mut self) -> Result<()> {
        self.batch(1).map(drop)
    }

    fn batch(&mut self, count: usize) -> Result<Duration> {
        self.0.enter()?;
        let start = Instant::now();
        (0..count).try_for_each(|_| self.0.run()).map(|()| start.elapsed())
    }

    fn check(&mut self, _: &mut Vec<u8>) -> Result<()> {
        check(&self.1, &self.0.output()?)
    }
}

/// Plain Rust, which times what counts of one repetition.
struct Plain<F>(F);

impl<F: FnMut() -> Duration> Trial for Plain<F> {
    fn batch(&mut self, count: usize) -> Result<Duration> {
        Ok((0..count).map(|_| self.0()).sum())
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    black_box(work());
    start.elapsed()
}

fn random<T>(len: usize, from_word: impl Fn(u32) -> T) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| from_word(random.u32(..))).collect()
}

impl Bench {
    fn upload<T: Pod>(&self, elements: &[T]) -> Result<Buffer<T>> {
        self.queue.context().buffer_from(elements)
    }

    fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.queue.context().buffer(len)
    }

    /// Our side, whose `work` is given an output of this many words.
    fn ours<'a>(
        &'a self,
        output_words: usize,
        is_right: impl Fn(&[u32]) -> bool + 'static,
        work: impl Fn(&Buffer<u32>) -> Result<()> + 'a,
    ) -> Result<Ours<'a>> {
        let (output, is_right) = (self.buffer(output_words)?, Rc::new(is_right));
        let written = output.clone();
        let work = Box::new(move || work(&written));
        Ok(Ours { queue: &self.queue, reset: None, work, output, is_right })
    }

    /// Our side and, on `cuda`, the algorithm of this name in `libraries.cu`, which must give the same output.
    ///
    /// # Safety
    ///
    /// The inputs and our output are as long as that algorithm needs for these sizes.
    unsafe fn beside_library<'a>(
        &'a self,
        ours: Ours<'a>,
        name: &'static CStr,
        sizes: [usize; 3],
        inputs: &[&[u8]],
    ) -> Result<Trials<'a>> {
        let mut driver = None::<Box<dyn Trial>>;
        if let Some(libraries) = &self.libraries {
            // SAFETY: the caller guarantees the lengths.
            let call = unsafe { libraries.prepare(name, sizes, inputs, ours.output.len()) }?;
            driver = Some(Box::new(Library(call, Rc::clone(&ours.is_right))));
        }
        Ok(Trials { ours: Box::new(ours), driver, references: Vec::new() })
    }

    /// On `host`, adds a side in plain Rust.
    fn beside_plain<'a>(
        &self,
        mut trials: Trials<'a>,
        name: &'static str,
        plain: impl FnMut() -> Duration + 'a,
    ) -> Trials<'a> {
        if self.is_host {
            trials.references.push((name, Box::new(Plain(plain))));
        }
        trials
    }
}
