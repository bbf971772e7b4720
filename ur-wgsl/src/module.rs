//! The steps from WGSL text to a kernel: a `Module` is parsed, a `Shader` is one compiled entry
//! point, and building it gives a `Kernel`. Only the last step needs a device. Every step runs on
//! the compiler's own thread, and reports a problem with its place in the source.

use std::fmt;
use std::sync::Arc;

use naga::{ShaderStage, Span};
use ur_core::{Context, Device, Error, ErrorKind, Result, Source};

use crate::codegen::{self, host, vulkan};
use crate::front::{self, Alignments, CompileResult, Diagnostic, ValidModule};
use crate::limits::PORTABLE_PRIVATE_BYTES;
use crate::pass::{self, Profile};
use crate::{Interface, Kernel, Override, Target, ir, lower};

/// A WGSL source that has been parsed and validated. Clones are the same module.
///
/// ```
/// let module = ur_wgsl::Module::new("@compute @workgroup_size(64) fn clear() {}")?;
/// assert!(module.entry_points().eq(["clear"]));
///
/// let error = ur_wgsl::Module::named("typo.wgsl", "const a = b;").unwrap_err();
/// assert!(error.message().starts_with("typo.wgsl:1:11"));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Module(Arc<Parsed>);

struct Parsed {
    text: Text,
    valid: ValidModule,
    alignments: Alignments,
}

struct Text {
    name: String,
    source: String,
}

/// One entry point of a [`Module`], with values for its override constants. It needs no device.
///
/// ```
/// let source = "override width: u32; @compute @workgroup_size(width) fn main() {}";
/// let shader = ur_wgsl::Module::new(source)?.compile("main", &[("width", 32.0)])?;
/// assert_eq!(shader.interface().workgroup_size, [32, 1, 1]);
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let kernel = shader.build(&context)?;
/// # Ok::<(), ur_core::Error>(())
/// ```
pub struct Shader {
    module: Module,
    valid: ValidModule,
    interface: Arc<Interface>,
    pub(crate) kernel: ir::Kernel,
}

impl Text {
    /// Runs one stage of the compiler, and turns its diagnostic into an error that quotes this
    /// source.
    fn compile<T: Send>(&self, part: impl FnOnce() -> CompileResult<T> + Send) -> Result<T> {
        front::on_compiler_thread(|| {
            part().map_err(|diagnostic| diagnostic.into_error(&self.name, &self.source))
        })
    }
}

impl Module {
    /// Parses and validates `source`.
    ///
    /// # Errors
    ///
    /// `BuildFailed` if the source is invalid or beyond the [limits](crate::limits), and
    /// `Unsupported` if it uses what this compiler lacks. The message has the line and column, and
    /// shows the line.
    pub fn new(source: &str) -> Result<Self> {
        Self::named("wgsl", source)
    }

    /// Parses and validates a source that errors refer to as `name`, such as its path.
    ///
    /// # Errors
    ///
    /// As for [`Module::new`].
    pub fn named(name: impl Into<String>, source: &str) -> Result<Self> {
        let text = Text {
            name: name.into(),
            source: source.strip_prefix('\u{feff}').unwrap_or(source).into(),
        };
        let (valid, alignments) = text.compile(|| front::parse(&text.source))?;
        Ok(Self(Arc::new(Parsed { text, valid, alignments })))
    }

    /// The names of the module's compute entry points.
    pub fn entry_points(&self) -> impl Iterator<Item = &str> {
        let all = self.0.valid.module.entry_points.iter();
        all.filter(|entry_point| entry_point.stage == ShaderStage::Compute)
            .map(|entry_point| entry_point.name.as_str())
    }

    /// The module's override constants.
    pub fn overrides(&self) -> Vec<Override> {
        front::overrides(&self.0.valid.module)
    }

    /// Compiles an entry point. `constants` sets overrides by name, with 0 and 1 for a `bool`.
    ///
    /// # Errors
    ///
    /// `InvalidKernelName` if there is no such compute entry point. `BuildFailed` if a constant is
    /// unknown, set twice, out of range or missing, or if the entry point is beyond the limits or
    /// has a barrier in divergent control flow. `Unsupported` if it uses what this compiler lacks.
    pub fn compile(&self, entry_point: &str, constants: &[(&str, f64)]) -> Result<Shader> {
        let Parsed { text, valid, alignments } = &*self.0;
        if !self.entry_points().any(|name| name == entry_point) {
            let names: Vec<_> = self.entry_points().collect();
            let (name, has) =
                (&text.name, if names.is_empty() { "none".into() } else { names.join(", ") });
            let message =
                format!("{name} has no compute entry point {entry_point:?} (it has {has})");
            return Err(Error::new(ErrorKind::InvalidKernelName, message));
        }
        text.compile(|| {
            let valid = valid.specialise(entry_point, constants)?;
            let place = front::declaration(&text.source, entry_point);
            let compile = || {
                let (interface, resources) = front::interface(&valid, alignments)?;
                Ok((lower::lower(&valid, &interface, &resources, place)?, interface.into()))
            };
            let (kernel, interface) =
                compile().map_err(|diagnostic: Diagnostic| diagnostic.or_span(place))?;
            Ok(Shader { module: self.clone(), valid, interface, kernel })
        })
    }

    /// Compiles an entry point with no override set, and builds it for the context's devices.
    ///
    /// # Errors
    ///
    /// As for [`Module::compile`] and [`Shader::build`].
    pub fn kernel(&self, context: &Context, entry_point: &str) -> Result<Kernel> {
        self.compile(entry_point, &[])?.build(context)
    }
}

impl Shader {
    /// The entry point's bindings and workgroup size, and what it needs of a device.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Generates the code for a target: text, or SPIR-V in the host's byte order. The parameters of
    /// that code are not a stable interface.
    ///
    /// # Errors
    ///
    /// `BuildFailed` or `Unsupported` if the target's code generator cannot translate the shader.
    pub fn emit(&self, target: Target) -> Result<Vec<u8>> {
        self.module.0.text.compile(|| self.code(target))
    }

    /// The compiler's intermediate representation as text, after lowering and again after the
    /// passes for `target`. With no target, it is optimised and nothing in it is expanded. Comments
    /// give lines and columns of the source. The text is not a stable interface.
    ///
    /// ```
    /// let module = ur_wgsl::Module::new("@compute @workgroup_size(8) fn main() {}")?;
    /// let text = module.compile("main", &[])?.ir(Some(ur_wgsl::Target::Ptx))?;
    /// assert!(text.contains("size(8, 1, 1)"));
    /// # Ok::<(), ur_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `OutOfResources` if the compiler's thread cannot start.
    pub fn ir(&self, target: Option<Target>) -> Result<String> {
        self.module.0.text.compile(|| {
            let (optimised, suffix) = match target {
                Some(target) => {
                    (codegen::after_passes(&self.kernel, target), format!(" for {target}"))
                }
                None => (pass::optimise(&self.kernel, Profile::default()), String::new()),
            };
            let source = &self.module.0.text.source;
            let [before, after] = [&self.kernel, &optimised].map(|kernel| kernel.text(source));
            Ok(format!("// After lowering\n{before}\n// After the passes{suffix}\n{after}"))
        })
    }

    fn code(&self, target: Target) -> CompileResult<Vec<u8>> {
        let (kernel, bytes) =
            (&self.kernel, |words: Vec<u32>| bytemuck::cast_slice(&words).to_vec());
        Ok(match target {
            Target::Host => host::print(kernel)?.into(),
            Target::Ptx => codegen::ptx(kernel).into(),
            Target::OpenClC => codegen::opencl_c(kernel).into(),
            Target::VulkanSpirv => bytes(vulkan::print(&self.valid, &self.interface, kernel)?),
            Target::KernelSpirv => bytes(
                codegen::kernel_spirv(kernel)
                    .map_err(|error| Diagnostic::from_error(Span::UNDEFINED, &error))?,
            ),
        })
    }

    /// Builds the shader for each of the context's devices.
    ///
    /// # Errors
    ///
    /// `Unsupported` if a device lacks a feature that the shader needs, `InvalidGroupSize` if its
    /// workgroup is too large for a device, and `OutOfResources` if it needs too much workgroup or
    /// private memory. Otherwise the error of the driver's compiler.
    pub fn build(&self, context: &Context) -> Result<Kernel> {
        let wanted = context
            .devices()
            .iter()
            .map(|device| self.target_for(device))
            .collect::<Result<Vec<_>>>()?;
        let text = &self.module.0.text;
        let place = |diagnostic: Diagnostic| diagnostic.into_error(&text.name, &text.source);
        // Drivers' compilers recurse deeply too, so they also run on the compiler's large stack.
        let native = front::on_compiler_thread(|| {
            let (mut closures, mut codes) = (Vec::new(), Vec::new());
            for &target in Target::ALL.iter().filter(|target| wanted.contains(target)) {
                match target {
                    Target::Host => closures.push(host::compile(&self.kernel).map_err(place)?),
                    _ => codes.push((target, self.code(target).map_err(place)?)),
                }
            }
            let mut sources: Vec<_> =
                (!closures.is_empty()).then(|| Source::closures(&closures)).into_iter().collect();
            sources.extend(codes.iter().map(|(target, code)| self.source(*target, code)));
            context.program(&sources)?.kernel(&self.kernel.name)
        });
        let native = native.map_err(|error| self.explain_private_memory(error))?;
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

    /// Explains a build error that private memory is likely to have caused. NVIDIA's Vulkan driver
    /// 580 takes under 16 KiB for an item, and reports no cause.
    fn explain_private_memory(&self, error: Error) -> Error {
        let private = self
            .kernel
            .internal_memories()
            .map(|(_, memory)| memory)
            .filter(|memory| memory.space == ir::Space::Private);
        let bytes: u32 = private.map(|memory| memory.bytes).sum();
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
            // SAFETY: this crate generated the SPIR-V, which is valid for Vulkan, and `target_for`
            // has checked that the devices have the features that it needs.
            Target::VulkanSpirv => unsafe { Source::vulkan_spirv(code) },
            // SAFETY: this crate generated the SPIR-V, which is valid for the `Kernel` model, and
            // `target_for` has checked that the devices have the features that it needs.
            Target::KernelSpirv => unsafe { Source::kernel_spirv(code) },
            Target::OpenClC if self.kernel.uses_subgroups() => {
                Source::opencl_c(text()).with_options("-w -cl-std=CL2.0")
            }
            // Without `-w`, some drivers print their warnings.
            Target::OpenClC => Source::opencl_c(text()).with_options("-w"),
            Target::Ptx | Target::Host => Source::ptx(text()),
        }
    }

    fn target_for(&self, device: &Device) -> Result<Target> {
        let (Interface { name, workgroup_size, workgroup_bytes, .. }, id) =
            (&*self.interface, device.id());
        let (features, limits) = (device.info().features, &device.info().limits);
        let lacked = (self.interface.features - features).names().collect::<Vec<_>>().join(" and ");
        let (kind, message) = match Target::of(features) {
            None => (
                ErrorKind::Unsupported,
                format!("{id} takes no kernel format that WGSL compiles to"),
            ),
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
