//! Spreads heat over one grid, of which each selected device works on a band. No event is passed, and no
//! row is copied by hand: the byte ranges order the work, and only the rows at a band's edges move.
//!
//! `UR_HOST_DEVICES=2 cargo run --release --example heat`

use unified_runtime::wgsl::{Bind, Module};
use unified_runtime::{Context, Result};

const WIDTH: usize = 256;
/// The rows that each device writes. It also reads one more on each side.
const ROWS: usize = 48;
const STEPS: usize = 100;

/// Each cell becomes the mean of the four around it. The plate's border keeps its heat. `before` starts
/// a row above `after`.
const STEP: &str = "
    override width: u32;
    @group(0) @binding(0) var<storage> before: array<f32>;
    @group(0) @binding(1) var<storage, read_write> after: array<f32>;

    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x == 0 || id.x >= width - 1 { return; }
        let at = (id.y + 1) * width + id.x;
        after[at - width] = (before[at - 1] + before[at + 1] + before[at - width] + before[at + width]) / 4;
    }";

/// The inner rows of `plate` after all steps.
fn solve(context: &Context, plate: &[f32]) -> Result<Vec<f32>> {
    let kernel = Module::new(STEP)?.compile("main", &[("width", WIDTH as f64)])?.build(context)?;
    let queues = context.devices().iter().map(|device| context.queue_on(device));
    let queues = queues.collect::<Result<Vec<_>>>()?;
    let [mut before, mut after] = [context.buffer(plate.len())?, context.buffer(plate.len())?];
    queues[0].write(&before, plate)?;
    queues[0].write(&after, plate)?;
    for _ in 0..STEPS {
        for (band, queue) in queues.iter().enumerate() {
            let (start, end) = ((1 + band * ROWS) * WIDTH, (1 + (band + 1) * ROWS) * WIDTH);
            let bindings = [
                Bind::name("before", before.slice(start - WIDTH..end + WIDTH)?),
                Bind::name("after", after.slice(start..end)?),
            ];
            kernel.launch(queue, kernel.groups([WIDTH, ROWS]), &bindings)?;
        }
        (before, after) = (after, before);
    }
    queues[0].read_vec(before.slice(WIDTH..plate.len() - WIDTH)?)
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
    let plate: Vec<_> =
        (0..height * WIDTH).map(|at| f32::from(at / WIDTH % 16 == 15) * 100.0).collect();
    let found = solve(&context, &plate)?;
    let errors = found.iter().zip(solve_plainly(plate)).map(|(found, plain)| (found - plain).abs());
    let error = errors.max_by(f32::total_cmp).unwrap_or_default();
    assert!(error < 1e-3, "a cell is {error} degrees off");
    println!("{STEPS} steps on {:?}: within {error} degrees of a plain loop", context.devices());
    Ok(())
}
