// As in kernels.c.
#version 460

layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
struct Triple { uint a, b, c; };
layout(binding = 0) buffer Out { uint echoed[]; };
layout(push_constant) uniform Values { uint small; uvec2 wide; float real; Triple triple; };

void main() {
    echoed[0] = small;
    echoed[1] = wide.x;
    echoed[2] = wide.y;
    echoed[3] = uint(real * 4);
    echoed[4] = triple.a + 2 * triple.b + 3 * triple.c;
}
