//! Progress on standard error, for `ur conform`, `ur soak` and `ur bench`. A terminal gets a bar, and
//! anything else, such as the log of a CI job, gets a line every few seconds.
//!
//! There is no thread, which would disturb a benchmark, so nothing is shown between calls.

use std::cell::Cell;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output;

/// The time between two lines where there is no terminal.
const LINE_INTERVAL: Duration = Duration::from_secs(5);

/// The progress of one command. Dropping it clears the bar.
pub(crate) struct Progress {
    bar: ProgressBar,
    last_line: Cell<Instant>,
}

impl Progress {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{prefix} [{bar:24}] {pos}/{len} {wide_msg}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, last_line: Cell::new(Instant::now()) }
    }

    /// Shows that `case` is next, after `done` of the `total` cases of `task`.
    pub(crate) fn show(&self, task: String, case: &str, done: usize, total: usize) {
        self.bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
        self.bar.set_prefix(task);
        self.bar.set_message(case.to_owned());
        // Draws are rate-limited, which could leave a quick case's name up during a slow one.
        self.bar.force_draw();
        self.tick();
    }

    /// Prints a line about the current case, if one is due.
    pub(crate) fn tick(&self) {
        let bar = &self.bar;
        if bar.is_hidden() && self.last_line.get().elapsed() >= LINE_INTERVAL {
            self.last_line.set(Instant::now());
            let (seconds, task, case) = (bar.elapsed().as_secs(), bar.prefix(), bar.message());
            let (done, total) = (bar.position(), bar.length().unwrap_or_default());
            output::remark(format_args!("[{seconds:>4} s] {task} {done}/{total} {case}"));
        }
    }

    /// Hides the bar while `print` writes to the terminal.
    pub(crate) fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}
