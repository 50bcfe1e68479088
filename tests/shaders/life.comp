#version 450
// One step of a cellular automaton in three dimensions, with booleans in workgroup memory.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;
shared bool alive[4][4][4];

void main() {
  uvec3 at = gl_LocalInvocationID;
  uint i = gl_WorkGroupID.x * 64u + gl_LocalInvocationIndex, near = 0u;
  alive[at.z][at.y][at.x] = (source[i] & 256u) != 0u;
  barrier();
  for (int axis = 0; axis < 3; axis++)
    for (uint shift = 1u; shift < 4u; shift += 2u) {
      uvec3 other = at;
      other[axis] = (other[axis] + shift) % 4u;
      near += uint(alive[other.z][other.y][other.x]);
    }
  words[i] = uint(near == 3u || (alive[at.z][at.y][at.x] ^^ near < 2u));
}
