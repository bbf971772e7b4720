//! Kernels, which the OpenCL runtime runs.
//!
//! A launch copies its kernel's settings when it is appended, and holds the kernel and the memory of its
//! arguments until it has run.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;
use std::slice;
use std::sync::{Arc, Mutex};

use cl3::types::{cl_kernel, cl_program};
use cl3::{command_queue, event, kernel};
use level_zero_sys as ze;

use crate::device::GROUP_ITEMS;
use crate::list::{Order, append};
use crate::module::{Module, give_text};
use crate::opencl::runtime;
use crate::{Handle, Outcome, SUCCESS, destroy, memory, new_handle, object, read_checked, require};

struct Kernel {
    _module: Arc<Module>,
    /// The `cl_kernel`. It stays locked from when its arguments are set until it is enqueued.
    native: Mutex<usize>,
    settings: Mutex<Settings>,
}

#[derive(Clone)]
struct Settings {
    /// For each argument that has been set: its size, and its bytes unless it is local memory.
    arguments: Vec<Option<(usize, Option<Vec<u8>>)>>,
    group: Option<[usize; 3]>,
    offset: [usize; 3],
}

pub(crate) unsafe extern "C" fn create(
    module: Handle,
    description: &ze::ze_kernel_desc_t,
    out: &mut Handle,
) -> Outcome {
    let (module, name) = unsafe {
        (object::<Module>(module), CStr::from_ptr(read_checked!(description).pKernelName))
    };
    let Ok(native) = kernel::create_kernel(module.program as cl_program, name) else {
        return ze::ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    };
    let count = u32::from(kernel::get_kernel_info(native, kernel::CL_KERNEL_NUM_ARGS).unwrap());
    let settings =
        Settings { arguments: vec![None; count as usize], group: None, offset: [0; 3] }.into();
    *out = new_handle(Arc::new(Kernel {
        _module: module,
        native: (native as usize).into(),
        settings,
    }));
    SUCCESS
}

pub(crate) unsafe extern "C" fn destroy_kernel(handle: Handle) -> Outcome {
    let native = unsafe { destroy::<Kernel>(handle, "a kernel") }.native.into_inner().unwrap();
    unsafe { kernel::release_kernel(native as cl_kernel) }.unwrap();
    SUCCESS
}

pub(crate) unsafe extern "C" fn name(
    handle: Handle,
    size: &mut usize,
    out: *mut c_char,
) -> Outcome {
    let native = *unsafe { object::<Kernel>(handle) }.native.lock().unwrap() as cl_kernel;
    let name = kernel::get_kernel_info(native, kernel::CL_KERNEL_FUNCTION_NAME).unwrap();
    unsafe { give_text(&(String::from(name) + "\0"), size, out) }
}

unsafe fn with_settings<T>(handle: Handle, body: impl FnOnce(&mut Settings) -> T) -> T {
    let kernel = unsafe { object::<Kernel>(handle) };
    let settings = kernel.settings.try_lock();
    require!(settings.is_ok(), "two threads used one kernel at once");
    body(&mut settings.unwrap())
}

pub(crate) unsafe extern "C" fn properties(
    handle: Handle,
    out: &mut ze::ze_kernel_properties_t,
) -> Outcome {
    let native = *unsafe { object::<Kernel>(handle) }.native.lock().unwrap() as cl_kernel;
    let fixed = kernel::get_kernel_work_group_info(
        native,
        runtime().device,
        kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
    );
    let fixed = Vec::<usize>::from(fixed.unwrap());
    *out = ze::ze_kernel_properties_t {
        stype: read_checked!(out).stype,
        numKernelArgs: unsafe { with_settings(handle, |settings| settings.arguments.len() as u32) },
        requiredGroupSizeX: fixed[0] as u32,
        requiredGroupSizeY: fixed[1] as u32,
        requiredGroupSizeZ: fixed[2] as u32,
        ..Default::default()
    };
    SUCCESS
}

pub(crate) extern "C" fn suggest(
    _: Handle,
    items: u32,
    _: u32,
    _: u32,
    x: &mut u32,
    y: &mut u32,
    z: &mut u32,
) -> Outcome {
    (*x, *y, *z) = (1 << items.trailing_zeros().min(7), 1, 1);
    SUCCESS
}

pub(crate) unsafe extern "C" fn set_group(handle: Handle, x: u32, y: u32, z: u32) -> Outcome {
    require!((1..=GROUP_ITEMS).contains(&(x * y * z)), "a group of {x}x{y}x{z}");
    unsafe {
        with_settings(handle, |settings| settings.group = Some([x, y, z].map(|size| size as usize)))
    };
    SUCCESS
}

pub(crate) unsafe extern "C" fn set_offset(handle: Handle, x: u32, y: u32, z: u32) -> Outcome {
    unsafe {
        with_settings(handle, |settings| settings.offset = [x, y, z].map(|first| first as usize))
    };
    SUCCESS
}

pub(crate) unsafe extern "C" fn set_argument(
    handle: Handle,
    index: u32,
    size: usize,
    value: *const u8,
) -> Outcome {
    let bytes = (!value.is_null()).then(|| unsafe { slice::from_raw_parts(value, size) }.to_vec());
    let native = unsafe { object::<Kernel>(handle) };
    // Eight bytes may be a pointer, which OpenCL takes through another call.
    if size != 8
        && unsafe {
            kernel::set_kernel_arg(
                *native.native.lock().unwrap() as cl_kernel,
                index,
                size,
                value.cast(),
            )
        }
        .is_err()
    {
        return ze::ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
    unsafe {
        with_settings(handle, |settings| {
            require!((index as usize) < settings.arguments.len(), "there is no argument {index}");
            settings.arguments[index as usize] = Some((size, bytes));
        });
    }
    SUCCESS
}

pub(crate) extern "C" fn set_indirect_access(_: Handle, _flags: u32) -> Outcome {
    SUCCESS
}

pub(crate) unsafe extern "C" fn launch(
    list: Handle,
    handle: Handle,
    groups: &ze::ze_group_count_t,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Outcome {
    type SetPointer = unsafe extern "C" fn(cl_kernel, u32, *const c_void) -> i32;
    let (kernel, Settings { arguments, group, offset }) =
        unsafe { (object::<Kernel>(handle), with_settings(handle, |settings| settings.clone())) };
    require!(
        group.is_some() && arguments.iter().all(Option::is_some),
        "a launch lacks an argument or its group size"
    );
    let (group, groups) =
        (group.unwrap(), [groups.groupCountX, groups.groupCountY, groups.groupCountZ]);
    let items = [0, 1, 2].map(|at| group[at] * groups[at] as usize);
    let address =
        |bytes: &Option<Vec<u8>>| Some(usize::from_ne_bytes(bytes.as_deref()?.try_into().ok()?));
    let memory = arguments
        .iter()
        .flatten()
        .map(|(_, bytes)| memory::allocation_at(address(bytes)?))
        .collect::<Vec<_>>();
    let run = move || unsafe {
        let (native, queue) = (kernel.native.lock().unwrap(), runtime().queue);
        for ((index, (size, bytes)), memory) in (0..).zip(arguments.iter().flatten()).zip(&memory) {
            let set_pointer = runtime().extension::<SetPointer>(c"clSetKernelArgMemPointerINTEL");
            if memory.is_none()
                || set_pointer(
                    *native as cl_kernel,
                    index,
                    address(bytes).unwrap() as *const c_void,
                ) != 0
            {
                let value = bytes.as_ref().map_or(null(), |bytes| bytes.as_ptr().cast());
                let set = kernel::set_kernel_arg(*native as cl_kernel, index, *size, value);
                require!(set.is_ok(), "argument {index} does not suit its parameter");
            }
        }
        let (native, items, group) = (*native as cl_kernel, items.as_ptr(), group.as_ptr());
        let done = command_queue::enqueue_nd_range_kernel(
            queue,
            native,
            3,
            offset.as_ptr(),
            items,
            group,
            0,
            null(),
        )
        .unwrap();
        event::wait_for_events(&[done]).and(event::release_event(done)).unwrap();
    };
    unsafe { append(list, Order::Unordered, (signal, count, waits), |_| Box::new(run)) }
}
