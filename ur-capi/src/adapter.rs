//! `urAdapter`: one for each backend that has a device. The adapters are found at the first
//! `urAdapterGet`, and last as long as the process, whatever their reference counts.

use std::env;
use std::ffi::{c_char, c_void};
use std::io::{self, Write};
use std::sync::OnceLock;

use unified_runtime::{ErrorKind, Selector, handle};

use crate::abi::*;
use crate::call::{Out, check_room, export, list};
use crate::device::Device;
use crate::error::{self, Failure, Result};
use crate::loader;
use crate::object::{Handle, Object, kind};
use crate::platform::Platform;
use crate::query::Query;

pub(crate) struct Adapter {
    pub(crate) backend: ur_backend_t,
    platforms: OnceLock<Vec<&'static Object<Platform>>>,
}

kind!(Adapter, ur_adapter_handle_t, "adapter", UR_RESULT_ERROR_INVALID_NULL_HANDLE);

impl Adapter {
    /// The adapter of `devices`, which are all of one backend.
    fn new(devices: Vec<unified_runtime::Device>) -> Result<&'static Object<Self>> {
        let backend = match devices[0].id().backend {
            "level_zero" => UR_BACKEND_LEVEL_ZERO,
            "opencl" => UR_BACKEND_OPENCL,
            "cuda" => UR_BACKEND_CUDA,
            "host" => UR_BACKEND_NATIVE_CPU,
            _ => UR_BACKEND_UNKNOWN,
        };
        let adapter = Object::permanent(Self { backend, platforms: OnceLock::new() });
        let describe = |device| Ok((handle::details(&device)?.clone(), device));
        let devices = devices.into_iter().map(describe).collect::<Result<Vec<_>>>()?;
        let drivers = grouped(devices, |(details, _)| details.platform.native);
        let platforms = drivers.into_iter().map(|devices| Platform::new(adapter, devices));
        adapter.platforms.get_or_init(|| platforms.collect());
        Ok(adapter)
    }

    pub(crate) fn platforms(&self) -> &[&'static Object<Platform>] {
        self.platforms.get().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn devices(&self) -> impl Iterator<Item = &'static Object<Device>> {
        self.platforms().iter().flat_map(|platform| platform.devices()).copied()
    }
}

/// Groups the items that have the same key. The groups are in the order of their first items.
fn grouped<T, K: PartialEq>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups = Vec::<Vec<T>>::new();
    for item in items {
        match groups.iter_mut().find(|group| key(&group[0]) == key(&item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// The backends of `UR_BACKEND`, the one with the best device first.
fn adapters() -> Result<&'static [&'static Object<Adapter>]> {
    static ALL: OnceLock<Result<Vec<&'static Object<Adapter>>>> = OnceLock::new();
    // Without an adapter, a client has no way to ask for the reason.
    let print_reason = |reason: &str| {
        let _ = writeln!(io::stderr(), "libur_loader: no adapter (see UR_BACKEND): {reason}");
    };
    let find = || -> Result<_> {
        let choice = env::var_os("UR_BACKEND").unwrap_or_default();
        let devices = match choice
            .to_string_lossy()
            .parse()
            .and_then(|selector: Selector| selector.devices())
        {
            Err(error) if error.kind() == ErrorKind::DeviceNotFound => {
                print_reason(error.message());
                Vec::new()
            }
            devices => devices?,
        };
        grouped(devices, |device| device.id().backend).into_iter().map(Adapter::new).collect()
    };
    let found =
        ALL.get_or_init(|| find().inspect_err(|failure: &Failure| print_reason(failure.message())));
    found.as_deref().map_err(Failure::clone)
}

export!(
    fn urAdapterGet(room: u32, array: *mut ur_adapter_handle_t, count: *mut u32) {
        check_room(room, array)?;
        let wanted = adapters()?
            .iter()
            .filter(|adapter| adapter.devices().any(|device| loader::wants(device.kind())));
        let handles: Vec<_> = wanted.map(|adapter| adapter.handle()).collect();
        if !array.is_null() {
            handles.iter().take(room as usize).try_for_each(|adapter| adapter.retain())?;
        }
        list(&handles, room, array, count)
    }

    fn urAdapterRetain(adapter: ur_adapter_handle_t) {
        adapter.retain()
    }

    fn urAdapterRelease(adapter: ur_adapter_handle_t) {
        adapter.release(|_| ())
    }

    fn urAdapterGetInfo(
        adapter: ur_adapter_handle_t,
        name: ur_adapter_info_t,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) {
        let adapter = adapter.get()?;
        Query::new(ur_adapter_info_t, name, room, value, size)?.value(match name {
            UR_ADAPTER_INFO_BACKEND => adapter.backend,
            UR_ADAPTER_INFO_REFERENCE_COUNT => adapter.count(),
            _ => 1,
        })
    }

    fn urAdapterGetLastError(
        adapter: ur_adapter_handle_t,
        message: *mut *const c_char,
        native_code: *mut i32,
    ) {
        adapter.get()?;
        let (message, native_code, last) =
            (Out::new(message)?, Out::new(native_code)?, error::last());
        message.set(last.0).and(native_code.set(last.1))
    }
);
