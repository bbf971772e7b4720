//! Turns the names of types, with their template lists, into types. It also has the rules for what
//! each address space can hold.

use std::sync::Arc;

use ur_core::Access;

use super::{Checker, Entity};
use crate::TexelFormat;
use crate::front::syntax::{self, ExprKind, Name, Path};
use crate::front::texture::{ACCESS_MODES, SHAPES, Shape, Texels, Texture};
use crate::front::tree::Phase;
use crate::front::types::{Contents, Cooperative, Count, Role, Scalar, Space, Type, View};
use crate::front::{CompileResult, Span, fail};

const SCALARS: [(&str, Scalar); 8] = [
    ("bool", Scalar::Bool),
    ("i32", Scalar::I32),
    ("u32", Scalar::U32),
    ("i64", Scalar::I64),
    ("u64", Scalar::U64),
    ("f16", Scalar::F16),
    ("f32", Scalar::F32),
    ("f64", Scalar::F64),
];

/// The last letter of an alias such as `vec2f`.
const LETTERS: [(&str, Scalar); 4] =
    [("i", Scalar::I32), ("u", Scalar::U32), ("f", Scalar::F32), ("h", Scalar::F16)];

const SPACES: [(&str, Space); 6] = [
    ("function", Space::Function),
    ("private", Space::Private),
    ("workgroup", Space::Workgroup),
    ("uniform", Space::Uniform),
    ("storage", Space::Storage),
    ("immediate", Space::Immediate),
];

/// A predeclared type, or what makes one from a template list.
pub(super) enum Generator {
    Complete(Type),
    /// A vector or a matrix of this shape.
    Numeric(Type),
    Array,
    Atomic,
    Pointer,
    Sampled(Shape),
    Storage(Shape),
    Cooperative(u32),
}

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
}

pub(super) fn predeclared(name: &str) -> Option<Generator> {
    use Shape::{Cube, CubeArray, D1, D2, D2Array, D3, External, Multisampled};
    let texture = |shape, texels| Generator::Complete(Type::Texture(Texture { shape, texels }));
    let shape_after = |prefix| find(&SHAPES, name.strip_prefix(prefix)?);
    let (size, scalar) = (|digit: &u8| u32::from(digit - b'0'), Scalar::AbstractInt);
    let numeric = |shape: Type, letter: &str| match find(&LETTERS, letter) {
        Some(scalar) if scalar.is_float() || matches!(shape, Type::Vector(..)) => {
            Some(Generator::Complete(shape.with_scalar(scalar)))
        }
        _ => letter.is_empty().then_some(Generator::Numeric(shape)),
    };
    Some(match name.as_bytes() {
        [b'v', b'e', b'c', count @ b'2'..=b'4', ..] => {
            numeric(Type::Vector(size(count), scalar), &name[4..])?
        }
        [b'm', b'a', b't', columns @ b'2'..=b'4', b'x', rows @ b'2'..=b'4', ..] => {
            numeric(Type::Matrix { columns: size(columns), rows: size(rows), scalar }, &name[6..])?
        }
        b"array" => Generator::Array,
        b"atomic" => Generator::Atomic,
        b"ptr" => Generator::Pointer,
        b"sampler" => Generator::Complete(Type::Sampler { compares: false }),
        b"sampler_comparison" => Generator::Complete(Type::Sampler { compares: true }),
        b"coop_mat8x8" => Generator::Cooperative(8),
        b"coop_mat16x16" => Generator::Cooperative(16),
        b"texture_external" => texture(External, Texels::Sampled(Scalar::F32)),
        _ if let Some(shape) = shape_after("texture_") => Generator::Sampled(shape),
        _ if let Some(shape @ (D1 | D2 | D2Array | D3)) = shape_after("texture_storage_") => {
            Generator::Storage(shape)
        }
        _ => match shape_after("texture_depth_") {
            Some(shape @ (D2 | D2Array | Cube | CubeArray | Multisampled)) => {
                texture(shape, Texels::Depth)
            }
            _ => Generator::Complete(Type::Scalar(find(&SCALARS, name)?)),
        },
    })
}

/// Checks that a variable or a pointer can have this type in its address space.
pub(super) fn check_view(view: &View, span: Span) -> CompileResult {
    use Contents as C;
    let View { space, ty, is_writable } = view;
    let (allowed, contents) = (C::F16 | C::F64 | C::INT64, ty.contents());
    let allowed = allowed
        | match space {
            Space::Function | Space::Private => C::BOOL | C::COOPERATIVE,
            Space::Workgroup => C::BOOL | C::ATOMIC | C::OVERRIDE_ARRAY,
            Space::Storage if *is_writable => C::RUNTIME_ARRAY | C::ATOMIC,
            Space::Storage => C::RUNTIME_ARRAY,
            Space::Uniform | Space::Immediate => C::empty(),
            Space::Handle => C::OPAQUE,
        };
    let reason = match (contents - allowed).iter().next() {
        None => return Ok(()),
        Some(C::BOOL) => "`bool` has no layout that the host shares",
        Some(C::ATOMIC) => "atomics are for `workgroup` and `storage, read_write`",
        Some(C::RUNTIME_ARRAY) => "a runtime-sized array is for `storage`",
        Some(C::OVERRIDE_ARRAY) => "an array whose size is an override is for `workgroup`",
        Some(C::COOPERATIVE) => "a cooperative matrix is for `function` and `private`",
        Some(_) => "pointers, textures and samplers are not stored in memory",
    };
    fail!(span, "the address space `{space}` cannot hold `{ty}`: {reason}")
}

impl Checker<'_> {
    pub(super) fn ty(&mut self, path: &Path<'_>) -> CompileResult<Type> {
        let Name { text, span } = path.name;
        match (self.look_up(path)?, predeclared(text)) {
            (Some(Entity::Type(ty)), _) => Ok(ty),
            (Some(_), _) => fail!(span, "`{text}` is not a type"),
            (None, None) => fail!(span, "there is no type `{text}`"),
            (None, Some(generator)) => {
                self.generate(generator, path).map_err(|error| error.or_span(path.span))
            }
        }
    }

    pub(super) fn type_argument(&mut self, argument: &syntax::Expr<'_>) -> CompileResult<Type> {
        let ExprKind::Path(path) = &argument.kind else { fail!(argument.span, "expected a type") };
        self.ty(path)
    }

    /// A template argument that is one of the scalar types for which `fits` holds.
    fn scalar_argument(
        &mut self,
        argument: &syntax::Expr<'_>,
        fits: impl Fn(Scalar) -> bool,
    ) -> CompileResult<Scalar> {
        match self.type_argument(argument)? {
            Type::Scalar(scalar) if fits(scalar) => Ok(scalar),
            other => {
                let names =
                    SCALARS.iter().filter(|(_, scalar)| fits(*scalar)).map(|(name, _)| *name);
                let names = names.collect::<Vec<_>>().join(", ");
                fail!(argument.span, "expected one of {names}, but found `{other}`")
            }
        }
    }

    /// The text of a template argument that is a predeclared word, such as `read`.
    fn enumerant<'s>(&self, argument: &syntax::Expr<'s>) -> CompileResult<&'s str> {
        match &argument.kind {
            ExprKind::Path(path) if self.look_up(path)?.is_some() => {
                fail!(path.span, "`{}` here means what the source has declared", path.name.text)
            }
            ExprKind::Path(path) if path.template.is_empty() => Ok(path.name.text),
            _ => Ok(""),
        }
    }

    fn one_of<T: Copy>(
        &self,
        argument: &syntax::Expr<'_>,
        table: &[(&str, T)],
    ) -> CompileResult<T> {
        let Some(found) = find(table, self.enumerant(argument)?) else {
            let names: Vec<_> = table.iter().map(|(name, _)| *name).collect();
            fail!(argument.span, "expected one of {}", names.join(", "));
        };
        Ok(found)
    }

    /// The view of `ty` in an address space, with the access mode that is given or the default.
    pub(super) fn view(
        &self,
        space: &syntax::Expr<'_>,
        ty: Type,
        access: &[syntax::Expr<'_>],
    ) -> CompileResult<View> {
        let space = self.one_of(space, &SPACES)?;
        let is_writable = match (space, access) {
            (_, []) => matches!(space, Space::Function | Space::Private | Space::Workgroup),
            (Space::Storage, [mode]) => {
                self.one_of(mode, &[("read", false), ("read_write", true)])?
            }
            (_, [.., last]) => {
                fail!(last.span, "only `storage` takes an access mode, and only one")
            }
        };
        Ok(View { space, ty, is_writable })
    }

    /// Fails unless the extension that this scalar type needs is enabled.
    pub(super) fn require_scalar(&self, scalar: Option<Scalar>, name: Name<'_>) -> CompileResult {
        match scalar {
            Some(Scalar::F16) => self.require("f16", name),
            Some(Scalar::F64) => self.require("wgpu_f64", name),
            _ => Ok(()),
        }
    }

    fn generate(&mut self, generator: Generator, path: &Path<'_>) -> CompileResult<Type> {
        use Scalar::{Bool, F16, F32, F64, I32, U32};
        Ok(match (&generator, &path.template[..]) {
            (Generator::Complete(ty), []) => {
                self.require_scalar(ty.scalar(), path.name)?;
                ty.clone()
            }
            (Generator::Numeric(shape), [scalar]) => {
                let fits = |scalar: Scalar| scalar.is_float() || matches!(shape, Type::Vector(..));
                shape.with_scalar(self.scalar_argument(scalar, fits)?)
            }
            (Generator::Atomic, [scalar]) => Type::Atomic(
                self.scalar_argument(scalar, |scalar| !matches!(scalar, Bool | F16 | F64))?,
            ),
            (Generator::Array, [element] | [element, _]) => {
                self.array(element, path.template.get(1))?
            }
            (Generator::Pointer, [space, ty, access @ ..]) => {
                let ty = self.type_argument(ty)?;
                let view = self.view(space, ty, access)?;
                check_view(&view, path.span)?;
                Type::Pointer(Arc::new(view))
            }
            (&Generator::Sampled(shape), [scalar]) => {
                let scalar =
                    self.scalar_argument(scalar, |scalar| matches!(scalar, F32 | I32 | U32))?;
                Type::Texture(Texture { shape, texels: Texels::Sampled(scalar) })
            }
            (&Generator::Storage(shape), [format, access]) => {
                let parsed = self.enumerant(format)?.parse::<TexelFormat>();
                let Some(format) = parsed.ok().filter(|format| format.is_storable()) else {
                    fail!(format.span, "expected a format for storage, such as `rgba8unorm`");
                };
                let access: Access = self.one_of(access, &ACCESS_MODES)?;
                Type::Texture(Texture { shape, texels: Texels::Storage(format, access) })
            }
            (&Generator::Cooperative(size), [scalar, role]) => {
                self.require("wgpu_cooperative_matrix", path.name)?;
                let scalar = self.scalar_argument(scalar, |scalar| matches!(scalar, F16 | F32))?;
                let word = if let ExprKind::Path(path) = &role.kind { path.name.text } else { "" };
                let Some(role) = find(&[("A", Role::A), ("B", Role::B), ("C", Role::C)], word)
                else {
                    fail!(role.span, "expected one of A, B, C");
                };
                Type::Cooperative(Cooperative { size, scalar, role })
            }
            _ => {
                let list = match generator {
                    Generator::Complete(_) => "",
                    Generator::Array => "<T, count>",
                    Generator::Pointer => "<space, T>",
                    Generator::Storage(_) => "<format, access>",
                    Generator::Cooperative(_) => "<T, role>",
                    _ => "<T>",
                };
                fail!(path.span, "this type is written `{}{list}`", path.name.text)
            }
        })
    }

    fn array(
        &mut self,
        element: &syntax::Expr<'_>,
        count: Option<&syntax::Expr<'_>>,
    ) -> CompileResult<Type> {
        let ty = self.type_argument(element)?;
        if ty
            .contents()
            .intersects(Contents::RUNTIME_ARRAY | Contents::OVERRIDE_ARRAY | Contents::OPAQUE)
        {
            fail!(element.span, "an array's elements need a constant size, which `{ty}` lacks");
        }
        let Some(count) = count else { return Type::array(ty, Count::Runtime) };
        let value = self.value(count)?;
        if value.phase == Phase::Runtime {
            fail!(count.span, "an array's count must be a constant or an override expression");
        }
        let declaration = match &count.kind {
            ExprKind::Path(path) if let Some(Entity::Value(named)) = self.look_up(path)? => {
                named.span
            }
            _ => count.span,
        };
        let known = self.count(&value, "an array's count", 1)?;
        Type::array(ty, known.map_or(Count::Override(declaration), Count::Fixed))
    }
}
