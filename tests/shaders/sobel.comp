#version 450
// Edge strength and direction, with the weights in constant matrices.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
const mat3 ACROSS = mat3(-1, 0, 1, -2, 0, 2, -1, 0, 1);

void main() {
  uvec2 at = gl_GlobalInvocationID.xy;
  mat3 pixels;
  for (int y = 0; y < 3; y++)
    for (int x = 0; x < 3; x++) pixels[y][x] = unit((at.y + y) * 34u + at.x + x);
  mat3 down = transpose(ACROSS);
  vec2 gradient = vec2(0);
  for (int y = 0; y < 3; y++) gradient += vec2(dot(ACROSS[y], pixels[y]), dot(down[y], pixels[y]));
  uint i = at.y * 32u + at.x;
  reals[2u * i] = length(gradient);
  reals[2u * i + 1u] = atan(gradient.y, gradient.x);
}
