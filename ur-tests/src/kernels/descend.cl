// As descend.cu, in OpenCL C 2.0.

void step_down(__global int *counter, int level) {
    if (level > 0) {
        int code = enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1),
                                  ^{ step_down(counter, level - 1); });
        *counter = code == CLK_SUCCESS ? *counter + 1 : -1;
    }
}

__kernel void descend(__global int *counter, int level) {
    *counter = 0;
    step_down(counter, level);
}
