#version 450
// The transcendental functions.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x;
  float x = noise(i) * 0.9;
  reals[4u * i] = sin(x) + 2.0 * cos(x) + 3.0 * tan(x) + radians(90.0 * x);
  reals[4u * i + 1u] = asin(x) + 2.0 * acos(x) + degrees(atan(x));
  reals[4u * i + 2u] = sinh(x) + 2.0 * cosh(x) + 3.0 * tanh(x) + asinh(x) + acosh(x + 2.0) + atanh(x);
  reals[4u * i + 3u] = exp(x) + log(x + 1.5) + log2(x + 3.0);
}
