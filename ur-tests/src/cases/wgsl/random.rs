//! Seeded random programs. Each is written as WGSL and as closures at once, so all backends must agree
//! with one model, and so with each other.

use std::rc::Rc;

use fastrand::Rng;

use super::run;
use crate::case::Checked;
use crate::expect::{During, same};
use crate::{Case, Subject};

const VARIABLES: usize = 5;
const CELLS: usize = 6;
const INPUTS: usize = 50;
const GROUPS: usize = 3;
const SIZES: [[usize; 3]; 8] =
    [[64, 1, 1], [16, 2, 1], [8, 3, 1], [5, 3, 1], [1, 1, 1], [33, 1, 1], [4, 2, 3], [32, 1, 2]];

pub(super) fn cases() -> Vec<Case> {
    // More of them find more, for those who change the compiler.
    let count =
        std::env::var("UR_RANDOM_PROGRAMS").ok().and_then(|it| it.parse().ok()).unwrap_or(16_u64);
    let case = |first| {
        Case::new(format!("wgsl/random_programs_from_seed_{first}"), move |subject| {
            (first..first + 4).try_for_each(|seed| check(subject, seed))
        })
    };
    (0..count).step_by(4).map(case).collect()
}

/// One item's state.
#[derive(Clone, Default)]
struct Item {
    variables: [u32; VARIABLES],
    cells: [u32; CELLS],
    counters: Vec<u32>,
    /// Its index in the group, its second id there, its group and its global index.
    ids: [u32; 4],
    input: Rc<[u32]>,
}

#[derive(PartialEq)]
enum Flow {
    On,
    Break,
    Continue,
    Return,
}

/// A piece of WGSL, and what it does.
struct Piece<T>(String, Rc<dyn Fn(&mut Item) -> T>);

fn piece<T>(text: String, model: impl Fn(&mut Item) -> T + 'static) -> Piece<T> {
    Piece(text, Rc::new(model))
}

/// A statement after which the next one runs.
fn effect(text: String, run: impl Fn(&mut Item) + 'static) -> Piece<Flow> {
    piece(text, move |it| {
        run(it);
        Flow::On
    })
}

fn clamped(index: u32, length: usize) -> usize {
    (index as usize).min(length - 1)
}

type Operator = (&'static str, fn(u32, u32) -> u32);

const OPERATORS: [Operator; 17] = [
    ("(A + B)", u32::wrapping_add),
    ("(A - B)", u32::wrapping_sub),
    ("(A * B)", u32::wrapping_mul),
    ("(A / B)", |a, b| a.checked_div(b).unwrap_or(a)),
    ("(A % B)", |a, b| a.checked_rem(b).unwrap_or(0)),
    ("(A & B)", |a, b| a & b),
    ("(A | B)", |a, b| a | b),
    ("(A ^ B)", |a, b| a ^ b),
    ("(A << B)", u32::wrapping_shl),
    ("(A >> B)", u32::wrapping_shr),
    ("min(A, B)", u32::min),
    ("max(A, B)", u32::max),
    ("u32(i32(A) / i32(B))", |a, b| (a as i32).checked_div(b as i32).unwrap_or(a as i32) as u32),
    ("u32(i32(A) % i32(B))", |a, b| (a as i32).checked_rem(b as i32).unwrap_or(0) as u32),
    ("u32(i32(A) >> B)", |a, b| (a as i32).wrapping_shr(b) as u32),
    ("u32(f32(A & 255) * 0.5 + f32(B & 255))", |a, b| (a & 255) / 2 + (b & 255)),
    ("steps(A, B)", |a, b| (0..b % 5).find(|k| a.wrapping_add(*k) % 3 == 0).unwrap_or(a)),
];

struct Writer {
    random: Rng,
    loops: usize,
    /// Whether a `break` would leave a loop, and not a switch.
    in_loop: bool,
    may_return: bool,
}

impl Writer {
    /// It is never a constant expression, which would be an error where it overflows.
    fn value(&mut self, depth: u32) -> Piece<u32> {
        let at = self.random.usize(..);
        match self.random.u32(..if depth == 0 { 4 } else { 12 }) {
            0 => piece(format!("ids[{}]", at % 4), move |it| it.ids[at % 4]),
            1 if self.loops > 0 => {
                let at = at % self.loops;
                piece(format!("k{at}"), move |it| it.counters[at])
            }
            1..4 => piece(format!("v{}", at % VARIABLES), move |it| it.variables[at % VARIABLES]),
            4 => {
                let Piece(text, index) = self.value(depth - 1);
                piece(format!("cells[{text}]"), move |it| it.cells[clamped(index(it), CELLS)])
            }
            5 => {
                let Piece(text, index) = self.value(depth - 1);
                piece(format!("input[{text}]"), move |it| {
                    let at = clamped(index(it), INPUTS);
                    it.input[at]
                })
            }
            6 => {
                let (Piece(no, a), Piece(yes, b), Piece(test, holds)) =
                    (self.value(depth - 1), self.value(depth - 1), self.test(depth - 1));
                piece(
                    format!("select({no}, {yes}, {test})"),
                    move |it| if holds(it) { b(it) } else { a(it) },
                )
            }
            _ => {
                let ((form, apply), Piece(left, a), Piece(right, b)) = (
                    OPERATORS[at % OPERATORS.len()],
                    self.value(depth - 1),
                    self.operand(depth - 1),
                );
                piece(form.replace('A', &left).replace('B', &right), move |it| apply(a(it), b(it)))
            }
        }
    }

    fn operand(&mut self, depth: u32) -> Piece<u32> {
        let number = self.random.u32(1..10);
        if self.random.bool() {
            self.value(depth)
        } else {
            piece(format!("{number}u"), move |_| number)
        }
    }

    fn test(&mut self, depth: u32) -> Piece<bool> {
        let (Piece(left, a), Piece(right, b)) = (self.value(depth), self.operand(depth));
        match self.random.u32(..if depth == 0 { 4 } else { 6 }) {
            0 => piece(format!("({left} < {right})"), move |it| a(it) < b(it)),
            1 => piece(format!("(i32({left}) >= i32({right}))"), move |it| {
                a(it) as i32 >= b(it) as i32
            }),
            2 | 3 => {
                piece(format!("({left} % 3 == {right} % 3)"), move |it| a(it) % 3 == b(it) % 3)
            }
            kind => {
                let (Piece(left, a), Piece(right, b)) =
                    (self.test(depth - 1), self.test(depth - 1));
                let text = format!("({left} {} {right})", if kind == 4 { "&&" } else { "|| !" });
                piece(text, move |it| if kind == 4 { a(it) && b(it) } else { a(it) || !b(it) })
            }
        }
    }

    fn block(&mut self, depth: u32) -> Piece<Flow> {
        let all = Vec::from_iter((0..self.random.u32(1..4)).map(|_| self.statement(depth)));
        let text = format!("{{\n{}}}\n", String::from_iter(all.iter().map(|it| &*it.0)));
        piece(text, move |it| {
            all.iter()
                .map(|Piece(_, step)| step(it))
                .find(|flow| *flow != Flow::On)
                .unwrap_or(Flow::On)
        })
    }

    fn statement(&mut self, depth: u32) -> Piece<Flow> {
        let (at, Piece(text, value), Piece(test, holds)) =
            (self.random.usize(..VARIABLES), self.value(2), self.test(1));
        match self.random.u32(..if depth == 0 { 7 } else { 13 }) {
            0 if self.in_loop => piece(format!("if {test} {{ break; }}\n"), move |it| {
                if holds(it) { Flow::Break } else { Flow::On }
            }),
            1 if self.loops > 0 => piece(format!("if {test} {{ continue; }}\n"), move |it| {
                if holds(it) { Flow::Continue } else { Flow::On }
            }),
            2 if self.may_return => piece(format!("if {test} {{ return; }}\n"), move |it| {
                if holds(it) { Flow::Return } else { Flow::On }
            }),
            0..4 => effect(format!("v{at} = {text};\n"), move |it| it.variables[at] = value(it)),
            4 => effect(format!("v{at} = {at};\n"), move |it| it.variables[at] = at as u32),
            5 => effect(format!("stir(&v{at}, {text});\n"), move |it| {
                it.variables[at] = it.variables[at].wrapping_mul(3).wrapping_add(value(it));
            }),
            6 => effect(format!("cells[v{at} % 7] += {text};\n"), move |it| {
                let at = clamped(it.variables[at] % 7, CELLS);
                it.cells[at] = it.cells[at].wrapping_add(value(it));
            }),
            7..10 => {
                let (Piece(first, then), Piece(second, otherwise)) =
                    (self.block(depth - 1), self.block(depth - 1));
                piece(format!("if {test} {first} else {second}"), move |it| {
                    if holds(it) { then(it) } else { otherwise(it) }
                })
            }
            10 => {
                let in_loop = std::mem::take(&mut self.in_loop);
                let (Piece(first, some), Piece(second, others)) =
                    (self.block(depth - 1), self.block(depth - 1));
                self.in_loop = in_loop;
                let text = format!("switch {text} % 4 {{ default {second} case 0, 3 {first} }}\n");
                piece(text, move |it| if value(it) % 4 % 3 == 0 { some(it) } else { others(it) })
            }
            _ => self.repeat(depth),
        }
    }

    fn repeat(&mut self, depth: u32) -> Piece<Flow> {
        let (own, Piece(text, bound), in_loop) =
            (self.loops, self.operand(1), std::mem::replace(&mut self.in_loop, true));
        self.loops += 1;
        let Piece(block, body) = self.block(depth - 1);
        (self.loops, self.in_loop) = (own, in_loop);
        piece(format!("for (var k{own} = 0u; k{own} < {text} % 5; k{own}++) {block}"), move |it| {
            for round in 0.. {
                it.counters.truncate(own);
                it.counters.push(round);
                match if round < bound(it) % 5 { body(it) } else { Flow::Break } {
                    Flow::Break => break,
                    Flow::Return => return Flow::Return,
                    Flow::On | Flow::Continue => {}
                }
            }
            Flow::On
        })
    }
}

/// A few rounds of statements and an exchange through workgroup memory, and then more statements.
fn check(subject: &Subject, seed: u64) -> Checked {
    let [across, down, deep] = SIZES[seed as usize % SIZES.len()];
    let (items, mut writer) = (
        across * down * deep,
        Writer { random: Rng::with_seed(seed), loops: 0, in_loop: false, may_return: false },
    );
    let input = Rc::<[u32]>::from_iter(
        (0..INPUTS).map(|_| writer.random.u32(..) >> writer.random.u32(..32)),
    );
    let [Piece(before, first), Piece(between, second)] = [3, 2].map(|depth| writer.block(depth));
    let [Piece(sent, send), Piece(source, pick)] = [(); 2].map(|()| writer.value(2));
    writer.may_return = true;
    let Piece(after, last) = writer.block(3);
    let variables = String::from_iter(
        (0..VARIABLES).map(|at| format!("var v{at} = input[{at}] + ids[{at} % 4] * ({at} % 2);\n")),
    );
    let results = String::from_iter(
        (0..VARIABLES)
            .map(|at| format!("v{at}, "))
            .chain((0..CELLS).map(|at| format!("cells[{at}], "))),
    );
    let source = format!(
        "@group(0) @binding(0) var<storage> input: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<array<u32, {VARIABLES} + {CELLS}>>;
        var<workgroup> post: array<u32, {items}>;
        fn stir(it: ptr<function, u32>, more: u32) {{ *it = *it * 3 + more; }}
        fn steps(a: u32, b: u32) -> u32 {{ for (var k = 0u; k < b % 5; k++) {{ if (a + k) % 3 == 0 {{ return k; }} }} return a; }}
        @compute @workgroup_size({across}, {down}, {deep})
        fn main(@builtin(local_invocation_index) own: u32, @builtin(local_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {{
            let ids = vec4(own, id.y, group.x, group.x * {items} + own);
            var cells: array<u32, {CELLS}>;
            {variables}{before}
            for (var round = 0u; round < group.x; round++) {{
                post[own] = {sent};
                workgroupBarrier();
                v0 = post[{source}];
                {between}
                workgroupBarrier();
            }}
            out[ids.w] = array({results});
            {after}
            out[ids.w] = array({results});
        }}"
    );
    let mut expected = Vec::new();
    for group in 0..GROUPS {
        let mut all = Vec::from_iter((0..items).map(|own| {
            let ids = [own, own / across % down, group, group * items + own].map(|it| it as u32);
            let variables =
                std::array::from_fn(|at| input[at].wrapping_add(ids[at % 4] * (at as u32 % 2)));
            Item { variables, ids, input: Rc::clone(&input), ..Item::default() }
        }));
        all.iter_mut().for_each(|it| _ = first(it));
        for _ in 0..group {
            let post = Vec::from_iter(all.iter_mut().map(|it| send(it)));
            for it in &mut all {
                it.variables[0] = post[clamped(pick(it), items)];
                second(it);
            }
        }
        for mut it in all {
            let before = it.clone();
            let kept = if last(&mut it) == Flow::Return { before } else { it };
            expected.extend(kept.variables.into_iter().chain(kept.cells));
        }
    }
    let outcome = run(subject, &source, GROUPS, [&input, &vec![0; expected.len()]]);
    outcome
        .and_then(|[_, found]| same("the results", &found, &expected))
        .during(format!("seed {seed}, which is\n{source}\n"))
}
