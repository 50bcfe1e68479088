#version 450
// A return from inside a loop, in a called function.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

int find(uint square) {
  int low = 0, high = 255;
  while (low <= high) {
    int middle = (low + high) / 2;
    uint probe = uint(middle * middle);
    if (probe == square) return middle;
    if (probe < square) low = middle + 1; else high = middle - 1;
  }
  return -low;
}

void main() {
  uint i = gl_GlobalInvocationID.x;
  words[i] = uint(find(source[i] % 400u));
}
