#version 450
// The geometric functions, and `out` parameters.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

bool hit(vec3 direction, vec4 sphere, out float t) {
  float along = dot(sphere.xyz, direction);
  float inside = sphere.w * sphere.w - dot(sphere.xyz, sphere.xyz) + along * along;
  t = along - sqrt(max(inside, 0.0));
  return inside > 0.01;
}

void main() {
  uint i = gl_GlobalInvocationID.x;
  vec3 direction = normalize(vec3(noise3(i).xy * 0.5, 1.0));
  const vec4 spheres[3] = vec4[](vec4(0, 0, 4, 1), vec4(1, 1, 5, 1.5), vec4(-2, 0, 6, 2));
  for (int s = 0; s < spheres.length(); s++) {
    float t;
    if (!hit(direction, spheres[s], t)) continue;
    vec3 normal = normalize(direction * t - spheres[s].xyz);
    normal = faceforward(normal, direction, normal);
    reals[3u * i] = refract(direction, normal, 0.75).x;
    reals[3u * i + 1u] = refract(direction, normal, 4.0).z;
    reals[3u * i + 2u] = cross(direction, normal).y;
    words[i] = uint(s + 1);
    break;
  }
}
