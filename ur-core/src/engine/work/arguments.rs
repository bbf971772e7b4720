//! The arguments of a launch. A launch that is submitted at once borrows them in the adapter's form, and
//! one that is held back or recorded owns them.

use smallvec::SmallVec;

use crate::adapter::{Argument, Binding};
use crate::engine::driver::Mem;

pub(crate) enum Arguments<'a> {
    Borrowed { direct: &'a [Argument<'a>], indirect: &'a [Binding<'a>] },
    Owned { direct: Box<[OwnedArgument]>, indirect: Box<[OwnedBinding]> },
}

pub(crate) enum OwnedArgument {
    Buffer(OwnedBinding),
    Value(Box<[u8]>),
    Local(u64),
    Address(u64),
}

pub(crate) struct OwnedBinding {
    mem: Mem,
    offset: u64,
    size: u64,
    writes: bool,
}

impl Arguments<'_> {
    /// Calls `body` with the direct arguments and the indirect memory.
    #[inline]
    pub(super) fn lend<T>(&self, body: impl FnOnce(&[Argument<'_>], &[Binding<'_>]) -> T) -> T {
        match self {
            Self::Borrowed { direct, indirect } => body(direct, indirect),
            Self::Owned { direct, indirect } => lend_owned(direct, indirect, body),
        }
    }

    pub(super) fn to_owned(&self) -> Arguments<'static> {
        self.lend(|direct, indirect| Arguments::Owned {
            direct: direct.iter().map(OwnedArgument::new).collect(),
            indirect: indirect.iter().map(OwnedBinding::new).collect(),
        })
    }
}

#[cold]
#[inline(never)]
fn lend_owned<T>(
    direct: &[OwnedArgument],
    indirect: &[OwnedBinding],
    body: impl FnOnce(&[Argument<'_>], &[Binding<'_>]) -> T,
) -> T {
    let direct: SmallVec<[_; 16]> = direct.iter().map(OwnedArgument::borrow).collect();
    let indirect: SmallVec<[_; 4]> = indirect.iter().map(OwnedBinding::borrow).collect();
    body(&direct, &indirect)
}

impl OwnedArgument {
    fn new(argument: &Argument<'_>) -> Self {
        match *argument {
            Argument::Buffer(binding) => Self::Buffer(OwnedBinding::new(&binding)),
            Argument::Value(bytes) => Self::Value(bytes.into()),
            Argument::Local(size) => Self::Local(size),
            Argument::Address(address) => Self::Address(address),
        }
    }

    fn borrow(&self) -> Argument<'_> {
        match self {
            Self::Buffer(binding) => Argument::Buffer(binding.borrow()),
            Self::Value(bytes) => Argument::Value(bytes),
            Self::Local(size) => Argument::Local(*size),
            Self::Address(address) => Argument::Address(*address),
        }
    }
}

impl OwnedBinding {
    fn new(&Binding { owner, offset, size, writes, .. }: &Binding<'_>) -> Self {
        Self { mem: owner.clone(), offset, size, writes }
    }

    fn borrow(&self) -> Binding<'_> {
        Binding::new(&self.mem, self.offset, self.size, self.writes)
    }
}
