//! An open device, and the way to call it. wgpu reports an error to a handler that panics, and in an adopted
//! device that handler is the program's. So every call that can fail runs inside error scopes.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use ur_core::adapter::lock;
use ur_core::{Limits, Result};
use wgpu::{BufferUsages, ErrorFilter};

use crate::bind_groups::BindGroups;
use crate::memory::Storage;
use crate::{error, exit, opengl};

/// The size of the buffer that takes each batch's values to the device.
pub(crate) const VALUES_BYTES: u64 = 1 << 20;

static OPEN: Mutex<Vec<Weak<Context>>> = Mutex::new(Vec::new());

pub(crate) struct Context {
    pub(crate) bind_groups: BindGroups,
    /// Small writes, patterns, and the arguments that are too large for immediate data.
    pub(crate) values: Storage,
    pub(crate) queue: wgpu::Queue,
    pub(crate) device: wgpu::Device,
    pub(crate) limits: Limits,
    /// The most immediate data that a pipeline takes, in bytes.
    pub(crate) immediate_bytes: u32,
    /// What the offset of a value must be a multiple of.
    pub(crate) value_alignment: usize,
    pub(crate) is_opengl: bool,
    /// Whether other code has the device, and so may submit work that a wait must follow.
    is_shared: AtomicBool,
}

/// A number that no other buffer or pipeline has had, for the keys of bind groups.
pub(crate) fn new_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// Every context that is still in use.
pub(crate) fn open_contexts() -> Vec<Arc<Context>> {
    lock(&OPEN).iter().filter_map(Weak::upgrade).collect()
}

fn call<T>(device: &wgpu::Device, name: &str, body: impl FnOnce() -> T) -> Result<T> {
    error::catch(name, || {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        // Scopes must end innermost first, in a panic too, and an array drops its first element first.
        let mut scopes = filters.map(|filter| device.push_error_scope(filter));
        scopes.reverse();
        let value = body();
        // A shortage comes first, as it makes later calls invalid.
        let errors = scopes.map(|scope| pollster::block_on(scope.pop()));
        errors.iter().flatten().next().map_or(Ok(value), |error| Err(error::convert(name, error)))
    })?
}

impl Context {
    pub(crate) fn new(
        device: wgpu::Device,
        queue: wgpu::Queue,
        limits: Limits,
        is_adopted: bool,
    ) -> Result<Arc<Self>> {
        let (adapter, has) = (device.adapter_info(), device.limits());
        let is_opengl = adapter.backend == wgpu::Backend::Gl;
        let usage = BufferUsages::UNIFORM | Storage::USAGE;
        let values = {
            let _turn = is_opengl.then(opengl::turn);
            call(&device, "create_buffer", || new_buffer(&device, VALUES_BYTES, usage))?
        };
        let has_immediates = device.features().contains(wgpu::Features::IMMEDIATES);
        let alignment = limits.slice_alignment.max(has.min_uniform_buffer_offset_alignment.into());
        let context = Arc::new(Self {
            bind_groups: BindGroups::default(),
            values: Storage::new(values),
            queue,
            device,
            limits,
            immediate_bytes: if has_immediates { has.max_immediate_size } else { 0 },
            value_alignment: alignment as usize,
            is_opengl,
            is_shared: is_adopted.into(),
        });
        let mut open = lock(&OPEN);
        open.retain(|other| other.strong_count() > 0);
        open.push(Arc::downgrade(&context));
        drop(open);
        exit::prepare(&adapter);
        Ok(context)
    }

    /// Waits until this thread may use the device. Whatever may destroy one of wgpu's objects holds this.
    pub(crate) fn turn(&self) -> Option<MutexGuard<'static, ()>> {
        self.is_opengl.then(opengl::turn)
    }

    /// As [`turn`](Self::turn), but gives `None` at once if another thread has it.
    pub(crate) fn try_turn(&self) -> Option<Option<MutexGuard<'static, ()>>> {
        if self.is_opengl { opengl::try_turn().map(Some) } else { Some(None) }
    }

    /// Runs calls of wgpu, and returns the first error that they cause. `body` must not call this again.
    pub(crate) fn call<T>(&self, name: &str, body: impl FnOnce() -> T) -> Result<T> {
        let _turn = self.turn();
        call(&self.device, name, body)
    }

    /// Notes that other code has the device.
    pub(crate) fn share(&self) {
        self.is_shared.store(true, Relaxed);
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.is_opengl {
            opengl::register_thread();
        }
    }
}

pub(crate) fn new_buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    device.create_buffer(&descriptor)
}
