#version 450
// Exchanges within groups of four lanes.
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x, x = source[i], lane = gl_SubgroupInvocationID;
  uint up = subgroupShuffleUp(x, 1u), down = subgroupShuffleDown(x, 1u);
  words[4u * i] = subgroupShuffleXor(x, 3u) + 3u * subgroupShuffle(x, lane & ~3u);
  words[4u * i + 1u] = (lane & 3u) == 0u ? down : up;
  words[4u * i + 2u] = subgroupClusteredMin(x, 4u);
  words[4u * i + 3u] = subgroupQuadBroadcast(x, 2u) ^ subgroupQuadSwapVertical(x);
  reals[i] = subgroupQuadSwapDiagonal(noise3(i)).y;
}
