// As in kernels.c.
#version 460
#extension GL_EXT_buffer_reference : require

layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Far { uint numbers[]; };
layout(binding = 0) buffer Out { uint fetched[]; };
layout(push_constant) uniform Values { Far far; };

void main() {
    uint at = gl_GlobalInvocationID.x;
    fetched[at] = far.numbers[at];
    far.numbers[at] = at;
}
