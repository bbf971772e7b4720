//! Seeded random programs, with every type and every address space. Each is generated both as WGSL and as Rust
//! closures, so all backends must agree with one model, and so with each other. A program that fails is reduced
//! to the statements that it needs to fail.

mod collective;
mod expressions;
mod generator;
mod matrices;
mod model;
#[cfg(test)]
mod oracle;
mod program;
mod statements;
mod types;

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::time::{Duration, Instant};

use ur_core::Features;

use self::generator::Language;
use self::program::{GROUPS, Program};
use self::types::Scalar;
use super::{kernel, launch_bytes};
use crate::case::{Checked, Stop};
use crate::expect::During;
use crate::{Case, Subject};

const SEEDS_IN_A_CASE: u64 = 4;
const TIME_TO_REDUCE: Duration = Duration::from_secs(30);

/// The number of programs. Whoever changes the compiler can ask for more, which find more faults.
fn count() -> u64 {
    std::env::var("UR_RANDOM_PROGRAMS").ok().and_then(|count| count.parse().ok()).unwrap_or(8)
}

pub(super) fn cases() -> Vec<Case> {
    let case = |first| {
        Case::new(format!("wgsl/random_programs_from_seed_{first}"), move |subject| {
            (first..first + SEEDS_IN_A_CASE).try_for_each(|seed| check(subject, seed))
        })
    };
    (0..count()).step_by(SEEDS_IN_A_CASE as usize).map(case).collect()
}

/// Each program uses some of what the device has, so that all of it occurs in a few seeds.
fn language(seed: u64, features: Features) -> Language {
    let has = |period, feature| seed % period == 1 && features.contains(feature);
    let mut scalars = vec![Scalar::U32, Scalar::U32, Scalar::I32, Scalar::F32];
    scalars.extend(has(2, Features::F16).then_some([Scalar::F16; 2]).into_iter().flatten());
    scalars.extend(
        has(3, Features::INT64).then_some([Scalar::I64, Scalar::U64]).into_iter().flatten(),
    );
    scalars.extend(has(5, Features::F64).then_some(Scalar::F64));
    let subgroups = seed % 7 < 3 && features.contains(Features::SUBGROUPS);
    let mut atomics = vec![Scalar::U32, Scalar::I32, Scalar::F32];
    let has_wide_atomics = has(3, Features::INT64 | Features::INT64_ATOMICS);
    atomics.extend(has_wide_atomics.then_some([Scalar::I64, Scalar::U64]).into_iter().flatten());
    let turn = seed as usize % atomics.len();
    Language {
        scalars,
        atomics: [turn, turn + 2].map(|at| atomics[at % atomics.len()]),
        subgroups,
        extensions: (seed % 11).is_multiple_of(2),
        indexed_atomics: true,
    }
}

fn check(subject: &Subject, seed: u64) -> Checked {
    let language = language(seed, subject.device().info().features);
    // The outer result is that of the build and the launch, and the inner that of the comparison.
    let attempt = |program: &Program| -> Checked<Checked> {
        let (queue, kernel) = kernel(subject, &program.source)?;
        let found = launch_bytes(
            &queue,
            &kernel,
            [GROUPS, 1, 1],
            0,
            &program.bindings,
            &program.immediates,
        )?;
        Ok(program.check(&found))
    };
    let mut omitted = BTreeSet::new();
    let mut program = Program::new(seed, &language, &omitted);
    let mut outcome = attempt(&program);
    if let Ok(Ok(())) | Err(Stop::Skip(_)) = outcome {
        return outcome?;
    }
    let start = Instant::now();
    for statement in (0..program.statements).take_while(|_| start.elapsed() < TIME_TO_REDUCE) {
        omitted.insert(statement);
        let smaller = Program::new(seed, &language, &omitted);
        if smaller.source == program.source {
            continue;
        }
        match attempt(&smaller) {
            other
                if discriminant(&other) == discriminant(&outcome)
                    && !matches!(other, Ok(Ok(()))) =>
            {
                (program, outcome) = (smaller, other);
            }
            _ => _ = omitted.remove(&statement),
        }
    }
    outcome.flatten().during(format!("seed {seed}, which reduces to\n{}\n", program.source))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_seeds_have_every_optional_operation() {
        let program = |seed| Program::new(seed, &language(seed, Features::all()), &BTreeSet::new());
        let sources: String = (0..8).map(|seed| program(seed).source).collect();
        for text in ["coopMultiplyAdd(", "<f16, A>", "<f32, A>", "atomic<f32>", "atomic<u64>"] {
            assert!(sources.contains(text), "no program has `{text}`");
        }
    }
}
