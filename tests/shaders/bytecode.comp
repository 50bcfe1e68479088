#version 450
// A switch in a loop: shared cases, fall-through, `break`, `continue` and `return`.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x, value = i;
  for (uint code = source[i]; code != 0u; code >>= 4) {
    switch (code & 15u) {
      case 0u: case 1u: value += 7u; break;
      case 2u: value *= 3u;
      case 3u: value ^= 0x55u; break;
      case 4u: continue;
      case 5u:
        if (value % 2u == 0u) break;
        value <<= 1;
      default: value -= 1u; break;
      case 15u:
        words[i] = ~value;
        return;
    }
    value += 1000u;
  }
  words[i] = value;
}
