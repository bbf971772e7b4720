//! Finds the textures and samplers among a launch's arguments, checks them against their variables,
//! and writes their hidden arguments. `Kernel::launch` checks a texture's slice as any other.

use std::fmt::Display;

use ur_core::{Error, ErrorKind, Result};

use crate::kernel::Value;
use crate::{Bind, Interface, Sampler, Slot, Texture};

/// A variable of an entry point, as [`Bind::texture`] and [`Bind::sampler`] take it: a `&str` or a
/// [`Slot`].
///
/// ```
/// use ur_wgsl::{Bind, Sampler, Slot};
/// let by_name = Bind::sampler("blend", Sampler::LINEAR);
/// let by_slot = Bind::sampler(Slot { group: 0, binding: 1 }, Sampler::LINEAR);
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Variable<'a> {
    /// The variable with this name.
    Name(&'a str),
    /// The variable with this `@group` and `@binding`.
    Slot(Slot),
}

impl<'a> From<&'a str> for Variable<'a> {
    fn from(name: &'a str) -> Self {
        Self::Name(name)
    }
}

impl From<Slot> for Variable<'_> {
    fn from(slot: Slot) -> Self {
        Self::Slot(slot)
    }
}

impl Variable<'_> {
    pub(crate) fn is(self, name: &str, slot: Slot) -> bool {
        match self {
            Self::Name(own) => own == name,
            Self::Slot(own) => own == slot,
        }
    }
}

impl<'a> Bind<'a> {
    /// A texture for a variable of a sampled, depth or storage texture type.
    pub fn texture(variable: impl Into<Variable<'a>>, texture: Texture<'a>) -> Self {
        Self::untyped(Value::Texture(variable.into(), texture))
    }

    /// A sampler for a variable of type `sampler` or `sampler_comparison`.
    pub fn sampler(variable: impl Into<Variable<'a>>, sampler: Sampler) -> Self {
        Self::untyped(Value::Sampler(variable.into(), sampler))
    }
}

#[cold]
fn refuse<T>(binding: &impl Display, cause: String) -> Result<T> {
    let message = format!("the binding {binding} {cause}");
    Err(Error::new(ErrorKind::InvalidArguments, message).during("launch"))
}

/// The one argument that is given for a binding of type `ty`, by the call `how`.
fn only<T>(
    mut given: impl Iterator<Item = T>,
    binding: &impl Display,
    ty: &str,
    how: &str,
) -> Result<T> {
    match (given.next(), given.next()) {
        (Some(found), None) => Ok(found),
        (Some(_), Some(_)) => refuse(binding, "is given twice".into()),
        _ => refuse(binding, format!("is a {ty}, which is not given with `Bind::{how}`")),
    }
}

/// Appends the hidden arguments of an entry point's textures, and then those of its samplers.
pub(crate) fn append_words(
    interface: &Interface,
    binds: &[Bind<'_>],
    words: &mut impl Extend<u32>,
) -> Result<()> {
    for binding in &interface.bindings {
        let (Some(ty), name) = (binding.texture, &binding.ty.name) else { continue };
        let given = binds.iter().filter_map(|bind| match &bind.value {
            Value::Texture(variable, texture) if variable.is(&binding.name, binding.slot) => {
                Some(texture)
            }
            _ => None,
        });
        let texture = only(given, binding, name, "texture")?;
        if let Some(mismatch) = texture.mismatch(ty) {
            return refuse(binding, format!("is a {name}, but is given {mismatch}"));
        }
        words.extend(texture.words().into_array());
    }
    for binding in &interface.samplers {
        let given = binds.iter().filter_map(|bind| match bind.value {
            Value::Sampler(variable, sampler) if variable.is(&binding.name, binding.slot) => {
                Some(sampler)
            }
            _ => None,
        });
        let (name, other) =
            if binding.compares { ("sampler_comparison", "without") } else { ("sampler", "with") };
        let sampler = only(given, binding, name, "sampler")?;
        if sampler.compares() != binding.compares {
            return refuse(
                binding,
                format!("is a {name}, but is given a sampler {other} a comparison"),
            );
        }
        words.extend([sampler.word()]);
    }
    Ok(())
}
