//! The settings of a run: its length and cells, the command that starts a new process, and another runtime to
//! compare with. The caller of `run` builds them, and the benchmarks only read them.

use std::ffi::OsString;

use crate::OpenPeer;

/// Settings for [`run`](crate::run).
///
/// ```
/// let options = ur_bench::Options::new().quick(true);
/// assert!(ur_bench::run(&[], &[], &options, |_| ()).rows.is_empty());
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) quick: bool,
    filters: Vec<String>,
    pub(crate) start_up_command: Vec<OsString>,
    pub(crate) start_up_variables: Vec<(OsString, OsString)>,
    pub(crate) peer: Option<OpenPeer>,
}

impl Options {
    /// The settings of a full run, which leaves the start-up time out.
    pub fn new() -> Self {
        Self::default()
    }

    /// Measures the same cells with fewer and shorter batches.
    #[must_use]
    pub fn quick(mut self, quick: bool) -> Self {
        self.quick = quick;
        self
    }

    /// Measures only the cells whose name contains one of these texts. With none, it measures all.
    #[must_use]
    pub fn filter(mut self, texts: impl IntoIterator<Item = String>) -> Self {
        self.filters = texts.into_iter().collect();
        self
    }

    pub(crate) fn selects(&self, case: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|text| case.contains(text))
    }

    /// Measures another runtime too, as a further reference.
    #[must_use]
    pub fn peer(mut self, open: OpenPeer) -> Self {
        self.peer = Some(open);
        self
    }

    /// Sets a program, with its first arguments, that hands two further arguments to
    /// [`start_up`](crate::start_up) and prints the result. Only a new process starts cold.
    ///
    /// It gets the environment as it is now, so call this before a driver's loader can change that.
    #[must_use]
    pub fn start_up_command(mut self, command: impl IntoIterator<Item = OsString>) -> Self {
        self.start_up_command = command.into_iter().collect();
        self.start_up_variables = std::env::vars_os().collect();
        self
    }
}
