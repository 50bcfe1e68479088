#version 450
// One pass of a radix sort: a stable split by one bit, from a prefix sum.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;
shared uint sums[2][64];

void main() {
  uint lane = gl_LocalInvocationID.x, key = source[gl_GlobalInvocationID.x];
  uint zero = 1u - bitfieldExtract(key, 9, 1), side = 0u;
  sums[0][lane] = zero;
  barrier();
  for (uint offset = 1u; offset < 64u; offset *= 2u, side ^= 1u) {
    sums[side ^ 1u][lane] = sums[side][lane] + (lane >= offset ? sums[side][lane - offset] : 0u);
    barrier();
  }
  uint before = sums[side][lane] - zero;
  words[gl_WorkGroupID.x * 64u + (zero == 1u ? before : sums[side][63] + lane - before)] = key;
}
