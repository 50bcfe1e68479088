// RUN: ! run --device interpreter
// Growing a buffer frees the old one.

func.func @main() {
  %small = memref.alloc() : memref<2xf32>
  %large = memref.realloc %small : memref<2xf32> to memref<4xf32>
  memref.dealloc %small : memref<2xf32>
  return
}
