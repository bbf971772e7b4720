//! Telling the forms of code apart, as oneAPI passes only bytes. `program` uses the form to choose
//! the devices that take the code. Nothing here reads beyond the bytes that it is given.

use unified_runtime::{Features, Source};

use crate::abi::{UR_BACKEND_LEVEL_ZERO, UR_BACKEND_OPENCL};
use crate::device::Device;

const SPIRV_MAGIC: u32 = 0x0723_0203;
const OP_MEMORY_MODEL: u32 = 14;
const OP_ENTRY_POINT: u32 = 15;
const OP_CAPABILITY: u32 = 17;
const MEMORY_MODEL_OPENCL: u32 = 2;
const CAPABILITY_DEVICE_ENQUEUE: u32 = 19;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FAT_BINARY_MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    KernelSpirv,
    VulkanSpirv,
    Ptx,
    Cubin,
    /// A binary that only its driver can validate.
    DriverBinary,
}

/// Code of a known form.
pub(super) struct Code {
    pub(super) bytes: Vec<u8>,
    pub(super) form: Form,
    /// Its entry points, if they can be read from it.
    pub(super) names: Option<Vec<String>>,
    /// Whether it says that its kernels launch others.
    enqueues: bool,
}

impl Code {
    /// SPIR-V or PTX, if the bytes are that.
    pub(super) fn intermediate(bytes: &[u8]) -> Option<Self> {
        Self::spirv(bytes).or_else(|| Self::ptx(bytes))
    }

    /// The bytes as whichever form of `device`'s they can be.
    pub(super) fn binary(bytes: &[u8], device: &Device) -> Option<Self> {
        let form = match Self::intermediate(bytes) {
            Some(code) if code.suits(device) => return Some(code),
            _ if bytes.is_empty() || bytes.starts_with(&SPIRV_MAGIC.to_ne_bytes()) => return None,
            _ if matches!(device.backend(), UR_BACKEND_OPENCL | UR_BACKEND_LEVEL_ZERO) => {
                Form::DriverBinary
            }
            _ if is_whole_cubin(bytes) => Form::Cubin,
            _ => return None,
        };
        Some(Self { bytes: bytes.into(), form, names: None, enqueues: false })
            .filter(|code| code.suits(device))
    }

    /// The bytes as SPIR-V, if they are whole instructions with a memory model among them.
    fn spirv(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks::<4>() else { return None };
        let word = |at: usize| words.get(at).map(|&bytes| u32::from_ne_bytes(bytes));
        word(0).filter(|&first| first == SPIRV_MAGIC)?;
        let (mut at, mut form, mut names, mut enqueues) = (5, None, Vec::new(), false);
        while let Some(first) = word(at) {
            let length = (first >> 16) as usize;
            let operands = words.get(at + 1..at + length)?;
            match first & 0xffff {
                OP_CAPABILITY => enqueues |= word(at + 1)? == CAPABILITY_DEVICE_ENQUEUE,
                OP_MEMORY_MODEL if word(at + 2)? == MEMORY_MODEL_OPENCL => {
                    form = Some(Form::KernelSpirv)
                }
                OP_MEMORY_MODEL => form = Some(Form::VulkanSpirv),
                OP_ENTRY_POINT => {
                    let name = operands.get(2..)?.as_flattened().split(|&byte| byte == 0).next()?;
                    names.push(String::from_utf8_lossy(name).into_owned());
                }
                _ => {}
            }
            at += length;
        }
        Some(Self { bytes: bytes.into(), form: form?, names: Some(names), enqueues })
    }

    /// The bytes as PTX, if they are text whose first word outside comments is `.version`.
    fn ptx(bytes: &[u8]) -> Option<Self> {
        let text = without_comments(text_of(bytes)?);
        let mut words = text
            .split(|letter: char| letter.is_whitespace() || letter == '(')
            .filter(|word| !word.is_empty());
        words.next().filter(|&word| word == ".version")?;
        let mut names = Vec::new();
        while words.any(|word| word == ".entry") {
            names.extend(words.next().map(String::from));
        }
        let enqueues = text.contains("cudaLaunchDevice") || text.contains("cudaCDP2LaunchDevice");
        Some(Self { bytes: bytes.into(), form: Form::Ptx, names: Some(names), enqueues })
    }

    pub(super) fn suits(&self, device: &Device) -> bool {
        formats(device).contains(match self.form {
            Form::KernelSpirv => Features::KERNEL_SPIRV,
            Form::VulkanSpirv => Features::VULKAN_SPIRV,
            Form::Ptx | Form::Cubin => Features::PTX,
            Form::DriverBinary => Features::empty(),
        })
    }

    /// # Safety
    ///
    /// The code is valid as far as its driver does not check.
    pub(super) unsafe fn source(&self) -> Source<'_> {
        // SAFETY: the caller guarantees that the code is valid, and its form has been recognised.
        let source = unsafe {
            match self.form {
                Form::KernelSpirv => Source::kernel_spirv(&self.bytes),
                Form::VulkanSpirv => Source::vulkan_spirv(&self.bytes),
                Form::Ptx => Source::ptx(text_of(&self.bytes).unwrap_or_default()),
                Form::Cubin => Source::cubin(&self.bytes),
                Form::DriverBinary => Source::driver_binary(&self.bytes),
            }
        };
        if self.enqueues { source.with_device_enqueue() } else { source }
    }
}

/// The forms of intermediate code that the device takes. To NVIDIA's OpenCL, PTX is a driver's binary.
pub(super) fn formats(device: &Device) -> Features {
    let features = device.core.info().features;
    let mut formats = Features::KERNEL_SPIRV | Features::VULKAN_SPIRV;
    formats.set(Features::PTX, !features.contains(Features::OPENCL_C));
    features & formats
}

/// The text up to the first zero byte, which a C caller may count in the length or not.
fn text_of(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes.split(|&byte| byte == 0).next()?).ok()
}

fn without_comments(mut rest: &str) -> String {
    let mut kept = String::new();
    while let Some((before, after)) = rest.split_once('/') {
        kept.extend([before, " "]);
        let past = |end| after[1..].split_once(end).map_or("", |(_, rest)| rest);
        rest = match after.bytes().next() {
            Some(b'/') => past("\n"),
            Some(b'*') => past("*/"),
            _ => after,
        };
    }
    kept + rest
}

/// Whether the bytes hold all that their cubin header counts. The driver is given no length.
fn is_whole_cubin(bytes: &[u8]) -> bool {
    let number = |at: usize, size: usize| {
        bytes[at..at + size].iter().rev().fold(0_u128, |all, &byte| all << 8 | u128::from(byte))
    };
    let end = match bytes.get(..64).map(|header| &header[..4]) {
        // The later end of its two tables, each of which has an offset, an entry's size and a
        // count.
        Some(ELF_MAGIC) => [(32, 54), (40, 58)]
            .map(|(offset, size)| number(offset, 8) + number(size, 2) * number(size + 2, 2))
            .into_iter()
            .fold(0, u128::max),
        Some(FAT_BINARY_MAGIC) => number(6, 2) + number(8, 8),
        _ => return false,
    };
    end <= bytes.len() as u128
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_is_known_by_its_first_word_and_comments_name_no_kernels() {
        let text = "// .entry no\n/* .entry nor */ .version 6.0\n.visible .entry a(\n) {}\n.entry b () {}\0";
        let code = Code::intermediate(text.as_bytes()).unwrap();
        assert_eq!((code.form, code.names.unwrap()), (Form::Ptx, vec!["a".into(), "b".into()]));
        assert!(Code::intermediate(b"kernel void a() {} // .version").is_none());
    }

    #[test]
    fn spirv_that_is_cut_short_or_never_ends_is_refused() {
        let module = |body: &[u32]| {
            let words = [&[SPIRV_MAGIC, 0x1_0000, 0, 9, 0], body].concat();
            Code::intermediate(
                &words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>(),
            )
        };
        let model = 3 << 16 | OP_MEMORY_MODEL;
        assert_eq!(module(&[model, 2, 2]).unwrap().form, Form::KernelSpirv);
        assert_eq!(module(&[model, 0, 1]).unwrap().form, Form::VulkanSpirv);
        for body in [&[][..], &[model, 2], &[model, 2, 2, 0], &[model, 2, 2, 5 << 16]] {
            assert!(module(body).is_none(), "{body:?}");
        }
    }

    #[test]
    fn a_cubin_must_hold_what_its_header_counts() {
        let mut elf = [ELF_MAGIC, &[0; 124]].concat();
        (elf[40], elf[58], elf[60]) = (64, 64, 1);
        assert!(is_whole_cubin(&elf) && !is_whole_cubin(&elf[..127]) && !is_whole_cubin(ELF_MAGIC));
        let mut fat = [FAT_BINARY_MAGIC, &[0; 76]].concat();
        (fat[6], fat[8]) = (16, 64);
        assert!(is_whole_cubin(&fat) && !is_whole_cubin(&fat[..79]));
    }
}
