//! Real shortage of memory. It caps the process's address space, so it has a process to itself.
#![cfg(target_os = "linux")]

use std::fs;

use unified_runtime::{Context, DeviceKind, ErrorKind, Queue, Result, Selector};

const MIB: usize = 1 << 20;

fn cap_address_space(room: u64) {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:")).unwrap();
    let used = size.trim().strip_suffix(" kB").unwrap().parse::<u64>().unwrap() << 10;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointers are to a local.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_AS, &mut limit), 0);
        limit.rlim_cur = used.saturating_add(room).min(limit.rlim_max);
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &limit), 0);
    }
}

fn use_a_buffer(queue: &Queue, size: usize) -> Result<unified_runtime::Buffer<u8>> {
    let buffer = queue.context().buffer(size)?;
    queue.fill(&buffer, 7)?;
    assert_eq!(queue.read_vec(buffer.slice(size - 1..)?)?, [7]);
    Ok(buffer)
}

#[test]
fn running_out_of_memory_is_an_error() -> Result<()> {
    for device in "host,opencl:cpu".parse::<Selector>()?.devices()? {
        assert_eq!(device.info().kind, DeviceKind::Cpu);
        let queue = Context::new([&device])?.queue()?;
        // The driver starts its threads and its compiler before the cap.
        use_a_buffer(&queue, 300 * MIB)?;
        device.trim();
        cap_address_space(800 * MIB as u64);
        let mut buffers = Vec::new();
        let error =
            (0..4).find_map(|_| use_a_buffer(&queue, 300 * MIB).map(|b| buffers.push(b)).err());
        let kind = error.expect("the cap should have been reached").kind();
        assert!(
            matches!(kind, ErrorKind::OutOfDeviceMemory | ErrorKind::OutOfHostMemory),
            "{device}: {kind:?}"
        );
        buffers.clear();
        use_a_buffer(&queue, 500 * MIB)?;
        device.trim();
        cap_address_space(u64::MAX);
    }
    Ok(())
}
