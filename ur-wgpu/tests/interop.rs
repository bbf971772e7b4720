//! Sharing a device and buffers with a program that uses wgpu. The device has no optional feature, and limits so
//! small that every large command is cut into pieces.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use unified_runtime::wgsl::{Bind, Module};
use unified_runtime::{Arg, Context, Device, Error, ErrorKind, Queue, Result, Selector, Source};
use ur_tests::{Subject, Verdict};
use wgpu::BufferUsages;

const USAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

const DOUBLE: &str = "
    @group(0) @binding(0) var<storage, read_write> numbers: array<u32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { numbers[id.x] *= 2; }";

/// A program's wgpu device, and the same as the runtime's.
struct Both {
    gpu: wgpu::Device,
    device: Device,
    queue: Queue,
    /// How many errors the program's own handler has been given.
    errors: Arc<AtomicUsize>,
}

impl Both {
    fn open() -> Result<Self> {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        (descriptor.backends, descriptor.flags) =
            (wgpu::Backends::PRIMARY, wgpu::InstanceFlags::empty());
        let adapter =
            wgpu::Instance::new(descriptor.with_env()).request_adapter(&Default::default());
        let adapter = pollster::block_on(adapter)
            .map_err(|error| Error::new(ErrorKind::DeviceNotFound, error.to_string()))?;
        let required_limits = wgpu::Limits {
            max_storage_buffer_binding_size: 64 << 10,
            max_compute_workgroups_per_dimension: 7,
            ..wgpu::Limits::downlevel_defaults()
        };
        let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
        let (gpu, gpu_queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
        let errors = Arc::<AtomicUsize>::default();
        let counter = Arc::clone(&errors);
        gpu.on_uncaptured_error(Arc::new(move |_| _ = counter.fetch_add(1, Relaxed)));
        let device = ur_wgpu::adopt_device(&gpu, &gpu_queue)?;
        Ok(Self { queue: Context::new([&device])?.queue()?, gpu, device, errors })
    }

    fn buffer(&self, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        let descriptor =
            wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.gpu.create_buffer(&descriptor)
    }

    fn adopt(&self, buffer: &wgpu::Buffer) -> Result<unified_runtime::Buffer<u32>> {
        ur_wgpu::adopt_buffer(self.queue.context(), &self.device, buffer)
    }
}

/// Runs a test if wgpu has a device. No error may reach the program's handler.
fn with_device(test: fn(&Both) -> Result<()>) -> Result<()> {
    let Some(both) = ur_tests::if_installed(Both::open().map(Some))? else { return Ok(()) };
    test(&both)?;
    assert_eq!(both.errors.load(Relaxed), 0);
    Ok(())
}

#[test]
fn work_on_both_sides_runs_in_order_on_the_same_memory() -> Result<()> {
    with_device(|both @ Both { gpu, device, queue, .. }| {
        assert_eq!(ur_wgpu::export_device(device)?, (gpu.clone(), gpu.queue()));
        let kernel = Module::new(DOUBLE)?.kernel(queue.context(), "main")?;
        let theirs = both.buffer(4096, USAGE);
        gpu.queue().write_buffer(&theirs, 0, bytemuck::cast_slice(&[1_u32; 1024]));
        let (adopted, whole) = (both.adopt(&theirs)?, queue.context().buffer::<u32>(1100)?);
        let ours = whole.view(8..1032)?;
        let (exported, bytes) = ur_wgpu::export_buffer(&ours, device)?;
        assert_eq!(bytes, 32..4128);
        let shared = [Arg::read_write(&adopted), Arg::read_write(&ours)];
        // Each round doubles the numbers twice, and wgpu carries them from one buffer to the other.
        for _ in 0..10 {
            kernel.launch(queue, [16], &[Bind::name("numbers", &adopted)])?;
            queue.share(&shared)?;
            let mut encoder = gpu.create_command_encoder(&Default::default());
            encoder.copy_buffer_to_buffer(&theirs, 0, &exported, bytes.start, 4096);
            gpu.queue().submit([encoder.finish()]);
            queue.share(&shared)?;
            kernel.launch(queue, [16], &[Bind::name("numbers", &ours)])?;
            queue.copy(&ours, &adopted)?;
        }
        assert_eq!(queue.read_vec(&whole)?, [&[0; 8][..], &[1 << 20; 1024], &[0; 68]].concat());
        Ok(())
    })
}

#[test]
fn a_buffer_that_cannot_be_shared_is_refused_with_the_cause() -> Result<()> {
    with_device(|both| {
        let own = both.queue.context().buffer::<u32>(4)?;
        let (twice, other) = (both.buffer(16, USAGE), Both::open()?);
        let first = both.adopt(&twice)?;
        for (buffer, kind, cause) in [
            (
                both.buffer(16, BufferUsages::STORAGE),
                ErrorKind::InvalidBuffer,
                "COPY_SRC and COPY_DST",
            ),
            (both.buffer(20, USAGE), ErrorKind::InvalidSize, "20 bytes"),
            (other.buffer(16, USAGE), ErrorKind::InvalidBuffer, "not usable on this device"),
            (twice.clone(), ErrorKind::InvalidBuffer, "already holds"),
            (
                ur_wgpu::export_buffer(&own, &both.device)?.0,
                ErrorKind::InvalidBuffer,
                "already holds",
            ),
        ] {
            let error = both.adopt(&buffer).unwrap_err();
            assert!(error.kind() == kind && error.message().contains(cause), "{error}");
        }
        let mismatched = ur_wgpu::adopt_device(&both.gpu, &other.gpu.queue());
        assert_eq!(mismatched.unwrap_err().kind(), ErrorKind::InvalidDevice);
        drop(first);
        both.adopt(&twice)?;
        let host = "host".parse::<Selector>()?.device()?;
        let on_host = ur_wgpu::adopt_buffer::<u8>(&Context::new([&host])?, &host, &twice);
        assert_eq!(on_host.unwrap_err().kind(), ErrorKind::InvalidDevice);
        Ok(())
    })
}

#[test]
fn a_submission_that_wgpu_refuses_fails_its_commands_and_the_queue_works_on() -> Result<()> {
    with_device(|both @ Both { queue, .. }| {
        let theirs = both.buffer(64, USAGE);
        let adopted = both.adopt(&theirs)?;
        theirs.destroy();
        let error = queue.fill(&adopted, 0).and_then(|()| queue.finish()).unwrap_err();
        assert!(error.message().contains("destroyed"), "{error}");
        let broken = queue.context().program(&[Source::wgsl("@compute fn")]);
        assert_eq!(broken.unwrap_err().kind(), ErrorKind::BuildFailed);
        let sound = queue.context().buffer::<u8>(3)?;
        queue.fill(&sound, 7)?;
        assert_eq!(queue.read_vec(&sound)?, [7; 3]);
        Ok(())
    })
}

#[test]
fn a_destroyed_device_is_lost() -> Result<()> {
    with_device(|Both { gpu, queue, .. }| {
        let buffer = queue.context().buffer::<u32>(4)?;
        assert_eq!(queue.read_vec(&buffer)?, [0; 4]);
        gpu.destroy();
        assert_eq!(queue.read_vec(&buffer).unwrap_err().kind(), ErrorKind::DeviceLost);
        Ok(())
    })
}

#[test]
fn fills_and_copies_pass_the_suite_within_small_limits() -> Result<()> {
    with_device(|both| {
        let (subject, mut passed) = (Subject::new(&both.device, &[]), 0);
        for case in ur_tests::cases() {
            if ["fill/", "copy/", "copy_rect/"].iter().any(|group| case.name().starts_with(group)) {
                match case.run(&subject) {
                    Verdict::Pass => passed += 1,
                    Verdict::Skip(_) => {}
                    failure => panic!("{}: {failure:?}", case.name()),
                }
            }
        }
        assert!(passed > 10);
        Ok(())
    })
}

/// Threads that end in the last moment of a process, which no exit handler of a program can reach.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod late_threads {
    use std::ffi::{c_int, c_void};
    use std::process::Command;
    use std::sync::{Mutex, mpsc};
    use std::time::Duration;
    use std::{env, mem, ptr, thread};

    use super::{Both, Result, with_device};

    const IS_CHILD: &str = "UR_TEST_LATE_THREADS";
    /// Each thread ends when its sender is dropped.
    static SENDERS: Mutex<Vec<mpsc::Sender<()>>> = Mutex::new(Vec::new());

    #[used]
    #[unsafe(link_section = ".fini_array")]
    static WHILE_LIBRARIES_SHUT_DOWN: extern "C" fn() = register;

    /// glibc calls a handler that is registered this late after the destructors of all libraries.
    extern "C" fn register() {
        unsafe extern "C" {
            safe fn on_exit(handler: extern "C" fn(c_int, *mut c_void), _: *mut c_void) -> c_int;
        }
        on_exit(end_threads, ptr::null_mut());
    }

    extern "C" fn end_threads(_: c_int, _: *mut c_void) {
        for sender in mem::take(&mut *SENDERS.lock().unwrap()) {
            drop(sender);
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn leave_threads(both: &Both) -> Result<()> {
        for _ in 0..8 {
            let (context, (sender, released)) = (both.queue.context().clone(), mpsc::channel());
            let (report, reported) = mpsc::channel();
            thread::spawn(move || {
                let read = || context.queue()?.read_vec(&context.buffer::<u32>(4)?);
                report.send(read()).unwrap();
                let _ = released.recv();
            });
            assert_eq!(reported.recv().unwrap()?, [0; 4]);
            SENDERS.lock().unwrap().push(sender);
        }
        Ok(())
    }

    #[test]
    fn a_thread_may_end_after_the_drivers_have_shut_down() -> Result<()> {
        if env::var_os(IS_CHILD).is_some() {
            return with_device(leave_threads);
        }
        let mut child = Command::new(env::current_exe().unwrap());
        let output = child.arg("late_threads").env(IS_CHILD, "1").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        Ok(())
    }
}
