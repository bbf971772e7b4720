//! Tests on the mock driver of `libcuda.c` and the mock compiler of `libnvrtc.c`. They cover what a
//! real GPU does not do on demand: other versions, failing queries and refused launches.

use std::ffi::CStr;
use std::sync::LazyLock;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use libloading::Library;
use ur_core::{Device, ErrorKind, Queue, Result, Source};
use ur_cuda::Cuda;

use crate::queue;

/// A result code that no driver has today.
const UNKNOWN_CODE: i32 = 12_345;

/// The address of one of the mock's variables or functions.
fn symbol<T: Copy>(name: &str) -> T {
    // SAFETY: the mock has no initialisers.
    static MOCK: LazyLock<Library> =
        LazyLock::new(|| unsafe { Library::new("libcuda.so") }.unwrap());
    // SAFETY: each caller names the type that `libcuda.c` declares, and the library stays loaded.
    *unsafe { MOCK.get(format!("mock_{name}")) }.unwrap()
}

fn set(name: &str, value: i32) {
    symbol::<&AtomicI32>(name).store(value, SeqCst);
}

/// The value of a counter, which starts again from 0.
fn take(name: &str) -> i32 {
    symbol::<&AtomicI32>(name).swap(0, SeqCst)
}

fn is_busy() -> bool {
    symbol::<extern "C" fn() -> i32>("is_busy")() != 0
}

/// Runs `check` for each way to wait. Its argument enqueues a fill and waits for that.
fn for_each_wait(
    queue: &Queue,
    check: impl Fn(&dyn Fn() -> Result<()>) -> Result<()>,
) -> Result<()> {
    let buffer = queue.context().buffer::<u32>(1)?;
    check(&|| queue.fill(&buffer, 1).and_then(|()| queue.finish()))?;
    check(&|| queue.with_event().fill(&buffer, 1)?.wait())
}

pub(crate) fn cuda_c_is_compiled_for_an_architecture_that_nvrtc_supports() -> Result<()> {
    let build_for = |architecture| {
        set("architecture", architecture);
        queue()?.context().program(&[Source::cuda_c("")])?;
        let image: &[u8; 64] = symbol("image");
        Ok(CStr::from_bytes_until_nul(image).unwrap().to_str().unwrap().to_owned())
    };
    assert_eq!(build_for(90)?, "cubin -arch=sm_90");
    assert_eq!(build_for(89)?, "PTX -arch=compute_80");
    assert_eq!(build_for(120)?, "PTX -arch=compute_90");
    let too_old: Result<String> = build_for(75);
    assert!(too_old.unwrap_err().message().contains("libnvrtc.so.13 is too new for sm_75"));
    Ok(())
}

pub(crate) fn a_long_wait_sleeps() -> Result<()> {
    set("fill_milliseconds", 200);
    for_each_wait(&queue()?, |fill_and_wait| {
        let start = cpu_time::ProcessTime::now();
        fill_and_wait()?;
        assert!(!is_busy());
        assert_eq!(take("spinning_waits"), 0);
        // A busy machine can only lower this.
        assert!(start.elapsed().as_millis() < 100, "the wait used {:?}", start.elapsed());
        Ok(())
    })
}

pub(crate) fn a_failed_query_is_not_the_end_of_the_work() -> Result<()> {
    set("fill_milliseconds", 50);
    set("query_error", UNKNOWN_CODE);
    for_each_wait(&queue()?, |fill_and_wait| {
        set("failing_queries", 1);
        let outcome = fill_and_wait();
        assert!(!is_busy(), "the wait gave {outcome:?} while the work ran");
        assert_eq!(take("failing_queries"), 0);
        outcome
    })
}

pub(crate) fn an_unknown_error_that_lasts_loses_the_device() -> Result<()> {
    let queue = queue()?;
    let event = queue.with_event().fill(&queue.context().buffer::<u32>(1)?, 1)?;
    set("query_error", UNKNOWN_CODE);
    set("failing_queries", i32::MAX);
    take("queries");
    let start = Instant::now();
    assert!(!event.is_complete()?);
    assert_eq!(take("queries"), 1, "a poll must not retry");
    let error = event.wait().unwrap_err();
    assert_eq!(
        (error.kind(), error.native_code()),
        (ErrorKind::DeviceLost, Some(UNKNOWN_CODE.into()))
    );
    assert!(start.elapsed().as_millis() >= 999);
    Ok(())
}

pub(crate) fn a_wait_synchronises_only_once_a_module_may_print() -> Result<()> {
    let queue = queue()?;
    for (ptx, synchronises) in [("ret;", false), ("call vprintf;", true)] {
        queue.context().program(&[Source::ptx(ptx)])?;
        for_each_wait(&queue, |fill_and_wait| {
            fill_and_wait().map(|()| assert_eq!(take("waits") > 0, synchronises))
        })?;
    }
    Ok(())
}

pub(crate) fn a_rect_that_fails_between_launches_fails_later_reads() -> Result<()> {
    // A launch copies up to 1 GiB. The mock never touches this much memory.
    let (queue, width, height) = (queue()?, 1 << 20, 1025);
    let [source, target] = [(); 2].map(|()| queue.context().buffer::<u8>((width + 16) * height));
    let (source, target) = (source?, target?);
    queue.fill(&source, 1)?;
    queue.fill(&target, 2)?;
    let copy =
        || queue.copy_rect(source.rect(), target.rect().row_pitch(width + 16), [width, height, 1]);

    set("launches_until_refusal", 0);
    assert_eq!(copy().unwrap_err().kind(), ErrorKind::OutOfResources);
    queue.read_vec(target.slice(..1)?)?;

    set("fill_milliseconds", 50);
    set("launches_until_refusal", 1);
    assert_eq!(copy().unwrap_err().kind(), ErrorKind::OutOfResources);
    assert!(!is_busy(), "the first launch was left in flight");
    assert_eq!(queue.read_vec(target.slice(..1)?).unwrap_err().kind(), ErrorKind::DependencyFailed);
    Ok(())
}

pub(crate) fn a_driver_that_lacks_a_function_is_a_reason_and_no_panic() -> Result<()> {
    let error = Device::from_adapter(&Cuda::new()).unwrap_err();
    let reason = "libcuda.so lacks cuCtxPopCurrent_v2: a driver for CUDA 11.4 or later is needed";
    assert_eq!((error.kind(), error.message()), (ErrorKind::DeviceNotFound, reason));
    Ok(())
}
