//! The state of the generator of one program: its scope, its types, and references into its variables. The other
//! files add expressions, statements and the entry point.

use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;

use super::model::{Address, Code, Flow, Run, code};
use super::types::{Scalar, Type, U32, Value};

/// What a program may use.
#[derive(Clone)]
pub(super) struct Language {
    /// The numeric types.
    pub(super) scalars: Vec<Scalar>,
    /// The types of the atomics in storage, and of those in workgroup memory.
    pub(super) atomics: [Scalar; 2],
    /// Whether it has subgroup operations and cooperative matrices.
    pub(super) subgroups: bool,
    /// Whether it has pointer parameters of any kind, any layout for uniforms, and assignment to swizzles.
    pub(super) extensions: bool,
    /// Whether an atomic may have an index that is no constant.
    pub(super) indexed_atomics: bool,
}

/// How a variable can be accessed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    /// It is written too, and is in this address space.
    Write(&'static str),
    /// An array that is only read, and only by an index that is no constant.
    Table,
    /// The item's share of an array in this space. Its text ends with the `+` to which an index is added.
    Share(&'static str),
}

/// A variable, or a part of one.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) at: Code<Address>,
    pub(super) ty: Type,
    pub(super) access: Access,
}

impl Place {
    pub(super) fn new(text: impl Into<String>, address: usize, ty: Type, access: Access) -> Self {
        Self { at: code(text.into(), move |_| Some(address)), ty, access }
    }

    pub(super) fn space(&self) -> Option<&'static str> {
        match self.access {
            Access::Write(space) | Access::Share(space) => Some(space),
            Access::Read | Access::Table => None,
        }
    }

    pub(super) fn load(self) -> Code<Value> {
        let (Code(text, address), count) = (self.at, self.ty.count());
        code(text, move |item| {
            let address = address(item);
            item.load(address, count)
        })
    }

    pub(super) fn element(self, Code(index, run): Code<Value>) -> Self {
        let (Code(text, address), parts) = (self.at, self.ty.parts());
        let (text, access) = match self.access {
            Access::Share(space) => (format!("{text} u32({index})]"), Access::Write(space)),
            Access::Table => (format!("{text}[{index}]"), Access::Read),
            access => (format!("{text}[{index}]"), access),
        };
        let (length, stride) = (parts.len(), parts[0].count());
        let at = code(text, move |item| {
            let index = usize::try_from(run(item)[0]).ok().filter(|&index| index < length)?;
            Some(address(item)? + index * stride)
        });
        Self { at, ty: parts[0].clone(), access }
    }

    pub(super) fn member(self, index: usize) -> Self {
        let parts = self.ty.parts();
        let offset: usize = parts[..index].iter().map(Type::count).sum();
        let at = self.at.map(&format!("$.m{index}"), move |address| Some(address? + offset));
        Self { at, ty: parts[index].clone(), access: self.access }
    }
}

#[derive(Clone)]
pub(super) struct Function {
    pub(super) name: String,
    /// The address and the type of each parameter.
    pub(super) parameters: Vec<(usize, Type)>,
    /// The address, the space and the pointee of a last parameter. A function with none has no effects.
    pub(super) pointer: Option<(usize, &'static str, Type)>,
    pub(super) result: Type,
    pub(super) body: Run<Flow>,
}

/// What the statement that is being generated may do.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) variables: Vec<Place>,
    /// The loops' counters and the guarded indices.
    pub(super) counters: Vec<Place>,
    /// The arrays of atomics, each with its one operation.
    pub(super) atomics: Vec<(Place, &'static str)>,
    pub(super) can_break: bool,
    pub(super) can_continue: bool,
    pub(super) result: Option<Type>,
}

pub(super) struct Generator {
    pub(super) random: Rng,
    pub(super) language: Language,
    pub(super) scope: Scope,
    /// What each item's memory holds at the start.
    pub(super) memory: Value,
    pub(super) structs: Vec<Type>,
    pub(super) functions: Vec<Function>,
    /// The calls that the present function may still make, which bounds the program's size after inlining.
    pub(super) calls_left: usize,
    /// The length of the runtime-sized array `input.tail`.
    pub(super) tail_length: usize,
    /// The number of statements so far, and the numbers of those to leave out.
    pub(super) statements: usize,
    pub(super) omitted: BTreeSet<usize>,
}

pub(super) fn constant(text: String, number: i128) -> Code<Value> {
    code(text, move |_| vec![number])
}

impl Generator {
    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub(super) fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    pub(super) fn allocate(&mut self, value: &[i128]) -> usize {
        self.memory.extend(value);
        self.memory.len() - value.len()
    }

    /// A new variable that starts as zeros. Its name is the prefix and its address.
    pub(super) fn variable(&mut self, prefix: &str, ty: Type, access: Access) -> (Place, usize) {
        let address = self.allocate(&vec![0; ty.count()]);
        (Place::new(format!("{prefix}{address}"), address, ty, access), address)
    }

    /// Generates something in a scope of its own.
    pub(super) fn scoped<T>(&mut self, generate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let inner = generate(self);
        self.scope = outer;
        inner
    }

    pub(super) fn number_type(&mut self) -> Scalar {
        self.pick(&self.language.scalars.clone())
    }

    /// A scalar or a vector. Memory that the host shares has no `bool`.
    pub(super) fn simple_type(&mut self, is_shared: bool) -> Type {
        let scalar = if !is_shared && self.one_in(8) { Scalar::Bool } else { self.number_type() };
        Type::of(self.pick(&[1, 1, 1, 2, 3, 4, 4]), scalar)
    }

    pub(super) fn any_type(&mut self, depth: u32, is_shared: bool) -> Type {
        let ty = match self.random.u32(..if depth == 0 { 4 } else { 9 }) {
            3 => {
                let scalar = Some(self.number_type()).filter(|scalar| scalar.is_float());
                Type::Matrix(
                    self.random.usize(2..=4),
                    self.random.usize(2..=4),
                    scalar.unwrap_or(Scalar::F32),
                )
            }
            4 | 5 => self.any_type(depth - 1, is_shared).array(self.random.usize(1..=4)),
            6 => Type::Scalar(self.number_type()).array(self.random.usize(4..=9)),
            7 | 8 => {
                let members =
                    (0..self.random.usize(1..=3)).map(|_| self.any_type(depth - 1, is_shared));
                let members = members.collect();
                self.structure(members)
            }
            _ => self.simple_type(is_shared),
        };
        if ty.count() > 24 { self.any_type(depth, is_shared) } else { ty }
    }

    pub(super) fn structure(&mut self, members: Rc<[Type]>) -> Type {
        let ty = Type::Struct(self.structs.len(), members);
        self.structs.push(ty.clone());
        ty
    }

    /// A part of a type that is `wanted`, of a variable that is `suitable`, if there is one.
    pub(super) fn place(
        &mut self,
        depth: u32,
        suitable: &dyn Fn(&Place) -> bool,
        wanted: &dyn Fn(&Type) -> bool,
    ) -> Option<Place> {
        let is_whole = |place: &Place| matches!(place.access, Access::Read | Access::Write(_));
        let has_inside = |place: &Place| place.ty.parts().iter().any(|part| part.contains(wanted));
        let variables = self.scope.variables.iter().filter(|place| suitable(place));
        let variables =
            variables.filter(|place| is_whole(place) && wanted(&place.ty) || has_inside(place));
        let mut place = self.random.choice(variables.collect::<Vec<_>>())?.clone();
        while has_inside(&place) && (!is_whole(&place) || !wanted(&place.ty) || !self.one_in(3)) {
            let parts = place.ty.parts();
            place = if let Type::Struct(..) = place.ty {
                let members: Vec<_> =
                    (0..parts.len()).filter(|&at| parts[at].contains(wanted)).collect();
                place.member(self.pick(&members))
            } else {
                let index = self.index(&place, depth);
                place.element(index)
            };
        }
        Some(place)
    }

    /// An index into `place`, of a form whose range a compiler may know. Most are in bounds.
    pub(super) fn index(&mut self, place: &Place, depth: u32) -> Code<Value> {
        let length = place.ty.parts().len() as i128;
        let literal = self.random.i128(0..length);
        if place.access != Access::Table && self.one_in(if depth == 0 { 2 } else { 4 }) {
            return constant(literal.to_string(), literal);
        }
        let (is_share, near) = (matches!(place.access, Access::Share(_)), self.random.i128(0..3));
        if !is_share && !self.scope.counters.is_empty() && self.random.bool() {
            let counter = self.pick(&self.scope.counters.clone());
            let scalar = counter.ty.shape().map_or(Scalar::U32, |(_, scalar)| scalar);
            let (factor, step) = (self.pick(&[1, 1, 1, 2]), self.pick(&[0, 0, 1, 2, -1_i128]));
            let form = format!("$ * {factor} {} {}", if step < 0 { '-' } else { '+' }, step.abs());
            return counter.load().map(&form, move |k| vec![scalar.wrap(k[0] * factor + step)]);
        }
        let any = if depth == 0 { self.plain_number() } else { self.value(&U32, depth - 1) };
        let (form, apply): (_, fn(i128, i128, i128) -> i128) =
            match self.random.u32(..if is_share { 1 } else { 12 }) {
                0..5 => (format!("$ % {length}"), |x, length, _| x % length),
                5 | 6 => (format!("$ % {}", length + near), |x, length, near| x % (length + near)),
                7 => (format!("i32($) % {length}"), |x, length, _| Scalar::I32.wrap(x) % length),
                8 => (format!("min($, {})", length - 1 + near), |x, length, near| {
                    x.min(length - 1 + near)
                }),
                9 => (format!("($ & 3) + {near}"), |x, _, near| (x & 3) + near),
                10 => (format!("$ % {length} - {near}"), |x, length, near| {
                    Scalar::U32.wrap(x % length - near)
                }),
                _ => ("$".into(), |x, _, _| x),
            };
        any.map(&form, move |x| vec![apply(x[0], length, near)])
    }

    /// A `u32` variable, which takes no index. Every scope has one.
    pub(super) fn plain_number(&mut self) -> Code<Value> {
        let numbers = self.scope.variables.iter().filter(|place| place.ty == U32);
        self.pick(&numbers.cloned().collect::<Vec<_>>()).load()
    }
}
