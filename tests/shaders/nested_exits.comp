#version 450
// Breaks and continues from inside nested conditions and loops.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x, total = 0u;
  for (uint a = 0u; a < 6u; a++) {
    uint x = source[i + a], kept;
    if (x % 3u != 0u) {
      if (x % 5u == 0u) continue;
      for (uint b = 0u;; b++) {
        if (b > 4u || (x >> b) % 7u == 0u) break;
        if (((x >> b) & 1u) == 1u) {
          if (b == 2u) continue;
          total += b;
        }
        total *= 3u;
      }
      if (total % 11u == 3u) break;
      kept = total + x;
    } else {
      if (x % 4u == 0u) break; else kept = x >> 3;
    }
    total ^= kept;
  }
  words[i] = total;
}
