#version 450
// Specialization constants for the workgroup size, an array's length and a branch.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 32, local_size_x_id = 0) in;
layout(constant_id = 1) const int TAPS = 3;
layout(constant_id = 2) const bool NEGATE = true;
layout(constant_id = 3) const float GAIN = 1.5;
const uint PADDED = gl_WorkGroupSize.x + uint(TAPS);
shared uint row[PADDED];

void main() {
  for (uint k = gl_LocalInvocationID.x; k < PADDED; k += gl_WorkGroupSize.x) row[k] = source[gl_WorkGroupID.x + k] >> 24;
  barrier();
  int sum = 0;
  for (int tap = 0; tap < TAPS * 2 - TAPS; tap++) sum += int(row[gl_LocalInvocationID.x + tap]);
  words[gl_GlobalInvocationID.x] = uint(NEGATE ? -sum : sum);
  reals[gl_GlobalInvocationID.x] = GAIN * float(sum);
}
