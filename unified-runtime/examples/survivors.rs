//! Filters numbers, sorts those that survive, and counts the distinct ones, in one graph. The number of
//! survivors stays on the device, where it sizes the launches that follow the filter.

use unified_runtime::wgsl::{Bind, Module};
use unified_runtime::{GraphTemplate, Result};

/// The sort has this many stages. Stage `s` makes sorted runs of `2 << s` numbers.
const STAGES: usize = 14;
const LEN: usize = 1 << STAGES;

const SOURCE: &str = "
    struct Totals { kept: atomic<u32>, distinct: atomic<u32>, sum: atomic<u32> }
    @group(0) @binding(0) var<storage> numbers: array<u32>;
    @group(0) @binding(1) var<storage, read_write> kept: array<u32>;
    @group(0) @binding(2) var<storage, read_write> totals: Totals;
    @group(0) @binding(3) var<storage, read_write> grids: array<array<u32, 3>>;
    var<immediate> argument: u32;

    // Keeps the numbers below the argument, in any order.
    @compute @workgroup_size(64) fn keep(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&numbers) && numbers[id.x] < argument {
            kept[atomicAdd(&totals.kept, 1)] = numbers[id.x];
        }
    }

    // Writes the grid of the reduction, and then one for each stage. A stage that is not needed gets none.
    @compute @workgroup_size(1) fn plan(@builtin(workgroup_id) id: vec3u) {
        let count = atomicLoad(&totals.kept);
        let is_needed = id.x == 0 || count > 1u << (id.x - 1);
        grids[id.x] = array(select(0, (count + 63) / 64, is_needed), 1, 1);
    }

    // One step of a bitonic sort: orders the pairs whose indices differ in the argument's bits.
    @compute @workgroup_size(64) fn sort(@builtin(global_invocation_id) id: vec3u) {
        let partner = id.x ^ argument;
        if id.x < partner && partner < atomicLoad(&totals.kept) {
            let pair = vec2(kept[id.x], kept[partner]);
            kept[id.x] = min(pair.x, pair.y);
            kept[partner] = max(pair.x, pair.y);
        }
    }

    var<workgroup> group: Totals;

    // Counts and adds up the distinct numbers, each of which starts a run of equal ones.
    @compute @workgroup_size(64) fn reduce(
        @builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) item: u32,
    ) {
        if id.x < atomicLoad(&totals.kept) && (id.x == 0 || kept[id.x - 1] != kept[id.x]) {
            atomicAdd(&group.distinct, 1);
            atomicAdd(&group.sum, kept[id.x]);
        }
        workgroupBarrier();
        if item == 0 {
            atomicAdd(&totals.distinct, atomicLoad(&group.distinct));
            atomicAdd(&totals.sum, atomicLoad(&group.sum));
        }
    }";

fn main() -> Result<()> {
    let (context, module) = (unified_runtime::default_context()?, Module::new(SOURCE)?);
    let kernel = |name| module.kernel(&context, name);
    let (keep, plan, sort, reduce) =
        (kernel("keep")?, kernel("plan")?, kernel("sort")?, kernel("reduce")?);

    let input: Vec<_> =
        (0..LEN as u32).map(|at| at.wrapping_mul(at).wrapping_mul(2_654_435_761) >> 18).collect();
    let (numbers, kept) = (context.buffer_from(&input)?, context.buffer::<u32>(LEN)?);
    let (totals, grids) = (context.buffer::<u32>(3)?, context.buffer::<u32>(3 * (1 + STAGES))?);

    let outputs = (kept.clone(), totals.clone());
    let filter = GraphTemplate::new(context.device()).varying(move |graph, limit: &u32| {
        let (kept, totals) = &outputs;
        graph.fill(totals, 0)?;
        let binds = [
            Bind::name("numbers", &numbers),
            Bind::name("kept", kept),
            Bind::name("totals", totals),
            Bind::immediates(limit),
        ];
        keep.launch(graph, keep.groups([LEN]), &binds)
    });
    let pipeline = filter.fixed(|graph| {
        let (kept, totals) = (Bind::name("kept", &kept), Bind::name("totals", &totals));
        plan.launch(&mut *graph, [1 + STAGES], &[totals, Bind::name("grids", &grids)])?;
        for stage in 0..STAGES {
            // A stage first compares each run with its mirror image, and then ever closer numbers.
            let steps = (0..stage).rev().map(|step| 1_u32 << step);
            for bits in [(2 << stage) - 1].into_iter().chain(steps) {
                let grid = grids.slice(3 * (1 + stage)..)?;
                sort.launch(&mut *graph, grid, &[kept, totals, Bind::immediates(&bits)])?;
            }
        }
        reduce.launch(graph, &grids, &[kept, totals])
    })?;

    let queue = context.queue()?;
    for limit in [0, 100, 5000, u32::MAX] {
        queue.replay(&pipeline.with(&limit)?)?;
        let found = queue.read_vec(&totals)?;

        let mut expected: Vec<_> = input.iter().copied().filter(|&number| number < limit).collect();
        expected.sort_unstable();
        let count = expected.len();
        assert_eq!(queue.read_vec(kept.slice(..count)?)?, expected);
        expected.dedup();
        assert_eq!(found, [count as u32, expected.len() as u32, expected.iter().sum()]);
        println!(
            "{}: {count} numbers are below {limit}, and {} are distinct",
            queue.device(),
            found[1]
        );
    }
    Ok(())
}
