#version 450
// Each workgroup sorts 256 keys.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 128) in;
shared uint keys[256];

void order(inout uint a, inout uint b, bool ascending) {
  if ((a > b) == ascending) {
    uint held = a;
    a = b;
    b = held;
  }
}

void main() {
  uint lane = gl_LocalInvocationID.x, base = gl_WorkGroupID.x * 256u;
  keys[lane] = source[base + lane];
  keys[lane + 128u] = source[base + lane + 128u];
  for (uint size = 2u; size <= 256u; size <<= 1)
    for (uint stride = size >> 1; stride > 0u; stride >>= 1) {
      barrier();
      uint low = 2u * lane - (lane & (stride - 1u));
      order(keys[low], keys[low + stride], (low & size) == 0u);
    }
  barrier();
  words[base + lane] = keys[lane];
  words[base + lane + 128u] = keys[lane + 128u];
}
