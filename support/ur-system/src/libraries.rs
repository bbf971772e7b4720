//! The names of the drivers' libraries, and where to look for them.

use std::env;
use std::path::PathBuf;

const fn by_system<T: Copy>(linux: T, windows: T, macos: T) -> T {
    if cfg!(windows) {
        windows
    } else if cfg!(target_os = "macos") {
        macos
    } else {
        linux
    }
}

/// OpenCL's ICD loader, as cl3 opens it.
pub const OPENCL: &str = by_system("libOpenCL.so.1", "OpenCL.dll", "OpenCL.framework");

/// Vulkan's loader, as ash opens it.
pub const VULKAN: &str = by_system("libvulkan.so.1", "vulkan-1.dll", "libvulkan.dylib");

/// Level Zero's loader.
pub const LEVEL_ZERO: &str = by_system("libze_loader.so.1", "ze_loader.dll", "libze_loader.dylib");

/// NVIDIA's driver, in the order in which cudarc tries its names.
pub const CUDA: &[&str] =
    by_system(&["libcuda.so", "libcuda.so.1"], &["nvcuda.dll"], &["libcuda.dylib"]);

/// NVIDIA's compiler of CUDA C, by its major version, the newest first.
pub const NVRTC: &[(i32, &str)] = by_system(
    &[(13, "libnvrtc.so.13"), (12, "libnvrtc.so.12")],
    &[(13, "nvrtc64_130_0.dll"), (12, "nvrtc64_120_0.dll")],
    &[],
);

/// What CUDA kernels that launch others are linked with.
pub const CUDA_DEVICE_RUNTIME: &str =
    by_system("libcudadevrt.a", "cudadevrt.lib", "libcudadevrt.a");

/// This file of the CUDA toolkit, from the first folder that has it: those of the search path for
/// libraries, then the toolkit's, then the system's.
pub fn in_cuda_toolkit(file: &str) -> Option<PathBuf> {
    let named = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let toolkits = named.chain(["/usr/local/cuda".into()]);
    let toolkits =
        toolkits.flat_map(|root| ["lib64", "lib", "lib/x64", "bin"].map(|it| root.join(it)));
    let variable = by_system("LD_LIBRARY_PATH", "PATH", "DYLD_LIBRARY_PATH");
    let searched = env::var_os(variable).unwrap_or_default();
    let system = PathBuf::from(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH));
    let folders =
        env::split_paths(&searched).filter(|it| it.is_absolute()).chain(toolkits).chain([system]);
    folders.map(|folder| folder.join(file)).find(|path| path.is_file())
}
