//! The kernel of the examples: `y[i] += a * x[i]` for each `i` below `n`, in three backends' forms.

use unified_runtime::{Context, HostKernel, Kernel, Result, Source};

const OPENCL_C: &str = "
__kernel void saxpy(__global float *y, __global const float *x, float a, uint n) {
    size_t i = get_global_id(0);
    if (i < n) y[i] += a * x[i];
}";

const CUDA_C: &str = r#"
extern "C" __global__ void saxpy(float *y, const float *x, float a, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"#;

/// Builds the form that each device of the context takes.
pub(crate) fn saxpy(context: &Context) -> Result<Kernel> {
    let closure = [HostKernel::new("saxpy", 4, |group| {
        let (y, x, a) = (group.cells::<f32>(0), group.slice::<f32>(1), group.value::<f32>(2));
        let n = group.value::<u32>(3) as usize;
        group.range(0).take_while(|&i| i < n).for_each(|i| y[i].update(|y| y + a * x[i]));
    })];
    let sources = [Source::closures(&closure), Source::opencl_c(OPENCL_C), Source::cuda_c(CUDA_C)];
    context.program(&sources)?.kernel("saxpy")
}
