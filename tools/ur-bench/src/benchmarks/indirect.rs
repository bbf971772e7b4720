//! Indirect launches, beside direct launches of the same kernel and grid. For a large grid the two should
//! take about the same time.

use std::time::{Duration, Instant};

use unified_runtime::wgsl::{Bind, Groups, Kernel, Module};
use unified_runtime::{Buffer, Context, Device, DeviceKind, Queue, Result};

use crate::measure::Trial;
use crate::runner::{Cell, Runner, Trials, Unit};
use crate::work::expect_pattern;

const ITEMS: usize = 256;
/// The workgroups along the grid's first axis, which every device takes.
const ROW: usize = 1024;

/// Each entry point adds 1 to every element: `stream` directly, and `shared_tile` through workgroup memory.
const SOURCE: &str = "
    @group(0) @binding(0) var<storage, read_write> values: array<u32>;
    var<workgroup> tile: array<u32, 256>;
    @compute @workgroup_size(256) fn stream(@builtin(global_invocation_id) id: vec3u) {
        values[id.y * 262144 + id.x] += 1;
    }
    @compute @workgroup_size(256) fn shared_tile(
        @builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) i: u32,
    ) {
        tile[i] = values[id.y * 262144 + id.x];
        workgroupBarrier();
        values[id.y * 262144 + id.x] = tile[255 - i] + 1;
    }";

pub(super) fn run(runner: &mut Runner<'_>, device: &Device) {
    runner.plan(3, 3.0);
    let large = [ROW, if device.info().kind == DeviceKind::Cpu { 16 } else { 512 }];
    for (name, groups) in [("stream", large), ("shared_tile", large), ("stream", [1, 1])] {
        let case = format!("{name}/{}groups", groups[0] * groups[1]);
        runner.measure(Cell::new(case, Unit::Microseconds, 100), || {
            let context = Context::new([device])?;
            let kernel = Module::new(SOURCE)?.kernel(&context, name)?;
            let trial = |is_indirect| Launches::new(&context, &kernel, groups, is_indirect);
            Ok(Trials {
                ours: Box::new(trial(true)?),
                driver: None,
                references: vec![("direct", Box::new(trial(false)?))],
            })
        });
    }
}

struct Launches {
    queue: Queue,
    kernel: Kernel,
    values: Buffer<u32>,
    groups: [usize; 2],
    /// The same grid, if the launches are indirect.
    counts: Option<Buffer<u32>>,
    launched: u32,
}

impl Launches {
    fn new(
        context: &Context,
        kernel: &Kernel,
        groups: [usize; 2],
        is_indirect: bool,
    ) -> Result<Self> {
        let counts =
            is_indirect.then(|| context.buffer_from(&[groups[0] as u32, groups[1] as u32, 1]));
        Ok(Self {
            queue: context.queue()?,
            kernel: kernel.clone(),
            values: context.buffer(groups[0] * groups[1] * ITEMS)?,
            groups,
            counts: counts.transpose()?,
            launched: 0,
        })
    }
}

impl Trial for Launches {
    fn warm_up(&mut self) -> Result<()> {
        self.batch(1).map(drop)
    }

    fn batch(&mut self, count: usize) -> Result<Duration> {
        let groups = self.counts.as_ref().map_or(self.groups.into(), Groups::from);
        let (binds, start) = ([Bind::name("values", &self.values)], Instant::now());
        (0..count).try_for_each(|_| self.kernel.launch(&self.queue, groups, &binds))?;
        self.queue.finish()?;
        self.launched += count as u32;
        Ok(start.elapsed())
    }

    fn check(&mut self, _: &mut Vec<u8>) -> Result<()> {
        expect_pattern(&self.queue.read_vec(self.values.bytes())?, &self.launched.to_ne_bytes())
    }
}
