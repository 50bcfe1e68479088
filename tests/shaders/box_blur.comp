#version 450
// A 3x3 blur of a 32x8 image, clamped at the edges.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

void main() {
  ivec2 at = ivec2(gl_GlobalInvocationID.xy);
  float sum = 0.0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++) {
      ivec2 near = clamp(at + ivec2(dx, dy), ivec2(0), ivec2(31, 7));
      sum += unit(uint(near.y * 32 + near.x));
    }
  reals[at.y * 32 + at.x] = sum / 9.0;
}
