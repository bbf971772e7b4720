// CUB's algorithms and cuBLAS's matrix product, as the baselines of `ur bench algorithms`.
// This is host code too, so it has no PTX file: the benchmark builds it with nvcc.
#include <cstring>
#include <cub/cub.cuh>
#include <cublas_v2.h>

// As `Arguments` in libraries.rs.
struct Arguments {
    cudaStream_t stream;
    void *inputs[2];
    // The second is a selection's count, or the keys of sorted pairs.
    void *outputs[2];
    // Where this is null, CUB only sets `scratch_bytes`.
    void *scratch;
    size_t scratch_bytes;
    // A sequence's length, or a product's m, n and k.
    int sizes[3];
};

struct IsEven {
    __device__ bool operator()(unsigned x) const { return x % 2 == 0; }
};

// Matrices lie row by row, so cuBLAS computes the transposed product.
static int multiply(Arguments &call, cudaDataType factors) {
    static cublasHandle_t handle;
    static cudaStream_t stream;
    if (!call.scratch) return 0;
    if (int status = handle ? 0 : cublasCreate(&handle)) return status;
    if (int status = stream == call.stream ? 0 : cublasSetStream(handle, stream = call.stream)) return status;
    const float one = 1, zero = 0;
    auto [m, n, k] = call.sizes;
    return cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, call.inputs[1], factors, n, call.inputs[0], factors, k,
                        &zero, call.outputs[0], CUDA_R_32F, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

// Enqueues the algorithm of this name, and returns the library's status.
extern "C" int enqueue(const char *name, Arguments *arguments) {
    Arguments &call = *arguments;
    auto is = [&](const char *own) { return !strcmp(name, own); };
    auto floats = static_cast<const float *>(call.inputs[0]);
    auto words = static_cast<const unsigned *>(call.inputs[0]), values = static_cast<const unsigned *>(call.inputs[1]);
    auto output = static_cast<unsigned *>(call.outputs[0]), second = static_cast<unsigned *>(call.outputs[1]);
    void *scratch = call.scratch;
    size_t &bytes = call.scratch_bytes;
    int len = call.sizes[0];
    if (is("sum")) return cub::DeviceReduce::Sum(scratch, bytes, floats, static_cast<float *>(call.outputs[0]), len, call.stream);
    if (is("scan")) return cub::DeviceScan::ExclusiveSum(scratch, bytes, words, output, len, call.stream);
    if (is("select")) return cub::DeviceSelect::If(scratch, bytes, words, output, second, len, IsEven(), call.stream);
    if (is("histogram")) return cub::DeviceHistogram::HistogramEven(scratch, bytes, floats, output, 257, 0.0f, 1.0f, len, call.stream);
    if (is("sort_keys")) return cub::DeviceRadixSort::SortKeys(scratch, bytes, words, output, len, 0, 32, call.stream);
    if (is("sort_pairs")) return cub::DeviceRadixSort::SortPairs(scratch, bytes, words, second, values, output, len, 0, 32, call.stream);
    if (is("matmul_f32")) return multiply(call, CUDA_R_32F);
    if (is("matmul_f16")) return multiply(call, CUDA_R_16F);
    return cudaErrorInvalidValue;
}
