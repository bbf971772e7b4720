//! Checks the declarations at module scope other than functions: constants, overrides, variables
//! and structs.

use std::collections::HashMap;

use super::type_name::check_view;
use super::{Checker, Entity, attribute, entry_point};
use crate::front::syntax::{self, Attribute, Field, Keyword, Name, Variable};
use crate::front::tree::{Expr, ExprKind, Global, Phase};
use crate::front::types::{Contents, NewMember, Space, Type, View};
use crate::front::{CompileResult, Diagnostic, fail};
use crate::{Override, Slot};

impl<'s> Checker<'s> {
    pub(super) fn module_variable(
        &mut self,
        variable: &Variable<'_>,
        attributes: &[Attribute<'_>],
    ) -> CompileResult<Entity> {
        let value = match variable.keyword {
            Keyword::Var => self.global(variable, attributes)?,
            Keyword::Override => self.override_constant(variable, attributes)?,
            Keyword::Const | Keyword::Let => {
                attribute::allow(attributes, &[], "a constant")?;
                self.named_constant(variable)?
            }
        };
        Ok(Entity::Value(Expr { span: variable.name.span, ..value }))
    }

    /// A declaration's type, and its initialiser converted to that type.
    pub(super) fn initialise(
        &mut self,
        variable: &Variable<'_>,
    ) -> CompileResult<(Type, Option<Expr>)> {
        let declared = variable.ty.as_ref().map(|ty| self.ty(ty)).transpose()?;
        let value = variable.initialiser.as_ref().map(|value| self.value(value)).transpose()?;
        let ty = match (declared, &value) {
            (Some(ty), _) => ty,
            (None, Some(value)) if variable.keyword == Keyword::Const => value.ty.clone(),
            (None, Some(value)) => value.ty.concrete(),
            (None, None) => {
                fail!(variable.name.span, "`{}` needs a type or a value", variable.name.text)
            }
        };
        let value = value.map(|value| self.convert(value, &ty)).transpose()?;
        Ok((ty, value))
    }

    pub(super) fn named_constant(&mut self, variable: &Variable<'_>) -> CompileResult<Expr> {
        let (_, value) = self.initialise(variable)?;
        self.constant(value.expect("the parser demands a value"), "the value of a `const`")
    }

    pub(super) fn assertion(&mut self, condition: &syntax::Expr<'_>) -> CompileResult {
        let value = self.value_of(condition, &Type::BOOL)?;
        if self
            .constant(value, "an assertion")?
            .value()
            .is_some_and(|value| value.numbers()[0].is_zero())
        {
            fail!(condition.span, "this assertion is false");
        }
        Ok(())
    }

    fn override_constant(
        &mut self,
        variable: &Variable<'_>,
        attributes: &[Attribute<'_>],
    ) -> CompileResult<Expr> {
        let Name { text: name, span } = variable.name;
        attribute::allow(attributes, &["id"], "an override")?;
        let id = self.number_in(attributes, "id")?.map(u16::try_from).transpose();
        let Ok(id) = id else { fail!(span, "an `@id` can be at most {}", u16::MAX) };
        let mut others = self.program.overrides.iter();
        if let Some((_, first)) = id.and_then(|id| others.find(|(other, _)| other.id == Some(id))) {
            return Err(Diagnostic::new(span, "two overrides have the same `@id`")
                .with_label(*first, "the other one"));
        }
        // A default that is replaced is not evaluated.
        let given = self.pipeline.and_then(|pipeline| pipeline.overrides.get(name));
        let (ty, default) =
            self.skipping_if(given.is_some(), |checker| checker.initialise(variable))?;
        let Type::Scalar(scalar) = ty else {
            fail!(span, "an override is a scalar, and `{ty}` is not")
        };
        if let Some(default) = default.as_ref().filter(|default| default.phase == Phase::Runtime) {
            fail!(
                default.span,
                "an override's default must be a constant or an override expression"
            );
        }
        let has_default = default.is_some();
        let described = Override { name: name.into(), id, scalar: scalar.into(), has_default };
        self.program.overrides.push((described, span));
        let kind = match (given, default) {
            _ if self.pipeline.is_none() => ExprKind::Unknown,
            (Some(given), _) => ExprKind::Constant(given.clone()),
            (None, Some(default)) => default.kind,
            (None, None) => fail!(span, "the override constant {name:?} needs a value"),
        };
        Ok(Expr { kind, ty, phase: Phase::Override, span })
    }

    fn global(
        &mut self,
        variable: &Variable<'_>,
        attributes: &[Attribute<'_>],
    ) -> CompileResult<Expr> {
        let Name { text: name, span } = variable.name;
        let (ty, initialiser) = self.initialise(variable)?;
        let view = match (&variable.template[..], &ty) {
            ([space, access @ ..], _) => self.view(space, ty, access)?,
            ([], Type::Texture(_) | Type::Sampler { .. }) => {
                View { space: Space::Handle, ty, is_writable: false }
            }
            ([], _) => fail!(span, "`{name}` needs an address space, as in `var<private>`"),
        };
        check_view(&view, span)?;
        let View { space, ty, is_writable } = view;
        match &initialiser {
            _ if space == Space::Function => fail!(span, "`var<function>` is only for functions"),
            Some(value) if space != Space::Private => {
                fail!(value.span, "a variable in `{space}` takes no initialiser")
            }
            Some(value) if value.phase == Phase::Runtime => {
                fail!(value.span, "this must be a constant or an override expression")
            }
            _ => {}
        }
        let is_bound = matches!(space, Space::Uniform | Space::Storage | Space::Handle);
        let allowed: &[_] = if is_bound { &["group", "binding"] } else { &[] };
        attribute::allow(attributes, allowed, &format!("a variable in `{space}`"))?;
        let numbers =
            self.number_in(attributes, "group")?.zip(self.number_in(attributes, "binding")?);
        let slot = numbers.map(|(group, binding)| Slot { group, binding });
        if is_bound && slot.is_none() {
            fail!(span, "`{name}` needs a `@group` and a `@binding`");
        }
        let kind = ExprKind::Global(self.program.globals.len());
        let global = Global { name: name.into(), span, space, ty: ty.clone(), slot, initialiser };
        self.program.globals.push(global);
        let ty = if space == Space::Handle { ty } else { Type::reference(space, ty, is_writable) };
        Ok(Expr { kind, ty, phase: Phase::Runtime, span })
    }

    pub(super) fn structure(
        &mut self,
        name: Name<'s>,
        fields: &[Field<'_>],
    ) -> CompileResult<Type> {
        if fields.is_empty() {
            fail!(name.span, "a struct needs a member");
        }
        let (mut members, mut io) = (Vec::new(), Vec::new());
        let mut declared = HashMap::new();
        for (index, field) in fields.iter().enumerate() {
            if let Some(first) = declared.insert(field.name.text, field.name.span) {
                return Err(field.name.declared_twice(first));
            }
            let member = self.member(field, index + 1 == fields.len())?;
            io.push(self.io(field, &member.ty)?);
            members.push(member);
        }
        self.struct_io.insert(name.text, io);
        Type::structure(name.text.to_owned(), members)
    }

    fn member<'a>(&mut self, field: &Field<'a>, is_last: bool) -> CompileResult<NewMember<'a>> {
        let (Field { attributes, name, .. }, ty) = (field, self.ty(&field.ty)?);
        let allowed = [&["align", "size"][..], &entry_point::IO_ATTRIBUTES].concat();
        attribute::allow(attributes, &allowed, "a member")?;
        let (size, alignment) =
            (self.number_in(attributes, "size")?, self.number_in(attributes, "align")?);
        let is_open = ty.contents().contains(Contents::RUNTIME_ARRAY);
        if ty.contents().intersects(Contents::OPAQUE | Contents::OVERRIDE_ARRAY) {
            fail!(field.ty.span, "a struct cannot have a member of type `{ty}`");
        } else if is_open && !(is_last && matches!(ty, Type::Array(_)) && size.is_none()) {
            fail!(
                name.span,
                "a runtime-sized array must be the outermost struct's last member, with no `@size`"
            );
        } else if size.is_some_and(|size| size < ty.size()) {
            fail!(name.span, "`@size` must be at least the {} bytes of `{ty}`", ty.size());
        } else if alignment.is_some_and(|own| !own.is_power_of_two() || own < ty.alignment()) {
            let least = ty.alignment();
            fail!(
                name.span,
                "`@align` must be a power of two, and `{ty}` needs at least {least} bytes"
            );
        }
        Ok(NewMember { name: name.text, ty, size, alignment })
    }
}
