//! Seeded random programs. Each is generated both as WGSL and as Rust closures, so all backends
//! must agree with one model, and so with each other.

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
    // Whoever changes the compiler can ask for more programs, which find more faults.
    let count = std::env::var("UR_RANDOM_PROGRAMS")
        .ok()
        .and_then(|count| count.parse().ok())
        .unwrap_or(16_u64);
    let case = |first| {
        Case::new(format!("wgsl/random_programs_from_seed_{first}"), move |subject| {
            (first..first + 4).try_for_each(|seed| check(subject, seed))
        })
    };
    (0..count).step_by(4).map(case).collect()
}

/// The state of one item in the model.
#[derive(Clone, Default)]
struct Item {
    variables: [u32; VARIABLES],
    cells: [u32; CELLS],
    counters: Vec<u32>,
    /// The item's local index, its local id along y, its workgroup and its global index.
    ids: [u32; 4],
    input: Rc<[u32]>,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
    Return,
}

/// A fragment of WGSL, and the closure that models it.
struct Fragment<T>(String, Rc<dyn Fn(&mut Item) -> T>);

fn fragment<T>(text: String, model: impl Fn(&mut Item) -> T + 'static) -> Fragment<T> {
    Fragment(text, Rc::new(model))
}

/// A statement that does not change the flow of control.
fn effect(text: String, run: impl Fn(&mut Item) + 'static) -> Fragment<Flow> {
    fragment(text, move |item| {
        run(item);
        Flow::Next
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

struct Generator {
    random: Rng,
    loops: usize,
    /// Whether a `break` would leave a loop, and not a switch.
    in_loop: bool,
    may_return: bool,
}

impl Generator {
    /// Generates a `u32` expression. It is never a constant expression, whose overflow would be a
    /// compile error.
    fn value(&mut self, depth: u32) -> Fragment<u32> {
        let at = self.random.usize(..);
        match self.random.u32(..if depth == 0 { 4 } else { 12 }) {
            0 => fragment(format!("ids[{}]", at % 4), move |item| item.ids[at % 4]),
            1 if self.loops > 0 => {
                let at = at % self.loops;
                fragment(format!("k{at}"), move |item| item.counters[at])
            }
            1..4 => {
                fragment(format!("v{}", at % VARIABLES), move |item| item.variables[at % VARIABLES])
            }
            4 => {
                let Fragment(text, index) = self.value(depth - 1);
                fragment(format!("cells[{text}]"), move |item| {
                    item.cells[clamped(index(item), CELLS)]
                })
            }
            5 => {
                let Fragment(text, index) = self.value(depth - 1);
                fragment(format!("input[{text}]"), move |item| {
                    let at = clamped(index(item), INPUTS);
                    item.input[at]
                })
            }
            6 => {
                let (Fragment(no, a), Fragment(yes, b), Fragment(test, holds)) =
                    (self.value(depth - 1), self.value(depth - 1), self.test(depth - 1));
                fragment(format!("select({no}, {yes}, {test})"), move |item| {
                    if holds(item) { b(item) } else { a(item) }
                })
            }
            _ => {
                let ((form, apply), Fragment(left, a), Fragment(right, b)) = (
                    OPERATORS[at % OPERATORS.len()],
                    self.value(depth - 1),
                    self.operand(depth - 1),
                );
                fragment(form.replace('A', &left).replace('B', &right), move |item| {
                    apply(a(item), b(item))
                })
            }
        }
    }

    fn operand(&mut self, depth: u32) -> Fragment<u32> {
        let number = self.random.u32(1..10);
        if self.random.bool() {
            self.value(depth)
        } else {
            fragment(format!("{number}u"), move |_| number)
        }
    }

    fn test(&mut self, depth: u32) -> Fragment<bool> {
        let (Fragment(left, a), Fragment(right, b)) = (self.value(depth), self.operand(depth));
        match self.random.u32(..if depth == 0 { 4 } else { 6 }) {
            0 => fragment(format!("({left} < {right})"), move |item| a(item) < b(item)),
            1 => fragment(format!("(i32({left}) >= i32({right}))"), move |item| {
                a(item) as i32 >= b(item) as i32
            }),
            2 | 3 => fragment(format!("({left} % 3 == {right} % 3)"), move |item| {
                a(item) % 3 == b(item) % 3
            }),
            kind => {
                let (Fragment(left, a), Fragment(right, b)) =
                    (self.test(depth - 1), self.test(depth - 1));
                let text = format!("({left} {} {right})", if kind == 4 { "&&" } else { "|| !" });
                fragment(
                    text,
                    move |item| if kind == 4 { a(item) && b(item) } else { a(item) || !b(item) },
                )
            }
        }
    }

    fn block(&mut self, depth: u32) -> Fragment<Flow> {
        let all: Vec<_> = (0..self.random.u32(1..4)).map(|_| self.statement(depth)).collect();
        let text =
            format!("{{\n{}}}\n", all.iter().map(|statement| &*statement.0).collect::<String>());
        fragment(text, move |item| {
            all.iter()
                .map(|Fragment(_, step)| step(item))
                .find(|flow| *flow != Flow::Next)
                .unwrap_or(Flow::Next)
        })
    }

    fn statement(&mut self, depth: u32) -> Fragment<Flow> {
        let (at, Fragment(text, value), Fragment(test, holds)) =
            (self.random.usize(..VARIABLES), self.value(2), self.test(1));
        match self.random.u32(..if depth == 0 { 7 } else { 13 }) {
            0 if self.in_loop => fragment(format!("if {test} {{ break; }}\n"), move |item| {
                if holds(item) { Flow::Break } else { Flow::Next }
            }),
            1 if self.loops > 0 => fragment(format!("if {test} {{ continue; }}\n"), move |item| {
                if holds(item) { Flow::Continue } else { Flow::Next }
            }),
            2 if self.may_return => fragment(format!("if {test} {{ return; }}\n"), move |item| {
                if holds(item) { Flow::Return } else { Flow::Next }
            }),
            0..4 => {
                effect(format!("v{at} = {text};\n"), move |item| item.variables[at] = value(item))
            }
            4 => effect(format!("v{at} = {at};\n"), move |item| item.variables[at] = at as u32),
            5 => effect(format!("stir(&v{at}, {text});\n"), move |item| {
                item.variables[at] = item.variables[at].wrapping_mul(3).wrapping_add(value(item));
            }),
            6 => effect(format!("cells[v{at} % 7] += {text};\n"), move |item| {
                let at = clamped(item.variables[at] % 7, CELLS);
                item.cells[at] = item.cells[at].wrapping_add(value(item));
            }),
            7..10 => {
                let (Fragment(first, then), Fragment(second, otherwise)) =
                    (self.block(depth - 1), self.block(depth - 1));
                fragment(format!("if {test} {first} else {second}"), move |item| {
                    if holds(item) { then(item) } else { otherwise(item) }
                })
            }
            10 => {
                let in_loop = std::mem::take(&mut self.in_loop);
                let (Fragment(first, some), Fragment(second, others)) =
                    (self.block(depth - 1), self.block(depth - 1));
                self.in_loop = in_loop;
                let text = format!("switch {text} % 4 {{ default {second} case 0, 3 {first} }}\n");
                fragment(
                    text,
                    move |item| if value(item) % 4 % 3 == 0 { some(item) } else { others(item) },
                )
            }
            _ => self.repeat(depth),
        }
    }

    fn repeat(&mut self, depth: u32) -> Fragment<Flow> {
        let (own, Fragment(text, bound), in_loop) =
            (self.loops, self.operand(1), std::mem::replace(&mut self.in_loop, true));
        self.loops += 1;
        let Fragment(block, body) = self.block(depth - 1);
        (self.loops, self.in_loop) = (own, in_loop);
        fragment(
            format!("for (var k{own} = 0u; k{own} < {text} % 5; k{own}++) {block}"),
            move |item| {
                for round in 0.. {
                    item.counters.truncate(own);
                    item.counters.push(round);
                    match if round < bound(item) % 5 { body(item) } else { Flow::Break } {
                        Flow::Break => break,
                        Flow::Return => return Flow::Return,
                        Flow::Next | Flow::Continue => {}
                    }
                }
                Flow::Next
            },
        )
    }
}

/// Generates and checks one program: a few rounds of statements, each with an exchange through
/// workgroup memory, and then more statements.
fn check(subject: &Subject, seed: u64) -> Checked {
    let [across, down, deep] = SIZES[seed as usize % SIZES.len()];
    let (items, mut writer) = (
        across * down * deep,
        Generator { random: Rng::with_seed(seed), loops: 0, in_loop: false, may_return: false },
    );
    let input = Rc::<[u32]>::from_iter(
        (0..INPUTS).map(|_| writer.random.u32(..) >> writer.random.u32(..32)),
    );
    let [Fragment(before, first), Fragment(between, second)] =
        [3, 2].map(|depth| writer.block(depth));
    let [Fragment(sent, send), Fragment(source, pick)] = [(); 2].map(|()| writer.value(2));
    writer.may_return = true;
    let Fragment(after, last) = writer.block(3);
    let variables: String = (0..VARIABLES)
        .map(|at| format!("var v{at} = input[{at}] + ids[{at} % 4] * ({at} % 2);\n"))
        .collect();
    let results: String = (0..VARIABLES)
        .map(|at| format!("v{at}, "))
        .chain((0..CELLS).map(|at| format!("cells[{at}], ")))
        .collect();
    let source = format!(
        "@group(0) @binding(0) var<storage> input: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<array<u32, {VARIABLES} + {CELLS}>>;
        var<workgroup> post: array<u32, {items}>;
        fn stir(total: ptr<function, u32>, more: u32) {{ *total = *total * 3 + more; }}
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
        let mut all: Vec<_> = (0..items)
            .map(|own| {
                let ids =
                    [own, own / across % down, group, group * items + own].map(|id| id as u32);
                let variables =
                    std::array::from_fn(|at| input[at].wrapping_add(ids[at % 4] * (at as u32 % 2)));
                Item { variables, ids, input: Rc::clone(&input), ..Item::default() }
            })
            .collect();
        all.iter_mut().for_each(|item| _ = first(item));
        for _ in 0..group {
            let post: Vec<_> = all.iter_mut().map(|item| send(item)).collect();
            for item in &mut all {
                item.variables[0] = post[clamped(pick(item), items)];
                second(item);
            }
        }
        for mut item in all {
            let before = item.clone();
            let kept = if last(&mut item) == Flow::Return { before } else { item };
            expected.extend(kept.variables.into_iter().chain(kept.cells));
        }
    }
    let outcome = run(subject, &source, GROUPS, [&input, &vec![0; expected.len()]]);
    outcome
        .and_then(|[_, found]| same("the results", &found, &expected))
        .during(format!("seed {seed}, which is\n{source}\n"))
}
