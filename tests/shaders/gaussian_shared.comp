#version 450
// A separable blur through workgroup memory, with a table of weights.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;
const float WEIGHTS[5] = float[](0.0625, 0.25, 0.375, 0.25, 0.0625);
shared float row[68];

void main() {
  uint lane = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
  row[lane] = unit(i);
  if (lane < 4u) row[64u + lane] = unit(i + 64u);
  barrier();
  float sum = 0.0;
  for (uint tap = 0u; tap < 5u; tap++) sum += WEIGHTS[tap] * row[lane + tap];
  reals[i] = sum;
}
