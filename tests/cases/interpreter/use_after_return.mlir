// RUN: ! run --device interpreter
// Stack memory ends with its function.

func.func private @escape() -> memref<i32> {
  %cell = memref.alloca() : memref<i32>
  return %cell : memref<i32>
}

func.func @main() {
  %cell = call @escape() : () -> memref<i32>
  %one = arith.constant 1 : i32
  memref.store %one, %cell[] : memref<i32>
  return
}
