//! A kernel that does nothing, in each backend's form. Every side launches it to measure the cost of a
//! launch itself.

use std::ffi::CStr;

pub(super) const NAME: &CStr = c"empty";
pub(super) const OPENCL_C: &str = include_str!("kernels.cl");
pub(super) const KERNEL_SPIRV: &[u8] = include_bytes!("kernels.spv");
pub(super) const VULKAN_SPIRV: &[u8] = include_bytes!("empty.spv");
pub(super) const WGSL: &str = "@compute @workgroup_size(1) fn empty() {}";
pub(super) const PTX: &CStr =
    c".version 6.0\n.target sm_52\n.address_size 64\n.visible .entry empty() { ret; }";

/// Runs a closure when it is dropped, to release what a launcher has made.
pub(super) struct Release<F: FnMut()>(pub(super) F);

impl<F: FnMut()> Drop for Release<F> {
    fn drop(&mut self) {
        self.0();
    }
}
