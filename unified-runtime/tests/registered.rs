//! Adapters that a program registers. They stay for the whole process, so these tests have their own.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use unified_runtime::adapter::{self, Adapter, MemoryKind};
use unified_runtime::{
    DeviceInfo, DeviceKind, ErrorKind, Features, Result, Selector, register_adapter,
};

/// An adapter with one device of this kind, which runs on the host. It counts how often it is loaded.
struct Outside {
    name: &'static str,
    kind: DeviceKind,
    loads: Arc<AtomicUsize>,
}

struct OutsideDevice(Arc<dyn adapter::Device>, DeviceKind);

impl Adapter for Outside {
    fn name(&self) -> &'static str {
        self.name
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        self.loads.fetch_add(1, Relaxed);
        // SAFETY: only the core uses the device, through the wrapper.
        let host = unsafe { ur_host::Host::new().devices() }?.swap_remove(0);
        Ok(vec![Arc::new(OutsideDevice(host, self.kind))])
    }
}

// SAFETY: memory and queues are those of the host's device, and no feature is claimed.
unsafe impl adapter::Device for OutsideDevice {
    fn info(&self) -> DeviceInfo {
        let mut info = self.0.info();
        (info.kind, info.features) = (self.1, Features::empty());
        info
    }

    fn allocate(&self, size: u64, kind: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        self.0.allocate(size, kind)
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        self.0.create_queue()
    }
}

fn register(name: &'static str, kind: DeviceKind) -> Result<Arc<AtomicUsize>> {
    let loads = Arc::default();
    register_adapter(Outside { name, kind, loads: Arc::clone(&loads) }).map(|()| loads)
}

#[test]
fn ur_backend_selects_a_registered_adapter_by_name() -> Result<()> {
    const CHOICE: &str = " my-board:0";
    if std::env::var("UR_BACKEND").as_deref() != Ok(CHOICE) {
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again.arg("ur_backend_selects").env("UR_BACKEND", CHOICE).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("1 passed; 0 failed"), "{report}");
        return Ok(());
    }
    let loads = register("My-Board", DeviceKind::Accelerator)?;
    assert_eq!(loads.load(Relaxed), 0);
    let queue = unified_runtime::default_context()?.queue()?;
    assert_eq!(queue.device().id().to_string(), "My-Board:0");
    let buffer = queue.context().buffer::<u32>(3)?;
    queue.fill(&buffer, 7)?;
    assert_eq!(queue.read_vec(&buffer)?, [7; 3]);
    assert_eq!(unified_runtime::devices()?, [queue.device().clone()]);
    assert_eq!(loads.load(Relaxed), 1);
    assert!("nonsense".parse::<Selector>().unwrap_err().message().contains("My-Board"));
    Ok(())
}

#[test]
fn the_best_device_is_found_without_loading_a_backend_that_cannot_beat_it() -> Result<()> {
    let slow = register("slow", DeviceKind::Cpu)?;
    let first = register("hip", DeviceKind::Gpu)?;
    let second = register("second", DeviceKind::Gpu)?;
    let loads = || [&slow, &first, &second].map(|loads| loads.load(Relaxed));

    let cpus = Selector::from_oneapi("slow:cpu;native_cpu:*")?;
    assert_eq!((cpus.device()?.id().backend, loads()), ("host", [0, 0, 0]));
    let all = Selector::from_oneapi("slow:*;hip:*;second:*;native_cpu:0")?;
    assert_eq!((all.device()?.id().backend, loads()), ("hip", [1, 1, 0]));
    let order: Vec<_> = all.devices()?.iter().map(|device| device.id().backend).collect();
    assert_eq!(order, ["hip", "second", "host", "slow"]);
    Ok(())
}

#[test]
fn a_name_that_is_taken_or_cannot_be_selected_is_refused() -> Result<()> {
    register("twice", DeviceKind::Cpu)?;
    for name in ["twice", "TWICE", "cuda", "Native_CPU", "", "*", "a:b", "a,b", "a b"] {
        let error = register(name, DeviceKind::Cpu).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidValue);
        assert!(error.message().contains(&format!("{name:?}")), "{error}");
    }
    Ok(())
}
