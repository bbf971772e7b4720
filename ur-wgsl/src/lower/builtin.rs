//! Lowers operators and calls of built-ins, for `expression`. Atomics and barriers are here, and the
//! other kinds are passed on to their modules.

use smallvec::smallvec;

use super::{Lowerer, Scalars, Val, arithmetic, math, subgroup, term_type, texture};
use crate::front::CompileResult;
use crate::front::builtin::{Builtin, Kind};
use crate::front::tree::Expr;
use crate::front::types::Type;
use crate::ir::{Address, Atomic, Op, StmtKind};

impl<'a> Lowerer<'a> {
    /// Lowers one call whose `arguments` have these `values`, and whose result is a `ty`.
    pub(super) fn builtin(
        &mut self,
        function: Builtin,
        arguments: &[Expr],
        values: Vec<Val<'a>>,
        ty: &Type,
    ) -> CompileResult<Val<'a>> {
        let types: Vec<_> = arguments.iter().map(Expr::stored_type).collect();
        let numbers =
            |values: Vec<Val<'a>>| values.into_iter().map(Val::scalars).collect::<Vec<_>>();
        let result = match (function.kind(), ty) {
            (Kind::Operator, Type::Cooperative(_)) | (Kind::Cooperative, _) => {
                self.cooperative(function, arguments, &values, ty)
            }
            (Kind::Operator, _) => arithmetic::operator(function, &numbers(values), &types),
            (Kind::Pure, _) => math::call(function, &numbers(values), types[0], term_type(ty)),
            (Kind::Subgroup | Kind::SubgroupUniform, _) => subgroup::call(
                self.builder,
                function,
                &numbers(values),
                self.program.subgroups_diverge,
            ),
            (Kind::Atomic, _) => self.atomic(function, values, types[0])?,
            (Kind::Print, _) => {
                self.print(values);
                Scalars::new()
            }
            (Kind::Barrier, _) => {
                return self.barrier(function, values.first().zip(types.first().copied()));
            }
            _ => match types.iter().find(|ty| matches!(ty, Type::Texture(_))) {
                Some(&&Type::Texture(own)) => {
                    self.check_texel(function, own, arguments[0].span, &values);
                    texture::call(self.builder, function, own, values)
                }
                _ => smallvec![self.array_length(values[0].address())],
            },
        };
        if let Type::Struct(_) = ty {
            // The scalars of the struct's two members follow one another.
            let members = result.chunks(result.len() / 2).map(|member| Val::Scalars(member.into()));
            return self.construct(ty, members.collect());
        }
        Ok(Val::Scalars(result))
    }

    fn atomic(
        &mut self,
        function: Builtin,
        mut values: Vec<Val<'a>>,
        ty: &Type,
    ) -> CompileResult<Scalars<'a>> {
        let at = values.remove(0).address().clone();
        let operands: Scalars<'a> = values.into_iter().flat_map(Val::scalars).collect();
        let (kind, operand) = match (function, &operands[..]) {
            (Builtin::AtomicStore, &[value]) => {
                return self.store(&at, ty, &value.into()).map(|()| Scalars::new());
            }
            (Builtin::AtomicAdd, &[value]) => (Atomic::Add, value),
            (Builtin::AtomicSub, &[value]) => (Atomic::Add, -value),
            (Builtin::AtomicAnd, &[value]) => (Atomic::And, value),
            (Builtin::AtomicOr, &[value]) => (Atomic::Or, value),
            (Builtin::AtomicXor, &[value]) => (Atomic::Xor, value),
            (Builtin::AtomicMin, &[value]) => (Atomic::Min, value),
            (Builtin::AtomicMax, &[value]) => (Atomic::Max, value),
            (Builtin::AtomicExchange, &[value]) => (Atomic::Exchange, value),
            (_, &[expected, value]) => (Atomic::Compare(expected.value), value),
            _ => return Ok(self.read(at, ty).scalars()),
        };
        let cell = Address { bytes: ty.size(), ..at.cell(0, ty) };
        let old = self.builder.emit(operand.ty(), Op::Atomic(kind, cell, operand.value));
        let is_exchanged = if let Atomic::Compare(expected) = kind {
            // Out of bounds, nothing is exchanged. That is reported as a success if the zero was
            // expected, so that a loop that retries until it succeeds still ends.
            Some(old.eq(expected))
        } else {
            None
        };
        Ok([old].into_iter().chain(is_exchanged).collect())
    }

    /// Lowers a barrier, or `workgroupUniformLoad` of a pointer to a type.
    fn barrier(
        &mut self,
        function: Builtin,
        load: Option<(&Val<'a>, &Type)>,
    ) -> CompileResult<Val<'a>> {
        let storage = matches!(function, Builtin::StorageBarrier | Builtin::TextureBarrier);
        self.builder.push(StmtKind::Barrier { storage });
        let Some((pointer, ty)) = load else { return Ok(Val::nothing()) };
        let value = self.load(Address { is_uniform: true, ..pointer.address().clone() }, ty)?;
        self.builder.push(StmtKind::Barrier { storage });
        Ok(value)
    }
}
