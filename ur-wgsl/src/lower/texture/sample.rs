//! Sampling: from float coordinates to texels, by a sampler's addressing, and from those to one
//! value, by its filter. Every coordinate, even NaN, ends up within the texture. A texture has one
//! mip level, so levels and gradients are ignored.

use std::array;

use super::{Bound, Texel};
use crate::Addressing;
use crate::convention::sampler::{ADDRESSING, ADDRESSING_BITS, EQUAL, GREATER, LESS, LINEAR};
use crate::front::builtin::Builtin::{self, *};
use crate::ir::{Address, Term, Ty, Unary, Var};
use crate::lower::Scalars;

/// One call that samples or gathers.
pub(super) struct Sampling<'a, 't> {
    texture: &'t Bound<'a>,
    sampler: Term<'a>,
    /// The point in texels, without the offset.
    point: Scalars<'a>,
    /// The `I32` offset in texels along each axis, or none.
    offset: Scalars<'a>,
    layer: Option<Term<'a>>,
    /// The depth to compare each texel with.
    reference: Option<Term<'a>>,
}

/// The two texels along one axis between whose centres a point lies.
struct Neighbours<'a> {
    coordinates: [Term<'a>; 2],
    /// The weight of the second.
    weight: Term<'a>,
}

impl<'a, 't> Sampling<'a, 't> {
    /// `arguments` are those that follow the sampler.
    pub(super) fn new(
        texture: &'t Bound<'a>,
        function: Builtin,
        sampler: Term<'a>,
        mut arguments: impl Iterator<Item = Scalars<'a>>,
    ) -> Self {
        let (size, mut next) = (texture.words.size, || arguments.next().unwrap_or_default());
        let point = next().iter().zip(size).map(|(&at, size)| at * size.convert(Ty::F32)).collect();
        let layer = texture
            .ty
            .shape
            .has_layers()
            .then(|| next()[0].max(0).bitcast(Ty::U32).min(size[2] - 1));
        let reference =
            matches!(function, TextureGatherCompare | TextureSampleCompareLevel).then(|| next()[0]);
        let ignored = match function {
            TextureSampleLevel => 1,
            TextureSampleGrad => 2,
            _ => 0,
        };
        let offset = arguments.nth(ignored).unwrap_or_default();
        let sampler =
            if function == TextureSampleBaseClampToEdge { sampler & LINEAR } else { sampler };
        Self { texture, sampler, point, offset, layer, reference }
    }

    /// The texel along an axis that a position lies in, and the next one.
    fn address(&self, axis: usize, position: Term<'a>) -> Neighbours<'a> {
        let (builder, whole) = (self.texture.builder, position.unary(Unary::Floor));
        let (size, most) = (self.texture.words.size[axis].bitcast(Ty::I32), 2_f64.powi(30));
        let first = whole.clamp(-most, most).convert(Ty::I32);
        let first = self.offset.get(axis).map_or(first, |&offset| first + offset);
        let coordinates: [Var; 2] = [first, first + 1].map(|at| builder.var(at.clamp(0, size - 1)));
        let mode = (self.sampler >> (ADDRESSING + ADDRESSING_BITS * axis as u32))
            & ((1 << ADDRESSING_BITS) - 1);
        builder.when(!mode.eq(Addressing::ClampToEdge as u32), || {
            let period = mode.eq(Addressing::Repeat as u32).select(size, size * 2);
            let rest = first % period;
            let rest = rest.lt(0).select(rest + period, rest);
            let next = (rest + 1).lt(period).select(rest + 1, 0);
            for (coordinate, at) in coordinates.into_iter().zip([rest, next]) {
                builder.set(coordinate, at.lt(size).select(at, period - 1 - at));
            }
        });
        let coordinates = coordinates.map(|coordinate| builder.get(coordinate).bitcast(Ty::U32));
        Neighbours { coordinates, weight: position - whole }
    }

    /// The neighbours along each axis, for a filter that is this far from a texel's edge at its centre.
    fn neighbours(&self, centre: Term<'a>) -> Vec<Neighbours<'a>> {
        self.point.iter().enumerate().map(|(axis, &at)| self.address(axis, at - centre)).collect()
    }

    /// Loads corners of the box around the point. Bit `n` of a corner says which neighbour it is
    /// along axis `n`.
    fn corners(
        &self,
        axes: &[Neighbours<'a>],
        corners: impl IntoIterator<Item = usize>,
    ) -> Vec<Texel<'a>> {
        let index = |corner: usize| {
            let along =
                axes.iter().enumerate().map(|(axis, own)| own.coordinates[corner >> axis & 1]);
            self.texture.index(&along.chain(self.layer).collect::<Scalars<'a>>())
        };
        let indices: Vec<_> = corners.into_iter().map(index).collect();
        let texels = self.texture.load(&Address::of(self.texture.memory), &indices);
        let Some(reference) = self.reference else { return texels };
        let passes = |depth: Term<'a>| {
            let ordered = reference.eq(depth).select(self.sampler.constant(EQUAL), GREATER);
            let outcome = reference.lt(depth).select(self.sampler.constant(LESS), ordered);
            (!(self.sampler & outcome).eq(0)).convert(Ty::F32)
        };
        texels.into_iter().map(|texel| [passes(texel[0]); 4]).collect()
    }

    pub(super) fn sample(&self) -> Texel<'a> {
        let (builder, is_linear) = (self.texture.builder, !(self.sampler & LINEAR).eq(0));
        let axes = self.neighbours(is_linear.select(builder.number(Ty::F32, 0.5), 0));
        let result: [Var; 4] = array::from_fn(|_| builder.var(builder.number(Ty::F32, 0)));
        let filter = |weighted: &[Neighbours<'a>]| {
            let mut texels = self.corners(&axes, 0..1 << weighted.len());
            for Neighbours { weight, .. } in weighted {
                let blend = |[a, b]: &[Texel<'a>; 2]| {
                    array::from_fn(|at| a[at] + (b[at] - a[at]) * *weight)
                };
                texels = texels.as_chunks().0.iter().map(blend).collect();
            }
            result
                .into_iter()
                .zip(texels[0])
                .for_each(|(channel, value)| builder.set(channel, value));
        };
        builder.branch(is_linear, || filter(&axes), || filter(&[]));
        result.map(|channel| builder.get(channel))
    }

    /// One channel of each of the four texels that a linear filter would blend, in WGSL's order.
    pub(super) fn gather(&self, channel: usize) -> Scalars<'a> {
        let axes = self.neighbours(self.texture.builder.number(Ty::F32, 0.5));
        self.corners(&axes, [0b10, 0b11, 0b01, 0b00]).iter().map(|texel| texel[channel]).collect()
    }
}
