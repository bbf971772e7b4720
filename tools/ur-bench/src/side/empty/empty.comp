// `scripts/make-spirv` makes empty.spv from this.
#version 460
layout(local_size_x = 1) in;
void main() {}
