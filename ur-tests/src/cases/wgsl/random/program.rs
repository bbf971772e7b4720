//! A whole random program: its variables in every address space, its functions and its entry point, with the
//! contents of its bindings before a launch and after it.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

use super::collective::{Mailbox, Step, in_turn};
use super::generator::{Access, Generator, Language, Place, Scope};
use super::matrices::Matrices;
use super::model::{Code, Item, sequence};
use super::statements::{assign, atomic_operation};
use super::types::{Scalar, Type, U32, Value};
use crate::case::Checked;
use crate::expect::{ensure, same};

pub(super) const GROUPS: usize = 3;
const SIZES: [[usize; 3]; 8] =
    [[64, 1, 1], [16, 2, 1], [8, 3, 1], [5, 3, 1], [1, 1, 1], [33, 1, 1], [4, 2, 3], [32, 1, 2]];
/// The elements of a flat array that belong to each item.
const SHARE: usize = 4;
/// The elements of an array of atomics.
const ATOMICS: usize = 3;
/// The words that each item reports: its subgroup, its lane, its trace, and a cell of the workgroup's atomics.
const REPORT: usize = 4;

/// An array that is cut short, of which each item has `count` scalars at `address` in the model.
#[derive(Clone)]
struct Shared {
    address: usize,
    count: usize,
    ty: Type,
}

impl Shared {
    /// The addresses of the scalars that the item with this index would have, if the array were longer.
    fn missing(&self, index: usize) -> Range<usize> {
        let present = self.ty.count().saturating_sub(index * self.count).min(self.count);
        self.address + present..self.address + self.count
    }
}

/// An array of atomics at an address in the model, where each item applies the operation to its own zeros.
#[derive(Clone, Copy)]
struct Atomics(usize, Scalar, &'static str);

impl Atomics {
    fn total(self, items: &[Item]) -> Value {
        let Self(address, scalar, name) = self;
        let combine = atomic_operation(if name == "atomicSub" { "atomicAdd" } else { name });
        let cell = |at| items.iter().map(|item| item.memory[address + at]).fold(0, combine);
        (0..ATOMICS).map(|at| scalar.wrap_integer(cell(at))).collect()
    }

    /// A cell `$` as the word that an item reports, and the model of that.
    fn word(self) -> (&'static str, fn(i128) -> u32) {
        match self.1.bytes() {
            8 => ("u32($ ^ ($ >> 32))", |cell| (cell ^ cell >> 32) as u32),
            _ => ("u32(i32($))", |cell| cell as u32),
        }
    }
}

pub(super) struct Program {
    pub(super) source: String,
    /// The contents of the bindings, in the order of their slots.
    pub(super) bindings: Vec<Vec<u8>>,
    pub(super) immediates: Vec<u8>,
    #[cfg(test)]
    pub(super) immediate_type: Type,
    /// The number of statements that can be omitted.
    pub(super) statements: usize,
    pub(super) size: [usize; 3],
    memory: Value,
    /// The addresses of the item's local index, local id along y, workgroup and global index, and of its trace.
    ids: usize,
    trace: usize,
    body: Step,
    /// The arrays in storage, with their first contents, and the flat array in workgroup memory.
    stored: [(Shared, Value); 2],
    tile: Shared,
    /// In storage, and in workgroup memory.
    atomics: [Atomics; 2],
}

impl Generator {
    /// A variable that holds random values, and their bytes.
    fn input(&mut self, text: &str, ty: Type, access: Access) -> (Place, Value) {
        let value = ty.any(&mut self.random);
        (Place::new(text, self.allocate(&value), ty, access), value)
    }

    /// Declares what no statement writes, and returns it with the bytes of `input`, `settings` and `given`.
    fn inputs(&mut self, declarations: &mut String) -> (Vec<Place>, [Vec<u8>; 3]) {
        let (head, element) = (self.any_type(2, true), self.any_type(1, true));
        let words = Type::Scalar(self.number_type()).array(self.random.usize(5..14));
        let with_tail = |length| {
            Type::Struct(0, [head.clone(), words.clone(), element.clone().array(length)].into())
        };
        // The binding ends with the array, as the struct's padding would add elements to that.
        let bytes = |length| {
            let start = with_tail(1).layout().1[head.count() + words.count()].0;
            start + element.clone().array(length).layout().0
        };
        while bytes(self.tail_length) < with_tail(1).layout().0 {
            self.tail_length += 1;
        }
        let (whole, size) = (with_tail(self.tail_length), bytes(self.tail_length));
        let tail = element.clone().array(self.tail_length);
        let uniform = match self.language.extensions {
            true => self.any_type(2, true),
            false => Type::Vector(4, Scalar::I32).array(3),
        };
        let members = [U32, self.simple_type(true), uniform];
        let settings = self.structure(members.into());
        let members = [self.simple_type(true), U32, self.simple_type(true)];
        let given = self.structure(members.into());
        let table = self.any_type(1, false).array(self.random.usize(1..6));
        *declarations += &format!(
            "struct Input {{ head: {head}, words: {words}, tail: array<{element}> }}
            @group(0) @binding(0) var<storage> input: Input;
            @group(0) @binding(1) var<uniform> settings: {settings};
            var<immediate> given: {given};\n"
        );
        let variables = [
            ("input.head", head, Access::Read),
            ("input.words", words, Access::Read),
            ("input.tail", tail, Access::Table),
            ("settings", settings.clone(), Access::Read),
            ("given", given.clone(), Access::Read),
            ("TABLE", table.clone(), Access::Table),
        ];
        let (places, values): (_, Vec<_>) =
            variables.into_iter().map(|(text, ty, access)| self.input(text, ty, access)).unzip();
        *declarations += &format!("const TABLE = {};\n", table.literal(&values[5]));
        let mut input = whole.encode(&values[..3].concat());
        input.truncate(size);
        (places, [input, settings.encode(&values[3]), given.encode(&values[4])])
    }

    /// The item's part of an array for `items` items, which lacks `short` elements if it has any to spare.
    fn shared(
        &mut self,
        text: &str,
        own: Type,
        access: Access,
        items: usize,
        short: usize,
    ) -> (Place, Shared) {
        let (element, each) = if let Access::Share(_) = access {
            (own.parts()[0].clone(), SHARE)
        } else {
            (own.clone(), 1)
        };
        let (address, count) = (self.allocate(&vec![0; own.count()]), own.count());
        let ty = element.array((items * each).saturating_sub(short).max(1));
        (Place::new(text, address, own, access), Shared { address, count, ty })
    }

    fn atomics(&mut self, name: &str, space: &'static str, scalar: Scalar) -> Atomics {
        let operations = ["atomicAdd", "atomicSub", "atomicMax", "atomicMin", "atomicXor"];
        let operation = self.pick(&operations[..if scalar.is_float() { 2 } else { 5 }]);
        let address = self.allocate(&[0; ATOMICS]);
        let place =
            Place::new(name, address, Type::Scalar(scalar).array(ATOMICS), Access::Write(space));
        self.scope.atomics.push((place, operation));
        Atomics(address, scalar, operation)
    }

    /// Generates functions with no effect, and functions that take a pointer to a part of one of `written`.
    fn functions(&mut self, inputs: &[Place], written: &[Place]) -> Vec<String> {
        let large = self.pick(&[2, 8]);
        let function = |(statements, has_pointer): (usize, bool)| {
            let targets = written
                .iter()
                .filter(|place| matches!(place.access, Access::Write(_)) && place.ty.count() > 1);
            let targets = targets.filter(|place| {
                self.language.extensions || matches!(place.space(), Some("function" | "private"))
            });
            let target = self.random.choice(targets.collect::<Vec<_>>()).filter(|_| has_pointer);
            let pointer = target.and_then(|target| {
                let part = target.ty.parts().into_iter().find(|part| part.count() > 1);
                let part = part.filter(|_| self.language.extensions && self.random.bool());
                Some((target.space()?, part.unwrap_or_else(|| target.ty.clone())))
            });
            self.function(statements, inputs, pointer)
        };
        [(1, false), (2, true), (large, false), (10 - large, true)].map(function).into()
    }
}

impl Program {
    pub(super) fn new(seed: u64, language: &Language, omitted: &BTreeSet<usize>) -> Self {
        let size @ [across, down, deep] = SIZES[seed as usize % SIZES.len()];
        let (items, mut random) = (across * down * deep, Rng::with_seed(seed));
        let mut writer = Generator {
            tail_length: random.usize(4..8),
            random,
            language: language.clone(),
            scope: Scope::default(),
            memory: Vec::new(),
            structs: Vec::new(),
            functions: Vec::new(),
            calls_left: 0,
            statements: 0,
            omitted: omitted.clone(),
        };
        let mut declarations = String::new();
        let (inputs, [input, settings, immediates]) = writer.inputs(&mut declarations);

        let [private, of_group, state] =
            [false, false, true].map(|is_shared| writer.any_type(2, is_shared));
        let [tile, cells] = [(); 2].map(|()| Type::Scalar(writer.number_type()).array(SHARE));
        let (private, _) = writer.variable("private", private, Access::Write("private"));
        let (post, _) = writer.shared("post[own]", of_group, Access::Write("workgroup"), items, 0);
        let (own_tile, tile) =
            writer.shared("tile[own * 4 +", tile, Access::Share("workgroup"), items, 1);
        let (own_state, state) =
            writer.shared("state[global]", state, Access::Write("storage"), GROUPS * items, 2);
        let (own_cells, cells) =
            writer.shared("cells[global * 4 +", cells, Access::Share("storage"), GROUPS * items, 6);
        let mailboxes = [
            Mailbox {
                form: format!("post[$ % {}]", items + 1),
                barrier: "workgroupBarrier",
                own: post.clone(),
            },
            Mailbox {
                form: format!("state[in_group($ % {}, group)]", items + 1),
                barrier: "storageBarrier",
                own: own_state.clone(),
            },
        ];
        let mut written =
            vec![private.clone(), post.clone(), own_tile, own_state.clone(), own_cells.clone()];

        // The entry point's variables come first, as the functions take pointers to them.
        let ids = writer.allocate(&[0; 4]);
        let (trace, trace_address) = writer.variable("trace", U32, Access::Write("function"));
        writer.scope.variables = vec![trace.clone()];
        let names = ["own", "id.y", "group", "global"].into_iter().zip(ids..);
        writer
            .scope
            .variables
            .extend(names.map(|(name, address)| Place::new(name, address, U32, Access::Read)));
        writer.scope.variables.extend(inputs.iter().cloned());
        let mut start = Vec::new();
        for depth in [0, 0, 1, 2, 2] {
            let ty = writer.any_type(depth, false);
            let (place, declaration) = writer.declare(ty, true);
            written.push(place);
            start.push(declaration);
        }
        let scope = writer.scope.clone();
        let functions = writer.functions(&inputs, &written);
        (writer.scope, writer.calls_left) = (scope, 10);
        writer.scope.variables.extend(written.iter().cloned());
        let atomics = [
            writer.atomics("counts", "storage", language.atomics[0]),
            writer.atomics("tallies", "workgroup", language.atomics[1]),
        ];
        for place in [&private, &post] {
            let value = writer.value(&place.ty, 1);
            start.push(assign(place.clone(), value));
        }
        let start = start.into_iter().map(Step::from).collect();
        let matrices = language.subgroups.then(|| writer.matrices(items, ids + 2));
        let mut steps = vec![writer.steps(7, 1, ids + 2, &mailboxes, matrices.as_ref())];
        // Every program ends with each operation that few statements have.
        let rare =
            matrices.iter().map(|matrices| (writer.is_kept(), writer.matrix_operation(matrices)));
        steps.extend(rare.filter_map(|(is_kept, step)| is_kept.then_some(step)));
        steps.push(writer.atomics_in_turn().into());
        let end = written.iter().filter(|place| place.space() != Some("storage"));
        let end = end.filter_map(|place| {
            Some((writer.is_kept(), writer.trace(place.clone()))).filter(|pair| pair.0)
        });
        let end: Code<_> = sequence(end.map(|pair| pair.1).collect());
        let body = in_turn(vec![in_turn(start), in_turn(steps), end.into()]);

        let mut text = format!(
            "@compute @workgroup_size({across}, {down}, {deep}) fn main(
            @builtin(local_invocation_index) own: u32, @builtin(local_invocation_id) id: vec3u, @builtin(workgroup_id) groups: vec3u,
            {}) {{
            let group = groups.x;
            let global = group * {items} + own;
            var {trace} = 0u;
            {}workgroupBarrier();
            let tally = vec3(atomicLoad(&tallies[0]), atomicLoad(&tallies[1]), atomicLoad(&tallies[2]));
            out[global] = vec4({}, {trace}, {});
            }}\n",
            if language.subgroups { "@builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32" } else { "" },
            body.0,
            if language.subgroups { "subgroup, lane" } else { "0, 0" },
            atomics[1].word().0.replace('$', "tally[own]"),
            trace = trace.at.0,
        );
        // What nothing uses is left out, so that a reduced program is short.
        for (function, definition) in writer.functions.iter().zip(functions).rev() {
            if text.contains(&function.name) {
                text = definition + &text;
            }
        }
        declarations.extend(matrices.iter().map(Matrices::declarations));
        text = format!(
            "{declarations}@group(0) @binding(2) var<storage, read_write> state: array<{}>;
            @group(0) @binding(3) var<storage, read_write> cells: array<{}>;
            @group(0) @binding(4) var<storage, read_write> counts: array<atomic<{}>, {ATOMICS}>;
            @group(0) @binding(5) var<storage, read_write> out: array<vec4u>;
            var<private> {}: {};
            var<workgroup> post: array<{}, {items}>;
            var<workgroup> tile: {};
            var<workgroup> tallies: array<atomic<{}>, {ATOMICS}>;
            fn in_group(own: u32, group: u32) -> u32 {{ return select(~0u, group * {items} + own, own < {items}); }}
            {text}",
            own_state.ty, own_cells.ty.parts()[0], atomics[0].1, private.at.0, private.ty, post.ty, tile.ty, atomics[1].1,
        );
        for ty in writer.structs.iter().rev() {
            let members: Vec<_> =
                ty.parts().iter().enumerate().map(|(at, ty)| format!("m{at}: {ty}")).collect();
            if text.contains(&ty.to_string()) {
                text = format!("struct {ty} {{ {} }}\n{text}", members.join(", "));
            }
        }
        let has = |scalar| language.scalars.contains(&scalar);
        let directives = [
            (has(Scalar::F16), "f16"),
            (has(Scalar::F64), "wgpu_f64"),
            (language.subgroups, "subgroups"),
            (language.subgroups, "wgpu_cooperative_matrix"),
        ];
        let directives = directives
            .iter()
            .filter(|(is_used, _)| *is_used)
            .map(|(_, name)| format!("enable {name};\n"));

        let stored =
            [state, cells].map(|shared| (shared.clone(), shared.ty.any(&mut writer.random)));
        let [state, cells] = stored.each_ref().map(|(shared, value)| shared.ty.encode(value));
        Self {
            source: indented(&directives.chain([text]).collect::<String>()),
            bindings: [
                input,
                settings,
                state,
                cells,
                vec![0; atomics[0].1.bytes() * ATOMICS],
                vec![0; 4 * REPORT * GROUPS * items],
            ]
            .into_iter()
            .chain(matrices.iter().map(Matrices::binding))
            .collect(),
            immediates,
            #[cfg(test)]
            immediate_type: inputs[4].ty.clone(),
            statements: writer.statements,
            size,
            memory: writer.memory,
            ids,
            trace: trace_address,
            body,
            stored,
            tile,
            atomics,
        }
    }

    /// Runs the model, and compares it with what the bindings hold after a launch.
    pub(super) fn check(&self, found: &[Vec<u8>]) -> Checked {
        let reports: Vec<_> =
            found[5].as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let (reports, size) = (reports.as_chunks::<REPORT>().0, self.size.iter().product());
        let mut items: Vec<_> = reports
            .iter()
            .enumerate()
            .map(|(global, report)| self.item(global, [report[0], report[1]]))
            .collect();
        items.chunks_mut(size).for_each(|group| self.body.1(group));

        for (slot, (shared, _)) in (2..).zip(&self.stored) {
            let value = items.iter().flat_map(|item| item.load(Some(shared.address), shared.count));
            let (expected, mut found) =
                (shared.ty.encode(&value.collect::<Value>()), found[slot].clone());
            for (offset, scalar) in
                shared.ty.layout().1.into_iter().filter(|(_, scalar)| scalar.is_float())
            {
                // The model's zeros have no sign.
                if let [low @ .., sign @ 0x80] = &mut found[offset..][..scalar.bytes()]
                    && low.iter().all(|&byte| byte == 0)
                {
                    *sign = 0;
                }
            }
            same(format!("binding {slot}, of {}", shared.ty), &found, &expected)?;
        }
        same(
            "`counts`",
            &found[4],
            &Type::Scalar(self.atomics[0].1).array(ATOMICS).encode(&self.atomics[0].total(&items)),
        )?;
        for (group, (items, reports)) in items.chunks(size).zip(reports.chunks(size)).enumerate() {
            let tallies = self.atomics[1].total(items);
            for (own, (item, report)) in items.iter().zip(reports).enumerate() {
                let expected = [
                    item.memory[self.trace] as u32,
                    tallies.get(own).copied().map_or(0, self.atomics[1].word().1),
                ];
                let found = &report[2..];
                ensure!(
                    found == expected,
                    "item {own} of group {group} has the trace and tally {found:?}, not {expected:?}"
                );
            }
        }
        Ok(())
    }

    fn item(&self, global: usize, lane: [u32; 2]) -> Item {
        let [across, down, deep] = self.size;
        let (own, group) = (global % (across * down * deep), global / (across * down * deep));
        let mut item =
            Item { memory: self.memory.clone(), missing: vec![self.tile.missing(own)], lane };
        item.store(Some(self.ids), &[own, own / across % down, group, global].map(|id| id as i128));
        for (shared, value) in &self.stored {
            item.missing.push(shared.missing(global));
            item.store(
                Some(shared.address),
                value.chunks(shared.count).nth(global).unwrap_or_default(),
            );
        }
        item
    }
}

fn indented(text: &str) -> String {
    let mut depth = 0;
    let lines = text.lines().map(str::trim).map(|line| {
        depth -= usize::from(line.starts_with('}'));
        let indented = format!("{}{line}\n", "  ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
        indented
    });
    lines.collect()
}
