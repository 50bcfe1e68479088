#version 450
// Newton's method in double precision.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x;
  double square = double(source[i]) + 1.0lf, root = 65536.0lf;
  for (int round = 0; round < 24; round++) root = 0.5lf * (root + square / root);
  words[i] = unpackDouble2x32(root).y;
  words[256u + i] = uint(packDouble2x32(uvec2(source[i], 0x41d00000u)));
  reals[i] = float(sqrt(square) + trunc(-root));
}
