#version 450
// The bit instructions, on scalars and vectors.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x, x = source[i] >> (i % 32u);
  if (i == 7u) x = 0u;
  ivec2 pair = ivec2(x, ~x);
  words[4u * i] = uint(bitCount(x) + 64 * findLSB(x) + 4096 * findMSB(x)) ^ bitfieldReverse(x);
  words[4u * i + 1u] = uint(findMSB(pair).x * 100 + findMSB(pair).y);
  int width = int(i % 33u), offset = int(i / 8u) % (33 - width);
  words[4u * i + 2u] = bitfieldInsert(x, source[i + 1u], offset, width) ^ bitfieldExtract(source[i], offset, width);
  words[4u * i + 3u] = uint(bitfieldExtract(int(source[i]), offset, width) + sign(pair.x) * abs(pair.y >> 4));
}
