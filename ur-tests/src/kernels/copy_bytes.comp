// As in kernels.c.
#version 460
#extension GL_EXT_shader_8bit_storage : require

layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(set = 0, binding = 3) writeonly buffer Target { uint8_t target[]; };
layout(set = 2, binding = 1) readonly buffer Source { uint8_t source[]; };
layout(push_constant) uniform Values { uint count; };

void main() {
    uint at = gl_GlobalInvocationID.x;
    if (at < count) target[at] = uint8_t(uint(source[at]));
}
