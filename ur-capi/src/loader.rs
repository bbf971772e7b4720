//! `urLoader`: starting and ending, and the configuration, whose layers change nothing.

use std::ffi::{c_char, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::abi::*;
use crate::call::{Out, export, text};
use crate::error::refuse;
use crate::object::{Handle, Object, kind};
use crate::query::Query;

/// oneAPI's validation layers. Validation is always on.
const LAYERS: [&str; 5] = [
    "UR_LAYER_FULL_VALIDATION",
    "UR_LAYER_PARAMETER_VALIDATION",
    "UR_LAYER_BOUNDS_CHECKING",
    "UR_LAYER_LEAK_CHECKING",
    "UR_LAYER_LIFETIME_VALIDATION",
];

static STARTS: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Config;

kind!(Config, ur_loader_config_handle_t, "loader config", UR_RESULT_ERROR_INVALID_NULL_HANDLE);

#[inline]
pub(crate) fn is_started() -> bool {
    STARTS.load(Relaxed) > 0
}

export!(
    fn urLoaderInit(flags: ur_device_init_flags_t, config: ur_loader_config_handle_t) {
        config.optional()?;
        ur_device_init_flag_t.check_flags(flags)?;
        STARTS.fetch_add(1, Relaxed);
        Ok(())
    }

    fn urLoaderTearDown() {
        if STARTS.fetch_update(Relaxed, Relaxed, |starts| starts.checked_sub(1)).is_err() {
            refuse!(UR_RESULT_ERROR_UNINITIALIZED, "no call of urLoaderInit is left to undo");
        }
        Ok(())
    }

    fn urLoaderConfigCreate(config: *mut ur_loader_config_handle_t) {
        Out::new(config)?.set(Object::create(Config))
    }

    fn urLoaderConfigRetain(config: ur_loader_config_handle_t) {
        config.retain()
    }

    fn urLoaderConfigRelease(config: ur_loader_config_handle_t) {
        config.release(|_| ())
    }

    fn urLoaderConfigGetInfo(
        config: ur_loader_config_handle_t,
        name: ur_loader_config_info_t,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) {
        let config = config.get()?;
        let query = Query::new(ur_loader_config_info_t, name, room, value, size)?;
        match name {
            UR_LOADER_CONFIG_INFO_AVAILABLE_LAYERS => query.text(&LAYERS.join(";")),
            _ => query.value(config.count()),
        }
    }

    fn urLoaderConfigEnableLayer(config: ur_loader_config_handle_t, layer: *const c_char) {
        config.get()?;
        let layer = text("layer's name", layer)?;
        if !LAYERS.contains(&&*layer) {
            refuse!(
                UR_RESULT_ERROR_LAYER_NOT_PRESENT,
                "{layer:?} is none of {}",
                LAYERS.join(", ")
            );
        }
        Ok(())
    }
);
