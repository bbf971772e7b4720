//! Matrix products. Factors are small whole numbers, so every sum is exact in any order, and results are compared
//! bit by bit. The gaps between rows hold random bits, which for floats include NaN.

use ur_algorithms::{Expression, Factor, MatmulOptions, Matrix, Number, f16};
use ur_core::{Features, Pod};

use super::{Check, Fixture, Guarded, checks, is_hardware_gpu, random, random_with};
use crate::case::Checked;
use crate::expect::During;

pub(super) const ALL: &[Check] = checks![
    matmul_at_the_edges_of_tiles,
    matmul_of_transposes_and_batches,
    matmul_with_few_rows_or_columns,
    matmul_with_a_long_k_and_an_epilogue,
    matmul_of_f16_has_f32_sums,
    matmul_of_i8_in_any_layout,
    matmul_of_i8_is_exact_beyond_the_digits_of_f32,
];

pub(super) trait Whole: Pod {
    fn of(number: i32) -> Self;
}

macro_rules! whole {
    ($($ty:ty: $of:expr),+) => {$(
        impl Whole for $ty {
            fn of(number: i32) -> Self {
                $of(number)
            }
        }
    )+};
}

whole!(f32: |number| number as f32, f16: |number| f16::from_f32(number as f32), i8: |number| number as i8, i32: |number| number);

/// A product of `[m, n, k]`, and how its matrices lie in memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Product {
    size: [usize; 3],
    /// For A, B and C.
    transposed: [bool; 3],
    /// The elements between two lines.
    gap: usize,
    /// For A, B and C.
    batches: [usize; 3],
    has_epilogue: bool,
}

pub(super) fn product(size: [usize; 3]) -> Product {
    Product { size, transposed: [false; 3], gap: 0, batches: [1; 3], has_epilogue: false }
}

impl Product {
    pub(super) fn transposed(self, names: &str) -> Self {
        Self { transposed: ['A', 'B', 'C'].map(|name| names.contains(name)), ..self }
    }

    fn gap(self, gap: usize) -> Self {
        Self { gap, ..self }
    }

    fn batches(self, batches: [usize; 3]) -> Self {
        Self { batches, ..self }
    }

    fn with_epilogue(self) -> Self {
        Self { has_epilogue: true, ..self }
    }

    /// The placement of A, B or C. Batches interleave: the same line of each lies side by side.
    fn placement(&self, which: usize) -> Placement {
        let [m, n, k] = self.size;
        let (shape, is_transposed) = ([[m, k], [k, n], [m, n]][which], self.transposed[which]);
        let stored = if is_transposed { [shape[1], shape[0]] } else { shape };
        Placement {
            shape,
            stored,
            is_transposed,
            batches: self.batches[which],
            batch_pitch: stored[1] + self.gap,
        }
    }

    pub(super) fn check<T: Factor + Whole, O: Number<Wide = T::Sum> + Whole>(
        self,
        fixture: &Fixture,
    ) -> Checked
    where
        T::Sum: Whole,
    {
        let [m, n, k] = self.size;
        let places = [0, 1, 2].map(|which| self.placement(which));
        let spread = if size_of::<T>() == 1 { 256 } else { 16 };
        let numbers =
            |len, seed| random_with(len, seed, |word| (word % spread) as i32 - spread as i32 / 2);
        let [a, b, old] =
            [0, 1, 2].map(|which| numbers(self.batches[which] * places[which].elements(), which));
        let bias = numbers(n, 3);

        let mut results = old.clone();
        for (at, result) in results.iter_mut().enumerate() {
            let (batch, row, column) = (at / (m * n), at / n % m, at % n);
            let (a, b) =
                (&a[batch % self.batches[0] * m * k..], &b[batch % self.batches[1] * k * n..]);
            let sum: i32 = (0..k).map(|step| a[row * k + step] * b[step * n + column]).sum();
            *result = match self.has_epilogue {
                true => {
                    (2 * sum - 3 * *result + bias[column]).max(5)
                        + (row + 2 * column + 3 * batch) as i32
                }
                false => sum,
            };
        }

        let (a, b) = (
            fixture.guarded(&places[0].store::<T>(&a))?,
            fixture.guarded(&places[1].store::<T>(&b))?,
        );
        // Without a `beta`, the old results are random bits.
        let c =
            fixture.guarded(&places[2].store::<O>(if self.has_epilogue { &old } else { &[] }))?;
        let bias = fixture.guarded(&bias.into_iter().map(O::of).collect::<Vec<_>>())?;
        let epilogue = format!(
            "max(value, parameter) + {}(row + 2 * column + 3 * batch)",
            std::any::type_name::<T::Sum>()
        );
        let mut options = MatmulOptions::new();
        if self.has_epilogue {
            options = options.alpha(Whole::of(2)).beta(Whole::of(-3)).bias(bias.slice());
            options = options.epilogue(Expression::new(&epilogue).parameter(T::Sum::of(5)));
        }
        let (factors, output) =
            ([places[0].matrix(&a), places[1].matrix(&b)], places[2].matrix(&c));
        fixture
            .algorithms
            .matmul_with(&fixture.queue, factors[0], factors[1], output, options)
            .during(format!("{self:?}"))?;
        c.expect(format!("{self:?}"), &places[2].store(&results))
    }
}

struct Placement {
    shape: [usize; 2],
    stored: [usize; 2],
    is_transposed: bool,
    batches: usize,
    batch_pitch: usize,
}

impl Placement {
    fn elements(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    fn row_pitch(&self) -> usize {
        self.batches * self.batch_pitch
    }

    /// The memory that holds these numbers, which are given batch by batch and row by row.
    fn store<T: Whole>(&self, numbers: &[i32]) -> Vec<T> {
        let mut memory = random(self.stored[0] * self.row_pitch(), 7);
        for (at, &number) in numbers.iter().enumerate() {
            let (batch, row, column) =
                (at / self.elements(), at / self.shape[1] % self.shape[0], at % self.shape[1]);
            let (line, along) = if self.is_transposed { (column, row) } else { (row, column) };
            memory[line * self.row_pitch() + batch * self.batch_pitch + along] = T::of(number);
        }
        memory
    }

    fn matrix<'a, T: Pod>(&self, memory: &'a Guarded<T>) -> Matrix<'a, T> {
        let matrix = Matrix::new(memory.slice(), self.stored).row_pitch(self.row_pitch());
        let matrix = matrix.batches(self.batches, self.batch_pitch);
        if self.is_transposed { matrix.transposed() } else { matrix }
    }
}

fn matmul_at_the_edges_of_tiles(fixture: &Fixture) -> Checked {
    let narrow = [
        [5, 5, 1],
        [47, 63, 15],
        [48, 64, 16],
        [49, 65, 17],
        [63, 33, 31],
        [64, 128, 32],
        [129, 65, 33],
        [9, 7, 0],
    ];
    narrow.into_iter().try_for_each(|size| product(size).gap(1).check::<f32, f32>(fixture))?;
    let wide = [[65, 68, 36], [128, 60, 64], [0, 8, 8], [8, 0, 8]];
    wide.into_iter().try_for_each(|size| product(size).check::<f32, f32>(fixture))
}

fn matmul_of_transposes_and_batches(fixture: &Fixture) -> Checked {
    product([68, 72, 20]).transposed("AB").gap(4).batches([3, 1, 3]).check::<f32, f32>(fixture)?;
    product([67, 35, 21])
        .transposed("ABC")
        .batches([1, 2, 2])
        .with_epilogue()
        .check::<f32, f32>(fixture)
}

fn matmul_with_few_rows_or_columns(fixture: &Fixture) -> Checked {
    product([1, 131, 1028]).transposed("B").check::<f32, f32>(fixture)?;
    product([77, 1, 260]).check::<f32, f32>(fixture)?;
    product([4, 132, 75]).batches([2, 2, 2]).check::<f32, f32>(fixture)?;
    product([70, 3, 131]).gap(2).with_epilogue().check::<f32, f32>(fixture)
}

fn matmul_with_a_long_k_and_an_epilogue(fixture: &Fixture) -> Checked {
    product([9, 12, 1100]).with_epilogue().check::<f32, f32>(fixture)?;
    product([9, 12, 516]).batches([2, 1, 2]).with_epilogue().check::<f32, f32>(fixture)?;
    product([1, 20, 1300]).with_epilogue().check::<f32, f32>(fixture)
}

fn matmul_of_f16_has_f32_sums(fixture: &Fixture) -> Checked {
    fixture.needs(Features::F16)?;
    product([72, 80, 200]).check::<f16, f32>(fixture)?;
    product([33, 67, 45]).transposed("AB").with_epilogue().check::<f16, f16>(fixture)?;
    product([1, 37, 264]).transposed("B").check::<f16, f16>(fixture)
}

fn matmul_of_i8_in_any_layout(fixture: &Fixture) -> Checked {
    product([65, 67, 80]).transposed("B").check::<i8, i32>(fixture)?;
    product([7, 9, 13]).gap(1).batches([2, 1, 2]).check::<i8, i32>(fixture)?;
    let shifted = Fixture { lead: 257, ..fixture.clone() };
    product([6, 8, 32]).transposed("AB").check::<i8, i32>(&shifted)?;
    product([2, 9, 50]).with_epilogue().check::<i8, i32>(fixture)
}

/// The sums pass 2²⁴ and are odd, so an `f32` cannot hold them. On a GPU, C has so many tiles that `k` is not split.
pub(super) fn matmul_of_i8_is_exact_beyond_the_digits_of_f32(fixture: &Fixture) -> Checked {
    const K: usize = 2100;
    let side = if is_hardware_gpu(fixture) { 1024 } else { 16 };
    let line = |index: usize| {
        let mut line = [if index.is_multiple_of(2) { i8::MIN } else { i8::MAX }; K];
        line[index] = 1;
        line
    };
    let lines: Vec<_> = (0..side).map(line).collect();
    let (factor, c) = (fixture.guarded(lines.as_flattened())?, fixture.output(side * side)?);
    let a = Matrix::new(factor.slice(), [side, K]);
    let results = Matrix::new(c.slice(), [side; 2]);
    fixture.algorithms.matmul(&fixture.queue, a, a.transposed(), results)?;
    let sum = |at: usize| {
        let (row, column) = (at / side, at % side);
        let [x, y] = [row, column].map(|index| i32::from(lines[index][K - 1]));
        if row == column { x * y * (K as i32 - 1) + 1 } else { x * y * (K as i32 - 2) + x + y }
    };
    c.expect("the products", &(0..side * side).map(sum).collect::<Vec<_>>())
}
