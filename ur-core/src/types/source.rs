//! A program's code, in one of the backends' own forms.

use super::closure::HostKernel;
use super::info::Features;

/// Code in one form, for [`Context::program`](crate::Context::program).
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// use ur_core::{HostKernel, Source};
///
/// let closures = [HostKernel::new("nothing", 0, |_| ())];
/// let sources = [Source::opencl_c("kernel void nothing() {}"), Source::closures(&closures)];
/// context.program(&sources)?.kernel("nothing")?;
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Source<'a> {
    code: Code<'a>,
    options: &'a str,
    enqueues: bool,
    binary: Binary<'a>,
}

/// What a cache of kernels asks of an adapter's build. An adapter may ignore it and build the code.
///
/// ```
/// let source = ur_core::Source::ptx(".version 7.0");
/// assert!(matches!(source.binary(), ur_core::adapter::Binary::Unwanted));
/// ```
#[derive(Clone, Copy, Debug)]
pub enum Binary<'a> {
    /// The build is not cached.
    Unwanted,
    /// The program will be asked for its [binary](crate::adapter::Program::binary).
    Wanted,
    /// The binary of an earlier build of the same source, by the same driver for the same kind of device.
    Cached(&'a [u8]),
}

/// The forms of code, as adapters see them.
///
/// ```
/// let source = ur_core::Source::ptx(".version 7.0");
/// assert!(matches!(source.code(), ur_core::adapter::Code::Ptx(_)));
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is described at its constructor of `Source`")]
pub enum Code<'a> {
    OpenClC(&'a str),
    CudaC(&'a str),
    Ptx(&'a str),
    Cubin(&'a [u8]),
    KernelSpirv(&'a [u8]),
    VulkanSpirv(&'a [u8]),
    Wgsl(&'a str),
    DriverBinary(&'a [u8]),
    Closures(&'a [HostKernel]),
    /// See [`linked_source`](crate::handle::linked_source).
    Linked(&'a [Source<'a>]),
}

impl<'a> Source<'a> {
    pub(crate) fn new(code: Code<'a>) -> Self {
        Self { code, options: "", enqueues: false, binary: Binary::Unwanted }
    }

    /// OpenCL C, for `opencl`.
    pub fn opencl_c(text: &'a str) -> Self {
        Self::new(Code::OpenClC(text))
    }

    /// CUDA C, for `cuda` where NVRTC is installed. Entry points are `extern "C"`.
    pub fn cuda_c(text: &'a str) -> Self {
        Self::new(Code::CudaC(text))
    }

    /// PTX, for `cuda`. NVIDIA's `opencl` driver has other conventions for parameters, so it is given
    /// only PTX whose `.target` has `texmode_independent`, and only if the program has no OpenCL C.
    pub fn ptx(text: &'a str) -> Self {
        Self::new(Code::Ptx(text))
    }

    /// A cubin or a fat binary, for `cuda`.
    ///
    /// # Safety
    ///
    /// It is whole and well-formed: the driver trusts the sizes in it.
    pub unsafe fn cubin(bytes: &'a [u8]) -> Self {
        Self::new(Code::Cubin(bytes))
    }

    /// SPIR-V with the `Kernel` execution model, for `level_zero` and some `opencl` drivers.
    ///
    /// # Safety
    ///
    /// It is valid, or is not SPIR-V at all: drivers need not check it.
    pub unsafe fn kernel_spirv(bytes: &'a [u8]) -> Self {
        Self::new(Code::KernelSpirv(bytes))
    }

    /// SPIR-V with the `GLCompute` execution model, for `vulkan`.
    ///
    /// # Safety
    ///
    /// It is valid for Vulkan 1.2 on the device, or is not SPIR-V at all: drivers do not check it. It
    /// needs only those optional features that the manual's page on the backend lists, and its
    /// workgroup memory fits the device at each group size that it is launched with.
    pub unsafe fn vulkan_spirv(bytes: &'a [u8]) -> Self {
        Self::new(Code::VulkanSpirv(bytes))
    }

    /// WGSL in wgpu's dialect, for `wgpu`, which runs it without bounds checks. For safe kernels that
    /// run on every backend, see the module `wgsl` instead.
    pub fn wgsl(text: &'a str) -> Self {
        Self::new(Code::Wgsl(text))
    }

    /// What the device's own `opencl` or `level_zero` driver has compiled. No feature tells whether a
    /// device takes it, so any is given it, and those of other backends fail the build.
    ///
    /// # Safety
    ///
    /// It is whole and well-formed, or is not the driver's at all.
    pub unsafe fn driver_binary(bytes: &'a [u8]) -> Self {
        Self::new(Code::DriverBinary(bytes))
    }

    /// Rust closures, for `host`.
    pub fn closures(kernels: &'a [HostKernel]) -> Self {
        Self::new(Code::Closures(kernels))
    }

    /// Options for the compiler of OpenCL C, CUDA C or kernel SPIR-V, with spaces between them.
    pub fn with_options(self, options: &'a str) -> Self {
        Self { options, ..self }
    }

    /// Says that its kernels launch others, which needs [`Features::DEVICE_ENQUEUE`].
    pub fn with_device_enqueue(self) -> Self {
        Self { enqueues: true, ..self }
    }

    pub(crate) fn with_binary(self, binary: Binary<'a>) -> Self {
        Self { binary, ..self }
    }

    /// For adapters: what a cache of kernels asks of the build.
    pub fn binary(&self) -> Binary<'a> {
        self.binary
    }

    /// The code.
    pub fn code(&self) -> Code<'a> {
        self.code
    }

    /// The compiler's options.
    pub fn options(&self) -> &'a str {
        self.options
    }

    /// Whether a device with these features takes it.
    pub fn suits(&self, features: Features) -> bool {
        let is_only_for_cuda = || match self.code {
            Code::Ptx(text) => !text.lines().any(|line| {
                line.trim_start().starts_with(".target") && line.contains("texmode_independent")
            }),
            code => matches!(code, Code::Cubin(_)),
        };
        features.contains(self.needs())
            && !(features.contains(Features::OPENCL_C) && is_only_for_cuda())
    }

    /// The features that a device must have to take it.
    pub fn needs(&self) -> Features {
        let form = match self.code {
            Code::OpenClC(_) => Features::OPENCL_C,
            Code::CudaC(_) => Features::CUDA_C,
            Code::Ptx(_) | Code::Cubin(_) => Features::PTX,
            Code::KernelSpirv(_) => Features::KERNEL_SPIRV,
            Code::VulkanSpirv(_) => Features::VULKAN_SPIRV,
            Code::Wgsl(_) => Features::WGSL,
            Code::DriverBinary(_) => Features::empty(),
            Code::Closures(_) => Features::CLOSURES,
            Code::Linked(parts) => {
                parts.iter().fold(Features::empty(), |all, part| all | part.needs())
            }
        };
        if self.enqueues { form | Features::DEVICE_ENQUEUE } else { form }
    }
}
