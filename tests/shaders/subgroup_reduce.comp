#version 450
// Reductions and scans over a workgroup, right for any subgroup size.
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;
shared uint totals[64];
shared vec2 peaks[64];

void main() {
  uint i = gl_GlobalInvocationID.x, x = source[i] >> 12;
  uint total = subgroupAdd(x), before = subgroupExclusiveAdd(x);
  vec2 peak = subgroupMax(vec2(noise(i), -noise(i)));
  if (subgroupElect()) {
    totals[gl_SubgroupID] = total;
    peaks[gl_SubgroupID] = peak;
  }
  barrier();
  for (uint s = 0u; s < gl_NumSubgroups; s++) {
    if (s < gl_SubgroupID) before += totals[s];
    peak = max(peak, peaks[s]);
  }
  words[i] = before;
  words[256u + i] = (subgroupInclusiveXor(x) ^ subgroupExclusiveXor(x)) + uint(subgroupAll(x < 1u << 20))
      + 2u * uint(subgroupAny(x == 1u << 21)) + 4u * uint(subgroupAllEqual(gl_WorkGroupID.x)) + 8u * uint(subgroupAllEqual(i));
  reals[i] = peak.x - peak.y;
}
