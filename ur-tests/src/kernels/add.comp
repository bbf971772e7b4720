// As in kernels.c.
#version 460

layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(binding = 0) buffer Numbers { uint numbers[]; };
layout(push_constant) uniform Values { uint amount, count; };

void main() {
    if (gl_GlobalInvocationID.x < count) numbers[gl_GlobalInvocationID.x] += amount;
}
