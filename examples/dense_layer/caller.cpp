// Fills and reads the buffers of the class made from dense_layer.mlir, by name. docs/cpp.md has the commands.
#include "dense_layer.h"

#include <cstdio>
#include <cstring>

int main() {
  const float input[] = {1.0f, 2.0f, 3.0f, 4.0f};
  const float bias[] = {0.5f, 0.25f, -1.0f};
  float scores[3];

  denseClass layer{};
  std::memcpy(layer.getBufferForName("input"), input, sizeof input);
  std::memcpy(layer.getBufferForName("bias"), bias, sizeof bias);
  layer.execute();
  std::memcpy(scores, layer.getBufferForName("scores"), sizeof scores);

  std::printf("%g %g %g\n", scores[0], scores[1], scores[2]);
}
