// RUN: ! run
func.func @main() {
  %cell = memref.alloca() : memref<memref<4xf32>>
  %m = memref.load %cell[] : memref<memref<4xf32>>
  return
}
