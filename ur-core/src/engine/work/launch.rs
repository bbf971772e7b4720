//! A launch, as the adapter's commands. Most launches are one command. One of a generated kernel is
//! several if its grid is beyond the device's limits, and needs the host if the kernel has a report.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::steps::transfer;
use super::{Arguments, Bytes, Progress, Route, Stream, Work};
use crate::adapter::{self, Argument, Binding, Command, GroupsFrom, Memory};
use crate::engine::driver::{Block, DriverKernel};
use crate::types::convention::{ORIGIN_BYTES, Report};
use crate::types::error::Result;
use crate::types::geometry::Shape;
use crate::types::grid::Grid;

/// The parts of one grid that may be in flight at once.
const MOST_PARTS: u64 = 1024;

pub(crate) struct Launch<'a> {
    pub(crate) kernel: Cow<'a, Arc<DriverKernel>>,
    pub(crate) grid: Grid,
    pub(crate) arguments: Arguments<'a>,
    /// For an indirect launch, the three `u32` that size its grid.
    pub(crate) counts: Option<Bytes<'a>>,
}

impl Launch<'_> {
    #[inline]
    pub(super) fn route(&self) -> Route {
        let Some(convention) = &self.kernel.convention else { return Route::Direct };
        let (groups, most) = (self.grid.groups(), self.kernel.most_groups);
        if convention.report.is_some() {
            Route::Host
        } else if (0..3).all(|axis| groups[axis] <= most[axis]) {
            Route::Direct
        } else if self.part_counts().into_iter().fold(1, u64::saturating_mul) <= MOST_PARTS {
            Route::Several
        } else {
            Route::Host
        }
    }

    fn part_counts(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.grid.groups()[axis].div_ceil(self.kernel.most_groups[axis]))
    }

    #[inline]
    fn groups_from(&self) -> Option<GroupsFrom<'_>> {
        let counts = self.counts.as_ref()?;
        let most = self.kernel.indirect().filter(|indirect| indirect.is_native)?.most_groups;
        Some(GroupsFrom { mem: counts.mem(), offset: counts.offset, most })
    }

    /// Calls `body` with the one command of a launch whose route is direct.
    #[inline]
    pub(super) fn with_command<T>(&self, body: impl FnOnce(Command<'_>) -> T) -> T {
        self.arguments.lend(|arguments, indirect| {
            body(Command::Launch(adapter::Launch {
                kernel: &**self.kernel.native,
                grid: self.grid,
                arguments,
                indirect,
                groups_from: self.groups_from(),
            }))
        })
    }

    /// Calls `submit` with a command for each part of a generated kernel's grid.
    pub(super) fn for_each_part(
        &self,
        report: Option<Binding<'_>>,
        mut submit: impl FnMut(Command<'_>) -> Result<()>,
    ) -> Result<()> {
        let DriverKernel { native, convention, most_groups, .. } = &**self.kernel;
        let buffers = convention.as_ref().map_or(0, |convention| convention.buffers.len());
        let [across, down, deep] = self.part_counts();
        let parts = (0..deep)
            .flat_map(|z| (0..down).flat_map(move |y| (0..across).map(move |x| [x, y, z])));
        self.arguments.lend(|given, indirect| {
            let (buffers, [Argument::Value(value), rest @ ..]) = given.split_at(buffers) else {
                unreachable!("`check_launch` has found the value after the buffers")
            };
            let mut value = value.to_vec();
            for part in parts {
                let origin = [0, 1, 2].map(|axis| part[axis] * most_groups[axis]);
                let words = origin.map(|first| first as u32);
                value[..ORIGIN_BYTES].copy_from_slice(bytemuck::bytes_of(&words));
                let mut arguments = SmallVec::<[_; 16]>::from_slice(buffers);
                arguments.extend(report.map(Argument::Buffer));
                arguments.push(Argument::Value(&value));
                arguments.extend_from_slice(rest);
                let (kernel, grid) = (&***native, self.grid.part(origin, *most_groups));
                let (arguments, groups_from) = (&arguments[..], self.groups_from());
                let launch = adapter::Launch { kernel, grid, arguments, indirect, groups_from };
                submit(Command::Launch(launch))?;
            }
            Ok(())
        })
    }

    /// Runs a launch whose route is not direct.
    pub(super) fn run(&self, stream: &dyn Stream) -> Result<Progress> {
        let Some(report) = self.kernel.convention.as_ref().and_then(|own| own.report.as_ref())
        else {
            return self.submit_parts(stream, None).map(|()| Progress::Submitted);
        };
        let block = stream.driver().device_pool.take(4 * report.words as u64)?;
        let words = self.run_with_report(stream, report, &block);
        // The block returns to its pool, so nothing may still be using it.
        let words = words.inspect_err(|_| _ = stream.synchronize())?;
        if words[0] != 0 {
            let label = self.kernel.label.as_deref();
            (report.read)(&words).map_err(|error| error.with_label("kernel", label))?;
        }
        Ok(Progress::Complete)
    }

    fn submit_parts(&self, stream: &dyn Stream, report: Option<Binding<'_>>) -> Result<()> {
        let mut submitted = 0_u64;
        self.for_each_part(report, |command| {
            if submitted > 0 && submitted.is_multiple_of(MOST_PARTS) {
                stream.synchronize()?;
            }
            submitted += 1;
            stream.submit(command)
        })
    }

    /// Zeroes the report in `block`, runs the whole grid, and returns the report's words.
    fn run_with_report(
        &self,
        stream: &dyn Stream,
        report: &Report,
        block: &Block,
    ) -> Result<Vec<u32>> {
        let (mem, offset, size) = (&block.mem, block.offset, 4 * report.words as u64);
        let target = Bytes { mem: Cow::Borrowed(mem), offset, size };
        Work::Fill { target, pattern: Cow::Borrowed(&[0; 4]) }.run(stream)?;
        self.submit_parts(stream, Some(Binding::new(mem, offset, size, true)))?;
        let mut words = vec![0_u32; report.words];
        let target = Memory::Caller(words.as_mut_ptr().cast());
        transfer(stream, Memory::Mem(&***mem), target, Shape::linear(offset, 0, size))?;
        Ok(words)
    }

    pub(super) fn to_owned(&self) -> Launch<'static> {
        let (kernel, arguments) = (super::owned(&*self.kernel), self.arguments.to_owned());
        let counts = self.counts.as_ref().map(Bytes::to_owned);
        Launch { kernel, grid: self.grid, arguments, counts }
    }
}
