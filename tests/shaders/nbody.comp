#version 450
// Gravity, with the bodies staged through workgroup memory.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;
shared vec4 tile[64];

void main() {
  uint i = gl_GlobalInvocationID.x;
  vec3 position = noise3(i), pull = vec3(0);
  for (uint base = 0u; base < 256u; base += 64u) {
    uint body = base + gl_LocalInvocationID.x;
    tile[gl_LocalInvocationID.x] = vec4(noise3(body), unit(768u + body));
    barrier();
    for (int k = 0; k < 64; k++) {
      vec3 apart = tile[k].xyz - position;
      float inverse = inversesqrt(dot(apart, apart) + 0.1);
      pull += apart * (tile[k].w * inverse * inverse * inverse);
    }
    barrier();
  }
  for (uint axis = 0u; axis < 3u; axis++) reals[3u * i + axis] = pull[axis];
}
