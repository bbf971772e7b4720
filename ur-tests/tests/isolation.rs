//! `ur_tests::main` on an outside adapter that crashes, exits or hangs. With `FAULT` set, this program is
//! that adapter's test target; without, it runs itself so and reads the report.

use std::env;
use std::process::{self, Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libtest_mimic::{Arguments, Trial};
use ur_core::adapter::{self, Adapter, MemoryKind};
use ur_core::{Device, DeviceInfo, Result};

/// The `host` backend, with the fault that `FAULT` names.
struct Faulty;

struct FaultyDevice {
    host: Arc<dyn adapter::Device>,
    fault: String,
    allocations: AtomicUsize,
}

impl Adapter for Faulty {
    fn name(&self) -> &'static str {
        "faulty"
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        // SAFETY: only the core uses the device, through the wrapper.
        let host = unsafe { ur_host::Host::new().devices() }?.swap_remove(0);
        let fault = env::var("FAULT").unwrap();
        Ok(vec![Arc::new(FaultyDevice { host, fault, allocations: AtomicUsize::new(0) })])
    }
}

// SAFETY: each call that returns gives what the host's device gives.
unsafe impl adapter::Device for FaultyDevice {
    fn info(&self) -> DeviceInfo {
        self.host.info()
    }

    fn allocate(&self, size: u64, kind: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        println!("allocation {}", self.allocations.fetch_add(1, Relaxed));
        // A case runs on a thread that has its name.
        if std::thread::current().name() == Some("copy_rect/whole_2d") {
            match &*self.fault {
                "abort" => process::abort(),
                "exit" => process::exit(0),
                "hang" => loop {
                    std::thread::park();
                },
                _ => {}
            }
        }
        self.host.allocate(size, kind)
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        if self.fault == "queue" {
            process::exit(7);
        }
        self.host.create_queue()
    }
}

/// Runs the cases that `filter` selects, and checks the status and that the output has these texts.
fn trial(name: &str, fault: &'static str, filter: &'static str, texts: [&'static str; 2]) -> Trial {
    Trial::test(name, move || {
        let mut command = Command::new(env::current_exe()?);
        command.args([filter, "--test-threads", "1"]).env("FAULT", fault);
        let limit = if fault == "hang" { "10" } else { "300" };
        let output = command.env("UR_TEST_TIMEOUT", limit).output()?;
        let report = String::from_utf8([output.stdout, output.stderr].concat())?;
        assert!(!output.status.success(), "{report}");
        assert!(texts.iter().all(|text| report.contains(text)), "{report}");
        Ok(())
    })
}

fn main() -> Result<ExitCode> {
    if env::var_os("FAULT").is_some() {
        return Ok(ur_tests::main(&Device::from_adapter(&Faulty)?));
    }
    let (two_cases, one_fails) = ("copy_rect/whole_", "1 passed; 1 failed");
    let trials = vec![
        trial("an_abort_costs_one_case", "abort", two_cases, [one_fails, "SIGABRT"]),
        trial("an_exit_costs_one_case", "exit", two_cases, [one_fails, "output:\n  allocation 0"]),
        trial("a_hang_costs_one_case", "hang", two_cases, [one_fails, "timed out after 10s"]),
        trial(
            "a_device_that_gives_no_queue_fails_its_cases",
            "queue",
            two_cases,
            ["0 passed; 2 failed", "while opening faulty:0, the process ended with exit status: 7"],
        ),
        trial(
            "a_run_of_only_skips_fails",
            "none",
            "a_native_event_can_be_adopted",
            ["1 ignored", "every case was skipped"],
        ),
    ];
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
