//! What the conformance suite cannot see from outside, on an adapter that the tests control:
//! failures, pools, back-pressure, byte ranges, the runtime's threads, and what a command costs.

mod adapter;
mod back_pressure;
mod cost;
mod failure;
mod pools;
mod ranges;
mod waiting;
