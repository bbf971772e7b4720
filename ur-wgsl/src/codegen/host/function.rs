//! Translates one function of a program to Cranelift's IR: the entry point, which calls the regions;
//! a region, which loops over the batches; or a function that runs one batch. All take the address
//! of scratch memory, and the last kind also the batch's frame, its first item and its mask.

use std::collections::HashMap;
use std::ptr;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    self as clif, AbiParam, Block, ExtFuncData, ExternalName, InstBuilder, Signature,
    UserExternalName, UserFuncName, types,
};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use smallvec::SmallVec;

use super::Plan;
use super::control::{COPY_BUDGET, Exit};
use super::idle::Batches;
use super::lanes::{Batch, LaneValues, Registers};
use super::shape::Level;
use super::split::Kind;
use crate::ir::{Label, Op, Stmt, StmtKind, Ty, Var, walk};

pub(super) struct Translator<'a> {
    pub(super) batch: Batch<'a>,
    pub(super) plan: &'a Plan<'a>,
    /// The address of the batch's frame.
    pub(super) frame: clif::Value,
    /// The linear index of the item in the batch's first lane.
    pub(super) first_item: clif::Value,
    /// The values that this function has computed.
    pub(super) values: HashMap<usize, LaneValues>,
    /// The variables that are in registers.
    pub(super) vars: HashMap<usize, SmallVec<[Variable; 4]>>,
    pub(super) exits: HashMap<Label, Exit>,
    /// The blocks to jump to when no lane is active, with the innermost last.
    pub(super) reconvergences: Vec<Block>,
    /// The statement that ends a region's loop once a batch skips it, and the item at which the loop ends.
    stop: Option<(*const Stmt, Variable)>,
    callees: HashMap<usize, clif::FuncRef>,
    /// How many more statements may be translated twice.
    pub(super) copy_budget: usize,
}

fn signature(kind: Option<Kind>, convention: CallConv) -> Signature {
    let (params, returns): (&[_], &[_]) = match kind {
        None | Some(Kind::Region) => (&[types::I64], &[]),
        Some(_) => (&[types::I64, types::I64, types::I32, types::I32], &[types::I32]),
    };
    let [params, returns] =
        [params, returns].map(|all| all.iter().copied().map(AbiParam::new).collect());
    Signature { params, returns, call_conv: convention }
}

/// Translates the function with this index. The entry point follows the last.
pub(super) fn translate(plan: &Plan<'_>, index: usize, isa: &dyn TargetIsa) -> clif::Function {
    let (kernel, kind) = (&plan.program.kernel, plan.program.kinds.get(index).copied());
    let name = UserFuncName::user(0, index as u32);
    let mut function =
        clif::Function::with_name_signature(name, signature(kind, isa.default_call_conv()));
    let mut context = FunctionBuilderContext::new();
    let mut out = FunctionBuilder::new(&mut function, &mut context);
    let entry = out.create_block();
    out.append_block_params_for_function_params(entry);
    let parameters = Registers::from_slice(out.block_params(entry));
    let mut batch = Batch::new(out, plan.layout.lanes, parameters[0]);
    batch.enter(entry);
    let (frame, first_item) = match parameters[..] {
        [_, frame, first_item, _] => (frame, first_item),
        _ => (
            batch.out.ins().iadd_imm_u(parameters[0], plan.layout.first_frame as i64),
            batch.int(0),
        ),
    };
    let (values, vars, exits, reconvergences, callees) = Default::default();
    let mut translator = Translator {
        batch,
        plan,
        frame,
        first_item,
        values,
        vars,
        exits,
        reconvergences,
        stop: None,
        copy_budget: if plan.is_large { 0 } else { COPY_BUDGET },
        callees,
    };
    let mut results = Registers::new();
    match kind {
        None => translator.entry_point(&kernel.body),
        Some(Kind::Region) => translator.region(index),
        Some(_) => {
            translator.batch.set_active(parameters[3]);
            translator.one_batch(&kernel.functions[index]);
            results.push(translator.batch.out.use_var(translator.batch.mask));
        }
    }
    translator.batch.out.ins().return_(&results);
    translator.batch.out.finalize(isa.frontend_config());
    function
}

impl Translator<'_> {
    pub(super) fn call(&mut self, callee: usize, arguments: &[clif::Value]) -> Registers {
        let function = &mut self.batch.out.func;
        let reference = *self.callees.entry(callee).or_insert_with(|| {
            let name =
                function.declare_imported_user_function(UserExternalName::new(0, callee as u32));
            let signature =
                signature(Some(self.plan.program.kinds[callee]), function.signature.call_conv);
            let (name, signature) =
                (ExternalName::user(name), function.import_signature(signature));
            function.import_function(ExtFuncData {
                name,
                signature,
                colocated: false,
                patchable: false,
            })
        });
        let call = self.batch.out.ins().call(reference, arguments);
        Registers::from_slice(self.batch.out.inst_results(call))
    }

    /// The whole workgroup takes one path around its barriers, so the first item's conditions decide.
    fn entry_point(&mut self, list: &[Stmt]) {
        for statement in list {
            match statement.kind {
                StmtKind::Call(region) => _ = self.call(region, &[self.batch.scratch]),
                StmtKind::If(condition, ref then, ref otherwise) => {
                    // Regions change what is in scratch memory, so no load may be used again.
                    let (checkpoint, lanes) =
                        (self.batch.checkpoint(), self.lane_values(condition));
                    let holds = self.batch.lane(&lanes, Ty::Bool, 0);
                    self.batch.forget(checkpoint);
                    let [first, second, end] = [(); 3].map(|()| self.batch.block());
                    self.batch.branch(holds, first, second);
                    self.entry_point(then);
                    self.jump(end, second);
                    self.entry_point(otherwise);
                    self.jump(end, end);
                }
                StmtKind::Block(label, ref body) | StmtKind::Loop(label, ref body) => {
                    let [top, end] = [(); 2].map(|()| self.batch.block());
                    self.exits.insert(label, Exit::Jump(end));
                    self.batch.out.ins().jump(top, &[]);
                    self.batch.out.switch_to_block(top);
                    self.entry_point(body);
                    self.jump(
                        if matches!(statement.kind, StmtKind::Loop(..)) { top } else { end },
                        end,
                    );
                    self.batch.out.seal_block(top);
                }
                _ => self.list(std::slice::from_ref(statement)),
            }
        }
    }

    fn region(&mut self, index: usize) {
        let Plan { program, shapes, layout, .. } = self.plan;
        let (items, lanes, batches) =
            (program.kernel.items(), layout.lanes, self.plan.batches[index]);
        let cached =
            layout.cached[index].iter().filter_map(|&var| Some((var, layout.vars[var.id]?)));
        let (common, own): (Vec<_>, Vec<_>) =
            cached.partition(|&(var, _)| shapes.of_var(var).level() == Level::Group);
        let load = |this: &mut Self, &(var, place): &(Var, _)| {
            this.load_place(place, var.ty, shapes.of_var(var))
        };
        let incoming: Vec<_> = common.iter().map(|cached| load(self, cached)).collect();

        let [top, end] = [(); 2].map(|()| self.batch.block());
        self.batch.out.ins().jump(top, &[self.frame.into(), self.first_item.into()]);
        [self.frame, self.first_item] =
            [types::I64, types::I32].map(|ty| self.batch.out.append_block_param(top, ty));
        self.batch.out.switch_to_block(top);
        common
            .iter()
            .zip(incoming)
            .for_each(|(&(var, _), registers)| self.declare(var, &registers));
        for cached in &own {
            let registers = load(self, cached);
            self.declare(cached.0, &registers);
        }
        let mut mask = self.batch.int(self.batch.all_lanes());
        self.batch.is_full = items.is_multiple_of(lanes);
        if !self.batch.is_full {
            let last = self.batch.int((1 << (items % lanes)) - 1);
            let is_last = self.batch.out.ins().icmp_imm_u(
                IntCC::Equal,
                self.first_item,
                i64::from(items - items % lanes),
            );
            mask = self.batch.select(is_last, last, mask);
        }
        self.batch.set_active(mask);
        let (limit, count) = (self.batch.out.declare_var(types::I32), self.batch.int(items));
        self.batch.out.def_var(limit, count);
        if let Batches::While(statement) = batches {
            self.stop = Some((statement, limit));
        }
        self.one_batch(&program.kernel.functions[index]);
        let store = |this: &mut Self, &(var, place)| {
            let registers = this.get(var);
            this.store_place(place, &registers);
        };
        own.iter().for_each(|cached| store(self, cached));

        if batches == Batches::First || items <= lanes {
            self.batch.out.ins().jump(end, &[]);
        } else {
            let (out, bytes) = (&mut self.batch.out, layout.frame_bytes as i64);
            let frame = out.ins().iadd_imm_u(self.frame, bytes);
            let (next, limit) =
                (out.ins().iadd_imm_u(self.first_item, i64::from(lanes)), out.use_var(limit));
            let more = out.ins().icmp(IntCC::UnsignedLessThan, next, limit);
            out.ins().brif(more, top, &[frame.into(), next.into()], end, &[]);
        }
        self.batch.out.seal_block(top);
        self.batch.enter(end);
        common.iter().for_each(|cached| store(self, cached));
    }

    /// Whether the region's loop ends with the first batch that skips this statement.
    pub(super) fn is_stop(&self, statement: &Stmt) -> bool {
        self.stop.is_some_and(|(stop, _)| ptr::eq(stop, statement))
    }

    /// Ends the region's loop after this batch, if `taken` is 0.
    pub(super) fn stop_unless(&mut self, taken: clif::Value) {
        if let Some((_, limit)) = self.stop {
            let (before, none) = (self.batch.out.use_var(limit), self.batch.int(0));
            let after = self.batch.select(taken, before, none);
            self.batch.out.def_var(limit, after);
        }
    }

    fn one_batch(&mut self, body: &[Stmt]) {
        // Inactive lanes hold zeros until they first set a variable.
        walk(body, &mut |statement| {
            if let StmtKind::Let(_, Op::Get(var)) = statement.kind
                && self.plan.layout.vars[var.id].is_none()
                && !self.vars.contains_key(&var.id)
            {
                let zero = LaneValues::Uniform(self.batch.constant(var.ty, 0));
                let zeros = self.registers(&zero, var.ty, self.plan.shapes.of_var(var));
                self.declare(var, &zeros);
            }
        });
        let end = self.batch.block();
        self.masked_list(body, end);
    }
}
