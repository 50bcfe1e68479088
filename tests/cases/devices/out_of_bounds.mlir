// RUN: ! run --device cpu
// RUN: ! run --device vulkan
// REQUIRES: vulkan

func.func @main() {
  %data = memref.alloc() : memref<2x7xf32>
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %one = arith.constant 1.0 : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %i = gpu.global_id x
    memref.store %one, %data[%c1, %i] : memref<2x7xf32>
    gpu.terminator
  }
  return
}
