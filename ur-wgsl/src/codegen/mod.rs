//! The code generators, one for each kernel format that devices take. `generate` runs the passes for a
//! device's description, after which a generator only spells each statement in its format.

mod description;
mod host;
mod opencl;
mod ptx;
mod spirv;
mod target;
mod wgsl;

use serde::{Deserialize, Serialize};
use ur_core::{Quirks, Source};

pub(crate) use self::description::Description;
pub use self::target::Target;
use crate::front::{CompileResult, Diagnostic, fail};
use crate::ir::{Kernel, Space, Stmt, StmtKind};
use crate::limits;
use crate::pass::{self, Usage};

/// The deepest nesting that is given to a driver which ignores what is beyond 80. It adds some itself.
const MAX_SHALLOW_NESTING: usize = 72;

/// A kernel's code for one description of a device, and what its launches must know. The cache
/// stores all of it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Code {
    form: Form,
    /// The kernel's name in the code.
    pub(crate) name: String,
    /// The workgroup size to launch with. It has the source's number of items, but may be one row.
    pub(crate) size: [u32; 3],
    /// The contents of the buffer of constant tables. If this is empty, the kernel takes none.
    pub(crate) tables: Vec<u8>,
    /// The length of its report buffer, if the kernel takes one.
    pub(crate) report_words: Option<usize>,
    /// The size of the local memory that is its last argument, or 0 if it takes none.
    pub(crate) local_argument_bytes: u32,
    /// For each binding, whether the code needs it at a multiple of 16 bytes, though its type does not.
    pub(crate) needs_alignment: Vec<bool>,
    pub(crate) usage: Usage,
}

#[derive(Serialize, Deserialize)]
enum Form {
    Host(host::Image),
    Ptx(String),
    /// The text, and the options that it is built with.
    OpenClC(String, String),
    VulkanSpirv(Vec<u32>),
    KernelSpirv(Vec<u32>),
    Wgsl(String),
}

impl Code {
    /// Gives `build` the code, for a device of the description that it was made for. It fails if the
    /// host's code cannot be loaded.
    pub(crate) fn with_source<T>(&self, build: impl FnOnce(Source<'_>) -> T) -> CompileResult<T> {
        let closures;
        Ok(build(match &self.form {
            Form::Host(image) => {
                closures = [image.load()?];
                Source::closures(&closures)
            }
            Form::Ptx(text) => Source::ptx(text),
            Form::Wgsl(text) => Source::wgsl(text),
            Form::OpenClC(text, options) => Source::opencl_c(text).with_options(options),
            // SAFETY: `spirv::vulkan` makes SPIR-V that is valid for a device of the description.
            Form::VulkanSpirv(words) => unsafe {
                Source::vulkan_spirv(bytemuck::cast_slice(words))
            },
            // SAFETY: `spirv::kernel` makes SPIR-V that is valid for a device of the description.
            Form::KernelSpirv(words) => unsafe {
                Source::kernel_spirv(bytemuck::cast_slice(words))
            },
        }))
    }
}

/// Returns a copy of the kernel after all the passes for a device.
pub(crate) fn after_passes(kernel: &Kernel, device: &Description) -> Kernel {
    pass::optimise(kernel, &device.profile(kernel))
}

/// Makes a kernel's code for a device, which must have the features that the kernel needs.
pub(crate) fn generate(lowered: &Kernel, device: &Description) -> CompileResult<Code> {
    let kernel = after_passes(lowered, device);
    let usage = Usage::of(&kernel);
    // Matrices that the device has no instruction for are in private memory now.
    let (bytes, most) = (usage.private_bytes, limits::private_bytes(kernel.items()));
    if bytes > most.into() {
        fail!(
            kernel.span,
            "on this device an item needs {bytes} bytes of private memory, but the limit is {most}"
        );
    }
    let deepest = match device.architecture.quirks.contains(Quirks::SHALLOW_NESTING) {
        true => Some(MAX_SHALLOW_NESTING),
        false => (device.target == Target::Wgsl).then_some(wgsl::MAX_NESTING),
    };
    if let Some(deepest) = deepest.filter(|&deepest| nesting(&kernel) > deepest) {
        let what = format!("on this device, control flow that nests more than {deepest} deep is");
        return Err(Diagnostic::unsupported(kernel.span, &what));
    }
    Ok(Code {
        form: form(&kernel, device)?,
        size: kernel.size,
        // A report that only the passes ask for has its status alone.
        report_words: kernel.report.map(|_| {
            lowered.report.map_or(1, |memory| lowered.memories[memory].bytes as usize / 4)
        }),
        local_argument_bytes: match device.target {
            Target::Ptx => ptx::dynamic_shared_bytes(&kernel),
            _ => 0,
        },
        needs_alignment: (0..kernel.bindings)
            .map(|id| kernel.memories[id].alignment > lowered.memories[id].alignment)
            .collect(),
        name: kernel.name,
        tables: kernel.tables,
        usage,
    })
}

/// Makes a kernel's code to be shown: text, or SPIR-V in the host's byte order.
pub(crate) fn emit(lowered: &Kernel, device: &Description) -> CompileResult<Vec<u8>> {
    let kernel = after_passes(lowered, device);
    if device.target == Target::Host {
        return host::print(&kernel).map(String::into_bytes);
    }
    Ok(match form(&kernel, device)? {
        Form::Ptx(text) | Form::OpenClC(text, _) | Form::Wgsl(text) => text.into_bytes(),
        Form::VulkanSpirv(words) | Form::KernelSpirv(words) => {
            bytemuck::cast_slice(&words).to_vec()
        }
        Form::Host(_) => unreachable!("the host's code is printed above"),
    })
}

fn form(kernel: &Kernel, device: &Description) -> CompileResult<Form> {
    Ok(match device.target {
        Target::Host => Form::Host(host::compile(kernel)?),
        Target::Ptx => Form::Ptx(ptx::print(kernel, device)),
        Target::OpenClC => Form::OpenClC(opencl::print(kernel), opencl::options(kernel, device)),
        Target::VulkanSpirv => Form::VulkanSpirv(spirv::vulkan(kernel, device)),
        Target::KernelSpirv => Form::KernelSpirv(spirv::kernel(kernel, device)),
        Target::Wgsl => Form::Wgsl(wgsl::print(kernel, device)),
    })
}

/// How deep the kernel's branches, blocks and loops nest once its calls are inlined.
fn nesting(kernel: &Kernel) -> usize {
    fn depth(list: &[Stmt], functions: &[usize]) -> usize {
        let of = |statement: &Stmt| match statement.kind {
            StmtKind::Call(callee) => functions[callee],
            _ if !statement.is_compound() => 0,
            _ => {
                1 + statement
                    .lists()
                    .map(|inner| depth(inner, functions))
                    .into_iter()
                    .fold(0, usize::max)
            }
        };
        list.iter().map(of).fold(0, usize::max)
    }
    let mut depths = Vec::new();
    kernel.bodies().for_each(|body| depths.push(depth(body, &depths)));
    depths[kernel.functions.len()]
}

/// The offset of each workgroup memory in one block that holds them all, and that block's size.
fn workgroup_layout(kernel: &Kernel) -> (Vec<(usize, u32)>, u32) {
    let shared = kernel.internal_memories().filter(|(_, memory)| memory.space == Space::Workgroup);
    let mut end = 0;
    let mut place = |bytes: u32| {
        let start = u32::next_multiple_of(end, 16);
        end = start + bytes;
        start
    };
    (shared.map(|(id, memory)| (id, place(memory.bytes))).collect(), end)
}
