#version 450
// A product on bytes, read from blocks that mix 8-bit and 16-bit members.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require

layout(local_size_x = 64) in;
struct Block { int16_t bias; uint8_t shift; int8_t weights[13]; };
layout(std430, binding = 0) readonly buffer Blocks { Block blocks[]; };
layout(std430, binding = 1) buffer Halves { i16vec2 halves[]; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  int sum = int(blocks[i].bias);
  for (int k = 0; k < 13; k++) sum += int(blocks[i].weights[k]) * int(blocks[255u - i].weights[12 - k]);
  i8vec4 bytes = unpack8(sum);
  halves[i] = i16vec2(sum >> (int(blocks[i].shift) & 7), int16_t(bytes.x * bytes.y) + int16_t(blocks.length()));
}
