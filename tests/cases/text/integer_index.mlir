// RUN: ! opt
func.func @f(%m: memref<4xf32>, %i: i32, %c: i1) {
  %x = memref.load %m[%i] : memref<4xf32>
  return
}
