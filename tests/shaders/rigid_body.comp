#version 450
// Matrix algebra of every shape.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x;
  vec3 a = noise3(i), b = noise3(i + 1u), c = noise3(i + 2u);
  mat3 inertia = outerProduct(a, b) + mat3(4.0);
  mat4 pose = mat4(inertia);
  pose[3] = vec4(c, 2.0);
  pose[0].w = a.z * 0.25;
  mat2 plane = mat2(inertia[0].xy, inertia[1].xy) * 0.5;
  mat2x3 tall = mat2x3(a, c);
  reals[4u * i] = determinant(inertia) + determinant(pose) - determinant(plane);
  reals[4u * i + 1u] = (inverse(inertia) * c).y + (b.xy * inverse(plane)).x;
  reals[4u * i + 2u] = (inverse(pose) * vec4(b, 1.0))[i % 4u];
  reals[4u * i + 3u] = (transpose(tall) * matrixCompMult(inertia, inertia) * tall)[1][0];
}
