// As in kernels.c.
#version 460

layout(local_size_x = 64) in;
layout(binding = 0) buffer Numbers { uint numbers[]; };
shared uint tile[64];

void main() {
    tile[gl_LocalInvocationID.x] = numbers[gl_GlobalInvocationID.x];
    barrier();
    numbers[gl_GlobalInvocationID.x] = tile[(gl_LocalInvocationID.x + 1) % 64];
}
