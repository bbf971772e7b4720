//! Inclusive and exclusive scans, which have one source. `prefix` has the launches.

use ur_core::{Commands, Result, Slice};

use crate::algorithms::{Call, Header};
use crate::number::Sealed;
use crate::prefix::Prefix;
use crate::source::wgsl;
use crate::{Algorithms, Number, Operator, Sequence, check};

impl Algorithms {
    /// Writes to each element of `output` the combination of the input up to and with the element at that place.
    /// Sums of floats have the same bits in every run on one device.
    ///
    /// ```
    /// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
    /// # use ur_algorithms::{Algorithms, Operator};
    /// # let (queue, algorithms) = (context.queue()?, Algorithms::new(&context)?);
    /// let (sizes, offsets) = (context.buffer_from(&[5_u32, 1, 2])?, context.buffer(3)?);
    /// algorithms.inclusive_scan(&queue, &sizes, Operator::Sum, &offsets)?;
    /// assert_eq!(queue.read_vec(&offsets)?, [5, 6, 8]);
    /// algorithms.exclusive_scan(&queue, &sizes, Operator::Sum, &offsets)?;
    /// assert_eq!(queue.read_vec(&offsets)?, [0, 5, 6]);
    /// # Ok::<(), ur_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidSize` unless `output` is as long as the input's slice, and [those of every call](Self#errors).
    pub fn inclusive_scan<'a, T: Number, C: Commands>(
        &self,
        commands: C,
        input: impl Into<Sequence<'a, T>>,
        operator: Operator<'_>,
        output: impl Into<Slice<'a, T::Wide>>,
    ) -> Result<C::Outcome> {
        self.call("inclusive_scan", commands, |call| {
            call.scan(input.into(), operator, output.into(), true)
        })
    }

    /// As [`inclusive_scan`](Self::inclusive_scan), but each result leaves out its own element. So the first is the
    /// operator's identity.
    ///
    /// # Errors
    ///
    /// As for [`inclusive_scan`](Self::inclusive_scan).
    pub fn exclusive_scan<'a, T: Number, C: Commands>(
        &self,
        commands: C,
        input: impl Into<Sequence<'a, T>>,
        operator: Operator<'_>,
        output: impl Into<Slice<'a, T::Wide>>,
    ) -> Result<C::Outcome> {
        self.call("exclusive_scan", commands, |call| {
            call.scan(input.into(), operator, output.into(), false)
        })
    }
}

impl<C: Commands> Call<'_, C> {
    fn scan<T: Number>(
        &mut self,
        input: Sequence<'_, T>,
        operator: Operator<'_>,
        output: Slice<'_, T::Wide>,
        is_inclusive: bool,
    ) -> Result<C::Outcome> {
        let header = input.input_header(&[("the output", output.bytes())])?;
        check::has_len("the output", output, header.len)?;
        if output.is_empty() {
            return self.nothing(output);
        }
        let wide = T::Wide::TYPE;
        let prefix = Prefix::new(&self.tuning, size_of::<T>(), wide.bytes, false);
        let source = prefix.source(&self.tuning, wgsl!("scan"), wgsl!("serial_scan"));
        let source = operator
            .define(source.alias("Element", T::TYPE).flag("IS_INCLUSIVE", is_inclusive), wide)?;
        let header = Header { parameter: operator.parameter_words(), ..header };
        let bindings = [("input", input.slice.bytes()), ("output", output.bytes())];
        prefix.launch(self, source, header, &bindings)
    }
}
