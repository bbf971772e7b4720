//! What all the algorithms promise: any offset, lengths from the device, graphs, any order of workgroups, the longest
//! sequences, and refusals that change nothing.

use ur_algorithms::{Expression, MatmulOptions, Matrix, Operator, Order, Sequence, f16};
use ur_core::{Access, Buffer, BufferOptions, DeviceKind, ErrorKind, Graph};

use super::{
    Check, Fixture, checks, histogram, is_hardware_gpu, matmul, random, random_with, reduce, scan,
    select, sort,
};
use crate::case::Checked;
use crate::expect::{During, ensure, refused, same};

pub(super) const ALL: &[Check] = checks![
    slices_start_at_any_element,
    a_graph_takes_its_lengths_from_the_device,
    a_gpus_tiles_may_start_in_any_order,
    the_largest_sequences_and_matrices,
    bad_arguments_are_refused_and_change_nothing,
];

fn slices_start_at_any_element(fixture: &Fixture) -> Checked {
    let shifted = Fixture { lead: 257, ..fixture.clone() };
    let checks =
        [reduce::check_sum, scan::check_sums, histogram::check_top_bytes, sort::check_words];
    checks.into_iter().try_for_each(|check| check(&shifted, 9001))?;
    select::check_below(&shifted, 9001, 1 << 31)?;
    matmul::product([8, 8, 8]).check::<f32, f32>(&shifted)
}

fn a_graph_takes_its_lengths_from_the_device(fixture: &Fixture) -> Checked {
    const LEN: usize = 70_000;
    let Fixture { algorithms, queue, .. } = fixture;
    let input = random::<u32>(LEN, 1);
    let (numbers, wanted) = (fixture.guarded(&input)?, fixture.output::<u32>(1)?);
    let (kept, sums, bins) = (fixture.output(LEN)?, fixture.output(LEN)?, fixture.output(256)?);
    let (count, total) = (fixture.output(1)?, fixture.output(1)?);

    let (mut builder, below) = (
        Graph::builder(queue.device()),
        Expression::new("x < parameter").parameter(u32::MAX - (1 << 28)),
    );
    let first = Sequence::counted(numbers.slice(), wanted.slice());
    algorithms.select(&mut builder, first, below, kept.slice(), count.slice())?;
    let survivors = Sequence::counted(kept.slice(), count.slice());
    algorithms.sort(&mut builder, survivors, Order::Ascending)?;
    algorithms.inclusive_scan(&mut builder, survivors, Operator::Sum, sums.slice())?;
    algorithms.histogram(&mut builder, survivors, .., bins.slice())?;
    algorithms.reduce(&mut builder, survivors, Operator::Sum, total.slice())?;
    let (graph, built) = (builder.build()?, algorithms.shaders().len());

    for len in [u32::MAX, 0, 9000, 1, 69_999] {
        let (mut all_kept, mut all_sums) = (kept.read()?, sums.read()?);
        queue.write(wanted.slice(), &[len])?;
        queue.replay(&graph)?;
        let mut sorted: Vec<_> = input
            .iter()
            .copied()
            .take(len as usize)
            .filter(|&x| x < u32::MAX - (1 << 28))
            .collect();
        sorted.sort_unstable();
        let (mut sum, mut counts) = (0_u32, [0; 256]);
        for (at, &x) in sorted.iter().enumerate() {
            sum = sum.wrapping_add(x);
            (all_kept[at], all_sums[at]) = (x, sum);
            counts[x as usize >> 24] += 1;
        }
        let outcomes = [
            count.expect("the count", &[sorted.len() as u32]),
            kept.expect("the sorted survivors", &all_kept),
            sums.expect("their scan", &all_sums),
            bins.expect("their histogram", &counts),
            total.expect("their sum", &[sum]),
        ];
        outcomes.into_iter().collect::<Checked>().during(format!("with a count of {len}"))?;
    }
    algorithms.sort(queue.with_event(), kept.slice(), Order::Descending)?.wait()?;
    ensure!(algorithms.shaders().len() == built, "a second sort has built a kernel");
    Ok(())
}

/// In reverse, each tile that runs finds none of those before it done, unless another has done their work.
fn a_gpus_tiles_may_start_in_any_order(fixture: &Fixture) -> Checked {
    let as_gpu =
        |reverses_tiles| fixture.described(reverses_tiles, |device| device.kind = DeviceKind::Gpu);
    let reversed = as_gpu(true)?;
    same("sums in reverse", &scan::float_sums(&reversed)?, &scan::float_sums(&as_gpu(false)?)?)?;
    // A GPU runs this many tiles at once, and so needs more before the first have to give up waiting.
    let scale = if is_hardware_gpu(fixture) { 500 } else { 1 };
    select::check_below(&reversed, scale * 40_001, 1 << 31)?;
    if scale > 1 {
        scan::check_sums(&reversed, scale * 40_001)?;
    }
    sort::check_words(&reversed, scale * 12_001)
}

/// The input repeats the numbers below `PERIOD` in a scattered order, so each result has a formula. Only a few
/// windows are compared. Any other device than a GPU gets sizes that it can do in a moment.
fn the_largest_sequences_and_matrices(fixture: &Fixture) -> Checked {
    const PERIOD: usize = 251;
    let Fixture { algorithms, queue, .. } = fixture;
    let device = queue.device().info();
    let most = if is_hardware_gpu(fixture) { (1 << 31) + (1 << 24) } else { 1 << 18 };
    let repeats =
        (device.limits.binding_bytes / 4).min(device.memory_bytes / 32).min(most) as usize / PERIOD;
    let (len, period) = (
        repeats * PERIOD,
        (0..PERIOD as u32).map(|at| at * 100 % PERIOD as u32).collect::<Vec<_>>(),
    );
    let buffer = |len| queue.context().buffer::<u32>(len);
    let (input, output, one, bins) = (buffer(len)?, buffer(len)?, buffer(1)?, buffer(PERIOD)?);
    queue.fill_pattern(&input, &period)?;
    let expect = |what: &str, buffer: &Buffer<u32>, len: usize, formula: &dyn Fn(usize) -> u32| {
        [0, len / 2, (1 << 30) - 500, (1 << 31) - 500, len].into_iter().try_for_each(|start| {
            let start = start.min(len.saturating_sub(1000));
            let window = start..len.min(start + 1000);
            let expected: Vec<_> = window.clone().map(formula).collect();
            same(
                format!("{what}, from {start} of {len}"),
                &queue.read_vec(buffer.slice(window)?)?,
                &expected,
            )
        })
    };
    let sum_before = |at: usize| {
        let whole = ((at / PERIOD) as u32).wrapping_mul(period.iter().sum());
        whole.wrapping_add(period[..at % PERIOD].iter().sum())
    };

    algorithms.reduce(queue, &input, Operator::Sum, &one)?;
    expect("the sum", &one, 1, &|_| sum_before(len))?;
    algorithms.exclusive_scan(queue, &input, Operator::Sum, &output)?;
    expect("the scan", &output, len, &sum_before)?;
    algorithms.histogram(queue, &input, 0..PERIOD as u32, &bins)?;
    expect("the histogram", &bins, PERIOD, &|_| repeats as u32)?;
    algorithms.select(queue, &input, "x != 0", &output, &one)?;
    expect("the count", &one, 1, &|_| (len - repeats) as u32)?;
    expect("the selection", &output, len - repeats, &|at| period[1 + at % (PERIOD - 1)])?;
    algorithms.sort(queue, &input, Order::Ascending)?;
    expect("the sort", &input, len, &|at| (at / repeats) as u32)?;

    // The input is now a matrix whose rows are all the period, and is multiplied by that row.
    let (matrix, sums) = (input.cast::<f32>()?, output.cast::<f32>()?);
    let row: Vec<_> = period.iter().map(|&x| x as f32).collect();
    queue.fill_pattern(&matrix, &row)?;
    let [a, b] = [[repeats, PERIOD], [PERIOD, 1]].map(|shape| Matrix::new(&matrix, shape));
    algorithms.matmul(queue, a, b, Matrix::new(&sums, [repeats, 1]))?;
    let square = row.iter().map(|x| x * x).sum::<f32>().to_bits();
    expect("the product", &output, repeats, &|_| square)?;

    if is_hardware_gpu(fixture) {
        let large = matmul::product([2312, 2312, 72]);
        large.check::<f32, f32>(fixture)?;
        large.transposed("B").check::<i8, i32>(fixture)?;
        if fixture.needs(ur_core::Features::F16).is_ok() {
            large.check::<f16, f32>(fixture)?;
        }
    }
    Ok(())
}

fn bad_arguments_are_refused_and_change_nothing(fixture: &Fixture) -> Checked {
    use ErrorKind::{
        BuildFailed, InvalidArguments, InvalidDevice, InvalidSize, InvalidValue, Overlap,
        Unsupported,
    };

    let Fixture { algorithms, queue, .. } = fixture;
    let contents = random_with(64, 1, |word| word >> 2);
    let memory = fixture.guarded(&contents)?;
    let part = |start: usize, len: usize| {
        memory.slice().slice(start..start + len).expect("it is within the 64")
    };
    let floats = |start, len| part(start, len).cast::<f32>().expect("the sizes are the same");
    let matrix = |start, shape| Matrix::new(floats(start, 8), shape);
    let (a, b, one) = (part(0, 8), part(16, 8), part(32, 1));
    let (x, y, z) = (matrix(0, [2, 4]), matrix(16, [4, 2]), matrix(32, [2, 2]));
    let with_access =
        |access| queue.context().buffer_with::<u32>(8, BufferOptions::new().access(access));
    let (read_only, write_only) = (with_access(Access::ReadOnly)?, with_access(Access::WriteOnly)?);
    let foreign = crate::Subject::new(&fixture.subject.peers()?[0], &[]).queue()?;
    let (sum, up, biased) =
        (Operator::Sum, Order::Ascending, |bias| MatmulOptions::new().bias(bias));

    let refusals = [
        (InvalidDevice, "does not hold", algorithms.sort(&foreign, a, up)),
        (InvalidSize, "the output is 8, but must be 1", algorithms.reduce(queue, a, sum, b)),
        (InvalidSize, "8 rows of 3", algorithms.reduce_rows(queue, a, 3, sum, b)),
        (Overlap, "the output and the input", algorithms.reduce(queue, a, sum, part(7, 1))),
        (InvalidSize, "count is 8", algorithms.reduce(queue, Sequence::counted(a, b), sum, one)),
        (
            BuildFailed,
            "operator:2:5",
            algorithms.reduce(queue, a, Operator::custom("a + c", "0"), one),
        ),
        (
            InvalidValue,
            "one expression",
            algorithms.reduce(queue, a, Operator::custom("a; } fn f() {", "0"), one),
        ),
        (Overlap, "the output and the input", algorithms.inclusive_scan(queue, a, sum, a)),
        (InvalidSize, "the output is 1", algorithms.exclusive_scan(queue, a, sum, one)),
        (InvalidSize, "room for 7", algorithms.select(queue, a, "true", part(16, 7), one)),
        (Overlap, "the count and the output", algorithms.select(queue, a, "true", b, part(16, 1))),
        (
            Overlap,
            "the input's count",
            algorithms.select(queue, Sequence::counted(a, one), "true", b, one),
        ),
        (BuildFailed, "predicate:2:", algorithms.select(queue, a, "x + 1", b, one)),
        (InvalidSize, "the flags is 7", algorithms.select_flagged(queue, a, part(40, 7), b, one)),
        (Unsupported, "1 bytes", algorithms.select(queue, a.bytes(), "true", b.bytes(), one)),
        (InvalidValue, "10 integers", algorithms.histogram(queue, a, 0..10, b)),
        (InvalidValue, "0 integers", algorithms.histogram(queue, a, 0..0, b)),
        (
            InvalidValue,
            "cannot be cut",
            algorithms.histogram(queue, floats(0, 8), 0.0..f32::NAN, b),
        ),
        (
            InvalidValue,
            "cannot be cut",
            algorithms.histogram(queue, floats(0, 8), f32::MIN..f32::MAX, b),
        ),
        (InvalidValue, "start..end", algorithms.histogram(queue, floats(0, 8), 0.0.., b)),
        (InvalidSize, "one bin", algorithms.histogram(queue, a, .., part(16, 0))),
        (InvalidArguments, "write-only", algorithms.histogram(queue, &write_only, .., b)),
        (Unsupported, "f16", algorithms.sort(queue, a.cast::<f16>()?, up)),
        (InvalidSize, "the values is 1", algorithms.sort_pairs(queue, a, one, up)),
        (Overlap, "the values and the keys", algorithms.sort_pairs(queue, a, part(7, 8), up)),
        (InvalidArguments, "read-only", algorithms.sort_pairs(queue, a, &read_only, up)),
        (InvalidSize, "A is 2x4 and B is 2x4", algorithms.matmul(queue, x, y.transposed(), z)),
        (InvalidSize, "B ends at element 11", algorithms.matmul(queue, x, y.row_pitch(3), z)),
        (InvalidSize, "B ends at", algorithms.matmul(queue, x, y.row_pitch(usize::MAX), z)),
        (InvalidSize, "A has 2 batches", algorithms.matmul(queue, x.batches(2, 0), y, z)),
        (Overlap, "rows or batches overlap", algorithms.matmul(queue, x, y, z.row_pitch(1))),
        (Overlap, "rows or batches overlap", algorithms.matmul(queue, x, y, z.batches(2, 3))),
        (Overlap, "C and B", algorithms.matmul(queue, x, y, matrix(20, [2, 2]))),
        (
            InvalidSize,
            "the bias is 3",
            algorithms.matmul_with(queue, x, y, z, biased(floats(48, 3))),
        ),
        (Overlap, "C and the bias", algorithms.matmul_with(queue, x, y, z, biased(floats(32, 2)))),
    ];
    for (kind, cause, outcome) in refusals {
        let error =
            refused(format!("a call whose error should have {cause:?}"), kind.code(), outcome)?;
        ensure!(error.message().contains(cause), "{cause:?} is not in the error: {error}");
    }
    memory.expect("the arguments", &contents)
}
