// Classifies two rows with the class made from model.mlir. docs/cpp.md has the commands.
#include "model.h"

#include <cstdio>
#include <cstring>

int main() {
  const float rows[2][4] = {{1.0f, 2.0f, 3.0f, 4.0f}, {-4.0f, 0.0f, 0.0f, 0.0f}};
  float shares[2][3];

  main_Class model{};
  std::memcpy(model.getBufferForName("arg0"), rows, sizeof rows);
  model.execute();
  std::memcpy(shares, model.getBufferForName("result0"), sizeof shares);

  for (const auto &row : shares) std::printf("%.3f %.3f %.3f\n", row[0], row[1], row[2]);
}
