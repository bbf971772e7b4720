//! Which Rust types a launch takes for which WGSL types.
//!
//! Each pair of types is tried on a queue and in a graph. A refusal must name the variable and both
//! types, and the kernel must not run.

use std::any::type_name;

use bytemuck::{Pod, Zeroable};
use ur_core::{Graph, Queue};
use ur_wgsl::{Bind, Kernel};

use super::{filled, kernel};
use crate::case::{Checked, named};
use crate::expect::{During, code, ensure, refused, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["wgsl":
        scalars_of_another_type_are_refused,
        strides_that_do_not_fit_are_refused,
        structs_are_held_to_their_size,
        uniforms_and_immediates_are_held_to_their_types,
        a_cast_reinterprets_a_buffer,
    ]
}

/// A user's own struct, of `N` words.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Words<const N: usize>([u32; N]);

// SAFETY: the struct is a transparent wrapper of an array of `u32`, for which zero bytes are valid.
unsafe impl<const N: usize> Zeroable for Words<N> {}
// SAFETY: it has no padding, and every bit pattern is valid for an array of `u32`.
unsafe impl<const N: usize> Pod for Words<N> {}

const STRUCTS: &str = "struct Mixed { count: u32, scale: f32 }
    struct Body { position: vec3f, velocity: vec3f }
    struct List { count: u32, items: array<Mixed> }";

/// A kernel whose variable `data` has one WGSL type, and which counts its launches in `runs`.
struct Probe {
    queue: Queue,
    kernel: Kernel,
}

impl Probe {
    fn new(subject: &Subject, declaration: &str) -> Checked<Self> {
        let slot = if declaration.contains("immediate") { "" } else { "@group(0) @binding(0)" };
        let usage = match declaration {
            _ if declaration.ends_with("List") => "_ = data.count",
            _ if declaration.contains("array") => "_ = arrayLength(&data)",
            _ => "let copy = data",
        };
        let source = format!(
            "{STRUCTS} {slot} {declaration};
            @group(0) @binding(1) var<storage, read_write> runs: u32;
            @compute @workgroup_size(1) fn main() {{ {usage}; runs++; }}"
        );
        let (queue, kernel) = kernel(subject, &source)?;
        Ok(Self { queue, kernel })
    }

    fn storage(subject: &Subject, ty: &str) -> Checked<Self> {
        Self::new(subject, &format!("var<storage, read_write> data: {ty}"))
    }

    fn type_name(&self) -> &str {
        let interface = self.kernel.interface();
        &interface.immediates.as_ref().map_or(&interface.bindings[0].ty, |data| &data.ty).name
    }

    /// Launches with `data`, whose elements are `T`, on the queue and in a graph.
    fn expect<T>(&self, data: Bind<'_>, is_accepted: bool) -> Checked {
        let (rust, wgsl) = (type_name::<T>(), self.type_name());
        let what = format!("{rust} for {wgsl}");
        let runs = self.queue.context().buffer::<u32>(1)?;
        let binds = [data, Bind::name("runs", &runs)];
        let mut graph = Graph::builder(self.queue.device());
        for outcome in [
            self.kernel.launch(&self.queue, [1], &binds),
            self.kernel.launch(&mut graph, [1], &binds),
        ] {
            if is_accepted {
                outcome.during(&what)?;
                continue;
            }
            let error = refused(&what, code::ARGUMENTS, outcome)?;
            for part in ["\"data\"", rust, wgsl] {
                ensure!(error.message().contains(part), "the error lacks {part}: {error}");
            }
        }
        same(what, &self.queue.read_vec(&runs)?, &[u32::from(is_accepted)])
    }

    fn buffer_of<T: Pod>(&self, len: usize, is_accepted: bool) -> Checked<&Self> {
        let buffer = self.queue.context().buffer::<T>(len + 48)?;
        self.expect::<T>(Bind::slot(0, 0, buffer.slice(..len)?), is_accepted).map(|()| self)
    }

    /// 48 elements make a whole number of every WGSL element here, so only the type decides.
    fn takes<T: Pod>(&self) -> Checked<&Self> {
        self.buffer_of::<T>(48, true)
    }

    fn refuses<T: Pod>(&self) -> Checked<&Self> {
        self.buffer_of::<T>(48, false)
    }

    fn immediates_of<T: Pod>(&self, is_accepted: bool) -> Checked<&Self> {
        self.expect::<T>(Bind::immediates(&T::zeroed()), is_accepted).map(|()| self)
    }
}

fn scalars_of_another_type_are_refused(subject: &Subject) -> Checked {
    let floats = Probe::storage(subject, "array<f32>")?;
    floats.takes::<f32>()?.takes::<u8>()?.takes::<[[f32; 3]; 5]>()?.takes::<[u8; 4]>()?;
    floats.refuses::<f64>()?.refuses::<u32>()?.refuses::<[[i32; 2]; 2]>()?.refuses::<[u16; 2]>()?;

    let words = Probe::storage(subject, "array<atomic<u32>>")?;
    words.takes::<u32>()?.takes::<[u8; 4]>()?.takes::<[i8; 4]>()?.takes::<[u16; 2]>()?;
    words.refuses::<i32>()?.refuses::<u16>()?.refuses::<u64>()?.refuses::<usize>()?;
    words.refuses::<[u8; 3]>()?.refuses::<[u16; 4]>()?.refuses::<[f32; 1]>()?;

    let mixed = Probe::storage(subject, "array<Mixed>")?;
    mixed.takes::<u8>()?.refuses::<f32>()?.refuses::<[u32; 2]>().map(drop)
}

fn strides_that_do_not_fit_are_refused(subject: &Subject) -> Checked {
    let dense = Probe::storage(subject, "array<vec4f>")?;
    dense.takes::<f32>()?.takes::<[f32; 2]>()?.takes::<[f32; 4]>()?.takes::<[[f32; 4]; 3]>()?;
    dense.refuses::<[f32; 3]>()?.refuses::<[[f32; 3]; 4]>()?.refuses::<[u8; 4]>()?;

    let padded = Probe::storage(subject, "array<vec3f>")?;
    padded.takes::<[f32; 4]>()?.takes::<f32>()?.buffer_of::<f32>(30, false)?;
    padded.refuses::<[f32; 3]>()?.refuses::<[f32; 2]>()?.refuses::<Words<3>>()?;

    let matrices = Probe::storage(subject, "array<mat3x3f>")?;
    matrices.takes::<[[f32; 4]; 3]>()?.takes::<[f32; 12]>()?.takes::<Words<12>>()?;
    matrices.refuses::<[[f32; 3]; 3]>()?.refuses::<[f32; 9]>()?.refuses::<[[f32; 4]; 4]>()?;

    let bodies = Probe::storage(subject, "array<Body>")?;
    bodies.takes::<[[f32; 4]; 2]>()?.refuses::<[[f32; 3]; 2]>()?.refuses::<[f32; 6]>().map(drop)
}

fn structs_are_held_to_their_size(subject: &Subject) -> Checked {
    let bodies = Probe::storage(subject, "array<Body>")?;
    bodies.takes::<Words<8>>()?.takes::<[Words<8>; 3]>()?;
    bodies.refuses::<Words<6>>()?.refuses::<Words<4>>()?.refuses::<Words<16>>()?;

    Probe::storage(subject, "array<f32>")?.takes::<Words<3>>()?;

    let list = Probe::storage(subject, "List")?;
    list.takes::<Words<2>>()?.buffer_of::<Words<7>>(1, true)?;
    list.refuses::<Words<7>>()?.buffer_of::<Words<6>>(1, false).map(drop)
}

fn uniforms_and_immediates_are_held_to_their_types(subject: &Subject) -> Checked {
    let uniform = Probe::new(subject, "var<uniform> data: Body")?;
    uniform.takes::<Words<8>>()?.takes::<f32>()?;
    uniform.refuses::<Words<6>>()?.refuses::<u32>()?.refuses::<[f32; 3]>()?;

    let float = Probe::new(subject, "var<immediate> data: f32")?;
    float.immediates_of::<f32>(true)?.immediates_of::<[u8; 4]>(true)?;
    float.immediates_of::<i32>(false)?.immediates_of::<f64>(false)?;

    let mixed = Probe::new(subject, "var<immediate> data: Mixed")?;
    mixed.immediates_of::<Words<2>>(true)?.immediates_of::<[u8; 8]>(true)?;
    mixed.immediates_of::<[f32; 2]>(false)?.immediates_of::<u64>(false).map(drop)
}

fn a_cast_reinterprets_a_buffer(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var<storage, read_write> data: array<f32>;
        @compute @workgroup_size(1) fn main() { data[0] *= 2.0; }";
    let (queue, double) = kernel(subject, source)?;
    let bits = filled(&queue, &[1.5_f32.to_bits()])?;
    refused("u32", code::ARGUMENTS, double.launch(&queue, [1], &[Bind::name("data", &bits)]))?;
    double.launch(&queue, [1], &[Bind::name("data", &bits.cast::<f32>()?)])?;
    double.launch(&queue, [1], &[Bind::name("data", bits.as_slice().cast::<f32>()?)])?;
    double.launch(&queue, [1], &[Bind::name("data", bits.bytes())])?;
    same("the bits", &queue.read_vec(&bits)?, &[12_f32.to_bits()])
}
