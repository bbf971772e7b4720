//! The baselines of the algorithms on CUDA: CUB and cuBLAS. They need the toolkit, whose `nvcc` builds
//! `libraries.cu` once in each process.

use std::env::consts::DLL_SUFFIX;
use std::error::Error as StdError;
use std::ffi::{CStr, c_char, c_int};
use std::fs;
use std::process::Command;
use std::sync::OnceLock;

use libloading::Library;
use unified_runtime::{Access, Error, ErrorKind, Result};
use ur_cuda_sys as sys;

use super::{Buffer, Cuda, Stream};
use crate::side::Side;
use crate::work::Shape;

#[repr(C)]
struct Arguments {
    stream: sys::CUstream,
    inputs: [sys::CUdeviceptr; 2],
    outputs: [sys::CUdeviceptr; 2],
    scratch: sys::CUdeviceptr,
    scratch_bytes: usize,
    sizes: [c_int; 3],
}

type Enqueue = unsafe extern "C" fn(*const c_char, *mut Arguments) -> c_int;

pub(crate) struct Libraries {
    cuda: Cuda,
    enqueue: Enqueue,
}

/// One algorithm of the libraries, with its memory.
pub(crate) struct LibraryCall<'a> {
    libraries: &'a Libraries,
    name: &'static CStr,
    arguments: Arguments,
    stream: Stream,
    output: Buffer,
    _other_buffers: Vec<Buffer>,
}

fn build() -> Result<Enqueue, Box<dyn StdError>> {
    let folder = tempfile::tempdir()?;
    let [source, library] =
        [".cu", DLL_SUFFIX].map(|ending| folder.path().join(format!("libraries{ending}")));
    fs::write(&source, include_str!("libraries.cu"))?;
    let options =
        ["-O3", "-std=c++17", "-arch=native", "-shared", "-Xcompiler=-fPIC", "-lcublas", "-o"];
    let run = Command::new("nvcc").arg(source).args(options).arg(&library).output()?;
    if !run.status.success() {
        return Err(String::from_utf8_lossy(&run.stderr).into());
    }
    // SAFETY: the library is the one just built, whose function has this type. It is never unloaded.
    Ok(unsafe { *Box::leak(Box::new(Library::new(&library)?)).get(b"enqueue")? })
}

impl Libraries {
    /// The libraries on this device, or why the toolkit could not build them.
    pub(crate) fn open(ordinal: usize) -> Result<Result<Self, &'static str>> {
        static BUILT: OnceLock<Result<Enqueue, String>> = OnceLock::new();
        let explained = |error| format!("nvcc did not build CUB's and cuBLAS's side: {error}");
        Ok(match BUILT.get_or_init(|| build().map_err(explained)) {
            &Ok(enqueue) => Ok(Self { cuda: Cuda::open(ordinal)?, enqueue }),
            Err(reason) => Err(reason),
        })
    }

    /// Copies up to two inputs to the device, and makes room for outputs of this many words.
    ///
    /// # Safety
    ///
    /// The inputs and outputs are as long as the algorithm of this name needs for these sizes.
    pub(crate) unsafe fn prepare(
        &self,
        name: &'static CStr,
        sizes: [usize; 3],
        inputs: &[&[u8]],
        output_words: usize,
    ) -> Result<LibraryCall<'_>> {
        let cuda = &self.cuda;
        cuda.enter()?;
        let (stream, buffer) = (cuda.queue()?, |bytes| cuda.buffer(bytes, Access::ReadWrite));
        let (output, mut others) = (buffer(4 * output_words)?, vec![buffer(4 * output_words)?]);
        let mut arguments = Arguments {
            stream: stream.0,
            inputs: [0; 2],
            outputs: [output.address, others[0].address],
            scratch: 0,
            scratch_bytes: 1,
            sizes: sizes.map(|size| size as c_int),
        };
        for (address, input) in arguments.inputs.iter_mut().zip(inputs) {
            let on_device = buffer(input.len())?;
            cuda.write(&stream, input, &on_device, &Shape::linear(input.len()))?;
            *address = on_device.address;
            others.push(on_device);
        }
        let mut call = LibraryCall {
            libraries: self,
            name,
            arguments,
            stream,
            output,
            _other_buffers: others,
        };
        call.run()?;
        let scratch = buffer(call.arguments.scratch_bytes)?;
        call.arguments.scratch = scratch.address;
        call._other_buffers.push(scratch);
        Ok(call)
    }
}

impl LibraryCall<'_> {
    /// Makes the libraries' context current.
    pub(crate) fn enter(&self) -> Result<()> {
        self.libraries.cuda.enter()
    }

    /// Runs the algorithm, and waits for it.
    pub(crate) fn run(&mut self) -> Result<()> {
        // SAFETY: `prepare`'s caller guarantees the buffers' sizes, and they live until the wait.
        match unsafe { (self.libraries.enqueue)(self.name.as_ptr(), &mut self.arguments) } {
            0 => self.libraries.cuda.finish(&self.stream),
            status => {
                let message = format!("the baseline's {:?} failed with status {status}", self.name);
                Err(Error::new(ErrorKind::Driver, message))
            }
        }
    }

    pub(crate) fn output(&self) -> Result<Vec<u32>> {
        let (mut words, shape) = (vec![0; self.output.size / 4], Shape::linear(self.output.size));
        let bytes = bytemuck::cast_slice_mut(&mut words);
        self.libraries.cuda.read(&self.stream, &self.output, bytes, &shape)?;
        Ok(words)
    }
}
