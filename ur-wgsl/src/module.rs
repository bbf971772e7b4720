//! A source, and one of its entry points.

use std::fmt;
use std::sync::Arc;

use naga::{ShaderStage, Span};
use ur_core::{Context, Device, Error, ErrorKind, Result, Source};

use crate::front::{self, Alignments, Checked, Fault, Valid};
use crate::limits::PORTABLE_PRIVATE_BYTES;
use crate::target::{self, host, vulkan};
use crate::{Interface, Kernel, Override, Target, ir, lower};

/// A WGSL source that has been parsed and validated. Clones are the same module.
#[derive(Clone)]
pub struct Module(Arc<Parsed>);

struct Parsed {
    text: Text,
    valid: Valid,
    alignments: Alignments,
}

struct Text {
    name: String,
    source: String,
}

/// One entry point of a [`Module`], with values for its override constants. It needs no device.
pub struct Shader {
    module: Module,
    valid: Valid,
    interface: Arc<Interface>,
    kernel: ir::Kernel,
}

impl Text {
    /// Runs a part of the compiler, and places its fault in this text.
    fn compile<T: Send>(&self, part: impl FnOnce() -> Checked<T> + Send) -> Result<T> {
        front::isolated(|| part().map_err(|fault| fault.into_error(&self.name, &self.source)))
    }
}

impl Module {
    /// Parses and validates `source`. An error has the line and column, and shows the line.
    pub fn new(source: &str) -> Result<Self> {
        Self::named("wgsl", source)
    }

    /// The same, for a source that errors call `name`, such as its path.
    pub fn named(name: impl Into<String>, source: &str) -> Result<Self> {
        let text = Text {
            name: name.into(),
            source: source.strip_prefix('\u{feff}').unwrap_or(source).into(),
        };
        let (valid, alignments) = text.compile(|| front::parse(&text.source))?;
        Ok(Self(Arc::new(Parsed { text, valid, alignments })))
    }

    /// The names of its compute entry points.
    pub fn entry_points(&self) -> impl Iterator<Item = &str> {
        let all = self.0.valid.module.entry_points.iter();
        all.filter(|it| it.stage == ShaderStage::Compute).map(|it| it.name.as_str())
    }

    /// Its override constants.
    pub fn overrides(&self) -> Vec<Override> {
        front::overrides(&self.0.valid.module)
    }

    /// Compiles an entry point. `constants` sets overrides by name, with 0 and 1 for a `bool`.
    pub fn compile(&self, entry_point: &str, constants: &[(&str, f64)]) -> Result<Shader> {
        let Parsed { text, valid, alignments } = &*self.0;
        if !self.entry_points().any(|name| name == entry_point) {
            let names = Vec::from_iter(self.entry_points());
            let (name, has) =
                (&text.name, if names.is_empty() { "none".into() } else { names.join(", ") });
            let message =
                format!("{name} has no compute entry point {entry_point:?} (it has {has})");
            return Err(Error::new(ErrorKind::InvalidKernelName, message));
        }
        text.compile(|| {
            let valid = valid.specialise(entry_point, constants)?;
            let compile = || {
                let (interface, resources) = front::interface(&valid, alignments)?;
                Ok((lower::lower(&valid, &interface, &resources)?, interface.into()))
            };
            let place = front::declaration(&text.source, entry_point);
            let (kernel, interface) = compile().map_err(|fault: Fault| fault.or_at(place))?;
            Ok(Shader { module: self.clone(), valid, interface, kernel })
        })
    }

    /// Compiles an entry point with no override set, and builds it for the context's devices.
    pub fn kernel(&self, context: &Context, entry_point: &str) -> Result<Kernel> {
        self.compile(entry_point, &[])?.build(context)
    }
}

impl Shader {
    /// What it takes, and what it needs of a device.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Its code for a target: text, or SPIR-V in the host's byte order. That code's parameters are no
    /// stable interface.
    pub fn emit(&self, target: Target) -> Result<Vec<u8>> {
        self.module.0.text.compile(|| self.code(target))
    }

    fn code(&self, target: Target) -> Checked<Vec<u8>> {
        let (kernel, bytes) =
            (&self.kernel, |words: Vec<u32>| bytemuck::cast_slice(&words).to_vec());
        Ok(match target {
            Target::Host => host::print(kernel)?.into(),
            Target::Ptx => target::ptx(kernel).into(),
            Target::OpenClC => target::opencl_c(kernel).into(),
            Target::VulkanSpirv => bytes(vulkan::print(&self.valid, &self.interface, kernel)?),
            Target::KernelSpirv => bytes(
                target::kernel_spirv(kernel).map_err(|error| Fault::of(Span::UNDEFINED, &error))?,
            ),
        })
    }

    /// Builds it for each of the context's devices. It is an error if one of them cannot run it.
    pub fn build(&self, context: &Context) -> Result<Kernel> {
        let wanted = context
            .devices()
            .iter()
            .map(|device| self.target_for(device))
            .collect::<Result<Vec<_>>>()?;
        let text = &self.module.0.text;
        let place = |fault: Fault| fault.into_error(&text.name, &text.source);
        // Drivers' compilers recurse too, so they run on the same stack.
        let native = front::isolated(|| {
            let (mut closures, mut codes) = (Vec::new(), Vec::new());
            for &target in Target::ALL.iter().filter(|target| wanted.contains(target)) {
                match target {
                    Target::Host => closures.push(host::compile(&self.kernel).map_err(place)?),
                    _ => codes.push((target, self.code(target).map_err(place)?)),
                }
            }
            let mut sources =
                Vec::from_iter((!closures.is_empty()).then(|| Source::closures(&closures)));
            sources.extend(codes.iter().map(|(target, code)| self.source(*target, code)));
            context.program(&sources)?.kernel(&self.kernel.name)
        });
        let native = native.map_err(|error| self.blame_private_memory(error))?;
        let (name, items) = (&self.interface.name, self.kernel.items() as usize);
        for device in context.devices() {
            let most = native.largest_group(device)?;
            if items > most {
                let message = format!(
                    "a workgroup of {name:?} has {items} items, but {} runs it with {most}",
                    device.id()
                );
                return Err(Error::new(ErrorKind::InvalidGroupSize, message));
            }
        }
        Ok(Kernel::new(native, Arc::clone(&self.interface)))
    }

    /// NVIDIA's Vulkan driver 580 takes under 16 KiB of it, and says no more than that it has failed.
    fn blame_private_memory(&self, error: Error) -> Error {
        let private = self
            .kernel
            .own_memories()
            .map(|(_, it)| it)
            .filter(|it| it.space == ir::Space::Private);
        let bytes: u32 = private.map(|it| it.bytes).sum();
        if error.kind() != ErrorKind::Driver || bytes <= PORTABLE_PRIVATE_BYTES {
            return error;
        }
        let message = format!(
            "an item of {:?} has {bytes} bytes of private memory, of which a device need take only \
            {PORTABLE_PRIVATE_BYTES}, and the driver has refused it: {error}",
            self.interface.name
        );
        Error::new(ErrorKind::OutOfResources, message)
    }

    fn source<'a>(&self, target: Target, code: &'a [u8]) -> Source<'a> {
        let text = || str::from_utf8(code).unwrap_or_default();
        match target {
            // SAFETY: the SPIR-V is this crate's own, and the devices have the features that it needs.
            Target::VulkanSpirv => unsafe { Source::vulkan_spirv(code) },
            // SAFETY: as above.
            Target::KernelSpirv => unsafe { Source::kernel_spirv(code) },
            Target::OpenClC if self.kernel.uses_subgroups() => {
                Source::opencl_c(text()).with_options("-w -cl-std=CL2.0")
            }
            // Some drivers would print their warnings.
            Target::OpenClC => Source::opencl_c(text()).with_options("-w"),
            Target::Ptx | Target::Host => Source::ptx(text()),
        }
    }

    fn target_for(&self, device: &Device) -> Result<Target> {
        let (Interface { name, workgroup_size, workgroup_bytes, .. }, id) =
            (&*self.interface, device.id());
        let (features, limits) = (device.info().features, &device.info().limits);
        let lacked = Vec::from_iter((self.interface.features - features).names()).join(" and ");
        let (kind, message) = match Target::of(features) {
            None => (ErrorKind::Unsupported, format!("{id} takes no form of kernel")),
            _ if !lacked.is_empty() => {
                (ErrorKind::Unsupported, format!("{name:?} needs {lacked}, which {id} lacks"))
            }
            _ if self.kernel.items() > limits.group_items
                || (0..3).any(|at| workgroup_size[at] > limits.group_size[at]) =>
            {
                let (items, size) = (limits.group_items, limits.group_size);
                let message = format!(
                    "the workgroup of {name:?} is {workgroup_size:?}, but {id} takes {items} items within {size:?}"
                );
                (ErrorKind::InvalidGroupSize, message)
            }
            _ if *workgroup_bytes > limits.local_bytes => {
                let has = limits.local_bytes;
                (
                    ErrorKind::OutOfResources,
                    format!(
                        "{name:?} has {workgroup_bytes} bytes of workgroup memory, but {id} has {has}"
                    ),
                )
            }
            Some(target) => return Ok(target),
        };
        Err(Error::new(kind, message))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({:?})", self.0.text.name)
    }
}

impl fmt::Debug for Shader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Shader({:?})", self.interface.name)
    }
}
