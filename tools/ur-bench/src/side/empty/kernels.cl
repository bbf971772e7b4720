// `scripts/make-spirv` makes kernels.spv from this.
__kernel void empty(void) {}
