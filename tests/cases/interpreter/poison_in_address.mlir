// RUN: ! run --device interpreter
// A shift by the width gives poison.

func.func @main() {
  %c64 = arith.constant 64 : index
  %data = memref.alloca() : memref<2xindex>
  %position = arith.shrui %c64, %c64 : index
  memref.store %c64, %data[%position] : memref<2xindex>
  return
}
