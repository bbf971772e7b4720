//! `urPlatform`: the devices of one driver. A platform has no reference count, and lasts as long as
//! the process.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use unified_runtime::adapter::{self, Details};

use crate::abi::*;
use crate::adapter::Adapter;
use crate::call::{Out, check_room, export, list, text};
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::object::{Handle, Object, kind};
use crate::query::Query;

pub(crate) struct Platform {
    pub(crate) adapter: &'static Object<Adapter>,
    pub(crate) driver: adapter::Platform,
    devices: OnceLock<Vec<&'static Object<Device>>>,
}

kind!(Platform, ur_platform_handle_t, "platform", UR_RESULT_ERROR_INVALID_PLATFORM);

impl Platform {
    pub(crate) fn new(
        adapter: &'static Object<Adapter>,
        devices: Vec<(Details, unified_runtime::Device)>,
    ) -> &'static Object<Self> {
        let driver = devices[0].0.platform.clone();
        let platform = Object::permanent(Self { adapter, driver, devices: OnceLock::new() });
        let device = |(details, core)| Object::permanent(Device { core, details, platform });
        platform.devices.get_or_init(|| devices.into_iter().map(device).collect());
        platform
    }

    pub(crate) fn devices(&self) -> &[&'static Object<Device>] {
        self.devices.get().map_or(&[], Vec::as_slice)
    }

    fn native(&self) -> Result<usize> {
        match self.driver.native {
            0 => refuse!(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "the backend has no native platform"),
            native => Ok(native as usize),
        }
    }
}

export!(
    fn urPlatformGet(
        adapter: ur_adapter_handle_t,
        room: u32,
        array: *mut ur_platform_handle_t,
        count: *mut u32,
    ) {
        let adapter = adapter.get()?;
        check_room(room, array)?;
        if array.is_null() && count.is_null() {
            refuse!(
                UR_RESULT_ERROR_INVALID_VALUE,
                "the array and the count's pointer are both null"
            );
        }
        let handles: Vec<_> =
            adapter.platforms().iter().map(|platform| platform.handle()).collect();
        list(&handles, room, array, count)
    }

    fn urPlatformGetInfo(
        platform: ur_platform_handle_t,
        name: ur_platform_info_t,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) {
        let Platform { adapter, driver, .. } = &**platform.get()?;
        let query = Query::new(ur_platform_info_t, name, room, value, size)?;
        match name {
            UR_PLATFORM_INFO_NAME => query.text(&driver.name),
            UR_PLATFORM_INFO_VENDOR_NAME => query.text(&driver.vendor),
            UR_PLATFORM_INFO_VERSION => query.text(&driver.version),
            UR_PLATFORM_INFO_EXTENSIONS => query.text(&driver.extensions),
            UR_PLATFORM_INFO_PROFILE => query.text("FULL_PROFILE"),
            UR_PLATFORM_INFO_BACKEND => query.value(adapter.backend),
            _ => query.value(adapter.handle()),
        }
    }

    fn urPlatformGetApiVersion(platform: ur_platform_handle_t, version: *mut ur_api_version_t) {
        platform.get()?;
        Out::new(version)?.set(UR_API_VERSION_CURRENT)
    }

    fn urPlatformGetBackendOption(
        platform: ur_platform_handle_t,
        frontend_option: *const c_char,
        option: *mut *const c_char,
    ) {
        let backend = platform.get()?.adapter.backend;
        let (given, option) = (text("option", frontend_option)?, Out::new(option)?);
        let own = match (&*given, backend) {
            ("-O0", UR_BACKEND_OPENCL) => c"-cl-opt-disable",
            ("-O0", UR_BACKEND_LEVEL_ZERO) => c"-ze-opt-disable",
            ("-O1" | "-O2" | "-O3", UR_BACKEND_LEVEL_ZERO) => c"-ze-opt-level=2",
            ("" | "-O0" | "-O1" | "-O2" | "-O3", _) => c"",
            _ => refuse!(UR_RESULT_ERROR_INVALID_VALUE, "{given:?} is none of -O0 to -O3"),
        };
        option.set(own.as_ptr())
    }

    fn urPlatformGetNativeHandle(platform: ur_platform_handle_t, native: *mut ur_native_handle_t) {
        let platform = platform.get()?;
        Out::new(native)?.set(platform.native()?)
    }

    fn urPlatformCreateWithNativeHandle(
        native: ur_native_handle_t,
        adapter: ur_adapter_handle_t,
        _properties: *const ur_platform_native_properties_t,
        platform: *mut ur_platform_handle_t,
    ) {
        let (adapter, out) = (adapter.get()?, Out::new(platform)?);
        for platform in adapter.platforms() {
            if platform.native()? == native {
                return out.set(platform.handle());
            }
        }
        refuse!(UR_RESULT_ERROR_INVALID_PLATFORM, "{native:#x} is none of the adapter's platforms")
    }
);
