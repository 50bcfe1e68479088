#version 450
// Arithmetic in half precision.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x;
  f16vec2 a = f16vec2(source[i] & 63u, source[i] >> 27), b = f16vec2(0.25, -2.0);
  f16vec2 c = max(a * b + a.yx, f16vec2(-20.0));
  words[i] = packFloat2x16(c);
  reals[i] = float(abs(c.x) + floor(c.y * 0.5hf));
}
