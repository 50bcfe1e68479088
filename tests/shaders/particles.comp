#version 450
// Structs passed by value and by reference.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;
struct Particle { vec3 position; vec3 velocity; uint bounces; };
Particle spawn(uint i) { return Particle(abs(noise3(i)), noise3(i + 77u), 0u); }

void advance(inout Particle p, float dt) {
  p.velocity.y -= 8.0 * dt;
  p.position += p.velocity * dt;
  if (p.position.y < 0.0) {
    p.position.y = -p.position.y;
    p.velocity = reflect(p.velocity, vec3(0, 1, 0)) * 0.5;
    p.bounces++;
  }
}

void main() {
  uint i = gl_GlobalInvocationID.x;
  Particle p = spawn(i);
  for (int tick = 0; tick < 8; tick++) advance(p, 0.125);
  words[i] = p.bounces;
  reals[i] = distance(p.position, spawn(i).position);
}
