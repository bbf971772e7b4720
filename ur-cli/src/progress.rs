//! The progress bar, on standard error. indicatif draws it only if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Clears its line when dropped. It has no thread of its own, which would disturb a benchmark.
pub(crate) struct Bar(ProgressBar);

impl Bar {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{prefix} [{bar:24}] {pos}/{len} {wide_msg}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        Self(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear))
    }

    /// Shows that `case` is next, after `done` of the `total` cases of `task`.
    pub(crate) fn show(&self, task: String, case: &str, done: usize, total: usize) {
        self.0.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
        self.0.set_prefix(task);
        self.0.set_message(case.to_owned());
        // Draws are rate-limited, which could leave a quick case's name up during a slow one.
        self.0.force_draw();
    }
}
