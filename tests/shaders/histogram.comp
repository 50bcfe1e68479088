#version 450
// A histogram in workgroup memory, added to a global one.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;
shared uint bins[16];

void main() {
  uint lane = gl_LocalInvocationIndex;
  if (lane < 16u) bins[lane] = 0u;
  barrier();
  for (uint i = gl_GlobalInvocationID.x; i < source.length(); i += gl_NumWorkGroups.x * gl_WorkGroupSize.x)
    atomicAdd(bins[source[i] >> 28], 1u);
  memoryBarrierShared();
  barrier();
  if (lane < 16u) atomicAdd(words[lane], bins[lane]);
}
