#version 450
// 64-bit integers, and the extended arithmetic that stands in for them.
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x;
  uint64_t state = pack64(uvec2(source[i], source[i + 256u]));
  state = (state ^ (state >> 31)) * 0xd1342543de82ef95ul;
  uvec2 halves = unpack32(state ^ uint64_t(int64_t(state) >> 7) / 1000003ul);
  uint high, low, carry, borrow;
  int signed_high, signed_low;
  umulExtended(halves.x, halves.y, high, low);
  imulExtended(int(halves.x), int(halves.y), signed_high, signed_low);
  words[4u * i] = uaddCarry(high, low, carry);
  words[4u * i + 1u] = usubBorrow(high, low, borrow);
  words[4u * i + 2u] = carry * 2u + borrow;
  words[4u * i + 3u] = uint(signed_high ^ signed_low);
}
