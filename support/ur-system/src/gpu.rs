//! Whether the machine may have a GPU, as far as that is known without loading a driver. Choosing the
//! default device uses it to leave alone drivers that could only offer the CPU.
//!
//! On Linux a driver reaches its GPU through a device file, so a process that sees none has no GPU.

use std::fs;
use std::path::Path;

/// How the names of the files in `/dev` begin, for drivers that do not use a render node: NVIDIA's
/// cards and Tegra, AMD's compute driver, Windows' Linux subsystem, Mali, Adreno, Vivante and PowerVR.
const DEVICE_FILES: [&str; 10] =
    ["nvidia", "nvgpu", "nvhost", "nvmap", "kfd", "dxg", "mali", "kgsl", "galcore", "pvr"];

/// False only if the process can reach no GPU. On other systems than Linux it is always true.
pub fn may_be_present() -> bool {
    !cfg!(target_os = "linux") || may_be_present_under(Path::new("/"))
}

fn may_be_present_under(root: &Path) -> bool {
    let has_file = |folder: &str, prefixes: &[&str]| {
        fs::read_dir(root.join(folder)).map(|entries| {
            entries.flatten().any(|entry| {
                let name = entry.file_name();
                prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
            })
        })
    };
    // A sandbox may let a process open devices that it cannot list.
    has_file("dev", &DEVICE_FILES).unwrap_or(true)
        || has_file("dev/dri", &["renderD"]).unwrap_or_else(|_| root.join("dev/dri").exists())
        // NVIDIA's driver makes its device files when it is first used.
        || root.join("proc/driver/nvidia").exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_files(files: &[&str]) -> bool {
        let root = tempfile::tempdir().unwrap();
        for file in files.iter().map(|file| root.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        may_be_present_under(root.path())
    }

    #[test]
    fn a_server_with_only_a_display_controller_has_no_gpu() {
        assert!(!with_files(&["dev/null", "dev/nvme0", "dev/nvram", "dev/dri/card0"]));
    }

    #[test]
    fn each_kind_of_driver_is_noticed() {
        let files =
            ["dev/dri/renderD128", "dev/nvidiactl", "dev/dxg", "proc/driver/nvidia/version"];
        assert!(files.iter().all(|file| with_files(&["dev/null", file])));
    }

    #[test]
    fn a_gpu_is_assumed_where_the_devices_cannot_be_listed() {
        assert!(with_files(&[]));
    }
}
