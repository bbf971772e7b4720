//! The driver must expose an application's mistakes. Each is made in a child process, through the
//! real loader, where `scripts/with-driver levelzero` has named the driver.

#![expect(clippy::undocumented_unsafe_blocks, reason = "these calls break rules on purpose")]

use std::env;
use std::ffi::c_void;
use std::process::{Command, ExitCode};
use std::ptr::null_mut;

use level_zero_sys::{self as ze, Loader};
use libtest_mimic::{Arguments, Trial};

/// What the child does wrong, and what it must then print.
const MISTAKES: [(&str, &str); 7] = [
    ("nothing", "the byte is 2"),
    ("a_missing_barrier", "the byte is 1"),
    ("a_wait_taken_for_a_barrier", "the byte is 1"),
    ("an_early_free", "memory was freed while a command needs it"),
    ("an_early_reset", "an event was reset while a list needs it"),
    ("a_fill_beyond_its_allocation", "are in no allocation"),
    ("an_odd_pattern", "a 3-byte pattern"),
];

/// Fills a byte with 1 and then with 2, and prints it.
unsafe fn make_mistake(mistake: &str) {
    let loader = Loader::open().unwrap();
    macro_rules! call {
        ($name:ident($($argument:expr),*)) => {
            assert_eq!(unsafe { (loader.$name)($($argument),*) }, 0, stringify!($name))
        };
    }
    let [mut driver, mut device, mut context, mut list, mut pool, mut memory] = [null_mut(); 6];
    call!(zeInit(0));
    call!(zeDriverGet(&mut 1, &mut driver));
    call!(zeDeviceGet(driver, &mut 1, &mut device));
    call!(zeContextCreate(driver, &Default::default(), &mut context));
    let queue = ze::ze_command_queue_desc_t { ordinal: 1, ..Default::default() };
    call!(zeCommandListCreateImmediate(context, device, &queue, &mut list));
    call!(zeMemAllocHost(context, &Default::default(), 6, 0, &mut memory));
    let events = ze::ze_event_pool_desc_t { flags: 1, count: 2, ..Default::default() };
    call!(zeEventPoolCreate(context, &events, 1, &mut device, &mut pool));
    let [mut first, mut last] = [0, 1].map(|index| {
        let (mut event, signal) = (null_mut(), ze::ZE_EVENT_SCOPE_FLAG_HOST);
        call!(zeEventCreate(
            pool,
            &ze::ze_event_desc_t { index, signal, ..Default::default() },
            &mut event
        ));
        event
    });
    let fill = |pattern: &[u8], size| {
        let (bytes, none) = (pattern.as_ptr().cast::<c_void>(), null_mut());
        call!(zeCommandListAppendMemoryFill(
            list,
            memory,
            bytes,
            pattern.len(),
            size,
            none,
            0,
            null_mut()
        ));
    };

    // The list is kept busy, or stopped for good, so that no outcome depends on timing.
    if mistake.starts_with("an_early") {
        call!(zeCommandListAppendWaitOnEvents(list, 1, &mut last));
    }
    let mut large = null_mut();
    call!(zeMemAllocHost(context, &Default::default(), 1 << 29, 0, &mut large));
    call!(zeCommandListAppendMemoryFill(
        list,
        large,
        memory,
        1,
        1 << 29,
        null_mut(),
        0,
        null_mut()
    ));
    call!(zeCommandListAppendBarrier(list, first, 0, null_mut()));
    fill(&[1], 6);
    match mistake {
        "nothing" => call!(zeCommandListAppendBarrier(list, null_mut(), 0, null_mut())),
        "a_wait_taken_for_a_barrier" => {
            call!(zeCommandListAppendBarrier(list, null_mut(), 1, &mut first))
        }
        "an_early_free" => call!(zeMemFree(context, memory)),
        "an_early_reset" => call!(zeEventHostReset(first)),
        "a_fill_beyond_its_allocation" => fill(&[1], 7),
        "an_odd_pattern" => fill(&[1, 2, 3], 6),
        _ => {}
    }
    fill(&[2], 6);
    call!(zeCommandListAppendBarrier(list, last, 0, null_mut()));
    call!(zeEventHostSynchronize(last, 20_000_000_000));
    eprintln!("the byte is {}", unsafe { *memory.cast::<u8>() });
}

fn main() -> ExitCode {
    if let Ok(mistake) = env::var("MISTAKE") {
        unsafe { make_mistake(&mistake) };
        return ExitCode::SUCCESS;
    }
    let named = env::var("ZE_ENABLE_ALT_DRIVERS").is_ok_and(|path| path.contains("ze_test_driver"));
    let absent = !named && env::var_os("UR_REQUIRE_DRIVERS").is_none();
    let trials = MISTAKES.map(|(mistake, expected)| {
        Trial::test(format!("the_outcome_of_{mistake}"), move || {
            let output = Command::new(env::current_exe()?).env("MISTAKE", mistake).output()?;
            let printed = String::from_utf8(output.stderr)?;
            if printed.contains(expected) { Ok(()) } else { Err(printed.into()) }
        })
        .with_ignored_flag(absent)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit_code()
}
