//! Shows that the verifier catches each kind of fault, in kernels that are written by hand. That it
//! accepts right kernels is shown by every other test that compiles one.

use crate::front::Span;
use smallvec::smallvec;

use crate::ir::Ty::{Bool, F16, F16x2, F32, F64, I32, U32, U64};
use crate::ir::{
    self, Address, Atomic, Binary, Counts, Extent, Input, Kernel, MatrixOp, Memory, Op, Space,
    Stmt, StmtKind, Ty, Unary, Value, Var,
};
use crate::pass::verify::{Stage, verify};
use crate::pass::{Pass, Profile};

const WRITTEN: usize = 0;
const READ_ONLY: usize = 1;
const PRIVATE: usize = 2;

/// A kernel with three memories of 16 bytes, one word, and four ids of each kind.
fn kernel(body: Vec<StmtKind>) -> Kernel {
    let spaces = [Space::Buffer { writes: true }, Space::Buffer { writes: false }, Space::Private];
    Kernel {
        memories: spaces.map(|space| Memory { space, bytes: 16, alignment: 16 }).into(),
        bindings: 2,
        words: 1,
        counts: Counts { values: 4, vars: 4, labels: 4 },
        body: list(body),
        ..Kernel::default()
    }
}

fn list(kinds: Vec<StmtKind>) -> Vec<Stmt> {
    kinds.into_iter().map(|kind| Stmt { kind, span: Span::from(0..1) }).collect()
}

fn branch(condition: Value, then: Vec<StmtKind>, otherwise: Vec<StmtKind>) -> StmtKind {
    StmtKind::If(condition, list(then), list(otherwise))
}

fn block(label: usize, body: Vec<StmtKind>) -> StmtKind {
    StmtKind::Block(label, list(body))
}

fn repeat(label: usize, body: Vec<StmtKind>) -> StmtKind {
    StmtKind::Loop(label, list(body))
}

fn one(ty: Ty) -> Value {
    Value::number(ty, 1.0)
}

fn value(id: usize) -> Value {
    Value::Computed(U32, id)
}

fn var(ty: Ty) -> Var {
    Var { ty, id: 0 }
}

fn cell(memory: usize) -> Address {
    Address { memory, bytes: 4, ..Address::default() }
}

fn define(id: usize) -> StmtKind {
    StmtKind::Let(value(id), Op::Input(Input::Item(0)))
}

fn compute(ty: Ty, op: Op) -> StmtKind {
    StmtKind::Let(Value::Computed(ty, 3), op)
}

fn store(value: Value) -> StmtKind {
    StmtKind::Store(cell(WRITTEN), value)
}

#[track_caller]
fn catches(fault: &str, body: Vec<StmtKind>) {
    let kernel = kernel(body);
    let found = ir::verify(&kernel);
    assert!(found.as_ref().is_err_and(|found| found.contains(fault)), "{found:?} in {kernel:#?}");
}

/// Checks that a well-formed kernel is refused as the result of `stage`.
#[track_caller]
fn catches_after(stage: Stage<'_>, fault: &str, body: Vec<StmtKind>) {
    let kernel = kernel(body);
    assert_eq!(ir::verify(&kernel), Ok(()));
    let found = verify(&kernel, stage);
    assert!(found.as_ref().is_err_and(|found| found.contains(fault)), "{found:?} in {kernel:#?}");
}

#[test]
fn an_operation_with_wrong_types_is_caught() {
    for (ty, op) in [
        (F32, Op::Unary(Unary::Not, one(F32))),
        (I32, Op::Unary(Unary::Negate, one(I32))),
        (F64, Op::Unary(Unary::Sin, one(F64))),
        (U64, Op::Unary(Unary::CountOnes, one(U64))),
        (F32, Op::Unary(Unary::ToHalf, one(F32))),
        (F32, Op::Unary(Unary::FromHalf, one(F32))),
        (I32, Op::Unary(Unary::Convert, one(U32))),
        (U32, Op::Unary(Unary::Convert, one(Bool))),
        (U64, Op::Unary(Unary::Bitcast, one(U32))),
        (U32, Op::Binary(Binary::Add, one(U32), one(I32))),
        (I32, Op::Binary(Binary::Add, one(U32), one(U32))),
        (F32, Op::Binary(Binary::And, one(F32), one(F32))),
        (U64, Op::Binary(Binary::Shl, one(U64), one(U64))),
        (U32, Op::Binary(Binary::Lt, one(U32), one(U32))),
        (Bool, Op::Binary(Binary::Le, one(U32), one(U32))),
        (U32, Op::Select(one(U32), one(U32), one(U32))),
        (U32, Op::Select(one(Bool), one(U32), one(F32))),
        (Bool, Op::Select(one(Bool), one(Bool), one(Bool))),
        (I32, Op::Input(Input::Lane)),
        (F32, Op::Get(var(U32))),
        (F32, Op::Atomic(Atomic::Max, cell(WRITTEN), one(F32))),
        (F16, Op::Binary(Binary::Div, one(F16), one(F16))),
        (F16, Op::Unary(Unary::Convert, one(U32))),
        (U32, Op::Fma(one(U32), one(U32), one(U32))),
        (I32, Op::Dot4(one(I32), one(I32), one(I32))),
        (F16x2, Op::Construct(smallvec![one(F16)])),
        (F16, Op::Extract(one(F16x2), 2)),
        (U32, Op::Ballot(one(U32), 0)),
        (U32, Op::Collective(Binary::Max, Extent::Exclusive, one(U32))),
        (F32, Op::Matrix(MatrixOp::Splat(one(F32)))),
        (U32, Op::Atomic(Atomic::Compare(one(I32)), cell(WRITTEN), one(U32))),
        (F32, Op::Shuffle(one(F32), one(U32))),
    ] {
        catches(
            "does not have these types",
            vec![StmtKind::Set(var(U32), one(U32)), compute(ty, op)],
        );
    }
}

#[test]
fn a_statement_with_wrong_types_is_caught() {
    let set = |ty| StmtKind::Set(var(ty), one(ty));
    catches("not a bool", vec![branch(one(U32), vec![], vec![])]);
    catches("variable has another type", vec![StmtKind::Set(var(U32), one(F32))]);
    catches("variable has another type", vec![set(U32), set(F32)]);
    catches("a variable is a bool", vec![set(Bool)]);
    catches("does not suit the type", vec![store(one(F64))]);
    catches("does not suit the type", vec![compute(Bool, Op::Load(cell(WRITTEN)))]);
    catches("defined with another type", vec![define(0), store(Value::Computed(F32, 0))]);
    catches("more bits than its type", vec![store(Value::Constant(U32, 1 << 32))]);
    catches("result is a constant", vec![StmtKind::Let(one(U32), Op::Input(Input::Lane))]);
}

#[test]
fn a_use_without_a_definition_in_scope_is_caught() {
    let (first, used) = (|| define(0), || store(value(0)));
    catches("`store.b32 m0[0], %0`: an operand is not defined yet", vec![used(), first()]);
    catches("not defined yet", vec![compute(U32, Op::Unary(Unary::Not, value(3)))]);
    catches("not defined yet", vec![repeat(0, vec![used(), first()])]);
    catches("out of scope", vec![block(0, vec![first()]), used()]);
    catches("out of scope", vec![branch(one(Bool), vec![first()], vec![used()])]);
    catches("defined twice", vec![branch(one(Bool), vec![first()], vec![first()])]);
    catches("sets the variable", vec![compute(U32, Op::Get(var(U32)))]);
}

#[test]
fn a_wrong_jump_is_caught() {
    catches("no enclosing block", vec![block(0, vec![StmtKind::Break(1)])]);
    catches("no enclosing block", vec![block(0, vec![]), StmtKind::Break(0)]);
    catches("follows the break", vec![repeat(0, vec![StmtKind::Break(0), define(0)])]);
    catches("defined twice", vec![block(0, vec![]), repeat(0, vec![])]);
}

#[test]
fn a_wrong_reference_is_caught() {
    let load = |at| vec![compute(U32, Op::Load(at))];
    let indexed = |index, stride| Address { indices: smallvec![(index, stride)], ..cell(WRITTEN) };
    catches("never allocated", vec![define(4)]);
    catches("never allocated", vec![block(4, vec![])]);
    catches("never allocated", vec![StmtKind::Set(Var { ty: U32, id: 4 }, one(U32))]);
    catches("no such input", vec![compute(U32, Op::Input(Input::Word(1)))]);
    catches("no such input", vec![compute(U32, Op::Input(Input::Group(3)))]);
    catches("no such memory", load(cell(3)));
    catches("not defined yet", load(indexed(value(0), 4)));
    catches("index is not a u32", load(indexed(one(I32), 4)));
    catches("misaligned", vec![compute(F32, Op::Load(indexed(one(U32), 6)))]);
    catches("misaligned", load(Address { offset: 2, ..cell(WRITTEN) }));
    catches("guard is not a bool", load(Address { guard: Some(one(U32)), ..cell(WRITTEN) }));
    catches("come before its caller", vec![StmtKind::Call(0)]);
    catches("read-only", vec![StmtKind::Store(cell(READ_ONLY), one(U32))]);
    catches("not shared", vec![compute(U32, Op::Atomic(Atomic::Add, cell(PRIVATE), one(U32)))]);
}

#[test]
fn a_wrong_memory_is_caught() {
    for (space, bytes, fault) in [
        (Space::Constant([0; 4].into()), 8, "m3: the data is not of the memory's size"),
        (Space::Workgroup, 6, "m3: the size is not a multiple of 4"),
    ] {
        let mut kernel = kernel(Vec::new());
        kernel.memories.push(Memory { space, bytes, alignment: 16 });
        assert_eq!(ir::verify(&kernel), Err(fault.into()));
    }
}

#[test]
fn what_a_stage_must_leave_out_is_caught() {
    let beyond = Address { offset: 16, ..cell(PRIVATE) };
    catches_after(Stage::Lowering, "out of bounds", vec![StmtKind::Store(beyond, one(U32))]);
    let profile = Profile::default();
    let after = |pass| Stage::Pass(pass, &profile);
    for statement in [
        branch(one(Bool), vec![store(one(U32))], vec![]),
        block(0, vec![store(one(U32))]),
        compute(U32, Op::Select(one(Bool), one(U32), one(U32))),
    ] {
        catches_after(after(Pass::Simplify), "simplified away", vec![statement]);
    }
    let private = StmtKind::Store(cell(PRIVATE), one(U32));
    catches_after(after(Pass::Promote), "become variables", vec![private]);
    for statement in [
        compute(U32, Op::Unary(Unary::ToHalf, one(F32))),
        compute(F32, Op::Unary(Unary::Sin, one(F32))),
        compute(F32, Op::Fma(one(F32), one(F32), one(F32))),
        compute(U32, Op::Dot4(one(U32), one(U32), one(U32))),
    ] {
        catches_after(after(Pass::Expand), "target lacks", vec![statement]);
    }
    let far = block(0, vec![repeat(1, vec![block(2, vec![StmtKind::Break(1)])])]);
    catches_after(after(Pass::Structure), "leaves several", vec![far]);
    for statement in [define(0), StmtKind::Set(var(U32), one(U32)), block(0, vec![])] {
        catches_after(after(Pass::Prune), "is dead", vec![statement]);
    }
}

#[test]
fn a_function_that_touches_a_binding_is_caught() {
    let kernel = Kernel { functions: vec![list(vec![store(one(U32))])], ..kernel(Vec::new()) };
    assert!(ir::verify(&kernel).is_err_and(|fault| fault.contains("only the entry point")));
}

#[test]
fn a_lost_position_is_caught() {
    let mut kernel = kernel(vec![store(one(U32))]);
    assert_eq!(verify(&kernel, Stage::Lowering), Ok(()));
    kernel.body[0].span = Span::UNDEFINED;
    assert!(
        verify(&kernel, Stage::Lowering).is_err_and(|fault| fault.contains("no source position"))
    );
}

#[test]
#[should_panic(expected = "the IR is invalid after BoundLoops")]
fn running_a_pass_verifies_its_result() {
    Pass::BoundLoops.run(&mut kernel(vec![store(value(0))]), &Profile::default());
}
