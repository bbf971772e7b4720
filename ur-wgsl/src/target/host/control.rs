//! Statements: the loops over the batches, and branches under masks.

use std::collections::HashMap;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, Block, InstBuilder, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch, Variable};
use smallvec::SmallVec;

use super::lanes::{Batch, FIXED, Held, PLAIN, Parts, part_type, scalar_type};
use super::layout::{Layout, starts_epoch};
use super::memory::{Access, Cells};
use crate::front::{Checked, fail};
use crate::ir::{
    Address, Atomic, Input, Kernel, Label, Level, Op, Space, Stmt, Ty, Value, Var, any, assigned,
};
use crate::pass::uniformity::{self, Levels, View};

/// Before the buffers, a call's numbers have the group's id and the grid's size.
const FIRST_ARGUMENT: usize = 6;

#[derive(Clone)]
enum Known {
    Input(Input),
    /// In registers during this epoch, and afterwards in the frame.
    Computed(Held, usize),
}

/// Where a break leads, and the lanes that wait there if some can leave before others.
#[derive(Clone, Copy)]
struct Exit(Block, Option<Variable>);

struct Translator<'a> {
    batch: Batch<'a>,
    kernel: &'a Kernel,
    layout: &'a Layout,
    levels: [&'a Levels; 2],
    numbers: clif::Value,
    table: clif::Value,
    /// The batch's number, and its frame.
    index: clif::Value,
    frame: clif::Value,
    epoch: usize,
    values: HashMap<usize, Known>,
    vars: HashMap<usize, SmallVec<[Variable; 4]>>,
    /// The lanes that have left each label which they can leave apart.
    waiting: HashMap<Label, Variable>,
    exits: HashMap<Label, Exit>,
    /// Where to go on when no lane is left, the nearest place last.
    rejoins: Vec<Block>,
    /// The start of each stretch between barriers, and the block that takes the number of the next.
    stretches: Vec<Block>,
    next_batch: Block,
}

pub(super) fn translate(
    kernel: &Kernel,
    layout: &Layout,
    function: &mut clif::Function,
    target: TargetFrontendConfig,
) -> Checked {
    let language = uniformity::analyse(kernel, View::Language);
    let lockstep = uniformity::analyse(kernel, View::Lanes(layout.lanes, &language));
    if let Some((_, span)) = language.fault.or(lockstep.fault) {
        fail!(span, "on the host, this cannot be shown to be in uniform control flow");
    }
    let mut context = FunctionBuilderContext::new();
    let mut out = FunctionBuilder::new(function, &mut context);
    let [entry, top, dispatch, next_batch, start] = [(); 5].map(|()| out.create_block());
    out.append_block_params_for_function_params(entry);
    let [numbers, table, scratch] = [0, 1, 2].map(|at| out.block_params(entry)[at]);
    let [index, stretch] = [(); 2].map(|()| out.append_block_param(top, types::I64));
    out.switch_to_block(entry);
    let zero = out.ins().iconst(types::I64, 0);
    out.ins().jump(top, &[zero.into(), zero.into()]);

    out.switch_to_block(top);
    let frame = out.ins().imul_imm_u(index, layout.frame_step as i64);
    let frame = out.ins().iadd(scratch, frame);
    let frame = out.ins().iadd_imm_u(frame, layout.first_frame as i64);
    let (mask, is_full) =
        (out.declare_var(types::I32), kernel.items().is_multiple_of(layout.lanes));
    let (values, vars, waiting, exits, rejoins) = Default::default();
    let batch = Batch { out, lanes: layout.lanes, mask, is_full, scratch };
    let (levels, stretches) = ([&language, &lockstep], vec![start]);
    let mut translator = Translator {
        batch,
        kernel,
        layout,
        levels,
        numbers,
        table,
        index,
        frame,
        epoch: 0,
        values,
        vars,
        waiting,
        exits,
        rejoins,
        stretches,
        next_batch,
    };
    translator.reset();
    translator.jump(dispatch, start);
    translator.list(&kernel.body);
    let Translator { batch: Batch { mut out, .. }, stretches, .. } = translator;
    let last = out.ins().iconst(types::I64, stretches.len() as i64);
    out.ins().jump(next_batch, &[last.into()]);

    // All batches end a stretch at the same barrier, and the last one starts the next stretch.
    let (following, wrap, end) =
        (out.append_block_param(next_batch, types::I64), out.create_block(), out.create_block());
    out.switch_to_block(next_batch);
    let index = out.ins().iadd_imm_u(index, 1);
    let more = out.ins().icmp_imm_u(IntCC::UnsignedLessThan, index, i64::from(layout.batches));
    out.ins().brif(more, top, &[index.into(), stretch.into()], wrap, &[]);
    out.switch_to_block(wrap);
    let more = out.ins().icmp_imm_u(IntCC::UnsignedLessThan, following, stretches.len() as i64);
    out.ins().brif(more, top, &[zero.into(), following.into()], end, &[]);
    out.switch_to_block(end);
    out.ins().return_(&[]);
    out.switch_to_block(dispatch);
    let mut switch = Switch::new();
    (1..).zip(&stretches[1..]).for_each(|(number, &block)| switch.set_entry(number, block));
    switch.emit(&mut out, stretch, start);
    out.seal_all_blocks();
    out.finalize(target);
    Ok(())
}

impl Translator<'_> {
    /// Ends the current block, and goes on writing in `next`.
    fn jump(&mut self, to: Block, next: Block) {
        self.batch.out.ins().jump(to, &[]);
        self.batch.out.switch_to_block(next);
    }

    fn branch(&mut self, condition: clif::Value, then: Block, otherwise: Block) {
        self.batch.out.ins().brif(condition, then, &[], otherwise, &[]);
        self.batch.out.switch_to_block(then);
    }

    fn block(&mut self) -> Block {
        self.batch.out.create_block()
    }

    fn set_mask(&mut self, mask: clif::Value) {
        self.batch.out.def_var(self.batch.mask, mask);
    }

    /// Starts a batch's turn: all its items are active, and no register holds anything.
    fn reset(&mut self) {
        let (batch, Layout { lanes, batches, .. }) = (&mut self.batch, self.layout);
        let in_last = self.kernel.items() - (batches - 1) * lanes;
        let [all, some, none] = [batch.all_lanes(), (1 << in_last) - 1, 0].map(|it| batch.int(it));
        let is_last = batch.out.ins().icmp_imm_u(IntCC::Equal, self.index, i64::from(batches - 1));
        let mask = batch.select(is_last, some, all);
        batch.out.def_var(batch.mask, mask);
        for label in (0..self.kernel.counts.labels)
            .filter(|&label| self.levels[1].labels[label] == Level::Item)
        {
            let variable = *self.waiting.entry(label).or_insert(batch.out.declare_var(types::I32));
            batch.out.def_var(variable, none);
        }
        for var in assigned(&self.kernel.body)
            .into_iter()
            .filter(|var| !self.layout.vars.contains_key(&var.id))
        {
            let zero = batch.constant(var.ty, 0);
            let is_vector = self.levels[1].vars[var.id] == Level::Item;
            let (ty, zeros) = match is_vector {
                true => (part_type(var.ty), batch.parts(&Held::Same(zero), var.ty)),
                false => (scalar_type(var.ty), Parts::from_elem(zero, 1)),
            };
            let variables = self.vars.entry(var.id).or_default();
            for zero in zeros {
                variables.push(batch.out.declare_var(ty));
                batch.out.def_var(variables[variables.len() - 1], zero);
            }
        }
    }

    fn number(&mut self, ty: clif::Type, at: usize) -> clif::Value {
        let number = self.batch.out.ins().load(types::I64, FIXED, self.numbers, 8 * at as i32);
        if ty == types::I64 { number } else { self.batch.out.ins().ireduce(ty, number) }
    }

    fn input(&mut self, input: Input) -> Held {
        let Layout { lanes, batches, .. } = *self.layout;
        match input {
            Input::Group(axis) => Held::Same(self.number(types::I32, axis)),
            Input::Groups(axis) => Held::Same(self.number(types::I32, 3 + axis)),
            Input::Word(word) => {
                Held::Same(self.number(types::I32, FIRST_ARGUMENT + self.kernel.buffers() + word))
            }
            Input::Lane => Held::Run(self.batch.int(0)),
            Input::Item(axis) => {
                let (out, offset) = (&mut self.batch.out, 4 * axis * (lanes * batches) as usize);
                let own = out.ins().imul_imm_u(self.index, i64::from(4 * lanes));
                let ids = out.ins().iadd(self.table, own);
                if !self.kernel.size[0].is_multiple_of(lanes) {
                    return Held::Parts(self.batch.load_parts(Ty::U32, FIXED, ids, offset));
                }
                let first = out.ins().load(types::I32, FIXED, ids, offset as i32);
                if axis == 0 { Held::Run(first) } else { Held::Same(first) }
            }
            _ => unreachable!("the profile has no {input:?}"),
        }
    }

    fn held(&mut self, value: Value) -> Held {
        let (ty, id) = match value {
            Value::Constant(ty, bits) => return Held::Same(self.batch.constant(ty, bits)),
            Value::Computed(ty, id) => (ty, id),
        };
        match self.values[&id].clone() {
            Known::Input(input) => self.input(input),
            Known::Computed(held, epoch) if epoch == self.epoch => held,
            Known::Computed(held, _) => {
                let offset = self.layout.values[&id];
                let mut scalar = |at: usize| {
                    self.batch.out.ins().load(
                        scalar_type(ty),
                        PLAIN,
                        self.frame,
                        (offset + 4 * at) as i32,
                    )
                };
                match held {
                    Held::Same(_) => Held::Same(scalar(0)),
                    Held::Run(_) => Held::Run(scalar(0)),
                    Held::Clamped(..) => Held::Clamped(scalar(0), scalar(1)),
                    Held::Parts(_) => {
                        Held::Parts(self.batch.load_parts(ty, PLAIN, self.frame, offset))
                    }
                }
            }
        }
    }

    fn define(&mut self, id: usize, held: Held) {
        if let Some(&offset) = self.layout.values.get(&id) {
            let registers = match held {
                Held::Same(one) | Held::Run(one) => &[one][..],
                Held::Clamped(first, last) => &[first, last],
                Held::Parts(ref parts) => parts,
            };
            self.batch.store_parts(registers, self.frame, offset);
        }
        self.values.insert(id, Known::Computed(held, self.epoch));
    }

    fn get(&mut self, var: Var) -> Held {
        let (batch, is_vector) = (&mut self.batch, self.levels[1].vars[var.id] == Level::Item);
        match (self.layout.vars.get(&var.id), self.vars.get(&var.id)) {
            (Some(&offset), _) if is_vector => {
                Held::Parts(batch.load_parts(var.ty, PLAIN, self.frame, offset))
            }
            (Some(&offset), _) => Held::Same(batch.out.ins().load(
                scalar_type(var.ty),
                PLAIN,
                self.frame,
                offset as i32,
            )),
            (_, Some(variables)) if is_vector => {
                Held::Parts(variables.iter().map(|&it| batch.out.use_var(it)).collect())
            }
            (_, Some(variables)) => Held::Same(batch.out.use_var(variables[0])),
            // The result of a function that never returns.
            (None, None) => Held::Same(batch.constant(var.ty, 0)),
        }
    }

    fn set(&mut self, var: Var, value: Value) {
        let registers = match (self.held(value), self.get(var)) {
            (Held::Same(new), Held::Same(_)) => Parts::from_elem(new, 1),
            (new, Held::Parts(old)) => {
                let new = self.batch.parts(&new, var.ty);
                self.batch.blend(new, var.ty, |_| old)
            }
            _ => unreachable!("a variable is a vector if anything that it holds is"),
        };
        match self.layout.vars.get(&var.id) {
            Some(&offset) => self.batch.store_parts(&registers, self.frame, offset),
            None => self.vars[&var.id]
                .iter()
                .zip(registers)
                .for_each(|(&own, it)| self.batch.out.def_var(own, it)),
        }
    }

    fn cells(&mut self, at: &Address, ty: Ty, is_atomic: bool) -> Cells {
        let memory = &self.kernel.memories[at.memory];
        let (is_private, is_buffer) =
            (memory.space == Space::Private, matches!(memory.space, Space::Buffer { .. }));
        let base = match memory.space {
            Space::Buffer { .. } => self.number(types::I64, FIRST_ARGUMENT + at.memory),
            Space::Constant(_) => self.table,
            Space::Workgroup => self.batch.scratch,
            Space::Private => self.frame,
        };
        let spread = if is_private { self.layout.lanes } else { 1 };
        let mut indices = Vec::from_iter(
            at.indices.iter().map(|&(index, stride)| (self.held(index), stride * spread)),
        );
        if is_private {
            indices.push((self.input(Input::Lane), at.bytes));
        }
        let offset =
            self.layout.memories.get(&at.memory).unwrap_or(&0) + (at.offset * spread) as usize;
        let flags = if memory.is_fixed() { FIXED } else { PLAIN };
        let access = Access {
            ty,
            bytes: at.bytes,
            flags,
            is_atomic: is_buffer && (is_atomic || at.volatile),
            is_private,
        };
        self.batch.cells(base, offset, indices, access)
    }

    fn operation(&mut self, ty: Ty, op: &Op) -> Held {
        match *op {
            Op::Input(input) => self.input(input),
            Op::Get(var) => self.get(var),
            Op::Unary(op, x) => {
                let held = self.held(x);
                self.batch.unary(op, ty, &held, x.ty())
            }
            Op::Binary(op, a, b) => {
                let held = [a, b].map(|it| self.held(it));
                self.batch.binary(op, ty, held.each_ref(), [a.ty(), b.ty()])
            }
            Op::Select(condition, a, b) => {
                let held = [condition, a, b].map(|it| self.held(it));
                self.batch.choose(ty, held.each_ref())
            }
            Op::Shuffle(value, lane) => {
                let [value, lane] = [value, lane].map(|it| self.held(it));
                self.batch.shuffle(&value, &lane)
            }
            Op::Load(ref at) => {
                let cells = self.cells(at, ty, false);
                self.batch.load(&cells)
            }
            Op::Atomic(kind, ref at, value) => {
                let (cells, value) = (self.cells(at, ty, true), self.held(value));
                let expected =
                    if let Atomic::Compare(it) = kind { Some(self.held(it)) } else { None };
                self.batch.atomic(
                    kind,
                    &cells,
                    &Vec::from_iter([&value].into_iter().chain(&expected)),
                )
            }
        }
    }

    /// Whether some lanes can leave `list` for a label outside it while others stay.
    fn leaks(&self, list: &[Stmt]) -> bool {
        any(
            list,
            |it| matches!(it, Stmt::Break(label) if matches!(self.exits.get(label), Some(Exit(_, Some(_))))),
        )
    }

    fn list(&mut self, list: &[Stmt]) {
        for statement in list {
            self.epoch += usize::from(starts_epoch(statement));
            match *statement {
                Stmt::Let(Value::Computed(_, id), Op::Input(input)) => {
                    _ = self.values.insert(id, Known::Input(input))
                }
                Stmt::Let(Value::Computed(ty, id), ref op) => {
                    let held = self.operation(ty, op);
                    self.define(id, held);
                }
                Stmt::Set(var, value) => self.set(var, value),
                Stmt::Store(ref at, value) => {
                    let (cells, value) = (self.cells(at, value.ty(), false), self.held(value));
                    self.batch.store(&cells, &value);
                }
                Stmt::Break(label) => self.leave(self.exits[&label]),
                Stmt::Barrier { .. } => {
                    let (number, resume) = (
                        self.batch.out.ins().iconst(types::I64, self.stretches.len() as i64),
                        self.block(),
                    );
                    self.batch.out.ins().jump(self.next_batch, &[number.into()]);
                    self.batch.out.switch_to_block(resume);
                    self.stretches.push(resume);
                }
                Stmt::If(..) | Stmt::Block(..) | Stmt::Loop(..) => self.compound(statement),
                Stmt::Let(..) | Stmt::Converged(..) => {}
            }
        }
    }

    fn leave(&mut self, Exit(mut to, waiting): Exit) {
        if let Some(waiting) = waiting {
            let (before, now, none) =
                (self.batch.out.use_var(waiting), self.batch.active(), self.batch.int(0));
            let all = self.batch.out.ins().bor(before, now);
            self.batch.out.def_var(waiting, all);
            self.set_mask(none);
            to = self.rejoins[self.rejoins.len() - 1];
        }
        let unreachable = self.block();
        self.jump(to, unreachable);
    }

    fn compound(&mut self, statement: &Stmt) {
        let (was_full, leaks) = (self.batch.is_full, self.leaks(std::slice::from_ref(statement)));
        match *statement {
            Stmt::If(condition, ref then, ref otherwise) => {
                let (held, is_uniform) = (
                    self.held(condition),
                    self.levels.iter().any(|it| it.of(condition) < Level::Item),
                );
                let taken = match held {
                    Held::Same(holds) if is_uniform => holds,
                    _ => {
                        let (bits, mask) = (self.batch.bits(&held), self.batch.active());
                        self.batch.out.ins().band(bits, mask)
                    }
                };
                if is_uniform {
                    self.uniform_if(taken, then, otherwise)
                } else {
                    self.masked_if(taken, then, otherwise)
                }
            }
            Stmt::Block(label, ref body) | Stmt::Loop(label, ref body) => {
                self.labelled(label, body, matches!(statement, Stmt::Loop(..)));
            }
            _ => {}
        }
        self.batch.is_full = was_full && !leaks;
        if let (true, Some(&rejoin)) = (leaks, self.rejoins.last()) {
            let (mask, next) = (self.batch.active(), self.block());
            self.branch(mask, next, rejoin);
        }
    }

    fn uniform_if(&mut self, condition: clif::Value, then: &[Stmt], otherwise: &[Stmt]) {
        let ([first, second, end], was_full) = ([(); 3].map(|()| self.block()), self.batch.is_full);
        self.branch(condition, first, second);
        self.list(then);
        self.jump(end, second);
        self.batch.is_full = was_full;
        self.list(otherwise);
        self.jump(end, end);
    }

    /// Runs each arm that has a lane.
    fn masked_if(&mut self, taken: clif::Value, then: &[Stmt], otherwise: &[Stmt]) {
        let before = self.batch.active();
        let (others, mut after) = (self.batch.out.ins().bxor(before, taken), self.batch.int(0));
        for (arm, mut mask) in [(then, taken), (otherwise, others)] {
            if !arm.is_empty() {
                let (start, end) = (self.block(), self.block());
                self.set_mask(mask);
                self.branch(mask, start, end);
                self.batch.is_full = false;
                self.rejoins.push(end);
                self.list(arm);
                self.rejoins.pop();
                self.jump(end, end);
                if self.leaks(arm) {
                    mask = self.batch.out.use_var(self.batch.mask);
                }
            }
            after = self.batch.out.ins().bor(after, mask);
        }
        self.set_mask(after);
    }

    fn labelled(&mut self, label: Label, body: &[Stmt], repeats: bool) {
        let (top, end, waiting) = (self.block(), self.block(), self.waiting.get(&label).copied());
        if let Some(waiting) = waiting {
            let none = self.batch.int(0);
            self.batch.out.def_var(waiting, none);
            self.rejoins.push(end);
        }
        self.exits.insert(label, Exit(end, waiting));
        self.batch.is_full &= !(repeats && self.leaks(body));
        self.jump(top, top);
        self.list(body);
        self.jump(if repeats { top } else { end }, end);
        self.exits.remove(&label);
        if let Some(waiting) = waiting {
            self.rejoins.pop();
            let [left, stayed] = [waiting, self.batch.mask].map(|it| self.batch.out.use_var(it));
            let all = self.batch.out.ins().bor(left, stayed);
            self.set_mask(all);
        }
    }
}
