//! Mutation tests: a valid shader with a few words changed. Each result must compile for every
//! target or be refused. None may cause a panic or an internal error of the compiler, and many
//! must compile, or the passes and code generators would go untested.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::compile;

const SHADER: &str = include_str!("mutations.wgsl");

/// Groups of words that can replace one another, so that many of the results are still valid.
const KINDS: &[&str] = &[
    "u32 i32 f32 f16 f64 u64 i64 bool",
    "vec2 vec3 vec4",
    "mat2x2 mat2x3 mat3x2 mat3x3 mat4x3 mat4x4",
    "0 1 2 3 4 31 32 64 255 65536 2147483647 4294967295 -1 0.5 1e38 1u 1i 1f",
    "+ - * / % & | ^ << >>",
    "+= -= *= /= %= &= |= ^= <<= >>= =",
    "< <= == != > >= && ||",
    "private workgroup function storage uniform",
    "break continue return workgroupBarrier() storageBarrier()",
    "x y z w xy yx zyx xxxx",
    "min max pow step atan2 ldexp dot distance reflect cross",
    "abs sign sqrt floor fract normalize length transpose determinant countOneBits reverseBits \
     firstLeadingBit quantizeToF16 saturate subgroupAdd subgroupBroadcastFirst all any",
    "clamp mix fma smoothstep select extractBits faceForward refract",
    "atomicAdd atomicSub atomicMax atomicMin atomicAnd atomicXor atomicExchange",
    "i a b v m limit",
];

/// Each choice replaces a word by another of its group, in one place or everywhere.
fn mutate(choices: &[(Index, Index, bool)]) -> String {
    let mut words: Vec<_> = SHADER.split_whitespace().collect();
    let kind_of = |word: &str| KINDS.iter().find(|kind| kind.split(' ').any(|known| known == word));
    let places: Vec<_> = (0..words.len()).filter(|&at| kind_of(words[at]).is_some()).collect();
    for (place, other, everywhere) in choices {
        let (at, old) = (*place.get(&places), words[*place.get(&places)]);
        let new = *other.get(&kind_of(old).unwrap().split(' ').collect::<Vec<_>>());
        words[at] = new;
        words.iter_mut().filter(|word| *everywhere && **word == old).for_each(|word| *word = new);
    }
    words.join(" ")
}

#[test]
fn the_shader_compiles_as_it_is() {
    compile(&mutate(&[])).unwrap();
}

#[test]
fn a_changed_shader_compiles_or_is_refused() {
    let config = Config { failure_persistence: None, ..Config::default() };
    let (cases, compiled, original) = (config.cases, Cell::new(0), mutate(&[]));
    // The seed is fixed, so the number of mutants that compile is the same in every run.
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let choice = (any::<Index>(), any::<Index>(), prop::bool::weighted(0.2));
    let outcome = runner.run(&prop::collection::vec(choice, 1..3), |choices| {
        let source = mutate(&choices);
        match compile(&source) {
            Ok(_) => compiled.set(compiled.get() + u32::from(source != original)),
            Err(error) => {
                prop_assert!(
                    !error.message().contains("the compiler failed"),
                    "{error}\nin {source}"
                )
            }
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    let compiled = compiled.get();
    println!("{compiled} of {cases} mutants compile");
    assert!(compiled >= cases / 8, "only {compiled} of {cases} mutants compile");
}
