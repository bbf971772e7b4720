//! Random statements and functions that one item runs by itself. They touch shared memory only in the item's own
//! part of it or by atomics whose order does not matter, so no program has a race.

use super::expressions::{converted, pointer_value};
use super::generator::{Access, Function, Generator, Place, Scope, constant};
use super::model::{Code, Flow, code, effect, sequence};
use super::types::{Scalar, Type, U32, Value};

fn is_written(place: &Place) -> bool {
    place.space().is_some()
}

pub(super) fn assign(place: Place, Code(text, value): Code<Value>) -> Code<Flow> {
    let Code(target, address) = place.at;
    effect(format!("{target} = {text};\n"), move |item| {
        let (address, value) = (address(item), value(item));
        item.store(address, &value);
    })
}

/// A statement of this form, which applies `apply` to each scalar of the place and of the value.
fn update(
    form: &str,
    place: Place,
    Code(text, value): Code<Value>,
    apply: fn(i128, i128) -> i128,
) -> Code<Flow> {
    let (Code(target, address), scalar) = (place.at, place.ty.layout().1[0].1);
    effect(form.replace("$0", &target).replace("$1", &text), move |item| {
        let (address, operand) = (address(item), value(item));
        let pairs = item.load(address, operand.len()).into_iter().zip(operand);
        item.store(
            address,
            &pairs
                .map(|(old, operand)| scalar.wrap_integer(apply(old, operand)))
                .collect::<Value>(),
        );
    })
}

pub(super) fn atomic_operation(name: &str) -> fn(i128, i128) -> i128 {
    match name {
        "atomicAdd" => |a, b| a + b,
        "atomicSub" => |a, b| a - b,
        "atomicMax" => i128::max,
        "atomicMin" => i128::min,
        _ => |a, b| a ^ b,
    }
}

/// What the pointer that is stored at `address` points to.
fn pointee(address: usize, ty: Type, space: &'static str) -> Place {
    let at = code(format!("(*p{address})"), move |item| usize::try_from(item.memory[address]).ok());
    Place { at, ty, access: Access::Write(space) }
}

impl Generator {
    /// Leaves a statement out if its number is among the omitted ones. That changes no later random choice.
    pub(super) fn is_kept(&mut self) -> bool {
        self.statements += 1;
        !self.omitted.contains(&(self.statements - 1))
    }

    pub(super) fn block(&mut self, count: usize, depth: u32) -> Code<Flow> {
        let statements = (0..count).map(|_| (self.is_kept(), self.statement(depth)));
        sequence(
            statements.filter_map(|(is_kept, statement)| is_kept.then_some(statement)).collect(),
        )
    }

    fn inner_block(&mut self, depth: u32) -> Code<Flow> {
        let count = self.random.usize(1..=3);
        self.block(count, depth - 1)
    }

    fn statement(&mut self, depth: u32) -> Code<Flow> {
        let statement = match self.random.u32(..if depth == 0 { 12 } else { 23 }) {
            0..3 => self.place(1, &is_written, &|_| true).map(|place| {
                let value = self.value(&place.ty, 2);
                assign(place, value)
            }),
            3 | 4 => self.compound_assignment(),
            5 => self.adjacent_stores(),
            6 => self.random.choice(self.scope.atomics.clone()).map(|array| self.atomic(array)),
            7 => self.call_with_pointer(),
            8 | 9 => self.exit(),
            10 if self.language.extensions => self.swizzle_assignment(),
            12..15 => Some(self.branch(depth)),
            15 => Some(self.switch(depth)),
            16..19 => Some(self.scoped(|this| this.counted_loop(depth))),
            19 => Some(self.scoped(|this| this.guard(depth))),
            20 | 21 => Some(self.scoped(|this| this.declaration(depth))),
            22 => self.scoped(|this| this.pointer_declaration(depth)),
            _ => None,
        };
        statement.unwrap_or_else(|| {
            let ty = self.simple_type(false);
            let value = self.value(&ty, 3);
            self.trace_value(&ty, value)
        })
    }

    /// Stirs every scalar of a place into the scope's first variable, so that a wrong value shows in the end.
    pub(super) fn trace(&mut self, place: Place) -> Code<Flow> {
        let count = place.ty.parts().len();
        match place.ty {
            Type::Scalar(scalar) => {
                let mut value = place.load();
                let scalar = if scalar.is_float() {
                    value = converted(value, 1, scalar, Scalar::I32);
                    Scalar::I32
                } else {
                    scalar
                };
                if scalar.bytes() == 8 {
                    value = value.map("$ ^ ($ >> 32)", |value| vec![value[0] ^ value[0] >> 32]);
                }
                let (trace, word) =
                    (self.scope.variables[0].clone(), converted(value, 1, scalar, Scalar::U32));
                update("$0 = $0 * 31 + $1;\n", trace, word, |trace, word| trace * 31 + word)
            }
            Type::Struct(..) => {
                sequence((0..count).map(|at| self.trace(place.clone().member(at))).collect())
            }
            _ => {
                let (counter, address) = self.variable("k", U32, Access::Read);
                let (name, Code(text, body)) =
                    (counter.at.0.clone(), self.trace(place.element(counter.load())));
                effect(
                    format!("for (var {name} = 0u; {name} < {count}; {name}++) {{\n{text}}}\n"),
                    move |item| {
                        for index in 0..count {
                            item.memory[address] = index as i128;
                            body(item);
                        }
                    },
                )
            }
        }
    }

    pub(super) fn trace_value(&mut self, ty: &Type, value: Code<Value>) -> Code<Flow> {
        let (place, _) = self.variable("c", ty.clone(), Access::Read);
        sequence(vec![assign(place.clone(), value).within("let $"), self.trace(place)])
    }

    fn compound_assignment(&mut self) -> Option<Code<Flow>> {
        let place =
            self.place(1, &is_written, &|ty| ty.shape().is_some_and(|shape| shape.1.is_integer()))?;
        let value = self.value(&place.ty, 2);
        Some(match self.random.u32(..4) {
            0 => update("$0 ^= $1;\n", place, value, |a, b| a ^ b),
            1 => update("$0 -= $1;\n", place, value, |a, b| a - b),
            2 if place.ty.count() == 1 => update("$0++;\n", place, value, |a, _| a + 1),
            _ => update("$0 += $1;\n", place, value, |a, b| a + b),
        })
    }

    /// Consecutive elements of an array of scalars, which a compiler may access as one.
    pub(super) fn adjacent(
        &mut self,
        count: usize,
        suitable: &dyn Fn(&Place) -> bool,
    ) -> Option<Vec<Place>> {
        let is_flat = |ty: &Type| matches!(ty, Type::Array(_, element) if matches!(**element, Type::Scalar(_)));
        let flat =
            self.scope.variables.iter().filter(|place| suitable(place) && is_flat(&place.ty));
        let array = self.random.choice(flat.collect::<Vec<_>>())?.clone();
        // Only what no statement writes keeps its value from one element to the next.
        let numbers =
            self.scope.variables.iter().filter(|place| place.ty == U32 && !is_written(place));
        let number = self.pick(&numbers.cloned().collect::<Vec<_>>()).load();
        let (step, shift) = (self.pick(&[1, 2, 4]), self.pick(&[0, 0, 0, 1, 2]));
        let starts = (array.ty.count() / step + 1) as i128;
        let cells = (0..count as i128).map(|at| {
            array.clone().element(match array.access {
                Access::Share(_) => constant(at.to_string(), at),
                _ => number
                    .clone()
                    .map(&format!("$ % {starts} * {step} - {shift} + {at}"), move |x| {
                        vec![Scalar::U32.wrap(x[0] % starts * step as i128 - shift + at)]
                    }),
            })
        });
        Some(cells.collect())
    }

    fn adjacent_stores(&mut self) -> Option<Code<Flow>> {
        let count = self.pick(&[2, 3, 4, 4]);
        let cells = self.adjacent(count, &is_written)?;
        let ty = Type::Vector(count, cells[0].ty.shape()?.1);
        let (value, (vector, _)) = (self.value(&ty, 2), self.variable("c", ty, Access::Read));
        let stores = (0..).zip(cells).map(|(at, cell)| {
            assign(cell, vector.clone().element(constant(at.to_string(), at)).load())
        });
        Some(sequence(
            [assign(vector.clone(), value).within("let $")].into_iter().chain(stores).collect(),
        ))
    }

    fn swizzle_assignment(&mut self) -> Option<Code<Flow>> {
        let place = self.place(1, &is_written, &|ty| matches!(ty, Type::Vector(..)))?;
        let (width, scalar) = place.ty.shape()?;
        let mut order: Vec<_> = (0..width).collect();
        self.random.shuffle(&mut order);
        order.truncate(self.random.usize(2..=width));
        let letters: String = order.iter().map(|&at| &"xyzw"[at..=at]).collect();
        let (Code(target, address), Code(text, value)) =
            (place.at, self.value(&Type::Vector(order.len(), scalar), 2));
        Some(effect(format!("{target}.{letters} = {text};\n"), move |item| {
            let (address, value) = (address(item), value(item));
            for (at, number) in order.iter().zip(value) {
                item.store(address.map(|address| address + at), &[number]);
            }
        }))
    }

    /// An operation on each array of atomics.
    pub(super) fn atomics_in_turn(&mut self) -> Code<Flow> {
        let arrays = self.scope.atomics.clone().into_iter();
        let statements = arrays.map(|array| (self.is_kept(), self.atomic(array)));
        sequence(
            statements.filter_map(|(is_kept, statement)| is_kept.then_some(statement)).collect(),
        )
    }

    fn atomic(&mut self, (array, name): (Place, &'static str)) -> Code<Flow> {
        let index = self.index(&array, 1);
        let cell = array.element(if self.language.indexed_atomics {
            index
        } else {
            constant("1".into(), 1)
        });
        let value = self.value(&cell.ty, 1);
        update(&format!("{name}(&$0, $1);\n"), cell, value, atomic_operation(name))
    }

    fn call_with_pointer(&mut self) -> Option<Code<Flow>> {
        let functions = self
            .functions
            .iter()
            .filter(|function| function.pointer.is_some() && self.calls_left > 0);
        let function = self.random.choice(functions.collect::<Vec<_>>())?.clone();
        let (_, space, ty) = function.pointer.clone()?;
        let extensions = self.language.extensions;
        // Without the extension, a pointer argument is to a whole variable.
        let suitable =
            |place: &Place| place.space() == Some(space) && (extensions || place.ty == ty);
        let target = self.place(1, &suitable, &|part| *part == ty)?;
        let result = self.call(&function, Some(target.at), 1);
        Some(self.trace_value(&function.result, result))
    }

    fn exit(&mut self) -> Option<Code<Flow>> {
        let Code(text, run) = match self.random.u32(..3) {
            0 if self.scope.can_break => code("break".into(), |_| Flow::Break),
            1 if self.scope.can_continue => code("continue".into(), |_| Flow::Continue),
            _ => self.value(&self.scope.result.clone()?, 1).map("return $", Flow::Return),
        };
        let Code(test, holds) = self.condition();
        Some(code(format!("if {test} {{ {text}; }}\n"), move |item| {
            if holds(item) { run(item) } else { Flow::Next }
        }))
    }

    fn branch(&mut self, depth: u32) -> Code<Flow> {
        let (Code(test, holds), Code(first, then)) = (self.condition(), self.inner_block(depth));
        let count = self.random.usize(..3);
        let Code(second, otherwise) = self.block(count, depth - 1);
        code(format!("if {test} {{\n{first}}} else {{\n{second}}}\n"), move |item| {
            if holds(item) { then(item) } else { otherwise(item) }
        })
    }

    fn switch(&mut self, depth: u32) -> Code<Flow> {
        let Code(text, selector) = self.value(&U32, 1);
        let [Code(first, some), Code(second, others)] = self.scoped(|this| {
            this.scope.can_break = true;
            [(); 2].map(|()| this.inner_block(depth))
        });
        let text = format!(
            "switch {text} % 5 {{\ndefault {{\n{second}}}\ncase 0, 3 {{\n{first}}}\ncase 4 {{}}\n}}\n"
        );
        code(text, move |item| {
            let flow = match selector(item)[0] % 5 {
                0 | 3 => some(item),
                4 => Flow::Next,
                _ => others(item),
            };
            if flow == Flow::Break { Flow::Next } else { flow }
        })
    }

    /// A small `u32` that a loop or a guard compares with.
    fn bound(&mut self) -> Code<Value> {
        let literal = self.random.i128(1..=6);
        match self.random.u32(..3) {
            0 => constant(format!("{literal}u"), literal),
            1 => self.array_length(),
            _ => self.value(&U32, 1).map("($ % 5)", |value| vec![value[0] % 5]),
        }
    }

    fn counted_loop(&mut self, depth: u32) -> Code<Flow> {
        let (scalar, step) = (self.pick(&[Scalar::U32, Scalar::I32]), self.pick(&[1, 1, 2, 3]));
        let first = self.random.i128(0..3) - i128::from(scalar == Scalar::I32);
        let (bound, is_inclusive) =
            (converted(self.bound(), 1, Scalar::U32, scalar), self.one_in(4));
        let (counter, address) = self.variable("k", Type::Scalar(scalar), Access::Read);
        let (k, Code(limit, bound)) = (counter.at.0.clone(), bound);
        self.scope.counters.push(counter.clone());
        self.scope.variables.push(counter);
        (self.scope.can_break, self.scope.can_continue) = (true, true);
        let (Code(block, body), tests_last) = (self.inner_block(depth), self.one_in(4));
        let (start, test) =
            (format!("var {k} = {scalar}({first})"), if is_inclusive { "<=" } else { "<" });
        let text = if tests_last {
            format!(
                "{start};\nloop {{\n{block}continuing {{ {k} += {step}; break if !({k} {test} {limit}); }}\n}}\n"
            )
        } else {
            format!("for ({start}; {k} {test} {limit}; {k} += {step}) {{\n{block}}}\n")
        };
        code(text, move |item| {
            for index in (first..).step_by(step) {
                item.memory[address] = index;
                let is_due = tests_last && index == first
                    || index < bound(item)[0] + i128::from(is_inclusive);
                match if is_due { body(item) } else { Flow::Break } {
                    Flow::Break => break,
                    Flow::Next | Flow::Continue => {}
                    flow @ Flow::Return(_) => return flow,
                }
            }
            Flow::Next
        })
    }

    /// A block that runs only for an index below a bound, and then tends to use that index.
    fn guard(&mut self, depth: u32) -> Code<Flow> {
        let (scalar, slack) =
            (self.pick(&[Scalar::U32, Scalar::U32, Scalar::I32]), self.pick(&[0, 0, 1, 2]));
        let index = self
            .value(&Type::Scalar(scalar), 1)
            .map("$ % 9 - 1", move |value| vec![scalar.wrap(value[0] % 9 - 1)]);
        let Code(limit, bound) = converted(self.bound(), 1, Scalar::U32, scalar);
        let (counter, address) = self.variable("g", Type::Scalar(scalar), Access::Read);
        self.scope.counters = vec![counter.clone()];
        let Code(block, body) = self.inner_block(depth);
        let guarded =
            code(format!("if {} + {slack} < {limit} {{\n{block}}}\n", counter.at.0), move |item| {
                if scalar.wrap(item.memory[address] + slack) < bound(item)[0] {
                    body(item)
                } else {
                    Flow::Next
                }
            });
        sequence(vec![assign(counter, index).within("let $"), guarded])
    }

    /// Declares a variable, or a constant, and adds it to the scope.
    pub(super) fn declare(&mut self, ty: Type, is_variable: bool) -> (Place, Code<Flow>) {
        let value = match self.one_in(3) && is_variable {
            true => None,
            false => Some(self.value(&ty, 1)),
        };
        let access = if is_variable { Access::Write("function") } else { Access::Read };
        let (place, address) =
            self.variable(if is_variable { "v" } else { "c" }, ty.clone(), access);
        self.scope.variables.push(place.clone());
        let statement = match value {
            Some(value) => {
                assign(place.clone(), value).within(if is_variable { "var $" } else { "let $" })
            }
            None => effect(format!("var {}: {ty};\n", place.at.0), move |item| {
                item.store(Some(address), &vec![0; ty.count()])
            }),
        };
        (place, statement)
    }

    fn declaration(&mut self, depth: u32) -> Code<Flow> {
        let (ty, is_variable) = (self.any_type(2, false), !self.one_in(3));
        let (place, declaration) = self.declare(ty, is_variable);
        self.scope.variables.extend(vec![place.clone(); 5]);
        sequence(vec![declaration, self.inner_block(depth), self.trace(place)]).within("{\n$}\n")
    }

    fn pointer_declaration(&mut self, depth: u32) -> Option<Code<Flow>> {
        // A pointer cannot point into a vector.
        let target = self.place(1, &is_written, &|ty| !matches!(ty, Type::Scalar(_)))?;
        let (pointer, address) = self.variable("p", U32, Access::Read);
        self.scope.variables.extend(vec![pointee(address, target.ty.clone(), target.space()?); 5]);
        Some(sequence(vec![
            assign(pointer, pointer_value(target.at)).within("let $"),
            self.inner_block(depth),
        ]))
    }

    /// Generates a function of this many statements, and returns its text. It sees what `globals` has, and writes
    /// only its own variables and through its pointer, so that no pointer is an alias of anything.
    pub(super) fn function(
        &mut self,
        statements: usize,
        globals: &[Place],
        pointer: Option<(&'static str, Type)>,
    ) -> String {
        let name = format!("function{}", self.functions.len());
        let result = if self.random.bool() { U32 } else { self.any_type(1, false) };
        let (trace, _) = self.variable("trace", U32, Access::Write("function"));
        let mut scope = Scope {
            variables: vec![trace.clone()],
            result: Some(result.clone()),
            ..Scope::default()
        };
        let (mut heads, mut parameters) = (Vec::new(), Vec::new());
        for ty in [U32, self.any_type(1, false)] {
            let (place, address) = self.variable("a", ty.clone(), Access::Read);
            heads.push(format!("{}: {ty}", place.at.0));
            parameters.push((address, ty));
            scope.variables.extend(vec![place; 2]);
        }
        let pointer = pointer.map(|(space, ty)| (self.allocate(&[0]), space, ty));
        if let Some((address, space, ty)) = &pointer {
            let mode = if *space == "storage" { ", read_write" } else { "" };
            heads.push(format!("p{address}: ptr<{space}, {ty}{mode}>"));
            scope.variables.extend(vec![pointee(*address, ty.clone(), space); 3]);
        }
        scope.variables.extend_from_slice(globals);
        (self.scope, self.calls_left) = (scope, 2);
        let start = assign(trace.clone(), self.scope.variables[1].clone().load()).within("var $");
        let ty = self.any_type(2, false);
        let (local, declaration) = self.declare(ty, true);
        let (block, end) = (self.block(statements, 2), self.trace(local));
        let value = if result == U32 { trace.load() } else { self.value(&result, 2) };
        let Code(text, body) =
            sequence(vec![start, declaration, block, end, value.map("return $;\n", Flow::Return)]);
        let text = format!("fn {name}({}) -> {result} {{\n{text}}}\n", heads.join(", "));
        self.functions.push(Function { name, parameters, pointer, result, body });
        text
    }
}
