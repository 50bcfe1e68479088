#version 450
// A product with 4-bit weights and a half-precision scale for each block.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint row = gl_GlobalInvocationID.x;
  float sum = 0.0;
  for (uint block = 0u; block < 4u; block++) {
    uint packed = source[row * 4u + block];
    vec2 scale = unpackHalf2x16((source[row + block] & 0x83ff83ffu) | 0x38003800u);
    vec4 low = vec4(uvec4(packed) >> uvec4(0, 4, 8, 12) & 15u) - 8.0;
    vec4 high = vec4(bitfieldExtract(ivec4(packed >> 16, packed >> 20, packed >> 24, packed >> 28), 0, 4));
    sum += scale.x * dot(low, vec4(noise3(block), 1.0)) + scale.y * dot(high, vec4(0.5));
  }
  reals[row] = sum;
}
