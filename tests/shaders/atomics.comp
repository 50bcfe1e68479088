#version 450
// Every integer atomic, in ways whose outcome does not depend on the order.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;
shared int extremes[2];

void main() {
  uint i = gl_GlobalInvocationID.x, x = source[i];
  if (gl_LocalInvocationID.x < 2u) extremes[gl_LocalInvocationID.x] = 0;
  barrier();
  atomicMin(extremes[0], int(x));
  atomicMax(extremes[1], int(x));
  atomicMax(words[0], x);
  atomicOr(words[1], 1u << (x % 23u));
  atomicXor(words[2], x);
  atomicExchange(words[64u + i], x);
  atomicMin(words[64u + i], 0x80000000u);
  words[512u + i] = atomicAnd(words[64u + i], 0xff00ffu);
  uint expected, found = 0u;
  do {
    expected = found;
    found = atomicCompSwap(words[768u + i], expected, expected + x);
  } while (found != expected);
  barrier();
  if (gl_LocalInvocationID.x == 0u) words[8u + gl_WorkGroupID.x] = uint(extremes[0] ^ extremes[1]);
}
