//! What the system says about the machine. Only Linux is asked, so elsewhere there is no answer.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

/// The machine's processor, as its first core describes itself. What is unknown is empty or 0.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Processor {
    /// Its model.
    pub name: String,
    /// Its maker's PCI number.
    pub vendor_id: u32,
    /// Its clock.
    pub clock_mhz: u32,
    /// Its cache.
    pub cache_bytes: u64,
    /// A line of that.
    pub cache_line_bytes: u32,
}

impl Processor {
    /// Asks the system.
    pub fn of_machine() -> Self {
        Self::parse(&first_paragraph("/proc/cpuinfo"))
    }

    fn parse(text: &str) -> Self {
        Self {
            name: field(text, "model name").unwrap_or_default().into(),
            vendor_id: match field(text, "vendor_id") {
                Some("GenuineIntel") => 0x8086,
                Some("AuthenticAMD") => 0x1022,
                _ => 0,
            },
            clock_mhz: number(text, "cpu MHz").unwrap_or(0),
            cache_bytes: number(text, "cache size").unwrap_or(0_u64) << 10,
            cache_line_bytes: number(text, "cache_alignment").unwrap_or(0),
        }
    }
}

/// The machine's memory, or its container's limit if that is lower.
pub fn memory_bytes() -> Option<u64> {
    let kib: u64 = number(&first_paragraph("/proc/meminfo"), "MemTotal")?;
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits =
        limits.iter().filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok());
    limits.chain([kib << 10]).min()
}

/// Linux makes a status file as it is read, which takes long for all the cores of a large machine.
fn first_paragraph(path: &str) -> String {
    let lines = File::open(path).into_iter().flat_map(|file| BufReader::new(file).lines());
    Vec::from_iter(lines.map_while(Result::ok).take_while(|line| !line.is_empty())).join("\n")
}

/// The value of the first `key: value` line with this key.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

/// The whole number with which that begins.
fn number<T: std::str::FromStr>(text: &str, key: &str) -> Option<T> {
    field(text, key)?.split([' ', '.']).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::Processor;

    #[test]
    fn a_processor_is_described_by_its_first_core() {
        let found = Processor::parse(
            "vendor_id\t: AuthenticAMD\nmodel name\t: AMD EPYC 9B14\ncpu MHz\t\t: 2599.998\n\
             cache size\t: 1024 KB\ncache_alignment\t: 64\n\ncpu MHz\t\t: 400.0\n",
        );
        let expected = Processor {
            name: "AMD EPYC 9B14".into(),
            vendor_id: 0x1022,
            clock_mhz: 2599,
            cache_bytes: 1 << 20,
            cache_line_bytes: 64,
        };
        assert_eq!(found, expected);
    }

    #[test]
    fn a_system_that_says_nothing_gives_no_answer() {
        let nothing = super::first_paragraph("there is no such file");
        assert_eq!(Processor::parse(&nothing), Processor::default());
    }
}
