//! The commands on pointers.

use std::ffi::c_void;
use std::ptr;

use unified_runtime::handle::usm;

use super::forward;
use crate::abi::*;
use crate::call::{export, not_null};
use crate::object::Handle;

export!(
    fn urEnqueueUSMFill(
        queue: ur_queue_handle_t,
        target: *mut c_void,
        pattern_size: usize,
        pattern: *const c_void,
        size: usize,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(
            UR_COMMAND_USM_FILL,
            usm::fill,
            queue,
            (count, list, event),
            target,
            pattern_size as u64,
            pattern,
            size as u64
        )
    }

    fn urEnqueueUSMMemcpy(
        queue: ur_queue_handle_t,
        blocking: bool,
        target: *mut c_void,
        source: *const c_void,
        size: usize,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(
            UR_COMMAND_USM_MEMCPY,
            usm::copy,
            queue,
            (count, list, event),
            blocking,
            target,
            source,
            size as u64
        )
    }

    fn urEnqueueUSMFill2D(
        queue: ur_queue_handle_t,
        target: *mut c_void,
        pitch: usize,
        pattern_size: usize,
        pattern: *const c_void,
        width: usize,
        height: usize,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(
            UR_COMMAND_USM_FILL_2D,
            usm::fill_2d,
            queue,
            (count, list, event),
            target,
            pitch as u64,
            pattern_size as u64,
            pattern,
            width as u64,
            height as u64
        )
    }

    fn urEnqueueUSMMemcpy2D(
        queue: ur_queue_handle_t,
        blocking: bool,
        target: *mut c_void,
        target_pitch: usize,
        source: *const c_void,
        source_pitch: usize,
        width: usize,
        height: usize,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(
            UR_COMMAND_USM_MEMCPY_2D,
            usm::copy_2d,
            queue,
            (count, list, event),
            blocking,
            target,
            target_pitch as u64,
            source,
            source_pitch as u64,
            width as u64,
            height as u64
        )
    }

    fn urEnqueueUSMPrefetch(
        queue: ur_queue_handle_t,
        memory: *const c_void,
        size: usize,
        flags: ur_usm_migration_flags_t,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        queue.get().and(not_null("pointer", memory))?;
        ur_usm_migration_flag_t.check_flags(flags)?;
        forward!(
            UR_COMMAND_USM_PREFETCH,
            usm::hint,
            queue,
            (count, list, event),
            memory,
            size as u64
        )
    }

    fn urEnqueueUSMAdvise(
        queue: ur_queue_handle_t,
        memory: *const c_void,
        size: usize,
        advice: ur_usm_advice_flags_t,
        event: *mut ur_event_handle_t,
    ) {
        queue.get().and(not_null("pointer", memory))?;
        ur_usm_advice_flag_t.check_flags(advice)?;
        forward!(
            UR_COMMAND_USM_ADVISE,
            usm::hint,
            queue,
            (0, ptr::null(), event),
            memory,
            size as u64
        )
    }
);
