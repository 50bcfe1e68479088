#version 450
// Every packing function, there and back.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x, x = source[i];
  words[4u * i] = packSnorm4x8(unpackSnorm4x8(x).yzwx);
  words[4u * i + 1u] = packUnorm2x16(unpackUnorm2x16(x).yx);
  words[4u * i + 2u] = packSnorm2x16(unpackSnorm2x16(x) * 2.0);
  words[4u * i + 3u] = packHalf2x16(vec2(x & 1023u, -float(x >> 24) / 8.0));
  reals[i] = unpackSnorm4x8(x).w + unpackUnorm2x16(x).x + uintBitsToFloat(floatBitsToUint(unit(i)) | 0x80000000u);
}
