#version 450
// A loop whose trip count differs from lane to lane, in fixed point.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x, steps = 0u;
  ivec2 c = ivec2(i % 16u, i / 16u) * 160 - ivec2(2048, 1280), z = ivec2(0);
  do {
    z = ivec2(z.x * z.x - z.y * z.y, 2 * z.x * z.y) / 1024 + c;
  } while (++steps < 100u && all(lessThan(abs(z), ivec2(2048))));
  words[i] = steps;
}
