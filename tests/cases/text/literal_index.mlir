// RUN: ! opt
func.func @f(%m: memref<4xf32>, %i: i32, %c: i1) {
  %x = memref.load %m[0] : memref<4xf32>
  return
}
