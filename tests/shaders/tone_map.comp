#version 450
// Colour conversions on packed pixels.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;
vec3 to_linear(vec3 c) { return mix(c / 12.92, pow((c + 0.055) / 1.055, vec3(2.4)), greaterThan(c, vec3(0.04045))); }

void main() {
  uint i = gl_GlobalInvocationID.x;
  vec4 pixel = unpackUnorm4x8(source[i]);
  vec3 light = to_linear(pixel.bgr) * exp2(pixel.a);
  vec3 mapped = smoothstep(0.0, 1.0, light / (light + 1.0));
  reals[3u * i] = mapped.r;
  reals[3u * i + 1u] = mix(mapped.g, mapped.b, step(0.5, pixel.a));
  reals[3u * i + 2u] = fract(dot(pixel.rgb, vec3(0.25, 0.5, 0.125)) + 1.0);
  words[i] = packUnorm4x8(pixel.wzyx);
}
