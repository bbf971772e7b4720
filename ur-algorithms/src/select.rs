//! Selection of elements in their order, by flags or by a predicate. `prefix` has the launches.

use ur_core::{Commands, Pod, Result, Slice};

use crate::algorithms::{Call, Header};
use crate::check::{self, refuse};
use crate::number::{NumberType, Sealed};
use crate::prefix::Prefix;
use crate::source::wgsl;
use crate::{Algorithms, Expression, Operator, Sequence};

const BY_FLAGS: &str = "
    @group(0) @binding(3) var<storage> flags: array<u32>;
    fn flags_len() -> u32 { return arrayLength(&flags); }
    fn is_kept(x: Element, index: u32) -> bool { return flags[index] != 0; }";

#[derive(Clone, Copy)]
enum Test<'a> {
    Flags(Slice<'a, u32>),
    Predicate(Expression<'a>),
}

impl Algorithms {
    /// Copies the elements for which `predicate` holds to the start of `output`, in their order, and writes their
    /// number to the one element of `count`. The rest of `output` stays as it is.
    ///
    /// The predicate can use the element `x`, its `index`, and the array `input`. An element that is no
    /// [`Number`](crate::Number) is an `array<u32, N>` there. It may be evaluated several times, and beyond the end.
    ///
    /// ```
    /// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
    /// # let (queue, algorithms) = (context.queue()?, ur_algorithms::Algorithms::new(&context)?);
    /// let sorted = context.buffer_from(&[1_i32, 1, 4, 4])?;
    /// let (distinct, count) = (context.buffer(4)?, context.buffer(1)?);
    /// algorithms.select(&queue, &sorted, "index == 0 || x != input[index - 1]", &distinct, &count)?;
    /// assert_eq!(queue.read_vec(&count)?, [2]);
    /// assert_eq!(queue.read_vec(distinct.slice(..2)?)?, [1, 4]);
    /// # Ok::<(), ur_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidSize` if `output` is shorter than the input's slice or `count` has not one element, `Unsupported`
    /// unless an element is whole 32-bit words of up to 4 KiB, and [those of every call](Self#errors).
    pub fn select<'a, T: Pod, C: Commands>(
        &self,
        commands: C,
        input: impl Into<Sequence<'a, T>>,
        predicate: impl Into<Expression<'a>>,
        output: impl Into<Slice<'a, T>>,
        count: impl Into<Slice<'a, u32>>,
    ) -> Result<C::Outcome> {
        let test = Test::Predicate(predicate.into());
        self.call("select", commands, |call| {
            call.select(input.into(), test, output.into(), count.into())
        })
    }

    /// As [`select`](Self::select), for the elements whose flag is not zero.
    ///
    /// # Errors
    ///
    /// `InvalidSize` unless `flags` is as long as the input's slice, and as for [`select`](Self::select).
    pub fn select_flagged<'a, T: Pod, C: Commands>(
        &self,
        commands: C,
        input: impl Into<Sequence<'a, T>>,
        flags: impl Into<Slice<'a, u32>>,
        output: impl Into<Slice<'a, T>>,
        count: impl Into<Slice<'a, u32>>,
    ) -> Result<C::Outcome> {
        let test = Test::Flags(flags.into());
        self.call("select_flagged", commands, |call| {
            call.select(input.into(), test, output.into(), count.into())
        })
    }
}

impl<C: Commands> Call<'_, C> {
    fn select<T: Pod>(
        &mut self,
        input: Sequence<'_, T>,
        test: Test<'_>,
        output: Slice<'_, T>,
        count: Slice<'_, u32>,
    ) -> Result<C::Outcome> {
        let words = check::whole_words::<T>("the input")?;
        let outputs = [("the output", output.bytes()), ("the count", count.bytes())];
        let mut header: Header<'_> = input.input_header(&outputs)?;
        check::has_len("the count", count, 1)?;
        if output.len() < header.len {
            let (room, len) = (output.len(), header.len);
            refuse!(
                InvalidSize,
                "the output has room for {room} elements, but all {len} may be selected"
            );
        }
        let output = output.slice(..header.len)?.bytes();
        let mut bindings =
            vec![("input", input.slice.bytes()), ("output", output), ("kept_count", count.bytes())];

        let prefix = Prefix::new(&self.tuning, size_of::<T>(), size_of::<u32>(), true);
        let source = prefix.source(&self.tuning, wgsl!("select_tiles"), wgsl!("serial_select"));
        let source = Operator::Sum.define(source, u32::TYPE)?;
        let source = match (test, NumberType::of::<T>()) {
            (Test::Predicate(_), Some(number)) => source.alias("Element", number),
            _ => source.line(format_args!("alias Element = array<u32, {words}>;")),
        };
        let source = match test {
            Test::Flags(flags) => {
                check::has_len("the flags", flags, header.len)?;
                check::apart(&outputs, &[("the flags", flags.bytes())])?;
                bindings.push(("flags", flags.bytes()));
                source.line(BY_FLAGS)
            }
            Test::Predicate(predicate) => {
                header.parameter = predicate.parameter_words();
                let source = source.line("fn flags_len() -> u32 { return 0; }");
                predicate.define(source, "predicate", "is_kept(x: Element, index: u32) -> bool")?
            }
        };
        if header.len == 0 {
            return self.commands.fill(count, 0);
        }
        prefix.launch(self, source, header, &bindings)
    }
}
