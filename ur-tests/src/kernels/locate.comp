// As in kernels.c.
#version 460

layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(binding = 0) buffer Places { uint places[]; };
layout(push_constant) uniform Values { uint width, height; };

void main() {
    uvec3 at = gl_GlobalInvocationID, bits = (gl_WorkGroupID | gl_LocalInvocationID << 15) << uvec3(0, 5, 10);
    places[(at.z * height + at.y) * width + at.x] = bits.x | bits.y | bits.z;
}
