//! Lowers the built-ins of textures, for `builtin`. A texture is a buffer of words with hidden
//! arguments that describe it. The launch has checked that every texel within the size is within the
//! buffer, so a texel's address needs no other guard than that its coordinates are in bounds.

mod decode;
mod encode;
mod sample;

use smallvec::smallvec;

use self::sample::Sampling;
use super::arithmetic::each;
use super::{Scalars, Val};
use crate::convention::{FormatWords, TextureWords};
use crate::front::builtin::Builtin::{self, *};
use crate::front::texture::{Texels, Texture};
use crate::ir::{Address, Builder, Input, Term, Ty, Value};

/// A texture's four channels, in the type that the shader sees.
type Texel<'a> = [Term<'a>; 4];

/// A texture that is bound to the kernel.
struct Bound<'a> {
    builder: &'a Builder,
    ty: Texture,
    memory: usize,
    words: TextureWords<Term<'a>>,
}

/// The address of a word of the texel with this index and size in the texture at `at`.
fn word_of(at: &Address, index: Term<'_>, bytes: u32, word: u32) -> Address {
    let indices = smallvec![(index.value, bytes), (Value::word(word), 4)];
    Address { indices, ..at.clone() }
}

impl<'a> Bound<'a> {
    fn new(builder: &'a Builder, ty: Texture, memory: usize, first_word: usize) -> Self {
        let mut words =
            TextureWords::from_fn(|index| builder.input(Input::Word(first_word + index)));
        if let Texels::Storage(format, _) = ty.texels {
            let known = format.words().into_array();
            words.format = FormatWords::from_fn(|index| builder.number(Ty::U32, known[index]));
        }
        Self { builder, ty, memory, words }
    }

    /// The number of texels from the first to the one at these `U32` coordinates. A layer is the third.
    fn index(&self, coordinates: &[Term<'a>]) -> Term<'a> {
        let further = coordinates[1..].iter().zip(self.words.pitches);
        further.fold(coordinates[0], |index, (&at, pitch)| index + at * pitch)
    }

    /// Takes the integer coordinates and the layer from a call's arguments. Returns the texel's index,
    /// and the address of the texture with the guard that it is in bounds.
    fn locate(
        &self,
        arguments: &mut impl Iterator<Item = Scalars<'a>>,
        has_level: bool,
    ) -> (Term<'a>, Address) {
        let parts = arguments.by_ref().take(1 + usize::from(self.ty.shape.has_layers()));
        let coordinates: Scalars<'a> = parts.flatten().map(|at| at.bitcast(Ty::U32)).collect();
        let checks = coordinates.iter().zip(self.words.size).map(|(at, size)| at.lt(size));
        let level = arguments.take(has_level.into()).map(|level| level[0].eq(0));
        let guard = checks.chain(level).reduce(|all, own| all & own).map(|all| all.value);
        (self.index(&coordinates), Address { guard, ..Address::of(self.memory) })
    }
}

/// Lowers one call on a texture of type `ty`.
pub(super) fn call<'a>(
    builder: &'a Builder,
    function: Builtin,
    ty: Texture,
    values: Vec<Val<'a>>,
) -> Scalars<'a> {
    let (mut texture, mut sampler, mut numbers) = (None, None, Vec::new());
    for value in values {
        match value {
            Val::Texture { memory, word } => texture = Some(Bound::new(builder, ty, memory, word)),
            Val::Sampler { word } => sampler = Some(builder.input(Input::Word(word))),
            other => numbers.push(other.scalars()),
        }
    }
    let (texture, mut numbers) =
        (texture.expect("the checker has found a texture"), numbers.into_iter());
    let channels = if ty.texels == Texels::Depth { 1 } else { 4 };
    match (function, sampler) {
        (_, Some(sampler)) => {
            let is_gather = matches!(function, TextureGather | TextureGatherCompare);
            let component = (is_gather && channels == 4).then(|| numbers.next()).flatten();
            let sampling = Sampling::new(&texture, function, sampler, numbers);
            if is_gather {
                sampling.gather(component.and_then(|own| own[0].value.bits()).unwrap_or(0) as usize)
            } else {
                sampling.sample()[..channels].into()
            }
        }
        (TextureLoad, _) => {
            let (index, at) = texture.locate(&mut numbers, true);
            let is_within = builder.term(at.guard.expect("a texel has coordinates"));
            // A channel that the format lacks would otherwise be 1 even out of bounds.
            each([&texture.load(&at, &[index])[0][..channels]], |[own]| is_within.select(own, 0))
        }
        (TextureStore, _) => {
            let (index, at) = texture.locate(&mut numbers, false);
            texture.store(&at, index, &numbers.next().expect("the checker has found a value"));
            Scalars::new()
        }
        (TextureDimensions, _) => texture.words.size[..ty.shape.coordinates() as usize].into(),
        (TextureNumLayers, _) => smallvec![texture.words.size[2]],
        (TextureNumLevels, _) => smallvec![builder.number(Ty::U32, 1)],
        (other, _) => unreachable!("no texture that a kernel can take has {other:?}"),
    }
}
