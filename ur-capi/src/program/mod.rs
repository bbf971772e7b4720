//! `urProgram`: code, and its build for each device. A program keeps a copy of its code and the
//! outcome of each device's last build, from which `kernel` makes kernels. `native` shares both with
//! the driver's other clients, and `link` makes one program of several.

mod format;
pub(crate) mod kernel;
pub(crate) mod link;
mod metadata;
pub(crate) mod native;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};

use unified_runtime::adapter::lock;
use unified_runtime::{ErrorKind, handle};

use self::format::{Code, Form};
pub(crate) use self::metadata::GroupLimits;
use crate::abi::*;
use crate::call::{Out, array, export, text};
use crate::context::Context;
use crate::device::{self, Device};
use crate::error::{Failure, Result, refuse};
use crate::object::{Handle, Object, Shared, kind};
use crate::query::Query;

pub(crate) struct Program {
    targets: Vec<Target>,
    is_intermediate: bool,
    /// What the metadata says of each kernel's work-groups.
    group_limits: HashMap<String, GroupLimits>,
    context: Shared<Context>,
}

kind!(Program, ur_program_handle_t, "program", UR_RESULT_ERROR_INVALID_PROGRAM);

/// A program on one device.
struct Target {
    device: &'static Object<Device>,
    /// None if it was linked, or made from a native handle.
    code: Option<Arc<Code>>,
    /// The options of the last `urProgramCompile`.
    compile_options: Mutex<Option<String>>,
    /// The last build that the client asked for.
    build: Mutex<Option<Build>>,
    /// The build that validated a driver's binary, which is reused for a build without options.
    trial: Option<unified_runtime::Program>,
}

#[derive(Clone)]
struct Build {
    options: String,
    outcome: unified_runtime::Result<unified_runtime::Program>,
    /// Whether other code has its native handle, so that no other build may replace it.
    is_shared: bool,
}

/// Whether the device takes SPIR-V or PTX.
pub(crate) fn has_compiler(device: &Device) -> bool {
    !format::formats(device).is_empty()
}

impl Target {
    fn new(device: &'static Object<Device>, code: Arc<Code>) -> Self {
        Self {
            device,
            code: Some(code),
            compile_options: Mutex::default(),
            build: Mutex::default(),
            trial: None,
        }
    }

    /// One that has no code to be built from again.
    fn from_build(device: &'static Object<Device>, build: Build) -> Self {
        Self {
            device,
            code: None,
            compile_options: Mutex::default(),
            build: Some(build).into(),
            trial: None,
        }
    }

    /// # Safety
    ///
    /// The code is valid as far as its driver does not check.
    unsafe fn compile(
        &self,
        code: &Code,
        options: &str,
        context: &Context,
    ) -> unified_runtime::Result<unified_runtime::Program> {
        // SAFETY: the caller guarantees that the code is valid.
        let mut source = unsafe { code.source() }.with_options(options);
        // A driver's binary does not tell whether it needs the queue that the client has asked for.
        if context.device_queue(self.device).is_some() {
            source = source.with_device_enqueue();
        } else if let (Some(trial), "") = (&self.trial, options) {
            return Ok(trial.clone());
        }
        unified_runtime::Context::new([&self.device.core])?.program(&[source])
    }

    fn built(&self) -> Option<unified_runtime::Program> {
        lock(&self.build).as_ref()?.outcome.as_ref().ok().cloned()
    }

    /// The code from which the program can be made again: its own, or else what the driver gives out.
    fn binary(&self) -> Cow<'_, [u8]> {
        match &self.code {
            Some(code) => Cow::Borrowed(&code.bytes),
            None => self
                .built()
                .and_then(|built| handle::driver_binary(&built))
                .unwrap_or_default()
                .into(),
        }
    }
}

impl Program {
    fn target(&self, device: &Object<Device>) -> Result<&Target> {
        match self.targets.iter().find(|target| target.device == device) {
            Some(target) => Ok(target),
            None => refuse!(
                UR_RESULT_ERROR_INVALID_DEVICE,
                "the program has no code for {}",
                device.core.id()
            ),
        }
    }

    /// Builds for each of `targets`, and returns the first failure.
    ///
    /// # Safety
    ///
    /// `options` is null or a string, and the code is valid as far as its driver does not check.
    unsafe fn build<'a>(
        &self,
        targets: impl IntoIterator<Item = &'a Target>,
        options: *const c_char,
    ) -> Result<()> {
        // SAFETY: the caller guarantees that `options` is null or a string.
        let options = unsafe { text("options", options) }.unwrap_or_default();
        let mut all = Ok(());
        for target in targets {
            let shared = lock(&target.build).clone().filter(|build| build.is_shared);
            let (Some(code), None) = (&target.code, &shared) else {
                if options.is_empty() || shared.is_some_and(|build| build.options == options) {
                    continue;
                }
                refuse!(
                    UR_RESULT_ERROR_INVALID_OPERATION,
                    "the program was linked, or other code has its native handle, so it cannot be built with {options:?}"
                );
            };
            // SAFETY: the caller guarantees that the code is valid.
            let outcome = unsafe { target.compile(code, &options, &self.context) };
            all = all.and(outcome.clone().map(drop));
            *lock(&target.build) =
                Some(Build { options: options.to_string(), outcome, is_shared: false });
        }
        Ok(all?)
    }

    /// Each device that has an executable, of which there must be one.
    fn executables(&self) -> Result<Vec<(&Target, unified_runtime::Program)>> {
        let all: Vec<_> =
            self.targets.iter().filter_map(|target| Some((target, target.built()?))).collect();
        if all.is_empty() {
            refuse!(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "the program has not been built");
        }
        Ok(all)
    }

    fn kernel_names(&self) -> Result<Option<Vec<String>>> {
        let (target, built) = self.executables()?.swap_remove(0);
        let names = target.code.as_ref().and_then(|code| code.names.clone());
        Ok(names.or_else(|| handle::kernel_names(&built)))
    }
}

export!(
    fn urProgramCreateWithIL(
        context: ur_context_handle_t,
        code: *const c_void,
        length: usize,
        properties: *const ur_program_properties_t,
        program: *mut ur_program_handle_t,
    ) {
        let context = context.share()?;
        let (bytes, out) = (array("code", code.cast::<u8>(), length)?, Out::new(program)?);
        metadata::check(properties.as_ref())?;
        if bytes.is_empty() {
            refuse!(UR_RESULT_ERROR_INVALID_SIZE, "the code's length is 0");
        }
        let Some(code) = Code::intermediate(bytes).map(Arc::new) else {
            refuse!(
                UR_RESULT_ERROR_INVALID_BINARY,
                "these {length} bytes are neither SPIR-V nor PTX"
            );
        };
        if !context.devices.iter().any(|device| has_compiler(device)) {
            refuse!(
                UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE,
                "no device of the context takes SPIR-V or PTX"
            );
        }
        let suitable = context.devices.iter().filter(|device| code.suits(device));
        let targets: Vec<_> = suitable.map(|device| Target::new(device, code.clone())).collect();
        if targets.is_empty() {
            refuse!(
                UR_RESULT_ERROR_INVALID_BINARY,
                "no device of the context takes the form {:?}",
                code.form
            );
        }
        let group_limits = metadata::group_limits(properties.as_ref())?;
        out.set(Object::create(Program { targets, is_intermediate: true, group_limits, context }))
    }

    fn urProgramCreateWithBinary(
        context: ur_context_handle_t,
        count: u32,
        devices: *mut ur_device_handle_t,
        lengths: *mut usize,
        binaries: *mut *const u8,
        properties: *const ur_program_properties_t,
        program: *mut ur_program_handle_t,
    ) {
        let (context, count) = (context.share()?, count as usize);
        let (devices, lengths) = (
            array("array of devices", devices, count)?,
            array("array of lengths", lengths, count)?,
        );
        let (binaries, out) = (array("array of binaries", binaries, count)?, Out::new(program)?);
        metadata::check(properties.as_ref())?;
        if count == 0 {
            refuse!(UR_RESULT_ERROR_INVALID_SIZE, "there are no devices");
        }
        let mut targets = Vec::new();
        for (index, device) in device::all_of(devices)?.into_iter().enumerate() {
            context.check_holds(device)?;
            let Some(code) =
                Code::binary(array("binary", binaries[index], lengths[index])?, device)
            else {
                refuse!(
                    UR_RESULT_ERROR_INVALID_NATIVE_BINARY,
                    "binary {index} is in no form that {} takes",
                    device.core.id()
                );
            };
            let code = Arc::new(code);
            let mut target = Target::new(device, code.clone());
            if code.form == Form::DriverBinary {
                target.trial =
                    Some(target.compile(&code, "", &context).map_err(
                        |error| {
                            match error.kind() {
                                ErrorKind::BuildFailed => Failure::from(error)
                                    .with_code(UR_RESULT_ERROR_INVALID_NATIVE_BINARY),
                                _ => error.into(),
                            }
                        },
                    )?);
            }
            targets.push(target);
        }
        let group_limits = metadata::group_limits(properties.as_ref())?;
        out.set(Object::create(Program { targets, is_intermediate: false, group_limits, context }))
    }

    fn urProgramBuild(
        context: ur_context_handle_t,
        program: ur_program_handle_t,
        options: *const c_char,
    ) {
        let program = context.get().and(program.get())?;
        program.build(&program.targets, options)
    }

    fn urProgramBuildExp(
        program: ur_program_handle_t,
        count: u32,
        devices: *mut ur_device_handle_t,
        flags: ur_exp_program_flags_t,
        options: *const c_char,
    ) {
        let (program, devices) =
            (program.get()?, array("array of devices", devices, count as usize)?);
        ur_exp_program_flag_t.check_flags(flags)?;
        if devices.is_empty() {
            refuse!(UR_RESULT_ERROR_INVALID_SIZE, "there are no devices");
        }
        let targets = device::all_of(devices)?.into_iter().map(|device| program.target(device));
        program.build(targets.collect::<Result<Vec<_>>>()?, options)
    }

    fn urProgramRetain(program: ur_program_handle_t) {
        program.retain()
    }

    fn urProgramRelease(program: ur_program_handle_t) {
        program.release(|_| ())
    }

    fn urProgramGetInfo(
        program: ur_program_handle_t,
        name: ur_program_info_t,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) {
        let program = program.get()?;
        let query = Query::new(ur_program_info_t, name, room, value, size)?;
        let binaries = || program.targets.iter().map(Target::binary);
        match name {
            UR_PROGRAM_INFO_REFERENCE_COUNT => query.value(program.count()),
            UR_PROGRAM_INFO_CONTEXT => query.value(program.context.handle()),
            UR_PROGRAM_INFO_NUM_DEVICES => query.value(program.targets.len() as u32),
            UR_PROGRAM_INFO_DEVICES => {
                query.values(&device::handles(program.targets.iter().map(|target| target.device)))
            }
            UR_PROGRAM_INFO_IL if program.is_intermediate => {
                query.values(&program.targets[0].binary())
            }
            UR_PROGRAM_INFO_IL => query.values::<u8>(&[]),
            UR_PROGRAM_INFO_BINARY_SIZES => {
                query.values(&binaries().map(|binary| binary.len()).collect::<Vec<_>>())
            }
            UR_PROGRAM_INFO_BINARIES => query.scatter(&binaries().collect::<Vec<_>>()),
            UR_PROGRAM_INFO_NUM_KERNELS => {
                query.optional(program.kernel_names()?.map(|names| names.len()))
            }
            _ => match program.kernel_names()? {
                Some(names) => query.text(&names.join(";")),
                None => query.unanswered(),
            },
        }
    }

    fn urProgramGetBuildInfo(
        program: ur_program_handle_t,
        device: ur_device_handle_t,
        name: ur_program_build_info_t,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) {
        let (program, device) = (program.get()?, device.get()?);
        let query = Query::new(ur_program_build_info_t, name, room, value, size)?;
        let target = program.target(device)?;
        let (build, compiled) =
            (lock(&target.build).clone(), lock(&target.compile_options).clone());
        let outcome = build.as_ref().map(|build| build.outcome.as_ref());
        match name {
            UR_PROGRAM_BUILD_INFO_STATUS => query.value(match outcome {
                None if compiled.is_none() => UR_PROGRAM_BUILD_STATUS_NONE,
                None | Some(Ok(_)) => UR_PROGRAM_BUILD_STATUS_SUCCESS,
                Some(Err(_)) => UR_PROGRAM_BUILD_STATUS_ERROR,
            }),
            UR_PROGRAM_BUILD_INFO_OPTIONS => query.text(
                build
                    .as_ref()
                    .map(|build| &build.options)
                    .or(compiled.as_ref())
                    .map_or("", String::as_str),
            ),
            UR_PROGRAM_BUILD_INFO_LOG => query.text(
                outcome.and_then(|outcome| outcome.err()).map_or("", |error| error.message()),
            ),
            _ => query.value(match outcome {
                Some(Ok(_)) => UR_PROGRAM_BINARY_TYPE_EXECUTABLE,
                _ if program.is_intermediate && compiled.is_none() => UR_PROGRAM_BINARY_TYPE_NONE,
                _ => UR_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            }),
        }
    }
);
