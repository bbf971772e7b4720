//! The machine's processor and memory, as the `sysinfo` crate reports them. The `host` backend and the
//! description of CPU devices use this. Anything that the system does not report is empty or 0.

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, System};

/// Whether the processor has a fused multiply-add.
pub fn has_fma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    cfg!(any(target_arch = "aarch64", target_arch = "riscv64", target_arch = "s390x"))
}

/// The machine's processor, as its first core describes itself.
///
/// ```
/// let processor = ur_system::machine::Processor::of_machine();
/// println!("{} at {} MHz", processor.name, processor.clock_mhz);
/// ```
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Processor {
    /// The name of its model.
    pub name: String,
    /// Its maker's PCI vendor ID.
    pub vendor_id: u32,
    /// Its clock rate in MHz.
    pub clock_mhz: u32,
    /// The size of its last cache level, in bytes.
    pub cache_bytes: u64,
    /// The size of a cache line, in bytes.
    pub cache_line_bytes: u32,
}

impl Processor {
    /// Asks the system. Reading the clock rate is slow on a machine with many cores, which
    /// [`processor_name`] avoids.
    pub fn of_machine() -> Self {
        let mut processor = Self::query(CpuRefreshKind::nothing().with_frequency());
        processor.add_cache_sizes();
        processor
    }

    fn query(what: CpuRefreshKind) -> Self {
        let Ok(mut system) = System::new() else { return Self::default() };
        system.refresh_cpu_list(what);
        system.cpus().first().map_or_else(Self::default, |core| Self {
            name: core.brand().into(),
            vendor_id: match core.vendor_id() {
                "GenuineIntel" => 0x8086,
                "AuthenticAMD" => 0x1022,
                _ => 0,
            },
            clock_mhz: core.frequency() as u32,
            ..Self::default()
        })
    }

    /// `sysinfo` does not report caches, but glibc does.
    fn add_cache_sizes(&mut self) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        {
            // SAFETY: the call takes no pointer.
            let size = |name| unsafe { libc::sysconf(name) }.max(0) as u64;
            self.cache_bytes =
                size(libc::_SC_LEVEL3_CACHE_SIZE).max(size(libc::_SC_LEVEL2_CACHE_SIZE));
            self.cache_line_bytes = size(libc::_SC_LEVEL1_DCACHE_LINESIZE) as u32;
        }
    }
}

/// The name of the processor's model.
pub fn processor_name() -> String {
    Processor::query(CpuRefreshKind::nothing()).name
}

/// The machine's memory in bytes, or its container's limit if that is lower.
pub fn memory_bytes() -> Option<u64> {
    let system = with_memory()?;
    let total = system.total_memory();
    Some(system.cgroup_limits().map_or(total, |limits| limits.total_memory.min(total)))
}

/// The part of [`memory_bytes`] that a program could use now, caches of files included.
pub fn available_memory_bytes() -> Option<u64> {
    let system = with_memory()?;
    let in_container = system.cgroup_limits().map(|own| own.total_memory.saturating_sub(own.rss));
    Some(system.available_memory().min(in_container.unwrap_or(u64::MAX)))
}

fn with_memory() -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    (system.total_memory() > 0).then_some(system)
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
mod tests {
    use std::fs;

    use super::*;

    fn field(path: &str, key: &str) -> String {
        let text = fs::read_to_string(path).unwrap();
        let line = text.lines().find(|line| line.starts_with(key)).unwrap();
        line.split_once(':').unwrap().1.trim().into()
    }

    #[test]
    fn the_description_agrees_with_the_kernels_files() {
        let (processor, name) = (Processor::of_machine(), field("/proc/cpuinfo", "model name"));
        assert_eq!([&processor.name, &processor_name()], [&name; 2]);
        assert_eq!(processor.cache_line_bytes.to_string(), field("/proc/cpuinfo", "clflush size"));
        assert!(processor.clock_mhz > 0 && processor.cache_bytes > 0, "{processor:?}");
        let kib: u64 = field("/proc/meminfo", "MemTotal").trim_end_matches(" kB").parse().unwrap();
        assert!((64 << 20..=kib << 10).contains(&memory_bytes().unwrap()));
        assert!((1..kib << 10).contains(&available_memory_bytes().unwrap()));
    }
}
