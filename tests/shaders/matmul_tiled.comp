#version 450
// An 8x32 product of 8x16 and 16x32 matrices, in tiles.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
shared float left[8][8], right[8][8];

void main() {
  uvec2 lane = gl_LocalInvocationID.xy, at = gl_GlobalInvocationID.xy;
  float sum = 0.0;
  for (uint base = 0u; base < 16u; base += 8u) {
    left[lane.y][lane.x] = noise(at.y * 16u + base + lane.x);
    right[lane.y][lane.x] = noise(128u + (base + lane.y) * 32u + at.x);
    barrier();
    for (uint k = 0u; k < 8u; k++) sum = fma(left[lane.y][k], right[k][lane.x], sum);
    barrier();
  }
  reals[at.y * 32u + at.x] = sum;
}
