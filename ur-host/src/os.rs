//! What the operating system says about the machine. Where it says nothing, there is no answer.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

/// The value of the first `key: value` line of a Linux status file.
fn field(path: &str, key: &str) -> Option<String> {
    BufReader::new(File::open(path).ok()?).lines().map_while(Result::ok).find_map(|line| {
        let (name, value) = line.split_once(':')?;
        (name.trim() == key).then(|| value.trim().to_owned())
    })
}

pub(crate) fn processor_name() -> Option<String> {
    field("/proc/cpuinfo", "model name")
}

/// The machine's memory, or its container's limit if that is lower.
pub(crate) fn memory_bytes() -> Option<u64> {
    let kib: u64 = field("/proc/meminfo", "MemTotal")?.strip_suffix(" kB")?.parse().ok()?;
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits =
        limits.iter().filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok());
    limits.chain([kib << 10]).min()
}
