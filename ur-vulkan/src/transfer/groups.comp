// Copies the counts of an indirect launch to where `vkCmdDispatchIndirect` reads them, or zeros if they
// are beyond the limits, which Vulkan leaves undefined. `scripts/make-spirv` makes groups.spv from this.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require

layout(local_size_x = 1) in;

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Counts { uint at[3]; };

layout(push_constant) uniform Groups {
    uvec2 target, source;
    uvec3 most;
};

void main() {
    uvec3 counts = uvec3(Counts(source).at[0], Counts(source).at[1], Counts(source).at[2]);
    bool fits = counts.z <= 0xffffffffu / max(counts.x, 1u) / max(counts.y, 1u);
    if (!fits || any(greaterThan(counts, most))) counts = uvec3(0);
    Counts(target).at[0] = counts.x;
    Counts(target).at[1] = counts.y;
    Counts(target).at[2] = counts.z;
}
