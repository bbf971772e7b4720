//! Benchmarks of Unified Runtime for Rust. Each runs through the public API and, in the same run,
//! through the raw driver, so that its result is a ratio. `ur bench` is their front end.
//!
//! ```no_run
//! use ur_bench::{Benchmark, Options};
//!
//! let devices = unified_runtime::devices()?;
//! let report = ur_bench::run(&[Benchmark::Fill], &devices, &Options::new().quick(true), |_| ());
//! for row in &report.rows {
//!     println!("{} {}: {:.1} {}", row.device, row.case, row.ours, row.unit);
//! }
//! # Ok::<(), unified_runtime::Error>(())
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `benchmarks` | each benchmark's cells |
//! | `work` | what a cell does and how its bytes are checked, written once for every side |
//! | `side` | the same few calls on this runtime and on each raw driver |
//! | `peer` | how another runtime joins a run |
//! | `runner` | one benchmark on one device: from cells to rows |
//! | `measure` | batches, time budgets and medians |
//! | `start_up` | the cold start, timed in a child process |
//! | `report` | the results |

mod benchmarks;
mod measure;
mod options;
mod peer;
mod report;
mod runner;
mod side;
mod start_up;
mod work;

pub use benchmarks::{Benchmark, run};
pub use options::Options;
pub use peer::{OpenPeer, Peer, PeerKernel};
pub use report::{Gap, Progress, Reference, Report, Row};
pub use start_up::start_up;
