// RUN: ! run --device interpreter
// A copy may move uninitialized elements, and they stay so.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %source = memref.alloca() : memref<2xindex>
  %target = memref.alloca() : memref<2xindex>
  memref.store %c1, %source[%c0] : memref<2xindex>
  memref.store %c1, %target[%c1] : memref<2xindex>
  memref.copy %source, %target : memref<2xindex> to memref<2xindex>
  %first = memref.load %target[%c0] : memref<2xindex>
  vector.print %first : index
  %second = memref.load %target[%c1] : memref<2xindex>
  return
}
