//! A seeded fuzz of the parser, the checker and lowering: valid sources whose tokens are deleted,
//! repeated, swapped or replaced, and random expressions. Each must compile or be refused at a place in
//! the source. `mutations` keeps its sources valid, so that they reach the code generators.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use ur_wgsl::Module;

use crate::source;

const SHADERS: [&str; 2] = [include_str!("mutations.wgsl"), include_str!("fuzz.wgsl")];

const STRAY: &str = "< > >> ( ) [ ] { } , ; : . @ & * - _ = /* */ // é \u{0} \u{2028} 0x 1e 0x1p 1.e+ \
    4294967295 9223372036854775807 1e38 0h 1lu if else loop continuing break case default fn var let \
    const override array ptr atomic vec3 true";

const FUNCTIONS: &str = "abs sign min clamp select dot cross length pow exp atan2 ldexp frexp modf mix fma \
    smoothstep refract transpose determinant all countOneBits firstLeadingBit extractBits insertBits \
    pack4x8snorm pack2x16float unpack4xI8 dot4I8Packed subgroupAdd subgroupShuffle bitcast<u32> \
    bitcast<vec2h> bitcast<f64> bitcast<vec2i> bool i32 u32 i64 u64 f16 f32 f64 vec2 vec3 vec4 vec2f \
    vec2<i64> mat2x2 mat2x2h array";

const OPERANDS: &str = "0 1 -1 31 64 2147483647 9223372036854775807 4294967295u 18446744073709551615lu -1li 0.5 \
    1e38f 1e308 0x1p-1074 65504h 1lf true i K f32(i) f64(i) u64(i) f16(i) vec2(1,2) vec2(i) vec3f() mat2x2f()";

struct Random(TestRng);

impl Random {
    fn new() -> Self {
        Self(TestRng::deterministic_rng(RngAlgorithm::ChaCha))
    }

    fn below(&mut self, count: usize) -> usize {
        self.0.next_u32() as usize % count
    }

    fn word<'a>(&mut self, words: &'a str) -> &'a str {
        words.split(' ').nth(self.below(words.split(' ').count())).unwrap()
    }

    fn expression(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self.word(OPERANDS).into();
        }
        // Equal operands have equal types, which most operations need.
        let (first, inner) = (self.expression(depth - 1), self.below(depth));
        let second = if self.below(2) == 0 { first.clone() } else { self.expression(inner) };
        match self.below(8) {
            0..3 => {
                format!("({first}) {} ({second})", self.word("+ - * / % & | ^ << >> < == && ||"))
            }
            3 => {
                format!("{}({first}){}", self.word("- ~ ! "), self.word(" .x .yx .exp [1] [i] [K]"))
            }
            _ => {
                let arguments = &[&*first, &second, &first, &second][..1 + self.below(7) % 4];
                format!("{}({})", self.word(FUNCTIONS), arguments.join(", "))
            }
        }
    }
}

/// Whether a source compiles. If it does not, the error must be the source's and have a place.
fn compiles(text: &str) -> bool {
    let compile_all = |module: Module| {
        module.entry_points().try_for_each(|name| module.compile(name, &[]).map(drop))
    };
    let Err(error) = Module::named("a.wgsl", text).and_then(compile_all) else { return true };
    let line = error.message().strip_prefix("a.wgsl:").and_then(|rest| rest.split(':').next());
    assert!(line.is_some_and(|line| line.parse::<u32>().is_ok()), "{error}\nin:\n{text}");
    false
}

/// Splits a source into runs of letters and digits, and single other characters. Blanks stay attached.
fn tokens(text: &str) -> Vec<&str> {
    let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let runs = text
        .as_bytes()
        .chunk_by(|&a, &b| is_in_word(a) && is_in_word(b) || b.is_ascii_whitespace());
    runs.map(|run| str::from_utf8(run).unwrap()).collect()
}

#[test]
fn a_source_with_changed_tokens_compiles_or_is_refused_at_a_place() {
    let (mut random, mut valid) = (Random::new(), 0);
    for shader in SHADERS {
        assert!(compiles(shader));
        let original = tokens(shader);
        for _ in 0..700 {
            let mut changed = original.clone();
            let (at, other) = (random.below(changed.len()), random.below(changed.len()));
            match random.below(12) {
                0 => changed.truncate(at),
                1 => changed.swap(at, other),
                2 | 3 => changed.insert(at, random.word(STRAY)),
                4 | 5 => drop(changed.drain(at..original.len().min(at + 1 + other % 8))),
                _ => {
                    // A name for a name passes the parser, and so tests the checker.
                    let is_word = |token: &&str| token.starts_with(char::is_alphanumeric);
                    let new = original.iter().cycle().skip(other).copied().find(is_word).unwrap();
                    changed[at..]
                        .iter_mut()
                        .find(|old| is_word(old))
                        .into_iter()
                        .for_each(|old| *old = new);
                }
            }
            valid += usize::from(compiles(&changed.concat()));
        }
    }
    assert!((30..700).contains(&valid), "{valid} of the changed sources compile");
}

#[test]
fn a_random_expression_compiles_or_is_refused_at_a_place() {
    let mut random = Random::new();
    let attempt = |round: usize| {
        let body = format!("let value = {};", random.expression(1 + round % 3));
        usize::from(compiles(&source("enable f16, wgpu_f64; override K = 1u;", &body)))
    };
    let valid: usize = (0..4000).map(attempt).sum();
    assert!((400..3600).contains(&valid), "{valid} of the expressions compile");
}
