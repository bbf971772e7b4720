//! The time from WGSL text to the end of its first launch, for a source and for one of a tenth its length. Each
//! cell repeats one construct, as a pass whose cost is quadratic shows on only some of them. On the core alone it is
//! the time to the code that a driver would get. The benchmark `cache` takes the time of the shorter sources, with a
//! warm cache and with none.

use std::time::{Duration, Instant};

use tempfile::TempDir;
use unified_runtime::wgsl::{Bind, Cache, Module, Target};
use unified_runtime::{Context, Device, Error, ErrorKind, Queue, Result};

use crate::measure::Trial;
use crate::runner::{Cell, Runner, Trials, Unit};

const ITEMS: usize = 16;

/// A construct that a source repeats. Each copy changes `x`, and has its own number in place of `#`.
#[derive(Clone, Copy)]
struct Construct {
    name: &'static str,
    /// The copies in the shorter source.
    copies: u32,
    declaration: &'static str,
    statement: &'static str,
    /// An item's `x` after the copy with this number, from its `x` before and from that of the next item.
    model: fn(u32, u32, u32) -> u32,
}

fn stir(x: u32, number: u32) -> u32 {
    (x ^ x >> 7).wrapping_mul(5).wrapping_add(number)
}

const CONSTRUCTS: [Construct; 7] = [
    Construct {
        name: "statements",
        copies: 1000,
        declaration: "",
        statement: "x = (x ^ (x >> 7)) * 5 + #;",
        model: |x, _, number| stir(x, number),
    },
    Construct {
        name: "ifs",
        copies: 200,
        declaration: "",
        statement: "if x % 3 == 0 { x = stir(x, #); } else { x += #; seen[i] = x; }",
        model: |x, _, number| if x % 3 == 0 { stir(x, number) } else { x.wrapping_add(number) },
    },
    Construct {
        name: "barriers",
        copies: 25,
        declaration: "",
        statement: "tile[i] = x; workgroupBarrier(); x = stir(tile[(i + 1) % 16], #); workgroupBarrier();",
        model: |_, next, number| stir(next, number),
    },
    Construct {
        name: "calls",
        copies: 200,
        declaration: "fn call#(x: u32) -> u32 { return stir(stir(x, #), 1); }",
        statement: "x = call#(x);",
        model: |x, _, number| stir(stir(x, number), 1),
    },
    Construct {
        name: "loops",
        copies: 50,
        declaration: "",
        statement: "for (var k = x % 4; k < 4; k++) { x = stir(x, k + #); }",
        model: |x, _, number| (x % 4..4).fold(x, |x, k| stir(x, k + number)),
    },
    Construct {
        name: "accesses",
        copies: 100,
        declaration: "",
        statement: "seen[i + 16 * (# % 4)] = x; x = stir(x, # + seen[x % 64 + 64]);",
        model: |x, _, number| stir(x, number),
    },
    Construct {
        name: "arrays",
        copies: 25,
        declaration: "",
        statement: "{ var own: array<u32, 8>; own[x % 8] = #; x = stir(x, own[x / 8 % 8]); }",
        model: |x, _, number| stir(x, if x % 8 == x / 8 % 8 { number } else { 0 }),
    },
];

impl Construct {
    /// A source with this many copies, whose `x` starts at `first`.
    fn source(self, copies: u32, first: u32) -> String {
        let [declarations, statements] = [self.declaration, self.statement].map(|text| {
            (0..copies)
                .map(|number| text.replace('#', &number.to_string()) + "\n")
                .collect::<String>()
        });
        format!(
            "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
            @group(0) @binding(1) var<storage, read_write> seen: array<u32>;
            var<workgroup> tile: array<u32, {ITEMS}>;
            fn stir(x: u32, number: u32) -> u32 {{ return (x ^ (x >> 7)) * 5 + number; }}
            {declarations}
            @compute @workgroup_size({ITEMS}) fn main(@builtin(local_invocation_index) i: u32) {{
                var x = {first} + i;
                {statements}
                out[i] = x;
            }}"
        )
    }
}

pub(super) fn run(runner: &mut Runner<'_>, device: &Device) {
    compare(runner, |construct, copies| {
        Ok(Box::new(Build { queue: Context::new([device])?.queue()?, construct, copies }))
    });
}

pub(super) fn run_on_core(runner: &mut Runner<'_>) {
    compare(runner, |construct, copies| Ok(Box::new(Compile(construct.source(copies, 1)))));
}

fn compare(runner: &mut Runner<'_>, trial: impl Fn(Construct, u32) -> Result<Box<dyn Trial>>) {
    runner.plan(CONSTRUCTS.len(), 7.0);
    for construct in CONSTRUCTS {
        let copies = if runner.options.quick { construct.copies / 5 } else { construct.copies };
        let cell = Cell::new(format!("{}/{}", construct.name, 10 * copies), Unit::Milliseconds, 1);
        runner.measure(cell, || {
            let references = vec![("a tenth of the source", trial(construct, copies)?)];
            Ok(Trials { ours: trial(construct, 10 * copies)?, driver: None, references })
        });
    }
}

/// Compiles a source to PTX and to Vulkan's SPIR-V, and gives those to no driver.
struct Compile(String);

impl Trial for Compile {
    fn batch(&mut self, count: usize) -> Result<Duration> {
        let start = Instant::now();
        for _ in 0..count {
            let shader = Module::new(&self.0)?.with_cache(Cache::off()).compile("main", &[])?;
            shader.emit(Target::Ptx).and(shader.emit(Target::VulkanSpirv))?;
        }
        Ok(start.elapsed())
    }
}

pub(super) fn run_cached(runner: &mut Runner<'_>, device: &Device) {
    runner.plan(CONSTRUCTS.len(), 7.0);
    for construct in CONSTRUCTS {
        let copies = if runner.options.quick { construct.copies / 5 } else { construct.copies };
        let build =
            || Context::new([device])?.queue().map(|queue| Build { queue, construct, copies });
        let cell = Cell::new(format!("{}/{copies}", construct.name), Unit::Milliseconds, 1);
        runner.measure(cell, || {
            let folder = tempfile::tempdir().map_err(|error| {
                Error::new(ErrorKind::OutOfResources, format!("no folder for the cache: {error}"))
            })?;
            let ours = Box::new(Warm { build: build()?, folder, first: fastrand::u32(..1 << 31) });
            Ok(Trials { ours, driver: None, references: vec![("cold", Box::new(build()?))] })
        });
    }
}

/// Builds one source again and again, with a cache of its own.
struct Warm {
    build: Build,
    folder: TempDir,
    first: u32,
}

impl Trial for Warm {
    fn warm_up(&mut self) -> Result<()> {
        self.batch(1).map(drop)
    }

    fn batch(&mut self, count: usize) -> Result<Duration> {
        let cache = Cache::in_folder(self.folder.path());
        (0..count).map(|_| self.build.time(self.build.copies, self.first, cache.clone())).sum()
    }
}

struct Build {
    queue: Queue,
    construct: Construct,
    copies: u32,
}

impl Build {
    /// Times a source that no cache has seen, not even the driver's.
    fn time_cold(&self, copies: u32) -> Result<Duration> {
        self.time(copies, fastrand::u32(..1 << 31), Cache::off())
    }

    /// Builds and launches a source whose `x` starts at `first`, and checks its result. Some drivers compile
    /// only at the first launch.
    fn time(&self, copies: u32, first: u32, cache: Cache) -> Result<Duration> {
        let (source, model) = (self.construct.source(copies, first), self.construct.model);
        let context = self.queue.context();
        let (out, seen) = (context.buffer::<u32>(ITEMS)?, context.buffer::<u32>(128)?);

        let start = Instant::now();
        let kernel = Module::new(&source)?.with_cache(cache).kernel(context, "main")?;
        kernel.launch(&self.queue, [1], &[Bind::name("out", &out), Bind::name("seen", &seen)])?;
        self.queue.finish()?;
        let time = start.elapsed();

        let expected = (0..copies)
            .fold(std::array::from_fn::<_, ITEMS, _>(|i| first + i as u32), |all, number| {
                std::array::from_fn(|i| model(all[i], all[(i + 1) % ITEMS], number))
            });
        match self.queue.read_vec(&out)? {
            found if found == expected => Ok(time),
            found => Err(Error::new(
                ErrorKind::Driver,
                format!("the results are {found:?}, not {expected:?}"),
            )),
        }
    }
}

impl Trial for Build {
    fn warm_up(&mut self) -> Result<()> {
        self.time_cold(1).map(drop)
    }

    fn batch(&mut self, count: usize) -> Result<Duration> {
        (0..count).map(|_| self.time_cold(self.copies)).sum()
    }
}
