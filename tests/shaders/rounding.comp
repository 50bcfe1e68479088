#version 450
// Rounding, and taking floats apart.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x;
  float x = float(int(source[i]) >> 22) / 4.0, whole;
  int exponent;
  float fraction = modf(x, whole), mantissa = frexp(x, exponent);
  words[2u * i] = uint(int(floor(x) + 3.0 * ceil(x) + 5.0 * trunc(x) + 7.0 * roundEven(x) + round(x + 0.125)));
  words[2u * i + 1u] = uint(exponent) + (isnan(x) ? 100u : 0u) + (isinf(ldexp(x, 100) * 1e30) ? 1000u : 0u);
  reals[3u * i] = whole + 8.0 * fraction + sign(x);
  reals[3u * i + 1u] = ldexp(mantissa, int(i % 9u) - 4);
  reals[3u * i + 2u] = mod(x, -3.0) + mod(x, 2.5);
}
