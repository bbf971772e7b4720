//! The core's ordering, retirement and failures, under schedules that shuttle chooses. A deadlock, a
//! thread that is left behind, a broken adapter contract, a leak and a wrong byte each fail a test.

extern crate ur_model as ur_core;

#[path = "../../../../ur-tests/src/soak/actor.rs"]
mod actor;
mod device;
mod faults;
mod schedules;
mod world;
