#version 450
// The median of nine, by insertion sort in a local array.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i >= count) return;
  uint window[9];
  for (int k = 0; k < 9; k++) {
    uint value = source[i + k] & 255u;
    int slot = k;
    while (slot > 0 && window[slot - 1] > value) {
      window[slot] = window[slot - 1];
      slot--;
    }
    window[slot] = value;
  }
  words[i] = window[4];
}
