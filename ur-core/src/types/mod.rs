//! Plain values that every other layer shares: errors, descriptions of devices, settings, kernels'
//! sources and the arithmetic of rects. Nothing here knows of an adapter or a queue.

pub(crate) mod architecture;
pub(crate) mod closure;
pub(crate) mod convention;
pub(crate) mod error;
pub(crate) mod geometry;
pub(crate) mod grid;
pub(crate) mod info;
pub(crate) mod memory;
pub(crate) mod native;
pub(crate) mod profile;
pub(crate) mod source;
