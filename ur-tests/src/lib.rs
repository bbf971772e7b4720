//! The conformance suite of Unified Runtime for Rust: one set of named cases for every device, of
//! this project's adapters or of your own.
//!
//! ```
//! use ur_tests::{Subject, Verdict};
//!
//! let devices = unified_runtime::devices()?;
//! let subject = Subject::new(&devices[0], &devices);
//! for case in ur_tests::cases().iter().filter(|case| case.name().starts_with("validation/")) {
//!     assert_eq!(case.run(&subject), Verdict::Pass, "{}", case.name());
//! }
//! # Ok::<(), unified_runtime::Error>(())
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `cases` | the cases, a file for each operation |
//! | `model`, `mirror` | the expected result of each command, and buffers that are compared with it |
//! | `kernels`, `copy_workload` | the cases' kernels in each source form; a reusable copy on shared memory |
//! | `expect` | comparisons that say what differs |
//! | `delay` | holding a queue back, by an event that the case completes or by slow work |
//! | `reference` | a plain adapter, which provides those events and is every device's peer |
//! | `faults` | tests that the suite fails adapters which are broken on purpose |
//! | `soak` | long loads, which show leaks and races |
//! | `process` | running cases in a child process, which a driver may crash or hang |
//! | `harness` | with the feature `runner`, the cases as tests for cargo and nextest |

mod case;
mod cases;
mod copy_workload;
mod delay;
mod expect;
#[cfg(test)]
mod faults;
#[cfg(feature = "runner")]
mod harness;
mod kernels;
mod mirror;
mod model;
#[doc(hidden)]
pub mod process;
mod reference;
mod soak;
mod subject;

pub use case::{Case, Verdict};
pub use cases::cases;
pub use copy_workload::{CopyWorkload, CopyWorkloadBuilder};
#[cfg(feature = "runner")]
pub use harness::{alone, if_installed, main, main_with};
pub use soak::{Load, LoadResult};
pub use subject::Subject;
