//! Integer operators and built-ins, on every pair of edge values. The reference computes in 128
//! bits, so it never overflows where the shader wraps.

use super::{aliases, columns, each_item, run, table};
use crate::case::{Checked, named};
use crate::expect::{ensure, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    let all = [("u32", 32, false), ("i32", 32, true), ("u64", 64, false), ("i64", 64, true)];
    let tables = all.map(|(name, bits, signed)| {
        Case::new(format!("wgsl/operators_and_built_ins_of_{name}"), move |subject| {
            [1, 4]
                .into_iter()
                .try_for_each(|width| check(subject, Integer { name, bits, signed }, width))
        })
    });
    let others = named!["wgsl": a_negative_remainder, packed_integers, sums_of_packed_dot_products];
    [tables.to_vec(), others].concat()
}

#[derive(Clone, Copy)]
struct Integer {
    name: &'static str,
    bits: u32,
    signed: bool,
}

impl Integer {
    fn wrap(self, number: i128) -> i128 {
        let moved = number << (128 - self.bits);
        if self.signed {
            moved >> (128 - self.bits)
        } else {
            (moved as u128 >> (128 - self.bits)) as i128
        }
    }

    fn is_undividable(self, a: i128, b: i128) -> bool {
        b == 0 || self.wrap(a / b) != a / b
    }

    fn amount(self, b: i128) -> u32 {
        b as u32 % self.bits
    }
}

type Row = (&'static str, fn(Integer, [i128; 4]) -> i128);

const OPERATORS: &[Row] = &[
    ("a + b", |_, [a, b, ..]| a + b),
    ("a - b", |_, [a, b, ..]| a - b),
    ("a * b", |_, [a, b, ..]| a.wrapping_mul(b)),
    ("a / b", |ty, [a, b, ..]| if ty.is_undividable(a, b) { a } else { a / b }),
    ("a % b", |ty, [a, b, ..]| if ty.is_undividable(a, b) { 0 } else { a % b }),
    ("a / 7 + a % 8 + a / 16 + a % 3", |_, [a, ..]| a / 7 + a % 8 + a / 16 + a % 3),
    ("a & b", |_, [a, b, ..]| a & b),
    ("a | b", |_, [a, b, ..]| a | b),
    ("a ^ b", |_, [a, b, ..]| a ^ b),
    ("~a", |_, [a, ..]| !a),
    ("a << U(b)", |ty, [a, b, ..]| a << ty.amount(b)),
    ("a >> U(b)", |ty, [a, b, ..]| a >> ty.amount(b)),
    ("(a << U(5)) ^ (b >> U(31))", |_, [a, b, ..]| (a << 5) ^ (b >> 31)),
    ("a == b", |_, [a, b, ..]| (a == b).into()),
    ("a != b", |_, [a, b, ..]| (a != b).into()),
    ("a < b", |_, [a, b, ..]| (a < b).into()),
    ("a <= b", |_, [a, b, ..]| (a <= b).into()),
    ("a > b", |_, [a, b, ..]| (a > b).into()),
    ("a >= b", |_, [a, b, ..]| (a >= b).into()),
    ("a + 1 > a", |ty, [a, ..]| (ty.wrap(a + 1) > a).into()),
    ("(B(a) & !B(b)) | (B(c) == B(d))", |_, [a, b, c, d]| {
        (a != 0 && b == 0 || (c != 0) == (d != 0)).into()
    }),
    ("select(B(a), B(b), c < d)", |_, [a, b, c, d]| (if c < d { b } else { a } != 0).into()),
    ("select(a, b, c < d)", |_, [a, b, c, d]| if c < d { b } else { a }),
    ("abs(a)", |_, [a, ..]| a.abs()),
    ("min(a, b)", |_, [a, b, ..]| a.min(b)),
    ("max(a, b)", |_, [a, b, ..]| a.max(b)),
    ("clamp(a, min(b, c), max(b, c))", |_, [a, b, c, _]| a.clamp(b.min(c), b.max(c))),
    ("U(a)", |_, [a, ..]| (a as u32).into()),
    ("I(a)", |_, [a, ..]| (a as i32).into()),
];

const OF_SIGNED: &[Row] = &[("-a", |_, [a, ..]| -a), ("sign(a)", |_, [a, ..]| a.signum())];

const OF_32_BITS: &[Row] = &[
    ("countOneBits(a)", |_, [a, ..]| (a as u32).count_ones().into()),
    ("countLeadingZeros(a)", |_, [a, ..]| (a as u32).leading_zeros().into()),
    ("countTrailingZeros(a)", |_, [a, ..]| (a as u32).trailing_zeros().into()),
    ("reverseBits(a)", |_, [a, ..]| (a as u32).reverse_bits().into()),
    ("firstTrailingBit(a)", |_, [a, ..]| (0..32).find(|bit| a >> bit & 1 == 1).unwrap_or(-1)),
    ("firstLeadingBit(a)", |_, [a, ..]| {
        (0..32).rfind(|bit| (a >> bit & 1 == 1) != (a < 0)).unwrap_or(-1)
    }),
    ("extractBits(a, first(U(c)), first(U(d)))", |ty, [a, _, c, d]| match field(c, d) {
        (_, 0) => 0,
        (offset, bits) => Integer { bits, ..ty }.wrap(a >> offset),
    }),
    ("insertBits(a, b, first(U(c)), first(U(d)))", |_, [a, b, c, d]| {
        let (offset, bits) = field(c, d);
        let mask = ((1 << bits) - 1) << offset;
        a & !mask | b << offset & mask
    }),
];

fn field(offset: i128, count: i128) -> (u32, u32) {
    let offset = (offset as u32).min(32);
    (offset, (count as u32).min(32 - offset))
}

fn check(subject: &Subject, ty: Integer, width: usize) -> Checked {
    let (top, mut random) = (1 << (ty.bits - 1), fastrand::Rng::with_seed(1));
    let mut edges = vec![
        0,
        1,
        2,
        3,
        7,
        31,
        32,
        33,
        63,
        64,
        65,
        -1,
        -2,
        -7,
        top,
        top - 1,
        top + 1,
        1 << 31,
        0xffff,
    ];
    edges.extend((edges.len()..32).map(|_| i128::from(random.i64(..)) >> random.u32(..48)));
    // All components of a vector share one offset and one count.
    let fields: Vec<_> = (0..256)
        .map(|_| [(); 2].map(|()| if random.u8(..8) == 0 { -1 } else { random.i128(0..36) }))
        .collect();
    let operands =
        (0..1024).map(|at| [edges[at / 32], edges[at % 32], fields[at / 4][0], fields[at / 4][1]]);
    let operands: Vec<_> = operands.map(|set| set.map(|operand| ty.wrap(operand))).collect();
    let rows = [(true, OPERATORS), (ty.signed, OF_SIGNED), (ty.bits == 32, OF_32_BITS)];
    let rows: Vec<_> =
        rows.iter().filter(|(applies, _)| *applies).flat_map(|(_, rows)| *rows).collect();
    let head = format!(
        "{} fn first(all: U) -> u32 {{ return all{}; }}",
        aliases(ty.name, width),
        if width > 1 { ".x" } else { "" }
    );
    let source = table(
        &rows.iter().map(|row| row.0).collect::<Vec<_>>(),
        operands.len() / width,
        ["T", "T"],
        &head,
    );
    let size = ty.bits as usize / 8;
    let input = columns(&vec![operands.clone(); rows.len()])
        .into_iter()
        .flat_map(|operand| operand.to_le_bytes().into_iter().take(size));
    let input: Vec<_> = input.collect();
    let [_, output] =
        run(subject, &source, operands.len() / width / 32, [&input, &vec![0; input.len() / 4]])?;
    for ((formula, model), results) in rows.iter().zip(output.chunks(size * operands.len())) {
        for (&operands, bytes) in operands.iter().zip(results.chunks(size)) {
            let found = ty.wrap(bytes.iter().rfold(0, |all, &byte| all << 8 | i128::from(byte)));
            let expected = ty.wrap(model(ty, operands));
            ensure!(
                found == expected,
                "`{formula}` of {operands:?}, {width} wide, is {found}, not {expected}"
            );
        }
    }
    Ok(())
}

fn a_negative_remainder(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var<storage, read_write> out: array<i32>;
        @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) { out[id.x] = (i32(id.x) - 1) % 2; }";
    same("the remainders", &run(subject, source, 1, [&[9_i32; 4]])?[0], &[-1, 0, 1, 0])
}

fn packed_integers(subject: &Subject) -> Checked {
    fn pack(words: [u32; 4], each: fn(u32) -> u8) -> u32 {
        u32::from_le_bytes(words.map(each))
    }
    fn dot(a: u32, b: u32, widen: fn(u8) -> i32) -> u32 {
        a.to_le_bytes()
            .into_iter()
            .zip(b.to_le_bytes())
            .map(|(a, b)| widen(a) * widen(b))
            .sum::<i32>() as u32
    }
    type Row = (&'static str, fn([u32; 4]) -> u32);
    let rows: [Row; 10] = [
        ("pack4xU8(vec4(a, b, c, d))", |all| pack(all, |word| word as u8)),
        ("pack4xI8(vec4i(vec4(a, b, c, d)))", |all| pack(all, |word| word as u8)),
        ("pack4xU8Clamp(vec4(a, b, c, d))", |all| pack(all, |word| word.min(255) as u8)),
        ("pack4xI8Clamp(vec4i(vec4(a, b, c, d)))", |all| {
            pack(all, |word| (word as i32).clamp(-128, 127) as u8)
        }),
        ("unpack4xU8(a)[b % 4]", |[a, b, ..]| a.to_le_bytes()[b as usize % 4].into()),
        ("unpack4xI8(a)[b % 4]", |[a, b, ..]| a.to_le_bytes()[b as usize % 4] as i8 as u32),
        ("dot4U8Packed(a, b)", |[a, b, ..]| dot(a, b, i32::from)),
        ("dot4I8Packed(a, b)", |[a, b, ..]| dot(a, b, |byte| (byte as i8).into())),
        ("dot(vec2(a, b), vec2(c, d))", |[a, b, c, d]| {
            a.wrapping_mul(c).wrapping_add(b.wrapping_mul(d))
        }),
        (
            "u32(all(vec2(a, b) < vec2(c, d))) + 2 * u32(any(vec2(a, b) < vec2(c, d)))",
            |[a, b, c, d]| u32::from(a < c && b < d) + 2 * u32::from(a < c || b < d),
        ),
    ];
    let mut random = fastrand::Rng::with_seed(2);
    let operands: Vec<_> = (0..256)
        .map(|_| [(); 4].map(|()| (random.i32(..) >> (8 * random.u32(..4))) as u32))
        .collect();
    let (source, input) = (
        table(&rows.map(|row| row.0), 256, ["u32"; 2], ""),
        columns(&vec![operands.clone(); rows.len()]),
    );
    let [_, output] = run(subject, &source, 8, [&input, &vec![0; input.len() / 4]])?;
    let mut results = rows.iter().zip(output.chunks(256));
    results.try_for_each(|((formula, model), found)| {
        same(formula, found, &operands.iter().copied().map(model).collect::<Vec<_>>())
    })
}

/// Instructions for these take a sum to add to, which must wrap and keep its sign.
fn sums_of_packed_dot_products(subject: &Subject) -> Checked {
    const EDGES: [u32; 6] = [0x8080_8080, 0x7f7f_7f7f, !0, 0x80ff_7f01, 0x7fff_ffff, 0];
    let source = format!(
        "const EDGES = array<u32, 6>({});
        fn item(i: u32) -> u32 {{
            let a = EDGES[i % 6];
            let b = EDGES[i / 6 % 6];
            var signed = i32(EDGES[i / 36]);
            var unsigned = EDGES[i / 36];
            for (var k = 0u; k < 3; k++) {{
                signed += dot4I8Packed(a, b + k) + dot4I8Packed(b, 0x01ff807f);
                unsigned = dot4U8Packed(a + k, b) + unsigned - dot4U8Packed(a, a);
            }}
            return u32(signed) * 3 + unsigned;
        }}",
        EDGES.map(|edge| edge.to_string()).join(", ")
    );
    let dot = |a: u32, b: u32, widen: fn(u8) -> i64| -> i64 {
        a.to_le_bytes().into_iter().zip(b.to_le_bytes()).map(|(a, b)| widen(a) * widen(b)).sum()
    };
    each_item(subject, &source, |i| {
        let [a, b, start] = [i % 6, i / 6 % 6, i / 36].map(|at| EDGES[at as usize]);
        let (signed, unsigned) = (|byte| (byte as i8).into(), i64::from);
        let steps = (0..3).map(|k| {
            3 * (dot(a, b.wrapping_add(k), signed) + dot(b, 0x01ff_807f, signed))
                + dot(a.wrapping_add(k), b, unsigned)
                - dot(a, a, unsigned)
        });
        (4 * i64::from(start) + steps.sum::<i64>()) as u32
    })
}
