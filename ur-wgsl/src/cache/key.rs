//! The key of a cached kernel, which is a SHA-256 digest of all that decides its code. It covers the lowered
//! IR, so the entry point, its overrides and any option that changes lowering need no mention here.

use std::fmt;
use std::hash::{Hash, Hasher};

use sha2::{Digest, Sha256};
use ur_core::Device;

use crate::Shader;
use crate::codegen::Description;

pub(super) const DIGEST_BYTES: usize = 32;

pub(crate) struct Key([u8; DIGEST_BYTES]);

/// Feeds SHA-256 from `Hash`. Those bytes may differ between platforms and versions of Rust, which
/// costs only a rebuild.
struct Sha256Hasher(Sha256);

impl Hasher for Sha256Hasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("a key is the whole digest")
    }
}

impl Key {
    /// It recurses through the IR, so it must run on the compiler's thread.
    pub(crate) fn new(shader: &Shader, device: &Device, description: &Description) -> Self {
        let compiler = (env!("CARGO_PKG_VERSION"), env!("UR_WGSL_SOURCES"));
        let driver = (device.id().backend, &device.info().name, &device.info().driver);
        let target = (description, description.host_compiler());
        let mut hasher = Sha256Hasher(Sha256::new());
        (compiler, driver, target, shader.sources(), &shader.kernel).hash(&mut hasher);
        Self(hasher.0.finalize().into())
    }

    /// The checksum of an entry. It covers the key, so an entry is valid under no other name.
    pub(super) fn checksum(&self, contents: &[u8]) -> [u8; DIGEST_BYTES] {
        Sha256::new().chain_update(self.0).chain_update(contents).finalize().into()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
