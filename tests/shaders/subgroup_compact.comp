#version 450
// Stream compaction with ballots, right for any subgroup size.
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;
shared uint kept[64];

void main() {
  uint i = gl_GlobalInvocationID.x, x = source[i];
  bool keep = x % 3u == 0u;
  uvec4 votes = subgroupBallot(keep);
  if (gl_SubgroupInvocationID == 0u) kept[gl_SubgroupID] = subgroupBallotBitCount(votes);
  barrier();
  uint slot = subgroupBallotExclusiveBitCount(votes);
  for (uint s = 0u; s < gl_SubgroupID; s++) slot += kept[s];
  if (subgroupInverseBallot(votes)) words[gl_WorkGroupID.x * 64u + slot] = x;
  uvec4 mine = votes & gl_SubgroupEqMask;
  if (keep) words[256u + i] = 1u + subgroupBallotFindLSB(mine) - subgroupBallotFindMSB(mine);
  words[512u + i] = subgroupBroadcastFirst(i) + gl_SubgroupInvocationID + uint(subgroupBallotBitExtract(votes, gl_SubgroupInvocationID));
}
