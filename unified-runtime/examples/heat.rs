//! Spreads heat over a plate that is cut into a band for each selected device. After each step,
//! neighbouring bands swap their edge rows. No event is passed: the buffers order the work.
//!
//! `UR_HOST_DEVICES=2 cargo run --release --example heat`

use unified_runtime::wgsl::{Bind, Kernel, Module};
use unified_runtime::{Buffer, Context, Queue, Result, Slice};

const WIDTH: usize = 256;
/// The rows of a band, which has one more on each side for its neighbours'.
const ROWS: usize = 48;
const STEPS: usize = 100;

/// Each cell becomes the mean of the four around it. The plate's border keeps its heat.
const STEP: &str = "
    override width: u32;
    @group(0) @binding(0) var<storage> before: array<f32>;
    @group(0) @binding(1) var<storage, read_write> after: array<f32>;

    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x == 0 || id.x >= width - 1 { return; }
        let at = (id.y + 1) * width + id.x;
        after[at] = (before[at - 1] + before[at + 1] + before[at - width] + before[at + width]) / 4;
    }";

struct Band {
    queue: Queue,
    /// Its cells now, and room for those of the next step.
    cells: [Buffer<f32>; 2],
    /// Its first and its last row, on their way to its neighbours. A buffer moves between devices
    /// whole, so a neighbour that read them from `cells` would fetch all of the band.
    edges: [Buffer<f32>; 2],
}

impl Band {
    fn new(queue: Queue, cells: &[f32]) -> Result<Self> {
        let (context, row) = (queue.context(), || queue.context().buffer(WIDTH));
        let buffers = [context.buffer(cells.len())?, context.buffer(cells.len())?];
        buffers.iter().try_for_each(|buffer| queue.write(buffer, cells))?;
        Ok(Self { cells: buffers, edges: [row()?, row()?], queue })
    }

    fn row(&self, index: usize) -> Result<Slice<'_, f32>> {
        self.cells[0].slice(index * WIDTH..(index + 1) * WIDTH)
    }

    fn step(&mut self, kernel: &Kernel) -> Result<()> {
        let bindings = [Bind::name("before", &self.cells[0]), Bind::name("after", &self.cells[1])];
        kernel.launch(&self.queue, kernel.groups([WIDTH, ROWS]), &bindings)?;
        self.cells.swap(0, 1);
        self.queue.copy(self.row(1)?, &self.edges[0])?;
        self.queue.copy(self.row(ROWS)?, &self.edges[1])
    }
}

/// The inner rows of `plate` after all steps.
fn solve(context: &Context, plate: &[f32]) -> Result<Vec<f32>> {
    let kernel = Module::new(STEP)?.compile("main", &[("width", WIDTH as f64)])?.build(context)?;
    let parts = plate.windows((ROWS + 2) * WIDTH).step_by(ROWS * WIDTH).zip(context.devices());
    let bands = parts.map(|(cells, device)| Band::new(context.queue_on(device)?, cells));
    let mut bands = bands.collect::<Result<Vec<_>>>()?;
    for _ in 0..STEPS {
        bands.iter_mut().try_for_each(|band| band.step(&kernel))?;
        for [upper, lower] in bands.array_windows() {
            lower.queue.copy(&upper.edges[1], lower.row(0)?)?;
            upper.queue.copy(&lower.edges[0], upper.row(ROWS + 1)?)?;
        }
    }
    let inner = |band: &Band| band.queue.read_vec(band.cells[0].slice(WIDTH..(ROWS + 1) * WIDTH)?);
    Ok(bands.iter().map(inner).collect::<Result<Vec<_>>>()?.concat())
}

fn solve_plainly(mut plate: Vec<f32>) -> Vec<f32> {
    let inner = WIDTH..plate.len() - WIDTH;
    for _ in 0..STEPS {
        let old = plate.clone();
        for at in inner.clone().filter(|at| (1..WIDTH - 1).contains(&(at % WIDTH))) {
            plate[at] = (old[at - 1] + old[at + 1] + old[at - WIDTH] + old[at + WIDTH]) / 4.0;
        }
    }
    plate[inner].into()
}

fn main() -> Result<()> {
    let context = Context::new(&unified_runtime::devices()?)?;
    let height = context.devices().len() * ROWS + 2;
    // Hot stripes on a cold plate, one of them just inside each band's edge.
    let plate =
        Vec::from_iter((0..height * WIDTH).map(|at| f32::from(at / WIDTH % 16 == 15) * 100.0));
    let found = solve(&context, &plate)?;
    let errors = found.iter().zip(solve_plainly(plate)).map(|(found, plain)| (found - plain).abs());
    let error = errors.max_by(f32::total_cmp).unwrap_or_default();
    assert!(error < 1e-3, "a cell is {error} degrees off");
    println!("{STEPS} steps on {:?}: within {error} degrees of a plain loop", context.devices());
    Ok(())
}
