//! The signatures that the table of overloads cannot express: those that take any pointer, a
//! template type, a cooperative matrix or a texture. Each is built from the argument that decides
//! it, and the caller then compares all arguments with it.

use ur_core::Access;

use super::Builtin::{self, *};
use super::overload::{Signature, integers};
use crate::front::texture::{Shape, Texels, Texture};
use crate::front::types::{Contents, Cooperative, Role, Scalar, Space, Type};

pub(super) fn signature(
    function: Builtin,
    template: Option<&Type>,
    arguments: &[&Type],
) -> Option<Signature> {
    let as_given = || arguments.iter().map(|&ty| ty.clone()).collect();
    let (parameters, result) = match (function, arguments) {
        (Bitcast, [from]) => {
            let to = template?;
            let bytes = |ty: &Type| {
                let (size, scalar) =
                    ty.components().filter(|(_, scalar)| *scalar != Scalar::Bool)?;
                Some(size * scalar.size())
            };
            // Abstract numbers become `f16` if only that has the right size.
            let (wanted, candidates) =
                (Some(bytes(to)?), [from.concrete(), from.with_scalar(Scalar::F16)]);
            (vec![candidates.into_iter().find(|from| bytes(from) == wanted)?], to.clone())
        }
        (ArrayLength, [Type::Pointer(view)]) => {
            let is_open = view.ty.contents().contains(Contents::RUNTIME_ARRAY);
            (is_open && matches!(view.ty, Type::Array(_))).then(|| (as_given(), Type::U32))?
        }
        (WorkgroupUniformLoad, [Type::Pointer(view)]) if view.space == Space::Workgroup => {
            match &view.ty {
                &Type::Atomic(scalar) => (as_given(), Type::Scalar(scalar)),
                ty => ty.is_constructible().then(|| (as_given(), ty.clone()))?,
            }
        }
        (Add | Subtract, [matrix @ Type::Cooperative(_), _]) => {
            (vec![(*matrix).clone(); 2], (*matrix).clone())
        }
        (Multiply, [matrix @ Type::Cooperative(own), _]) => {
            (vec![(*matrix).clone(), Type::Scalar(own.scalar)], (*matrix).clone())
        }
        (Multiply, [_, matrix @ Type::Cooperative(own)]) => {
            (vec![Type::Scalar(own.scalar), (*matrix).clone()], (*matrix).clone())
        }
        (CoopLoad | CoopLoadT, [pointer, stride @ ..]) => {
            (matrix_memory(template?, pointer, stride, false)?, template?.clone())
        }
        (CoopStore | CoopStoreT, [matrix, pointer, stride @ ..]) => {
            let memory = matrix_memory(matrix, pointer, stride, true)?;
            ([(*matrix).clone()].into_iter().chain(memory).collect(), Type::Nothing)
        }
        (CoopMultiplyAdd, [Type::Cooperative(left), _, Type::Cooperative(sum)])
            if left.scalar.size() <= sum.scalar.size() =>
        {
            let matrix = |role, scalar| Type::Cooperative(Cooperative { role, scalar, ..*left });
            let result = matrix(Role::C, sum.scalar);
            (
                vec![matrix(Role::A, left.scalar), matrix(Role::B, left.scalar), result.clone()],
                result,
            )
        }
        (_, [Type::Texture(texture), ..]) | (TextureGather, [_, Type::Texture(texture), ..]) => {
            return texture_signature(function, *texture, arguments);
        }
        _ => return None,
    };
    Some(Signature { parameters, result })
}

/// The parameters that say where a cooperative matrix is: a pointer to its first scalars, and
/// perhaps a stride.
fn matrix_memory(
    matrix: &Type,
    pointer: &Type,
    stride: &[&Type],
    writes: bool,
) -> Option<Vec<Type>> {
    let (Type::Cooperative(matrix), Type::Pointer(view)) = (matrix, pointer) else { return None };
    let fits = matches!(view.ty.components(), Some((1 | 2 | 4, scalar)) if scalar == matrix.scalar)
        && matches!(view.space, Space::Storage | Space::Workgroup)
        && (view.is_writable || !writes);
    fits.then(|| [pointer.clone()].into_iter().chain(stride.first().map(|_| Type::U32)).collect())
}

/// A list of parameters that is being built to fit a call's arguments.
struct Parameters<'a> {
    arguments: &'a [&'a Type],
    types: Vec<Type>,
    shape: Shape,
}

impl Parameters<'_> {
    fn push(&mut self, ty: Type) -> &mut Self {
        self.types.push(ty);
        self
    }

    /// Whether the call has more arguments than there are parameters so far.
    fn has_more(&self) -> bool {
        self.arguments.len() > self.types.len()
    }

    fn integers_if(&mut self, is_wanted: bool, size: u32) -> &mut Self {
        let ty = integers(size, self.arguments.get(self.types.len()).copied());
        if is_wanted { self.push(ty) } else { self }
    }

    /// The integer coordinates of a texel, and its layer.
    fn texel(&mut self) -> &mut Self {
        let shape = self.shape;
        self.integers_if(true, shape.coordinates()).integers_if(shape.has_layers(), 1)
    }

    /// A sampler, the float coordinates, and the layer.
    fn sample(&mut self, compares: bool) -> &mut Self {
        let shape = self.shape;
        self.push(Type::Sampler { compares }).floats().integers_if(shape.has_layers(), 1)
    }

    fn floats(&mut self) -> &mut Self {
        self.push(Type::with_components(self.shape.coordinates(), Scalar::F32))
    }

    /// The offset in texels, which is optional.
    fn offset(&mut self) -> &mut Self {
        if self.has_more() && matches!(self.shape, Shape::D2 | Shape::D2Array | Shape::D3) {
            self.push(Type::Vector(self.shape.coordinates(), Scalar::I32));
        }
        self
    }
}

fn texture_signature(
    function: Builtin,
    texture: Texture,
    arguments: &[&Type],
) -> Option<Signature> {
    let Texture { shape, texels } = texture;
    let access = if let Texels::Storage(_, access) = texels { Some(access) } else { None };
    let has_levels = access.is_none() && !matches!(shape, Shape::Multisampled | Shape::External);
    let is_depth = has_levels && texels == Texels::Depth;
    let is_colour = has_levels && texels == Texels::Sampled(Scalar::F32);
    let (texel, four) = (texture.texel(), Type::Vector(4, texture.scalar()));

    let mut list = Parameters { arguments, types: Vec::new(), shape };
    list.integers_if(function == TextureGather && !is_depth, 1).push(Type::Texture(texture));
    let (_, result) = match function {
        TextureDimensions => {
            let size = if shape.is_cube() { 2 } else { shape.coordinates() };
            let has_level = has_levels && list.has_more();
            (list.integers_if(has_level, 1), Type::with_components(size, Scalar::U32))
        }
        TextureNumLayers if shape.has_layers() => (&mut list, Type::U32),
        TextureNumLevels if has_levels => (&mut list, Type::U32),
        TextureNumSamples if shape == Shape::Multisampled => (&mut list, Type::U32),
        TextureLoad if !shape.is_cube() && access != Some(Access::WriteOnly) => {
            (list.texel().integers_if(has_levels || shape == Shape::Multisampled, 1), texel)
        }
        TextureStore if access.is_some_and(|access| access != Access::ReadOnly) => {
            (list.texel().push(texel), Type::Nothing)
        }
        TextureGather if has_levels && !matches!(shape, Shape::D1 | Shape::D3) => {
            (list.sample(false).offset(), four)
        }
        TextureGatherCompare if is_depth => (list.sample(true).push(Type::F32).offset(), four),
        TextureSampleCompare | TextureSampleCompareLevel if is_depth => {
            (list.sample(true).push(Type::F32).offset(), texel)
        }
        TextureSample if is_colour || is_depth => (list.sample(false).offset(), texel),
        TextureSampleLevel if is_depth => (list.sample(false).integers_if(true, 1).offset(), texel),
        TextureSampleLevel if is_colour => (list.sample(false).push(Type::F32).offset(), texel),
        TextureSampleBias if is_colour && shape != Shape::D1 => {
            (list.sample(false).push(Type::F32).offset(), texel)
        }
        TextureSampleGrad if is_colour && shape != Shape::D1 => {
            (list.sample(false).floats().floats().offset(), texel)
        }
        TextureSampleBaseClampToEdge
            if is_colour && shape == Shape::D2 || shape == Shape::External =>
        {
            (list.sample(false), texel)
        }
        _ => return None,
    };
    Some(Signature { parameters: list.types, result })
}
