//! The results of a run, which `runner` collects. They serialise to the JSON of `ur bench --json`, so
//! scripts depend on the names of their fields.

use serde::Serialize;

/// What a run found. Each cell is in exactly one of the lists.
///
/// ```
/// let report = ur_bench::run(&[], &[], &ur_bench::Options::new(), |_| ());
/// assert!(report.rows.is_empty() && report.failed.is_empty());
/// ```
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The cells that were measured.
    pub rows: Vec<Row>,
    /// The cells that could not be tried, such as those too large for their device.
    pub left_out: Vec<Gap>,
    /// The cells in which a call failed or the bytes came out wrong.
    pub failed: Vec<Gap>,
}

/// One measured cell.
///
/// ```
/// # use ur_bench::{Benchmark, Options};
/// let report = ur_bench::run(&[Benchmark::Latency], &[], &Options::new().quick(true), |_| ());
/// // Without a device, only the core itself is measured.
/// assert!(report.rows.iter().all(|row| row.device == "core" && row.unit == "ns"));
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The benchmark's name.
    pub bench: &'static str,
    /// The device's id, or `core` for the core over an adapter that does nothing.
    pub device: String,
    /// The cell's name, such as `128B/128MiB`.
    pub case: String,
    /// `GB/s`, `ms`, `us` or `ns`.
    pub unit: &'static str,
    /// This runtime's figure.
    pub ours: f64,
    /// The raw driver's figure, if it has such an operation.
    pub driver: Option<f64>,
    /// The driver's time over ours: above 1 where this runtime is the faster.
    pub speedup: Option<f64>,
    /// Further baselines, where the driver's own call is not the only one to beat.
    pub references: Vec<Reference>,
}

impl Row {
    /// The geometric mean of each figure that all the rows have. There is at least one row.
    pub(crate) fn mean(case: &str, rows: &[Self]) -> Self {
        let mean = |figure: &dyn Fn(&Self) -> Option<f64>| {
            let logarithms: Option<f64> = rows.iter().map(|row| figure(row).map(f64::ln)).sum();
            logarithms.map(|sum| (sum / rows.len() as f64).exp())
        };
        let references = rows[0].references.iter().filter_map(|&Reference { name, .. }| {
            let of = |row: &Self| {
                row.references.iter().find(|reference| reference.name == name).cloned()
            };
            let figure = mean(&|row| Some(of(row)?.figure))?;
            Some(Reference { name, figure, speedup: mean(&|row| Some(of(row)?.speedup))? })
        });
        Self {
            case: case.to_owned(),
            ours: mean(&|row| Some(row.ours)).unwrap_or_default(),
            driver: mean(&|row| row.driver),
            speedup: mean(&|row| row.speedup),
            references: references.collect(),
            ..rows[0].clone()
        }
    }
}

/// A further baseline of a row.
///
/// ```
/// # use ur_bench::{Benchmark, Options};
/// let report = ur_bench::run(&[Benchmark::Latency], &[], &Options::new().quick(true), |_| ());
/// assert_eq!(report.rows[0].references[0].name, "mutex");
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Reference {
    /// The baseline's name, such as `plain kernel`.
    pub name: &'static str,
    /// The baseline's figure, in the row's unit.
    pub figure: f64,
    /// The baseline's time over ours.
    pub speedup: f64,
}

/// A cell that has no figure.
///
/// ```
/// let report = ur_bench::run(&[], &[], &ur_bench::Options::new(), |_| ());
/// for gap in report.left_out.iter().chain(&report.failed) {
///     println!("{} on {}: {}", gap.case, gap.device, gap.reason);
/// }
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// The benchmark's name.
    pub bench: &'static str,
    /// The device's id.
    pub device: String,
    /// The cell's name.
    pub case: String,
    /// Why the cell has no figure.
    pub reason: String,
}

/// The cell that is about to be measured.
///
/// ```
/// # use ur_bench::{Benchmark, Options};
/// ur_bench::run(&[Benchmark::Latency], &[], &Options::new().quick(true), |next| {
///     println!("{} ({} of {})", next.case, next.done + 1, next.total);
/// });
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The benchmark's name.
    pub bench: &'static str,
    /// The device's id.
    pub device: &'a str,
    /// The cell's name.
    pub case: &'a str,
    /// The number of cells before it, of this benchmark on this device.
    pub done: usize,
    /// The number of all cells of this benchmark on this device.
    pub total: usize,
}
