//! The kernels of a module, and their launches.
//!
//! A kernel's arguments, group size and offset are state of its handle, so a launch locks the handle
//! until it has been appended. The core keeps a kernel until its launches have ended.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, null, null_mut};
use std::sync::{Arc, Mutex};

use level_zero_sys as ze;
use ur_core::adapter::{
    self, Argument, KernelInfo, Launch, Lazy, Parameter, Subgroups, downcast, lock,
};
use ur_core::native::Ownership;
use ur_core::{Error, ErrorKind, Result};

use crate::driver::{call, call_and_log};
use crate::memory::Mem;
use crate::owned::{Kind, Owned};

pub(crate) struct Kernel {
    module: Arc<Owned>,
    name: CString,
    handle: Mutex<Arc<Owned>>,
    /// The global offset that the handle has now. It is changed only under the lock of `handle`.
    offset: Mutex<[u64; 3]>,
    /// The handle that other code has. No launch uses it, as that code would not take the lock.
    shared: Lazy<Arc<Owned>>,
    info: KernelInfo,
    subgroups: Option<Subgroups>,
}

fn create_kernel(module: &Arc<Owned>, name: &CStr) -> Result<Arc<Owned>> {
    let description = ze::ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
    let mut handle = null_mut();
    // SAFETY: the module is alive, and the pointers are to locals.
    unsafe { call!(zeKernelCreate(module.get(), &description, &mut handle)) }?;
    Ok(Owned::new(handle, Kind::Kernel { _module: Arc::clone(module) }))
}

impl Kernel {
    pub(crate) fn new(module: &Arc<Owned>, name: CString) -> Result<Self> {
        let owned = create_kernel(module, &name)?;
        let (handle, mut info) = (owned.get(), KernelInfo::new(None, u32::MAX, 1));
        let (mut properties, [mut x, mut y, mut z]) =
            (ze::ze_kernel_properties_t::default(), [1; 3]);
        // SAFETY: the kernel is alive, and the pointers are to locals.
        unsafe {
            call!(zeKernelGetProperties(handle, &mut properties))?;
            call!(zeKernelSuggestGroupSize(handle, 1 << 20, 1, 1, &mut x, &mut y, &mut z))?;
        }
        let required = [
            properties.requiredGroupSizeX,
            properties.requiredGroupSizeY,
            properties.requiredGroupSizeZ,
        ];
        info.parameters = Some(vec![Parameter::Unknown; properties.numKernelArgs as usize]);
        info.required_group = (required[0] != 0).then_some(required);
        (info.preferred_group, info.local_bytes) = (x, properties.localMemSize.into());
        if let most @ 1.. = properties.maxSubgroupSize.saturating_mul(properties.maxNumSubgroups) {
            info.largest_group = most;
        }
        info.private_bytes = properties.privateMemSize.into();
        info.group_multiple = Some(properties.maxSubgroupSize).filter(|&size| size > 0);
        (info.takes_addresses, info.takes_offset) = (true, true);
        info.borrows_program = module.is_borrowed();
        let mut subgroups = Subgroups::new(properties.maxSubgroupSize, properties.maxNumSubgroups);
        subgroups.required_size = Some(properties.requiredSubgroupSize).filter(|&size| size > 0);
        subgroups.required_count = Some(properties.requiredNumSubGroups).filter(|&count| count > 0);
        Ok(Self {
            module: Arc::clone(module),
            name,
            handle: owned.into(),
            offset: Mutex::default(),
            shared: Lazy::new(),
            info,
            subgroups: (properties.maxSubgroupSize > 0).then_some(subgroups),
        })
    }

    /// Wraps other code's kernel, and returns it with its name.
    ///
    /// # Safety
    ///
    /// `handle` is a live kernel of `module`, and stays so while it is only borrowed.
    pub(crate) unsafe fn adopt(
        module: &Arc<Owned>,
        handle: ze::ze_kernel_handle_t,
        ownership: Ownership,
    ) -> Result<(String, Self)> {
        let mut size = 0;
        // SAFETY: the caller guarantees that `handle` is a live kernel, and `text` has the size that
        // the driver asked for.
        unsafe {
            call!(zeKernelGetName(handle, &mut size, null_mut()))?;
            let mut text = vec![0_u8; size + 1];
            call!(zeKernelGetName(handle, &mut size, text.as_mut_ptr().cast()))?;
            let name = CStr::from_bytes_until_nul(&text).unwrap_or_default();
            let kernel = Self::new(module, name.into())?;
            let kind = Kind::Kernel { _module: Arc::clone(module) };
            kernel.shared.get_or_try_init(|| Ok(Owned::adopt(handle, kind, ownership)))?;
            Ok((name.to_string_lossy().into_owned(), kernel))
        }
    }
}

impl adapter::Kernel for Kernel {
    fn info(&self) -> KernelInfo {
        self.info.clone()
    }

    fn subgroups(&self) -> Result<Option<Subgroups>> {
        Ok(self.subgroups)
    }

    fn native(&self) -> Result<u64> {
        Ok(self.shared.get_or_try_init(|| create_kernel(&self.module, &self.name))?.share())
    }
}

/// # Safety
///
/// No other thread uses the list. The core has validated `launch`, and keeps its memory and kernel
/// until it completes.
pub(crate) unsafe fn launch(list: ze::ze_command_list_handle_t, launch: &Launch<'_>) -> Result<()> {
    let Kernel { handle, offset, .. } = downcast(launch.kernel)?;
    let (locked, mut offset) = (lock(handle), lock(offset));
    let kernel = locked.get();
    // The call is an extension, which a driver need not have for launches without an offset.
    if *offset != launch.grid.offset() {
        let [Ok(x), Ok(y), Ok(z)] = launch.grid.offset().map(u32::try_from) else {
            return Err(adapter::lacks("offsets of over 32 bits"));
        };
        // SAFETY: the kernel is locked.
        unsafe { call!(zeKernelSetGlobalOffsetExp(kernel, x, y, z)) }?;
        *offset = launch.grid.offset();
    }
    for (index, argument) in (0..).zip(launch.arguments) {
        let pointer;
        let (size, value): (_, *const c_void) = match *argument {
            Argument::Buffer(binding) => {
                pointer = downcast::<Mem>(binding.mem)?.at(binding.offset);
                (size_of_val(&pointer), ptr::from_ref(&pointer).cast())
            }
            Argument::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            Argument::Address(ref address) => (size_of_val(address), ptr::from_ref(address).cast()),
            Argument::Local(size) => (size as usize, null()),
            _ => return Err(adapter::lacks("such argument")),
        };
        // SAFETY: the kernel is locked, and the driver copies the value during the call.
        unsafe { call!(zeKernelSetArgumentValue(kernel, index, size, value)) }
            .map_err(|error| argument_error(index, size, error))?;
    }
    let [[x, y, z], [width, height, depth]] =
        [launch.grid.groups(), launch.grid.group_size()].map(|sizes| sizes.map(|size| size as u32));
    let groups = ze::ze_group_count_t { groupCountX: x, groupCountY: y, groupCountZ: z };
    // Without these flags the driver makes only the arguments' memory resident.
    let any = ze::ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
        | ze::ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
        | ze::ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
    // SAFETY: the kernel and the list are locked.
    unsafe {
        if !launch.indirect.is_empty() {
            call!(zeKernelSetIndirectAccess(kernel, any))?;
        }
        call!(zeKernelSetGroupSize(kernel, width, height, depth))?;
        call_and_log!(zeCommandListAppendLaunchKernel(
            list,
            kernel,
            &groups,
            null_mut(),
            0,
            null_mut()
        ))
    }
}

fn argument_error(index: u32, size: usize, error: Error) -> Error {
    let (ErrorKind::Driver, Some(code)) = (error.kind(), error.native_code()) else { return error };
    let message = format!("argument {index}, of {size} bytes, does not suit its parameter");
    Error::new(ErrorKind::InvalidArguments, message).with_native_code(crate::NAME, code)
}
