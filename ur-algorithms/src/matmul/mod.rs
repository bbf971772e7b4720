//! The matrix product: its arguments, their checks and its launches. `plan` chooses the kernel and its tiles. Where
//! `k` is split among workgroups, a last launch adds their sums in a fixed order.

mod matrix;
mod plan;

use half::f16;
use ur_core::{Buffer, Commands, Pod, Result, Slice, Zeroable};

use self::matrix::Layout;
pub use self::matrix::Matrix;
use self::plan::{Cells, Plan};
use crate::algorithms::{Call, Header};
use crate::check::{self, refuse};
use crate::number::Sealed;
use crate::source::{Source, wgsl};
use crate::{Algorithms, Expression, Number};

/// A type whose matrices can be multiplied: `f32`, `f16` or `i8`.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// use ur_algorithms::{Algorithms, Factor, Matrix};
///
/// let (queue, algorithms) = (context.queue()?, Algorithms::new(&context)?);
/// let (bytes, square) = (context.buffer_from(&[100_i8, -100])?, context.buffer::<<i8 as Factor>::Sum>(1)?);
/// let row = Matrix::new(&bytes, [1, 2]);
/// algorithms.matmul(&queue, row, row.transposed(), Matrix::new(&square, [1, 1]))?;
/// assert_eq!(queue.read_vec(&square)?, [20_000]);
/// # Ok::<(), ur_core::Error>(())
/// ```
pub trait Factor: SealedFactor {
    /// The type in which products are added: `f32` for floats, and `i32` for `i8`.
    type Sum: Number<Wide = Self::Sum>;
}

/// Other crates cannot name this, and so cannot implement [`Factor`].
pub trait SealedFactor: Pod {
    const CELLS: Cells;
}

macro_rules! factors {
    ($($ty:ty => $sum:ty, $cells:ident;)+) => {$(
        impl Factor for $ty {
            type Sum = $sum;
        }

        impl SealedFactor for $ty {
            const CELLS: Cells = Cells::$cells;
        }
    )+};
}

factors! {
    f32 => f32, F32;
    f16 => f32, F16;
    i8 => i32, PackedI8;
}

/// What [`Algorithms::matmul_with`] does to each sum of products, for results of the type `O`. It stores
/// `epilogue(alpha * sum + beta * c + bias[column])`, where `c` is the result's old value.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// use ur_algorithms::{Algorithms, MatmulOptions, Matrix};
///
/// let (queue, algorithms) = (context.queue()?, Algorithms::new(&context)?);
/// let (x, weights) = (context.buffer_from(&[2.0_f32])?, context.buffer_from(&[3.0_f32, -3.0])?);
/// let (bias, y) = (context.buffer_from(&[0.5_f32, 0.5])?, context.buffer(2)?);
/// let layer = MatmulOptions::new().bias(&bias).epilogue("max(value, 0)");
/// let [x, weights, results] = [(&x, 1), (&weights, 2), (&y, 2)].map(|(row, len)| Matrix::new(row, [1, len]));
/// algorithms.matmul_with(&queue, x, weights, results, layer)?;
/// assert_eq!(queue.read_vec(&y)?, [6.5, 0.0]);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MatmulOptions<'a, O: Number> {
    /// The bits of `alpha` and `beta`.
    factors: [u32; 2],
    /// Whether `beta` is not zero.
    adds_old: bool,
    bias: Option<Slice<'a, O>>,
    epilogue: Expression<'a>,
}

impl<O: Number> Default for MatmulOptions<'_, O> {
    fn default() -> Self {
        let options =
            Self { factors: [0; 2], adds_old: false, bias: None, epilogue: "value".into() };
        options.alpha(O::Wide::ONE).beta(O::Wide::zeroed())
    }
}

impl<'a, O: Number> MatmulOptions<'a, O> {
    /// The plain product.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the factor of the product, which is 1 by default.
    #[must_use]
    pub fn alpha(mut self, alpha: O::Wide) -> Self {
        self.factors[0] = O::Wide::TYPE.words(alpha.value())[0];
        self
    }

    /// Sets the factor of the old results. It is 0 by default, and then not even their NaN has an effect.
    #[must_use]
    pub fn beta(mut self, beta: O::Wide) -> Self {
        self.factors[1] = O::Wide::TYPE.words(beta.value())[0];
        self.adds_old = beta.value() != O::Wide::zeroed().value();
        self
    }

    /// Adds this row to each row of the results.
    #[must_use]
    pub fn bias(self, bias: impl Into<Slice<'a, O>>) -> Self {
        Self { bias: Some(bias.into()), ..self }
    }

    /// Stores this expression in place of each `value`. Both have the type of the sums, and it can also use the
    /// result's `row`, `column` and `batch`.
    #[must_use]
    pub fn epilogue(self, epilogue: impl Into<Expression<'a>>) -> Self {
        Self { epilogue: epilogue.into(), ..self }
    }

    /// Adds what `store_result.wgsl` needs to finish a result.
    fn define(&self, source: Source) -> Result<Source> {
        let signature = "fn with_bias(value: Sum, chunk: u32, i: u32) -> Sum";
        let source = match self.bias {
            Some(_) => source
                .line("@group(0) @binding(3) var<storage> bias: array<Chunk_c>;")
                .line(format_args!("{signature} {{ return value + Sum(bias[chunk][i]); }}")),
            None => source.line(format_args!("{signature} {{ return value; }}")),
        };
        let source = source.alias("Sum", O::Wide::TYPE).alias("Output", O::TYPE);
        let signature = "epilogue(value: Sum, row: u32, column: u32, batch: u32) -> Sum";
        self.epilogue.define(source.flag("ADDS_OLD", self.adds_old), "epilogue", signature)
    }
}

impl Algorithms {
    /// Sets `c` to the product of `a` and `b`. Its elements have the type of the [sums](Factor::Sum), or `f16` if
    /// that is `f32`. Each of its batches takes the same batch of a factor, or the factor's only one. Results have
    /// the same bits in every run on one device.
    ///
    /// # Errors
    ///
    /// `InvalidSize` if the shapes or the batches do not fit each other, or a matrix reaches beyond its slice.
    /// `Overlap` if `c` overlaps itself, or the span from its first to its last element overlaps that of another
    /// argument. Also [those of every call](Self#errors).
    pub fn matmul<T: Factor, O: Number<Wide = T::Sum>, C: Commands>(
        &self,
        commands: C,
        a: Matrix<'_, T>,
        b: Matrix<'_, T>,
        c: Matrix<'_, O>,
    ) -> Result<C::Outcome> {
        self.matmul_with(commands, a, b, c, MatmulOptions::new())
    }

    /// As [`matmul`](Self::matmul), with factors, a bias or an expression on each result.
    ///
    /// # Errors
    ///
    /// `InvalidSize` unless a bias has an element for each column, and as for [`matmul`](Self::matmul).
    pub fn matmul_with<T: Factor, O: Number<Wide = T::Sum>, C: Commands>(
        &self,
        commands: C,
        a: Matrix<'_, T>,
        b: Matrix<'_, T>,
        c: Matrix<'_, O>,
        options: MatmulOptions<'_, O>,
    ) -> Result<C::Outcome> {
        self.call("matmul", commands, |call| {
            let (a, b, c) = (a.layout("A")?, b.layout("B")?, c.layout("C")?);
            check_product(a, b, c)?;
            if let Some(bias) = options.bias {
                check::has_len("the bias", bias, c.shape[1])?;
                check::apart(&[("C", c.bytes)], &[("the bias", bias.bytes())])?;
            }
            if c.bytes.is_empty() {
                return call.nothing(c.bytes);
            }
            // From here on, both factors have `k` as their second axis.
            let operands = [a, b.transposed()];
            if T::CELLS != Cells::PackedI8 {
                return call.multiply(T::CELLS, operands, c, options);
            }
            let packed = [call.pack(operands[0])?, call.pack(operands[1])?];
            let in_words = [0, 1].map(|side| in_words(operands[side], packed[side].as_ref()));
            call.multiply(T::CELLS, in_words, c, options)
        })
    }
}

fn check_product(a: Layout<'_>, b: Layout<'_>, c: Layout<'_>) -> Result<()> {
    let ([m, k], [depth, n], [rows, columns]) = (a.shape, b.shape, c.shape);
    if depth != k || [m, n] != c.shape {
        refuse!(
            InvalidSize,
            "A is {m}x{k} and B is {depth}x{n}, so their product cannot be C, which is {rows}x{columns}"
        );
    }
    for (name, Layout { batches, .. }) in [("A", a), ("B", b)] {
        if batches != 1 && batches != c.batches {
            refuse!(
                InvalidSize,
                "{name} has {batches} batches, but must have one, or the {} of C",
                c.batches
            );
        }
    }
    c.check_writable("C")?;
    check::apart(&[("C", c.bytes)], &[("A", a.bytes), ("B", b.bytes)])
}

/// An operand of `i8` as one of words along `k`, which are its own or have been `packed`.
fn in_words<'a>(operand: Layout<'a>, packed: Option<&'a Buffer<u32>>) -> Layout<'a> {
    let shape @ [lines, words] = [operand.shape[0], operand.shape[1].div_ceil(4)];
    let (bytes, pitch, batch_pitch) = match packed {
        Some(packed) => {
            (packed.bytes(), words, if operand.batches > 1 { lines * words } else { 0 })
        }
        None => (operand.bytes, operand.steps[0] / 4, operand.batch_pitch / 4),
    };
    Layout { bytes, shape, steps: [pitch, 1], batch_pitch, ..operand }
}

impl<C: Commands> Call<'_, C> {
    /// Copies an operand of `i8` to lines of whole words along `k`, unless it has those.
    fn pack(&mut self, operand: Layout<'_>) -> Result<Option<Buffer<u32>>> {
        let Layout { bytes, shape: [lines, k], steps: [outer_step, k_step], batches, batch_pitch } =
            operand;
        let are_words = |sizes: &[usize]| sizes.iter().all(|size| size.is_multiple_of(4));
        let offset = (bytes.offset_bytes() % 4) as usize;
        if k == 0 || k_step == 1 && are_words(&[offset, k, outer_step, batch_pitch]) {
            return Ok(None);
        }
        let line_words = k.div_ceil(4);
        let words = (batches * lines).saturating_mul(line_words);
        check::indexable("a factor in words", words)?;
        let items = self.tuning.items;
        let kernel = self.kernel(Source::new(wgsl!("pack_bytes")).constants([("ITEMS", items)]))?;
        // A kernel reads whole, aligned words.
        let aligned = (!are_words(&[offset, bytes.len()]))
            .then(|| self.buffer::<u8>(bytes.len().next_multiple_of(4)));
        let aligned = aligned.transpose()?;
        if let Some(aligned) = &aligned {
            self.commands.copy(bytes, aligned.slice(..bytes.len())?)?;
        }
        // SAFETY: the launch writes every word.
        let packed = unsafe { self.scratch::<u32>(words) }?;
        let own =
            [k, line_words, lines, k_step, outer_step, batch_pitch].map(|number| number as u32);
        let bindings = [
            ("input", aligned.as_ref().map_or(bytes, Buffer::as_slice)),
            ("output", packed.bytes()),
        ];
        self.launch(&kernel, [words.div_ceil(items), 1, 1], Header::default(), &own, &bindings)?;
        Ok(Some(packed))
    }

    fn multiply<O: Number>(
        &mut self,
        cells: Cells,
        operands: [Layout<'_>; 2],
        c: Layout<'_>,
        options: MatmulOptions<'_, O>,
    ) -> Result<C::Outcome> {
        let plan = Plan::new(&self.tuning, cells, operands, c);
        let header = Header { parameter: options.epilogue.parameter_words(), ..Header::default() };
        let (operands, groups) = (plan.bindings(), plan.groups());
        let mut results = vec![("results", c.bytes)];
        results.extend(options.bias.map(|bias| ("bias", bias.bytes())));
        if plan.splits.count == 1 {
            let kernel = self.kernel(options.define(plan.source(&self.tuning, plan.results))?)?;
            let own = plan.own(plan.results, options.factors);
            return self.launch(&kernel, groups, header, &own, &[&operands[..], &results].concat());
        }
        // The first launch stores each split's sums as the plain result of a batch of its own.
        let (plain, sums) = (MatmulOptions::<O::Wide>::new(), plan.results_of_splits());
        let (items, last) = (self.tuning.items, plan.results.one_by_one());
        let adding = Source::new(wgsl!("add_splits")).file(wgsl!("product"));
        let adding = last.define(adding.constants([("ITEMS", items), ("RUN", 1)]));
        let adding = self.kernel(options.define(adding)?)?;
        let multiplying = self.kernel(plain.define(plan.source(&self.tuning, sums))?)?;
        let elements = c.shape[0] * c.shape[1];
        // SAFETY: the first launch writes the sum of every split.
        let scratch = unsafe { self.scratch::<u32>(groups[2] * elements) }?;
        let bindings = [operands[0], operands[1], ("results", scratch.bytes())];
        self.launch(&multiplying, groups, header, &plan.own(sums, plain.factors), &bindings)?;
        results.push(("split_sums", scratch.bytes()));
        let groups = [elements.div_ceil(items), 1, c.batches];
        self.launch(&adding, groups, header, &plan.own(last, options.factors), &results)
    }
}
