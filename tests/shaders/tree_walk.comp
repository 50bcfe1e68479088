#version 450
// A walk with an explicit stack of structs, and private globals.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 64) in;
struct Frame { uint node; uint depth; };
Frame stack[8];
int top = 0;
void push(uint node, uint depth) { stack[top++] = Frame(node, depth); }

void main() {
  uint i = gl_GlobalInvocationID.x, seen = 0u;
  push(1u, 0u);
  while (top > 0) {
    Frame frame = stack[--top];
    seen = seen * 31u + frame.node;
    if (frame.depth == 5u) continue;
    bvec2 go = notEqual(uvec2(source[frame.node] + i, source[frame.node + 64u] ^ i) % 4u, uvec2(0));
    if (!any(go)) seen++;
    if (go.x) push(2u * frame.node, frame.depth + 1u);
    if (go.y) push(2u * frame.node + 1u, frame.depth + 1u);
  }
  words[i] = seen;
}
