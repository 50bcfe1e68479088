#version 450
// std140 and std430 side by side: padding, row-major matrices, and copies of whole structs.

layout(local_size_x = 64) in;
struct Cell { uint tag; uvec3 corner; uint pair[2]; };
layout(std140, binding = 0) uniform Table { uint head; Cell cells[8]; layout(row_major) mat2x3 bits; uvec2 tail; };
layout(std430, binding = 1) buffer Copies { uint extra; uvec2 last; Cell copies[]; };
layout(std430, binding = 2) buffer Matrices { layout(row_major) mat3x2 rows[16]; mat3 columns[16]; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i >= 16u) return;
  Cell cell = cells[i % 8u];
  cell.corner.zx += uvec2(head, cell.pair[i / 8u]);
  copies[i] = cell;
  rows[i] = mat3x2(1, 2, 3, 4, 5, i);
  rows[i][1].y = float(floatBitsToUint(bits[i % 2u][i % 3u]) >> 24);
  columns[i] = mat3(rows[i]);
  columns[i][2] = vec3(rows[i][2], 9);
  if (i == 0u) {
    extra = uint(copies.length());
    last = tail;
  }
}
