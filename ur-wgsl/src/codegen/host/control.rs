//! Translates statements to Cranelift's IR: the loop over a workgroup's batches, and divergent
//! control flow under masks. The code between two barriers is a segment, and every batch finishes
//! one segment before any starts the next.

use std::collections::HashMap;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, Block, InstBuilder, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch, Variable};
use smallvec::SmallVec;

use super::lanes::{Batch, LaneValues, NO_TRAP, READ_ONLY, Registers, part_type, scalar_type};
use super::layout::{Layout, starts_epoch};
use super::memory::{Access, Cells};
use crate::front::{CompileResult, fail};
use crate::ir::{
    Address, Atomic, Input, Kernel, Label, Level, Op, Ordering, Space, Stmt, StmtKind, Ty, Unary,
    Value, Var, any, assigned,
};
use crate::pass::uniformity::{self, Levels, View};

/// The index of the first buffer among a call's arguments. The workgroup's id
/// comes before it.
const FIRST_ARGUMENT: usize = 3;

#[derive(Clone)]
enum Known {
    Input(Input),
    /// A value that is in registers during the given epoch, and in the frame afterwards.
    Computed(LaneValues, usize),
}

/// The target block of a break and, if lanes can leave at different times, the mask of the lanes
/// that wait there.
#[derive(Clone, Copy)]
struct Exit(Block, Option<Variable>);

struct Translator<'a> {
    batch: Batch<'a>,
    kernel: &'a Kernel,
    layout: &'a Layout,
    /// Uniformity by WGSL's rules, and for lanes in lockstep.
    levels: [&'a Levels; 2],
    arguments: clif::Value,
    table: clif::Value,
    /// The index of the current batch.
    index: clif::Value,
    /// The address of the current batch's frame.
    frame: clif::Value,
    epoch: usize,
    values: HashMap<usize, Known>,
    vars: HashMap<usize, SmallVec<[Variable; 4]>>,
    /// For each label that lanes can leave at different times, the mask of the lanes that have
    /// left.
    waiting: HashMap<Label, Variable>,
    exits: HashMap<Label, Exit>,
    /// The blocks to jump to when no lane is active, with the innermost last.
    reconvergence_blocks: Vec<Block>,
    /// The first block of each segment.
    segments: Vec<Block>,
    /// The block that moves on to the next batch. Its parameter is the index of the next segment.
    next_batch: Block,
}

pub(super) fn translate(
    kernel: &Kernel,
    layout: &Layout,
    function: &mut clif::Function,
    target: TargetFrontendConfig,
) -> CompileResult {
    let language = uniformity::analyse(kernel, View::Language);
    let lockstep = uniformity::analyse(kernel, View::Lanes(layout.lanes, &language));
    if let Some((_, span)) = language.divergence.or(lockstep.divergence) {
        fail!(span, "on the host, this cannot be shown to be in uniform control flow");
    }
    let mut context = FunctionBuilderContext::new();
    let mut out = FunctionBuilder::new(function, &mut context);
    let [entry, top, dispatch, next_batch, start] = [(); 5].map(|()| out.create_block());
    out.append_block_params_for_function_params(entry);
    let [arguments, table, scratch] = [0, 1, 2].map(|at| out.block_params(entry)[at]);
    let [index, segment] = [(); 2].map(|()| out.append_block_param(top, types::I64));
    out.switch_to_block(entry);
    let zero = out.ins().iconst(types::I64, 0);
    out.ins().jump(top, &[zero.into(), zero.into()]);

    out.switch_to_block(top);
    let frame = out.ins().imul_imm_u(index, layout.frame_step as i64);
    let frame = out.ins().iadd(scratch, frame);
    let frame = out.ins().iadd_imm_u(frame, layout.first_frame as i64);
    let (mask, is_full) =
        (out.declare_var(types::I32), kernel.items().is_multiple_of(layout.lanes));
    let (values, vars, waiting, exits, reconvergence_blocks) = Default::default();
    let batch = Batch { out, lanes: layout.lanes, mask, is_full, scratch };
    let (levels, segments) = ([&language, &lockstep], vec![start]);
    let mut translator = Translator {
        batch,
        kernel,
        layout,
        levels,
        arguments,
        table,
        index,
        frame,
        epoch: 0,
        values,
        vars,
        waiting,
        exits,
        reconvergence_blocks,
        segments,
        next_batch,
    };
    translator.reset();
    translator.jump(dispatch, start);
    translator.list(&kernel.body);
    let Translator { batch: Batch { mut out, .. }, segments, .. } = translator;
    let last = out.ins().iconst(types::I64, segments.len() as i64);
    out.ins().jump(next_batch, &[last.into()]);

    // All batches end a segment at the same barrier. After the last batch, the next segment starts.
    let (following, wrap, end) =
        (out.append_block_param(next_batch, types::I64), out.create_block(), out.create_block());
    out.switch_to_block(next_batch);
    let index = out.ins().iadd_imm_u(index, 1);
    let more = out.ins().icmp_imm_u(IntCC::UnsignedLessThan, index, i64::from(layout.batches));
    out.ins().brif(more, top, &[index.into(), segment.into()], wrap, &[]);
    out.switch_to_block(wrap);
    let more = out.ins().icmp_imm_u(IntCC::UnsignedLessThan, following, segments.len() as i64);
    out.ins().brif(more, top, &[zero.into(), following.into()], end, &[]);
    out.switch_to_block(end);
    out.ins().return_(&[]);
    out.switch_to_block(dispatch);
    let mut switch = Switch::new();
    (1..).zip(&segments[1..]).for_each(|(number, &block)| switch.set_entry(number, block));
    switch.emit(&mut out, segment, start);
    out.seal_all_blocks();
    out.finalize(target);
    Ok(())
}

impl Translator<'_> {
    /// Ends the current block with a jump to `to`, and continues in `next`.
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

    /// Starts a batch: all of its items are active, and no register holds a value.
    fn reset(&mut self) {
        let (batch, Layout { lanes, batches, .. }) = (&mut self.batch, self.layout);
        let in_last = self.kernel.items() - (batches - 1) * lanes;
        let [all, some, none] =
            [batch.all_lanes(), (1 << in_last) - 1, 0].map(|bits| batch.int(bits));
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
                true => (part_type(var.ty), batch.parts(&LaneValues::Uniform(zero), var.ty)),
                false => (scalar_type(var.ty), Registers::from_elem(zero, 1)),
            };
            let variables = self.vars.entry(var.id).or_default();
            for zero in zeros {
                variables.push(batch.out.declare_var(ty));
                batch.out.def_var(variables[variables.len() - 1], zero);
            }
        }
    }

    fn argument(&mut self, ty: clif::Type, at: usize) -> clif::Value {
        let number =
            self.batch.out.ins().load(types::I64, READ_ONLY, self.arguments, 8 * at as i32);
        if ty == types::I64 { number } else { self.batch.out.ins().ireduce(ty, number) }
    }

    fn input(&mut self, input: Input) -> LaneValues {
        let Layout { lanes, batches, .. } = *self.layout;
        match input {
            Input::Group(axis) => LaneValues::Uniform(self.argument(types::I32, axis)),
            Input::Word(word) => LaneValues::Uniform(
                self.argument(types::I32, FIRST_ARGUMENT + self.kernel.buffers().count() + word),
            ),
            Input::Lane => LaneValues::Linear(self.batch.int(0)),
            Input::Item(axis) => {
                let (out, offset) = (&mut self.batch.out, 4 * axis * (lanes * batches) as usize);
                let own = out.ins().imul_imm_u(self.index, i64::from(4 * lanes));
                let ids = out.ins().iadd(self.table, own);
                if !self.kernel.size[0].is_multiple_of(lanes) {
                    return LaneValues::Varying(self.batch.load_parts(
                        Ty::U32,
                        READ_ONLY,
                        ids,
                        offset,
                    ));
                }
                let first = out.ins().load(types::I32, READ_ONLY, ids, offset as i32);
                if axis == 0 { LaneValues::Linear(first) } else { LaneValues::Uniform(first) }
            }
            _ => unreachable!("the profile has no {input:?}"),
        }
    }

    fn lane_values(&mut self, value: Value) -> LaneValues {
        let (ty, id) = match value {
            Value::Constant(ty, bits) => return LaneValues::Uniform(self.batch.constant(ty, bits)),
            Value::Computed(ty, id) => (ty, id),
        };
        match self.values[&id].clone() {
            Known::Input(input) => self.input(input),
            Known::Computed(lane_values, epoch) if epoch == self.epoch => lane_values,
            Known::Computed(lane_values, _) => {
                let offset = self.layout.values[&id];
                let mut scalar = |at: usize| {
                    self.batch.out.ins().load(
                        scalar_type(ty),
                        NO_TRAP,
                        self.frame,
                        (offset + 4 * at) as i32,
                    )
                };
                match lane_values {
                    LaneValues::Uniform(_) => LaneValues::Uniform(scalar(0)),
                    LaneValues::Linear(_) => LaneValues::Linear(scalar(0)),
                    LaneValues::Clamped(..) => LaneValues::Clamped(scalar(0), scalar(1)),
                    LaneValues::Varying(_) => {
                        LaneValues::Varying(self.batch.load_parts(ty, NO_TRAP, self.frame, offset))
                    }
                }
            }
        }
    }

    fn define(&mut self, id: usize, lane_values: LaneValues) {
        if let Some(&offset) = self.layout.values.get(&id) {
            let registers = match lane_values {
                LaneValues::Uniform(one) | LaneValues::Linear(one) => &[one][..],
                LaneValues::Clamped(first, last) => &[first, last],
                LaneValues::Varying(ref parts) => parts,
            };
            self.batch.store_parts(registers, self.frame, offset);
        }
        self.values.insert(id, Known::Computed(lane_values, self.epoch));
    }

    fn get(&mut self, var: Var) -> LaneValues {
        let (batch, is_vector) = (&mut self.batch, self.levels[1].vars[var.id] == Level::Item);
        match (self.layout.vars.get(&var.id), self.vars.get(&var.id)) {
            (Some(&offset), _) if is_vector => {
                LaneValues::Varying(batch.load_parts(var.ty, NO_TRAP, self.frame, offset))
            }
            (Some(&offset), _) => LaneValues::Uniform(batch.out.ins().load(
                scalar_type(var.ty),
                NO_TRAP,
                self.frame,
                offset as i32,
            )),
            (_, Some(variables)) if is_vector => LaneValues::Varying(
                variables.iter().map(|&variable| batch.out.use_var(variable)).collect(),
            ),
            (_, Some(variables)) => LaneValues::Uniform(batch.out.use_var(variables[0])),
            // The variable is never set: it is the result of a function that never returns.
            (None, None) => LaneValues::Uniform(batch.constant(var.ty, 0)),
        }
    }

    fn set(&mut self, var: Var, value: Value) {
        let registers = match (self.lane_values(value), self.get(var)) {
            (LaneValues::Uniform(new), LaneValues::Uniform(_)) => Registers::from_elem(new, 1),
            (new, LaneValues::Varying(old)) => {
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
                .for_each(|(&own, register)| self.batch.out.def_var(own, register)),
        }
    }

    fn cells(&mut self, at: &Address, ty: Ty, is_atomic: bool) -> Cells {
        let memory = &self.kernel.memories[at.memory];
        let (is_private, is_buffer) =
            (memory.space == Space::Private, matches!(memory.space, Space::Buffer { .. }));
        let base = match memory.space {
            Space::Buffer { .. } => self.argument(
                types::I64,
                FIRST_ARGUMENT + self.kernel.buffers().take_while(|&id| id < at.memory).count(),
            ),
            Space::Constant(_) => self.table,
            Space::Workgroup => self.batch.scratch,
            Space::Private => self.frame,
        };
        let spread = if is_private { self.layout.lanes } else { 1 };
        let mut indices: Vec<_> = at
            .indices
            .iter()
            .map(|&(index, stride)| (self.lane_values(index), stride * spread))
            .collect();
        if is_private {
            indices.push((self.input(Input::Lane), at.bytes));
        }
        let offset =
            self.layout.memories.get(&at.memory).unwrap_or(&0) + (at.offset * spread) as usize;
        let access = Access {
            ty,
            bytes: at.bytes,
            is_atomic: is_buffer && (is_atomic || at.ordering == Ordering::Atomic),
        };
        self.batch.cells(base, offset, indices, access)
    }

    fn operation(&mut self, ty: Ty, op: &Op) -> LaneValues {
        match *op {
            Op::Input(input) => self.input(input),
            Op::Get(var) => self.get(var),
            Op::Unary(op, x) => {
                let lane_values = self.lane_values(x);
                self.batch.unary(op, ty, &lane_values, x.ty())
            }
            Op::Binary(op, a, b) => {
                let lane_values = [a, b].map(|operand| self.lane_values(operand));
                self.batch.binary(op, ty, lane_values.each_ref(), [a.ty(), b.ty()])
            }
            Op::Select(condition, a, b) => {
                let lane_values = [condition, a, b].map(|operand| self.lane_values(operand));
                self.batch.choose(ty, lane_values.each_ref())
            }
            Op::Shuffle(value, lane) => {
                let [value, lane] = [value, lane].map(|operand| self.lane_values(operand));
                self.batch.shuffle(&value, &lane)
            }
            Op::Load(ref at) => {
                let cells = self.cells(at, ty, false);
                let loaded = self.guarded(at, |batch| batch.load(&cells));
                match (at.guard.map(|guard| self.lane_values(guard)), &loaded) {
                    (Some(guard @ LaneValues::Varying(_)), LaneValues::Uniform(_)) => {
                        let zero = LaneValues::Uniform(self.batch.constant(ty, 0));
                        self.batch.choose(ty, [&guard, &loaded, &zero])
                    }
                    _ => loaded,
                }
            }
            Op::Ballot(condition, 0) => {
                let condition = self.lane_values(condition);
                let (bits, mask) = (self.batch.bits(&condition), self.batch.active());
                LaneValues::Uniform(self.batch.out.ins().band(bits, mask))
            }
            Op::Ballot(..) => LaneValues::Uniform(self.batch.int(0)),
            Op::Atomic(Atomic::Exchange, ref at, value) if ty == Ty::F32 => {
                let (cells, value) = (self.cells(at, Ty::U32, true), self.lane_values(value));
                let bits = self.batch.unary(Unary::Bitcast, Ty::U32, &value, ty);
                let old =
                    self.guarded(at, |batch| batch.atomic(Atomic::Exchange, &cells, &[&bits]));
                self.batch.unary(Unary::Bitcast, ty, &old, Ty::U32)
            }
            Op::Atomic(kind, ref at, value) => {
                let (cells, value) = (self.cells(at, ty, true), self.lane_values(value));
                let expected = if let Atomic::Compare(expected) = kind {
                    Some(self.lane_values(expected))
                } else {
                    None
                };
                let values: Vec<_> = [&value].into_iter().chain(&expected).collect();
                self.guarded(at, |batch| batch.atomic(kind, &cells, &values))
            }
            _ => unreachable!("the profile has no {op:?}"),
        }
    }

    /// Emits an access with the lanes that fail its guard inactive, which may be all of them.
    fn guarded<T>(&mut self, at: &Address, access: impl FnOnce(&mut Batch<'_>) -> T) -> T {
        let Some(guard) = at.guard else { return access(&mut self.batch) };
        let guard = self.lane_values(guard);
        let (bits, before, was_full) =
            (self.batch.bits(&guard), self.batch.active(), self.batch.is_full);
        let mask = self.batch.out.ins().band(bits, before);
        self.set_mask(mask);
        self.batch.is_full = false;
        let result = access(&mut self.batch);
        self.set_mask(before);
        self.batch.is_full = was_full;
        result
    }

    /// Whether some lanes can leave `list` for a label outside it while others stay.
    fn has_divergent_exit(&self, list: &[Stmt]) -> bool {
        any(
            list,
            |statement| matches!(&statement.kind, StmtKind::Break(label) if matches!(self.exits.get(label), Some(Exit(_, Some(_))))),
        )
    }

    fn list(&mut self, list: &[Stmt]) {
        for statement in list {
            self.epoch += usize::from(starts_epoch(statement));
            match statement.kind {
                StmtKind::Let(Value::Computed(_, id), Op::Input(input)) => {
                    _ = self.values.insert(id, Known::Input(input))
                }
                StmtKind::Let(Value::Computed(ty, id), ref op) => {
                    let lane_values = self.operation(ty, op);
                    self.define(id, lane_values);
                }
                StmtKind::Set(var, value) => self.set(var, value),
                StmtKind::Store(ref at, value) => {
                    let (cells, value) =
                        (self.cells(at, value.ty(), false), self.lane_values(value));
                    self.guarded(at, |batch| batch.store(&cells, &value));
                }
                StmtKind::Break(label) => self.leave(self.exits[&label]),
                StmtKind::Barrier { .. } => {
                    let (number, resume) = (
                        self.batch.out.ins().iconst(types::I64, self.segments.len() as i64),
                        self.block(),
                    );
                    self.batch.out.ins().jump(self.next_batch, &[number.into()]);
                    self.batch.out.switch_to_block(resume);
                    self.segments.push(resume);
                }
                StmtKind::If(..) | StmtKind::Block(..) | StmtKind::Loop(..) => {
                    self.compound(statement)
                }
                StmtKind::Let(..) | StmtKind::Converged(..) | StmtKind::SubgroupBarrier => {}
                StmtKind::StoreMatrix(..) | StmtKind::Call(_) => {
                    unreachable!("the profile has no matrices or calls")
                }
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
            to = self.reconvergence_blocks[self.reconvergence_blocks.len() - 1];
        }
        let unreachable = self.block();
        self.jump(to, unreachable);
    }

    fn compound(&mut self, statement: &Stmt) {
        let (was_full, has_divergent_exit) =
            (self.batch.is_full, self.has_divergent_exit(std::slice::from_ref(statement)));
        match statement.kind {
            StmtKind::If(condition, ref then, ref otherwise) => {
                let (lane_values, is_uniform) = (
                    self.lane_values(condition),
                    self.levels.iter().any(|levels| levels.of(condition) < Level::Item),
                );
                let taken = match lane_values {
                    LaneValues::Uniform(holds) if is_uniform => holds,
                    _ => {
                        let (bits, mask) = (self.batch.bits(&lane_values), self.batch.active());
                        self.batch.out.ins().band(bits, mask)
                    }
                };
                if is_uniform {
                    self.uniform_if(taken, then, otherwise)
                } else {
                    self.masked_if(taken, then, otherwise)
                }
            }
            StmtKind::Block(label, ref body) | StmtKind::Loop(label, ref body) => {
                self.labelled(label, body, matches!(&statement.kind, StmtKind::Loop(..)));
            }
            _ => {}
        }
        self.batch.is_full = was_full && !has_divergent_exit;
        if let (true, Some(&reconvergence)) = (has_divergent_exit, self.reconvergence_blocks.last())
        {
            let (mask, next) = (self.batch.active(), self.block());
            self.branch(mask, next, reconvergence);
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

    /// Runs each arm of a divergent branch in which a lane is active.
    fn masked_if(&mut self, taken: clif::Value, then: &[Stmt], otherwise: &[Stmt]) {
        let before = self.batch.active();
        let (others, mut after) = (self.batch.out.ins().bxor(before, taken), self.batch.int(0));
        for (arm, mut mask) in [(then, taken), (otherwise, others)] {
            if !arm.is_empty() {
                let (start, end) = (self.block(), self.block());
                self.set_mask(mask);
                self.branch(mask, start, end);
                self.batch.is_full = false;
                self.reconvergence_blocks.push(end);
                self.list(arm);
                self.reconvergence_blocks.pop();
                self.jump(end, end);
                if self.has_divergent_exit(arm) {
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
            self.reconvergence_blocks.push(end);
        }
        self.exits.insert(label, Exit(end, waiting));
        self.batch.is_full &= !(repeats && self.has_divergent_exit(body));
        self.jump(top, top);
        self.list(body);
        self.jump(if repeats { top } else { end }, end);
        self.exits.remove(&label);
        if let Some(waiting) = waiting {
            self.reconvergence_blocks.pop();
            let [left, stayed] =
                [waiting, self.batch.mask].map(|mask| self.batch.out.use_var(mask));
            let all = self.batch.out.ins().bor(left, stayed);
            self.set_mask(all);
        }
    }
}
